"""Compile a fast form for nutpie once, for every data set and every size.

`nutpie.compile_pymc_model` fixes the number of weights, and spends three seconds in each process
on C wrappers that it cannot cache. This wrapper reads all sizes at run time and is kept in
PyTensor's own disk cache.
"""

import ctypes
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pytensor
from filelock import FileLock
from pymc.pytensorf import compile as compile_graph
from pytensor.link.numba.cache import (
    CACHED_SRC_FUNCTIONS,
    NUMBA_CACHE_PATH,
    compile_numba_function_src,
)

from conjugant.core.arrays import Array

# The error codes are nutpie's: positive ones count as a divergence.
_LOG_DENSITY = """
def log_density(size, position, gradient, value, memory):
    data = carray(memory, int(carray(memory, 1, np.float64)[0]), np.float64)
    try:
        logp, grad = graph(carray(position, size), {arguments})
    except Exception:
        return 1
    value[0] = logp[()]
    total = logp[()]
    for j in range(size):
        gradient[j] = grad[j]
        total += grad[j]
    return 0 if np.isfinite(total) else 4
"""
_COPY = """
def copy(size, expanded, position, stored, memory):
    for j in range(size):
        stored[j] = position[j]
    return 0
"""
_DOUBLES = "CPointer(float64)"
_COMPILING = threading.Lock()


@dataclass(frozen=True)
class Compiled:
    """C functions that nutpie calls, and the model's data variables in the order they read them."""

    log_density: Any
    copy: Any
    inputs: tuple[str, ...]

    def pack(self, values: Mapping[str, Any]) -> Array:
        """One block: its length, (start, end, rows, columns) for each input, then their values."""
        arrays = [np.array(values[name], dtype=np.float64, ndmin=2) for name in self.inputs]
        edges = np.cumsum([1 + 4 * len(arrays), *(array.size for array in arrays)])
        header = [(edges[j], edges[j + 1], *array.shape) for j, array in enumerate(arrays)]
        return np.concatenate([edges[-1:], np.ravel(header), *map(np.ravel, arrays)], dtype=float)

    def evaluate(self, memory: Array, position: Array) -> tuple[float, Array]:
        """The log density and its gradient, from the very code that the sampler runs."""
        position, gradient = np.array(position, dtype=np.float64), np.zeros(len(position))
        value = np.full(1, -np.inf)
        doubles = ctypes.POINTER(ctypes.c_double)
        pointers = (array.ctypes.data_as(doubles) for array in (position, gradient, value))
        self.log_density.ctypes(len(position), *pointers, memory.ctypes.data)
        return float(value[0]), gradient


def compiled(build: Callable[[], Any]) -> Compiled:
    """`build` makes a PyMC model of one vector, whose data are all `pm.Data` of doubles."""
    with _COMPILING:
        return _compile(build)


@cache
def _compile(build: Callable[[], Any]) -> Compiled:
    # Numba does not guard its cache's index files against other processes.
    with FileLock(NUMBA_CACHE_PATH / "conjugant.lock"):
        model = build()
        (position,) = model.value_vars
        logp = model.logp()
        function = compile_graph([position], [logp, pytensor.grad(logp, position)], mode="NUMBA")
        graph, shared = function.vm.jit_fn, function.get_shared()
        source = _LOG_DENSITY.format(
            arguments=", ".join(_unpack(j, data.ndim) for j, data in enumerate(shared))
        )
        signature = f"int64(uint64, {_DOUBLES}, {_DOUBLES}, {_DOUBLES}, voidptr)"
        key = CACHED_SRC_FUNCTIONS.get(graph.py_func)
        return Compiled(
            _c_function(source, "log_density", signature, key, graph=graph),
            _c_function(
                _COPY, "copy", f"int64(uint64, uint64, {_DOUBLES}, {_DOUBLES}, voidptr)", ""
            ),
            tuple(data.name for data in shared),
        )


def _unpack(index: int, axes: int) -> str:
    start, end, rows, columns = (f"int(data[{1 + 4 * index + j}])" for j in range(4))
    return f"data[{start}:{end}]" + (".reshape(())", "", f".reshape(({rows}, {columns}))")[axes]


def _c_function(source: str, name: str, signature: str, key: str | None, **names: Any) -> Any:
    """`key` identifies whatever `names` compute; None means that they cannot be cached."""
    digest = None if key is None else sha256((key + source + signature).encode()).hexdigest()
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, **names}
    function = compile_numba_function_src(source, name, scope, cache_key=digest)
    return numba.cfunc(signature, cache=key is not None and pytensor.config.numba__cache)(function)
