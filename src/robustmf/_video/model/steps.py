"""Work that pauses often, so that a live camera can spread it over its frames."""

from collections.abc import Generator
from typing import TypeVar, cast

Result = TypeVar("Result")
# At each pause it yields roughly what it has just done, in passes over one frame.
Steps = Generator[int, None, Result]


def finished(steps: Steps[Result]) -> Result:
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def resumed(steps: Steps[Result], done: int) -> Steps[Result]:
    """Without its first pauses."""
    try:
        for _ in range(done):
            next(steps)
    except StopIteration as stop:
        return cast(Result, stop.value)
    return (yield from steps)
