"""What double precision can do to a model's log density, found by following its graph."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors
from pytensor.sparse.type import SparseTensorType

from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import FAILURES

_NUDGE = 2.0**-43
_SATURATING = {
    *("Exp", "Exp2", "Expm1", "Log1mexp", "Sigmoid", "Softplus", "Softmax", "Tanh", "Erf", "Erfc")
}
_TAIL_AREAS = {"GammaInc", "GammaIncC", "BetaInc"}
_LARGEST = 1e290


class Rounding:
    """A running error analysis: sizes are in units of one rounding of a number of size one."""

    def __init__(self, function: Any, variables: int) -> None:
        """`function` takes this many `variables`, and its first output is the log joint."""
        self._function = function
        graph = function.maker.fgraph
        self._total = graph.outputs[0]
        needed = set(ancestors([self._total]))
        self._inputs = graph.inputs
        self._constants = {v: v.data for v in needed if hasattr(v, "data")}
        single = any(map(_came_as_single, self._constants.values())) or any(
            _came_as_single(cell.value) for cell in function.input_storage[variables:]
        )
        self.precision = float(np.finfo(np.float32).eps) if single else EPS
        """The precision of the coarsest data, in which the user's own algebra may have run."""

    def magnitude(self, arguments: list[Any], *, expanded: bool = False) -> float:
        """The size of what cancels in the log joint.

        With `expanded`, as if each square were multiplied out first, which is what formulas in
        X'X and y'y do.
        """
        values, nodes = self._run(arguments)
        sizes: dict[Any, Array] = {}

        def size_of(variable: Any) -> Array:
            if variable not in sizes:
                sizes[variable] = np.nan_to_num(np.abs(values[variable]), posinf=0)
            return sizes[variable]

        for node in nodes:
            if _kind(node) == "IfElse":
                taken = zip(node.outputs, _branch(node, values), strict=True)
                sizes |= {output: size_of(given) for output, given in taken if _is_float(given)}
                continue
            inputs = [values[variable] for variable in node.inputs]
            rounded = [i for i, variable in enumerate(node.inputs) if _is_float(variable)]
            for k, output in enumerate(node.outputs):
                if not _is_float(output):
                    continue
                value = values[output]
                size = np.abs(value) * (float(np.finfo(output.dtype).eps) / EPS)
                for i in rounded:
                    size = size + _passed_on(node, inputs, i, size_of(node.inputs[i]), k, value)
                if expanded and _is_square(node, inputs):
                    size = size + size_of(node.inputs[0]) ** 2
                sizes[output] = np.where(np.isfinite(value), size, 0)
        return float(np.nan_to_num(size_of(self._total), nan=np.inf, posinf=np.inf))

    def saturated(self, arguments: list[Any]) -> float:
        """How many values rounded to a limit. Infinite if any is near the end of the range."""
        try:
            values, nodes = self._run(arguments)
        except FAILURES:
            return np.inf
        count = 0
        for node in nodes:
            if _kind(node) == "IfElse" or not node.inputs:
                continue
            if not _is_float(node.outputs[0]) or not _is_float(node.inputs[0]):
                continue
            given, result, kind = values[node.inputs[0]], values[node.outputs[0]], _kind(node)
            if not np.isfinite(given).all():
                continue
            size = np.abs(result)
            lost = np.any(np.abs(given) > np.sqrt(_LARGEST))
            lost |= np.any((size > 0) & (size < 1 / _LARGEST))
            if kind in _SATURATING:
                far = (np.ptp(given) if kind == "Softmax" else np.abs(given)) > 5
                lost |= np.any(far & ((size == np.inf) | (size < 1 / _LARGEST)))
                count += np.sum(far & np.isin(size, (1, 2)))
            elif kind == "Pow":
                lost |= np.any((given > 0) & ((size > _LARGEST) | (size == 0)))
            elif kind == "Add":
                count += _swamped(node, values)
            elif kind in _TAIL_AREAS:
                inside = np.abs(values[node.inputs[-1]] - 0.5) != 0.5
                lost |= np.any(inside & (result < 1 / _LARGEST))
                count += np.sum(inside & (result == 1))
            elif kind == "Cholesky" and not np.isfinite(result).all():
                roots = np.linalg.eigvalsh(given)
                lost |= np.all(roots[..., 0] > -1e-10 * roots[..., -1])
            if lost:
                return np.inf
        return float(count)

    def _run(self, arguments: list[Any]) -> tuple[dict[Any, Any], list[Any]]:
        """Every value that the log joint needs here, and the nodes that made them, in order."""
        stored = [cell.value for cell in self._function.input_storage]
        given = zip(self._inputs, arguments + stored[len(arguments) :], strict=True)
        values = self._constants | dict(given)
        nodes, wanted = [], [self._total]
        while wanted:
            if wanted[-1] in values:
                wanted.pop()
                continue
            node = wanted[-1].owner
            # The branch that is not taken may have no value at all.
            lazy = _kind(node) == "IfElse"
            needs = _branch(node, values) if lazy else node.inputs
            if missing := [variable for variable in needs if variable not in values]:
                wanted += missing
                continue
            inputs = [values[variable] for variable in needs]
            values.update(
                zip(node.outputs, inputs if lazy else _perform(node, inputs), strict=True)
            )
            nodes.append(node)
        return values, nodes


def _branch(node: Any, values: dict[Any, Any]) -> list[Any]:
    """The inputs that an `ifelse` passes on, or its condition while that is unknown."""
    condition, branches = node.inputs[0], list[Any](node.inputs[1:])
    if condition not in values:
        return [condition]
    return branches[: len(node.outputs)] if values[condition] else branches[len(node.outputs) :]


def _passed_on(node: Any, inputs: list[Any], i: int, size: Array, k: int, value: Array) -> Array:
    """How far output `k` moves when input `i` is off by `size`, to first order."""
    kind = _kind(node)
    if kind in ("Add", "Sub", "Neg"):
        return size
    if kind in ("Log", "Log2", "Log10", "Log1p"):
        # A nudge would dwarf an argument that has all but cancelled, as 1 - p does in a tail.
        return np.asarray(np.nan_to_num(size / np.abs(inputs[i] + (kind == "Log1p")), posinf=0))

    def moved(signs: Any) -> Array:
        nudged = np.asarray(inputs[i] + _NUDGE * size * signs, dtype=node.inputs[i].dtype)
        output = _perform(node, [*inputs[:i], nudged, *inputs[i + 1 :]])[k]
        return np.asarray(np.abs(output - value) / _NUDGE)

    if hasattr(node.op, "scalar_op") or kind == "DimShuffle":
        # Downwards too, where upwards leaves the domain. An input that can move neither way, as
        # the exponent of a negative number cannot, is exact.
        change = moved(1)
        if not np.isfinite(change).all():
            change = np.fmin(change, moved(-1))
        return np.where(np.isfinite(change), change, 0)
    # Errors of one sign can cancel in a product of matrices, so mixed signs are tried as well.
    mixed = np.sign(np.sin(np.arange(np.size(size)) ** 2 + 1.0)).reshape(np.shape(size))
    return np.nan_to_num(np.fmax(moved(1), moved(mixed)), posinf=0)


def _swamped(node: Any, values: dict[Any, Any]) -> int:
    """In the 1 + exp(x) of a sigmoid written out, how many entries lose one of the two."""
    powers = [values[v] for v in node.inputs if v.owner and _kind(v.owner) == "Exp"]
    ones = [v for v in node.inputs if np.all(values[v] == 1)]
    total = values[node.outputs[0]]
    return sum(int(np.sum((total == 1) | (total == power))) for power in powers) if ones else 0


def _perform(node: Any, inputs: list[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    perform: Callable[..., None] = node.op.perform
    perform(node, list(map(copy, inputs)) if node.op.destroy_map else inputs, storage)
    return [cell[0] for cell in storage]


def _kind(node: Any) -> str:
    if type(node.op).__name__ == "Elemwise":
        return type(node.op.scalar_op).__name__
    return type(getattr(node.op, "core_op", node.op)).__name__


def _is_float(variable: Any) -> bool:
    """Whether it has rounding to follow. A sparse matrix counts as exact."""
    sparse = isinstance(variable.type, SparseTensorType)
    return not sparse and str(getattr(variable.type, "dtype", "")).startswith("float")


def _came_as_single(data: Any) -> bool:
    """PyMC casts data to double, but single precision shows: 24 bits in use, and no more."""
    if getattr(data, "dtype", np.dtype(int)).kind != "f" or not isinstance(data, np.ndarray):
        return False
    bits = np.ldexp(np.frexp(data[np.isfinite(data) & (data != np.rint(data))])[0], 24)
    return bits.size > 1 and not (bits % 1).any() and bool((bits % 16).any())


def _is_square(node: Any, inputs: list[Any]) -> bool:
    return _kind(node) == "Sqr" or (_kind(node) == "Pow" and bool(np.all(inputs[1] == 2)))
