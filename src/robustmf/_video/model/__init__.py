"""The background, its noise, and the labels of pixels."""
