"""Check every model on a real GPU against the CPU, then time a BRMF sweep and `separate_video`.

    uv run --extra gpu --with torch python benchmarks/gpu.py

Prints each figure beside its target, and exits with 1 if any misses.
"""

import argparse
import operator
import sys
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import robustmf
from robustmf._engine.backends.cuda import require_gpu
from robustmf._engine.progress import listening
from robustmf.datasets import make_low_rank, make_video
from robustmf.metrics import f_measure, relative_error

RANK, SWEEPS = 10, 40


def agreement(cupy, torch):
    for shape in ((100, 2000), (2000, 100)):
        X, truth, _ = make_low_rank(*shape, 5, missing=0.05, random_state=0)
        for name in ("RobustPCA", "PRMF", "BRMF", "MBRMF"):
            cpu, gpu = (getattr(robustmf, name)(device=d).fit(X) for d in ("cpu", "cuda"))
            label = f"{name} {shape}"
            for what, low_rank in (
                ("fit", lambda model: model.low_rank_),
                ("new rows", lambda model, X=X: model.decompose(X).low_rank),
            ):
                errors = [relative_error(low_rank(model), truth) for model in (gpu, cpu)]
                yield f"{label}: error of {what} over the CPU's", errors[0] / errors[1], "<=", 1.05
            unlike = np.mean(gpu.outlier_mask_ != cpu.outlier_mask_)
            yield f"{label}: share of flags unlike the CPU's", unlike, "<=", 0.005
    expected = robustmf.RobustPCA(device="cuda").fit(X).low_rank_
    tensor = torch.tensor(X, device="cuda", requires_grad=True)
    for label, given in (("CuPy array", cupy.asarray(X)), ("CUDA tensor", tensor)):
        found = robustmf.RobustPCA(device="cuda").fit(given).low_rank_
        yield (
            f"{label}: distance from the host array's fit",
            relative_error(found, expected),
            "<=",
            1e-4,
        )


def torch_sweep(torch, Y, U, V, tau, a=0.3, b=0.5):
    """BRMF's Gibbs sweep in plain PyTorch, less the hyperparameters, which cost next to nothing."""

    def reciprocal_inverse_gaussian(inverse_mean, shape):
        half = torch.randn_like(Y).square() / (2 * shape)
        large = inverse_mean + half + torch.sqrt(half * (half + 2 * inverse_mean))
        take_large = torch.rand_like(Y) * (large + inverse_mean) < large
        return torch.where(take_large, large, inverse_mean.square() / large)

    def factor(known, weights, weighted):
        pairs = (known[:, :, None] * known[:, None, :]).flatten(1)
        gram = (weights @ pairs).unflatten(1, (RANK, RANK)) + torch.eye(RANK, device=Y.device)
        lower = torch.linalg.cholesky_ex(gram).L
        half = torch.linalg.solve_triangular(lower, (weighted @ known)[..., None], upper=False)
        return torch.linalg.solve_triangular(lower.mT, half + torch.randn_like(half), upper=True)[
            ..., 0
        ]

    eta = reciprocal_inverse_gaussian(torch.sqrt(b / (tau + a)), tau + a)
    tau = reciprocal_inverse_gaussian((Y - U @ V.T).abs() / eta.sqrt(), eta).clamp_min(1e-7)
    weights = 1 / tau
    weighted = weights * Y
    V = factor(U, weights.T, weighted.T)
    return factor(V, weights, weighted), V, tau


def sweep_speed(torch, frames, pixels):
    U, V = (torch.randn(size, RANK, device="cuda") for size in (frames, pixels))
    Y = U @ V.T + 0.1 * torch.randn(frames, pixels, device="cuda")
    Y += 10 * torch.randn_like(Y) * (torch.rand_like(Y) < 0.1)

    ticks = {}
    model = robustmf.BRMF(RANK, n_warmup=SWEEPS, n_draws=SWEEPS, n_chains=1, device="cuda")
    # A sweep ends by copying its sums to the host, so the device is idle at each report.
    with listening(lambda task, *_: ticks.setdefault(task, []).append(time.perf_counter())):
        model.fit(Y)
    sweeps = 1e3 * np.diff(list(ticks.values())[-1])
    ours, kept = np.median(sweeps[:SWEEPS]), np.median(sweeps[SWEEPS:])

    state, ticks = (U, V, torch.ones_like(Y)), []
    for _ in range(SWEEPS):
        state = torch_sweep(torch, Y, *state)
        torch.cuda.synchronize()
        ticks.append(time.perf_counter())
    plain = 1e3 * np.median(np.diff(ticks))
    print(
        f"     PyTorch: {plain:.2f} ms a sweep; ours, with the draw's moments kept: {kept:.2f} ms"
    )
    yield f"BRMF sweep of {frames} x {pixels:,}, ms", ours, "<=", 3.5
    yield "BRMF sweep, speed over plain PyTorch's", plain / ours, ">=", 5


def video_speed(frames, height, width):
    clip = make_video(frames, height, width, random_state=0)
    on_cpu = f_measure(robustmf.separate_video(clip.frames).mask, clip.mask)
    for _ in range(2):  # The first run compiles.
        start = time.perf_counter()
        mask = robustmf.separate_video(clip.frames, device="cuda").mask
        seconds = time.perf_counter() - start
    yield f"video of {width} x {height} in colour, frames a second", frames / seconds, ">=", 2000
    yield "video, distance from the CPU's F", abs(f_measure(mask, clip.mask) - on_cpu), "<=", 0.01


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(480, 640), metavar=("H", "W"))
    parser.add_argument("--frames", type=int, default=300)
    options = parser.parse_args()
    cupy = require_gpu()
    import torch

    warnings.simplefilter("ignore", ConvergenceWarning)
    print(torch.cuda.get_device_name())
    height, width = options.size
    missed = 0
    for figures in (
        agreement(cupy, torch),
        sweep_speed(torch, options.frames, height * width),
        video_speed(4 * options.frames, height, width),
    ):
        for label, value, relation, target in figures:
            met = {"<=": operator.le, ">=": operator.ge}[relation](value, target)
            print("ok  " if met else "MISS", f"{label}: {value:.4g} (target {relation} {target})")
            missed += not met
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
