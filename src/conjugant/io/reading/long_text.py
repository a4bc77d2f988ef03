"""A shortcut for long, regular text files: Polars parses the numbers while it splits the rows.

It decides nothing. Whatever is irregular is left to the general reader, which can name the row.
"""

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
    texts = pl.col(pl.String)
    if any(frame.select(texts.str.contains("\n", literal=True).any()).to_numpy().flat):
        return None  # There may be a stray quote.
    if frame.to_series(-1).has_nulls():  # Polars pads a short row, so count the separators.
        with path.open("rb") as file:
            pieces = (np.frombuffer(p, np.uint8) for p in iter(lambda: file.read(1 << 18), b""))
            marks = sum(np.count_nonzero(piece == ord(mark)) for piece in pieces)
        inside = frame.select(texts.str.count_matches(mark, literal=True).sum()).to_numpy().sum()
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
