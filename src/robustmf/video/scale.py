"""The size that frames are modelled at, and the way back to their own."""

import math

WORKING_PIXELS = 480 * 270


def working_shape(height: int, width: int) -> tuple[int, int]:
    """Divide both sides by the smallest whole number that leaves at most `WORKING_PIXELS`."""
    factor = math.ceil(math.sqrt(height * width / WORKING_PIXELS))
    return max(1, round(height / factor)), max(1, round(width / factor))
