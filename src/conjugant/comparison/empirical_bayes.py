"""Empirical Bayes, which also claims that its two precisions maximise the evidence."""

from dataclasses import replace

import numpy as np

from conjugant.checks.exact.mode import check_mode
from conjugant.comparison.pairing import Pairing
from conjugant.core.records import Check


class EmpiricalBayesPairing(Pairing):
    def optima(self) -> list[Check]:
        gains = self.side.evidence_gains(self.fit.model_settings, self.data)
        tolerance = self.tolerance({"w": np.asarray(self.fit.mean)[None]})[0]
        best = check_mode(0.0, gains, tolerance, "maximum over both precisions", "The log evidence")
        return [*super().optima(), replace(best, name="evidence maximum")]
