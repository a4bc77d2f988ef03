"""A PyMC model's log density and gradient as a C function, compiled once for each structure.

`nutpie.compile_pymc_model` fixes the sizes and the data, and spends three seconds in each process
on wrappers that it cannot cache. This wrapper reads them at run time from one block of doubles,
and is kept in PyTensor's own disk cache.
"""

import ctypes
import itertools
import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pytensor
import pytensor.tensor as pt
from numba.core.errors import NumbaError
from pymc.pytensorf import compile as compile_graph

from conjugant.core.arrays import Array
from conjugant.core.base import Gradient
from conjugant.models.pymc.gradient import (
    gradient_of,
    log_jacobian,
    value_shapes,
    value_variables,
    with_gradient,
)
from conjugant.models.pymc.internals import c_function, call_by_address, numba_function
from conjugant.models.pymc.structure import Structure

# nutpie counts a positive error code as a divergence.
_LOG_DENSITY = """
def log_density(size, point, gradient, value, block):
    data = carray(block, int(carray(block, 1, np.float64)[0]), np.float64)
    x, slope = carray(point, size), carray(gradient, size)
{unpacking}
    arguments = {arguments}
    try:
        results = graph(*arguments)
    except Exception:
        return 1
    value[0] = results[0].item()
    j, finite = 0, np.isfinite(value[0])
{copies}
    return 0 if finite else 4
"""
_COPY = """
    for entry in {entries}:
        slope[j] = entry
        finite &= np.isfinite(entry)
        j += 1
"""
_BATCH = """
def batch(function, count, size, points, gradients, values, block):
    for i in range(count):
        point = carray(points, (count, size))[i].ctypes.data
        gradient = carray(gradients, (count, size))[i].ctypes.data
        value = carray(values, count)[i:]
        if call(function, size, point, gradient, value.ctypes.data, block):
            value[0] = -np.inf
    return 0
"""
DOUBLES = "CPointer(float64)"
SIGNATURE = f"int64(uint64, {DOUBLES}, {DOUBLES}, {DOUBLES}, voidptr)"
_MOST_PARAMETERS = 100
"""Each argument slows Numba's compiling, so a model with more keeps its constants in the code."""
_MOST_KEPT = 64
"""Compiled structures held in memory: several for each variant."""
_COMPILED: dict[Hashable, Any] = {}
_COMPILING = threading.RLock()


class CompiledModel:
    """The log density of a continuous model's unconstrained variables, with the Jacobian."""

    def __init__(self, model: Any) -> None:
        log_density, values = model.logp(), value_variables(model)
        # Some operations need their static shapes. Any other fault is raised again below.
        with suppress(TypeError, ValueError, AssertionError, NotImplementedError, NumbaError):
            self._structure = Structure(log_density, values)
            if len(self._structure.parameters) <= _MOST_PARAMETERS:
                self._function = _compiled(self._structure)
                return
        self._structure = Structure(log_density, values, sized=True)
        self._function = _compiled(self._structure)

    def bind(self, shapes: Sequence[tuple[int, ...]]) -> "LogDensity":
        """At the present values of the model's data, for variables of these shapes."""
        return LogDensity(self._function, _pack(shapes, self._structure.arguments()))


_IN_USE: WeakValueDictionary[Hashable, CompiledModel] = WeakValueDictionary()


def compiled_model(model: Any) -> CompiledModel:
    """One for all that use a model at the same time, as its sampler and a search for its mode."""
    key = (*model.basic_RVs, *model.potentials, *model.value_vars)
    found = _IN_USE[key] = _IN_USE.get(key) or CompiledModel(model)
    return found


def compiled_gradient(model: Any, jacobian: bool) -> Gradient:
    """As `gradient`, from the sampler's own code, which is quicker once that is compiled."""
    shapes = value_shapes(model)
    density = compiled_model(model).bind(shapes)
    if jacobian or not any(map(model.rvs_to_transforms.get, model.free_RVs)):
        return density
    added = gradient_of(log_jacobian(model, model.free_RVs), value_variables(model), shapes)

    def declared(points: Array) -> tuple[Array, Array]:
        (values, slopes), (extra, extra_slopes) = density(points), added(points)
        return values - extra, slopes - extra_slopes

    return declared


class LogDensity:
    """A C function with nutpie's signature, and the block that it reads. It is a `Gradient`.

    `inner` is a density whose addresses the block holds, which must live as long.
    """

    def __init__(self, function: Any, block: Array, inner: "LogDensity | None" = None) -> None:
        self.function, self.block, self._inner = function, block, inner

    def __call__(self, points: Array) -> tuple[Array, Array]:
        points = np.ascontiguousarray(points, dtype=np.float64)
        values, gradients = np.empty(len(points)), np.zeros(points.shape)
        addresses = (array.ctypes.data for array in (points, gradients, values, self.block))
        _batch()[1](self.function.address, *points.shape, *addresses)
        return values, gradients


def helper(source: str, name: str, signature: str) -> Any:
    """A C function whose source may `call(address, size, point, gradient, value, block)`."""
    with _COMPILING:
        return c_function(source, name, signature, "", call=call_by_address())


@cache
def _batch() -> tuple[Any, Any]:
    """The compiled loop over points, and a way to call it with plain addresses."""
    signature = f"int64(uint64, int64, int64, {DOUBLES}, {DOUBLES}, {DOUBLES}, uint64)"
    function = helper(_BATCH, "batch", signature)
    return function, ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * 7)(function.address)


def _compiled(structure: Structure) -> Any:
    with _COMPILING:
        function = _COMPILED.pop(structure.key, None) or _compile(structure)
        _COMPILED[structure.key] = function
        if len(_COMPILED) > _MOST_KEPT:
            del _COMPILED[next(iter(_COMPILED))]
        return function


def _compile(structure: Structure) -> Any:
    inputs = [*structure.variables, *structure.parameters]
    outputs = [pt.as_tensor(o) for o in with_gradient(structure.output, structure.variables)]
    # Fast math lets LLVM reorder sums, and it does so differently for code that it has loaded
    # from the cache: the same seed would give other draws.
    with pytensor.config.change_flags(numba__fastmath=False):
        function = compile_graph(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
        graph, key = numba_function(function)
        unpacking, place = [], 1
        for index, variable in enumerate(inputs):
            source = "x" if index < len(structure.variables) else "data"
            unpacking.append(f"    a{index} = {_unpack(source, place, variable)}")
            place += 2 + variable.ndim
        # Numba's `flat` can be empty for an array without axes.
        copies = "".join(
            _COPY.format(entries=f"results[{j}].flat" if v.ndim else f"(results[{j}].item(),)")
            for j, v in enumerate(structure.variables, start=1)
        )
        # Python builds over 30 arguments in a way that Numba cannot read.
        names = (f"a{index}," for index in range(len(inputs)))
        arguments = " + ".join(f"({' '.join(some)})" for some in itertools.batched(names, 30))
        source = _LOG_DENSITY.format(
            unpacking="\n".join(unpacking), arguments=arguments, copies=copies
        )
        return c_function(source, "log_density", SIGNATURE, key, graph=graph)


def _unpack(source: str, place: int, variable: Any) -> str:
    """Code that reads an array, whose start, end and shape stand at `place` in the block."""
    start, end, *shape = (f"int(data[{place + j}])" for j in range(2 + variable.ndim))
    flat = f"{source}[{start}:{end}]"
    if variable.dtype != "float64":
        flat += f".astype(np.{variable.dtype.replace('bool', 'bool_')})"
    return f"{flat}.reshape(({''.join(f'{length}, ' for length in shape)}))"


def _pack(shapes: Sequence[tuple[int, ...]], arguments: Sequence[Array]) -> Array:
    """The block: its length, each variable's and argument's start, end and shape, then values."""
    every = [*shapes, *(argument.shape for argument in arguments)]
    header, end = [], 0
    for index, shape in enumerate(every):
        start = 1 + sum(2 + len(each) for each in every) if index == len(shapes) else end
        end = start + int(np.prod(shape, dtype=int))
        header += [start, end, *shape]
    length = 1 + len(header) + sum(argument.size for argument in arguments)
    return np.concatenate([[length], header, *arguments], axis=None, dtype=np.float64)
