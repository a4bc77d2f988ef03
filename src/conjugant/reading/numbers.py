"""Numbers written as text, each read as the nearest double."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from conjugant.arrays import Array
from conjugant.reading.cells import Cells
from conjugant.reading.options import spelled
from conjugant.reading.table import Table

_OTHER = {".": ",", ",": "."}
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""1,234 or 1.234: a fraction, or thousands."""


def plain_numbers(
    cells: Cells, decimal: str | None, clean: Callable[[Cells], Cells]
) -> Array | None:
    """The quick way, for numbers without groups whose first cells settle the decimal mark."""
    head = replace(cells, array=cells.array[:1000])
    proof = ~head.match(_TWO_WAYS)
    mark = decimal or next((m for m in _OTHER if (head.match(f".*[{m}].*") & proof).any()), None)

    def doubles(texts: Any) -> Any:
        if mark != "." and pc.any(pc.match_substring(texts, ".")).as_py():
            raise pa.ArrowInvalid
        return (pc.replace_substring(texts, ",", ".") if mark == "," else texts).cast(pa.float64())

    def chunk_of_doubles(texts: Any) -> Any:
        with suppress(pa.ArrowInvalid):
            return doubles(texts)
        return doubles(clean(replace(cells, array=texts)).array)

    try:
        chunk_of_doubles(head.array[:20])  # A cast is slow to fail, so let words fail early.
        chunks = [chunk_of_doubles(chunk) for chunk in cells.array.chunks]
    except pa.ArrowInvalid:
        return None
    values: Array = pa.chunked_array(chunks, pa.float64()).to_numpy()
    return values


def parse_numbers(cells: Cells, decimal: str | None) -> Array:
    """The value of each text, and NaN where it is not a number."""
    texts = pc.replace_substring(cells.array, "\u2212", "-")
    texts = pc.replace_substring_regex(texts, "[\u00a0\u202f\u2009\u2019]", " ")
    cells = replace(cells, array=texts)
    valid = {mark: cells.match(_number(mark)) for mark in _OTHER}
    mark = decimal or _decimal_mark(cells, valid)
    bare = pc.if_else(valid[mark], texts, None)
    for old, new in ((_OTHER[mark], ""), (" ", ""), ("'", ""), (",", ".")):
        bare = pc.replace_substring(bare, old, new)
    values: Array = bare.cast(pa.float64()).to_numpy()
    return values


def _number(mark: str) -> str:
    groups = "|".join(rf"(?:[{gap}]\d{{3}})+" for gap in (_OTHER[mark], " ", "'"))
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}))"
    return rf"[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def _decimal_mark(cells: Cells, valid: dict[str, Any]) -> str:
    """The mark that most cells prove. Thousands are assumed only where some cell proves them."""
    proofs = {mark: (valid[mark] & ~valid[other]).sum() for mark, other in _OTHER.items()}
    mark = "," if proofs[","] > proofs["."] else "."
    doubtful = cells.match(_TWO_WAYS)
    if not doubtful.any():
        return mark
    if settled := mark if proofs[mark] else _mark_of_file(cells.table):
        mark = settled
        grouped = cells.match(f".*[{_OTHER[mark]}].*") & valid[mark]
        if (grouped & ~doubtful).any():
            return mark
        doubtful &= grouped
    cells.refuse(
        doubtful,
        f"is ambiguous between a fraction and thousands: set {spelled('decimal')} to '.' or ','",
    )
    return mark


def _mark_of_file(table: Table) -> str | None:
    """The decimal mark of the other columns, or else the usual one for this separator."""
    cells = [cell.strip() for row in table.preview or () for cell in row]
    fractions = (re.fullmatch(r"[-+]?\d+([.,])\d+(?:[eE][-+]?\d+)?", cell) for cell in cells)
    marks = {found[1] for found in fractions if found and not re.fullmatch(_TWO_WAYS, found[0])}
    if marks == {","}:
        return None if table.separator == "," else ","
    return "." if marks or table.separator != ";" else None
