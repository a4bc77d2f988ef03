"""The base of the fits that keep only a triangular factor: updates, merges and leave-one-out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from conjugant.analytic.distributions.scaled import Divided, JointlyDivided
from conjugant.analytic.fit import Fit
from conjugant.analytic.linalg.factor import (
    TriangularFactor,
    equal_noise,
    log_jacobians,
    target_columns,
)
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.analytic.linalg.triangles import unit_columns
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Variant

_SAME = 1e-9
"""Factors of the same rows have Gram matrices this close, at unit diagonal, despite rounding."""
_NOT_FITTED = "These are not rows that were fitted; score new rows with predict."


class LinearFit(Fit):
    """A fit of a model that is linear in its weights.

    Attributes:
        factor: the fitted rows, reduced.
        data: the rows themselves, if they were all given to `fit` at once.
    """

    def __init__(self, variant: Variant, factor: TriangularFactor, data: Data | None) -> None:
        self.variant, self.factor, self.data = variant, factor, data
        self.names, self.target_names = factor.names, factor.target_names
        self.rows, self.coding = factor.rows, factor.coding

    @abstractmethod
    def refit(self, factor: TriangularFactor) -> Self:
        """The fit of other rows under the same settings."""

    @abstractmethod
    def loo_by_formula(self, data: Data) -> Array:
        """Leave-one-out of rows of equal noise, without refitting; `nan` where inaccurate."""

    def refit_same_prior(self, factor: TriangularFactor) -> Fit:
        """The fit of other rows under this very prior, even if these rows helped to shape it."""
        return self.refit(factor)

    def loo_by_refit(self, others: TriangularFactor, row: Data) -> float:
        """ln p(row | others)."""
        reduced = self.refit_same_prior(others)
        if reduced.exact_fit:
            return np.nan
        predictive = reduced.noisy(row.design, row.row_weights, joint=True)
        return float(predictive.logpdf(row.targets.ravel()))

    def weighted_predictive(self, design: Array, row_weights: Array, *, joint: bool) -> Any:
        roots = np.sqrt(row_weights)[:, None]
        if joint:
            divisors = np.repeat(roots, len(self.target_names))
            return JointlyDivided(self.jointly(roots * design, noise=True), divisors)
        scaled = self.pointwise(roots * design, noise=True)
        return Divided(scaled, roots if np.ndim(scaled.mean()) == 2 else roots[:, 0])

    @cached_property
    def _scaled(self) -> Data | None:
        return self.data and equal_noise(self.data)

    def holds(self, data: Data) -> bool:
        """Whether `loo_by_formula` was given all of the fit's own rows."""
        return data is self._scaled

    def update(self, data: Data) -> Self:
        self.require_same_columns(data)
        return self._continued(self.refit(self.factor.absorb(data)))

    def merge(self, other: Self) -> Self:
        self.require_same_model(other)
        return self._continued(self.refit(self.factor.merge(other.factor)))

    def require_fitted(self, data: Data) -> None:
        """Refuse rows that were not fitted. A fit that keeps none can judge only the whole set."""
        self.require_same_columns(data)
        if self.data is not None:
            fitted_indices(self.data, data)
        elif data.rows >= self.rows:
            ours, theirs = (
                np.c_[f.design, f.targets] for f in (self.factor, TriangularFactor.of(data))
            )
            ours, sizes = unit_columns(ours)
            theirs = theirs / sizes
            if data.rows > self.rows or np.abs(ours.T @ ours - theirs.T @ theirs).max() > _SAME:
                raise InputError(_NOT_FITTED)

    def loo(self, data: Data | None = None) -> Array:
        data = self.data if data is None else data
        if data is None:
            raise InputError("This fit keeps no rows: pass the fitted rows to loo.")
        self.require_fitted(data)
        scaled = (data is self.data and self._scaled) or equal_noise(data)
        with np.errstate(all="ignore"):
            values = self.loo_by_formula(scaled) + log_jacobians(data)
        doubtful = np.flatnonzero(np.isnan(values))
        if not len(doubtful):
            return values
        fitted = self.data or data
        if fitted.rows != self.rows:
            raise InputError("Leaving out these rows needs a refit: pass every fitted row to loo.")
        indices = doubtful if fitted is data else fitted_indices(fitted, data.take(doubtful))
        distinct, back = np.unique(indices, return_inverse=True)
        rest = TriangularFactor.of(fitted.take(np.delete(np.arange(fitted.rows), distinct)))
        values[doubtful] = np.array(list(self._each_left_out(rest, fitted.take(distinct))))[back]
        return values

    def _each_left_out(self, rest: TriangularFactor, rows: Data) -> Iterator[float]:
        """Each row's log density given all others, by halves: a row is absorbed log(rows) times."""
        if rows.rows == 1:
            try:
                yield self.loo_by_refit(rest, rows)
            except ImproperError:
                yield np.nan
            return
        first, second = rows.take(slice(rows.rows // 2)), rows.take(slice(rows.rows // 2, None))
        yield from self._each_left_out(rest.absorb(second), first)
        yield from self._each_left_out(rest.absorb(first), second)


def fitted_indices(fitted: Data, some: Data) -> NDArray[np.intp]:
    """The index of each of `some` rows among the `fitted` ones."""
    if some is fitted or all(
        np.array_equal(getattr(some, part), getattr(fitted, part))
        for part in ("targets", "design", "relative_precisions")
    ):
        return np.arange(fitted.rows)

    def keys(data: Data) -> list[bytes]:
        rows = np.c_[data.design, data.targets, data.relative_precisions] + 0.0  # No negative zero.
        return [row.tobytes() for row in rows]

    near = np.flatnonzero(np.isin(target_columns(fitted)[:, 0], target_columns(some)[:, 0]))
    indices = dict(zip(keys(fitted.take(near)), near, strict=True))
    try:
        return np.array([indices[key] for key in keys(some)], dtype=np.intp)
    except KeyError:
        raise InputError(_NOT_FITTED) from None
