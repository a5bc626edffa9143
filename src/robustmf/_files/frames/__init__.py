"""Frames from arrays, video files and pictures."""
