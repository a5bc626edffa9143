"""Generators of data with a known answer."""

from robustmf.datasets.binary import make_boolean as make_boolean
from robustmf.datasets.matrices import add_noise as add_noise
from robustmf.datasets.matrices import make_low_rank as make_low_rank
from robustmf.datasets.overlays import add_scratches as add_scratches
from robustmf.datasets.overlays import add_text as add_text
from robustmf.datasets.video import make_video as make_video
