"""What both mixed fits do with groups: name them, match new rows to them, and learn more rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from conjugant.analytic.fit import Fit, coded_rows, require_data_object, require_same_columns
from conjugant.analytic.fits.linear import LinearFit, fitted_indices
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.groups import GroupTerm


class GroupedFit(Fit):
    """A fit whose weights are the fixed effects, and then each term's group effects.

    `pointwise` and `jointly` take rows with a column for every weight. Further columns stand for
    groups that were not fitted, each for one standard normal source of their effects.

    Attributes:
        grouped: the fitted rows.
    """

    grouped: Data

    @abstractmethod
    def refit_rows(self, data: Data) -> Self:
        """The fit of other rows under the same settings."""

    @abstractmethod
    def unfitted(self, term: int, values: Array) -> Array:
        """A term's columns, as those of the sources of a new group's effects."""

    def effects(self, factor: str) -> Any:
        """The posterior means of one factor's group effects, as a pandas DataFrame."""
        import pandas as pd

        frames, start = [], self.grouped.weights
        for term in self.grouped.groups:
            means = self.mean[start : (start := start + term.size)].reshape(-1, term.width)
            if term.factor == factor:
                frames.append(pd.DataFrame(means, list(term.levels), list(term.columns)))
        if not frames:
            known = ", ".join(dict.fromkeys(term.factor for term in self.grouped.groups))
            raise InputError(f"The rows are not grouped by {factor!r}, only by {known}.")
        return pd.concat(frames, axis=1)

    def coded(self, new_rows: Any, *, with_weights: bool) -> tuple[Any, Array | None]:
        """A group that was not fitted has its effects drawn from their prior."""
        coding: Any = self.grouped.coding
        if found := coding and coding.grouped(new_rows):
            return self.full_design(*found[:2]), found[2]
        if np.shape(new_rows)[-1:] != (self.columns,):
            raise InputError("Give the new rows by name, with their groups, in a dict or a table.")
        return coded_rows(new_rows, self), None

    def weighted_predictive(self, design: Array, row_weights: Array, *, joint: bool) -> Any:
        # As in any linear model, the latent value is proportional to the row.
        return LinearFit.weighted_predictive(cast("Any", self), design, row_weights, joint=joint)

    def weight_columns(self, data: Data) -> Data:
        return self.grouped.take(self.fitted_places(data)).expanded()

    def full_design(self, design: Array, terms: Sequence[GroupTerm]) -> Any:
        """Sparse rows with a column for every weight, and then those of the new groups."""
        known, new = [sparse.csr_array(design)], []
        for k, (term, fitted) in enumerate(zip(terms, self.grouped.groups, strict=True)):
            term = term.after(fitted)
            known.append(term.matrix()[:, : fitted.size])
            if term.size > fitted.size:
                sources = replace(term, values=self.unfitted(k, term.values))
                new.append(sources.matrix()[:, fitted.size :])
        return sparse.hstack(known + new, format="csr")

    def require_same_columns(self, data: Data) -> None:
        require_data_object(data)
        mine, theirs = ([term.label for term in d.groups] for d in (self.grouped, data))
        if mine != theirs:
            raise InputError(f"The fit has the group terms {mine}, but these rows have {theirs}.")
        require_same_columns(self.grouped, data)

    def update(self, data: Data) -> Self:
        self.require_same_columns(data)
        old, terms = self.grouped, []
        for first, second in zip(old.groups, data.groups, strict=True):
            second = second.after(first)
            codes, values = np.r_[first.codes, second.codes], np.r_[first.values, second.values]
            terms.append(replace(second, codes=codes, values=values))
        rows = old.followed_by(data)
        kept: Any = {"coding": rows.coding, "row_weights": rows.row_weights}
        both = Data(rows.design, rows.targets, rows.names, rows.target_names, groups=terms, **kept)
        return self._continued(self.refit_rows(both))

    def merge(self, other: Self) -> Self:
        if not isinstance(other, GroupedFit) or other.variant != self.variant:
            raise InputError(
                "Mixed fits merge only under the same settings: fit the other rows with this "
                "fit's `variant`."
            )
        return self.update(other.grouped)

    def fitted_places(self, data: Data | None) -> Any:
        """Where these rows are among the fitted ones. They may have a column for every weight."""
        mine = self.grouped
        if data is None or data is mine:
            return slice(None)
        if isinstance(data, Data) and not data.groups and data.weights == len(self.names):
            return fitted_indices(mine.expanded(), data)
        self.require_same_columns(data)

        def flattened(rows: Data) -> Data:
            terms = [new.after(old) for new, old in zip(rows.groups, mine.groups, strict=True)]
            columns = [part for term in terms for part in (term.codes, term.values)]
            return Data(
                np.column_stack([rows.design, rows.relative_precisions, *columns]), rows.targets
            )

        return fitted_indices(flattened(mine), flattened(data))

    def require_fitted(self, data: Data) -> None:
        self.fitted_places(data)
