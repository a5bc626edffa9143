"""The files that the video commands write and score."""
