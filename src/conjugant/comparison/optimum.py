"""The claim of empirical Bayes that its precisions maximise the evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from conjugant.checks.exact.mode import check_mode
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import Array


@dataclass(frozen=True)
class EvidenceMaximum(Claim):
    """`gains` gives how much higher the log evidence gets in the model side's own searches."""

    gains: Callable[[], Array]
    rounding: float
    which: str = "maximum over the precisions"

    def check(self, context: Context) -> Outcome:
        best = check_mode(0.0, self.gains(), self.rounding, self.which, "The log evidence")
        return Outcome([replace(best, name="evidence maximum")])
