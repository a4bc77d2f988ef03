"""Gradient descent on half the sum of squared residuals."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.tools.arguments import STORED, positive, require_data
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.validation import as_vector

_RUN = 64
"""Single-item updates that are made by one triangular solve."""
_RUNAWAY = 1e30
"""A descent is stopped once its error has grown this much, well before it overflows."""


@dataclass(frozen=True, eq=False)
class Descent:
    """The outcome of a descent.

    Attributes:
        weights: where the descent stopped.
        step: the step size in the first pass.
        converged: whether the weights are within 1e-6 of a minimum, relative to their length.
        path: (points, weights), from the start: one point a pass, or one an update.
        errors: half the sum of squared residuals, at the start and after each pass.
    """

    weights: Array
    step: float
    converged: bool
    path: Array = field(repr=False)
    errors: Array = field(repr=False)


class DivergenceError(InputError):
    """The step is too large. `descent` holds the path, up to where it ran away."""

    descent: Descent


def step_limit(data: Data) -> float:
    """The step below which batch descent converges: 2 / the largest eigenvalue of X'X."""
    require_data(data)
    return _limit(TriangularFactor.of(data).fewest_rows(data)[0])


def gradient_descent(
    data: Data,
    *,
    method: Literal["batch", "single"] = "batch",
    step: float | None = None,
    passes: int = 1000,
    start: ArrayLike = 0.0,
    every_item: bool = False,
) -> Descent:
    """Go downhill for `passes` passes over the rows, which "single" takes in the order given.

    A given step is constant. The default for "batch" is half of `step_limit`. For "single" it
    starts at 1 / the longest row's squared length, and shrinks from pass to pass. `every_item`
    records the path after each update, not only after each pass.
    """
    require_data(data)
    if method not in ("batch", "single"):
        raise InputError(f"method must be 'batch' or 'single', not {method!r}.")
    if not isinstance(passes, Integral) or passes < 1:
        raise InputError(f"passes must be a whole number, 1 or more, not {passes!r}.")
    single = method == "single"
    kept = data.rows if single and every_item else 1
    STORED.enforce(passes * kept * data.weights, "The descent")
    design, targets = TriangularFactor.of(data).fewest_rows(data)
    limit = _limit(design)
    if single:
        limit = 2 / float(np.vecdot(data.design, data.design).max())
    steps = np.full(passes, limit / 2 if step is None else positive(step, "step"))
    if single and step is None:
        steps /= 1 + np.arange(passes) / np.sqrt(passes)

    weights = as_vector(finite_array(start, "start"), data.weights, "start")
    residuals = targets - design @ weights
    path, errors = [weights[None]], [residuals @ residuals / 2]
    ceiling = _RUNAWAY * (errors[0] + targets @ targets)
    with np.errstate(all="ignore"):
        for size in steps:
            if single:
                visited = _one_pass(data, weights, size, every_item)
            else:
                visited = (weights + size * (residuals @ design))[None]
            residuals = targets - design @ visited[-1]
            if not residuals @ residuals <= ceiling:
                break
            weights = visited[-1]
            path.append(visited)
            errors.append(residuals @ residuals / 2)
        unstable = steps[0] >= limit and (not single or _pass_expands(data, steps[0]))
    remaining = linalg.lstsq(design, targets - design @ weights)[0]
    converged = not unstable and linalg.norm(remaining) <= 1e-6 * linalg.norm(weights)
    run = Descent(weights, float(steps[0]), bool(converged), np.vstack(path), np.array(errors))
    if unstable:
        error = DivergenceError(
            f"Gradient descent diverges with a step of {steps[0]:.4g}: "
            f"any step below {limit:.4g} is safe on these data."
        )
        error.descent = run
        raise error
    return run


def _limit(design: Array) -> float:
    if not design.any():
        raise InputError("Every column of the design is zero.")
    return 2 / float(linalg.svdvals(design)[0]) ** 2


def _moves(rows: Array, residuals: Array, step: float) -> Array:
    """How far each update goes along its row, given the residuals before any of them.

    An update changes later residuals linearly, so a run of updates is a forward substitution.
    """
    moves: Array = linalg.blas.dtrsm(step, step * rows @ rows.T, residuals, lower=1, diag=1)
    return moves


def _one_pass(data: Data, weights: Array, step: float, every_item: bool) -> Array:
    """The weights after each row's update, or only after the last: (points, weights)."""
    visited = []
    for first in range(0, data.rows, _RUN):
        rows, targets = data.design[first : first + _RUN], data.targets[first : first + _RUN]
        moves = _moves(rows, (targets - rows @ weights)[:, None], step)
        if every_item:
            visited.append(weights + np.cumsum(moves * rows, axis=0))
        weights = weights + moves[:, 0] @ rows
    return np.vstack(visited) if every_item else weights[None]


def _pass_expands(data: Data, step: float) -> bool:
    """Whether repeated passes magnify some error in the weights."""
    transition = np.eye(data.weights)
    for first in range(0, data.rows, _RUN):
        rows = data.design[first : first + _RUN]
        transition -= rows.T @ _moves(rows, rows @ transition, step)
    # Directions that no row sees keep an eigenvalue of one, up to rounding.
    return not np.isfinite(transition).all() or np.abs(linalg.eigvals(transition)).max() > 1 + 1e-9
