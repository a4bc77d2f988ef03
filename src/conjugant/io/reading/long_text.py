"""A shortcut for long, regular text files: Polars parses the numbers while it splits the rows.

It decides nothing. Whatever is irregular is left to the general reader, which can name the row.
"""

import mmap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.io.reading.numbers import plain_numbers
from conjugant.io.reading.table import RawTable


def read_whole(path: Path, top: RawTable, above: bytes) -> RawTable | None:
    """The table that begins as `top` does, after the lines `above`; None if it is irregular."""
    width, mark = len(top.names), str(top.separator)
    samples = (texts.filter(pc.not_equal(texts, "")) for texts in map(top.cells, range(width)))
    numeric = [
        str(j) for j, s in enumerate(samples) if len(s) and plain_numbers(s, ".") is not None
    ]

    def split(numbers: Sequence[str], columns: list[int] | None = None) -> pl.DataFrame:
        schema = {str(j): pl.Float64 if str(j) in numbers else pl.String for j in range(width)}
        rows: dict[str, Any] = {"has_header": False, "skip_lines": above.count(b"\n")}
        with path.open("rb") as file:  # Polars would take a name for a pattern.
            return pl.read_csv(file, separator=mark, schema=schema, columns=columns, **rows)

    try:
        frame = split(numeric) if numeric else pl.DataFrame()
    except pl.exceptions.PolarsError:
        return None
    while len(frame) and all(cell is None for cell in frame.row(-1)):
        frame = frame[:-1]
    if not len(frame) or frame.select(pl.all_horizontal(pl.col(numeric).is_null()).any()).item():
        return None  # There may be an empty row.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        quoted = frame.drop(numeric) if content.find(b'"', len(above)) >= 0 else ()
        if any(texts.str.contains("\n", literal=True).any() for texts in quoted):
            return None  # There may be a stray quote.
        if frame.to_series(-1).has_nulls():  # Polars pads a short row, so count the separators.
            pieces = (content[k : k + 2**18] for k in range(0, len(content), 2**18))
            marks = sum(np.count_nonzero(np.frombuffer(p, np.uint8) == ord(mark)) for p in pieces)
            inside = sum(texts.str.count_matches(mark, literal=True).sum() for texts in quoted)
            if marks != above.count(mark.encode()) + len(frame) * (width - 1) + inside:
                return None

    def cells(series: pl.Series) -> Any:
        return pa.chunked_array(series[: len(frame)])  # Its chunks, without a copy.

    return replace(
        top,
        cells=lambda j: cells(frame.to_series(j)),
        texts=lambda name: cells(split((), [top.names.index(name)]).to_series()),
        labels=range(top.labels[0], top.labels[0] + len(frame)),
    )
