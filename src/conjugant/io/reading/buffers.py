"""Bytes in Arrow's memory."""

from typing import Any

import pyarrow as pa


def may_hold(texts: Any, byte: bytes) -> bool:
    """Whether the memory of an array of texts has this byte: far quicker than asking each cell."""
    chunks = texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
    return any(byte in chunk.buffers()[-1].to_pybytes() for chunk in chunks)


def arrow_file(content: bytes | memoryview) -> Any:
    """A copy for Arrow to own. If its threads free Python's bytes at exit, the process aborts."""
    copy = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(copy).write(content)
    return pa.BufferReader(copy)
