"""Things that move: people, vehicles, animals, leaves and shapeless lumps, in a few poses."""

import cv2
import numpy as np
from studio import blurred

POSES = 4


class Sketch:
    """Numbered parts, in coordinates from -1 to 1 with the ground at the bottom."""

    def __init__(self, side):
        self.parts, self.scale = np.zeros((side, side), np.uint8), 0.45 * side

    def _pixels(self, points):
        return np.int32(np.multiply(points, self.scale) + len(self.parts) / 2)

    def limb(self, part, thickness, *points):
        width = max(round(thickness * self.scale), 1)
        cv2.polylines(self.parts, [self._pixels(points)], False, int(part), width)

    def oval(self, part, centre, axes, angle=0):
        box = self._pixels(centre).tolist(), (2 * self.scale * np.abs(axes)).tolist(), float(angle)
        cv2.ellipse(self.parts, box, int(part), -1)

    def plate(self, part, *points):
        cv2.fillConvexPoly(self.parts, cv2.convexHull(self._pixels(points)), int(part))

    def box(self, part, left, top, right, bottom):
        self.plate(part, (left, top), (right, top), (right, bottom), (left, bottom))


def person(sketch, rng, swing):
    stout, lean, stride = rng.uniform(0.8, 1.6), rng.normal(0, 0.1), rng.uniform(0.05, 0.45)
    for side in (-1, 1):
        step, hip = side * stride * swing, side * 0.06 * stout
        foot = hip + step - 0.05, 0.93 - 0.1 * max(side * swing, 0)
        sketch.limb(2, 0.17 * stout, (hip, 0.05), (hip + step * 0.7, 0.5), foot)
        sketch.oval(5, (foot[0] + 0.04, foot[1]), (0.11, 0.05))
    sketch.limb(1, 0.36 * stout, (lean, -0.5), (0, rng.uniform(-0.1, 0.2)))
    for side in (-1, 1):
        shoulder, reach = lean + side * 0.17 * stout, rng.normal(0, 0.12) - side * stride * swing
        hand = shoulder + reach, rng.uniform(-0.3, 0.1)
        sketch.limb(6, 0.11 * stout, (shoulder, -0.55), (shoulder + 0.6 * reach, -0.25), hand)
        sketch.oval(3, hand, (0.05, 0.06))
    sketch.oval(4, (1.3 * lean, -0.85), (0.12, 0.14))
    sketch.oval(3, (1.3 * lean + 0.03, -0.8), (0.09, 0.1))
    if rng.random() < 0.4:
        sketch.oval(7, rng.normal((0, -0.15), 0.15), rng.uniform(0.06, 0.22, 2))


def vehicle(sketch, rng, swing):
    """From the side or from an end; or a boat."""
    long, top, waist = rng.uniform(0.55, 1), rng.uniform(-0.7, 0.3), rng.uniform(0.35, 0.65)
    waist, roof, skew = top + waist * (0.9 - top), long * rng.uniform(0.3, 0.85), rng.normal(0, 0.1)
    sill, floats = min(roof + 0.2, long), rng.random() < 0.3
    sketch.plate(6, (skew - roof, top), (skew + roof, top), (sill, waist), (-sill, waist))
    low, inner = waist - 0.03, 0.85 * roof
    high = top + rng.uniform(0.1, 0.5) * (waist - top)
    sketch.plate(
        4, (skew - inner, high), (skew + inner, high), (0.88 * sill, low), (-0.88 * sill, low)
    )
    if floats:
        sketch.plate(1, (-long, waist), (long, waist - 0.1), (0.5 * long, 0.95), (-long, 0.95))
        sketch.limb(2, rng.uniform(0.03, 0.2), (-0.9 * long, 0.85), (0.55 * long, 0.8))
        return
    sketch.limb(
        1,
        0.2,
        *np.array([(-1, 0), (1, 0), (1, 1), (-1, 1), (-1, 0)]) * (long - 0.1, 0.7 - waist)
        + (0, waist + 0.08),
    )
    sketch.box(1, 0.1 - long, waist, long - 0.1, 0.8)
    sketch.box(5, -0.8 * long, rng.uniform(0.7, 0.85), 0.8 * long, 0.9)
    for side in (-1, 1):
        sketch.oval(5, (0.62 * side * long, 0.82), (rng.uniform(0.08, 0.18), 0.16))
        sketch.oval(7, (0.8 * side * long, (waist + 0.8) / 2), (0.12, 0.06))


def animal(sketch, rng, swing):
    height, body = rng.uniform(0.1, 0.7), (rng.uniform(0.45, 0.7), rng.uniform(0.18, 0.4))
    for leg in range(rng.choice([0, 2, 4])):
        hip = (leg // 2 - 0.4) * body[0]
        foot = hip + 0.2 * swing * (-1) ** leg, 0.97
        sketch.limb(2, rng.uniform(0.02, 0.12), (hip, height), foot)
    head = body[0] + rng.uniform(-0.1, 0.2), height - rng.uniform(0.1, 0.7) + 0.05 * swing
    sketch.limb(6, rng.uniform(0.12, 0.3), (0.6 * body[0], height), head)
    sketch.oval(1, (0, height), body, rng.normal(0, 12))
    sketch.oval(3, (0.1, height + 0.4 * body[1]), np.multiply(body, 0.55))
    sketch.oval(6, head, (0.17, 0.12), rng.normal(0, 20))
    sketch.plate(4, (-0.2, height - 0.15), (-0.3, height + 0.2), (-1, height + rng.normal(0, 0.2)))


def leaves(sketch, rng, swing):
    for part in rng.choice([1, 6, 8], rng.integers(1, 5)):
        centre = rng.uniform(-0.35, 0.35, 2) + swing * rng.normal(0, 0.08, 2)
        angle, long = rng.uniform(0, 6.3) + 0.3 * swing, rng.uniform(0.3, 0.55)
        tip = 1.25 * long * np.array([np.cos(angle), np.sin(angle)])
        sketch.oval(part, centre, (long, long * rng.uniform(0.5, 1)), np.degrees(angle))
        sketch.limb(8, 0.015, centre + tip, centre - tip)


def lump(sketch, rng, swing):
    reach = np.array([1, rng.uniform(0.25, 1)])[rng.permutation(2)] * 0.9
    centre = np.array([0, 0.95 - reach[1]])
    if rng.random() < 0.35:
        sketch.box(1, *(centre - reach), *(centre + reach))
    else:
        sketch.oval(1, centre, reach * rng.uniform(0.7, 1, 2), rng.normal(0, 10))
    body = sketch.parts > 0
    for part in rng.integers(1, 9, max(rng.integers(-2, 9), 0)):
        points = centre + rng.uniform(-1, 1, (4, 2)) * reach
        if rng.random() < 0.4:
            sketch.limb(part, rng.uniform(0.04, 0.3), *points[:2])
        else:
            sketch.plate(part, *points)
    if rng.random() < 0.6:
        sketch.parts *= body


KINDS = (person, person, vehicle, vehicle, animal, leaves, lump, lump)


def poses(studio, kind, size, main, ground):
    """(poses, side, side, 4): colour times coverage, and coverage.

    It is mostly of the `main` colour, and some parts may be like the `ground`.
    """
    rng, side = studio.rng, int(np.clip(1.5 * size, 32, 96))
    others = [studio.near(ground) if studio.chance(0.2) else studio.color() for _ in range(3)]
    dark = [studio.color() * studio.between(0.1, 0.7) for _ in range(2)]
    alike = [studio.near(main, spread) for spread in (0.2, 0.5)]
    palette = np.array([main, main, *others[:2], *dark, alike[0], others[2], alike[1]])
    palette += (main - palette) * (rng.uniform(0.5, 1) if studio.chance(0.35) else 0)
    relief, roundness = studio.relief((side, side)), rng.normal(0, 0.25, 3)
    # Creases, trim and highlights show even on black.
    gloss = studio.field(studio.between(2, 8), studio.between(2, 12), (side, side)).clip(0) ** 2
    gloss = gloss[..., None] * studio.between(0.5, 14)
    # Little light reaches the lower parts.
    underside = np.clip(
        (np.linspace(0, 1, side) - rng.uniform(0.4, 0.85)) * rng.uniform(2, 10), 0, 1
    )
    underside = 1 - underside * rng.uniform(0.2, 0.85) * studio.chance(
        0.7 if kind is vehicle else 0.3
    )
    if studio.chance(0.06):  # Drawn, not filmed.
        palette, relief, roundness, gloss = palette * 0 + main, 0, 0 * roundness, 0
        underside[:] = 1
    seed, out = rng.integers(1 << 30), []
    for swing in np.linspace(-1, 1, 1 if kind in (vehicle, lump) else POSES):
        kind(sketch := Sketch(side), np.random.default_rng(seed), swing)
        cover = np.float32(sketch.parts > 0)
        bulge = blurred(cover, side / 25)
        down, along = np.gradient(bulge * side / 10)
        shade = np.float32(roundness[0] * down + roundness[1] * along + roundness[2] * (1 - bulge))
        colors = palette[sketch.parts] * underside[:, None, None]
        colors = (colors + (relief + shade[..., None]) * (colors + 10) + gloss).clip(0, 300)
        pose = np.dstack([colors * cover[..., None], cover])
        out.append(cv2.resize(pose, (int(1.1 * size) + 1,) * 2, interpolation=cv2.INTER_AREA))
    return np.array(out, np.float32)


def paste(layer, sprite, warp):
    """Lay a sprite, whose last channel is its coverage, over the layer."""
    side = len(sprite)
    outline = warp @ [[-1, -1, side, side], [-1, side, -1, side], [1, 1, 1, 1]]
    low = np.maximum(outline.min(axis=1), 0).astype(int)
    high = np.minimum(outline.max(axis=1) + 1, layer.shape[1::-1]).astype(int)
    if (high > low).all():
        part = layer[low[1] : high[1], low[0] : high[0]]
        moved = cv2.warpAffine(sprite, warp - np.c_[np.zeros((2, 2)), low], tuple(high - low))
        moved = moved.reshape(part.shape)
        part += moved - moved[..., -1:] * part
