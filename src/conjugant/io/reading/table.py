"""A table whose cells have not been interpreted yet, and how its columns are found by name."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from conjugant.core.errors import InputError
from conjugant.io.reading.options import spelled

TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""1,234 or 1.234: a fraction, or thousands."""

_FRACTION = re.compile(rf"\s*(?!{TWO_WAYS}\s*$)[-+]?\d+([.,])\d+(?:[eE][-+]?\d+)?\s*")
_SAVED_INDEX = re.compile(r"__index_level_\d+__")
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")


@dataclass(frozen=True)
class RawTable:
    """Named columns of equal length.

    Attributes:
        cells: the Arrow array of the column at a position. Only columns in use are asked for.
        labels: what the user calls each row: its number in a file, or its index in a frame.
        index: names that can be asked for, but that `.` leaves out.
        preview: the text of a file's first rows. A frame, Parquet or Stata has none.
        separator: a text file's separator.
        texts: a column as it was written, by name, if `cells` has parsed its numbers already.
    """

    names: Sequence[str]
    cells: Callable[[int], Any]
    labels: Any
    index: Collection[str] = ()
    preview: Sequence[Sequence[str]] | None = None
    separator: str | None = None
    texts: Callable[[str], Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", [tidy(name) for name in self.names])
        for name, count in Counter(self.names).items():
            if name and count > 1:
                raise InputError(f"The column name {shown(name)} is repeated: rename one of them.")
        if not len(self.labels):
            raise InputError("The table has no rows of data.")

    @property
    def typed(self) -> bool:
        """Whether this is a frame or Parquet, and not a text file or a workbook."""
        return self.preview is None

    @cached_property
    def variables(self) -> list[str]:
        """What `.` stands for: every column but a saved row index and empty, unnamed ones."""
        named: list[str] = []
        for position, name in enumerate(self.names):
            if name in self.index or _SAVED_INDEX.fullmatch(name):
                continue
            if not _UNNAMED.fullmatch(name):
                named.append(name)
            elif named and any(str(c or "").strip() for c in self.cells(position).to_pylist()):
                raise InputError(
                    f"Column {position + 1} has values but no name, so '.' is unclear."
                )
        return named

    @cached_property
    def proven_mark(self) -> str | None:
        """The decimal mark that the preview's numbers prove. A point outweighs commas."""
        mark = None
        for fraction in filter(None, map(_FRACTION.fullmatch, chain(*self.preview or ()))):
            if (mark := fraction[1]) == ".":
                break
        return mark

    @property
    def decimal_mark(self) -> str | None:
        """The proven mark, unless it is also the separator; or else the separator's usual one."""
        mark = self.proven_mark or (None if self.separator == ";" else ".")
        return None if mark == self.separator else mark

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in filter(None, self.names):
            spellings.setdefault(loose(name), []).append(name)
        return spellings

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs in case or spacing."""
        alike = self._spellings.get(loose(name), [])
        if tidy(name) in alike:
            return tidy(name)
        if len(alike) > 1:
            raise InputError(f"{shown(name)} could be the column {' or '.join(map(shown, alike))}.")
        return alike[0] if alike else None

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        if near := difflib.get_close_matches(loose(name), self._spellings, n=1):
            best = self._spellings[near[0]][0]
            hint = "" if best.isidentifier() else " (in backticks)"
            advice = f"did you mean {shown(best)}{hint}?"
        else:
            advice = f"the columns are {listed([shown(n) for n in self.names if n])}."
        if self.separator and (len(self.names) == 1 or re.search("[;\t|]", "".join(self.names))):
            advice += f" If the cells were split wrongly, set {spelled('separator')}."
        raise InputError(f"There is no column {shown(name)}; {advice}")

    def place(self, *positions: int) -> str:
        """Rows as the user knows them, for messages."""
        word = "row" if len(positions) == 1 else "rows"
        labels = [str(self.labels[position]) for position in positions[:10]]
        return f"{word} {'at index ' if self.typed else ''}{listed(labels, len(positions))}"


def tidy(text: str) -> str:
    """Without stray spaces around it, and with its accents composed."""
    return unicodedata.normalize("NFC", text).strip().strip("\0\ufeff\u200b")


def loose(name: str) -> str:
    """What is left of a name when letter case and spacing are ignored."""
    return "_".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split())


def shown(value: object) -> str:
    """A user's value for a message: quoted, short, and with control characters escaped."""
    return repr(value[:60] + "…" * (len(value) > 60)) if isinstance(value, str) else str(value)


def listed(items: Sequence[str], total: int | None = None) -> str:
    rest = (total or len(items)) - 10
    return ", ".join(items[:10]) + (f" and {rest:,} more" if rest > 0 else "")
