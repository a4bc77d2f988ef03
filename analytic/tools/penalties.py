"""The lasso, its path, and penalties of any power q."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from conjugant.analytic.lasso_mode import lasso_mode
from conjugant.analytic.tools.arguments import STORED, penalty_list, positive
from conjugant.analytic.tools.reduced import Reduced
from conjugant.analytic.tools.shrinkage import ridge
from conjugant.analytic.triangles import lengths, unit_columns
from conjugant.arrays import EPS, Array
from conjugant.data import Data
from conjugant.errors import InputError

_MOST_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Penalised:
    """`optimum` is "local" for q < 1, where the cost is not convex and a lower one may exist."""

    weights: Array
    cost: float
    optimum: Literal["global", "local"]


@dataclass(frozen=True, eq=False)
class LassoPath:
    """`weights` is (penalties, weights)."""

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
        slope, (rows, weights) = self.rate * self.q, self.design.shape
        if self.q > 2:
            return _newton(self.design, self.targets, np.eye(weights), slope, self.q)
        # Below 2 the curvature is infinite at zero. The dual problem, in the residuals, has the
        # conjugate power, which is above 2.
        pull, power = self.design.T / slope, self.q / (self.q - 1)
        pulls = pull @ _newton(np.eye(rows), self.targets, pull, slope, power)
        return np.sign(pulls) * np.abs(pulls) ** (power - 1)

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


def _newton(design: Array, targets: Array, mixing: Array, slope: float, power: float) -> Array:
    """Minimise |targets - design x|² / 2 + (slope / power) sum |mixing x|^power, for power > 2."""

    def gradient(x: Array) -> Array:
        mixed = mixing @ x
        pushes = slope * np.sign(mixed) * np.abs(mixed) ** (power - 1)
        return (design @ x - targets) @ design + pushes @ mixing

    x = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        mixed = mixing @ x
        stiffness = np.sqrt(slope * (power - 1) * np.abs(mixed) ** (power - 2))
        rows, sizes = unit_columns(np.vstack([design, stiffness[:, None] * mixing]))
        wanted = np.concatenate([targets - design @ x, -stiffness * mixed / (power - 1)])
        step = linalg.lstsq(rows, wanted, cond=len(rows) * EPS, lapack_driver="gelsy")[0]
        if linalg.norm(rows @ step) <= 1e-8 * linalg.norm(rows @ (x * sizes)):
            return np.asarray(x + step / sizes)
        # The cost is convex, so it has fallen wherever its slope along the step is still negative.
        step /= sizes
        with np.errstate(all="ignore"):
            while step.any() and not gradient(x + step) @ step <= 0:
                step /= 2
        if (x + step == x).all():
            return x
        x = x + step
    raise InputError("The penalised fit did not converge: use a q nearer to 2, or exactly 1.")
