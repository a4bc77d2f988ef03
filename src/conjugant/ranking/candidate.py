"""One of the ranked models, with its leave-one-out scores."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conjugant.analytic.fit import Fit
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Autoregressive, GaussianProcess, Variant

type Rows = NDArray[np.intp]

_MOST_REFITS, _MOST_WORK = 500, 2e8
"""Settings are chosen afresh for each row up to this many rows, and rows times a fit's size cubed.

That bounds the refits to some seconds.
"""
_MOST_GROUPED_REFITS = 40
"""The search for group variances costs over ten times a plain fit."""
_FOLDS = 10


class Candidate:
    def __init__(self, name: str, variant: Variant, data: Data) -> None:
        self.name, self.variant, self.data = name, variant, data
        try:
            self.fit = fit(variant, data)
        except InputError as error:
            raise type(error)(f"{name!r}: {error}") from None

    @property
    def independent(self) -> bool:
        """Whether a target's noise is independent of the other rows', given the weights."""
        return not isinstance(self.variant, Autoregressive)

    def without(self, rows: Rows) -> Data:
        return self.data.take(np.delete(np.arange(self.data.rows), rows))

    @cached_property
    def folds(self) -> list[tuple[Rows, Variant]]:
        """Rows, with the settings that were chosen without them: one row, except on large data."""
        data = self.data
        size = data.rows if isinstance(self.variant, GaussianProcess) else data.weights
        most = _MOST_GROUPED_REFITS if data.groups else _MOST_REFITS
        cheap = data.rows <= most and data.rows * size**3 <= _MOST_WORK
        count, folds = data.rows if cheap else min(_FOLDS, data.rows), []
        # Rows are dealt out in the order of their targets, so that their own order does not matter.
        ranked = np.lexsort(np.atleast_2d(data.targets.T))
        for held in (ranked[fold::count] for fold in range(count)):
            with suppress(ImproperError):
                folds.append((held, fit(self.variant, self.without(held)).model_settings))
        return folds

    @cached_property
    def loo(self) -> Array:
        """ln p(t_i | every other row), under settings that were chosen without t_i."""
        if not self.fit.estimated:
            return self.fit.loo()
        values = np.full(self.data.rows, np.nan)
        for held, chosen in self.folds:
            with suppress(ImproperError):
                values[held] = fit(chosen, self.data).loo(self.data.take(held))
        return values


def design_of(exact: Fit, rows: Data) -> Any:
    """The rows as the fit's predictives take them: with groups, sparse and with their columns."""
    grouped: Any = exact
    return grouped.full_design(rows.design, rows.groups) if rows.groups else rows.design


def total(pointwise: Array) -> tuple[float, float]:
    """The sum over rows, and its standard error."""
    return float(pointwise.sum()), float(np.sqrt(len(pointwise)) * pointwise.std())
