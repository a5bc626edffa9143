"""Random clips with known masks, of the kinds of scene that the labeller must tell apart.

Each has objects of any size, colour and pace, and some of: cast shadow, reflections, wakes, a
restless ground, fog, changing light, a shaking or following lens, sensor noise and H.264.
"""

import io

import av
import cv2
import grounds
import numpy as np
import sprites
from studio import EMPTY_FRAMES, FRAMES, Studio, blurred

SETTINGS = {
    "dry": 0.26,
    "screen": 0.04,
    "traffic": 0.12,
    "windy": 0.16,
    "water": 0.2,
    "fog": 0.08,
    "crowd": 0.1,
    "specks": 0.04,
}
BUSY = ("traffic", "crowd")


class Clip(Studio):
    """`frames`; the share of each pixel that objects cover, as `masks`; and what is `in_view`."""

    def __init__(self, seed, height, width):
        super().__init__(seed, height, width)
        self.setting = self.rng.choice(list(SETTINGS), p=list(SETTINGS.values()))
        scene, self.lake = grounds.picture(self, self.setting == "traffic"), None
        if self.chance(1 if self.setting == "windy" else 0.08):
            frames = grounds.in_wind(self, scene)
        else:
            frames = np.repeat(scene[None], FRAMES, axis=0)
        if self.setting == "water":
            self.lake, self.waves = grounds.flood(self, frames)
        grounds.weather(self, frames)
        if self.setting == "screen":
            grounds.screen(self, frames)
        self.in_view = np.ones((FRAMES, 1, width), bool)
        self.masks = np.zeros(frames.shape[:3], np.float32)
        self._stage(frames, self._cast(frames[0]))
        self.frames = self._filmed(frames)

    def _cast(self, scene):
        """Each object's poses, and for each frame its warp and the row of its feet."""
        rng, (height, width) = self.rng, self.shape
        sizes = {"specks": (0.03, 0.07), "fog": (0.06, 0.25), "water": (0.1, 0.6)}
        self.size = height * self.between(*sizes.get(self.setting, (0.1, 1.3)))
        count = rng.integers(1, min(2 + 0.2 * height * width / self.size**2, 10))
        count = 1 + count // 3 if self.setting == "water" else count
        if self.setting == "crowd":
            self.size = height * self.between(0.35, 1.8)
            count = int(self.between(1.5, 8) * height * width / self.size**2) + 1
        if self.setting == "traffic":
            self.size = height * self.between(0.15, 0.55)
            count = int(self.between(0.25, 1) * height * width / self.size**2) + 2
        count = 0 if self.chance(0.12) else min(count, 36)
        # How many times its own size an object travels in the clip.
        pace = self.between(0.4, 8) if self.chance(0.5) else self.between(8, 60)
        pace = self.between(0.5, 6) if self.setting == "fog" and self.chance(0.6) else pace
        pace = self.between(8, 60) if self.setting == "windy" and self.chance(0.5) else pace
        pace = self.between(5, 60) if self.setting == "traffic" else pace
        self.is_followed = self.setting not in BUSY and self.chance(0.12)
        usual_kind, uniform = rng.choice(sprites.KINDS), self.chance(0.3) and self.color()
        if self.setting == "crowd" and self.chance(0.5):
            usual_kind, uniform = sprites.leaves, self.color() * rng.uniform(0.3, 1)
        if self.setting == "traffic":
            usual_kind = sprites.vehicle if self.chance(0.7) else sprites.person
        heading, time = rng.uniform(0, 6.3), np.linspace(-0.5, 0.5, FRAMES)[:, None]
        middle = rng.uniform(0.2, 0.8, 2) if self.chance(0.3) else None
        growth, cast, poses = rng.uniform(0, 1.2) * self.chance(0.5), [], None
        for index in range(count):
            start = rng.uniform(0.05, 0.95, 2) if middle is None else rng.normal(middle, 0.2)
            size = self.size * self.between(0.55, 1.4)
            if self.lake is not None:
                start[1] = max(start[1], 1 - self.lake.mean())
            if index < 6 or self.setting not in BUSY:  # Drawing every one of a crowd is slow.
                ground = scene[tuple(np.int32(start.clip(0, 0.99)[::-1] * self.shape))]
                main = self.color()
                if self.chance(0.45):  # Like the ground, or like a shadow on it.
                    main = self.near(ground, 0.3) * (
                        1 if self.chance(0.5) else rng.uniform(0.1, 0.6)
                    )
                main = main if uniform is False else self.near(uniform, 0.3)
                kind = usual_kind if self.chance(0.8) else rng.choice(sprites.KINDS)
                poses = sprites.poses(self, kind, size, main, ground)
            else:
                poses = cast[index % 6][0]
            angle = heading + rng.choice([0, np.pi]) + rng.normal(0, 0.3)
            travel = (
                pace * self.between(0.4, 2) * size * np.array([np.cos(angle), np.sin(angle) / 2])
            )
            if self.is_followed and not index:
                start[0], travel = 0.5, np.array([self._follow(), rng.normal(0, 0.05 * height)])
            sway = np.sin(time * rng.uniform(3, 20, 3) + rng.uniform(0, 6.3, 3))
            places = start + (time * travel + sway[:, :2] * size * self.between(0.005, 0.1)) / (
                width,
                height,
            )
            rim = 0.4 * size / np.array([width, height])
            places = (places + rim) % (1 + 2 * rim) - rim
            tilt = rng.normal(0, 4) + sway[:, 2] * self.between(0.3, 10)
            side, mirrored, warps = poses.shape[1], rng.choice([-1, 1]), []
            for place, degrees in zip(places, tilt, strict=True):
                scale = np.exp(growth * (place[1] - 0.5))
                warp = cv2.getRotationMatrix2D((0, 0), degrees, scale) * (mirrored, 1, 1)
                warp[:, 2] = place * (width, height) - warp[:, :2] @ (side / 2, side / 2)
                warps.append((warp, place[1] * height + 0.42 * side * scale))
            cast.append((poses, warps))
        return cast

    def _follow(self):
        """Pan across the scene, and return how far."""
        width = self.shape[1]
        pan = self.rng.uniform(0.1, 0.4) * width * self.rng.choice([-1, 1])
        centres = width / 2 + np.linspace(-0.5, 0.5, FRAMES)[:, None, None] * pan
        self.in_view = abs(np.arange(width) - centres) < (width - abs(pan)) / 2
        return pan * self.rng.uniform(0.7, 1.3)

    def _stage(self, frames, cast):
        """Draw the objects over the frames, with what they do to the light around them."""
        rng, size = self.rng, self.size
        is_dry = self.setting in ("dry", "screen", "windy", *BUSY)
        shadow = self.chance(0.75 if is_dry else 0.1) * (0.08 + 0.66 * rng.beta(1.7, 1.3))
        shadow = np.float32(1 - (1 - shadow) ** rng.normal(1, self.between(0.01, 0.12), 3))
        softness = self.between(0.25, 1 + size / (30 if self.setting == "traffic" else 12))
        lean, length = rng.normal(0, 1.5), rng.choice([-1, 1]) * self.between(0.12, 0.9)
        # On a wall, or seen from above, a shadow has its object's shape.
        drop = self.chance(0.3) * rng.normal(0, 0.6 * size, 2)
        halo = self.chance(0.55 if is_dry else 0.1) * self.between(0.03, 0.35)
        halo, offset = (
            halo * np.float32(rng.normal(1, 0.1, 3)),
            np.int32(rng.normal(0, size / 2, 2)),
        )
        mirror = self.chance(0.15) * self.between(0.04, 0.25)
        wake = 0
        if self.lake is not None:
            mirror, wake = self.chance(0.7) * self.between(0.12, 0.6), self.chance(0.4)
            wake *= self.between(30, 140)
        murk, ripple, fading = rng.uniform(0.15, 1), self.between(0.5, 4), rng.uniform(0.75, 1)
        blur = self.between(0.3, {"fog": 2, "specks": 0.5, "crowd": 2.5}.get(self.setting, 1.1))
        smear = blur * (self.between(1, 3) if self.chance(0.25) else 1)
        walls, trail, stride = self.region(), np.zeros(self.shape, np.float32), rng.uniform(0.4, 2)
        # A long recording's background is learned from frames with nothing in them.
        first = EMPTY_FRAMES if self.chance(0.3) and not self.is_followed else 0
        for t in range(first, FRAMES if cast else 0):
            layer, cover, below = (np.zeros((*self.shape, n), np.float32) for n in (4, 1, 4))
            for index, (poses, warps) in sorted(enumerate(cast), key=lambda c: c[1][1][t][1]):
                pose = poses[int((np.sin(stride * t + index) + 1) / 2.01 * len(poses))]
                warp, foot = warps[t]
                sprites.paste(layer, pose, warp)
                if shadow.any():
                    slant = np.array([[1, lean, -lean * foot], [0, length, (1 - length) * foot]])
                    slant = np.c_[np.eye(2), drop] if drop.any() else slant
                    sprites.paste(cover, pose[..., 3:].copy(), slant @ np.vstack([warp, [0, 0, 1]]))
                if mirror:
                    sprites.paste(
                        below, pose, warp * [[1], [-0.7]] + [[0, 0, 0], [0, 0, 1.7 * foot]]
                    )
            frame, mask = frames[t], layer[..., 3].copy()
            if shadow.any():
                frame *= 1 - shadow * blurred(cover, softness)[..., None]
            if halo.any():
                around = cv2.blur(cv2.blur(mask, (int(size / 2) + 3,) * 2), (9, 9))
                # Indoors, each lamp throws a faint shadow on some wall.
                thrown = cv2.blur(
                    np.roll(mask, offset, (0, 1)) * walls, (int(2 * softness) + 5,) * 2
                )
                frame *= 1 - halo * (around + thrown)[..., None]
            if mirror:
                below = blurred(below, softness + 0.5)
                if self.lake is not None:  # Water breaks the image up, and darkens it.
                    below = self.displaced(
                        below, ripple * self.waves[t], ripple * self.waves[t - 5]
                    )
                frame += mirror * (murk * below[..., :3] - below[..., 3:] * frame)
            if wake:
                keel = np.clip(mask - np.roll(mask, -int(size / 7) - 1, axis=0), 0, 1)
                keel = cv2.blur(np.roll(keel, 1, axis=0), (int(size) + 1, 3))
                trail = np.maximum(fading * trail, 2 * keel)
                frame += wake * np.clip(trail * (1 + 0.5 * self.field(1.5, 4)), 0, 1)[..., None]
            layer = blurred(layer, smear, blur)
            frame += layer[..., :3] - layer[..., 3:] * frame
            self.masks[t] = np.maximum(1.4 * mask, 4 * layer[..., 3] - 0.8).clip(0, 1)

    def _filmed(self, frames):
        rng, is_fog = self.rng, self.setting == "fog"
        clearness = self.between(0.04, 0.4) if is_fog else min(self.between(0.4, 4), 1)
        noise = self.between(0.25, 7) * clearness**0.6
        clearness = np.minimum(clearness * np.exp(0.5 * is_fog * self.field(200)), 1)[..., None]
        frames *= clearness
        frames += rng.uniform(90, 220) * (1 - clearness)
        gains = np.exp(rng.normal(0, self.chance(0.4) * self.between(0.01, 0.2), FRAMES))
        if self.chance(0.5 if self.setting == "crowd" else 0.1):  # Automatic exposure.
            means = frames[:, ::4, ::4].mean(axis=(1, 2, 3)) + 10
            gains *= (means.mean() / means) ** rng.uniform(0.3, 1)
        gains *= self.between(1, 2) if not is_fog and self.chance(0.2) else 1
        gains *= min(200 / frames[0].mean(), 1)
        shake = self.chance(0.8 if self.is_followed else 0.25) * self.between(0.1, 1.4)
        defocus = self.chance(0.6 if self.is_followed else 0.12) * self.between(0.5, 2)
        parallax = self.is_followed * self.between(0.02, 0.4) * self.unit * self.field(60, 120)
        grey = self.chance(0.5 if self.setting in ("water", "fog") else 0.3)
        out = np.empty(frames.shape, np.uint8)
        for t, (frame, target) in enumerate(zip(frames, out, strict=True)):
            picture = frame * float(gains[t])
            if shake:
                error = shake * abs(rng.normal())
                dx = error * self.field(150) + parallax * (t - FRAMES / 2)
                dy = error * self.field(150)
                picture, self.masks[t] = (
                    self.displaced(p, dx, dy) for p in (picture, self.masks[t])
                )
            if defocus:
                picture = blurred(picture, *(defocus * abs(rng.normal(size=2)) + 0.1))
            if grey:
                picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
            picture += noise * rng.standard_normal(picture.shape, np.float32)
            target[...] = np.clip(picture + 0.5, 0, 255)
        return _compressed(out, rng.integers(13, 29)) if self.chance(0.75) else out


def _compressed(frames, quality):
    file = io.BytesIO()
    with av.open(file, "w", "h264") as container:
        options = {"crf": str(quality), "preset": "superfast", "threads": "1"}
        stream = container.add_stream("libx264", 25, options)
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file, "r", "h264") as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode()])
