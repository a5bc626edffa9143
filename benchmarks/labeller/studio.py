"""Random numbers, colours and textures, from which scenes and objects are drawn."""

from functools import cache

import cv2
import numpy as np
from skimage import data
from sklearn.datasets import load_sample_images

FRAMES = 20
# Some clips begin with so many frames that have nothing in them.
EMPTY_FRAMES = 12


@cache
def photographs():
    pictures = [*load_sample_images().images, data.stereo_motorcycle()[0]] * 3
    names = "chelsea immunohistochemistry camera camera grass gravel brick coins moon page clock"
    pictures += [getattr(data, name)() for name in names.split()]
    return [np.float32(p if p.ndim == 3 else np.dstack([p] * 3)) for p in pictures]


def blurred(picture, sideways, upright=None):
    return cv2.GaussianBlur(picture, (0, 0), sideways, None, upright or sideways)


class Studio:
    """One clip's source of chance."""

    def __init__(self, seed, height, width):
        self.rng, self.shape = np.random.default_rng(seed), (height, width)
        self.y, self.x = np.indices(self.shape, np.float32)
        self.unit = height / 96  # Pixels to one of the working size.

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

    def moving_field(self, tall, wide=None, memory=None, drift=None, octaves=1):
        """(frames, height, width): a field that drifts and changes shape."""
        memory = self.rng.uniform(0, 0.95) if memory is None else memory
        drift = self.rng.normal(0, (0.5, 2)) if drift is None else drift
        (height, width), fields = self.shape, np.zeros((FRAMES, *self.shape), np.float32)
        for octave in range(octaves):
            cell = np.maximum(np.array([tall, wide or tall]) / 2.3**octave, 1)
            coarse = np.int32(self.shape / cell) + 3
            noise = self.rng.standard_normal((FRAMES, *coarse), np.float32)
            for t in range(1, FRAMES):
                noise[t] = memory * noise[t - 1] + (1 - memory**2) ** 0.5 * noise[t]
            for field, own in zip(fields, noise, strict=True):
                field += 0.7**octave * cv2.resize(own, (width, height), None, 0, 0, cv2.INTER_CUBIC)
        fields /= fields[0].std() + 0.1
        # The mirror image makes it periodic, so that it can drift without a seam.
        for t, field in enumerate(fields):
            move = np.c_[np.eye(2), t * np.flip(drift)]
            field[...] = cv2.warpAffine(field, move, (width, height), None, 0, cv2.BORDER_REFLECT)
        return fields

    def displaced(self, picture, dx, dy):
        places = np.float32(self.x + dx), np.float32(self.y + dy)
        return cv2.remap(picture, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)

    def region(self):
        """From zero to one, over some part of the picture or all of it."""
        shape = self.field(self.between(30, 300), self.between(50, 400))
        return np.clip(self.between(2, 10) * (shape + self.rng.uniform(-0.8, 2)), 0, 1)

    def color(self):
        brightness = 250 * self.rng.beta(0.9, 1.2) + 5
        tint = self.rng.normal(0, self.between(0.02, 0.6), 3)
        return np.float32(np.clip(brightness * (1 + tint), 0, 255))

    def near(self, color, spread=0.15):
        return color * np.float32(np.exp(self.rng.normal(0, spread) + self.rng.normal(0, 0.03, 3)))

    def photograph(self, shape):
        picture = photographs()[self.rng.integers(len(photographs()))]
        zoom = min(self.between(0.3, 3.5), *np.divide(picture.shape[:2], shape))
        height, width = np.maximum(np.multiply(shape, zoom).astype(int), 1)
        top, left = self.rng.integers(np.subtract(picture.shape[:2], (height, width)) + 1)
        crop = picture[top : top + height, left : left + width]
        return cv2.resize(crop, shape[::-1], interpolation=cv2.INTER_AREA)

    def relief(self, shape):
        """About zero: plain, shaded, grainy or pictured, as a share of a colour."""
        pattern = self.photograph(shape)
        pattern = (pattern - np.float32(cv2.mean(pattern)[:3])) / (pattern[::3, ::3].std() + 10)
        grain = self.field(self.between(1, 4), shape=shape) * self.between(0.003, 0.1)
        shading = self.field(max(shape) / 2 + 1, shape=shape) * self.between(0.01, 0.2)
        return pattern * self.between(0.015, 0.45) + (grain + shading)[..., None]

    def surface(self, color):
        return color + self.relief(self.shape) * (color.mean() + 15)
