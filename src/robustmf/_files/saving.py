"""Saved models: an npz file of arrays, with everything else as JSON. Nothing is pickled."""

import dataclasses
import inspect
import json
import math
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

import robustmf
from robustmf._engine.backends.cluster import is_lazy
from robustmf._engine.backends.cuda import has_gpu, is_on_device
from robustmf._engine.backends.threads import EntryPoints
from robustmf._engine.memory import require_memory
from robustmf._engine.state import MODELS, RECORDS, Stateful, fitted
from robustmf._files.outputs import replacing

FORMAT_VERSION = 3


class SaveMixin(Stateful, EntryPoints):
    """The base of every model. `save` keeps the arguments of `__init__` and the `fitted` state."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to `path`, whole or not at all. `robustmf.load` reads it."""
        path = Path(path)
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; name a file, as in {path / 'model.npz'}")
        arrays: dict[str, Any] = {}
        metadata = {
            "format_version": FORMAT_VERSION,
            "robustmf_version": robustmf.__version__,
            **_encode_model(self, arrays),
        }
        arrays["metadata"] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)


class SavedEstimator(SaveMixin):
    """A model that is a scikit-learn estimator: it also keeps what scikit-learn records on it."""

    n_features_in_: int = fitted("The number of columns of X.")
    feature_names_in_: np.ndarray = fitted("X's column labels, if all are text.", optional=True)
    _column_labels: list[str] | None = fitted("Labels that are not text.", optional=True)
    _sklearn_output_config: dict[str, str] = fitted("What `set_output` chose.", optional=True)


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `model.save` wrote. One made for CUDA runs on the CPU if there is no GPU.

    Examples
    --------
    >>> X = robustmf.datasets.make_low_rank(100, 10, 2, random_state=0).matrix
    >>> robustmf.RobustPCA().fit(X).save("model.npz")
    >>> robustmf.load("model.npz").n_components_
    2
    """
    damaged = f"{path} is not a saved robustmf model, or it is damaged"
    with Path(path).open("rb") as file:
        try:
            size = sum(member.file_size for member in ZipFile(file).infolist())
            require_memory(size, f"Loading {path}", "Load it on a larger machine.")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                metadata = json.loads(arrays["metadata"].tobytes())
                newer = metadata["format_version"] > FORMAT_VERSION
                model = None if newer else _decode_model(metadata, arrays)
        except MemoryError:
            raise
        except Exception as error:  # Damaged bytes surface as a dozen kinds of error.
            raise ValueError(f"{damaged} ({error})") from error
    if newer:
        raise ValueError(
            f"{path} was saved by a newer robustmf (format {metadata['format_version']}; this "
            f"release reads up to {FORMAT_VERSION}). Upgrade robustmf to open it."
        )
    return model


def _encode_model(model: Stateful, arrays: dict[str, Any]) -> dict[str, Any]:
    if missing := _missing(model):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"{type(model).__name__} is not fitted yet: it has no {missing[0]}")
    parameters = {name: getattr(model, name) for name in inspect.signature(type(model)).parameters}
    if isinstance(parameters.get("random_state"), np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None
    # What lies on a cluster is left out, as saving it would collect the matrix.
    state = {
        _key(name): vars(model)[name]
        for name in model._state
        if name in vars(model) and not is_lazy(vars(model)[name])
    }
    return {
        "class": type(model).__name__,
        "parameters": _encode(parameters, arrays),
        "state": _encode(state, arrays),
    }


def _decode_model(saved: dict[str, Any], arrays: Any) -> Stateful:
    name = saved["class"]
    kind = getattr(robustmf, name, None) or MODELS.get(name)
    if not (isinstance(kind, type) and issubclass(kind, Stateful)):
        raise ValueError(f"there is no model called {name!r}")
    if saved.get("format_version") == 1:
        attributes = kind._from_format_1(_decode(saved["attributes"], arrays))
    else:
        names = {_key(name): name for name in kind._state}
        state = {names[key]: value for key, value in _decode(saved["state"], arrays).items()}
        attributes = _decode(saved["parameters"], arrays) | state
    if attributes.get("device") == "cuda" and not has_gpu():
        attributes["device"] = "cpu"
    parameters = inspect.signature(kind).parameters
    model = kind(**{name: attributes[name] for name in parameters if name in attributes})
    vars(model).update({name: attributes[name] for name in kind._state if name in attributes})
    if missing := _missing(model):
        raise ValueError(f"its {name} has no {_key(missing[0])}")
    return model


def _key(attribute: str) -> str:
    return attribute.removeprefix("_")


def _missing(model: Stateful) -> list[str]:
    required = (name for name, declared in model._state.items() if not declared.optional)
    return [name for name in required if name not in vars(model)]


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Turn a value into JSON, tagging what JSON lacks and moving arrays into `arrays`."""
    if name := next((name for name, kind in RECORDS.items() if type(value) is kind), None):
        fields = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
        return {"record": name, "fields": _encode({f: getattr(value, f) for f in fields}, arrays)}
    match value:
        case Stateful():
            return {"model": _encode_model(value, arrays)}
        case np.ndarray(ndim=1) if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        case np.ndarray() | np.generic():
            name = f"array_{len(arrays)}"
            arrays[name] = value
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
        case dict():
            return {"pairs": _encode(list(value.items()), arrays)}
        case tuple():
            return {"tuple": _encode(list(value), arrays)}
        case list():
            return [_encode(item, arrays) for item in value]
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case PathLike():
            return str(value)
        case _ if is_on_device(value):
            return _encode(value.get(), arrays)
        case _ if hasattr(value, "to_numpy") and len(value.shape) == 1:  # a Series
            return _encode(value.to_numpy(), arrays)
    raise TypeError(f"a {type(value).__name__} cannot be saved with a model")


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case {"model": model}:
            return _decode_model(model, arrays)
        case {"record": name, "fields": fields}:
            kind = RECORDS[name]
            return kind(**getattr(kind, "migrated", dict)(_decode(fields, arrays)))
        case {"objects": items}:
            return np.fromiter(_decode(items, arrays), object)
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"dict": dict(items)}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"pairs": items}:
            return dict(_decode(items, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"float": text}:
            return float(text)
        case list():
            return [_decode(item, arrays) for item in value]
    return value
