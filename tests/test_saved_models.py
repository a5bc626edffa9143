"""Saved models keep opening. Run this file to write the files of a new class or format version."""

import json
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import robustmf
from robustmf._engine import state
from robustmf._files.saving import FORMAT_VERSION, SavedEstimator, SaveMixin
from robustmf.datasets import make_boolean, make_low_rank, make_video
from robustmf.metrics import f_measure, rmse

SAVED = Path(__file__).parent / "saved"
CLASSES = [
    name
    for name in robustmf.__all__
    if isinstance(kind := getattr(robustmf, name), type) and issubclass(kind, SavedEstimator)
]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def labelled(values):
    return pd.DataFrame(values).add_prefix("größe ")


def fitted(name):
    """A small model of the class, and new rows for it."""
    model = getattr(robustmf, name)()
    if "binarize" in model.get_params():
        X = make_boolean(50, 30, 2, density=0.3, missing=0.05, random_state=0).matrix
    else:
        X = make_low_rank(50, 12, 2, outliers=0.04, missing=0.05, random_state=0).matrix
    return model.fit(labelled(X[:40])), X[40:]


def results(model, new):
    """All that a user can get from a model: its public arrays, and its answers for new rows."""
    methods = [name for name in ("transform", "score", "score_samples") if hasattr(model, name)]
    found = {name: getattr(model, name)(labelled(new)) for name in methods}
    if hasattr(model, "decompose"):
        found |= model.decompose(labelled(new))._asdict()
    else:
        found |= {"pattern": model.reconstruct(), "probability": model.cell_probability()}
    if hasattr(model, "predictive_interval"):
        found["interval"] = model.predictive_interval()
    for name in dir(model):
        if name.endswith("_") and not name.startswith("_"):
            found[name] = getattr(model, name, None)
    arrays = {name: np.asarray(v) for name, v in found.items() if not isinstance(v, dict)}
    return {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}


@pytest.mark.parametrize("path", sorted(SAVED.glob("*-[0-9].npz")), ids=lambda path: path.stem)
def test_a_file_of_each_format_gives_the_results_that_it_gave(path, tmp_path):
    name = path.stem.split("-")[0]
    robustmf.load(path).save(tmp_path / "again.npz")
    model = robustmf.load(tmp_path / "again.npz")
    with np.load(path.with_stem(f"{path.stem}-results")) as file:
        wanted = dict(file)
    found = results(model, wanted.pop("new"))
    assert type(model).__name__ == name
    for key, array in wanted.items():
        assert_allclose(found[key].astype(float), array, rtol=1e-2, atol=1e-2, err_msg=key)


@pytest.mark.parametrize("name", CLASSES)
def test_a_round_trip_loses_nothing(name, tmp_path):
    model, new = fitted(name)
    assert set(vars(model)) - set(model.get_params()) <= set(model._state)
    public = [key for key in dir(model) if key.endswith("_") and not key.startswith("_")]
    assert [key for key in public if f"\n{key}\n    " not in model.__doc__] == []
    model.save(tmp_path / "model")
    loaded = robustmf.load(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert loaded.get_params() == model.get_params()
    assert getattr(loaded, "history_", None) == getattr(model, "history_", None)
    assert list(loaded.feature_names_in_) == list(model.feature_names_in_)
    found = results(loaded, new)
    for key, array in results(model, new).items():
        assert_array_equal(found[key], array, strict=True, err_msg=key)


@state.record("test.span")
class Span(NamedTuple):
    low: float
    high: np.ndarray


class Wrapper(SaveMixin):
    """Not an estimator."""

    _inner: robustmf.RobustPCA = state.fitted("A model within a model.")
    spans_: list[Span] = state.fitted("Records.")

    def __init__(self, size):
        self.size = size


def test_a_state_may_hold_models_and_records_and_nothing_undeclared_is_kept(tmp_path):
    wrapper = Wrapper(3)
    wrapper._inner, new = fitted("RobustPCA")
    wrapper._inner.set_output(transform="pandas")
    wrapper.spans_, wrapper.scratch = [Span(-np.inf, np.arange(3))], object()
    wrapper.save(tmp_path / "model.npz")
    loaded = robustmf.load(tmp_path / "model.npz")
    assert set(vars(loaded)) == {"size", "_inner", "spans_"}
    assert (loaded.size, loaded.spans_[0].low, loaded.spans_[0].high.sum()) == (3, -np.inf, 3)
    assert loaded._inner.transform(labelled(new)).equals(wrapper._inner.transform(labelled(new)))


def test_a_model_saved_for_cuda_runs_without_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    model, new = fitted("RobustPCA")
    wanted = model.transform(labelled(new))
    model.set_params(device="cuda").save(tmp_path / "model.npz")
    assert_array_equal(robustmf.load(tmp_path / "model.npz").transform(labelled(new)), wanted)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    with pytest.raises(NotFittedError):
        robustmf.RobustPCA().save(path)
    model, _ = fitted("RobustPCA")
    model.history_ = object()
    with pytest.raises(TypeError, match="cannot be saved"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def rewritten(path, change):
    with np.load(SAVED / "RobustPCA-1.npz") as file:
        arrays = dict(file)
    metadata = json.loads(arrays["metadata"].tobytes())
    change(metadata, arrays)
    arrays["metadata"] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
    np.savez(path, **arrays)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda metadata, _: metadata.update(format_version=99), "newer robustmf .format 99"),
        (lambda metadata, _: metadata.update({"class": "load"}), "no model called 'load'"),
        (lambda metadata, _: metadata.update(attributes={"dict": {}}), "damaged"),
        (lambda _, arrays: arrays.pop("array_1"), "damaged"),
        (lambda _, arrays: arrays.update(array_1=np.array([print])), "damaged"),
    ],
)
def test_a_newer_or_altered_file_is_refused(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        robustmf.load(rewritten(tmp_path / "model.npz", change))


def test_damaged_bytes_give_a_message_or_the_same_model(tmp_path):
    source, path = SAVED / "RobustPCA-1.npz", tmp_path / "model.npz"
    whole, wanted = source.read_bytes(), robustmf.load(source).low_rank_
    for place in range(0, len(whole), 53):
        flipped = whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]
        for content in (whole[:place], flipped):
            path.write_bytes(content)
            try:
                assert_array_equal(robustmf.load(path).low_rank_, wanted)
            except ValueError as error:
                assert "damaged" in str(error)


def test_another_kind_of_archive_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "other.npz", "w") as archive:
        archive.writestr("notes.txt", "hello")
    with pytest.raises(ValueError, match="not a saved robustmf model"):
        robustmf.load(tmp_path / "other.npz")


def live_clip():
    return make_video(24, 36, 48, shake=0.7, random_state=0)


@pytest.mark.parametrize("path", sorted(SAVED.glob("live/*.npz")), ids=lambda path: path.stem)
def test_a_subtractor_of_each_format_carries_on(path):
    subtractor, (frames, truth, background) = robustmf.load(path), live_clip()
    assert subtractor.getHistory() == 40
    assert rmse(subtractor.getBackgroundImage(), background[19]) < 12
    assert f_measure([subtractor.apply(frame) > 0 for frame in frames[20:]], truth[20:]) > 0.6


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    for name in CLASSES:
        if not (path := SAVED / f"{name}-{FORMAT_VERSION}.npz").exists():
            model, new = fitted(name)
            model.save(path)
            np.savez_compressed(
                path.with_stem(f"{path.stem}-results"), new=new, **results(model, new)
            )
    if not (path := SAVED / "live" / f"BackgroundSubtractor-{FORMAT_VERSION}.npz").exists():
        subtractor = robustmf.BackgroundSubtractor(40)
        for frame in live_clip().frames[:20]:
            subtractor.apply(frame)
        subtractor.save(path)
