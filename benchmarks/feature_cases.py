"""The inputs, jobs and peers that features.py times."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import joblib
import numpy as np
import pandas as pd
from matrices import by_pyrpca, by_rpca
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.decomposition import NMF, IncrementalPCA
from sweep import numpy_seconds

import robustmf
from robustmf._lowrank.methods import METHODS
from robustmf.datasets import add_noise, make_boolean, make_low_rank, make_video

SWEEPS = 40


class Case(NamedTuple):
    name: str
    warm_up: Callable
    jobs: Callable  # yields (job's name, job)
    # A job has a peer here, or else is followed by its joblib twin.
    peers: dict  # job's name: (label, key under which its time is kept, maker of the peer's job)


class Repeated(NamedTuple):
    """Returned by a job that stands for this many runs of itself."""

    times: int


class Shape(NamedTuple):
    rows: int
    columns: int
    rank: int
    missing: float = 0.0


def shapes(scale):
    side = round(scale**0.5 * 700)
    return {
        "tiny": Shape(50 * scale, 10, 2),
        "tall": Shape(1_000_000 * scale, 20, 3),
        "wide": Shape(60, 15_000 * scale, 4),
        "square": Shape(side, side, 7),
        "rank 50": Shape(side, side, 50),
        "half missing": Shape(side, side, 7, 0.5),
    }


def matrix(shape):
    return make_low_rank(*shape[:3], outliers=0.07, missing=shape.missing, random_state=11).matrix


def filled(shape):
    """For peers that take no gaps."""
    return np.nan_to_num(matrix(shape))


def binary(shape):
    density = min(0.2, 1.5 / shape.rank)
    return make_boolean(*shape[:3], density=density, missing=shape.missing, random_state=11).matrix


def build(name):
    model = getattr(robustmf, name)(n_jobs=1)
    if "n_draws" in model.get_params():
        model.set_params(n_warmup=SWEEPS // 2, n_draws=SWEEPS // 2, n_chains=1)
    return model


def model_jobs(name, make, shape):
    X, model = make(shape), build(name)
    yield "fit", lambda: model.fit(X)
    yield "transform", lambda: model.transform(X)
    if hasattr(model, "decompose"):
        yield "decompose", lambda: model.decompose(X)
    yield "save", lambda: model.save("model.npz")
    yield "joblib save", lambda: joblib.dump(model, "model.joblib")
    yield "load", lambda: robustmf.load("model.npz")
    yield "joblib load", lambda: joblib.load("model.joblib")
    if hasattr(model, "partial_fit"):
        yield "partial_fit", lambda: stream(build(name), X)


def stream(model, X):
    for batch in np.array_split(X, min(10, len(X) // 10)):
        model.partial_fit(batch)


@cache
def warm_up(name, make):
    for shape in (Shape(300, 120, 2, 0.1), Shape(60, 200, 2)):
        X = make(shape)
        model = build(name).fit(X)
        model.transform(X)
        if hasattr(model, "partial_fit"):
            stream(build(name), X)


def reweighted_projection(X, rank):
    """Ten rounds of reweighted least squares for each row, in NumPy. It times one."""
    basis = np.random.default_rng(0).normal(size=(rank, X.shape[1]))
    pairs = np.einsum("aj,bj->jab", basis, basis).reshape(X.shape[1], -1)
    weights = 1 / np.maximum(abs(X - X[:, :1] * np.ones(rank) @ basis), 0.01)
    gram = (weights @ pairs).reshape(-1, rank, rank) + np.eye(rank)
    np.linalg.solve(gram, ((weights * X) @ basis.T)[..., None])
    return Repeated(10)


def numpy_sweeps(X, rank):
    numpy_seconds(X, rank)
    return Repeated(SWEEPS)


def peer(label, function, make, shape):
    return label, (label, make, shape), lambda: partial(function, make(shape), shape.rank)


def real_peers(name, shape):
    if name in ("PCP", "SPCP"):
        fit = peer("pyrpca", by_pyrpca, filled, shape)
    elif name in ("BRMF", "MBRMF", "BRPCA"):
        fit = peer(f"{SWEEPS} NumPy sweeps", numpy_sweeps, filled, shape)
    else:
        fit = peer("rpca, told the rank", by_rpca, filled, shape)
    project = peer("NumPy reweighting", reweighted_projection, filled, shape)
    online = peer(
        "IncrementalPCA, not robust",
        lambda X, k: stream(IncrementalPCA(k if len(X) > 100 * k else min(k, 5)), X),
        filled,
        shape,
    )
    return {"fit": fit, "transform": project, "decompose": project, "partial_fit": online}


def filled_binary(shape):
    return np.nan_to_num(binary(shape)).astype(np.float32)


def boolean_peers(shape):
    def transform():
        A = filled_binary(shape)
        return partial(NMF(shape.rank, max_iter=200).fit(A[:2000]).transform, A)

    return {
        "fit": peer("NMF, told the count", lambda A, k: NMF(k).fit(A), filled_binary, shape),
        "transform": ("NMF", ("NMF", shape), transform),
    }


def run(*words):
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)


def write_inputs(command, scale):
    """Write the command's input here, and return its arguments."""
    if command in ("table", "apply"):
        frame = pd.DataFrame(matrix(Shape(10_000 * scale, 25, 4))).add_prefix("sensor ")
        frame.round(4).to_csv("in.csv", index=False)
        robustmf.RobustPCA().fit(frame[:2000]).save("model.npz")
        return ["model.npz"] * (command == "apply") + ["in.csv"]
    if command == "boolean":
        frame = pd.DataFrame(binary(Shape(2000 * scale, 200, 6)).astype(int)).add_prefix("item ")
        frame.to_csv("in.csv", index=False)
        return ["in.csv"]
    if command == "image":
        picture = Image.fromarray(load_sample_image("flower.jpg"))
        picture = np.asarray(picture.resize([round(side * scale**0.5) for side in picture.size]))
        Image.fromarray(add_noise(picture, "salt-and-pepper", 0.05, 0)).save("in.png")
        return ["in.png"]
    if command == "demo":
        return []
    frames, mask, _ = make_video(100 * scale, 240, 320, random_state=11)
    if command == "video":
        writer = cv2.VideoWriter("in.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (320, 240))
        for frame in frames:
            writer.write(frame)
        writer.release()
        return ["in.mp4"]
    for folder in ("masks", "labels"):
        Path(folder).mkdir()
        for number, picture in enumerate(mask, 1):
            Image.fromarray(picture.astype(np.uint8) * 255).save(f"{folder}/gt{number:06}.png")
    return ["masks", "labels"]


# What a user would write instead, with one figure where our command draws a report.
FIGURE = """
from matplotlib.figure import Figure
figure = Figure(); figure.add_subplot().imshow(shown[:500]); figure.savefig("figure.png")
"""
TABLE = """
import pandas as pd, rpca
frame = pd.read_csv("in.csv"); model = rpca.RobustPCA(4, verbose=False).fit(frame.to_numpy())
pd.DataFrame(shown := model.low_rank_ + model.mean_).to_csv("cleaned.csv")
"""
VIDEO = """
import cv2
import joblib
cv2.setNumThreads(1); model = cv2.bgsegm.createBackgroundSubtractorGSOC()
source = cv2.VideoCapture("in.mp4"); code = cv2.VideoWriter.fourcc
masks = cv2.VideoWriter("mask.mkv", code(*"FFV1"), 25, (320, 240), False)
preview = cv2.VideoWriter("preview.mp4", code(*"mp4v"), 25, (960, 240))
while (frame := source.read()[1]) is not None:
    masks.write(shown := model.apply(frame))
    preview.write(cv2.hconcat([frame, model.getBackgroundImage(), frame]))
"""
BOOLEAN = """
import pandas as pd
from sklearn.decomposition import NMF
pd.DataFrame(shown := NMF(6).fit_transform(pd.read_csv("in.csv"))).to_csv("rows.csv")
"""
IMAGE = """
from skimage import io, restoration
picture = io.imread("in.png"); specks = ((picture == 0) | (picture == 255)).any(axis=2)
shown = restoration.inpaint_biharmonic(picture, specks, channel_axis=2)
io.imsave("restored.png", (255 * shown).astype("uint8"))
"""
EVALUATE = """
import pathlib, numpy as np
from PIL import Image
from sklearn.metrics import f1_score
read = lambda name: np.array([Image.open(p) for p in sorted(pathlib.Path(name).iterdir())]) > 0
f1_score(read("labels").ravel(), read("masks").ravel())
"""
SCRIPTS = {
    "demo": ("GSOC script", VIDEO + FIGURE),
    "video": ("GSOC script", VIDEO + FIGURE),
    "image": ("scikit-image script", IMAGE + FIGURE),
    "table": ("rpca script", TABLE + FIGURE),
    "apply": ("rpca script", TABLE + FIGURE),
    "boolean": ("NMF script", BOOLEAN + FIGURE),
    "evaluate": ("scikit-learn script", EVALUATE),
}


def command_case(command, scale):
    def jobs():
        job = partial(run, "-m", "robustmf", command, *write_inputs(command, scale), "-q")
        if scale == 1:
            job()
        yield "start to exit", job

    def script():
        write_inputs("video" if command == "demo" else command, scale)
        return partial(run, "-c", SCRIPTS[command][1])

    name = f"command {command}" + " x10" * (scale > 1)
    return Case(name, lambda: None, jobs, {"start to exit": (SCRIPTS[command][0], name, script)})


def cases(scale):
    for label, shape in shapes(scale).items():
        for name in (*METHODS, "BooleanMF", "BABF"):
            make = matrix if name in METHODS else binary
            peers = real_peers(name, shape) if name in METHODS else boolean_peers(shape)
            yield Case(
                f"{name} {label}" + " x10" * (scale > 1),
                partial(warm_up, name, make),
                partial(model_jobs, name, make, shape),
                peers,
            )
    for command in SCRIPTS:
        if scale == 1 or command != "demo":
            yield command_case(command, scale)
