"""Time RobustPCA and PCP beside rpca and pyrpca: python benchmarks/matrices.py [--large]"""

import argparse
import io
import time
from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np
import pyrpca
import rpca
from threadpoolctl import threadpool_limits

import robustmf
from robustmf.datasets import make_low_rank
from robustmf.metrics import relative_error

# Samples, features and rank.
SHAPES = [(200, 100, 4), (600, 600, 8), (20_000, 30, 3), (100, 10_000, 5)]
LARGE_SHAPES = [(1200, 1200, 10), (2000, 1000, 50)]

Method = Callable[[np.ndarray, int], np.ndarray]


def ours(name: str) -> Method:
    return lambda X, rank: getattr(robustmf, name)(n_jobs=1).fit(X).low_rank_


def by_rpca(X: np.ndarray, rank: int) -> np.ndarray:
    with redirect_stdout(io.StringIO()):
        model = rpca.RobustPCA(n_components=rank, verbose=False).fit(X)
    return model.low_rank_ + model.mean_


def by_pyrpca(X: np.ndarray, rank: int) -> np.ndarray:
    return pyrpca.rpca_pcp_ialm(X, max(X.shape) ** -0.5, verbose=False)[0]


METHODS: dict[str, Method] = {
    "RobustPCA": ours("RobustPCA"),
    "rpca, told the rank": by_rpca,
    "PCP": ours("PCP"),
    "pyrpca": by_pyrpca,
}


def measure(method: Method, X: np.ndarray, truth: np.ndarray, rank: int) -> tuple[float, float]:
    """The least CPU time of as many runs as start within a second, and the relative error."""
    times: list[float] = []
    while sum(times) < 1:
        start = time.process_time()
        estimate = method(X, rank)
        times.append(time.process_time() - start)
    return min(times), relative_error(estimate, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="add sizes that take pyrpca a minute")
    shapes = SHAPES + LARGE_SHAPES * parser.parse_args().large
    for method in METHODS.values():  # Compiles the kernels.
        method(make_low_rank(40, 30, 2, random_state=0).matrix, 2)

    print("CPU seconds on one thread, and relative error, with 10% outliers and 10% noise\n")
    print("| Shape, rank |", " | ".join(METHODS), "| RobustPCA over rpca | PCP over pyrpca |")
    print("|---" * (len(METHODS) + 3) + "|")
    for n_samples, n_features, rank in shapes:
        X, truth, _ = make_low_rank(n_samples, n_features, rank, random_state=0)
        results = [measure(method, X, truth, rank) for method in METHODS.values()]
        cells = [f"{seconds:.3g} s, {error:.3f}" for seconds, error in results]
        cells += [f"{results[k + 1][0] / results[k][0]:.1f}x" for k in (0, 2)]
        print(f"| {n_samples:,} x {n_features:,}, {rank} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
