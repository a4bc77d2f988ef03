"""Whether a density that is not the posterior is a standard approximation to it."""

from contextlib import suppress

import numpy as np

from conjugant.checks.factorised import Factorised
from conjugant.claims.base import Context
from conjugant.claims.laplace import Expansion
from conjugant.claims.update import NEARLY_CONVERGED, is_fixed_point
from conjugant.core.errors import FAILURES
from conjugant.core.records import Finding
from conjugant.densities.factors import Density, listed
from conjugant.diagnosis.wording import finding

_DRAWS = 8
"""Enough to tell the size of a gap from the posterior."""
_MOST_COORDINATES = 60
"""Most claims that fail are simply wrong, so only what is quick is tried."""


def approximation(context: Context, claim: Density | None) -> Finding | None:
    """Says so if the claim is a Laplace approximation or a mean-field fixed point."""
    model = context.model
    if not claim or claim.given or not claim.drawable or set(claim.names) != set(model.names):
        return None
    if (~model.whole).sum() > _MOST_COORDINATES:
        return None
    # A generator of its own leaves the draws of the other checks as they were.
    rng, kind = np.random.default_rng(0), None
    with suppress(*FAILURES):
        points = [claim.draw(model.start, rng) for _ in range(_DRAWS)]
        gaps = [model.logp(point) - claim.log_density(point) for point in points]
        # So near the posterior, a slip would pass for an approximation that had not converged.
        if np.ptp(gaps) < NEARLY_CONVERGED:
            return None
    with suppress(*FAILURES):
        expansion = Expansion.of(model, claim, rng)
        if expansion.at_peak and expansion.curved_alike:
            kind = "Laplace", "the Laplace approximation to it"
    first = claim.factors[0]
    with suppress(*FAILURES):
        several = sum(not factor.parents for factor in claim.factors) > 1
        several = several or (len(first.entries) > 1 and first.distribution({}).separable)
        if not kind and several and is_fixed_point(Factorised(model, claim, rng), rng):
            kind = "MeanField", "a fixed point of mean-field variational Bayes"
    if kind is None:
        return None
    text = f"The claim is not the posterior, but it is {kind[1]}: verify claims.{kind[0]}(claim)."
    return finding(listed(claim.names), "shape", None, text)
