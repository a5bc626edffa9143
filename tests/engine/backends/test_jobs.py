import itertools
import os
import socket
import sys
import threading
import time

import cloudpickle
import numpy as np
import pytest
from engine.backends.workloads import matrix

import robustmf
from robustmf._engine.backends import cluster as cluster_module
from robustmf._engine.backends import jobs
from robustmf._engine.backends.cluster import connected, current_client
from robustmf._engine.backends.jobs import job_map
from robustmf._engine.backends.threads import thread_count
from robustmf._engine.progress import listening, report
from robustmf.datasets import make_boolean, make_video

# The workers cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def whereabouts(item, offset):
    return item + offset, os.getpid(), thread_count(8)


def run(items, **options):
    return zip(*job_map(whereabouts, items, 100, **options), strict=True)


@pytest.mark.parametrize(("items", "share"), [(1, 8), (2, 2), (9, 1)])
def test_jobs_keep_their_order_and_share_the_threads(items, share):
    values, _, threads = run(range(items), n_jobs=4, seconds=9)
    assert values == tuple(range(100, 100 + items))
    assert set(threads) == {share}


def test_a_stream_is_read_only_a_little_ahead():
    source = itertools.count()
    results = job_map(whereabouts, source, 0, n_jobs=8, seconds=0, most_in_flight=3)
    assert [value for value, *_ in itertools.islice(results, 10)] == list(range(10))
    assert next(source) <= 13


def test_a_failure_stops_the_other_jobs_at_their_next_report():
    started, heard, steps = threading.Event(), [], []

    def job(item):
        if item == 0:
            started.wait()
            raise KeyError("first")
        for step in range(5000):
            report("Working", step)
            started.set()
            steps.append(time.sleep(0.001))

    with listening(lambda *progress: heard.append(progress)), pytest.raises(KeyError):
        list(job_map(job, range(2), n_jobs=2, seconds=0))
    assert heard[0] == ("Working", 0, None)
    assert len(steps) < 5000


def test_only_long_jobs_go_to_the_workers(client):
    values, processes, _ = run(range(6), n_jobs=1, seconds=9)
    assert values == tuple(range(100, 106))
    assert set(processes) == set(client.run(os.getpid).values())
    assert set(list(run(range(6), n_jobs=1, seconds=0.01))[1]) == {os.getpid()}


def test_a_job_on_a_worker_starts_no_others(client):
    def sees_a_client():
        import distributed

        distributed.get_client()
        return current_client() is not None

    assert not client.submit(sees_a_client).result()


def test_workers_of_another_release_are_not_used(client, cluster, monkeypatch):
    monkeypatch.setattr(robustmf, "__version__", "99")
    with pytest.warns(UserWarning, match="install robustmf 99 there"):
        assert set(list(run(range(3), n_jobs=1, seconds=9))[1]) == {os.getpid()}
    with pytest.raises(ImportError, match="install robustmf 99 there"):
        robustmf.RobustPCA().fit(cluster_module.on_cluster(matrix((30, 20))))


def test_jobs_too_large_for_the_workers_stay_here(client, monkeypatch):
    monkeypatch.setattr(jobs, "memory_per_thread", lambda client: 20e6)
    with pytest.warns(UserWarning, match="8 MB is over the 2 MB"):
        assert set(list(run(np.zeros((3, 10**6)), n_jobs=1, seconds=9))[1]) == {os.getpid()}


def chains():
    return robustmf.BRMF(2, n_warmup=3, n_draws=4, n_chains=3).fit(matrix((30, 50))).low_rank_


def restarts():
    return robustmf.BooleanMF(n_init=3).fit(make_boolean(random_state=0).matrix).cell_probability()


def windows():
    return robustmf.separate_video(make_video(900, 24, 32, random_state=0).frames).mask


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("work", [chains, restarts, windows])
def test_work_spread_over_workers_gives_the_local_result(client, work, monkeypatch):
    monkeypatch.setattr(jobs, "WORTH_SHIPPING_SECONDS", np.inf)
    expected = work()
    homes, submit = set(), jobs.submit
    monkeypatch.setattr(jobs, "WORTH_SHIPPING_SECONDS", 1e-9)
    monkeypatch.setattr(jobs, "submit", lambda *call: homes.add(call[1]) or submit(*call))
    np.testing.assert_array_equal(work(), expected)
    assert len(homes) == 2


def test_a_scheduler_is_used_inside_the_block_alone(cluster):
    with connected(None) as client:
        assert client is None
    with connected(cluster.scheduler_address) as client:
        assert current_client() is client
    assert current_client() is None


def test_an_address_where_no_scheduler_answers(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(OSError, match="no Dask scheduler answers at"), connected(address):
            pass
