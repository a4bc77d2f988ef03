"""Numbers written as text, each read as the nearest double."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.arrays import Array
from conjugant.errors import InputError
from conjugant.reading.options import spelled
from conjugant.reading.table import Table, shown

_OTHER = {".": ",", ",": "."}
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""1,234 or 1.234: a fraction, or thousands."""


def matches(texts: Any, pattern: str) -> Any:
    """Which texts match the whole pattern, as NumPy booleans."""
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def plain_numbers(texts: Any, decimal: str | None) -> Array | None:
    """The quick way, for a column of bare numbers that can be read in one way only."""
    if decimal == ",":
        return None
    try:
        values: Array = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    settled = decimal or (values % 1 == 0).all() and not matches(texts, r".*\..*").any()
    return values if settled or _shows_point(texts[:1000]) else None


def parse_numbers(texts: Any, name: str, table: Table, decimal: str | None) -> Array:
    """The value of each text, and NaN where it is not a number."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring(texts, "\u2212", "-")
        texts = pc.replace_substring_regex(texts, "[\u00a0\u202f\u2009\u2019]", " ")
    mark = decimal or _decimal_mark(texts, name, table)
    bare = pc.if_else(matches(texts, _number(mark)), texts, None)
    for old, new in ((_OTHER[mark], ""), (" ", ""), ("'", ""), (",", ".")):
        bare = pc.replace_substring(bare, old, new)
    values: Array = bare.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values


def _number(mark: str) -> str:
    groups = "|".join(rf"(?:[{gap}]\d{{3}})+" for gap in (_OTHER[mark], " ", "'"))
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}))"
    return rf"[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def _shows_point(texts: Any) -> bool:
    return bool((matches(texts, r".*\..*") & ~matches(texts, _TWO_WAYS)).any())


def _decimal_mark(texts: Any, name: str, table: Table) -> str:
    """The mark that most cells prove. Thousands are assumed only where some cell proves them."""
    valid = {mark: matches(texts, _number(mark)) for mark in _OTHER}
    proofs = {mark: (valid[mark] & ~valid[other]).sum() for mark, other in _OTHER.items()}
    mark = "," if proofs[","] > proofs["."] else "."
    doubtful = matches(texts, _TWO_WAYS)
    if not doubtful.any():
        return mark
    holds = {m: matches(texts, f".*[{m}].*") for m in _OTHER}
    if not proofs[mark]:
        mark = _mark_of_file(table) or ""
    if mark:
        grouped = holds[_OTHER[mark]] & valid[mark]
        if (grouped & ~doubtful).any() or not grouped.any():
            return mark
        doubtful &= grouped
    row = int(np.argmax(doubtful))
    raise InputError(
        f"Column {shown(name)} has {shown(texts[row].as_py())} in {table.place(row)}, which is "
        f"ambiguous between a fraction and thousands: set {spelled('decimal')} to '.' or ','."
    )


def _mark_of_file(table: Table) -> str | None:
    """The decimal mark of the other columns, or else the usual one for this separator."""
    cells = [cell.strip() for row in table.preview or () for cell in row]
    fractions = (re.fullmatch(r"[-+]?\d+([.,])\d+(?:[eE][-+]?\d+)?", cell) for cell in cells)
    marks = {found[1] for found in fractions if found and not re.fullmatch(_TWO_WAYS, found[0])}
    if marks == {","}:
        return None if table.separator == "," else ","
    return "." if marks or table.separator != ";" else None
