"""Delimited text: charset-normalizer decodes, CleverCSV finds the separator, and Arrow splits."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from conjugant.errors import InputError
from conjugant.reading.options import ReadOptions, spelled
from conjugant.reading.table import PREVIEW_ROWS, Table, find_header, shown

# In order of preference. Left to rank them itself, the detector misreads short files.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(content: bytes, wanted: Collection[str], options: ReadOptions) -> Table:
    content = _as_utf8(content, options.encoding)
    if b"\0" in content[:8]:
        raise InputError(
            f"The file is compressed or binary, or else UTF-16 that needs {spelled('encoding')}."
        )
    separator = options.separator or _separator(content)
    rows, ends = _first_rows(content, separator, PREVIEW_ROWS + (options.header_row or 0))
    header = find_header(rows, wanted, options.header_row)
    names, body = rows[header], memoryview(content)[ends[header] :]
    below = [row for row in rows[header + 1 :] if any(row)]
    if below and all(len(row) == len(names) + 1 for row in below):
        if not any(row[-1] for row in below):  # A separator ends every row but the header.
            names = [*names, ""]
        elif content.startswith(b'"', ends[header]):  # R's row names have no heading.
            names = ["", *names]
    if len(names) == 1:  # pandas writes a missing value as "", to tell it from an empty row.
        body = memoryview(re.sub(rb'(?m)^""(?=\r?$)', b"NA", body))
    cells, labels = _split(body, len(names), separator, header + 2)
    last = [cell.as_py() for column in cells.columns for cell in column[-1:]]
    return Table(names, cells.column, labels, preview=[*below, last], separator=separator)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    try:
        if encoding:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False
        )
        best = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
        return content if best.encoding == "utf_8" and not best.bom else str(best).encode()
    except ValueError:
        raise InputError(
            f"The file is not a workbook, Parquet or {encoding or 'Unicode or Windows-1252'} "
            f"text: if it is text, set {spelled('encoding')}."
        ) from None


def _separator(content: bytes) -> str:
    sample = "\n".join(content[:50_000].decode(errors="ignore").splitlines()[:50])
    present = [mark for mark in ",;\t|" if mark in sample] or [","]
    if len(present) == 1:
        return present[0]
    import clevercsv  # A quarter of a second, so only when there is a choice.

    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=present)
    if dialect is None or not dialect.delimiter:
        raise InputError(f"The file's separator is unclear: set {spelled('separator')}.")
    return str(dialect.delimiter)


def _first_rows(content: bytes, separator: str, count: int) -> tuple[list[list[str]], list[int]]:
    """Rows of any length, and the byte at which each ends."""
    consumed, rows, ends = 0, [], []

    def lines() -> Iterator[str]:
        nonlocal consumed
        for line in io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline=""):
            consumed += len(line.encode())
            yield line

    try:
        for row in islice(csv.reader(lines(), delimiter=separator, skipinitialspace=True), count):
            rows.append(row)
            ends.append(consumed)
    except csv.Error as error:
        raise InputError(f"Row {len(rows) + 1} has an unclosed quote or a huge cell.") from error
    return rows, ends


def _split(body: memoryview, width: int, separator: str, first_row: int) -> tuple[Any, Any]:
    """Every cell as text, and the number of each row. Empty rows are left out."""
    skipped: list[int] = []
    ragged: list[Any] = []

    def on_other_width(row: Any) -> str:
        if row.text.strip(separator + " \t`\x1a"):
            ragged.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    keys = [str(position) for position in range(width)]

    def split(handler: Callable[[Any], str] | None) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body if len(body) else b"\n"),
            # Only the serial reader knows the number of a row of the wrong width.
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=not handler, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )

    try:
        try:
            cells = split(None)
        except pa.ArrowInvalid:
            cells = split(on_other_width)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError("The file has an unclosed quote, or a row of megabytes.") from error
        row = ragged[0]
        raise InputError(
            f"Row {first_row + row.number - 1} ({shown(row.text)}) has {row.actual_columns} cells "
            f"where the header has {width}: mend it, or set {spelled('separator')} or "
            f"{spelled('header_row')}."
        ) from None
    labels = first_row + np.delete(np.arange(len(cells) + len(skipped)), skipped)
    empty = np.arange(len(cells))
    for column in cells.columns:
        empty = empty[pc.equal(pc.utf8_trim_whitespace(column.take(empty)), "").to_numpy()]
    # Arrow lets an unclosed quote swallow the rest of the file.
    swallowed = len(cells) and re.search("[\r\n]", cells[-1][-1].as_py())
    if swallowed and not re.search(rb'"\W*$', body[-1000:]):
        raise InputError(f"Row {labels[-1]} opens a quote that is never closed.")
    # Slices of a table share its memory, where a filter would copy it.
    filled = np.delete(np.arange(len(cells)), empty)
    contiguous = not len(filled) or filled[-1] == len(filled) - 1
    return (cells[: len(filled)] if contiguous else cells.take(filled)), labels[filled]
