"""EM's M step, where the E step is sampled: no neighbour of the new values may be higher."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from conjugant.checks.draws import levels
from conjugant.checks.draws.mixing import examine
from conjugant.checks.exact.mode import declared_density, highest_point
from conjugant.checks.expectation import Rule
from conjugant.checks.replicates import REPLICATES, heavy_tailed, standard_error
from conjugant.claims.base import Context, Outcome
from conjugant.claims.e_step import EStep, Surrogate
from conjugant.claims.mode import check_peak
from conjugant.core.arrays import Array, Point
from conjugant.core.draws import Draws
from conjugant.core.newton import whiten
from conjugant.core.records import Check, Finding, Status, number
from conjugant.densities.factors import listed
from conjugant.diagnosis.wording import finding, shown

_ROUGH = 64
"""Draws for the search, which put the peak within about an eighth of an sd."""
_NEIGHBOUR = 0.02
"""In sds: near enough that a rise shows the slope, on either side of a kink."""
_OWN_ERROR = 0.1
"""In sds. An E step of the user's that rests on a hundred draws, or on Laplace, is this far off."""
_COARSEST = 0.25
"""In sds. Draws that cannot see an error of this size support no verdict."""
_NEWTON_STEPS = 2
"""From the rough peak, each cuts the distance to the true one about eightfold."""
_FARTHEST = 30.0
"""An unconstrained coordinate that stands for a bound of the support."""


@dataclass(frozen=True)
class _Run:
    """What one set of draws says of the rises from the claim to its rivals.

    Attributes:
        p: for the greatest rise, adjusted for their number.
        errors: the standard error of each.
        problem: why the draws cannot be judged, if they cannot.
    """

    p: float
    errors: Array
    problem: str | None
    heavy_tailed: bool

    @classmethod
    def of(cls, step: EStep, rule: Rule, draws: Draws, rows: Array) -> "_Run":
        """The first of `rows` is the claim."""
        heights = rule.heights(step.model, rows)
        rises = heights[1:] - heights[0]
        rises[~np.isfinite(rises).all(axis=1)] = -1  # A rival that a draw rules out is lower.
        varying = rises[rises.std(axis=1) > step.rounding].reshape(-1, *draws.shape)
        labels = ["the log joint's slope"] * len(varying)
        problem = examine(draws, labels, varying).problem if labels else None
        means = rule.total(rises)
        errors = standard_error(means) + step.rounding
        p = len(means) * stdtr(REPLICATES - 1, -(means.mean(axis=1) / errors).max())
        return cls(min(float(p), 1.0), errors, problem, heavy_tailed(rises[:-1], step.rounding))


def check_by_draws(context: Context, step: EStep, new: Point) -> tuple[Surrogate, Outcome]:
    """The sampled surrogate, and the check. A borderline run is repeated, as a sampler's is."""
    context.say(f"sampling {listed(step.latent)}")
    rule, draws = step.sampled(1)
    few = rule.nodes[:: len(rule.nodes) // _ROUGH]
    rough = step.surrogate(Rule(rule.columns, few, np.full((_ROUGH, 1), 1 / _ROUGH)))
    if not (whole := step.surrogate(rule, rough.widths)).logp(new) > -np.inf:
        return whole, check_peak(replace(context, model=whole), new)
    claimed = np.nan_to_num(rough.unconstrain(new), posinf=_FARTHEST, neginf=-_FARTHEST)
    peak, axes = _rough_peak(rough, new, step)
    lengths = np.tile(np.where(rough.whole, 1, _NEIGHBOUR), 2)
    neighbours = claimed + lengths[:, None] * np.vstack([axes.T, -axes.T])
    rows = rough.rows_at(np.vstack([claimed, neighbours, peak]))
    run, fail = _Run.of(step, rule, draws, rows), levels.CERTAIN
    if run.problem or levels.CERTAIN <= run.p < levels.SUSPECT:
        context.say("sampling again, for longer")
        rule, draws = step.sampled(levels.RETEST_LENGTH)
        whole = step.surrogate(rule, rough.widths)
        run, fail = _Run.of(step, rule, draws, rows), levels.CONFIRMED

    t = -stdtrit(REPLICATES - 1, levels.SUSPECT / len(run.errors)) + ndtri(levels.POWER)
    resolution = float(t * (run.errors[:-1] / lengths).max() + _NEIGHBOUR / 2)
    basis = f"{len(rule.nodes):,} draws of {listed(step.latent)}"
    status, faults = Status.INCONCLUSIVE, []
    if run.problem:
        summary = f"The E step has no exact rule, and in {basis} {run.problem}."
    elif run.p >= levels.DOUBTFUL:
        summary = f"The E step rests on {basis}, which could hide an error of {resolution:.1g} sd."
        status = Status.PASS if resolution < _COARSEST else status
    else:
        summary = (fault := _fault(whole, claimed, peak, axes, basis)).text
        if run.p >= fail or run.heavy_tailed:
            summary += " Monte Carlo error could explain that."
        elif fault.size is not None and fault.size < _OWN_ERROR:
            summary += " If your own E step is sampled or approximate, that could be its error."
        else:
            status, faults = Status.FAIL, [fault]
    check = Check(
        "M step", status, summary, {"adjusted_p": run.p, "resolution": number(resolution)}
    )
    return whole, Outcome([check], faults, statement=summary)


def _rough_peak(rough: Surrogate, new: Point, step: EStep) -> tuple[Array, Array]:
    """Its coordinates, and as columns the axes along which it has unit width."""
    peak, widths = highest_point(rough, new, step.rounding, step.rng)
    if (gradient := rough.gradient(jacobian=False)) and (
        local := whiten(gradient, peak, widths)
    ).converged:
        return local.centre, local.matrix
    return peak, np.diag(np.where(rough.whole, 1, widths))


def _fault(whole: Surrogate, claimed: Array, peak: Array, axes: Array, basis: str) -> Finding:
    """Says where all the draws put the peak."""
    tried, gradient = [peak], whole.gradient(jacobian=False)
    for _ in range(_NEWTON_STEPS):
        if gradient:
            tried.append(tried[-1] + axes @ axes.T @ gradient(tried[-1][None])[1][0])
    *heights, height = (declared_density(whole, free) for free in (*tried, claimed))
    peak = tried[int(np.nanargmax(heights))]
    distance = float(np.sqrt(2 * max(np.nanmax(heights) - height, 0)))
    name = str(whole.owners[(np.abs(peak - claimed) / np.linalg.norm(axes, axis=1)).argmax()])
    right, given = shown(*(whole.constrain(free)[0][name] for free in (peak, claimed)))
    text = f"By {basis}, {name} should be about {right}, not {given}: off by {distance:.2g} sd."
    return finding(name, "location", distance, text)
