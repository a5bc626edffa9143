"""Measure fits on a local Dask cluster of single-threaded worker processes.

    uv run --extra dask python benchmarks/cluster.py [speed] [traffic] [overhead] [memory]

speed     two workers against one on a matrix of --gigabytes; needs two idle cores
traffic   bytes that cross the loopback interface in a sweep, as the long axis grows
overhead  the time of a pass that does no work, as the number of blocks grows
memory    a memory-mapped matrix of three times the workers' total limit (--worker-megabytes)
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import dask
import dask.array
import numpy as np
import psutil
from distributed import Client, wait
from sklearn.exceptions import ConvergenceWarning

import robustmf
from robustmf._engine.backends import cluster_tiles
from robustmf._engine.progress import listening
from robustmf.metrics import relative_error

SHORT, RANK, CHUNK = 200, 10, 10_000


def local_cluster(workers, memory_limit=None):
    return Client(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
    )


def planted_chunk(index, clean=False):
    left = np.random.default_rng(0).standard_normal((SHORT, RANK), np.float32)
    rng = np.random.default_rng([1, index])
    cells = left @ rng.standard_normal((RANK, CHUNK), np.float32)
    if not clean:
        cells += 0.1 * rng.standard_normal(cells.shape, np.float32)
        spoiled = rng.random(cells.shape, np.float32) < 0.1
        cells[spoiled] += rng.uniform(-30, 30, spoiled.sum())
    return cells


def planted(long, clean=False):
    """A float32 matrix of rank 10 with noise and a tenth of outliers, made on the workers."""
    chunks = [dask.delayed(planted_chunk)(index, clean) for index in range(-(-long // CHUNK))]
    return dask.array.hstack([dask.array.from_delayed(c, (SHORT, CHUNK), "f4") for c in chunks])


def error(low_rank):
    truth = planted(low_rank.shape[1], clean=True)
    squares = dask.compute(((low_rank - truth) ** 2).sum(), (truth**2).sum())
    return float(np.sqrt(squares[0] / squares[1]))


def per_sweep(model, X, meter):
    """Fit, and return the median growth of `meter()` from one sweep of the model to the next."""
    readings = {}
    with listening(lambda task, *_: readings.setdefault(task, []).append(meter())):
        model.fit(X)
    return float(np.median(np.diff(list(readings.values())[-1])))


def models(sweeps):
    return [
        robustmf.RobustPCA(RANK, max_iter=sweeps, tol=0),
        robustmf.BRMF(RANK, n_warmup=0, n_draws=sweeps, n_chains=1),
    ]


def speed(options):
    long = round(options.gigabytes * 1e9 / 4 / SHORT)
    seconds = {}
    for workers in (1, 2):
        with local_cluster(workers):
            robustmf.RobustPCA().fit(planted(2 * CHUNK))  # Loads the compiled kernels.
            X = planted(long).persist()
            wait(X)
            model, start = robustmf.RobustPCA(), time.perf_counter()
            sweep = per_sweep(model, X, time.perf_counter)
            seconds[workers] = time.perf_counter() - start
            print(
                f"{workers} worker(s), {X.shape}: fit {seconds[workers]:.1f} s in {model.n_iter_} "
                f"sweeps, {1e9 * sweep * workers / X.size:.1f} ns a cell, sweep and worker; "
                f"rank {model.n_components_}, error {error(model.low_rank_):.4f}"
            )
    print(f"two workers are {seconds[1] / seconds[2]:.2f} times as fast as one")


def loopback_bytes():
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(counts.bytes_sent for name, counts in interfaces.items() if name in ("lo", "lo0"))


def traffic(options):
    with local_cluster(2):
        for long in (20_000, 80_000, 320_000):
            for model in models(sweeps=6):
                moved = per_sweep(model, planted(long), loopback_bytes)
                print(f"{type(model).__name__}, {SHORT} x {long:,}: {moved / 1e3:,.0f} kB a sweep")


def idle(tile):
    return 1


def overhead(options):
    with local_cluster(2) as client:
        for blocks in (2, 16, 64):
            with mock.patch.object(cluster_tiles, "LARGEST_BLOCK_CELLS", 32 * 2048):
                tiles = cluster_tiles.ClusterTiles(dask.array.ones((32, 2048 * blocks)), client)
            readings = []
            for _ in range(31):
                tiles.sum(idle)
                readings.append((time.perf_counter(), time.process_time()))
            wall, busy = 1e3 * np.median(np.diff(readings, axis=0), axis=0)
            print(f"{blocks} blocks: {wall:.0f} ms a pass; client and scheduler {busy:.0f} CPU ms")


def memory(options):
    limit = options.worker_megabytes * 10**6
    chunks = -(-3 * 2 * limit // (8 * SHORT * CHUNK))
    with tempfile.TemporaryDirectory() as folder, local_cluster(2, limit) as client:
        path, shape = Path(folder) / "X.npy", (SHORT, chunks * CHUNK)
        X = np.lib.format.open_memmap(path, "w+", np.float64, shape, fortran_order=True)
        for index in range(chunks):
            X[:, index * CHUNK : (index + 1) * CHUNK] = planted_chunk(index)
        X = np.load(path, mmap_mode="r")
        workers, start = set(client.nthreads()), time.perf_counter()
        model = robustmf.RobustPCA().fit(robustmf.on_cluster(X))
        print(
            f"{X.nbytes / 1e9:.2f} GB on two workers of {limit / 1e9:.2f} GB: fit "
            f"{time.perf_counter() - start:.0f} s in {model.n_iter_} sweeps; rank "
            f"{model.n_components_}",
            flush=True,
        )
        # The truth is made here, since these workers have no room for it beside the fit.
        found, truth = model.low_rank_[:, -CHUNK:].compute(), planted_chunk(chunks - 1, clean=True)
        print(f"error {relative_error(found, truth):.4f} in the last {CHUNK:,} columns", flush=True)
        print(f"{float(model.outlier_mask_.mean()):.1%} flagged", end="; ")
        print(f"{len(workers - set(client.nthreads()))} workers lost")


def main():
    parts = {part.__name__: part for part in (speed, traffic, overhead, memory)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--worker-megabytes", type=int, default=700)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
