"""The values that an estimator's parameters may take."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.utils import check_scalar


class Interval(NamedTuple):
    """Finite numbers of a `kind`, Integral or Real. None is no bound."""

    kind: type
    low: float | None
    high: float | None
    closed: Literal["left", "right", "both", "neither"]

    def is_satisfied_by(self, value: Any) -> bool:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        try:
            check_scalar(
                value, "", self.kind, min_val=low, max_val=high, include_boundaries=self.closed
            )
        except (TypeError, ValueError):
            return False
        return math.isfinite(value)

    def __str__(self) -> str:
        left = "[" if self.closed in ("left", "both") else "("
        right = "]" if self.closed in ("right", "both") else ")"
        low, high = "-inf" if self.low is None else self.low, self.high or "inf"
        return f"{'an int' if self.kind is Integral else 'a number'} in {left}{low}, {high}{right}"


class StrOptions(NamedTuple):
    options: set[str]

    def is_satisfied_by(self, value: Any) -> bool:
        return isinstance(value, str) and value in self.options

    def __str__(self) -> str:
        return " or ".join(map(repr, sorted(self.options)))


# The types behind the constraints that are given by name, and the words for them.
_KINDS: dict[Any, tuple[Any, str]] = {
    None: (type(None), "None"),
    Integral: (Integral, "an int"),
    "boolean": (bool | np.bool_, "True or False"),
    "verbose": ((np.bool_, Integral), "True or False"),
    "random_state": (
        (Integral, np.random.RandomState, type(None)),
        "an int, a RandomState or None",
    ),
}


def check_parameters(model: Any, constraints: Mapping[str, Sequence[Any]]) -> None:
    """Refuse a parameter that meets none of its constraints: those above, types or "array-like"."""
    for name, value in model.get_params(deep=False).items():
        outcomes = [_check(value, constraint) for constraint in constraints.get(name, ())]
        if outcomes and not any(met for met, _ in outcomes):
            wanted = " or ".join(words for _, words in outcomes)
            raise ValueError(
                f"The {name!r} parameter of {type(model).__name__} must be {wanted}, not {value!r}"
            )


def _check(value: Any, constraint: Any) -> tuple[bool, str]:
    if hasattr(constraint, "is_satisfied_by"):
        return constraint.is_satisfied_by(value), str(constraint)
    if constraint == "array-like":
        return np.ndim(value) > 0, "an array"
    kind, words = _KINDS.get(constraint) or (constraint, f"a {constraint.__name__}")
    return isinstance(value, kind), words
