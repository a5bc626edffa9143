"""A generated clip with known masks."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustmf._engine.backends.threads import entry_point


class Clip(NamedTuple):
    """Frames as a camera saw them, the pixels that objects cover, and the scene without them."""

    frames: np.ndarray
    mask: np.ndarray
    background: np.ndarray


@entry_point
def make_video(
    n_frames: int = 150,
    height: int = 144,
    width: int = 192,
    *,
    n_objects: int = 3,
    color: bool = True,
    noise: float = 3.0,
    ripple: bool = True,
    lighting: float = 0.15,
    shake: float = 0.0,
    pan: float = 0.0,
    random_state: int | np.random.Generator | None = None,
) -> Clip:
    """Film striped balls that cross a lakeside.

    Parameters
    ----------
    n_objects : how many balls; 0 gives an empty scene.
    noise : the sensor's standard deviation, in grey levels.
    ripple : whether waves run over the lake.
    lighting : how much a passing cloud dims the scene, as a share of its brightness.
    shake : the standard deviation of the camera's jitter, in pixels.
    pan : how far the camera moves to the right, in pixels a frame.
    """
    rng = np.random.default_rng(random_state)
    margin = int(np.ceil(4 * shake))
    scene, lake = _lakeside(height + 2 * margin, width + 2 * margin + int(abs(pan) * n_frames), rng)
    balls = [_Ball.random(height, width, number, rng) for number in range(n_objects)]
    corners = np.clip(rng.normal(0, 1, (n_frames, 2)), -4, 4) * shake + margin
    corners[:, 1] += abs(pan) * np.arange(n_frames)[:: -1 if pan < 0 else 1]
    y, x = np.ogrid[: scene.shape[0], : scene.shape[1]]

    shape = (n_frames, height, width, 3) if color else (n_frames, height, width)
    clip = Clip(np.empty(shape, np.uint8), np.zeros(shape[:3], bool), np.empty(shape, np.uint8))
    for time, corner in enumerate(corners):
        view = scene + (lake * _waves(y / height, x / height, time))[..., None] if ripple else scene
        if shake or pan:
            view = ndimage.shift(view, (*-corner, 0), order=1, mode="nearest")
        view = view[:height, :width]
        cloud = 1 - lighting * np.sin(time / 35 + x[:, :width, None] / width) ** 2
        picture = view.copy()
        for ball in balls:
            clip.mask[time] |= ball.draw(picture, time)
        clip.background[time] = _record(view * cloud, color, 0.0, rng)
        clip.frames[time] = _record(picture * cloud, color, noise, rng)
    return clip


class _Ball(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    radius: float
    colors: np.ndarray

    @classmethod
    def random(cls, height: int, width: int, number: int, rng: np.random.Generator) -> "_Ball":
        palette = np.array([[225, 45, 40], [250, 225, 70], [70, 25, 110], [245, 245, 245]])
        side = min(height, width)
        velocity = rng.choice([-1, 1], 2) * rng.uniform([0.003, 0.008], [0.008, 0.016]) * side
        colors = palette[[number % 4, (number + 1) % 4]]
        radius = rng.uniform(0.06, 0.1) * side
        return cls(rng.uniform(0, [height, width]), velocity, radius, colors)

    def draw(self, picture: np.ndarray, time: int) -> np.ndarray:
        """Paint the ball, which bounces off the picture's edges, and return what it covers."""
        size = np.array(picture.shape[:2])
        row, column = size - abs((self.position + time * self.velocity) % (2 * size) - size)
        y, x = np.ogrid[: size[0], : size[1]]
        covered = (y - row) ** 2 + (x - column) ** 2 <= self.radius**2
        turned = (x - column) * np.cos(time / 9) + (y - row) * np.sin(time / 9)
        picture[covered] = self.colors[(1.5 * turned[covered] // self.radius % 2).astype(int)]
        return covered


def _lakeside(height: int, width: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture of sky, hills, grass and a lake, and where the lake is."""

    def texture(*blur: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=(height, width)), np.array(blur) * height)
        return field / (field.std() or 1.0)

    depth = np.linspace(0, 1, height)[:, None]
    hills = depth > 0.25 + 0.05 * texture(1.0, 0.08)
    grass = depth > 0.45 + 0.01 * texture(1.0, 0.1)
    lake = depth > 0.72 + 0.03 * texture(1.0, 0.15)
    scene = np.array([135, 175, 220]) + 12 * texture(0.02, 0.08)[..., None]
    for region, color, grain in (
        (hills, [105, 120, 125], 13 * texture(0.012, 0.012)),
        (grass, [100, 150, 75], 11 * texture(0.005, 0.008)),
        (lake, [65, 115, 160], 4 * texture(0.006, 0.04)),
    ):
        scene[region] = np.array(color) + grain[region, None]
    return scene.astype(np.float32), lake


def _waves(y: np.ndarray, x: np.ndarray, time: int) -> np.ndarray:
    swell = np.sin(110 * y + 3 * np.sin(14 * x + time / 11) - time / 2.3)
    return (9 * swell + 6 * np.sin(170 * y - 35 * x + time / 1.7)).astype(np.float32)


def _record(picture: np.ndarray, color: bool, noise: float, rng: np.random.Generator) -> np.ndarray:
    picture = picture if color else picture @ [0.299, 0.587, 0.114]
    if noise:
        picture = picture + noise * rng.standard_normal(picture.shape, np.float32)
    return np.clip(np.rint(picture), 0, 255)
