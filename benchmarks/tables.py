"""`TableCleaner` beside its peers: python benchmarks/tables.py {quality,speed,scale} [FOLDER]

FOLDER holds CSV files of numbers; without it, three of scikit-learn's tables are used. DDC is run
if robpy is installed: uv run --with robpy python benchmarks/tables.py speed
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, metrics
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from threadpoolctl import threadpool_limits

from robustmf import RobustPCA, TableCleaner


def spreads(X: np.ndarray) -> np.ndarray:
    robust = 1.4826 * np.nanmedian(abs(X - np.nanmedian(X, axis=0)), axis=0)
    return np.where(robust > 0, robust, np.nanstd(X, axis=0))


def with_faults(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """2% of the cells become another row's distant value, ten times too large, or shifted."""
    faulty, spread = X.copy(), spreads(X)
    for row, column in np.argwhere((rng.random(X.shape) < 0.02) & ~np.isnan(X)):
        value, values = X[row, column], X[:, column]
        distant = values[abs(values - value) > 2 * spread[column]]
        shift = rng.choice([-1, 1]) * rng.uniform(3, 4) * spread[column]
        options = [10 * value, value + shift, rng.choice(distant) if len(distant) else value]
        faulty[row, column] = rng.choice(options)
    return faulty


def with_gaps(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)


# Each method takes a table, and returns the cells' scores, their flags and the filled table.
def cleaner(X: np.ndarray) -> tuple:
    model = TableCleaner(n_jobs=1).fit(X)
    return model.outlier_score_, model.outlier_mask_, model.expected_


def robust_pca(X: np.ndarray) -> tuple:
    model = RobustPCA(n_jobs=1).fit(X)
    return model.outlier_score_, model.outlier_mask_, model.low_rank_


def ddc(X: np.ndarray) -> tuple:
    from robpy.outliers import DDC

    model = DDC().fit(pd.DataFrame(X))
    score = np.nan_to_num(abs(model.standardized_residuals_))
    return score, model.cellwise_outliers_, np.asarray(model.rescaled_predictions_)


def imputer(kind: type) -> Callable[[np.ndarray], tuple]:
    def fill(X: np.ndarray) -> tuple:
        scale = np.nanstd(X, axis=0)
        return None, None, kind().fit_transform(X / scale) * scale

    return fill


METHODS = {
    "TableCleaner": cleaner,
    "RobustPCA": robust_pca,
    **({"DDC (robpy)": ddc} if find_spec("robpy") else {}),
    "IterativeImputer": imputer(IterativeImputer),
    "KNNImputer": imputer(KNNImputer),
}


def seconds(job: Callable, *arguments: object) -> float:
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def figures(method: Callable, X: np.ndarray, rng: np.random.Generator) -> list[float]:
    seen, gappy, faulty = ~np.isnan(X), with_gaps(X, rng), with_faults(X, rng)
    score, _, filled = method(gappy)
    filling = (abs(filled - X) / spreads(X))[seen & np.isnan(gappy)].mean()
    if score is None:
        return [np.nan, np.nan, filling, np.nan]
    truth, (score, flags, _) = (faulty != X)[seen], method(faulty)
    precision = metrics.average_precision_score(truth, score[seen])
    return [precision, metrics.f1_score(truth, flags[seen]), filling, method(X)[1][seen].mean()]


def quality(tables: list[np.ndarray], names: list[str]) -> None:
    print("| Method | Tables | Average precision | F | Filling error | Untouched cells flagged |")
    for name in names:
        rows = []
        for seed, X in enumerate(tables):
            # DDC refuses a column with a point mass.
            with suppress(ValueError):
                rows.append(figures(METHODS[name], X, np.random.default_rng(seed)))
        precision, f, filling, flagged = np.mean(rows, axis=0)
        print(
            f"| {name} | {len(rows)} | {precision:.2f} | {f:.2f} | {filling:.2f} | {flagged:.2%} |"
        )


def speed(tables: list[np.ndarray], names: list[str]) -> None:
    """Each peer is timed beside TableCleaner, on the tables that the peer accepts."""
    print("| Method | Spoilt by | Tables | Its time, s | TableCleaner, s | Ratio |")
    cleaner(tables[0])
    for spoil in (with_faults, with_gaps):
        spoilt = [spoil(X, np.random.default_rng(0)) for X in tables]
        for name in (name for name in names if name != "TableCleaner"):
            times = []
            for X in spoilt:
                with suppress(ValueError):
                    times.append((seconds(METHODS[name], X), seconds(cleaner, X)))
            theirs, ours = np.sum(times, axis=0)
            row = f"| {name} | {spoil.__name__[5:]} | {len(times)} | {theirs:.1f} | {ours:.1f} |"
            print(f"{row} {theirs / ours:.1f} |", flush=True)


def scale() -> None:
    print("| Table | Fit, s | Peak memory of the process so far, GB | F |")
    cleaner(np.random.default_rng(0).normal(size=(20, 200)))  # Loads the low-rank kernels.
    for n, d, curved in ((200, 20_000, False), (1_000_000, 20, False), (1_000_000, 20, True)):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) + rng.normal(0, 0.3, (n, d))
        if curved:
            X[:, :5], X[:, 5:] = X[:, :5] ** 2, np.exp(X[:, 5:] / 3)
        faults, gaps = rng.random((2, n, d), np.float32) < 0.02
        X += faults * (4 * X.std(axis=0))
        X[gaps] = np.nan
        model = TableCleaner(n_jobs=1)
        took = seconds(model.fit, X)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        flags, truth = model.outlier_mask_, faults & ~gaps
        f = 2 * (flags & truth).sum() / (flags.sum() + truth.sum())
        name = f"{n:,} x {d:,}{', curved' * curved}"
        print(f"| {name} | {took:.1f} | {peak:.1f} | {f:.2f} |", flush=True)
        del model, flags, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "speed", "scale"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "scale":
        return scale()
    if options.folder:
        tables = [
            pd.read_csv(path).to_numpy(float) for path in sorted(options.folder.glob("*.csv"))
        ]
    else:
        loaders = datasets.load_wine, datasets.load_breast_cancer, datasets.load_diabetes
        tables = [load().data for load in loaders]
    return {"quality": quality, "speed": speed}[options.part](tables, options.methods)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
