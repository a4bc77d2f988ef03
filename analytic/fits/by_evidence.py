"""The base of the fits whose precisions are at a maximum of the evidence."""

from __future__ import annotations

from typing import Any, Self

from conjugant.analytic.fits.conjugate import ConjugateFit, rounding_squares
from conjugant.analytic.fits.defaults import is_flat
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.variants.gaussian import GaussianFit

LIMIT = 1e12
"""A ratio α / β this far beyond a sum of squares gives its limit's fit, to twelve digits."""


class EvidenceFit(ConjugateFit):
    """The Gaussian fit at the best precisions, which `update` and `merge` choose afresh.

    Attributes:
        asked: the settings as they were given, since other rows may have another intercept.
        boundary: "no signal" or "no noise" if the evidence is greatest in that limit. The fit is
            then the limit's, and that precision is a finite stand-in for infinity.
    """

    asked: Any
    boundary: str | None

    def refit(self, factor: TriangularFactor) -> Self:
        fit_of: Any = type(self)
        later: Self = fit_of(self.asked, factor, None)
        return later

    def refit_same_prior(self, factor: TriangularFactor) -> GaussianFit:
        return GaussianFit(self.model_settings, factor, None, self.prior)

    def leaves_only_rounding(self, spectrum: Spectrum) -> bool:
        """Whether the residual is rounding alone. The SVD adds some of its own to the factor's."""
        return 0 < spectrum.rss <= 256 * rounding_squares(self.factor, self.mean, None)

    @property
    def notes(self) -> list[str]:
        limit = f"The evidence is greatest at a boundary, with {self.boundary}: this is that limit."
        return [*super().notes, *[limit] * bool(self.boundary)]


def has_flat_intercept(variant: Any, factor: TriangularFactor) -> bool:
    """Whether the intercept's prior is flat. Too few rows for the evidence are refused."""
    flat = is_flat(variant.flat_intercept, None, factor)
    if factor.rows < 2 + flat:
        raise ImproperError(
            f"The {variant.name} variant needs at least {2 + flat} rows to tell signal from "
            f"noise, not {factor.rows}."
        )
    return flat
