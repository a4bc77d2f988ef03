"""Claimed leave-one-out and predictive densities, against averages of the model's likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from conjugant.checks.draws.observation import Harmonic, Observation
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import Array, Points
from conjugant.core.draws import Draws


@dataclass(frozen=True)
class HeldOut(Claim):
    """The log densities of some observations, given the data without them.

    Attributes:
        kind: "leave-one-out" if the observations are among the data, and "predictive" if new.
        log_likelihood: from points to the model's log likelihood of each, (points, observations).
        rounding: bounds the error of a log density.
    """

    kind: Literal["leave-one-out", "predictive"]
    labels: Sequence[str]
    log_densities: Array
    log_likelihood: Callable[[Points], Array]
    rounding: float

    def check(self, context: Context) -> Outcome:
        return Outcome(observe=self._observe)

    def _observe(self, draws: Draws) -> Observation:
        sign = 1 if self.kind == "leave-one-out" else -1
        logs = np.ascontiguousarray(sign * self.log_likelihood(draws.points).T)
        claimed = Harmonic(
            self.kind,
            tuple(self.labels),
            logs.reshape(-1, *draws.shape),
            sign * self.log_densities,
            self.rounding,
        )
        return Observation(draws, harmonic=[claimed])
