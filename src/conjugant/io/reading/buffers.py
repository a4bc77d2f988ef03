"""Quick work on long columns."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

_LONG = 50_000
"""Shorter columns do not repay the starting of threads."""


def side_by_side[T, R](work: Callable[[T], R], items: Iterable[T], rows: int) -> list[R]:
    """`work` on each item, in threads if rows are many: Arrow and NumPy free Python's lock."""
    if rows < _LONG:
        return [*map(work, items)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return [*pool.map(work, items)]


def may_hold(texts: Any, byte: bytes) -> bool:
    """Whether the memory of an array of texts has this byte: far quicker than asking each cell."""
    chunks = texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
    return any(byte in chunk.buffers()[-1].to_pybytes() for chunk in chunks)


def arrow_file(content: bytes | memoryview) -> Any:
    """A copy for Arrow to own. If its threads free Python's bytes at exit, the process aborts."""
    copy = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(copy).write(content)
    return pa.BufferReader(copy)
