"""Sources that can be read only once, kept for several readers."""

import io
import sys
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from conjugant.core import limits


def rereadable(source: Any) -> Callable[[], Any]:
    """What gives `source` afresh each time. Standard input, a pipe or an open file is read now."""
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    elif isinstance(source, str | PathLike) and Path(source).is_fifo():
        with Path(source).open("rb") as pipe:
            return rereadable(pipe)
    if not callable(getattr(source, "read", None)):
        return lambda: source
    content = contents(source)
    return lambda: io.BytesIO(content)


def contents(stream: Any) -> bytes:
    """A stream's bytes, read in pieces because a pipe does not tell its size."""
    gathered = io.BytesIO()
    while piece := stream.read(1 << 22):
        gathered.write(piece.encode() if isinstance(piece, str) else piece)
        limits.FILE_BYTES.enforce(gathered.tell(), "The input")
    return gathered.getvalue()
