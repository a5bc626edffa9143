"""Masks frame by frame, for a camera that is running."""
