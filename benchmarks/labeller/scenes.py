"""Random clips with known masks, of the kinds of scene that the labeller must tell apart.

Each has objects of any size and colour, and some of: cast shadow, reflections, swaying leaves,
water, foam, fog, changing light, a shaking lens, sensor noise and H.264.
"""

import io
from functools import cache

import av
import cv2
import numpy as np
from skimage import data
from sklearn.datasets import load_sample_images

FRAMES = 20


@cache
def photographs():
    pictures = [*load_sample_images().images, data.stereo_motorcycle()[0]] * 3
    names = "chelsea immunohistochemistry camera camera grass gravel brick coins moon page clock"
    pictures += [getattr(data, name)() for name in names.split()]
    return [np.float32(p if p.ndim == 3 else np.dstack([p] * 3)) for p in pictures]


class Studio:
    """Draws one clip."""

    def __init__(self, seed, height, width):
        self.rng, self.shape = np.random.default_rng(seed), (height, width)
        self.y, self.x = np.indices(self.shape, np.float32)
        self.tiny = seed % 8 == 7
        self.fog = self.between(0.05, 0.5) if self.chance(0.17) else 1

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        """Evenly spread in its logarithm."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def field(self, tall, wide=None, shape=None):
        """Smooth noise of about unit variance, with features of that size in pixels."""
        height, width = shape or self.shape
        coarse = int(height / tall) + 2, int(width / (wide or tall)) + 2
        noise = self.rng.standard_normal(coarse, np.float32)
        return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)

    def moving_field(self, tall, wide=None):
        """One field for each frame, which drifts and changes shape."""
        memory, drift = self.rng.uniform(0, 0.95), round(self.rng.normal(0, 2))
        field = self.field(tall, wide)
        for _ in range(FRAMES):
            yield field
            fresh = (1 - memory**2) ** 0.5 * self.field(tall, wide)
            field = memory * np.roll(field, drift, axis=1) + fresh

    def region(self):
        """From zero to one, over some part of the picture or all of it."""
        shape = self.field(self.between(30, 300), self.between(50, 400))
        return np.clip(self.between(2, 10) * (shape + self.rng.uniform(-0.8, 2)), 0, 1)

    def color(self):
        brightness = 250 * self.rng.beta(0.9, 1.2) + 5
        tint = self.rng.normal(0, self.between(0.02, 0.7), 3)
        return np.float32(np.clip(brightness * (1 + tint), 0, 255))

    def photograph(self, shape):
        picture = photographs()[self.rng.integers(len(photographs()))]
        zoom = min(self.between(0.3, 2.5), *np.divide(picture.shape[:2], shape))
        height, width = np.maximum(np.multiply(shape, zoom).astype(int), 1)
        top, left = self.rng.integers(np.subtract(picture.shape[:2], (height, width)) + 1)
        crop = picture[top : top + height, left : left + width]
        return cv2.resize(crop, shape[::-1], interpolation=cv2.INTER_AREA)

    def surface(self, shape, color):
        """Something of about this colour: plain, shaded, grainy or pictured."""
        pattern = self.photograph(shape)
        pattern = (pattern - pattern.mean(axis=(0, 1))) / (pattern.std() + 10)
        grain = self.field(self.between(1, 4), shape=shape) * self.between(0.003, 0.12)
        shading = self.field(max(shape) / 2 + 1, shape=shape) * self.between(0.01, 0.2)
        relief = pattern * self.between(0.03, 0.6) + (grain + shading)[..., None]
        return color + relief * (color.mean() + 15)

    def scene(self):
        if self.chance(0.45):
            return self.photograph(self.shape)[..., self.rng.permutation(3)] * self.between(
                0.7, 1.3
            )
        scene = self.surface(self.shape, self.color() * 0.7 + 50)
        for _ in range(self.rng.integers(9)):
            cover = np.zeros(self.shape, np.uint8)
            corners = np.int32(self.rng.uniform(-0.2, 1.2, (4, 2)) * self.shape[::-1])
            if self.chance(0.5):
                cv2.fillConvexPoly(cover, cv2.convexHull(corners), 1)
            else:
                cv2.polylines(cover, [corners], False, 1, int(self.between(1, 8)))
            part = self.photograph(self.shape) if self.chance(0.3) else None
            part = self.surface(self.shape, self.color()) if part is None else part
            scene[cover > 0] = part[cover > 0]
        return cv2.GaussianBlur(scene, (0, 0), 0.6)

    def sprite(self, size, usual):
        """An object's colours and coverage. Some of its parts are of the scene's `usual` colour."""
        side = int(1.2 * size) + 6
        colors, cover = np.zeros((side, side, 3), np.float32), np.zeros((side, side), np.uint8)
        tall, wide = np.array([1, self.between(0.25, 1)])[self.rng.permutation(2)] * size / 2

        def paint(draw, *arguments, inside=False):
            part = np.zeros_like(cover)
            draw(part, *arguments)
            part &= cover if inside else 1
            color = self.color()
            if self.chance(0.2):
                color = usual * np.float32(self.rng.normal(1, 0.15) + self.rng.normal(0, 0.03, 3))
            texture = color + 0 * colors if plain else self.surface(cover.shape, color)
            np.copyto(colors, texture, where=part[..., None] > 0)
            cover[part > 0] = 1

        def point(reach):
            return side / 2 + self.rng.uniform(-reach, reach, 2) * (wide, tall)

        plain, centre = self.chance(0.07), np.full(2, side / 2)
        if self.chance(0.25):
            corners = (tuple(np.int32(centre + sign * np.array([wide, tall]))) for sign in (-1, 1))
            paint(cv2.rectangle, *corners, 1, -1)
        else:
            axes = tuple(np.multiply([wide, tall], self.rng.uniform(1.1, 2, 2)))
            paint(cv2.ellipse, (tuple(centre), axes, self.rng.normal(0, 15)), 1, -1)
        for _ in range(self.rng.integers(11) if size > 8 else 0):
            inside, kind = self.chance(0.4), self.rng.integers(3)
            if kind == 0:
                ends = tuple(np.int32(point(0.5))), tuple(np.int32(point(1.1)))
                paint(cv2.line, *ends, 1, int(size * self.between(0.03, 0.2)) + 1, inside=inside)
            elif kind == 1:
                axes = tuple(np.multiply([wide, tall], self.rng.uniform(0.3, 1.3, 2)))
                box = tuple(point(0.7)), axes, self.rng.normal(0, 30)
                paint(cv2.ellipse, box, 1, -1, inside=inside)
            else:
                hull = cv2.convexHull(np.int32([point(1.1) for _ in range(5)]))
                paint(cv2.fillConvexPoly, hull, 1, inside=True)
        return np.dstack([colors, np.float32(cover)])

    def restless(self, scene):
        """The empty scene in each frame."""
        frames = np.repeat(scene[None], FRAMES, axis=0)
        if self.chance(0.35):  # Leaves in gusts.
            reach, size = self.region() * self.between(0.5, 7), self.between(4, 40)
            gusts = abs(self.rng.normal(1, self.rng.uniform(0, 0.8), FRAMES))
            if self.chance(0.75):
                twigs = self.field(self.between(1.2, 4)) + self.field(self.between(5, 25))
                leaves = np.clip(3 * twigs, 0, 1) * (reach > 0.3)
                color = self.surface(self.shape, self.color())
                if self.chance(0.6):  # Whole branches swing across the sky.
                    sky = np.float32(self.rng.normal(225, 15, 3))
                    scene = np.where(reach[..., None] > 0.3, sky, scene)
                    reach, size, color = 1.5 * reach + (reach > 0.3), 3 * size, 0.6 * color
                scene = scene + leaves[..., None] * (color - scene)
            for frame, gust, dx, dy in zip(
                frames, gusts, self.moving_field(size), self.moving_field(size), strict=True
            ):
                places = (p + float(gust) * reach * d for p, d in ((self.x, dx), (self.y, dy)))
                frame[...] = cv2.remap(scene, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        if water := self.chance(0.35 if self.fog == 1 else 0.1):
            lake = self.region()[..., None]
            frames += lake * self.rng.uniform(0.7, 1) * (self.color() * 0.6 + 40 - frames)
            for _ in range(self.rng.integers(1, 4)):
                tall, swell = self.between(1.2, 10), self.between(1.5, 10)
                foam, rare = self.chance(0.35) * self.between(15, 110), self.rng.uniform(1, 3)
                waves = self.moving_field(tall, tall * self.between(1, 8))
                patches = self.moving_field(self.between(10, 80), self.between(60, 400))
                for frame, wave, patch in zip(frames, waves, patches, strict=True):
                    spray = self.field(1.5, 3) if foam else 0
                    crests = np.clip(0.55 * (wave + patch + spray) - rare, 0, 1)
                    frame += lake * (swell * wave * (1 + 0.3 * patch) + foam * crests)[..., None]
        if self.chance(0.3):  # Cloud, or a lamp.
            size, depth = self.between(25, 200), self.region() * self.between(0.01, 0.15)
            for frame, cloud in zip(frames, self.moving_field(size), strict=True):
                frame *= (1 + depth * cloud)[..., None]
        return frames, water

    def objects(self, frames, water):
        """Draw them over the frames, and return what they cover."""
        height, width = self.shape
        typical = self.between(0.045, 0.5 if self.fog < 1 else 0.9) * height
        crowd = self.chance(0.04 if water else 0.16)
        if self.tiny and not water:  # Insects and particles.
            typical, crowd = self.between(2.5, 6), False
        count = int(min(40, (1 if crowd else 0.1) * height * width / typical**2 + 1.5))
        count = (
            0 if self.chance(0.08) else count if crowd else self.rng.integers(1, min(count, 8) + 1)
        )
        usual = frames[0, ::9, ::9].reshape(-1, 3)
        sprites = [
            self.sprite(typical * self.between(0.5, 1.6), usual[self.rng.integers(len(usual))])
            for _ in range(count)
        ]
        places, speeds = self.rng.uniform(0, 1, (count, 2)), self.rng.normal(0, 0.12, (count, 2))
        speeds *= self.between(0.1, 1) if self.chance(0.4) else 1
        # Fog and water show no cast shadow.
        is_crisp = self.fog == 1 and not (water or self.tiny)
        shadow = self.chance(0.7 if is_crisp else 0.1) * (0.1 + 0.78 * self.rng.beta(1.7, 1.6))
        shadow = np.float32(1 - (1 - shadow) ** self.rng.normal(1, 0.07, 3))
        softness = self.between(0.5, 2 + typical / 8)
        lean, length = self.rng.normal(0, 1.3), self.rng.choice([-1, 1]) * self.between(0.15, 0.9)
        halo = (
            self.chance(0.65 if is_crisp else 0.15)
            * self.between(0.04, 0.35)
            * np.float32(self.rng.normal(1, 0.12, 3))
        )
        offset = np.int32(self.rng.normal(0, typical / 2, 2))
        mirror = self.chance(0.3) * self.between(0.05, 0.4)
        # Water darkens below whatever floats on it, in a broken image.
        dark = (water and self.chance(0.5)) * self.rng.uniform(0.05, 0.25)
        wake = (water and self.chance(0.25)) * self.between(20, 100)
        blur, walls = self.between(0.3, 1.3 if self.fog == 1 else 2), self.region()
        blur = min(blur, 0.5) if self.tiny else blur
        masks = np.zeros(frames.shape[:3], np.float32)
        # A long recording's background is learned from frames with nothing in them.
        first = FRAMES - 5 if self.chance(0.35) else 0
        for t, (frame, mask) in enumerate(zip(frames[first:], masks[first:], strict=True)):
            layer, cast, below = (np.zeros((*self.shape, n), np.float32) for n in (4, 1, 4))
            for sprite, place in zip(sprites, (places + t * speeds) % 1.1 - 0.05, strict=True):
                side = len(sprite)
                turn = cv2.getRotationMatrix2D((side / 2, side / 2), self.rng.normal(0, 8), 1)
                turn[:, 2] += place * (width, height) - side / 2
                foot = place[1] * height + 0.3 * side
                _paste(layer, sprite, turn)
                if shadow.any():
                    slant = np.array([[1, lean, -lean * foot], [0, length, (1 - length) * foot]])
                    _paste(cast, sprite[..., 3:], slant @ np.vstack([turn, [0, 0, 1]]))
                if mirror or dark:
                    _paste(below, sprite, turn * [[1], [-1]] + [[0, 0, 0], [0, 0, 2 * foot]])
            if shadow.any():
                frame *= 1 - shadow * cv2.GaussianBlur(cast, (0, 0), softness)[..., None]
            if halo.any():
                around = cv2.blur(layer[..., 3], (int(typical / 2) + 3,) * 2)
                frame *= 1 - halo * cv2.blur(around, (9, 9))[..., None]
                # Indoors, each lamp throws a faint shadow on some wall.
                thrown = np.roll(layer[..., 3], offset, (0, 1)) * walls
                frame *= 1 - halo * cv2.blur(thrown, (int(2 * softness) + 5,) * 2)[..., None]
            if dark:
                image = cv2.GaussianBlur(below[..., 3], (0, 0), 1 + softness)
                frame *= 1 - dark * (image * (1 + 0.4 * self.field(2, 8)))[..., None]
            if mirror:
                below = cv2.GaussianBlur(below, (0, 0), softness)
                frame += mirror * (below[..., :3] - below[..., 3:] * frame)
            if wake:
                trail = cv2.blur(layer[..., 3], (int(4 * typical) + 1, 1), anchor=(0, 0))
                frame += wake * np.clip(trail * (2 + 3 * self.field(1.5, 4)) - 0.4, 0, 1)[..., None]
            mask[...] = layer[..., 3]
            layer = cv2.GaussianBlur(layer, (0, 0), blur)
            frame += layer[..., :3] - layer[..., 3:] * frame
        return masks

    def filmed(self, frames, water):
        fog = self.fog
        clearness = np.float32(fog * np.exp(0.4 * self.field(200) * (fog < 1)))[..., None]
        haze = self.rng.uniform(90, 220) * (1 - clearness)
        shake = self.chance(0.35) * self.between(0.1, 1.4)
        defocus = self.chance(0.15) * self.between(0.5, 2)
        exposure = self.chance(0.4) * self.between(0.01, 0.2)
        noise = self.between(0.25, 8) * fog**0.5
        grey, bright = (
            self.chance(0.55 if water else 0.3),
            self.between(1, 2.2) if fog == 1 and self.chance(0.25) else 1,
        )
        out = np.empty(frames.shape, np.uint8)
        for frame, target in zip(frames, out, strict=True):
            picture = (frame * clearness + haze) * float(
                bright * np.exp(self.rng.normal(0, exposure))
            )
            if shake:
                error = shake * abs(self.rng.normal())
                places = (place + error * self.field(150) for place in (self.x, self.y))
                picture = cv2.remap(picture, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
            if defocus:
                spread = defocus * abs(self.rng.normal(size=2)) + 0.1
                picture = cv2.GaussianBlur(picture, (0, 0), spread[0], None, spread[1])
            picture += noise * self.rng.standard_normal(picture.shape, np.float32)
            if grey:
                picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
            target[...] = np.clip(picture + 0.5, 0, 255)
        return _compressed(out, self.rng.integers(14, 31)) if self.chance(0.75) else out


def _paste(layer, sprite, warp):
    """Lay a sprite, whose last channel is its coverage, over the layer."""
    side = len(sprite)
    outline = warp @ [[0, 0, side, side], [0, side, 0, side], [1, 1, 1, 1]]
    low = np.maximum(outline.min(axis=1), 0).astype(int)
    high = np.minimum(outline.max(axis=1), layer.shape[1::-1]).astype(int)
    if (high > low).all():
        part = layer[low[1] : high[1], low[0] : high[0]]
        moved = cv2.warpAffine(sprite, warp - np.c_[np.zeros((2, 2)), low], tuple(high - low))
        moved = moved.reshape(part.shape)
        part += moved - moved[..., -1:] * part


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


def clip(seed, height, width):
    """Frames, and the share of each pixel that objects cover."""
    studio = Studio(seed, height, width)
    frames, water = studio.restless(studio.scene())
    masks = studio.objects(frames, water)
    return studio.filmed(frames, water), masks
