"""Reading and writing pictures, upright and at their full depth.

Pillow holds colour at 8 bits, so deeper PNG goes through imagecodecs, and deeper TIFF through
tifffile, whose codecs those are.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, ImageColor, ImageSequence
from PIL.PngImagePlugin import PngImageFile

from robustmf._engine.memory import require_memory

TIFF_SUFFIXES = {".tif", ".tiff"}
SUFFIXES = TIFF_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".avif", ".jp2", ".tga"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
}
# Pillow would hand PostScript to another program, whatever the file is called.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM", "TGA")
_DEEP_PNG = ("LA;16B", "RGB;16B", "RGBA;16B")


class Picture(NamedTuple):
    """Grey (H, W) or RGB (H, W, 3) pixels, their opacity if they have one, and their profile."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    icc_profile: bytes | None = None

    @property
    def layers(self) -> np.ndarray:
        """The pixels, with any alpha as the last channel."""
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])

    @classmethod
    def from_layers(cls, layers: np.ndarray, icc_profile: bytes | None = None) -> "Picture":
        if layers.shape[2:] not in ((2,), (4,)):
            return cls(np.ascontiguousarray(layers), None, icc_profile)
        pixels = layers[..., 0] if layers.shape[2] == 2 else layers[..., :3]
        return cls(np.ascontiguousarray(pixels), layers[..., -1].copy(), icc_profile)


def list_pictures(folder: Path) -> list[Path]:
    """The pictures in a folder in natural order (f2 before f10), without hidden files."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
    ]
    if not paths:
        raise ValueError(f"{folder} holds no pictures ({', '.join(sorted(SUFFIXES))})")
    return sorted(paths, key=_natural_key)


def number_in_name(path: Path) -> int | None:
    """The last number in a file's name."""
    numbers = re.findall(r"\d+", path.stem)
    return int(numbers[-1]) if numbers else None


def read_pages(path: Path) -> Iterator[Picture]:
    """Every page of a TIFF or frame of an animation; other files have one."""
    with path.open("rb") as file:
        try:
            if path.suffix.lower() in TIFF_SUFFIXES:
                with tifffile.TiffFile(file) as tiff:
                    # Pillow knows more kinds of 8-bit TIFF, but cuts deep colour down to 8 bits.
                    if tiff.pages.first.bitspersample > 8:
                        yield from (_from_tiff(page.aspage()) for page in tiff.pages)
                        return
            with Image.open(file, formats=_FORMATS) as image:
                # The later pages of a camera's JPEG are thumbnails and depth maps.
                for page in [image] if image.format == "MPO" else ImageSequence.Iterator(image):
                    yield _from_pillow(page, path)
        except Image.UnidentifiedImageError as error:
            raise ValueError(f"{path} is not a picture in a format that can be read") from error
        except Image.DecompressionBombError as error:
            raise ValueError(f"{path} is too large; crop it or scale it down. {error}") from error
        except (OSError, ValueError, SyntaxError, RuntimeError) as error:
            raise ValueError(f"{path} cannot be read as a picture: {error}") from error


def read_picture(path: Path) -> Picture:
    """A file's first page."""
    return next(read_pages(path))


def read_region(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The white part of a black and white picture that must match frames of `shape`."""
    picture = read_picture(path)
    refuse_other_size(path.name, picture.pixels.shape, "the input", shape)
    level = np.atleast_3d(flattened(picture)).max(axis=2)
    return level > level.max() / 2


def flattened(picture: Picture) -> np.ndarray:
    """The pixels over black, so that colours hidden by transparency do not count."""
    pixels, alpha, _ = picture
    if alpha is None:
        return pixels
    opacity = alpha / np.float32(np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else 1)
    return cast_like((np.atleast_3d(pixels) * opacity[..., None]).reshape(pixels.shape), pixels)


def refuse_other_size(
    name: str, shape: tuple[int, ...], other_name: str, other_shape: tuple[int, ...]
) -> None:
    if shape[:2] != other_shape[:2]:
        raise ValueError(
            f"{name} is {shape[1]} x {shape[0]} pixels but {other_name} is "
            f"{other_shape[1]} x {other_shape[0]}; they must be the same size"
        )


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale to (height, width): by averaging areas when shrinking, bilinearly when growing.

    NaN is left out of each average, and stays only where there is nothing else.
    """
    if pixels.shape[:2] == size:
        return pixels
    if pixels.dtype.kind == "f" and np.isnan(pixels).any():
        return skipping_nan(partial(resized, size=size), pixels)
    method = Image.Resampling.BOX if size[0] <= len(pixels) else Image.Resampling.BILINEAR
    if pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,)):
        return np.array(Image.fromarray(pixels).resize(size[::-1], method))
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(np.float32)
    scaled = np.dstack([np.asarray(Image.fromarray(p).resize(size[::-1], method)) for p in planes])
    return cast_like(scaled.reshape(size + pixels.shape[2:]), pixels)


def skipping_nan(average: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """What a weighted `average` gives when NaN has no weight."""
    seen = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return average(np.where(seen, values, 0)) / average(seen.astype(values.dtype))


def nan_where_masked(pixels: np.ndarray) -> np.ndarray:
    """A masked array as floats with NaN; any other as it is."""
    return np.ma.filled(pixels.astype(np.float32), np.nan) if np.ma.isMA(pixels) else pixels


def cast_like(values: np.ndarray, model: np.ndarray) -> np.ndarray:
    """`values` in the type of `model`, rounded and clipped if that holds integers."""
    if model.dtype.kind in "iu" and values.dtype.kind == "f":
        limits = np.iinfo(model.dtype)
        values = np.clip(np.rint(values), limits.min, limits.max)
    return values.astype(model.dtype, copy=False)


def color_in(color: str | ArrayLike, pixels: np.ndarray) -> np.ndarray:
    """A CSS colour, or one or more values, as a value for each channel in the pixels' own units.

    White is the top of 8 or 16 bits, and in any other type the picture's brightest value.
    """
    channels = np.atleast_3d(pixels).shape[2]
    if isinstance(color, str):
        try:
            shares = np.divide(ImageColor.getcolor(color, "L" if channels == 1 else "RGB"), 255)
        except ValueError:
            raise ValueError(f"{color!r} is not a colour; try white or '#ffe000'") from None
        full_range = pixels.dtype in (np.uint8, np.uint16)
        color = shares * (np.iinfo(pixels.dtype).max if full_range else pixels.max())
    values = np.atleast_1d(np.asarray(color, float))
    if values.shape not in ((1,), (channels,)):
        raise ValueError(f"the color has {values.size} values, the picture {channels}")
    return np.resize(values, channels)


def write_picture(stem: Path, picture: Picture) -> Path:
    """Write without loss and return the path: `stem`.png, or `stem`.tif where PNG falls short."""
    pixels, alpha, icc_profile = picture
    layers = picture.layers
    if layers.dtype == bool:
        layers = layers * np.uint8(255)
    if layers.dtype == np.uint8 or (layers.dtype == np.uint16 and layers.ndim == 2):
        path = stem.with_name(f"{stem.name}.png")
        # On photographs, run lengths alone are both quicker and smaller than a search for repeats.
        Image.fromarray(layers).save(path, icc_profile=icc_profile, compress_type=zlib.Z_RLE)
    elif layers.dtype == np.uint16 and pixels.ndim == 3 and icc_profile is None:
        path = stem.with_name(f"{stem.name}.png")
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(layers), level=3))
    else:
        path = stem.with_name(f"{stem.name}.tif")
        tifffile.imwrite(
            path,
            layers,
            photometric="rgb" if pixels.ndim == 3 else "minisblack",
            extrasamples=None if alpha is None else ["unassalpha"],
            iccprofile=icc_profile,
        )
    return path


def _natural_key(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _from_pillow(image: Image.Image, path: Path) -> Picture:
    stored = image.tile[0].args if isinstance(image, PngImageFile) and image.tile else None
    icc_profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    if stored in _DEEP_PNG:
        layers = imagecodecs.png_decode(path.read_bytes())
    elif image.mode.startswith(("I", "F")):
        layers = np.asarray(image).astype(np.float32 if image.mode == "F" else np.uint16)
    else:
        grey = Image.getmodebase(image.mode) == "L"
        mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
        layers = np.array(image.convert(mode))
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return Picture.from_layers(_upright(layers, orientation), icc_profile)


def _from_tiff(page: tifffile.TiffPage) -> Picture:
    require_memory(2 * page.nbytes, "This TIFF page", "Crop it or scale it down.")
    if page.photometric not in (0, 1, 2) or page.samplesperpixel > 4:
        raise ValueError("only grey and RGB are read at more than 8 bits")
    layers = page.asarray()
    if page.axes.startswith("S"):
        layers = np.moveaxis(layers, 0, -1)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        layers = -layers if layers.dtype.kind == "f" else ~layers
    return Picture.from_layers(
        _upright(layers, page.tags.valueof("Orientation", 1)), page.iccprofile
    )


def _upright(layers: np.ndarray, orientation: int) -> np.ndarray:
    """Undo one of EXIF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        layers = layers.swapaxes(0, 1)
    return layers[:: -1 if orientation in (3, 4, 7, 8) else 1][
        :, :: -1 if orientation in (2, 3, 6, 7) else 1
    ]
