"""Derived mean-field updates, run to a fixed point and checked there."""

from typing import Any

import numpy as np

from conjugant.api.gibbs import Checks, scattered_start
from conjugant.claims.mean_field import MeanField
from conjugant.core.errors import FAILURES
from conjugant.derivation.conditionals import Conditional, NoFormula
from conjugant.derivation.joint import Joint
from conjugant.derivation.mean_field import Updates


class MeanFieldUpdates:
    """Coordinate-ascent variational Bayes with one factor for each variable. It typesets itself.

    Attributes:
        updates: the formulas of each factor, in the moments of the others.
        factors: their distributions at a fixed point, as `claims.MeanField` takes them.
    """

    def __init__(self, joint: Joint, conditionals: dict[str, Conditional], checks: Checks) -> None:
        ascent, model, rng = (
            Updates(joint, conditionals),
            checks.model,
            np.random.default_rng(checks.seed),
        )
        self.joint, self.updates = joint, ascent.updates
        try:
            self.factors: dict[str, Any] = ascent.converged(scattered_start(model, rng))
        except FAILURES as error:
            raise NoFormula("The updates do not converge.") from error
        checks.require(MeanField(self.factors))

    def latex(self) -> str:
        from conjugant.reports import derivation

        return derivation.as_latex(derivation.outline_of_updates(self, latex=True))

    def __repr__(self) -> str:
        from conjugant.reports import derivation

        return derivation.as_text(derivation.outline_of_updates(self, latex=False))

    def _repr_html_(self) -> str:
        from conjugant.reports import derivation

        return derivation.as_fragment(derivation.outline_of_updates(self, latex=True))
