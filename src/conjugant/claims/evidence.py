"""A claimed log evidence, for when no normalised posterior gives it exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtri, stdtrit

from conjugant.checks.draws.sequential import UNREPEATABLE
from conjugant.checks.exact.typical_set import (
    other_peaks,
    own_points,
    peak_coordinates,
    unconstrained_density,
)
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.core.optimise import maximise, quadratic
from conjugant.core.records import Check, Status, number
from conjugant.diagnosis.wording import finding

_RUNS, _POINTS = 16, 128
_DOF = 4
_MOST_COORDINATES = 30
_LEAST_EFFICIENCY = 0.1
_HEAVIEST = 50.0
_COARSEST, _COARSEST_SMC = 0.25, 1.0
"""Estimates that cannot see an error of this size in the log evidence support no verdict."""


@dataclass(frozen=True)
class Evidence(Claim):
    """The log marginal likelihood, against an integral of the model's density."""

    value: float

    def check(self, context: Context) -> Outcome:
        return check_by_integration(context, self.value, [], None)


@dataclass(frozen=True)
class SmcEvidence(Claim):
    """The same against SMC. `estimate` gives several runs' log evidences from a seed."""

    value: float
    estimate: Callable[[int], Array]

    def check(self, context: Context) -> Outcome:
        context.say("estimating the evidence by SMC")
        try:
            runs = self.estimate(int(context.rng.integers(2**31)))
        except InputError as reason:
            return Outcome([Check("evidence", Status.INCONCLUSIVE, str(reason))])
        # SMC is unbiased for the evidence, not for its log.
        estimate = float(logsumexp(runs) - np.log(len(runs)))
        error = float(runs.std(ddof=1) / np.sqrt(len(runs)))
        allowed = -stdtrit(len(runs) - 1, UNREPEATABLE / 2) * error
        summary = f"SMC gives {estimate:.3f} ± {error:.2g} for the log evidence; "
        summary += f"exact {self.value:.3f}."
        figures = {"exact": self.value, "estimate": number(estimate), "mcse": number(error)}
        status = Status.PASS if abs(estimate - self.value) <= allowed else Status.FAIL
        if not allowed <= _COARSEST_SMC:
            status, summary = Status.INCONCLUSIVE, f"{summary} That is too rough."
        return Outcome([Check("evidence", status, summary, figures)])


def check_by_integration(
    context: Context, claimed: float, seen: Sequence[Point], constant: float | None
) -> Outcome:
    """`seen` are points that the integral must cover; `constant` is as in `check_evidence`."""
    integral = integrate(context.model, seen, context.rng)
    check = check_evidence(claimed, integral, constant)
    if integral is None or check.status != Status.FAIL:
        return Outcome([check])
    error = claimed - integral.estimate
    text = f"{check.summary} The claimed {claimed:.6g} is off by {error:+.3g}."
    return Outcome([check], [finding("log evidence", "constant", error, text)])


@dataclass(frozen=True)
class Integral:
    """`slack` is what chance allows between `estimate` and the truth."""

    estimate: float
    slack: float


def integrate(model: Model, seen: Sequence[Point], rng: np.random.Generator) -> Integral | None:
    """Quasi-random importance sampling from a Student fitted at the peak.

    None if the weights show that it does not cover the posterior, there or at the points `seen`.
    """
    size = len(model.owners)
    if size > _MOST_COORDINATES:
        return None
    whole = model.whole

    def density(free: Array) -> float:
        return float(np.nan_to_num(unconstrained_density(model, free), nan=-np.inf, neginf=-np.inf))

    own = own_points(model, rng)
    centre, widths = peak_coordinates(model, own, rng)
    centre, axes = maximise(density, centre, widths * ~whole), np.diag(widths)
    for _ in range(0 if whole.any() else 2):
        precision = quadratic(density, centre, axes / 4)[1] * 16
        if np.isfinite(precision).all() and np.linalg.eigvalsh(precision)[0] > 0:
            axes = axes @ np.linalg.inv(np.linalg.cholesky(precision)).T
    student = stats.multivariate_t(np.zeros(size), df=_DOF)

    def log_weights(white: Array) -> Array:
        heights = np.array([density(centre + axes @ step) for step in white])
        return np.asarray(heights - student.logpdf(white) + np.linalg.slogdet(axes)[1])

    runs = []
    for _ in range(_RUNS):
        unit = stats.qmc.Sobol(size + 1, bits=52, rng=rng).random(_POINTS)
        radius = np.sqrt(_DOF / stats.chi2.ppf(unit[:, :1], _DOF))
        runs.append(log_weights(ndtri(unit[:, 1:]) * radius))
    estimate = float(logsumexp(runs) - np.log(_RUNS * _POINTS))
    weights = np.exp(np.array(runs) - estimate)
    places = [model.locate(point)[1] for point in [*seen, *own]]
    # A second peak far from the first leaves no mark on the weights, so it is looked for.
    places += other_peaks(model, density, centre, widths, rng)
    high = [place for place in places if np.isfinite(place).all()]
    high = [place for place in high if density(place) > density(centre) - 10] + [centre]
    elsewhere = log_weights(np.linalg.solve(axes, (np.array(high) - centre).T).T)
    efficient = 1 / np.mean(weights**2) > _LEAST_EFFICIENCY
    if not efficient or elsewhere.max() > estimate + np.log(_HEAVIEST):
        return None
    error = weights.mean(axis=1).std(ddof=1) / np.sqrt(_RUNS)
    return Integral(estimate, float(-stdtrit(_RUNS - 1, UNREPEATABLE / 2) * error))


def check_evidence(claimed: float, integral: Integral | None, constant: float | None) -> Check:
    """`constant` is the log evidence if the claim's function happens to be normalised."""
    remedy = "Give the posterior as SciPy distributions, and the identity checks it exactly."
    if integral is None:
        summary = f"The log evidence could not be found by integration. {remedy}"
        return Check("evidence", Status.INCONCLUSIVE, summary)
    error, slack = abs(claimed - integral.estimate), integral.slack
    figures = {"estimate": number(integral.estimate), "slack": number(slack)}
    summary = (
        f"Integration puts the log evidence at {integral.estimate:.6g}, to within {slack:.1g}."
    )
    if error > 2 * slack:
        return Check("evidence", Status.FAIL, summary, figures)
    if error > slack or slack > _COARSEST:
        return Check("evidence", Status.INCONCLUSIVE, f"{summary} {remedy}", figures)
    if constant is not None and 1e-8 * (1 + abs(claimed)) < abs(constant - claimed) < 2 * slack:
        doubt = f"If the claim's function is normalised, it is {constant:.10g}, not {claimed:.10g}."
        return Check("evidence", Status.INCONCLUSIVE, f"{summary} {doubt}", figures)
    return Check("evidence", Status.PASS, summary, figures)
