"""Saved models: an npz file of arrays, with everything else as JSON. Nothing is pickled."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from sklearn.utils.validation import check_is_fitted

import robustmf
from robustmf._engine.memory import require_memory
from robustmf._files.outputs import staged

FORMAT_VERSION = 1


class SaveMixin:
    """Gives an estimator `save`. Its attributes must be arrays, plain data or nests of them."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to `path`, whole or not at all. `robustmf.load` reads it."""
        check_is_fitted(self)
        path = Path(path)
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; name a file, as in {path / 'model.npz'}")
        arrays: dict[str, Any] = {}
        metadata = {
            "format_version": FORMAT_VERSION,
            "robustmf_version": robustmf.__version__,
            "class": type(self).__name__,
            "attributes": _encode(self._saved_attributes(), arrays),
        }
        arrays["metadata"] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        with staged(path.parent) as stage, (stage / path.name).open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _saved_attributes(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        if not isinstance(attributes.get("random_state", 0), int | np.integer):
            attributes["random_state"] = None
        return attributes


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `model.save` wrote."""
    damaged = f"{path} is not a saved robustmf model, or it is damaged"
    with Path(path).open("rb") as file:
        try:
            size = sum(member.file_size for member in ZipFile(file).infolist())
            require_memory(size, f"Loading {path}", "Load it on a larger machine.")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                metadata = json.loads(arrays["metadata"].tobytes())
                newer = metadata["format_version"] > FORMAT_VERSION
                model = None if newer else _rebuild(metadata, arrays)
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


def _rebuild(metadata: dict[str, Any], arrays: Any) -> Any:
    kind = getattr(robustmf, metadata["class"], None)
    if not (isinstance(kind, type) and issubclass(kind, SaveMixin)):
        raise ValueError(f"there is no model called {metadata['class']!r}")
    model = kind()
    vars(model).update(_decode(metadata["attributes"], arrays))
    check_is_fitted(model, msg="its %(name)s holds no fit")
    return model


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Turn a value into JSON, tagging what JSON lacks and moving arrays into `arrays`."""
    match value:
        case np.ndarray() if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        case np.ndarray() | np.generic():
            name = f"array_{len(arrays)}"
            arrays[name] = value
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        case dict():
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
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
        case _ if hasattr(value, "to_numpy"):  # A parameter that was given as a pandas Series.
            return _encode(value.to_numpy(), arrays)
    raise TypeError(f"a {type(value).__name__} cannot be saved with a model")


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case {"objects": items}:
            return np.fromiter(_decode(items, arrays), object)
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"dict": dict(items)}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"float": text}:
            return float(text)
        case list():
            return [_decode(item, arrays) for item in value]
    return value
