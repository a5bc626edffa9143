"""Pictures inside a page."""

import base64
import io

import numpy as np
from PIL import Image


def picture_uri(pixels: np.ndarray, lossless: bool = False) -> str:
    """Grey or RGB uint8 pixels, or a mask, for an img's src."""
    content, kind = io.BytesIO(), "png" if lossless else "jpeg"
    Image.fromarray(pixels).save(content, kind, quality=85, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
