import sys
from contextlib import ExitStack
from functools import cache
from unittest import mock

import numba
import pytest
from engine.backends import strict_cupy

from robustmf._engine.backends import cuda
from robustmf._engine.portable import Kernel


@pytest.fixture
def stand_in_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy)
    monkeypatch.setattr(strict_cupy, "traffic", {"to_device": 0, "to_host": 0})
    monkeypatch.setattr(Kernel, "launch_on_device", None, raising=False)
    return strict_cupy


@pytest.fixture
def quick_gpu(stand_in_cupy, monkeypatch):
    """CuPy's rules for arrays, with the kernels as compiled for the CPU."""

    def launch(kernel, *arguments):
        kernel.on_cpu(*map(strict_cupy.kernel_argument, arguments))

    monkeypatch.setattr(cuda, "_launch", launch)
    return stand_in_cupy


@pytest.fixture
def simulated_gpu(stand_in_cupy, monkeypatch):
    """CuPy's rules for arrays, with the kernels in Numba's CUDA simulator."""
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    monkeypatch.setattr(numba.config, "ENABLE_CUDASIM", True)
    from numba import cuda as simulator
    from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

    def as_cuda_array(array, sync):
        return FakeCUDAArray(strict_cupy.kernel_argument(array))

    monkeypatch.setattr(simulator, "as_cuda_array", as_cuda_array, raising=False)
    monkeypatch.setattr(cuda, "for_device", _with_device_extremes(cuda.for_device))
    # Each simulated thread is a real one.
    monkeypatch.setattr(cuda, "THREADS_PER_BLOCK", 2)
    monkeypatch.setattr(cuda, "MOST_BLOCKS", 4)
    return stand_in_cupy


def _with_device_extremes(for_device):
    """On a GPU `min` and `max` pass over NaN. The simulator would use Python's, which may not."""

    def extreme(pick):
        return lambda *values: pick([v for v in values if v == v] or values)

    def rebind(kernel):
        with ExitStack() as stack:
            for name, module in list(sys.modules.items()):
                if name.startswith("robustmf._"):
                    extremes = {"min": extreme(min), "max": extreme(max)}
                    stack.enter_context(mock.patch.dict(vars(module), extremes))
            return for_device(kernel)

    return cache(rebind)


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2)
        yield client
