"""Open whatever the user gave as a `RawTable`. A file's format is told by its first bytes."""

import io
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conjugant.core import limits
from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import arrow_file
from conjugant.io.reading.frames import is_frame, read_frame, read_parquet
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.table import RawTable
from conjugant.io.reading.text import read_text
from conjugant.io.reading.workbook import read_workbook

_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
            content = _contents(getattr(sys.stdin, "buffer", sys.stdin) if name else source)
        else:
            path = Path(name).expanduser()
            with path.open("rb") as file:
                if file.seekable() and file.peek(4).startswith(_PARQUET):
                    return read_parquet(path)  # Only the columns in use are loaded.
                limits.FILE_BYTES.enforce(path.stat().st_size, "The file")
                content = path.read_bytes() if path.is_file() else _contents(file)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name or 'the file'!r}: {cause}.") from None
    if content.startswith(_PARQUET) and content.endswith(_PARQUET):
        return read_parquet(arrow_file(content))
    return (read_workbook if content.startswith(_WORKBOOKS) else read_text)(
        content, wanted, options
    )


def _contents(stream: Any) -> bytes:
    """A stream's bytes, read in pieces because a pipe does not tell its size."""
    gathered = io.BytesIO()
    while piece := stream.read(1 << 22):
        gathered.write(piece.encode() if isinstance(piece, str) else piece)
        limits.FILE_BYTES.enforce(gathered.tell(), "The input")
    return gathered.getvalue()
