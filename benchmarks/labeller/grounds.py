"""Empty scenes, and the ways in which they change: leaves, water, weather and screens."""

import cv2
import numpy as np
import sprites
from studio import FRAMES, blurred


def picture(studio, has_road):
    rng, (height, width) = studio.rng, studio.shape
    if studio.chance(0.35):
        scene = studio.photograph(studio.shape)[..., rng.permutation(3)] * studio.between(0.7, 1.3)
    else:
        grey = studio.color()
        grey += (grey.mean() - grey) * rng.uniform(0, 1)
        scene = studio.surface(0.7 * grey + 50)
    if has_road or studio.chance(0.4):  # A road or a floor.
        road = np.clip(4 * studio.field(300, 200) + 3 * studio.y / height + 3 * has_road, 0, 1)[
            ..., None
        ]
        streaks = studio.field(studio.between(3, 100), studio.between(3, 100))
        tone = studio.near(np.float32([1, 1, 1])) * rng.uniform(70, 200)
        scene += road * (tone * (1 + studio.between(0.005, 0.1) * streaks[..., None]) - scene)
    if studio.chance(0.3):  # Grass or gravel.
        grain = studio.field(studio.between(1, 3) * studio.unit) * studio.between(0.03, 0.2)
        scene *= 1 + (grain * studio.region())[..., None]
    for _ in range(max(rng.integers(-3, 8), 0)):
        cover = np.zeros(studio.shape, np.uint8)
        corners = rng.uniform(0, 1, 2) + rng.normal(0, studio.between(0.05, 0.5), (4, 2))
        corners, kind = np.int32(corners * (width, height)), rng.integers(6)
        if kind < 2:
            cv2.fillConvexPoly(cover, cv2.convexHull(corners), 1)
        elif kind == 2:
            cv2.rectangle(cover, corners[0], corners[1], 1, -1)
        elif kind == 3:
            text = "".join(map(chr, rng.integers(65, 91, 6)))
            size = studio.between(0.25, 1) * studio.unit
            cv2.putText(cover, text, corners[0], 0, size, 1, int(3 * size) + 1)
        else:
            cv2.polylines(cover, [corners], False, 1, int(studio.between(1, 6)))
        part = (
            studio.photograph(studio.shape) if kind < 3 and studio.chance(0.5) else studio.color()
        )
        np.copyto(scene, part, where=cover[..., None] > 0)
    # What is parked looks like an object, and is none.
    layer = np.dstack([scene, np.ones(studio.shape, np.float32)])
    for kind in rng.choice(sprites.KINDS, max(rng.integers(-3, 4), 0)):
        size = studio.between(0.1, 0.6) * height
        pose = sprites.poses(studio, kind, size, studio.color(), scene[0, 0])[0]
        sprites.paste(layer, pose, np.c_[np.eye(2), rng.uniform(-0.1, 0.9, 2) * (width, height)])
    return blurred(np.ascontiguousarray(layer[..., :3]), 0.5)


def in_wind(studio, scene):
    """The scene's own foliage ripples, and branches swing in front of it."""
    rng = studio.rng
    gusts = np.float32(np.exp(rng.normal(0, rng.uniform(0.1, 0.7), (FRAMES, 1, 1))))

    def blown(picture, reach, size):
        moves = (gusts * reach * studio.moving_field(size) for _ in "xy")
        return np.array([studio.displaced(picture, *move) for move in zip(*moves, strict=True)])

    def foliage(color):
        grain = studio.field(studio.between(1, 3) * studio.unit) * studio.between(0.1, 0.6)
        return studio.surface(color) * np.exp(grain)[..., None]

    hedge = studio.region()
    if studio.chance(0.6):
        scene = scene + hedge[..., None] * (foliage(0.7 * studio.color()) - scene)
    if has_tree := studio.chance(0.75):
        crown = (
            studio.region() if studio.chance(0.5) else studio.y < rng.uniform(0.3, 1) * len(scene)
        )
        if studio.chance(0.6):
            sky = np.clip(3 * (blurred(np.float32(crown), 12) + studio.field(40) / 3 - 0.4), 0, 1)
            scene = scene + sky[..., None] * (np.float32(rng.normal(220, 15, 3)) - scene)
    frames = blown(scene, hedge * studio.between(0.2, 2 if has_tree else 5), studio.between(5, 40))
    if has_tree:
        clumps = studio.field(studio.between(5, 22) * studio.unit) + 3 * (crown - 1.0)
        clumps += studio.field(studio.between(1.2, 4) * studio.unit) * rng.uniform(0.3, 1)
        cover = np.float32(np.clip(3 * (clumps - rng.uniform(-0.5, 1.3)), 0, 1))
        trunk = rng.uniform(0, 1, 2) * studio.shape[::-1]
        for tip in rng.permutation(np.argwhere(cover.T == 1))[: rng.integers(8)]:
            cv2.line(cover, np.int32(trunk), np.int32(tip), rng.uniform(0.3, 1), rng.integers(1, 3))
        tree = np.dstack([foliage(0.6 * studio.color()) * cover[..., None], cover])
        tree = blown(
            tree, studio.between(0.7, 4) * studio.unit, studio.between(25, 150) * studio.unit
        )
        frames += tree[..., :3] - tree[..., 3:] * frames
    return frames


def flood(studio, frames):
    """Put water in the frames, and return where it is and its waves."""
    rng, height = studio.rng, studio.shape[0]
    shore = rng.uniform(-0.8, 0.45) * height + studio.field(400, 60) * studio.between(0.1, 5)
    lake, far = np.clip(studio.y - shore, 0, 1), (studio.y - shore.min()).clip(0) / height
    memory = 1 - studio.between(0.02, 1)
    drift = rng.normal(0, (0.6, 1.5)) * studio.unit * (3 if studio.chance(0.3) else 1)
    tall, stretch = studio.between(2, 12) * studio.unit, studio.between(1.5, 8)
    waves = studio.moving_field(tall, stretch * tall, memory, drift, rng.integers(2, 4))
    swell = studio.moving_field(6 * tall, 8 * stretch * tall, memory**0.3, drift)
    # Waves shrink towards the shore, and their dark faces are rarer than their bright backs.
    rise = np.float32(height * (far / far.max()) ** rng.uniform(0.45, 1) - studio.y)
    waves = np.array([studio.displaced(wave, 0, rise) for wave in waves])
    skew = rng.normal(-0.05, 0.15)
    light = (waves + skew * waves**2) * (1 + 0.25 * swell) + rng.uniform(0, 1.2) * swell
    light *= studio.between(1.5, 14)
    if studio.chance(0.3):  # Glints.
        sparks = waves * 0.6 + 0.8 * studio.moving_field(1, 1.7, 0) + studio.field(90) / 2
        light += np.clip(2 * (sparks - rng.uniform(1.8, 3.2)), 0, 1) * rng.uniform(60, 200)
    if studio.chance(0.4):  # Surf, in bands with a sharp front.
        tall, wide = studio.between(12, 60) * studio.unit, studio.between(80, 600) * studio.unit
        surf = studio.moving_field(tall, wide, memory**0.2, drift + rng.normal(0, (1, 0)))
        spray = studio.moving_field(studio.between(2, 6), studio.between(4, 14), memory, drift, 2)
        surf += rng.uniform(0.1, 0.5) * spray - rng.uniform(0, 1.7)
        foam = np.clip(studio.between(1, 6) * surf, 0, 1) * (1 + rng.uniform(0.1, 0.4) * spray)
        trough = np.roll(foam, int(tall / 4), axis=1) * rng.uniform(0, 0.5)
        light += (foam - trough) * studio.between(15, 110)
    tone = studio.color()
    tone = 0.55 * (tone + (tone.mean() - tone) * rng.uniform(0.3, 1)) + 45
    tone = tone * (1 + rng.uniform(0, 0.25) * studio.field(120, 250))[..., None]
    lake *= 1 if studio.chance(0.75) else rng.uniform(0.6, 1)  # It may mirror the scene.
    frames *= 1 - lake[..., None]
    frames += lake[..., None] * tone
    frames += (lake * light)[..., None]
    return lake, waves


def weather(studio, frames):
    if studio.chance(0.25):  # Cloud, or a lamp.
        depth = studio.region() * studio.between(0.01, 0.18)
        frames *= (1 + depth * studio.moving_field(studio.between(25, 200)))[..., None]
    if studio.chance(0.12):  # Clouds pass behind whatever stands against the sky.
        sky = np.clip(
            (frames.mean(axis=3) - np.quantile(frames[0], studio.rng.uniform(0.5, 0.9))) / 15, 0, 1
        )
        clouds = studio.moving_field(studio.between(12, 50), None, 0.97, octaves=3)
        clouds = np.tanh(2 * clouds - studio.rng.uniform(0, 2)) + 1
        tint = np.float32(studio.rng.normal(1, 0.3, 3) * studio.between(3, 22))
        frames -= (sky * clouds)[..., None] * tint
    if studio.chance(0.07):  # Smoke or spray.
        smoke = studio.moving_field(studio.between(15, 60), octaves=3) * studio.between(0.05, 0.3)
        smoke = (smoke + 0.2).clip(0, 1) * blurred(studio.region(), 8)
        frames += smoke[..., None] * (studio.rng.uniform(120, 240) - frames)
    if studio.chance(0.05):  # Rain.
        drops = studio.moving_field(studio.between(4, 20), 1, 0) - studio.rng.uniform(1, 2.2)
        frames += (drops.clip(0) * studio.between(8, 40))[..., None]


def screen(studio, frames):
    """A monitor or a sign, which flickers in its place."""
    rng, size = studio.rng, np.int32(np.multiply(studio.shape, studio.between(0.08, 0.5))) + 2
    top, left = rng.integers(np.subtract(studio.shape, size))
    box, shape = np.s_[top : top + size[0], left : left + size[1]], tuple(size)
    rows, bar = np.linspace(0, 1, size[0])[:, None, None], rng.uniform(0.15, 0.7)
    shown, dim, changes = studio.photograph(shape), rng.uniform(0.1, 0.8), studio.chance(0.3)
    tint = studio.near(np.ones(3, np.float32)) * (studio.color() / 150 if studio.chance(0.5) else 1)
    for frame in frames:
        shown = studio.photograph(shape) if changes else shown
        frame[box] = tint * shown * np.where((rows + rng.random()) % 1 < bar, 1.3, dim)
