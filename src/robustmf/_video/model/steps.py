"""Work that pauses often, so that a live camera can spread it over its frames."""

from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")
# At each pause it yields roughly what it has just done, in passes over one frame.
Steps = Generator[int, None, Result]


def finished(steps: Steps[Result]) -> Result:
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value
