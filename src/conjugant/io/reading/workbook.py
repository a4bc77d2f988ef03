"""Spreadsheets, read by calamine. A formula's saved value is used; nothing is calculated."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from conjugant.core import limits
from conjugant.core.errors import InputError
from conjugant.io.reading.frames import as_cells, as_text
from conjugant.io.reading.header import PREVIEW_ROWS, find_header, named_columns
from conjugant.io.reading.options import ReadOptions, spelled
from conjugant.io.reading.table import RawTable, listed, shown


def read_workbook(content: bytes, wanted: Collection[str], options: ReadOptions) -> RawTable:
    try:
        _refuse_oversized(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        rows = _choose_sheet(book, wanted, options).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The workbook cannot be opened ({error}): unpack any other zip file."
        ) from None
    top = _texts(rows[: PREVIEW_ROWS + (options.header_row or 0)])
    header = find_header(top, wanted, options.header_row)
    filled = [n for n in range(header + 1, len(rows)) if any(map(_is_filled, rows[n]))]

    def cells(position: int) -> Any:
        values = (rows[n][position] for n in filled)
        return as_cells([None if value == "" else value for value in values], options.decimal)

    # True numbers say nothing of the decimal mark that the text cells use.
    preview = [[cell for cell in rows[n] if isinstance(cell, str)] for n in filled[:PREVIEW_ROWS]]
    return RawTable(top[header], cells, [n + 1 for n in filled], preview=preview)


def _choose_sheet(book: Any, wanted: Collection[str], options: ReadOptions) -> Any:
    """The sheet that was asked for, or else the only one with the formula's columns."""
    if options.sheet is not None:
        if options.sheet not in book.sheet_names:
            there = listed([shown(name) for name in book.sheet_names])
            raise InputError(f"There is no sheet {shown(options.sheet)}; the sheets are {there}.")
        return book.get_sheet_by_name(options.sheet, load_merged_cells=False)

    def score(sheet: Any) -> int:
        top = _texts(sheet.to_python(nrows=PREVIEW_ROWS))
        return max((len(named_columns(row, wanted)) for row in top), default=-1)

    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    found = [score(sheet) for sheet in sheets] if len(sheets) > 1 else [0]
    best = [sheet for sheet, count in zip(sheets, found, strict=True) if count == max(found)]
    if len(best) > 1 and max(found) > 0:
        rivals = listed([shown(sheet.name) for sheet in best])
        raise InputError(f"The sheets {rivals} all have these columns: set {spelled('sheet')}.")
    return best[0]


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[as_text(cell) for cell in row] for row in rows]


def _refuse_oversized(content: bytes) -> None:
    """Refuse a sheet that declares too large a rectangle, all of which calamine allocates."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.FILE_BYTES.enforce(sum(p.file_size for p in archive.infolist()), "The workbook")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((c - 64) * 26**power for power, c in enumerate(corner[1][::-1]))
                limits.SHEET_CELLS.enforce(width * int(corner[2]), "The workbook")
