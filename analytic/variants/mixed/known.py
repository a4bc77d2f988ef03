"""The normal posterior at known variances, whether REML's or the user's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.univariate import Normal
from conjugant.analytic.fits.conjugate import ConjugatePosterior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.variants.mixed.blocks import Elimination, Reduction
from conjugant.analytic.variants.mixed.grouped import GroupedFit
from conjugant.analytic.variants.mixed.reml import criterion
from conjugant.core.arrays import EPS, Array, Seed
from conjugant.core.data import Data
from conjugant.core.groups import scale_blocks
from conjugant.core.limits import JOINT_ROWS
from conjugant.core.settings import Mixed
from conjugant.core.validation import settled

_PLUG_IN = (
    "The group variances were estimated from these data and then taken as known, so the intervals "
    "are too narrow if the groups are few. With one variance, variances='integrated' allows for it."
)


@dataclass(frozen=True, eq=False)
class BlockPosterior(ConjugatePosterior):
    """A normal posterior whose covariance is never formed."""

    root: Any

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        white = np.random.default_rng(random_state).standard_normal((len(self.centre), size))
        return {"w": self.centre + self.noise_scale * self.root.solve(white).T}

    def pair(self, first: int, second: int) -> Elliptical:
        picks = sparse.eye_array(len(self.centre), format="csr")[[first, second]]
        return Elliptical(picks @ self.centre, self.noise_scale * self.root.project(picks))


class MixedFit(GroupedFit):
    """The fit at the variant's `group_scale` and `noise_precision`.

    Attributes:
        group_cov: the covariance of a group's effects, for each term by its label.
        group_sd: the square roots of those diagonals, in one vector.
        singular: the labels of the terms whose best covariance is singular.
        reml_criterion: -2 `log_evidence`.
    """

    variant: Mixed

    def __init__(
        self,
        variant: Mixed,
        data: Data,
        rows: Reduction | None = None,
        singular: Sequence[bool] = (),
    ) -> None:
        self.variant, self.grouped, self.rows, self.coding = variant, data, data.rows, None
        self.names, self.target_names = data.expanded_names, data.target_names
        beta = self.noise_precision = settled(variant.noise_precision)
        self._scales, rows = scale_blocks(variant.group_scale, data.groups), rows or Reduction(data)
        roots = [R @ L * np.sqrt(beta) for R, L in zip(rows.triangles, self._scales, strict=True)]
        solved = Elimination(rows, roots)
        m, V = solved.posterior()  # V⁻¹ = A / β + ΦᵀΦ, so S = V / β and m = βSΦᵀt
        self._posterior = BlockPosterior(m, V, beta)
        self.reml_criterion = criterion(solved, beta)
        labels = [term.label for term in data.groups]
        self.group_cov = {label: L @ L.T for label, L in zip(labels, self._scales, strict=True)}
        self.group_sd = np.concatenate([np.linalg.norm(L, axis=1) for L in self._scales])
        self.singular = tuple(labels[k] for k in np.flatnonzero(singular))

    def refit_rows(self, data: Data) -> MixedFit:
        return MixedFit(self.variant, data)

    def unfitted(self, term: int, values: Array) -> Array:
        return values @ self._scales[term]

    @cached_property
    def factor(self) -> TriangularFactor:
        """Of the dense design, by which a comparison bounds its rounding."""
        return TriangularFactor.of(self.grouped.expanded())

    @property
    def posterior(self) -> BlockPosterior:
        return self._posterior

    @property
    def mean(self) -> Array:
        return self.posterior.centre.copy()

    @property
    def cov(self) -> Array:
        JOINT_ROWS.enforce(self.columns)
        return self.jointly(sparse.eye_array(self.columns), noise=False).cov()

    @property
    def mode(self) -> dict[str, Array]:
        return {"w": self.mean}

    @property
    def log_evidence(self) -> float:
        return -self.reml_criterion / 2

    @property
    def evidence_comparable(self) -> bool:
        return False

    def _parts(self, design: Any) -> tuple[Any, Any]:
        design = sparse.csr_array(design)
        return design[:, : self.columns], design[:, self.columns :]

    def pointwise(self, design: Any, *, noise: bool) -> Normal:
        known, new = self._parts(design)
        fitted = (self.posterior.root.leverages(known) + noise) / self.noise_precision
        return Normal(known @ self.mean, np.sqrt(fitted + new.power(2).sum(axis=1)))

    def jointly(self, design: Any, *, noise: bool) -> Elliptical:
        JOINT_ROWS.enforce(design.shape[0])
        (known, new), scale = self._parts(design), self.posterior.noise_scale
        sources = (
            scale * self.posterior.root.project(known),
            new[:, np.unique(new.indices)].toarray(),
        )
        return Elliptical(known @ self.mean, np.hstack(sources), scale * noise)

    def loo(self, data: Data | None = None) -> Array:
        rows = self.grouped.take(self.fitted_places(data))
        design, weights = self.full_design(rows.design, rows.groups), rows.relative_precisions
        one_minus_h = 1 - weights * self.posterior.root.leverages(design)
        # Less is the rounding of a row that alone fixes a fixed effect.
        one_minus_h[one_minus_h < 1e4 * EPS] = np.nan
        residuals = (rows.targets - design @ self.mean) / one_minus_h
        return Normal(residuals, (self.noise_precision * weights * one_minus_h) ** -0.5).logpdf(0)

    @property
    def notes(self) -> list[str]:
        notes = []
        for term, L in zip(self.grouped.groups, self._scales, strict=True):
            sds = np.linalg.norm(L, axis=1)
            between = (L @ L.T / np.outer(sds, sds))[np.tril_indices(term.width, -1)]
            found = "sd " + ", ".join(f"{sd:.6g}" for sd in sds)
            found += ", and correlation " * (term.width > 1) + ", ".join(
                f"{r:.3f}" for r in between
            )
            notes.append(f"{term.label} has {len(term.levels):,} groups, of {found}.")
        notes.append(f"The noise has sd {self.posterior.noise_scale:.6g}.")
        notes += [
            f"The likelihood of {label} is greatest at a boundary, where an sd is 0 or the effects "
            "are fully correlated: this is that limit."
            for label in self.singular
        ]
        return notes + ([_PLUG_IN] if "group_scale" in self.estimated else super().notes)
