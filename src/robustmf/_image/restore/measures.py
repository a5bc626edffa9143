"""Measures of whether thin marks were drawn over a picture, or are its own.

Drawn marks are sharp, of one exact colour, and take no notice of the photograph behind them. A
highlight fades into its surroundings and follows their texture, print lies on blank paper, and an
outline or the line between two panels has different things on its two sides.
"""

from functools import reduce

import numpy as np
from scipy import ndimage

from robustmf._files.images import resized
from robustmf._image.restore.strokes import Strokes, distance_to, grown
from robustmf._image.tuning import MARKS

_WINDOW = 9  # samples along each side of the window around a point
_POINTS_AT_ONCE = 4096
# Steps down and across of the four ways to cross a mark.
_WAYS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])


class Texture:
    """What the measures need of a picture, whatever the ink."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.grey = reduce(np.add, np.moveaxis(pixels, 2, 0)) / pixels.shape[2]
        self.down, self.across = np.gradient(self.grey)
        self.slope = np.hypot(self.down, self.across)
        self.bend = np.abs(ndimage.laplace(self.grey))


def measures(texture: Texture, strokes: Strokes) -> dict[str, np.ndarray]:
    """Each measure, by name, for every mark: of the mark, of its word and of all the marks."""
    core = strokes.core
    # Steps from the nearest mark, up to 3.
    away, reached = np.zeros(core.shape, np.uint8), strokes.mask
    for _ in range(3):
        away += ~reached
        reached = grown(reached)

    rim = np.flatnonzero(core & grown(~core))
    points, marks = _sample(rim, strokes.labels.ravel()[rim] - 1)
    batches = [
        _surroundings(texture, strokes, away, batch) | _crossings(texture, strokes, away, batch)
        for batch in np.array_split(points, 1 + len(points) // _POINTS_AT_ONCE)
    ]
    sampled = np.bincount(marks)
    of_mark = {
        name: np.bincount(marks, np.concatenate([batch[name] for batch in batches])) / sampled
        for name in batches[0]
    }
    sizes = np.bincount(strokes.labels[core] - 1)
    of_mark |= _shapes(strokes, sizes, np.bincount(strokes.labels.ravel()[rim] - 1))

    words = np.zeros(strokes.count, int)
    words[marks] = ndimage.label(grown(strokes.mask, strokes.width // 2))[0].ravel()[points] - 1
    table = of_mark | {"size": np.log(sizes)}
    for scope, groups in (("word", words), ("ink", np.zeros_like(words))):
        totals = np.maximum(np.bincount(groups, sizes), 1)
        table[f"size of the {scope}"] = np.log(np.minimum(totals, 5000))[groups]
        for name, values in of_mark.items():
            mean = (np.bincount(groups, sizes * values) / totals)[groups]
            table[f"{name}, over the {scope}"] = mean
            if name in ("contrast", "background", "thickness", "sharp", "noisy"):
                variance = np.bincount(groups, sizes * (values - mean) ** 2) / totals
                table[f"{name}, spread over the {scope}"] = np.log(variance + 1e-4)[groups]
    for name, value in _whole_picture(texture, strokes, away).items():
        table[name] = np.full(strokes.count, value)
    return table


def _sample(points: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each mark's n points, about 2 sqrt(n) that are evenly spread."""
    order = np.argsort(marks, kind="stable")
    points, marks = points[order], marks[order]
    counts = np.bincount(marks)
    place = np.arange(len(marks)) - (np.cumsum(counts) - counts)[marks]
    kept = place % (np.sqrt(counts) // 2 + 1).astype(int)[marks] == 0
    return points[kept], marks[kept]


def _shapes(strokes: Strokes, sizes: np.ndarray, rims: np.ndarray) -> dict[str, np.ndarray]:
    marks, distance = strokes.labels[strokes.core] - 1, strokes.distance[strokes.core]
    areas = np.bincount(strokes.labels[strokes.mask] - 1)
    boxes = ndimage.find_objects(strokes.labels)
    sides = np.array([[side.stop - side.start for side in box] for box in boxes])
    return {
        "exact": np.bincount(marks, distance <= MARKS.exact) / sizes,
        "reaches the ink": np.bincount(marks, distance <= MARKS.near) / sizes,
        "solid": np.log(sizes / areas),
        "long": np.log(sides.max(axis=1)),
        "fills its box": np.log(areas / sides.prod(axis=1)),
        "thickness": np.log(areas / rims),
    }


def _surroundings(
    texture: Texture, strokes: Strokes, away: np.ndarray, points: np.ndarray
) -> dict[str, np.ndarray]:
    """Measures in a close and in a wide window around each point. Arrays are points x samples."""
    height, width = away.shape
    rows, columns = np.divmod(points, width)

    def window(reach: int) -> np.ndarray:
        steps = np.linspace(-reach, reach, _WINDOW).round().astype(int)
        down, across = np.add.outer(rows, steps), np.add.outer(columns, steps)
        cells = width * down.clip(0, height - 1)[..., None] + across.clip(0, width - 1)[:, None]
        return cells.reshape(len(points), -1)

    def mean(
        values: np.ndarray, where: np.ndarray, otherwise: np.ndarray | float = 0
    ) -> np.ndarray:
        return ((values * where).sum(axis=1) + 0.01 * otherwise) / (where.sum(axis=1) + 0.01)

    def direction(down: np.ndarray, across: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The gradients' doubled angle, as a vector whose length says how well they agree."""
        strength = mean(down**2 + across**2, where) + 1e-5
        return (
            np.stack([mean(down**2 - across**2, where), mean(2 * down * across, where)]) / strength
        )

    wide, close = window(strokes.width // 2 + 3), window(_WINDOW // 2)
    distance, slope = strokes.distance.take(wide), texture.slope.take(wide)
    outside, clear = away.take(wide) >= 2, away.take(wide) == 3
    behind = strokes.behind.take(points)
    contrast = mean(distance, outside, behind)
    grain = direction(texture.down.take(wide), texture.across.take(wide), clear)

    nearby, ring = strokes.distance.take(close), away.take(close)
    rings = [mean(nearby, ring == steps, contrast) + 0.02 for steps in (1, 2, 3)]
    outline = direction(texture.down.take(close), texture.across.take(close), ring <= 1)
    touching = nearby.reshape(-1, _WINDOW, _WINDOW)[:, 3:6, 3:6].max(axis=(1, 2))
    colours = texture.pixels.reshape(-1, len(strokes.ink)).take(close, axis=0)
    nearest_channel = reduce(np.minimum, np.moveaxis(np.abs(colours - strokes.ink), 2, 0))
    # An outline parts two colours, whereas a scratch has the same on both sides.
    around = texture.pixels.reshape(-1, len(strokes.ink)).take(wide, axis=0)
    sides = np.sign(np.indices((_WINDOW, _WINDOW)).reshape(2, -1).T - _WINDOW // 2)
    weights = outside / (outside.sum(axis=1, keepdims=True, dtype=np.float32) + 0.01)
    deviations = (around - weights[:, None] @ around) * weights[..., None]
    across = np.abs(sides.T.astype(np.float32) @ deviations).max(axis=(1, 2))
    return {
        "sides differ": np.log(across + 0.003),
        "noisy": mean(np.log(texture.bend.take(wide) + 0.003), clear, -4),
        "contrast": np.log(contrast + 0.02),
        "background": mean(texture.grey.take(wide), outside, 0.5),
        "uneven": np.log(mean((distance - contrast[:, None]) ** 2, outside) + 2e-5),
        "rough": np.log(mean(slope**2, clear, 1e-4) + 1e-5),
        "grainy": mean(np.log(slope + 0.002), clear, -4),
        "flat": mean(slope == 0, clear),
        "on paper": mean(np.abs(distance - behind[:, None]) < 0.02, outside),
        "crowded": 1 - outside.mean(axis=1),
        "look-alikes": np.log(mean(distance < 0.2, outside) + 0.01),
        "by a broad area": np.sqrt(np.mean(strokes.behind.take(wide) <= MARKS.visible, axis=1)),
        "follows the texture": (grain * outline).sum(axis=0),
        "straight": np.hypot(*outline),
        "upright": np.abs(outline[0]),
        "sharp": np.log(touching / (contrast + 0.02) + 0.05),
        "soft edge": mean(nearby, ring == 0) / (behind + 0.01),
        "glow": np.log(rings[0] / rings[2]),
        "wide glow": np.log(rings[1] / rings[2]),
        "one channel clipped": mean(nearest_channel <= MARKS.exact, nearby > MARKS.near),
    }


def _crossings(
    texture: Texture, strokes: Strokes, away: np.ndarray, points: np.ndarray
) -> dict[str, np.ndarray]:
    """Whether the picture goes on behind the mark at each point, as it does behind a drawn one.

    If so, it changes no more across the mark than over the same step just beside it.
    """
    height, width = away.shape
    rows, columns = np.divmod(points, width)

    def clear_at(down: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells at these offsets, whose last axis is the points, and which are unmarked."""
        down, across = rows + down, columns + across
        inside = (down >= 0) & (down < height) & (across >= 0) & (across < width)
        cells = (width * down + across) * inside
        return cells, inside & (away.take(cells) >= 2)

    steps = np.unique(np.geomspace(2, strokes.width + 3, 8).round().astype(int))
    # Arrays are ends x ways x steps x points.
    offsets = np.multiply.outer(np.array([_WAYS, -_WAYS]), steps)[..., None]
    clear = clear_at(offsets[:, :, 0], offsets[:, :, 1])[1]
    reach = steps[clear.argmax(axis=2)]
    lengths = np.hypot(*_WAYS.T)[:, None] * reach.sum(axis=0)
    way = np.where(clear.any(axis=2).all(axis=0), lengths, np.inf).argmin(axis=0)
    ahead, back = reach[:, way, np.arange(len(points))]
    # The two ends of the shortest crossing, and one more such step past each.
    along = np.array([2 * ahead + back, ahead, -back, -ahead - 2 * back])
    cells, clear = clear_at(along * _WAYS[way, 0], along * _WAYS[way, 1])
    colours = texture.pixels.reshape(-1, len(strokes.ink)).take(cells, axis=0)
    changes = np.log(distance_to(colours[1:], colours[:-1]) + 0.01)
    known = clear[1:] & clear[:-1]
    compared = known[::2] & known[1]
    excess = ((changes[1] - changes[::2]) * compared).sum(axis=0)
    return {
        "can be crossed": compared.mean(axis=0),
        "is a seam": excess / np.maximum(compared.sum(axis=0), 1),
    }


def _blockiness(grey: np.ndarray) -> float:
    """How far the picture's edges keep to some rows and some columns, as when it is pixelated."""
    ratios = []
    for lines in (grey, grey.T):
        edges = np.abs(np.diff(lines[:: 1 + len(lines) // 100])).mean(axis=0) + 0.001
        ratios.append(np.abs(np.diff(edges)).sum() / edges.sum())
    return float(np.log(min(ratios) + 0.01))


def _whole_picture(texture: Texture, strokes: Strokes, away: np.ndarray) -> dict[str, float]:
    """How like a photograph the rest of the picture is, and what kind of ink this is."""
    step = 1 + int(np.sqrt(away.size)) // 200
    sample = np.s_[::step, ::step]
    rest = away[sample] >= min(2, away[sample].max())
    slope, distance = texture.slope[sample][rest], strokes.distance[sample][rest]
    shares = np.bincount((texture.grey[sample][rest].clip(0, 1) * 31).astype(int)) / len(slope)
    # In a thumbnail of what lies behind the marks, paper and gradients have no curvature.
    curvature = np.abs(ndimage.laplace(resized(strokes.behind, (24, 24)), mode="nearest"))
    little, some, much = np.log(np.quantile(curvature[1:-1, 1:-1], [0.25, 0.5, 0.85]) + 0.002)
    hues = (texture.pixels[sample][rest] - texture.grey[sample][rest, None]).std(axis=0)
    bends = np.log(np.quantile(texture.bend[sample][rest], [0.5, 0.8, 0.95]) + 0.003)
    return {
        "picture is noisy in half": bends[0],
        "picture is noisy in a fifth": bends[1],
        "picture is noisy somewhere": bends[2],
        "picture has shapes everywhere": little,
        "picture has shapes in half": some,
        "picture has shapes somewhere": much,
        "picture has many hues": np.log(hues.max() + 0.01),
        "picture is large": np.log(strokes.width),
        "picture is blocky": _blockiness(texture.grey),
        "picture is flat": np.mean(slope == 0),
        "picture is smooth": np.mean(slope < 0.005),
        "picture has detail": np.log(np.mean((slope > 0.01) & (slope < 0.1)) + 0.01),
        "picture has sharp edges": np.log(np.mean(slope > 0.25) + 0.001),
        "picture has one tone": shares.max(),
        "picture has many tones": -np.sum(shares * np.log(shares + 1e-9)),
        "picture is far from the ink": distance.mean(),
        "picture has the ink": np.log(np.mean(distance <= MARKS.exact) + 0.001),
        "picture comes near the ink": np.log(np.mean(distance <= MARKS.visible) + 0.001),
        "ink is light": strokes.ink.mean(),
        "ink is vivid": np.ptp(strokes.ink),
        "ink could be clipping": float(strokes.clipped),
    }
