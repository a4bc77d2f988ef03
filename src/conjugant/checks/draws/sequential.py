"""One false-alarm budget over every statistical check of a comparison.

All statistics share one Bonferroni-adjusted p-value. A borderline run is not judged, but repeated
on fresh, longer chains, after Gandy and Scott. A correct comparison then fails with probability
about CERTAIN + SUSPECT * CONFIRMED, or UNREPEATABLE for draws that cannot be repeated: 1e-5. That
is a tenth of the promised rate, to allow for t being only an approximation so far into its tails.
"""

from collections.abc import Callable

from scipy.special import ndtri, stdtrit

from conjugant.checks.draws.assessment import Assessment, ScoredRun, conclude, measure
from conjugant.checks.draws.levels import (
    CERTAIN,
    CONFIRMED,
    DOUBTFUL,
    POWER,
    RETEST_LENGTH,
    SUSPECT,
)
from conjugant.checks.draws.observation import Observation
from conjugant.core.records import Sensitivity

UNREPEATABLE = 1e-5
UNREPEATABLE_DOUBTFUL = 1e-3
PROMISED = 0.05
"""At default settings, a mean off by this many sds or an sd off by this fraction is caught."""


def assess(
    observe: Callable[[int, int], Observation],
    *,
    repeatable: bool,
    extend: bool = False,
    room: int = RETEST_LENGTH**2,
) -> Assessment:
    """Run the posterior, predictive and leave-one-out checks.

    Args:
        observe: makes a fresh run, so many times as long as asked and perhaps with smaller steps.
        repeatable: whether `observe` can be called again, which draws from a file cannot.
        extend: whether the run's length is ours to choose, to mend mixing and reach `PROMISED`.
        room: how many times as long as asked a run may be before it takes much memory.
    """
    requests: list[tuple[int, int]] = []

    def fresh(length: int, retries: int = 0) -> ScoredRun:
        retries = max([retries, *(was for _, was in requests)])
        requests.append((length, retries))
        run = measure(observe(length, retries))
        # Still smaller steps can mend divergences, but not chains that mix badly.
        mendable = run.health.only_diverged and retries == 1
        if extend and (mendable or (run.health.problem and not retries)):
            del run
            return fresh(max(length, RETEST_LENGTH), retries + 1)
        return run

    run = fresh(1)
    if not repeatable:
        sensitivity = _sensitivity(run, UNREPEATABLE)
        return conclude(run, 1, sensitivity, UNREPEATABLE, UNREPEATABLE_DOUBTFUL)

    sensitivity = _sensitivity(run, SUSPECT)
    blunt = max(sensitivity.mean or 0, sensitivity.sd or 0) / PROMISED
    # A lengthened run replaces the first, so this at most doubles the chance of a false alarm.
    if extend and blunt > 1 and run.p >= SUSPECT and len(requests) == 1 and room > 1:
        del run
        run = fresh(min(int(blunt**2) + 1, RETEST_LENGTH, room))
        sensitivity = _sensitivity(run, SUSPECT)
    if run.health.problem or not CERTAIN <= run.p < SUSPECT:
        return conclude(run, len(requests), sensitivity, UNREPEATABLE, DOUBTFUL)

    del run
    # With the many statistics of a large model, twice the draws confirm what was stated to show.
    last = requests[-1][0]
    run = fresh(last * (RETEST_LENGTH if last * RETEST_LENGTH <= 2 * room else 2))
    return conclude(run, len(requests), sensitivity, CONFIRMED, DOUBTFUL)


def shortfall(sensitivity: Sensitivity) -> str:
    """A sentence, if a run whose length was left to us falls short of `PROMISED`."""
    if max(mean := sensitivity.mean or 0, sd := sensitivity.sd or 0) <= PROMISED:
        return ""
    return (
        f"So large a model gets a shorter run, which can miss a mean off by under {mean:.2g} sd or "
        f"an sd off by under {sd:.1%}: raise draws= for a sharper one."
    )


def _sensitivity(run: ScoredRun, level: float) -> Sensitivity:
    """The errors that would push one quantity past `level`, 95 times in 100."""
    if run.health.problem:
        return Sensitivity()
    z = -stdtrit(run.batches.count - 1, level / (2 * run.count)) + ndtri(POWER)

    mean, square = z * run.errors(run.main)
    # A mean square of 1 + 2e means an sd of about 1 + e.
    return Sensitivity(mean=float(mean) or None, sd=float(square) / 2 or None)
