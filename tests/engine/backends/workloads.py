"""Small runs of everything that takes `device`, and a record of the kernels that they launch."""

import copy
import warnings
from functools import partial
from unittest import mock

from sklearn.exceptions import ConvergenceWarning

import robustmf
from robustmf._engine.portable import Kernel
from robustmf.datasets import make_low_rank, make_video

SHORT_CHAINS = {"n_components": 2, "n_warmup": 3, "n_draws": 4, "n_chains": 2}
MODELS = {
    "RobustPCA": ("RobustPCA", {}),
    "RobustPCA on a grid": ("RobustPCA", {"grid": "matrix"}),
    "PRMF": ("PRMF", {"n_components": 2, "max_iter": 4}),
    "BRMF": ("BRMF", SHORT_CHAINS),
    "BRMF of any order": ("BRMF", {**SHORT_CHAINS, "p": 0.7}),
    "MBRMF": ("MBRMF", SHORT_CHAINS),
}


def matrix(shape):
    return make_low_rank(*shape, 2, outliers=0.05, missing=0.03, random_state=0)[0]


def high_rank_matrix():
    """For the iterative step. One row and one column have too few cells for it."""
    X = make_low_rank(320, 260, 20, outliers=0.05, random_state=0)[0]
    X[0, 30:] = X[30:, 0] = float("nan")
    return X


def fit(case, X, **settings):
    name, own = MODELS[case]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return getattr(robustmf, name)(**own, **settings).fit(X)


def fit_and_decompose(case, shape):
    X = matrix(shape)
    fit(case, X, n_jobs=1).decompose(X[:3])


def separate():
    frames = make_video(8, 13, 18, n_objects=1, random_state=0).frames
    robustmf.separate_video(frames, n_jobs=1).background.sum()


WORKLOADS = {case: partial(fit_and_decompose, case, (11, 23)) for case in MODELS}
WORKLOADS["video"] = separate


def launches(workload):
    """For each kernel and signature that `workload` launches, the arguments of the last launch."""
    found = {}

    def record(kernel, *arguments):
        types = tuple(getattr(a, "dtype", type(a)) for a in arguments)
        found[kernel, types] = copy.deepcopy(arguments)
        kernel.on_cpu(*arguments)

    with mock.patch.object(Kernel, "__call__", record):
        workload()
    return [(kernel, arguments) for (kernel, _), arguments in found.items()]
