"""Accuracy and time of the Boolean models: python benchmarks/boolean.py [PART ...]

The planted part includes PyBMF's ELBMF and MEBF where PyBMF is installed. The real part reads
each npz file in --data, whose `matrix` holds 0, 1, and anything larger for a missing cell. So do
the repeat and labels parts. The last needs `row_labels`, and runs Leiden if igraph is installed.
"""

import argparse
import io
import random
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, PCA
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

from robustmf import BABF, BooleanMF
from robustmf._boolean.cells import Cells
from robustmf._boolean.max_sum import solver as max_sum
from robustmf.datasets import make_boolean

GRID = list(product((3, 4, 5), (0.2, 0.4), ((0, 0), (0.1, 0.8), (0.3, 0.9)), (0, 0.05)))

# Given a matrix and the true count: the pattern matrix, and the background rates if it has them.
Method = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray | None]]


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def row(*cells: Any) -> None:
    print("|", " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells), "|")


def ours(kind: type, told: bool = True, **parameters: Any) -> Method:
    def method(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        model = kind(count if told else "auto", n_jobs=1, **parameters).fit(matrix)
        return model.reconstruct(), np.outer(model.row_bias_, model.column_bias_)

    return method


def peer(name: str, **parameters: Any) -> Method:
    kind = getattr(import_module(f"PyBMF.models.{name}"), name)
    quiet = dict.fromkeys(("display", "show_logs", "save_model", "show_result"), False)

    def method(matrix: np.ndarray, count: int) -> tuple[np.ndarray, None]:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            model = kind(k=count, **parameters)
            model.fit(sparse.csr_matrix(matrix), task="reconstruction", **quiet)
        rows, columns = (sparse.csr_array(side).toarray() > 0.5 for side in (model.U, model.V))
        return rows @ columns.T, None

    return method


def planted(options: argparse.Namespace) -> None:
    methods = {
        "BooleanMF, finding the count": ours(BooleanMF, told=False),
        "BooleanMF": ours(BooleanMF),
        "BABF": ours(BABF),
        "BABF, one start": ours(BABF, n_init=1),
        "BABF without bias": ours(BABF, fit_bias=False),
    }
    for method in methods.values():
        method(make_boolean(random_state=0).matrix, 3)
    if find_spec("PyBMF"):
        methods["PyBMF ELBMF"] = peer("ELBMF", init_method="uniform", seed=0)
        methods["PyBMF MEBF"] = peer("MEBF", t=0.7)
    rng = np.random.default_rng(options.seed)
    problems = [
        make_boolean(100, 100, count, density=density, bias=bias, flip=flip, random_state=rng)
        for count, density, bias, flip in GRID * options.repeats
    ]
    row("Method", "Wrong cells", "Bias RMSE", "ms a fit")
    for name, method in methods.items():
        figures = []
        for data in problems:
            (pattern, rates), seconds = timed(method, data.matrix, len(data.components))
            error = np.nan if rates is None else rates - np.outer(data.row_bias, data.column_bias)
            figures.append(
                [(pattern ^ data.pattern).sum(), np.mean(error**2) ** 0.5, 1e3 * seconds]
            )
        row(name, *np.mean(figures, axis=0))


def hard(options: argparse.Namespace) -> None:
    row("1000 x 1000", "Model", "Patterns", "F", "Seconds")
    for name, count, settings in (
        ("ten patterns, busy background", 10, {"density": 0.1, "bias": (0.3, 0.9)}),
        ("ten small patterns", 10, {"density": 0.025}),
        ("five patterns, 5% observed", 5, {"missing": 0.95}),
    ):
        data = make_boolean(1000, 1000, count, **settings, random_state=options.seed)
        for model in (BooleanMF(n_jobs=1), BABF(count, n_init=1)):
            _, seconds = timed(model.fit, data.matrix)
            found = model.reconstruct()
            f = 2 * (found & data.pattern).sum() / (found.sum() + data.pattern.sum())
            row(name, type(model).__name__, model.components_.any(axis=1).sum(), f, seconds)


def sweep(options: argparse.Namespace) -> None:
    row("Size", "Patterns", "Missing", "BABF sweep, ns per observed cell and pattern")
    for size, count, missing in ((100, 5, 0.0), (1000, 10, 0.0), (1000, 10, 0.9)):
        matrix = make_boolean(size, size, count, missing=missing, random_state=options.seed).matrix
        cells = Cells.from_masks(matrix == 1, np.isnan(matrix))
        graph = max_sum.build_graph(cells)
        settings = max_sum.Settings(count, True, 0.01, (0.5, 0.5), 0.1, 50, 1, 0)
        state = max_sum.init(cells, graph, settings, np.random.default_rng(options.seed))
        odds = max_sum.cell_odds(graph, state.bias, settings.flip)
        times = [timed(max_sum.pass_messages, graph, state, odds, settings)[1] for _ in range(30)]
        row(size, count, missing, 1e9 * np.median(times) / (count * graph.observed.sum()))


def vast(options: argparse.Namespace) -> None:
    """Twenty blocks of 2,000 x 150, 70% full, under four million background ones."""
    rng, shape = np.random.default_rng(options.seed), (100_000, 20_000)
    chances = [rng.uniform(0.1, 0.9, n) for n in shape]
    places = [np.array([rng.choice(len(p), 4_000_000, p=p / p.sum()) for p in chances], np.int32)]
    truth = set()
    for _ in range(20):
        rows, columns = rng.permutation(shape[0])[:2000], rng.permutation(shape[1])[:150]
        block = np.array(np.meshgrid(rows, columns), np.int32)
        places.append(block[:, rng.random(block.shape[1:]) < 0.7])
        truth.add(frozenset(columns))
    cells = np.hstack(places)
    matrix = sparse.coo_array((np.ones(cells.shape[1], bool), cells), shape).tocsr()
    model, seconds = timed(BooleanMF(n_jobs=1).fit, matrix)
    exact = len(truth & {frozenset(np.flatnonzero(inside)) for inside in model.components_})
    row("Ones", "Patterns", "With exact columns", "Seconds", "Peak GB of the process")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row(matrix.nnz, model.n_components_, exact, seconds, peak)


def sizes(options: argparse.Namespace) -> None:
    """Many patterns, and many rows."""
    rng = np.random.default_rng(options.seed)
    blocks = np.kron(np.eye(500, dtype=bool), np.ones((20, 8), bool))
    tall = make_boolean(1_000_000, 20, 3, density=0.25, bias=(0.1, 0.6), random_state=rng)
    row("Data", "Patterns", "F", "Seconds", "Seconds to transform")
    for name, matrix, truth in (
        ("500 blocks of 20 x 8", blocks ^ (rng.random(blocks.shape, np.float32) < 1e-3), blocks),
        ("1,000,000 x 20", tall.matrix, tall.pattern),
    ):
        model, seconds = timed(BooleanMF(n_jobs=1).fit, matrix)
        f = best_f(truth.reshape(1, -1), model.reconstruct().reshape(1, -1))
        row(name, model.n_components_, f, seconds, timed(model.transform, matrix)[1])


def best_f(wanted: np.ndarray, found: np.ndarray) -> float:
    """Each wanted set's best F among the found ones, on average. Sets are rows of Booleans."""
    both = np.array([np.count_nonzero(found & one, axis=1) for one in wanted])
    return float((2 * both / (wanted.sum(axis=1)[:, None] + found.sum(axis=1))).max(axis=1).mean())


def real_data(options: argparse.Namespace) -> Iterator[tuple[str, np.ndarray, Any]]:
    """Each file's name, its matrix with NaN for missing, and its rows' labels or None."""
    for path in sorted(options.data.glob("*.npz")) if options.data else []:
        if options.only not in path.stem:
            continue
        with np.load(path) as file:
            matrix = np.where(file["matrix"] > 1, np.nan, file["matrix"])
            yield path.stem, matrix, file.get("row_labels")


def real(options: argparse.Namespace) -> None:
    row("Data", "Model", "Patterns", "AUC on a hidden tenth", "Seconds")
    for name, matrix, _ in real_data(options):
        hidden = np.random.default_rng(options.seed).random(matrix.shape) < 0.1
        hidden &= ~np.isnan(matrix)
        for model in (BooleanMF(0, n_jobs=1), BABF(5, n_init=1), BooleanMF(n_jobs=1)):
            _, seconds = timed(model.fit, np.where(hidden, np.nan, matrix))
            auc = roc_auc_score(matrix[hidden], model.cell_probability(*hidden.nonzero()))
            row(name, type(model).__name__, model.n_components_, auc, seconds)


def repeat(options: argparse.Namespace) -> None:
    """How well the patterns' columns come back, and the time beside NMF's with as many."""
    row("Data", "Patterns", "Another seed and order", "Without a tenth", "Seconds", "NMF seconds")
    for name, matrix, _ in real_data(options):
        rng = np.random.default_rng(options.seed)
        rows, columns = map(rng.permutation, matrix.shape)
        first, seconds = timed(BooleanMF(n_jobs=1).fit, matrix)
        again = (
            BooleanMF(random_state=1).fit(matrix[np.ix_(kept, columns)]).components_
            for kept in (rows, rows[len(rows) // 10 :])
        )
        agreement = [best_f(first.components_[:, columns], found) for found in again]
        nmf = NMF(first.n_components_, init="nndsvda", max_iter=200, tol=0, random_state=0)
        row(
            name, first.n_components_, *agreement, seconds, timed(nmf.fit, np.nan_to_num(matrix))[1]
        )


def clusterings(matrix: np.ndarray, counts: list[int]) -> Iterator[tuple[str, np.ndarray]]:
    """The peers' groups of rows. Each is tried at several sizes."""
    scores = PCA(min(50, *matrix.shape), random_state=0).fit_transform(matrix)
    for count in counts:
        yield "k-means", KMeans(count, n_init=5, random_state=0).fit_predict(scores)
        nmf = NMF(count, init="nndsvda", max_iter=200, tol=0, random_state=0)
        yield "NMF", (nmf.fit_transform(matrix) * np.linalg.norm(nmf.components_, axis=1)).argmax(1)
    if find_spec("igraph"):
        edges = np.transpose(kneighbors_graph(scores, 15).nonzero())
        graph = import_module("igraph").Graph(len(matrix), edges).simplify()
        for resolution in (0.5, 1, 2):
            random.seed(0)
            found = graph.community_leiden("modularity", resolution=resolution, n_iterations=-1)
            yield "Leiden", np.array(found.membership)


def labels(options: argparse.Namespace) -> None:
    """Each known group's best F among a method's groups, on all rows and on samples of 90%."""
    row("Data", "Method", "All rows", "Mean of the samples")
    for name, matrix, known in real_data(options):
        if known is None:
            continue
        rng, scores = np.random.default_rng(options.seed), {}
        samples = [rng.permutation(len(known))[len(known) // 10 :] for _ in range(options.repeats)]
        for rows in (np.arange(len(known)), *samples):
            wanted, model = (
                np.unique(known[rows])[:, None] == known[rows],
                BooleanMF().fit(matrix[rows]),
            )
            best = {"BooleanMF": best_f(wanted, model.memberships_.T)}
            counts = [len(wanted), model.n_components_]
            for method, groups in clusterings(np.nan_to_num(matrix[rows]), counts):
                f = best_f(wanted, np.unique(groups)[:, None] == groups)
                best[method] = max(f, best.get(method, 0))
            for method, f in best.items():
                scores.setdefault(method, []).append(f)
        for method, (whole, *parts) in scores.items():
            row(name, method, whole, np.mean(parts))


PARTS = {part.__name__: part for part in (vast, planted, hard, sizes, sweep, real, repeat, labels)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--repeats", type=int, default=3, help="draws of each setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", default="", help="files in --data with this in their name")
    options = parser.parse_args()
    BooleanMF().fit(make_boolean(random_state=0).matrix)  # Compiles, outside the timings.
    with threadpool_limits(1):
        for name in options.parts:
            PARTS[name](options)
            print()
