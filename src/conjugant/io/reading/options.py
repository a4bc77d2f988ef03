"""How a file is read. Each option settles something that the file itself may leave open."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from conjugant.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `conjugant.read`, which are also the command line's flags.

    Attributes:
        drop_missing: leave out rows that lack a value the formula uses, instead of refusing them.
        missing: one or more codes for a missing value, such as -999. An empty one says that there
            are no others, so that no repeated extreme is taken for a code.
        keep_sums: fit every row, even one that adds up others.
        decimal: the decimal mark, "." or ","; the other one may group thousands.
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2020.
        separator: the character between the cells of a text file.
        encoding: the encoding of a text file.
        header_row: the row that holds the column names, counted from 1.
        sheet: the name of a workbook's sheet.
        row_weights: a column, or an expression such as "1 / se**2", that multiplies each row's
            noise precision.
    """

    drop_missing: bool = False
    missing: str | float | Sequence[str | float] | None = None
    keep_sums: bool = False
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    row_weights: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):  # A real tab is hard to type in a shell.
            object.__setattr__(self, "separator", "\t")
        mark, row = self.separator, self.header_row
        rules = {
            "decimal": (self.decimal in (None, ".", ","), "'.' or ','"),
            "date_order": (self.date_order in (None, "dmy", "mdy", "ymd"), "dmy, mdy or ymd"),
            "separator": (mark is None or len(str(mark).encode()) == 1, "one ASCII character"),
            "encoding": (_is_encoding(self.encoding or "utf-8"), "an encoding such as cp1252"),
            "header_row": (row is None or (isinstance(row, int) and row > 0), "1 or more"),
        }
        if not isinstance(self.row_weights, str | None):
            raise InputError("row_weights must name a column, or be text such as '1 / se**2'.")
        for name, (valid, wanted) in rules.items():
            if not valid:
                raise InputError(f"{spelled(name)} must be {wanted}, not {getattr(self, name)!r}.")

    @property
    def codes(self) -> list[str]:
        """`missing`, as texts."""
        given = self.missing
        if isinstance(given, Iterable) and not isinstance(given, str):
            return [str(code).strip() for code in given] or [""]
        return [] if given is None else [str(given).strip()]


def spelled(option: str) -> str:
    """An option as Python and the command line spell it, for messages."""
    value = "True" if option in ("drop_missing", "keep_sums") else ""
    return f"{option}={value} / --{option.replace('_', '-')}"


def _is_encoding(name: str) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name)  # It refuses codecs such as base64 too.
    except LookupError:
        return False
    return True
