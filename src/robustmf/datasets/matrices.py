"""Low-rank matrices with known outliers, and four kinds of noise for pictures."""

from typing import NamedTuple

import numpy as np

from robustmf._engine.backends.threads import entry_point

NOISE_KINDS = ("speckle", "poisson", "salt-and-pepper", "gaussian")


class PlantedMatrix(NamedTuple):
    """What is observed, the structure under it, and which observed cells are outliers."""

    matrix: np.ndarray
    low_rank: np.ndarray
    outlier_mask: np.ndarray


@entry_point
def make_low_rank(
    n_samples: int = 100,
    n_features: int = 100,
    rank: int = 5,
    *,
    outliers: float = 0.1,
    band: int | None = None,
    noise: float = 0.1,
    missing: float = 0.0,
    random_state: int | np.random.Generator | None = None,
) -> PlantedMatrix:
    """Multiply two Gaussian factors, and replace some cells by values from the product's range.

    Parameters
    ----------
    outliers : the share of cells that are outliers, scattered at random.
    band : if given, the outliers are instead a run of this many cells in each row, starting on
        the diagonal, as an object leaves that moves one pixel a frame.
    noise : the standard deviation of the Gaussian noise, as a share of the product's.
    missing : the share of cells that are NaN.

    Examples
    --------
    >>> robustmf.datasets.make_low_rank(30, 8, rank=2, random_state=0).matrix.shape
    (30, 8)
    """
    for name, share in (("outliers", outliers), ("missing", missing)):
        if not 0 <= share <= 1:
            raise ValueError(f"{name} is a share of the cells, from 0 to 1, not {share}")
    rng = np.random.default_rng(random_state)
    shape = n_samples, n_features
    low_rank = rng.normal(size=(n_samples, rank)) @ rng.normal(size=(rank, n_features))
    if band is None:
        mask = rng.random(shape) < outliers
    else:
        mask = np.tri(*shape, band - 1, bool) & ~np.tri(*shape, -1, bool)
    matrix = low_rank.copy()
    reach = abs(low_rank).max()
    matrix[mask] = rng.uniform(-reach, reach, np.count_nonzero(mask))
    matrix += rng.normal(0, noise * low_rank.std(), shape)
    hidden = rng.random(shape) < missing
    matrix[hidden] = np.nan
    return PlantedMatrix(matrix, low_rank, mask & ~hidden)


def add_noise(
    pictures: np.ndarray,
    kind: str,
    amount: float = 0.1,
    random_state: int | np.random.Generator | None = None,
) -> np.ndarray:
    """Return a noisy copy of uint8 or uint16 pictures or frames.

    Parameters
    ----------
    kind : "speckle", whose deviation grows with the brightness; "poisson", whose variance does;
        "gaussian"; or "salt-and-pepper".
    amount : the standard deviation at white, as a share of white. For salt and pepper, the share
        of the values that turn black or white.

    Examples
    --------
    >>> grey = np.full((50, 50), 128, np.uint8)
    >>> robustmf.datasets.add_noise(grey, "salt-and-pepper", random_state=0).max().item()
    255
    """
    if pictures.dtype.kind != "u":
        raise ValueError(f"pictures must be unsigned integers, not {pictures.dtype}")
    if not amount > 0:
        raise ValueError(f"amount must be above 0, not {amount}")
    rng = np.random.default_rng(random_state)
    white = np.iinfo(pictures.dtype).max
    light = pictures / white
    match kind:
        case "speckle":
            light = rng.normal(light, amount * light)
        case "poisson":
            light = rng.poisson(light / amount**2) * amount**2
        case "salt-and-pepper":
            struck = rng.random(light.shape) < amount
            light[struck] = rng.integers(2, size=np.count_nonzero(struck))
        case "gaussian":
            light = rng.normal(light, amount)
        case _:
            raise ValueError(f"kind must be one of {', '.join(NOISE_KINDS)}, not {kind!r}")
    return np.rint(np.clip(light, 0, 1) * white).astype(pictures.dtype)
