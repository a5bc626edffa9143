"""Generators of data with a known answer."""
from robustmf.datasets.video import make_video as make_video
