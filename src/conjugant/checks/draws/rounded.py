"""Draws that were rounded when they were saved. What rounding can explain is no sampler's fault.

How far rounding moves each score is measured, by scoring the draws once more after moving each
value within its rounding step. No more of a miss than that is excused.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conjugant.checks.draws.assessment import Assessment, conclude
from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.sequential import UNREPEATABLE, UNREPEATABLE_DOUBTFUL
from conjugant.checks.draws.statistics import Tests
from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.core.records import Check, Status
from conjugant.densities.scores import LARGEST_SCORE

_COARSE = 0.1
"""Scores that rounding moves this far, in sds, tie often enough to spoil a mixing diagnostic."""


def allow_for_rounding(
    judged: Assessment, observe: Callable[[Draws], Observation], rng: np.random.Generator
) -> Assessment:
    """The assessment, inconclusive where it missed by rounding alone. `observe` uses `rng`."""
    draws, run = judged.draws, judged.run
    missed = {c.name for c in judged.checks if c.status in (Status.FAIL, Status.INCONCLUSIVE)}
    if not (draws.rounding and missed):
        return judged
    state = rng.bit_generator.state
    before = _series(observe(draws))
    # The same random numbers, so that only the values differ.
    rng.bit_generator.state = state
    after = _series(observe(replace(draws, values={**draws.values, **draws.rounding.moved})))
    moves = {
        label: float(np.sqrt(np.mean(np.fmin((after[label] - series) ** 2, LARGEST_SCORE**2))))
        for label, series in before.items()
        if label in after
    }
    tests = {name: [_excused(each, moves) for each in group] for name, group in run.tests.items()}
    rest = conclude(
        replace(run, tests=tests), 1, judged.sensitivity, UNREPEATABLE, UNREPEATABLE_DOUBTFUL
    )
    cause = (
        f"The draws are rounded to {draws.rounding.words}, which is too coarse for this posterior: "
        "save more digits, as with CmdStan's sig_figs=18."
    )

    def reworded(was: Check, now: Check) -> Check:
        if was.name in missed and now.status != was.status:
            return Check(was.name, Status.INCONCLUSIVE, cause, was.figures)
        if run.health.problem and max(moves.values(), default=0) > _COARSE:
            return replace(was, summary=f"{was.summary} {cause}")
        return now if now.status == Status.FAIL else was

    checks = list(map(reworded, judged.checks, rest.checks))
    return replace(judged, checks=checks, findings=rest.findings)


def _series(seen: Observation) -> dict[str, Array]:
    """What each statistic averages, by label."""
    groups = [(g.labels, g.scores) for g in (*seen.predictive, *seen.posterior, *seen.joint)]
    groups += [(each.labels, each.logs) for each in seen.harmonic]
    groups += [(each.labels, each.shifts) for each in seen.residuals]
    # Rounding moves the log density by about as many sds as it moves the draw.
    groups += [(("the log density",), each.heights[None]) for each in seen.fluxes]
    return {label: row for labels, rows in groups for label, row in zip(labels, rows, strict=True)}


def _excused(tests: Tests, moves: dict[str, float]) -> Tests:
    """Rounding moves a share of the draws to first order, and a variance to second."""
    largest = max(moves.values(), default=0)
    move = np.array([moves.get(label, largest) for label in tests.labels])
    room = 2 * move + 3 * move**2
    return replace(tests, error=np.sign(tests.error) * np.maximum(np.abs(tests.error) - room, 0))
