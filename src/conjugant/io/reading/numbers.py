"""Numbers written as text, each read as the nearest double."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.arrays import Array
from conjugant.io.reading.buffers import may_hold
from conjugant.io.reading.cells import Cells
from conjugant.io.reading.options import spelled
from conjugant.io.reading.table import TWO_WAYS

_OTHER = {".": ",", ",": "."}


def plain_numbers(
    cells: Cells, decimal: str | None, clean: Callable[[Cells], Cells]
) -> Array | None:
    """Parse numbers quickly, if they are ungrouped and keep to the file's decimal mark."""
    mark = decimal or cells.table.decimal_mark
    tidy_so_far = True

    def doubles(texts: Any) -> Any:
        nonlocal tidy_so_far
        if tidy_so_far:
            with suppress(pa.ArrowInvalid):
                return _cast(texts, mark)
            tidy_so_far = False
        return _cast(clean(replace(cells, array=texts)).array, mark)

    values, filled = np.empty(len(cells.array)), 0
    try:
        for chunk in filter(len, cells.array.chunks):
            if not filled and len(chunk) > 200:  # A cast is slow to fail: let a few cells fail.
                doubles(chunk[:20])
            values[filled : filled + len(chunk)] = doubles(chunk).to_numpy(zero_copy_only=False)
            filled += len(chunk)
    except pa.ArrowInvalid:
        return None
    return values


def _cast(texts: Any, mark: str | None) -> Any:
    """The texts as doubles. Arrow takes only a decimal point, so the marks are swapped first."""
    if mark != ".":
        *layout, letters = texts.buffers()
        swapped = letters.to_pybytes().translate(bytes.maketrans(b".,", b",." if mark else b",,"))
        buffers = [*layout, pa.py_buffer(swapped)]
        texts = pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
    return texts.cast(pa.float64())


def parse_numbers(cells: Cells, decimal: str | None) -> Array:
    """The value of each text, and NaN where it is not a number."""
    texts = cells.array
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring(texts, "\u2212", "-")
        texts = pc.replace_substring_regex(texts, "[\u00a0\u202f\u2009\u2019]", " ")
    cells = replace(cells, array=texts)
    valid = {mark: cells.match(_number(mark)) for mark in _OTHER}
    mark = decimal or _decimal_mark(cells, valid)
    bare = pc.if_else(valid[mark], texts, None)
    for old, new in ((_OTHER[mark], ""), (" ", ""), ("'", ""), (",", ".")):
        if may_hold(bare, old.encode()):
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
    doubtful = cells.match(TWO_WAYS)
    if not doubtful.any():
        return mark
    if settled := mark if proofs[mark] else cells.table.decimal_mark:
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
