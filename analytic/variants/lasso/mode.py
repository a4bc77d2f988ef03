"""The lasso's exact minimiser, by an active-set method on an updated QR factorisation."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, Root, triangle_of, unit_columns
from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import InputError


def lasso_mode(
    design: Array, targets: Array, rates: Array, start: Array | None = None
) -> tuple[Array, float]:
    """The minimiser of |targets - design w|² / 2 + sum(rates * |w|), and its optimality gap.

    Zeros are exact. `start` is a guess, such as the solution at a nearby penalty. Columns whose
    rate is zero must be independent.
    """
    if len(design) > design.shape[1] + 1:
        reduced = triangle_of(np.column_stack([design, targets]))
        design, targets = reduced[:, :-1], reduced[:, -1]
    unit, sizes = unit_columns(design)
    search = _ActiveSet(unit, targets, rates / sizes)
    search.begin(_guess(unit, targets, rates / sizes) if start is None else start * sizes)
    # A weight enters only a few times. Should rounding cycle, the optimality gap shows it.
    for _ in range(100 + 50 * len(sizes)):
        if not search.admit(search.settle()):
            break
    weights = search.weights / sizes
    return weights, optimality_gap(design, targets, rates, weights)


def optimality_gap(design: Array, targets: Array, rates: Array, weights: Array) -> float:
    """The largest breach of the optimality conditions, relative to the terms that make it up.

    A value of a few 1e-16 proves that the weights are the mode, to rounding.
    """
    unit, sizes = unit_columns(design)
    correlations, limits = unit.T @ (targets - design @ weights), rates / sizes
    breach = np.where(
        weights != 0,
        np.abs(correlations - limits * np.sign(weights)),
        np.abs(correlations) - limits,
    )
    terms = np.linalg.norm(targets) + np.abs(weights) @ sizes
    return max(float(breach.max() / terms), 0.0) if terms else 0.0


def _guess(design: Array, targets: Array, rates: Array) -> Array:
    """Least squares without the weights that the penalty would clearly remove."""
    rows, weights = design.shape
    if rows < weights:
        return np.zeros(weights)
    triangle = triangle_of(np.column_stack([design, targets]))
    # Least squares on nearly dependent columns is no useful start.
    if np.abs(triangle.diagonal()[:weights]).min() < 1e-10:
        return np.zeros(weights)
    root = Root(triangle[:weights, :weights], slice(None))
    estimate = root.solve(triangle[:weights, -1:])[:, 0]
    return np.where(np.abs(estimate) > rates * root.variances, estimate, 0.0)


class _ActiveSet:
    """The weights that may be non-zero, their signs, and a QR factorisation of their columns."""

    def __init__(self, design: Array, targets: Array, rates: Array) -> None:
        # A spare row lets a dependent column be inserted before another is dropped for it.
        self.design = np.vstack([design, np.zeros(len(rates))])
        self.targets, self.rates = np.append(targets, 0), rates
        self.weights, self.signs = np.zeros((2, len(rates)))
        self.barred = np.zeros(len(rates), dtype=bool)

    def begin(self, guess: Array) -> None:
        for chosen in (guess != 0) | (self.rates == 0), self.rates == 0:
            self.active: list[int] = np.flatnonzero(chosen).tolist()
            self.q, self.r = linalg.qr(self.design[:, chosen])
            if (np.abs(self.r.diagonal()) > RANK_TOLERANCE).sum() == len(self.active):
                self.weights = np.where(chosen, guess, 0.0)
                self.signs = np.sign(self.weights)
                return
        raise InputError("The columns that are not penalised are linearly dependent.")

    def settle(self) -> Array:
        """Minimise over the active weights, dropping any that reach zero. Returns the residual."""
        while True:
            count = len(self.active)
            triangle, rotated = self.r[:count], self.q.T @ self.targets
            slopes = (self.rates * self.signs)[self.active]
            held_back = linalg.solve_triangular(triangle, slopes, trans="T", check_finite=False)
            goal = linalg.solve_triangular(
                triangle, rotated[:count] - held_back, check_finite=False
            )
            if not self._advance(goal - self.weights[self.active], most=1.0):
                self.weights[self.active], rotated[:count] = goal, held_back
                residual: Array = self.q @ rotated
                return residual

    def admit(self, residual: Array) -> bool:
        """Activate the weight that most breaks its condition, if one does."""
        correlations = self.design.T @ residual
        excess = np.where(self.barred, 0, np.abs(correlations) - self.rates)
        excess[self.active] = 0
        column, count = int(excess.argmax()), len(self.active)
        # A smaller excess is the rounding of a unit column's product with the residual.
        if excess[column] <= 16 * EPS * np.linalg.norm(residual):
            return False
        self.q, self.r = linalg.qr_insert(self.q, self.r, self.design[:, column], count, "col")
        self.active.append(column)
        self.signs[column] = np.sign(correlations[column])
        if abs(self.r[count, count]) < RANK_TOLERANCE:
            # The column depends on the others: trade them for it, which leaves the fit unchanged.
            trade = linalg.solve_triangular(self.r[:count, :count], self.r[:count, count])
            trade[np.abs(trade) < RANK_TOLERANCE] = 0
            if not self._advance(self.signs[column] * np.append(-trade, 1), most=np.inf):
                self._drop(count)
                self.barred[column] = True
        return True

    def _advance(self, direction: Array, most: float) -> bool:
        """If a penalised weight reaches zero within `most` steps, go there and drop it."""
        current = self.weights[self.active]
        closing = (self.rates[self.active] > 0) & (direction * self.signs[self.active] < 0)
        steps = np.divide(-current, direction, out=np.full(len(current), np.inf), where=closing)
        if not closing.any() or steps.min() > most:
            return False
        index = int(steps.argmin())
        self.weights[self.active] = current + steps[index] * direction
        if steps[index] > 0:
            self.barred[:] = False
        elif index == len(current) - 1:
            # Only rounding makes a weight leave as it enters; admitting it again would cycle.
            self.barred[self.active[index]] = True
        self._drop(index)
        return True

    def _drop(self, index: int) -> None:
        self.weights[self.active.pop(index)] = 0
        self.q, self.r = linalg.qr_delete(self.q, self.r, index, which="col")
