"""Time of one Gibbs sweep beside plain NumPy, the gain from two threads, and peak memory.

Run as: python benchmarks/sweep.py [--ranks 5 10 20] [--shape 200 20000]
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import robustmf
from robustmf._engine.progress import listening
from robustmf.datasets import make_low_rank

MODELS = (robustmf.BRMF, robustmf.MBRMF)
SWEEPS = 30


def numpy_seconds(X, rank):
    """One BRMF sweep as a NumPy user would write it, hyperparameters left out."""
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=(length, rank)) for length in X.shape]
    rate = np.ones(X.shape)
    start = time.process_time()
    size = np.maximum(abs(X - factors[0] @ factors[1].T), 1e-6)
    precision = np.maximum(rng.wald(np.sqrt(rate) / size, rate), 1e-6)
    spread = 1 / precision + 1e-3
    rate = 1 / rng.wald(np.sqrt(spread), spread)
    for side, (cells, weights) in enumerate(((X, precision), (X.T, precision.T))):
        other = factors[1 - side]
        outer = np.einsum("ja,jb->jab", other, other).reshape(len(other), -1)
        gram = np.eye(rank) + (weights @ outer).reshape(len(cells), rank, rank)
        shake = np.linalg.cholesky(gram) @ rng.normal(size=(len(cells), rank, 1))
        factors[side] = np.linalg.solve(gram, shake + ((weights * cells) @ other)[:, :, None])[
            ..., 0
        ]
    return time.process_time() - start


def sweep_seconds(model, X, rank, n_jobs=1, clock=time.process_time):
    """The median time between the progress reports of a fit's kept sweeps."""
    times = []

    def note(task, done, total):
        if task.startswith("Sampling"):
            times.append(clock())

    with listening(note):
        model(rank, n_warmup=2, n_draws=SWEEPS, n_chains=1, n_jobs=n_jobs).fit(X)
    return np.median(np.diff(times[2:]))


def peak_copies(model, X, rank, n_draws):
    """Peak memory of a whole fit, in float32 copies of the matrix."""
    tracemalloc.start()
    model(rank, n_warmup=2, n_draws=n_draws, n_chains=1, n_jobs=1).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (4 * X.size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[5, 10, 20])
    parser.add_argument("--shape", type=int, nargs=2, default=[200, 20_000])
    parser.add_argument("--sweeps-only", action="store_true", help="skip threads and memory")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    print("| Rank | NumPy, ns a cell | BRMF | MBRMF |\n|---|---|---|---|")
    for rank in options.ranks:
        X = make_low_rank(*options.shape, rank, random_state=0).matrix
        with threadpool_limits(1):
            plain = min(numpy_seconds(X, rank) for _ in range(3))
        ours = [sweep_seconds(model, X, rank) for model in MODELS]
        cells = [f"{1e9 * seconds / X.size:.1f} ({plain / seconds:.1f}x)" for seconds in ours]
        print("", rank, f"{1e9 * plain / X.size:.0f}", *cells, "", sep=" | ", flush=True)
    if options.sweeps_only:
        return

    X = make_low_rank(*options.shape, 10, random_state=0).matrix
    print(
        "\n| Rank 10 | Two threads over one | Peak copies, 10 draws | 40 draws |\n|---|---|---|---|"
    )
    for model in MODELS:
        one, two = (sweep_seconds(model, X, 10, n_jobs, time.perf_counter) for n_jobs in (1, 2))
        peaks = [f"{peak_copies(model, X, 10, n_draws):.2f}" for n_draws in (10, 40)]
        print("", model.__name__, f"{one / two:.2f}x", *peaks, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
