"""Time every model, method and command beside a peer or a baseline, and rank the gaps.

Run as: python benchmarks/features.py [--only WORD ...] [--limit SECONDS] [--larger]

Each case runs on one thread in a process of its own, after a warm-up. Times are CPU seconds, and
memory is the growth of the peak resident size, in MB. `--larger` repeats each case at ten times
the size. A side of a case that passes the limit is stopped, and its ratio is given as a bound.
"""

import argparse
import math
import multiprocessing
import os
import resource
import signal
import tempfile
import time
import warnings
from pathlib import Path

import feature_cases
import psutil
from threadpoolctl import threadpool_limits


def in_child(prepare, limit):
    """Seconds and peak memory of each job that `prepare()` yields, until one passes the limit."""

    def work():
        warnings.simplefilter("ignore")
        os.chdir(folder)
        for name, job in prepare():
            sender.send((name, math.inf, math.nan))
            signal.setitimer(signal.ITIMER_REAL, limit)
            sender.send((name, *measure(job)))
            signal.setitimer(signal.ITIMER_REAL, 0)

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        child = context.Process(target=work)
        child.start()
        child.join()
    if child.exitcode not in (0, -signal.SIGALRM):
        raise SystemExit(f"a case failed with status {child.exitcode}")
    results = {}
    while receiver.poll():
        name, *results[name] = receiver.recv()
    return results


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(job):
    """The least of as many runs as start within 0.3 s, scaled by the number that a job returns."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak. This needs Linux.
    before = psutil.Process().memory_info().rss / 1e6
    times, began = [], cpu_seconds()
    while cpu_seconds() - began < 0.3:
        start = cpu_seconds()
        result = job()
        times.append(cpu_seconds() - start)
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
    command = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    repeats = result.times if isinstance(result, feature_cases.Repeated) else 1
    return min(times) * repeats, max(own - before, command)


def run_case(case, limit, peer_seconds):
    """Yield each job's name, seconds and memory, and its peer's name and seconds."""
    case.warm_up()
    results = in_child(case.jobs, limit)
    for job, (seconds, memory) in results.items():
        if job in case.peers:
            label, key, make = case.peers[job]
            if key not in peer_seconds:
                peer_seconds[key] = in_child(lambda make=make: [(0, make())], limit)[0][0]
            yield job, seconds, memory, label, peer_seconds[key]
        elif f"joblib {job}" in results:
            yield job, seconds, memory, "joblib", results[f"joblib {job}"][0]


def compare(ours, theirs, limit):
    """Our speed over theirs, and the words for both times and for that ratio."""
    bounded = [limit if math.isinf(seconds) else seconds for seconds in (ours, theirs)]
    ratio = bounded[1] / bounded[0]
    words = [f"over {limit:g}" if math.isinf(s) else f"{s:.3g}" for s in (ours, theirs)]
    bound = "under " * math.isinf(ours) + "over " * math.isinf(theirs)
    return ratio, *words, "unknown" if bound == "under over " else f"{bound}{ratio:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name has such a word")
    parser.add_argument("--limit", type=float, default=30)
    parser.add_argument("--larger", action="store_true")
    options = parser.parse_args()
    rows, peer_seconds = [], {}

    print("| Case | Job | Seconds | MB | Peer | Its seconds | Speed over it |")
    print("|---" * 7 + "|")
    for scale in (1, 10) if options.larger else (1,):
        for case in feature_cases.cases(scale):
            if not any(word in case.name for word in options.only):
                continue
            for job, ours, memory, peer, theirs in run_case(case, options.limit, peer_seconds):
                ratio, ours, theirs, speed = compare(ours, theirs, options.limit)
                cells = case.name, job, ours, f"{memory:.0f}", peer, theirs, speed
                print("|", " | ".join(cells), "|", flush=True)
                rows.append((ratio, f"{case.name}, {job}: {speed} of {peer}"))
    print("\nSlower than the peer, worst first:")
    print(*(text for ratio, text in sorted(rows) if ratio < 1), sep="\n")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
