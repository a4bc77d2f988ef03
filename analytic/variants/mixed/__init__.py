"""Flat fixed effects, and normal group effects whose covariances are estimated or integrated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from conjugant.analytic.fit import Fit, counted
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.analytic.linalg.triangles import triangle_of
from conjugant.analytic.notation import NORMAL, Formulas
from conjugant.analytic.variants import flat
from conjugant.analytic.variants.mixed.blocks import Reduction
from conjugant.analytic.variants.mixed.known import MixedFit
from conjugant.analytic.variants.mixed.one_variance import OneVarianceFit
from conjugant.analytic.variants.mixed.reml import best_roots
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Flat, Mixed

FORMULAS: Formulas = (
    ("Likelihood", rf"t \mid w, \beta \sim {NORMAL}(\Phi w,\ \beta^{{-1}} I)"),
    ("", r"\Phi w = X c + Z b, \text{ for fixed effects } c \text{ and group effects } b"),
    ("Prior", rf"p(c) = 1, \quad b_g \sim {NORMAL}(0,\ L L^\top) \text{{ for each group }} g"),
    ("", r"A = \text{the precision of that prior, which is zero for } c"),
    ("Posterior", rf"w \mid L, \beta, t \sim {NORMAL}(m,\ S)"),
    ("", r"S^{-1} = A + \beta \Phi^\top \Phi, \quad m = \beta S \Phi^\top t"),
    (
        "REML",
        r"L \text{ and } \beta \text{ are held where } p(t \mid L, \beta) \text{ is greatest}",
    ),
    ("Integrated", r"L = \tau, \quad p(\tau, \beta \mid t) \propto p(t \mid \tau, \beta) / \beta"),
    ("Predictive", rf"{NORMAL}(\phi^\top m,\ \beta^{{-1}} + \phi^\top S \phi)"),
    ("", r"\text{A new group adds } z^\top L L^\top z \text{ to the variance}"),
)


class UngroupedFit(flat.FlatFit):
    """Without a group term, only the flat fixed effects are left."""

    def refit(self, factor: TriangularFactor) -> UngroupedFit:
        return UngroupedFit(self.variant, factor, None)

    @property
    def notes(self) -> list[str]:
        return [*super().notes, "There is no group term such as (1 | g), so this is the flat fit."]


def fit(variant: Mixed, data: Data) -> Fit:
    if not data.groups:
        return from_factor(variant, TriangularFactor.of(data), data)
    if variant.group_scale is not None:
        return MixedFit(variant, data)
    _require_identified(variant, data)
    if variant.variances == "integrated":
        return OneVarianceFit.of(variant, data)
    rows = Reduction(data)
    roots, beta, singular = best_roots(rows, variant.noise_precision)
    factors = []
    for triangle, root in zip(rows.triangles, roots, strict=True):
        upper = triangle_of(np.linalg.solve(triangle, root).T / np.sqrt(beta))
        factors.append(upper.T * np.sign(upper.diagonal()))
    variant = replace(variant, group_scale=linalg.block_diag(*factors), noise_precision=beta)
    return MixedFit(variant, data, rows, singular)


def from_factor(variant: Mixed, factor: TriangularFactor, data: Data | None = None) -> Fit:
    scales = () if variant.group_scale is None else variant.group_scale
    if np.size(scales) or variant.variances == "integrated":
        raise InputError("These settings need a group term in the formula, such as (1 | g).")
    beta = flat.from_factor(Flat(noise_precision=variant.noise_precision), factor).noise_precision
    return UngroupedFit(replace(variant, group_scale=(), noise_precision=beta), factor, data)


def _require_identified(variant: Mixed, data: Data) -> None:
    """Refuse terms whose variance these rows cannot tell from the rest."""
    if data.rows <= data.weights:
        raise ImproperError(
            f"Estimating variances with {counted(data.weights, 'fixed effect')} needs more rows "
            f"than {data.rows}."
        )
    for term in data.groups:
        groups = np.count_nonzero(np.bincount(term.codes))
        if groups < 2:
            raise ImproperError(f"{term.label} has only one group, so it has no variance.")
        if variant.noise_precision is None and groups * term.width >= data.rows:
            raise ImproperError(
                f"{term.label} has {groups * term.width:,} effects for {data.rows:,} rows, so it "
                "cannot be told from the noise. If the standard errors are known, give row "
                "weights of 1 / se**2 and a noise_precision of 1."
            )
