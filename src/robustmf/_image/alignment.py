"""What aligning leaves in a stack of pictures, and whether it was done at all."""

import numpy as np

from robustmf._files.images import Picture, cast_like, resized


def is_opaque(picture: Picture) -> np.ndarray:
    alpha = picture.alpha
    return np.ones(picture.pixels.shape[:2], bool) if alpha is None else alpha == alpha.max()


def fill_transparent(stack: np.ndarray, opaque: np.ndarray) -> None:
    """Give the borders that aligning leaves the median of the pictures that reach there."""
    everywhere, wanted = opaque.all(axis=0), opaque.any(axis=0) & ~opaque.all(axis=0)
    cells = stack.reshape(*opaque.shape, -1)
    # pictures x 1 x channels
    gains = np.array([[each[everywhere].sum(axis=0, dtype=float) + 1e-9] for each in cells])
    seen = opaque[:, wanted, None]
    typical = np.nanmedian(np.where(seen, cells[:, wanted] / gains, np.nan), axis=0)
    cells[:, wanted] = np.where(seen, cells[:, wanted], cast_like(gains * typical, cells))


def are_shifted(stack: np.ndarray) -> bool:
    """Whether some pictures match the first far better once moved, by phase correlation."""
    shrink = 1 + max(stack.shape[1:3]) // 512
    size = max(stack.shape[1] // shrink, 1), max(stack.shape[2] // shrink, 1)
    window = np.outer(*map(np.hanning, size))
    greys = (np.atleast_3d(resized(p, size)).mean(axis=2) for p in stack[:: 1 + len(stack) // 6])
    first, *others = (np.fft.rfft2(window * (grey - grey.mean())) for grey in greys)
    for other in others:
        match = np.fft.irfft2(np.exp(1j * np.angle(first * other.conj())), size)
        in_place = np.roll(match, 1, axis=(0, 1))[:3, :3].max()
        if match.max() > max(3 * in_place, 10 * match.std()):
            return True
    return False
