"""The kernels in Numba's CUDA simulator, against the same kernels compiled for the CPU."""

import copy

import numpy as np
import pytest
from engine.backends.workloads import WORKLOADS, fit, launches, matrix

from robustmf._engine.backends.cuda import to_device
from robustmf._engine.portable import across, kernel
from robustmf._engine.weights import weigh

# The simulator computes with NumPy's scalars, which remark on the wrapping that hashes rely on.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def results_on_both(launched, arguments):
    here = copy.deepcopy(arguments)
    there = [to_device(a) if isinstance(a, np.ndarray) else a for a in arguments]
    launched(*here)
    launched(*there)
    return [(a, b.get()) for a, b in zip(here, there, strict=True) if isinstance(a, np.ndarray)]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_every_kernel_that_a_model_launches_gives_the_cpus_result(simulated_gpu, workload):
    recorded = launches(WORKLOADS[workload])
    assert len(recorded) >= 4
    for launched, arguments in recorded:
        for expected, found in results_on_both(launched, arguments):
            name = launched.function.__name__
            np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-4, err_msg=name)


def test_a_whole_fit_runs_in_the_simulator(simulated_gpu):
    X = matrix((8, 14))
    found, expected = (fit("PRMF", X, device=device).low_rank_ for device in ("cuda", "cpu"))
    np.testing.assert_allclose(found, expected, atol=0.01 * np.nanstd(X))


@kernel
def running_total(values):
    for j in across(len(values) - 1):
        values[j + 1] += values[j]


def test_the_comparison_notices_lanes_that_depend_on_each_other(simulated_gpu):
    ((expected, found),) = results_on_both(running_total, [np.ones(40, np.float32)])
    assert expected[-1] == 40
    assert found[-1] < 40


def test_a_kernel_refuses_to_mix_host_and_device(simulated_gpu):
    cells = np.ones((2, 3), np.float32)
    with pytest.raises(TypeError, match="both the host and the GPU"):
        weigh(to_device(cells), cells, cells)
