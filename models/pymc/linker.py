"""PyTensor's Python linker, with its commonest operations handed straight to NumPy.

On small arrays `Elemwise.perform` takes several times as long as the ufunc that it calls, and for
a few operations it calls Python once for each entry.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from pytensor.link.basic import PerformLinker
from pytensor.scalar.basic import Add, Clip, Mul, Switch
from pytensor.scalar.math import Log1mexp, Softplus
from pytensor.tensor.elemwise import CAReduce, Elemwise

_OF_ARRAYS: dict[type, Callable[..., Any]] = {
    Add: lambda first, *rest: reduce(np.add, rest, first.copy()),
    Mul: lambda first, *rest: reduce(np.multiply, rest, first.copy()),
    Switch: np.where,
    Clip: lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    Log1mexp: lambda x: np.where(x < np.log(0.5), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


class NumPyLinker(PerformLinker):  # type: ignore[misc]
    """Gives the values and the errors that `PerformLinker` gives."""

    def make_all(self, *arguments: Any, **options: Any) -> Any:
        run, inputs, outputs, thunks, order = super().make_all(*arguments, **options)
        # `run` reads this list at every call.
        thunks[:] = map(_direct, order, thunks)
        quiet = np.errstate(all="ignore")(run)
        return quiet, inputs, outputs, thunks, order


def _direct(node: Any, thunk: Any) -> Any:
    """A quicker way to do what `thunk` does for `node`, or else `thunk`."""
    if (function := _function(node)) is None:
        return thunk
    inputs, (output,), dtype = thunk.inputs, thunk.outputs, np.dtype(node.outputs[0].dtype)
    unknown = [
        (cell, axis)
        for cell, variable in zip(inputs, node.inputs, strict=True)
        for axis, length in enumerate(variable.type.shape)
        if length is None and len(inputs) > 1
    ]

    def direct() -> None:
        for cell, axis in unknown:
            # NumPy would broadcast this axis, which PyTensor refuses to do.
            if cell[0].shape[axis] == 1:
                thunk()
                return
        output[0] = np.asarray(function(*[cell[0] for cell in inputs]), dtype)

    vars(direct).update(vars(thunk))
    return direct


def _function(node: Any) -> Callable[..., Any] | None:
    op = node.op
    if isinstance(op, CAReduce) and type(op).perform is CAReduce.perform:
        ufunc, dtype = op.ufunc, op.acc_dtype or node.outputs[0].dtype
        return lambda values: ufunc.reduce(values, axis=op.axis, dtype=dtype)
    if type(op) is not Elemwise or op.inplace_pattern or len(node.outputs) > 1:
        return None
    # NumPy computes with small integers in a lower precision than PyTensor asks for.
    dtype = node.outputs[0].dtype
    if dtype != "bool" and dtype not in (variable.dtype for variable in node.inputs):
        return None
    plain = isinstance(op.nfunc, np.ufunc) and op.nfunc.nin == len(node.inputs)
    return op.nfunc if plain else _OF_ARRAYS.get(type(op.scalar_op))
