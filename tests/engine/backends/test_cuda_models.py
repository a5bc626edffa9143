"""The models with device="cuda", on a stand-in that is as strict as CuPy."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from engine.backends import cupy_signatures, strict_cupy
from engine.backends.workloads import MODELS, fit, high_rank_matrix, matrix

import robustmf
from robustmf._engine.backends import tiles
from robustmf.datasets import make_video

WIDE, TALL = (30, 200), (200, 30)


@pytest.mark.parametrize("shape", [WIDE, TALL])
@pytest.mark.parametrize("case", MODELS)
def test_a_model_gives_the_cpus_results(quick_gpu, case, shape, tmp_path):
    X = matrix(shape)
    expected, found = fit(case, X), fit(case, X, device="cuda")
    assert quick_gpu.traffic["to_device"] >= X.nbytes
    np.testing.assert_allclose(found.low_rank_, expected.low_rank_, atol=1e-3)
    np.testing.assert_array_equal(found.outlier_mask_, expected.outlier_mask_)
    for part, wanted in zip(found.decompose(X[:5]), expected.decompose(X[:5]), strict=True):
        np.testing.assert_allclose(part, wanted, rtol=1e-3, atol=1e-3)
    found.save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz").set_params(device="cpu")
    np.testing.assert_allclose(loaded.transform(X[:5]), found.transform(X[:5]), atol=1e-3)


def test_a_long_matrix_takes_several_tiles_on_the_device(quick_gpu, monkeypatch):
    monkeypatch.setattr(tiles, "DEVICE_TILE_CELLS", 30 * 64)
    X = matrix(WIDE)
    found, expected = (fit("BRMF", X, device=device).low_rank_ for device in ("cuda", "cpu"))
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("name", ["RobustPCA", "PRMF", "BRMF", "MBRMF"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_data_stays_on_the_device_between_sweeps(quick_gpu, name):
    X = quick_gpu.asarray(matrix((30, 3000)))

    def traffic(sweeps):
        length = {"n_warmup": 0, "n_draws": sweeps, "n_chains": 1}
        length = length if "BRMF" in name else {"max_iter": sweeps, "tol": 0}
        quick_gpu.traffic.update(to_device=0, to_host=0)
        getattr(robustmf, name)(2, device="cuda", **length).fit(X)
        return sum(quick_gpu.traffic.values())

    one_number_a_lane = 4 * X.shape[1]
    assert 0 < (traffic(9) - traffic(5)) / 4 < one_number_a_lane


class Tensor:
    """As much of a CUDA tensor as is used. It shares its memory only once it is detached."""

    def __init__(self, values, records_gradients=True):
        self.values, self.records_gradients = values, records_gradients

    def detach(self):
        return Tensor(self.values, records_gradients=False)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **options):
        assert not self.records_gradients
        return self.values.__dlpack__(**options)


@pytest.mark.parametrize("wrap", [strict_cupy.ndarray, Tensor])
def test_input_on_the_device_is_not_copied_through_the_host(quick_gpu, wrap):
    X = matrix((100, 600))
    before = X.copy()
    model = robustmf.RobustPCA(device="cuda").fit(wrap(X))
    assert quick_gpu.traffic["to_device"] < X.nbytes / 4
    quick_gpu.traffic.update(to_device=0, to_host=0)
    coordinates, score = model.transform(wrap(X)), model.score(wrap(X))
    assert quick_gpu.traffic["to_host"] < X.nbytes / 4
    np.testing.assert_allclose(coordinates, model.transform(X))
    assert score == pytest.approx(model.set_params(device="cpu").score(X))
    np.testing.assert_array_equal(X, before)


def test_bad_input_on_the_device_is_named(quick_gpu):
    X = matrix(WIDE)
    with pytest.raises(ValueError, match="on the GPU: set device='cuda'"):
        robustmf.RobustPCA().fit(quick_gpu.asarray(X))
    with pytest.raises(ValueError, match="PCP runs on the CPU only"):
        robustmf.PCP().fit(quick_gpu.asarray(X))
    with pytest.raises(ValueError, match="Expected 2D array"):
        robustmf.RobustPCA(device="cuda").fit(quick_gpu.asarray(X[0]))
    X[4, 7] = np.inf
    with pytest.raises(ValueError, match="infinity at row 4, column 7"):
        robustmf.RobustPCA(device="cuda").fit(quick_gpu.asarray(X))


def test_a_matrix_too_large_for_the_gpu_is_refused(quick_gpu):
    with pytest.raises(MemoryError, match=r"20\.0 GB on the GPU and 1\.0 GB is free"):
        robustmf.RobustPCA(device="cuda").fit(np.broadcast_to(1.0, (1000, 1_000_000)))


@pytest.mark.parametrize("clip", [{}, {"color": False}, {"shake": 2.0}], ids=str)
def test_video_gives_the_cpus_masks(quick_gpu, clip):
    frames = make_video(30, 72, 96, random_state=0, **clip).frames
    expected = robustmf.separate_video(frames)
    found = robustmf.separate_video(frames, device="cuda")
    assert quick_gpu.traffic["to_device"] >= frames.nbytes
    assert expected.mask.any()
    assert (found.mask != expected.mask).mean() < 1e-3
    np.testing.assert_allclose(found.background, expected.background, atol=2)


def test_video_may_come_from_the_device(quick_gpu):
    frames = make_video(30, 48, 64, random_state=0).frames
    found = robustmf.separate_video(quick_gpu.ndarray(frames), start=10, device="cuda").mask
    assert (found != robustmf.separate_video(frames, start=10).mask).mean() < 1e-3


def test_video_uses_the_gpu_from_the_callers_thread_alone(quick_gpu, monkeypatch):
    threads, asarray = set(), quick_gpu.asarray

    def watched(*arguments, **options):
        threads.add(threading.current_thread())
        return asarray(*arguments, **options)

    monkeypatch.setattr(quick_gpu, "asarray", watched)
    robustmf.separate_video(make_video(70, 32, 48, random_state=0).frames, device="cuda", n_jobs=3)
    assert threads == {threading.current_thread()}


def asking_for_cuda():
    yield lambda: robustmf.separate_video(np.zeros((5, 16, 16), np.uint8), device="cuda")
    for case in MODELS:
        yield lambda case=case: fit(case, matrix(WIDE), device="cuda")


def test_without_the_extra_nothing_falls_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    for ask in asking_for_cuda():
        with pytest.raises(ImportError, match=r"pip install '\.\[gpu\]'"):
            ask()


def test_without_a_gpu_nothing_falls_back(stand_in_cupy, monkeypatch):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(stand_in_cupy.cuda.runtime, "getDeviceCount", no_driver)
    for ask in asking_for_cuda():
        with pytest.raises(OSError, match=r"needs an NVIDIA GPU.*InsufficientDriver"):
            ask()


def test_importing_touches_neither_cuda_nor_dask():
    script = """
import sys, robustmf
robustmf.RobustPCA, robustmf.separate_video, robustmf.on_cluster
print(*sorted({"cupy", "numba.cuda", "dask", "distributed"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_the_stand_in_offers_nothing_that_cupy_lacks():
    cupy = pytest.importorskip("cupy")
    recorded = cupy_signatures.PATH.read_text().splitlines()[1:]
    assert set(recorded) <= set(cupy_signatures.read_from(cupy))
    ufuncs = {name for name in np.__all__ if isinstance(getattr(np, name), np.ufunc)}
    assert ufuncs - set(dir(cupy)) <= strict_cupy.MISSING_UFUNCS


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.fmin(a, a, order="C"),
        lambda a: np.add(a, a, where=True),
        lambda a: np.sum(a, initial=0),
        lambda a: np.max(a, None, None, False, 0),
        lambda a: a.mean(where=True),
        lambda a: np.geomspace(a, a),
    ],
)
def test_the_stand_in_refuses_calls_that_only_numpy_takes(call):
    call(np.ones(2))
    with pytest.raises(TypeError):
        call(strict_cupy.asarray(np.ones(2)))


@pytest.mark.parametrize("name", ["RobustPCA", "PRMF"])
def test_a_high_rank_gives_the_cpus_results(quick_gpu, name):
    X = high_rank_matrix()
    expected, found = (getattr(robustmf, name)(device=d).fit(X) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(found.low_rank_, expected.low_rank_, atol=0.05)
    np.testing.assert_allclose(found.transform(X[:5]), expected.transform(X[:5]), atol=0.01)
