"""The lasso, its path, and penalties of any power q."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, Root, lengths, stack, unit_columns
from conjugant.analytic.tools.arguments import STORED, penalty_list, positive
from conjugant.analytic.tools.reduced import Reduced
from conjugant.analytic.tools.shrinkage import ridge
from conjugant.analytic.variants.lasso.mode import lasso_mode
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError

_MOST_STEPS = 2000
"""The iterations stop on their own tests; this bounds the time where q makes them crawl."""


@dataclass(frozen=True, eq=False)
class Penalised:
    """A penalised fit. `optimum` is "local" for q < 1, where the cost is not convex."""

    weights: Array
    cost: float
    optimum: Literal["global", "local"]


@dataclass(frozen=True, eq=False)
class LassoPath:
    """Lasso fits at several penalties. `weights` is (penalties, weights)."""

    penalties: Array
    weights: Array


def lasso_path(
    data: Data, penalties: ArrayLike | None = None, *, flat_intercept: bool = False
) -> LassoPath:
    """The exact lasso weights at each penalty.

    By default, 100 penalties fall from the least that makes every weight zero to a thousandth
    of it.
    """
    reduced = Reduced.of(data, flat_intercept)
    design, targets = reduced.design, reduced.targets
    if penalties is None:
        penalties = (2 * np.abs(targets @ design).max() or 1) * np.geomspace(1, 1e-3, 100)
    penalties = penalty_list(penalties)
    STORED.enforce(len(penalties) * data.weights, "The path")
    weights, last = np.empty((len(penalties), design.shape[1])), None
    for index in np.argsort(-penalties):
        rates = np.full(design.shape[1], penalties[index] / 2)
        weights[index] = last = lasso_mode(design, targets, rates, last)[0]
    return LassoPath(penalties, reduced.restore(weights))


def penalised(data: Data, penalty: float, *, q: float, flat_intercept: bool = False) -> Penalised:
    """Minimise |t - Xw|² / 2 + (penalty / 2) sum |w|^q. The lasso is q = 1, and ridge q = 2."""
    reduced, q = Reduced.of(data, flat_intercept), positive(q, "q")
    problem = _Problem(reduced.design, reduced.targets, positive(penalty, "penalty") / 2, q)
    if q == 2:
        weights = ridge(data, penalty, flat_intercept=flat_intercept)
        shrunk = weights if reduced.flat is None else np.delete(weights, reduced.flat)
    else:
        shrunk = problem.smooth() if q > 1 else problem.lasso() if q == 1 else problem.concave()
        weights = reduced.restore(shrunk)
    return Penalised(weights, problem.cost(shrunk), "global" if q >= 1 else "local")


@dataclass(frozen=True, eq=False)
class _Problem:
    """|targets - design w|² / 2 + rate sum |w|^q."""

    design: Array
    targets: Array
    rate: float
    q: float

    def cost(self, weights: Array) -> float:
        residuals = self.targets - self.design @ weights
        return float(residuals @ residuals / 2 + self.rate * np.sum(np.abs(weights) ** self.q))

    def lasso(self) -> Array:
        return lasso_mode(self.design, self.targets, np.full(self.design.shape[1], self.rate))[0]

    def smooth(self) -> Array:
        slope = self.rate * self.q
        if self.q > 2:
            return _Smooth(self.design, self.targets, slope, self.q, dual=False).minimiser()
        # Below 2 the curvature is infinite at zero. The dual problem, in the residuals, has the
        # conjugate power, which is above 2.
        matrix, power = self.design.T / slope, self.q / (self.q - 1)
        residuals = _Smooth(matrix, self.targets, slope, power, dual=True).minimiser()
        # Under a weak penalty these cancel to rounding, so they only set a ridge's penalties.
        correlations = np.abs(matrix @ residuals) + EPS * np.abs(matrix) @ np.abs(residuals)
        with np.errstate(over="ignore"):
            weights = self._tangent_ridge(correlations ** (power - 1))
        for _ in range(_MOST_STEPS):
            before, weights = self.cost(weights), self._tangent_ridge(weights)
            if not self.cost(weights) < (1 - 1e-13) * before:
                break
        return weights

    def _tangent_ridge(self, weights: Array) -> Array:
        """The minimiser under the quadratic that touches the penalty at `weights`, for q < 2."""
        sds = np.abs(weights) ** (1 - self.q / 2) / np.sqrt(self.rate * self.q)
        sds = np.minimum(sds, 1 / (RANK_TOLERANCE * unit_columns(self.design)[1]))
        rows = np.column_stack([self.design * sds, self.targets])
        root, white = _damped(rows, np.ones(len(sds)), np.zeros(len(sds)))
        return np.asarray(sds * root.solve(white)[:, 0])

    def concave(self) -> Array:
        """The best of the local minima met while dropping weights, from two starts."""
        unit, sizes = unit_columns(self.design)
        best = np.zeros(len(sizes))
        for weights in (linalg.lstsq(unit, self.targets)[0] / sizes, self.lasso()):
            while (weights := self._settle(weights)).any():
                best = min(best, weights.copy(), key=self.cost)
                weights[np.where(weights, np.abs(weights) * sizes, np.inf).argmin()] = 0
        return best

    def _settle(self, start: Array) -> Array:
        """A local minimum: each step solves the lasso that is tangent to the penalty."""
        weights, sizes = start.copy(), lengths(self.design)
        for _ in range(_MOST_STEPS):
            if not (used := weights != 0).any():
                break
            before = weights[used]
            rates = self.rate * self.q * np.abs(before) ** (self.q - 1)
            weights[used] = lasso_mode(self.design[:, used], self.targets, rates, before)[0]
            change = (weights[used] - before) * sizes[used]
            if linalg.norm(change) <= 1e-12 * linalg.norm(before * sizes[used]):
                break
        return weights


@dataclass(frozen=True, eq=False)
class _Smooth:
    """|targets - fitted|² / 2 + (slope / power) sum |sized|^power, for power > 2.

    `fitted` is matrix @ x and `sized` is x; if `dual`, it is the other way round.
    """

    matrix: Array
    targets: Array
    slope: float
    power: float
    dual: bool

    def minimiser(self) -> Array:
        """The minimiser, by Newton's method."""
        x = np.zeros(self.matrix.shape[1])
        for _ in range(_MOST_STEPS):
            step, last = self._step(x)
            if last:
                return x + step
            # The cost is convex, so it has fallen wherever it is still falling along the step.
            with np.errstate(all="ignore"):
                while step.any() and not self._slope_along(step, x + step) <= 0:
                    step /= 2
            if (x + step == x).all():
                return x
            x = x + step
        raise InputError("The penalised fit did not converge: use a q nearer to 2, or exactly 1.")

    def _fitted_and_sized(self, x: Array) -> tuple[Array, Array]:
        return (x, self.matrix @ x) if self.dual else (self.matrix @ x, x)

    def _slope_along(self, step: Array, x: Array) -> float:
        (fitted, sized), (refit, resize) = map(self._fitted_and_sized, (x, step))
        pushes = self.slope * np.sign(sized) * np.abs(sized) ** (self.power - 1)
        return float((fitted - self.targets) @ refit + pushes @ resize)

    def _step(self, x: Array) -> tuple[Array, bool]:
        """Newton's step, and whether it is short enough to be the last."""
        fitted, sized = self._fitted_and_sized(x)
        stiffness = np.sqrt(self.slope * (self.power - 1) * np.abs(sized) ** (self.power - 2))
        misfit, relief = self.targets - fitted, -stiffness * sized / (self.power - 1)
        if self.dual:
            diagonal, wanted = np.ones(len(x)), misfit
            rows = np.column_stack([stiffness[:, None] * self.matrix, relief])
        else:
            # The floor settles the directions that neither term sees.
            floor = RANK_TOLERANCE * unit_columns(self.matrix)[1]
            diagonal, wanted = np.maximum(stiffness, floor), relief
            rows = np.column_stack([self.matrix, misfit])
        root, white = _damped(rows, diagonal, wanted)
        # Where the fit all but interpolates, the cost is far smaller than the targets' squares.
        size = min(linalg.norm(root.whiten(x)), linalg.norm(misfit) + linalg.norm(relief))
        rounding = 4 * EPS * lengths(root.triangle) @ np.abs(x)
        # The last step is still taken, and squares an error of 1e-8 to rounding.
        return root.solve(white)[:, 0], bool(linalg.norm(white) <= 1e-8 * size + rounding)


def _damped(rows: Array, diagonal: Array, wanted: Array) -> tuple[Root, Array]:
    """The triangular form of least squares on `rows`, targets last, and diagonal * x = wanted."""
    triangle = np.diag(np.append(diagonal, 0)).T
    triangle[:-1, -1] = wanted
    triangle = stack(triangle, rows)
    return Root(triangle[:-1, :-1], slice(None)), triangle[:-1, -1:]
