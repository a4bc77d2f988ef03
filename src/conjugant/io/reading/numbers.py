"""Numbers written as text, each read as the nearest double."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.arrays import Array
from conjugant.io.reading.buffers import may_hold
from conjugant.io.reading.cells import Cells, Style
from conjugant.io.reading.options import spelled
from conjugant.io.reading.table import TWO_WAYS

_OTHER = {".": ",", ",": "."}
_AMOUNT = (
    r"^(?P<minus>[-+]?)(?P<before>[A-Z]{0,3}\p{Sc}|%|) ?"
    r"(?P<digits>[-+]?[.,]?\d[\d.,' ]*?) ?(?P<after>\p{Sc}|%|)$"
)


def plain_numbers(texts: Any, mark: str | None) -> Array | None:
    """Parse numbers quickly, if they are ungrouped and have this decimal mark, or none."""

    def with_points(chunk: Any) -> Any:
        *layout, letters = chunk.buffers()
        swapped = letters.to_pybytes().translate(bytes.maketrans(b".,", b",." if mark else b",,"))
        buffers = [*layout, pa.py_buffer(swapped)]
        return pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)

    if mark != ".":
        texts = pa.chunked_array(map(with_points, filter(len, texts.chunks)), texts.type)
    with suppress(pa.ArrowInvalid):
        values: Array = texts.cast(pa.float64()).to_numpy()
        return values
    return None


def parse_numbers(cells: Cells, decimal: str | None, style: Style) -> Array:
    """The value of each text, and NaN where it is not a number."""
    texts = cells.array
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring(texts, "\u2212", "-")
        texts = pc.replace_substring_regex(texts, "[\u00a0\u202f\u2009\u2019]", " ")
    cells, usual = replace(cells, array=texts), style.decimal
    if style.sign != "" and cells.match(r".*[%\p{Sc}].*").any():
        minus, before, digits, after = pc.extract_regex(texts, _AMOUNT).flatten()
        nothing = pa.scalar("", texts.type)
        signs = pc.binary_join_element_wise(before, after, nothing).drop_null().unique().to_pylist()
        if len(signs) == 1 and style.sign in (None, signs[0]):
            style.sign = signs[0]
            bare = pc.binary_join_element_wise(minus, digits, nothing)
            cells = replace(cells, array=pc.coalesce(bare, texts))
            if signs[0] != "%" and signs[0] in before.unique().to_pylist():  # $1,300 is thousands.
                usual = usual or cells.table.decimal_mark
    valid = {mark: cells.match(_number(mark)) for mark in _OTHER}
    mark = decimal or _decimal_mark(cells, valid, usual)
    bare = pc.if_else(valid[mark], cells.array, None)
    if may_hold(bare, b".") or may_hold(bare, b","):
        style.decimal = mark
    for old, new in ((_OTHER[mark], ""), (" ", ""), ("'", ""), (",", ".")):
        if may_hold(bare, old.encode()):
            bare = pc.replace_substring(bare, old, new)
    values: Array = bare.cast(pa.float64()).to_numpy()
    return values


def _number(mark: str) -> str:
    groups = "|".join(rf"(?:[{gap}]\d{{3}})+" for gap in (_OTHER[mark], " ", "'"))
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}))"
    return rf"[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def _decimal_mark(cells: Cells, valid: dict[str, Any], usual: str | None) -> str:
    """The usual mark unless another is proved. Else thousands need a cell that proves them."""
    proofs = {mark: (valid[mark] & ~valid[other]).sum() for mark, other in _OTHER.items()}
    proven = max(proofs, key=proofs.__getitem__) if any(proofs.values()) else None
    if usual and (proven or cells.table.proven_mark) in (None, usual):
        return usual
    mark, doubtful = proven or cells.table.decimal_mark, cells.match(TWO_WAYS)
    if mark and not usual and doubtful.any():
        grouped = cells.match(f".*[{_OTHER[mark]}].*") & valid[mark]
        doubtful = doubtful & grouped & ~(grouped & ~doubtful).any()
    cells.refuse(
        doubtful,
        f"is ambiguous between a fraction and thousands: set {spelled('decimal')} to '.' or ','",
    )
    return mark or "."
