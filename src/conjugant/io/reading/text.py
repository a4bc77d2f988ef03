"""Delimited text: chardet names the encoding, CleverCSV the separator, and Arrow splits."""

import csv
import io
import re
from codecs import BOM_BE, BOM_LE, BOM_UTF32_BE
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import arrow_file, may_hold
from conjugant.io.reading.header import PREVIEW_ROWS, find_header, named_columns
from conjugant.io.reading.options import ReadOptions, spelled
from conjugant.io.reading.table import RawTable, shown

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
_CODE_PAGES = [*(f"cp{page}" for page in (*range(1250, 1258), 850, 949)), "iso8859-2", "mac-roman"]
_ODDS = dict.fromkeys(_UNICODE, 2.0) | {"cp1252": 2.0, "cp1257": 0.2}
"""Prior odds, by how common such files are. In a few labels, several code pages fit about alike."""
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{3,}|[A-Za-z]?[\xc0-\xff][A-Za-z\x80-\xff]?")
"""Shorter ones without a letter from À up are signs and units, such as £ or µg."""
_BLOCK = 1 << 21
_LONG = 1 << 23
"""Bytes from which a file repays the import of Polars."""


def read_text(content: bytes, wanted: Collection[str], options: ReadOptions) -> RawTable:
    return _table(_as_utf8(content, options.encoding), wanted, options)[0]


def read_long_text(path: Path, wanted: Collection[str], options: ReadOptions) -> RawTable | None:
    """The table, if the file is long, regular UTF-8 with decimal points; otherwise None."""
    if path.stat().st_size < _LONG or options.encoding or options.decimal == ",":
        return None
    with path.open("rb") as file, suppress(InputError, UnicodeError):
        lines = islice(iter(lambda: file.readline(_LONG >> 6), b""), 2 * PREVIEW_ROWS)
        head = b"".join(lines).decode("utf-8-sig").encode()
        top, start = _table(head, wanted, options)
        if top.decimal_mark == "." and str(top.separator).encode() in head[start:]:
            from conjugant.io.reading.long_text import read_whole

            return read_whole(path, top, head[:start])
    return None


def _table(content: bytes, wanted: Collection[str], options: ReadOptions) -> tuple[RawTable, int]:
    """The table in UTF-8 text, and the byte at which its header ends."""
    separator = options.separator or _separator(content, wanted)
    rows, ends = _first_rows(content, separator, PREVIEW_ROWS + (options.header_row or 0))
    header = find_header(rows, wanted, options.header_row)
    names, body = rows[header], memoryview(content)[ends[header] :]
    if any("\0" in name for name in names):
        raise InputError(
            f"The column names are not text: unpack the file, or set {spelled('encoding')}."
        )
    if not (options.separator or named_columns(names, wanted)) and any(
        len(named_columns(" ".join(row).replace('"', " ").split(), wanted)) >= max(1, len(row))
        for row in rows
    ):
        table, _ = _table(_with_tabs(content), wanted, replace(options, separator="\t"))
        return table, len(content)  # No byte of the file's own.
    below = [row for row in rows[header + 1 :] if any(row)]
    if below and all(len(row) == len(names) + 1 for row in below):
        if not any(row[-1] for row in below):  # A separator ends every row but the header.
            names = [*names, ""]
        elif content.startswith(b'"', ends[header]) or (  # Row names have no heading.
            separator == "\t" and below[0][0] in "01" and all(r[0].isdigit() for r in below)
        ):
            names = ["", *names]
    if len(names) == 1:  # pandas writes a missing value as "", to tell it from an empty row.
        body = memoryview(re.sub(rb'(?m)^""(?=\r?$)', b"NA", body))
    quoted = content.find(b'"', ends[header]) >= 0
    cells, labels = _split(body, len(names), separator, header + 2, quoted=quoted)
    if quoted:
        _refuse_swallowed_rows(cells, labels, body, separator)
    cells, labels = _without_empty_rows(cells, labels)
    return RawTable(names, cells.column, labels, preview=below, separator=separator), ends[header]


def _with_tabs(content: bytes) -> bytes:
    """Columns that are lined up with spaces, separated by tabs instead."""
    lines = (line.expandtabs(1).strip() for line in io.StringIO(content.decode(), newline=None))
    rows, tabbed = csv.reader(lines, delimiter=" ", skipinitialspace=True), io.StringIO()
    try:
        quoting: Any = csv.QUOTE_ALL if b'"' in content else csv.QUOTE_MINIMAL
        csv.writer(tabbed, delimiter="\t", quoting=quoting).writerows(rows)
    except csv.Error as error:
        raise InputError(f"Row {rows.line_num} has an unclosed quote or a huge cell.") from error
    return tabbed.getvalue().encode()


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Unicode is read, and Windows-1252 unless the likeliest code page gives other letters."""
    if not encoding and content.isascii():
        return content
    found = encoding or _likeliest_encoding(content)
    with suppress(UnicodeError):
        text = content.decode(found).removeprefix("\ufeff")
        if encoding or found in _UNICODE or text == content.decode("cp1252"):
            return text.encode()
    guess = f", perhaps to {found}" * (not encoding and found not in _UNICODE)
    raise InputError(
        f"The file is not {encoding or 'Unicode, nor clearly Western (cp1252)'} text: "
        f"set {spelled('encoding')}{guess}, or save it as UTF-8."
    )


def _likeliest_encoding(content: bytes) -> str:
    """By the words that are not ASCII, since a table's digits and English would drown them."""
    import chardet

    lines = b"".join(islice((line for line in io.BytesIO(content) if not line.isascii()), 10_000))
    words = b" ".join(word for word in dict.fromkeys(_WORD.findall(lines)) if not word.isascii())
    found = chardet.detect_all(
        content[:4] if content.startswith((BOM_BE, BOM_LE, BOM_UTF32_BE)) else words,
        ignore_threshold=True,
        include_encodings=_UNICODE + _CODE_PAGES,
        empty_input_encoding="cp1252",
        compat_names=False,
    )
    best = max(found, key=lambda one: one["confidence"] * _ODDS.get(str(one["encoding"]), 1))
    return best["encoding"] or "utf-8"


def _separator(content: bytes, wanted: Collection[str]) -> str:
    sample = "\n".join(content[:50_000].decode(errors="ignore").splitlines()[:50])
    present = [mark for mark in ",;\t|" if mark in sample] or [","]
    alone = len(wanted) == 1 and named_columns(sample.splitlines()[:1], wanted)
    if alone and present == [","] and re.fullmatch(r"[^,\n]+(\n[-+\d., ]*)+", sample):
        return ";"  # One column of new rows, with decimal commas.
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


def _split(
    body: memoryview, width: int, separator: str, first_row: int, *, quoted: bool
) -> tuple[Any, Any]:
    """Every cell as text, and the number of each row."""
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
        threads = not handler and len(body) > _BLOCK
        return pyarrow.csv.read_csv(
            arrow_file(body if len(body) else b"\n"),
            # Only the serial reader knows the number of a row of the wrong width.
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=threads, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,  # It costs a second pass.
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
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
    labels = np.arange(first_row, first_row + len(cells) + len(skipped))
    return cells, np.delete(labels, skipped) if skipped else labels


def _refuse_swallowed_rows(cells: Any, labels: Any, body: memoryview, separator: str) -> None:
    """Refuse a stray quote, which makes one cell of every row up to the next quote."""
    last = cells[-1][-1].as_py() if len(cells) else ""
    if re.search("[\r\n]", last) and not re.search(rb'"\W*$', body[-1000:]):
        raise InputError(f"Row {labels[-1]} opens a quote that is never closed.")
    # Unlike a note of several lines, rows have just enough separators, and numbers after them.
    figure = re.compile(rf"{re.escape(separator)}-?\d|\n-?\d[\d.,]*{re.escape(separator)}\S")
    for column in (column for column in cells.columns if may_hold(column, b"\n")):
        breaks = pc.count_substring(column, "\n").to_numpy()
        marks = pc.count_substring(column, separator).to_numpy()
        for row in np.flatnonzero((breaks > 0) & (marks == breaks * (cells.num_columns - 1))):
            if figure.search(text := column[row].as_py()):
                raise InputError(
                    f"Row {labels[row]} opens a quote that takes in the rows below it "
                    f"({shown(text)}): remove the quote."
                )


def _without_empty_rows(cells: Any, labels: Any) -> tuple[Any, Any]:
    empty = np.ones(len(cells), bool)
    for column in cells.columns:
        empty &= pc.utf8_is_space(column).to_numpy() | (pc.binary_length(column).to_numpy() == 0)
        if not empty.any():
            return cells, labels
    first = int(empty.argmax())
    if empty[first:].all():  # A slice shares the table's memory, where a filter copies it.
        return cells[:first], labels[:first]
    return cells.filter(~empty), labels[~empty]
