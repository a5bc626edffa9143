"""What a fit leaves on a model, declared once. Saving and the docstring both follow it."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

Record = TypeVar("Record", bound=type)

# The classes that a saved file may name. Nothing else is ever built from a file.
MODELS: dict[str, type] = {}
RECORDS: dict[str, type] = {}


class Fitted(NamedTuple):
    doc: str
    optional: bool
    per_row: bool


def fitted(doc: str, *, optional: bool = False, per_row: bool = False) -> Any:
    """Declare, in a class body, an attribute that fitting sets.

    An `optional` one may be absent. A `per_row` one describes the rows that were fitted: new rows
    do not need it, and it is not saved if it lies on a cluster.
    """
    return Fitted(doc, optional or per_row, per_row)


def record(name: str) -> Callable[[Record], Record]:
    """Let a NamedTuple or a dataclass be part of a saved state, as `name` and by field names."""

    def register(kind: Record) -> Record:
        RECORDS[name] = kind
        return kind

    return register


class Stateful:
    """Collects the `fitted` declarations of a class and of its bases into `_state`."""

    _state: ClassVar[dict[str, Fitted]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Fitted)}
        for name in own:
            delattr(cls, name)
        cls._state = {}
        for base in reversed(cls.__bases__):
            cls._state |= getattr(base, "_state", {})
        cls._state |= own
        MODELS.setdefault(cls.__name__, cls)
        if cls.__doc__:
            cls.__doc__ = _with_attributes(inspect.cleandoc(cls.__doc__), cls)

    @classmethod
    def _from_format_1(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        """Turn the `vars` of a model as format 1 saved them into today's parameters and state."""
        return attributes


def _with_attributes(doc: str, kind: type[Stateful]) -> str:
    """The docstring with a list of the public fitted attributes, ahead of its examples."""
    texts = {name: declared.doc for name, declared in kind._state.items()}
    for name in dir(kind):
        if isinstance(member := inspect.getattr_static(kind, name), property):
            texts[name] = " ".join((member.__doc__ or "").split())
    entries = [
        f"{name}\n{textwrap.indent(textwrap.fill(text, 92), '    ')}"
        for name, text in sorted(texts.items())
        if name.endswith("_") and not name.startswith("_")
    ]
    if not entries:
        return doc
    head, title, examples = doc.partition("\n\nExamples\n")
    return "\n".join([head, "", "Attributes", "----------", *entries]) + title + examples
