"""A PyMC model's log density and gradient at unconstrained points, with no compiler."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import rewrite_pregrad

from conjugant.core.arrays import Array
from conjugant.core.base import Gradient
from conjugant.models.pymc.interpreter import batched, interpreted
from conjugant.models.pymc.structure import Structure

_CELLS_AT_ONCE = 2_000_000
"""Points times the largest data array's rows: each intermediate value then takes about 16 MB."""


def value_variables(model: Any) -> list[Any]:
    """PyMC's unconstrained variables, in the order of the free ones."""
    return [model.rvs_to_values[rv] for rv in model.free_RVs]


def initial_values(model: Any) -> list[Any]:
    """The graphs of PyMC's initial point, unconstrained."""
    return list(
        make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
    )


def with_gradient(log_density: Any, values: list[Any]) -> list[Any]:
    """The graphs of a log density and of its gradient by each of `values`."""
    stable = rewrite_pregrad(log_density)
    return [stable, *pt.grad(stable, values, disconnected_inputs="ignore")]


def gradient(model: Any, jacobian: bool) -> Gradient:
    """The coordinates are those of `model.free_RVs` in turn, which must all be continuous."""
    return gradient_of(model.logp(jacobian=jacobian), value_variables(model), value_shapes(model))


def value_shapes(model: Any) -> list[tuple[int, ...]]:
    return [np.shape(start) for start in interpreted([], initial_values(model), 0)()]


def log_jacobian(model: Any, rvs: Sequence[Any]) -> Any:
    """The graph of what these variables' transforms add to the log density."""
    values, transforms = model.rvs_to_values, model.rvs_to_transforms
    terms = [
        t.log_jac_det(values[rv], *rv.owner.inputs).sum() for rv in rvs if (t := transforms.get(rv))
    ]
    return model.replace_rvs_by_values([pt.add(np.float64(0), *terms)])[0]


def gradient_of(log_density: Any, values: list[Any], shapes: list[tuple[int, ...]]) -> Gradient:
    """Any graph of the unconstrained variables `values`, as a function of them end to end."""
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    function = batched(values, with_gradient(log_density, values))
    rows = max([1, *(len(a) for a in Structure(log_density, values).arguments() if a.ndim)])
    step = max(1, _CELLS_AT_ONCE // rows)

    def evaluate(points: Array) -> Array:
        parts = zip(np.split(points, ends[:-1], axis=1), shapes, values, strict=True)
        results = function(*(p.reshape(len(p), *shape).astype(v.dtype) for p, shape, v in parts))
        # A result that no variable enters comes without the axis of the points.
        full = zip(results, [(), *shapes], strict=True)
        columns = [np.broadcast_to(result, (len(points), *shape)) for result, shape in full]
        return np.column_stack([column.reshape(len(points), -1) for column in columns])

    @np.errstate(all="ignore")
    def in_batches(points: Array) -> tuple[Array, Array]:
        table = np.concatenate(
            [evaluate(points[i : i + step]) for i in range(0, len(points), step)]
        )
        return table[:, 0], table[:, 1:]

    return in_batches
