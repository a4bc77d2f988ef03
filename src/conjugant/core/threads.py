"""Keep NumPy's BLAS threads from competing with SciPy's.

Each wheel brings its own OpenBLAS, whose threads spin for a while after a call. Work that passes
from one library to the other then runs up to ten times slower than with SciPy's threads alone.
"""

import threading
from contextlib import ContextDecorator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np


@cache
def _numpy_blas() -> list[Any]:
    """Empty if NumPy shares its BLAS with SciPy, as it does from conda."""
    from threadpoolctl import ThreadpoolController

    home = Path(np.__file__).resolve().parent
    bundled = home.with_suffix(".libs"), home / ".dylibs"
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if Path(library.filepath).resolve().parent in bundled]


class _SerialNumPy(ContextDecorator):
    """The limit holds for the whole process, so the last call to end restores the user's."""

    def __init__(self) -> None:
        self._lock, self._calls, self._before = threading.RLock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._before = [library.get_num_threads() for library in _numpy_blas()]
                for library in _numpy_blas():
                    library.set_num_threads(1)
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                for library, threads in zip(_numpy_blas(), self._before, strict=True):
                    library.set_num_threads(threads)


serial_numpy = _SerialNumPy()
