"""From the simulations' ranks to checks, under one false-alarm budget."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from conjugant.calibration.ranks import KEPT, LOST, Outcome
from conjugant.calibration.simulator import LOG_LIKELIHOOD
from conjugant.calibration.studies import CLOSED_FORM, SAMPLER
from conjugant.calibration.uniformity import ASPECTS, p_values, scores_of, smallest_errors
from conjugant.core.arrays import Array
from conjugant.core.records import Check, Finding, Status, number

FALSE_ALARMS = 1e-4
DOUBTFUL = 2e-3
"""Ranks that are this unlikely are no agreement: more simulations would settle it."""
FEWEST = 100
SLACK = {CLOSED_FORM: 0.0, SAMPLER: 0.03}
"""What thinning leaves of the autocorrelation adds to the variance of the ranks' normal scores.
This covers a sticky chain whose ESS, misjudged as enough, is only the number of draws kept."""
_MOST_REASONS = 20


@dataclass(frozen=True, eq=False)
class Side:
    """`ranks` is (simulations, quantities), with NaN where the fit failed.

    `lost` counts the fits that failed by their true values, which skews the others' ranks.
    """

    name: str
    labels: Sequence[str]
    ranks: Array
    lost: int = 0

    @classmethod
    def of(cls, name: str, labels: Sequence[str], outcomes: Sequence[Outcome]) -> "Side":
        failed = [np.nan] * len(labels)
        ranks = np.array([each.ranks.get(name, failed) for each in outcomes])
        return cls(name, labels, ranks, sum(each.failures.get(name) == LOST for each in outcomes))

    def judge(self, sides: int) -> tuple[Check, list[Finding]]:
        """Fits that fail by their data alone leave the rest uniform."""
        ranks = self.ranks[np.isfinite(self.ranks[:, 0])]
        count, tests = len(ranks), sides * len(ASPECTS) * len(self.labels)
        if not count:
            return Check(
                self.name, Status.INCONCLUSIVE, f"Every fit of the {self.name} failed."
            ), []
        # Fewer than this many cannot move a mean rank by half its standard error.
        if self.lost > np.sqrt(count) / 4:
            summary = (
                f"In {self.lost:,} simulations the prior gave values so extreme that the data lost "
                "their noise to rounding: calibrate under a narrower prior."
            )
            return Check(self.name, Status.INCONCLUSIVE, summary), []
        adjusted = np.minimum(p_values(ranks, SLACK[self.name]) * tests, 1)
        mean, sd = smallest_errors(count, KEPT, FALSE_ALARMS / tests, SLACK[self.name])
        least = float(adjusted.min())
        figures = {"simulations": float(count), "adjusted_p": least, "mean": mean, "sd": sd}
        if least < FALSE_ALARMS:
            findings = [self._finding(ranks, adjusted)]
            return Check(self.name, Status.FAIL, findings[0].text, figures), findings
        status = Status.INCONCLUSIVE
        if count < FEWEST:
            summary = f"Calibration needs {FEWEST} or more fitted simulations, and has {count}."
        elif least < DOUBTFUL:
            label = self.labels[int(adjusted.min(axis=0).argmin())]
            summary = f"The {self.name}'s ranks of {label} are borderline: run more simulations."
        else:
            status = Status.PASS
            summary = (
                f"Over {count:,} simulations, all {len(self.labels)} quantities rank uniformly."
            )
        return Check(self.name, status, summary, figures), []

    def _finding(self, ranks: Array, adjusted: Array) -> Finding:
        """A variable's shift or stretch, before anything that only a log density shows."""
        scores = scores_of(ranks)
        shifts, stretches = -scores.mean(axis=0), 1 / scores.std(axis=0) - 1
        sizes = np.abs([shifts, np.log1p(stretches), np.zeros_like(shifts)])
        missed = zip(*np.nonzero(adjusted < FALSE_ALARMS), strict=True)
        likelihood = self.labels.index(LOG_LIKELIHOOD)
        test, j = min(missed, key=lambda at: (np.sign(at[1] - likelihood), -sizes[at]))
        label, shift, stretch = self.labels[j], float(shifts[j]), float(stretches[j])
        whose = f"The {self.name}'s posterior"
        aspect: Literal["location", "scale", "shape"] = "shape"
        size, text = None, f"{whose} of {label} has the wrong shape."
        # Ranks saturate, so a large error is known only to be large.
        if j == likelihood:
            text = (
                f"{whose} fits the data too {'well' if shift > 0 else 'poorly'}, by the ranks of "
                "the log likelihood: it may misuse the data or have the wrong correlations."
            )
        elif j > likelihood:
            how = f"is too {'high' if shift > 0 else 'low'}"
            how = how if ASPECTS[test] == "location" else "has the wrong spread"
            text = (
                f"{whose} shows no fault in any variable alone, but its {label} {how}: it may "
                "have the wrong correlations, as when a step reads a stale value."
            )
        elif ASPECTS[test] == "location":
            amount = f"about {abs(shift):.2g} sd" if abs(shift) < 1.5 else "well over 1 sd"
            aspect, size = "location", shift
            text = f"{whose} of {label} lies {amount} too {'high' if shift > 0 else 'low'}."
        elif ASPECTS[test] == "scale":
            aspect, size = "scale", stretch
            amount = f"about {1 + stretch:.2f}" if stretch > -0.35 else "at most 0.7"
            how = "wide" if stretch > 0 else "narrow, or scattered"
            text = f"{whose} of {label} is too {how}: {amount} times the right sd."
        side: Any = "sampler" if self.name == SAMPLER else "formula or model"
        return Finding(side, label, aspect, number(size), text)


def check_fits(outcomes: Sequence[Outcome]) -> tuple[Check, list[str]]:
    """The failed fits, counted, and grouped by reason. Any failure rules out agreement."""
    failed = [outcome for outcome in outcomes if outcome.failures]
    repeated = sum(outcome.repeated for outcome in outcomes)
    figures: dict[str, float | None] = {
        "simulations": float(len(outcomes)),
        "failed": float(len(failed)),
        "repeated": float(repeated),
    }
    if not failed:
        again = f", {repeated:,} of them only when the sampler ran again" * bool(repeated)
        return Check("fits", Status.PASS, f"All {len(outcomes):,} were fitted{again}.", figures), []
    reasons = Counter(reason for outcome in failed for reason in outcome.failures.items())
    first = {reason: each.index for each in failed[::-1] for reason in each.failures.items()}
    lines = [
        f"{side}, {count:,} failed, first in simulation {first[side, why] + 1}: {why}"
        for (side, why), count in reasons.most_common(_MOST_REASONS)
    ]
    if len(reasons) > len(lines):
        lines.append(f"and {len(reasons) - len(lines):,} other reasons")
    summary = f"A fit failed in {len(failed):,} of {len(outcomes):,} simulations ({lines[0]})."
    return Check("fits", Status.INCONCLUSIVE, summary, figures), lines
