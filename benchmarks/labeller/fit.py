"""Fit the video labeller's weights on generated scenes. No real footage is used.

    uv run --group bench python benchmarks/labeller/fit.py FOLDER

It goes on from the package's weights and replaces them. FOLDER keeps the clips between runs, at
1.7 MB each. One core takes about an hour. After a change to the features or the layers, begin with
`--fresh --scenes 600 --steps 2000`, and then run it twice.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from examples import clip, examples
from gradients import Tape, blocked, loss_and_slope, plain

from robustmf._video.model import network
from robustmf._video.model.features import FEATURES

CHANNELS = (8, 16, 24, 32, 32)
BATCH, MOMENTUM, DECAY = 8, 0.92, 0.02


def random_weights(rng):
    weights = {}
    for level, own in enumerate(CHANNELS, 1):
        finer = CHANNELS[max(level - 2, 0)]
        shapes = {
            f"down{level}": (own, finer if level > 1 else FEATURES),
            f"up{level}": (finer, own),
        }
        for name, (outputs, inputs) in shapes.items():
            kernels = rng.normal(0, (6 * inputs) ** -0.5, (outputs, inputs, 3, 3))
            weights[name] = blocked(np.float32(kernels))
            weights[name + "_bias"] = np.full(outputs, 0.05, np.float32)
    weights["up1"] *= 0.2
    weights["up1_bias"][:4] = -2
    return weights


def orthogonal(matrix):
    """With every singular value near one, by Muon's Newton-Schulz steps. It must be wide."""
    matrix = matrix / (np.linalg.norm(matrix) + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def train(rng, weights, data, steps, peak_rate):
    """Muon for the inner layers, and Adam for the rest."""
    means, squares = ({name: 0 * values for name, values in weights.items()} for _ in range(2))
    losses = []
    for step in range(1, steps + 1):
        tape = Tape(weights)
        for index in rng.integers(len(data), size=BATCH):
            example = data[index][..., :: rng.choice([-1, 1])]
            planes = np.zeros(np.add(example.shape, (0, 2, 2)), np.int8)
            planes[:, 1:-1, 1:-1] = example
            planes = planes * np.float32(1 / 127)
            features, truth = planes[:-1], planes[-1, 1:-1, 1:-1].copy()
            loss, slope = loss_and_slope(network.u_net(features, weights, tape), features, truth)
            # A frame whose objects cannot be seen must not outweigh the rest.
            tape.backward(slope / max(1, float(abs(slope).sum()) / 3))
            losses.append(loss)
        rate = peak_rate * min(step / 100, 1, (steps - step) / (0.7 * steps) + 0.003)
        size = sum(float(np.vdot(slope, slope)) for slope in tape.slopes.values()) ** 0.5 + 1e-9
        for name, values in weights.items():
            slope = tape.slopes[id(values)] / size
            means[name] += (1 - MOMENTUM) * (slope - means[name])
            if values.ndim > 1 and name != "up1":
                ahead = plain(MOMENTUM * means[name] + (1 - MOMENTUM) * slope)
                change = blocked(orthogonal(ahead.reshape(len(ahead), -1)).reshape(ahead.shape))
                values -= rate * (change + DECAY * values)
            else:
                squares[name] += 0.01 * (slope * slope - squares[name])
                values -= (
                    rate / 2 * means[name] / (np.sqrt(squares[name] / (1 - 0.99**step)) + 1e-8)
                )
        if step % (steps // 10) == 0:
            print(f"step {step}: soft F {1 - np.mean(losses):.4f}", flush=True)
            losses.clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=6000)
    parser.add_argument("--steps", type=int, default=120_000)
    parser.add_argument("--rate", type=float, default=0.003)
    parser.add_argument("--fresh", action="store_true", help="start from random weights")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(options.steps)
    clips = (clip(seed, options.folder) for seed in range(options.scenes))
    data = [each for own in clips for each in examples(rng, *own, not options.fresh)]
    weights = random_weights(rng) if options.fresh else network.load_weights()
    train(rng, weights, data, options.steps, options.rate)
    np.savez(Path(network.__file__).with_name("weights.npz"), **weights)


if __name__ == "__main__":
    main()
