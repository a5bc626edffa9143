"""Reading and writing beside pandas: python benchmarks/table_files.py [--megabytes 100]"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from robustmf._boolean.files.read import read_binary
from robustmf._files.sheets.writing import as_text, write_csv
from robustmf._table.table import read_table


def seconds(job: Callable[[], object], repeats: int = 2) -> float:
    """The least CPU time of a few runs, summed over threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def write_sample(path: Path, frame: pd.DataFrame, size: float, **dialect: str) -> None:
    """Repeat a frame's rows until the file has about `size` bytes."""
    header, rows = frame.to_csv(index=False, **dialect).split("\n", 1)
    path.write_text(header + "\n" + rows * max(1, round(size / len(rows))))


def numbers(n_rows: int, n_columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(50, 20, (n_rows, n_columns))
    return pd.DataFrame(values).add_prefix("sensor ")


def report(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    size = parser.parse_args().megabytes * 1e6
    tall = numbers(20_000, 20)
    dated = tall.round(2).mask(tall > 80)
    dated.insert(0, "time", pd.date_range("2024-01-01", periods=len(tall), freq="min"))
    dated.insert(1, "site", np.resize(["North", "South", "East"], len(tall)))
    n_logged = int(size / 55)
    logged = numbers(n_logged, 3).round(2)
    logged.insert(0, "time", pd.date_range("2024-01-01", periods=n_logged, freq="s"))
    logged.insert(1, "sample", "sample-" + logged.index.astype(str))
    cases = {
        "20 columns, full precision": (tall, {}),
        "20 columns, two decimals": (tall.round(2), {}),
        "20 columns of integers": (tall.astype(int), {}),
        "dates, text and gaps": (dated, {}),
        "mostly distinct text": (logged, {}),
        "semicolons, decimal commas": (tall.round(2), {"sep": ";", "decimal": ","}),
        "1,000 columns of counts": (numbers(500, 1000).abs().astype(int), {}),
        "10,000 columns": (numbers(50, 10_000).round(2), {}),
    }
    print("| File | robustmf, s | pandas, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path, copy = Path(folder, "table.csv"), Path(folder, "copy.csv")
        for name, (frame, dialect) in cases.items():
            write_sample(path, frame, size, **dialect)
            theirs = seconds(partial(pd.read_csv, path, **dialect))
            report(f"Read: {name}", seconds(partial(read_table, path)), theirs)

        write_sample(path, dated, size)
        block, frame = read_table(path).block, pd.read_csv(path)
        ours = seconds(partial(write_csv, copy, block.header, block.cells))
        report("Write: dates, text and gaps", ours, seconds(partial(frame.to_csv, copy), 1))

        rng = np.random.default_rng(0)
        n_pairs = int(size / 12)
        pairs = np.sort(rng.integers(0, n_pairs // 10, n_pairs)), rng.integers(0, 9999, n_pairs)
        write_csv(path, ["order", "item"], [as_text(column) for column in pairs])
        theirs = seconds(lambda: pd.read_csv(path).apply(lambda column: column.factorize()[0]))
        report("Read: pairs, to codes", seconds(partial(read_binary, path)), theirs)


if __name__ == "__main__":
    main()
