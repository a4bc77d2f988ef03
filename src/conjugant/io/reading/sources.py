"""Open whatever the user gave as a `RawTable`. A file's format is told by its first bytes."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conjugant.core import limits
from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import arrow_file
from conjugant.io.reading.frames import is_frame, read_frame, read_parquet, read_stata
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.table import RawTable
from conjugant.io.reading.text import read_long_text, read_text
from conjugant.io.reading.workbook import read_workbook
from conjugant.io.streams import contents

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "Parquet": rb"PAR1[^\w ,;|]",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@|(?s:.{40})ASCII SPSS PORT",
    "JSON": rb'\[?\s*\{\s*"',
    "pickle": rb"\x80[\x02-\x05]",
    "R": rb"RD[ABX][23]\n|X\n\0\0\0|A\n[23]\n\d{6}\n",
    "SAS": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "MATLAB": rb"MATLAB \d.\d MAT",
    "HDF5 or netCDF": rb"\x89HDF|CDF[\x01\x02\x05]",
    "Feather": rb"ARROW1\0",
    "SQLite": rb"SQLite format 3",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
}
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


def is_table(source: Any) -> bool:
    return is_frame(source) or path_of(source) is not None or hasattr(source, "read")


def path_of(source: Any) -> str | None:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def open_table(source: Any, wanted: Collection[str], options: ReadOptions) -> RawTable:
    """The table in `source`. `wanted` holds loosely spelled names that its header should have."""
    if is_frame(source):
        return read_frame(source)
    if not is_table(source):
        raise InputError(
            f"The data must be a path or a data frame, not {type(source).__name__}; "
            "for arrays, use conjugant.Data."
        )
    name = path_of(source)
    try:
        if name is None or name == "-":
            content = contents(getattr(sys.stdin, "buffer", sys.stdin) if name else source)
        else:
            path = Path(name).expanduser()
            with path.open("rb") as file:
                kind = _format(file.peek(32)) if path.is_file() else None
                if kind == "Parquet":
                    return read_parquet(path)  # Only the columns in use are loaded.
                limits.FILE_BYTES.enforce(path.stat().st_size, "The file")
                if kind == "text" and (table := read_long_text(path, wanted, options)):
                    return table
                content = path.read_bytes() if kind else contents(file)
        if unpack := _UNPACKERS.get(_format(content)):
            content = contents(unpack(io.BytesIO(content)))
    except (OSError, UnicodeError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name or 'the file'!r}: {cause}.") from None
    match _format(content):
        case "text":
            return read_text(content, wanted, options)
        case "workbook":
            return read_workbook(content, wanted, options)
        case "Parquet":
            return read_parquet(arrow_file(content))
        case "Stata":
            return read_stata(content)
        case other:
            raise InputError(
                f"The file is in {other} format, which is not read: save it as CSV or Parquet."
            )


def _format(content: bytes) -> str:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, content)), "text")
