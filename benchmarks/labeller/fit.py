"""Fit the video labeller's weights on generated scenes. No real footage is used.

    uv run --group bench --with torch python benchmarks/labeller/fit.py FOLDER

FOLDER keeps the scenes between runs. One core takes about a quarter of an hour.
"""

import argparse
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import scenes
import torch
from torch import nn
from torch.nn import functional

from robustmf._video.model import network
from robustmf._video.model.background import Background, fit_background
from robustmf._video.model.features import FEATURES
from robustmf._video.model.filters import halved
from robustmf._video.model.levels import Levels
from robustmf._video.model.steps import finished

HEIGHT, WIDTH = 96, 128
KEPT_FRAMES, BATCH_PIXELS = 5, 80_000
CHANNELS = (4, 8, 16, 16, 16, 16)


class Network(nn.Module):
    """The same sums as `network.log_odds_of`, with gradients."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Conv2d(FEATURES, CHANNELS[0], 1, bias=False)
        self.out = nn.Conv2d(CHANNELS[0], 1, 3, padding=1)
        for level in range(network.DEPTH):
            own, coarser = CHANNELS[level : level + 2]
            self.add_module(f"down{level}", self._layer(own if level else FEATURES, coarser))
            self.register_parameter(f"merge{level}", nn.Parameter(torch.zeros(own)))
            if level:
                self.add_module(f"up{level}", self._layer(own, CHANNELS[level - 1]))

    @staticmethod
    def _layer(inputs, outputs):
        layer = nn.Conv2d(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(layer.weight, a=0.7)
        nn.init.constant_(layer.bias, 0.1)
        return layer

    def forward(self, features):
        levels = [features]
        for level in range(network.DEPTH):
            pooled = functional.avg_pool2d(levels[-1], 2, ceil_mode=True, divisor_override=4)
            levels.append(getattr(self, f"down{level}")(pooled).relu_())
        levels[0], context = self.mix(features), levels[-1]
        for level in reversed(range(network.DEPTH)):
            height, width = levels[level].shape[2:]
            context = context + getattr(self, f"merge{level}")[:, None, None]
            context = functional.interpolate(context, scale_factor=2)[..., :height, :width]
            context = (levels[level] + context).relu_()
            if level:
                context = getattr(self, f"up{level}")(context).relu_()
        return self.out(context)[:, 0]

    def arrays(self):
        arrays = {
            name.removesuffix(".weight").replace(".", "_"): values.contiguous().numpy()
            for name, values in self.state_dict().items()
        }
        return arrays | {"mix": arrays["mix"][..., 0, 0]}


class Truth:
    """Stands in for the labeller while a generated clip's background is fitted."""

    def __init__(self, masks):
        self.masks = cycle(masks)

    def log_odds(self, frame, expected):
        return 10 * next(self.masks) - 5


def scene(seed, folder):
    """Planes and masks at the working size. Every other clip is filmed at twice that."""
    path = folder / f"{seed}.npz"
    if not path.exists():
        zoom = 1 + seed % 2
        frames, masks = scenes.clip(seed, zoom * HEIGHT, zoom * WIDTH)
        planes = np.array([*map(Levels.of(frames).planes, frames)])
        np.savez(path, planes=np.float16(planes), masks=np.float16(halved(masks, zoom - 1)))
    with np.load(path) as arrays:
        return np.float32(arrays["planes"]), np.float32(arrays["masks"])


def examples(seed, folder, bootstrap):
    """Features and then truth, last, for a few frames; from an early or a late round of the fit.

    To `bootstrap`, the background is fitted with true labels. Then it is fitted with the network's
    own, so that the network learns to recover from its mistakes.
    """
    rng = np.random.default_rng(seed)
    frames, masks = scene(seed, folder)
    if rng.random() < 0.1:  # The edge of a moving camera's view.
        frames[::2, ..., : rng.integers(WIDTH // 2)] = np.nan
    # The last frames stay out of the fit, as most frames of real footage do.
    fitted = len(frames) - KEPT_FRAMES + rng.choice([0, 3])
    truth, rounds = Truth(masks[:fitted]), rng.choice([0, 1, 2], p=[0.3, 0.35, 0.35])
    labeller_of = (lambda _: truth) if bootstrap else Background.labeller
    background = finished(fit_background(frames[:fitted], None, rounds, labeller_of))
    frames, masks, lighting = frames[-KEPT_FRAMES:], masks[-KEPT_FRAMES:], background.lighting()
    labeller, expected = background.labeller(), lighting.render(lighting.project(frames))
    pairs = zip(frames, expected, strict=True)
    features = np.stack([labeller.features(*pair, labeller.deviation) for pair in pairs], axis=1)
    layers = np.concatenate([features[..., 1:-1, 1:-1], [masks * ~np.isnan(frames[:, 0])]])
    return np.int8(np.rint(127 * layers.transpose(1, 2, 3, 0)))


def loss_of(log_odds, truth):
    """Cross-entropy, and each frame's soft F, without which small objects count for little."""
    entropy = functional.binary_cross_entropy_with_logits(log_odds, truth)
    found = log_odds.sigmoid()
    shared, total = (found * truth).sum((1, 2)), (found + truth).sum((1, 2))
    return 3 * entropy + (1 - (2 * shared + 5) / (total + 5)).mean()


def train(model, data, steps, rate=0.008):
    rng = np.random.default_rng(0)
    optimiser = torch.optim.AdamW(model.parameters(), rate, (0.9, 0.99), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    losses = []
    for step in range(1, steps + 1):
        # The labeller is shown only the rows and columns that are busy, which may be few.
        height, width = rng.choice([16, 32, 56, 80, 88, 96], 2) - step % 2
        frames = rng.integers(len(data), size=min(BATCH_PIXELS // (height * width), 64))
        corners = rng.integers([HEIGHT - height + 1, WIDTH - width + 1], size=(len(frames), 2))
        crops = zip(frames, corners, strict=True)
        batch = np.array([data[t, y : y + height, x : x + width] for t, (y, x) in crops])
        batch = torch.from_numpy(batch).flip([axis for axis in (1, 2) if rng.random() < 0.5])
        features = (batch[..., :-1].contiguous().float() / 127).permute(0, 3, 1, 2)
        loss = loss_of(model(features), batch[..., -1].float() / 127)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=1100)
    parser.add_argument("--steps", type=int, default=13_000)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = Network().to(memory_format=torch.channels_last)
    for bootstrap, part in ((True, 7), (False, 1)):
        seeds = range(options.scenes // part)
        data = np.concatenate([examples(seed, options.folder, bootstrap) for seed in seeds])
        train(model, data, options.steps // part)
        np.savez(Path(network.__file__).with_name("weights.npz"), **model.arrays())
        network.load_weights.cache_clear()


if __name__ == "__main__":
    main()
