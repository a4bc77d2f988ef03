"""A change of variables between NUTS and a model. It alters the speed, and never the target.

NUTS moves in z, and the model's unconstrained point is `centre + axes @ y`. Mostly y is z. In a
funnel, where some variables set the others' scale, y is non-centred as far as the model needs:

    E = exp(exponents @ z),   P = 1 + (E - 1) @ shares,   y = (E - 1) @ pulls / P + z / sqrt(P)

That is how a normal's mean and sd follow a sum of precisions. The entries of z that E depends on
have no share and no pull, so the map is one to one and its Jacobian is the product of 1 / sqrt(P).
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.models.pymc.compiled import DOUBLES, SIGNATURE, LogDensity, helper

_FORWARD = """
    n, head = np.int64(size), carray(block, 3, np.int64)
    k, dense = head[0], head[1]
    data = carray(block, 4 + n + 3 * k * n + (n * n if dense else n), np.float64)[4:]
    centre, axes = data[:n], data[n + 3 * k * n :]
    funnel = data[n : n + 3 * k * n].reshape((3, k, n))
    z, work = carray(position, n), np.empty((5, n))
    y, x, mean, sd, factor = work[0], work[1], work[2], work[3], work[4]
    for i in range(k):
        factor[i] = np.exp(np.dot(funnel[0, i], z))
    for j in range(n if k else 0):
        precision, pull = 1.0, 0.0
        for i in range(k):
            precision += funnel[1, i, j] * (factor[i] - 1)
            pull += funnel[2, i, j] * (factor[i] - 1)
        mean[j], sd[j] = pull / precision, 1 / np.sqrt(precision)
        y[j] = mean[j] + sd[j] * z[j]
    moved = y if k else z
    if dense:
        np.dot(axes.reshape((n, n)), moved, x)
    for j in range(n):
        x[j] = centre[j] + (x[j] if dense else axes[j] * moved[j])
"""
_POINT = f"""
def point(size, expanded, position, stored, block):
{_FORWARD}
    for j in range(n):
        stored[j] = x[j]
    return 0
"""
_LOG_DENSITY = f"""
def log_density(size, position, gradient, value, block):
{_FORWARD}
    model, height, g = carray(block, 4, np.uint64), carray(value, 1), carray(gradient, n)
    error = call(model[2], size, x.ctypes.data, y.ctypes.data, height.ctypes.data, model[3])
    if error:
        return error
    if dense:
        np.dot(y, axes.reshape((n, n)), g)
    for j in range(0 if dense else n):
        g[j] = axes[j] * y[j]
    for j in range(n if k else 0):
        y[j], g[j] = g[j], g[j] * sd[j]
        height[0] += np.log(sd[j])
    for i in range(k):
        slope = 0.0
        for j in range(n):
            by_precision = y[j] * (mean[j] + sd[j] * z[j] / 2) + 0.5
            slope += (y[j] * funnel[2, i, j] - by_precision * funnel[1, i, j]) * sd[j] ** 2
        for j in range(n):
            g[j] += slope * factor[i] * funnel[0, i, j]
    return 0 if np.isfinite(height[0] + np.dot(g, g)) else 4
"""


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """The map from z to a model's unconstrained point.

    Attributes:
        axes: (size, size), or only their diagonal.
        funnel: the exponents, the shares and the pulls, (3, scales, size); None if y is z.
    """

    centre: Array
    axes: Array
    funnel: Array | None = None

    def apply(self, model: LogDensity) -> LogDensity:
        """The log density of z, but for the constant log determinant of the axes."""
        funnel = np.empty((3, 0)) if self.funnel is None else self.funnel
        head = funnel.shape[1], self.axes.ndim == 2, model.function.address, model.block.ctypes.data
        parts = np.array(head, np.uint64).view(np.float64), self.centre, funnel, self.axes
        return LogDensity(_functions()[0], np.concatenate(parts, axis=None), inner=model)


def point_function() -> Any:
    """The C function from z to the model's point. It reads the block that `apply` makes."""
    return _functions()[1]


@cache
def _functions() -> tuple[Any, Any]:
    return (
        helper(_LOG_DENSITY, "log_density", SIGNATURE),
        helper(_POINT, "point", f"int64(uint64, uint64, {DOUBLES}, {DOUBLES}, voidptr)"),
    )
