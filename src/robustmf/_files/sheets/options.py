"""What a user can say about a table file, and the words in which we answer."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise worked out from the file. Each is a command-line option."""

    missing: Sequence[str] = ()
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: int | None = None
    sheet: str | None = None
    ignore: Sequence[str] = ()
    include: Sequence[str] = ()

    def own_codes(self) -> list[tuple[str, str]]:
        """The column and the number of each of `missing` that is written COLUMN=NUMBER."""
        found = (
            re.fullmatch(r"(.+)=([-+]?[\d.,]+(?:[eE][-+]?\d+)?)", word) for word in self.missing
        )
        return [(match[1], match[2]) for match in found if match]

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes '.' or ',', not {self.decimal!r}")
        if self.separator is not None and not (
            len(self.separator) == 1 and self.separator.isascii()
        ):
            raise ValueError(f"--separator takes one character or 'tab', not {self.separator!r}")


def tidy(name: str) -> str:
    """A name without stray spaces or line breaks, and with its accents in one form."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is among `names`; letter case counts only to break a tie."""
    exact = {name: index for index, name in enumerate(names)}
    loose = {name.casefold(): index for index, name in enumerate(names)}
    found = [exact.get(tidy(name)) for name in wanted]
    taken = set(found)
    for position, name in enumerate(wanted):
        if found[position] is None and (index := loose.get(tidy(name).casefold())) not in taken:
            found[position] = index
            taken.add(index)
    return found


def find_columns(wanted: Sequence[str], names: Sequence[str], asker: str) -> list[int]:
    """Like `match_names`, but every name must be there."""
    found = match_names(wanted, names)
    if absent := [name for name, index in zip(wanted, found, strict=True) if index is None]:
        raise ValueError(
            f"{asker} needs the column {listing(absent)}, and the file has only {listing(names)}"
        )
    return [index for index in found if index is not None]


def listing(names: Sequence[object], limit: int = 12) -> str:
    """A few names for a message, safe to print."""
    shown = ", ".join(repr(str(name)[:60]) for name in names[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
