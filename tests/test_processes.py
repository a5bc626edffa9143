"""Start-up, threads, forks, read-only installs and Ctrl-C."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import robustmf
from robustmf._engine.backends.threads import entry_point
from robustmf.datasets import make_boolean, make_low_rank, make_video

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def work(kind):
    if kind == "matrix":
        X = make_low_rank(6000, 20, 2, random_state=0)[0]
        return robustmf.RobustPCA(n_jobs=2).fit(X).low_rank_
    if kind == "binary":
        return robustmf.BooleanMF(n_jobs=2).fit(make_boolean(random_state=0)[0]).reconstruct()
    return robustmf.separate_video(make_video(30, 48, 64, random_state=0)[0], n_jobs=2).mask


KINDS = ["matrix", "binary", "video"]


@pytest.fixture(scope="module")
def alone():
    return [work(kind) for kind in KINDS]


def assert_same(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        assert_array_equal(one, other)


def test_help_loads_no_numerical_library():
    loaded = python("import sys, robustmf.cli; print(*sys.modules)").split()
    assert not {"numpy", "numba", "sklearn", "pandas", "matplotlib"} & set(loaded)


def test_importing_every_public_name_compiles_nothing_and_leaves_cuda_alone(tmp_path):
    code = """
import sys, robustmf
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    for name in robustmf.__all__:
        getattr(robustmf, name)
print(len(recorder.buffer), [m for m in ("numba.cuda", "cupy", "distributed") if m in sys.modules])
"""
    assert python(code, env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}) == "0 []"


def test_fits_from_several_threads_agree_and_give_blas_back(alone):
    def blas_threads():
        return [library["num_threads"] for library in threadpool_info()]

    before = blas_threads()
    with ThreadPoolExecutor(6) as pool:
        assert_same(pool.map(work, KINDS * 2), alone * 2)
    assert blas_threads() == before


def test_a_generator_holds_blas_only_while_it_advances():
    def blas_threads():
        return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

    @entry_point
    def stream():
        yield blas_threads()
        yield blas_threads()

    with threadpool_limits(2, "blas"):
        assert [(inside, blas_threads()) for inside in stream()] == [({1}, {2})] * 2


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_after_a_fork_agree(alone):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send([work(k) for k in KINDS]), daemon=True)
    child.start()
    assert receiver.poll(120)
    assert_same(receiver.recv(), alone)
    child.join()


def test_fits_under_joblib_agree(alone):
    X = make_low_rank(6000, 20, 2, random_state=0)[0]
    models = joblib.Parallel(2)(joblib.delayed(robustmf.RobustPCA().fit)(X) for _ in range(2))
    assert_same([model.low_rank_ for model in models], [alone[0]] * 2)


def test_an_install_with_nowhere_to_cache_still_runs(tmp_path):
    # Files stand where the cache folders would go, which stops the superuser too.
    package = tmp_path / "robustmf"
    source = Path(robustmf.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    code = """
import numpy as np, robustmf
from robustmf._engine.least_squares import Factor
print(robustmf.__file__, Factor(np.full((1, 1), 3, np.float32)).second_moments().item())
"""
    found = python(code, cwd=tmp_path, env={**os.environ, **homes})
    assert found == f"{package / '__init__.py'} 9.0"


@posix_only
@pytest.mark.parametrize(
    "model", ["RobustPCA(tol=0, max_iter=10**9)", "BRMF(2, n_warmup=10**9, n_chains=2)"]
)
def test_ctrl_c_ends_an_endless_fit(model):
    code = f"""
import signal, robustmf
from robustmf._engine.progress import listening
signal.signal(signal.SIGINT, signal.default_int_handler)
X = robustmf.datasets.make_low_rank(6000, 20, 2, random_state=0)[0]
with listening(lambda task, done, total: done == 40 and print("running", flush=True)):
    robustmf.{model}.fit(X)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            assert process.stdout.readline().startswith("running")
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_a_missing_extra_gives_the_line_to_install_it():
    from robustmf._engine.extras import require

    with pytest.raises(ImportError, match=r"pip install '\.\[formats\]'"):
        require("a_module_that_is_absent", "formats")
    assert require("numpy", "formats") is np
