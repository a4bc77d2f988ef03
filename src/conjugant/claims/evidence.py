"""A claimed log evidence, for when no normalised posterior gives it exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, stdtrit

from conjugant.checks.draws.sequential import UNREPEATABLE
from conjugant.checks.exact.condition_number import condition_number
from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.tolerance import NEGLIGIBLE
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import rests_on_sampling
from conjugant.core.arrays import Array, Point
from conjugant.core.errors import InputError
from conjugant.core.records import Check, Status, number
from conjugant.diagnosis.wording import describe_constant, finding
from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region

_COARSEST_SMC = 1.0
"""An estimate that cannot see an error of this size in the log evidence supports no verdict."""
_REMEDY = "Give the posterior as SciPy distributions, and the identity checks it exactly."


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
        hidden = f"SMC's Monte Carlo error could hide a log evidence off by under {allowed:.2g}."
        check = Check("evidence", status, summary, figures)
        return Outcome([check], statement=hidden, integral_error=number(allowed))


def check_by_integration(
    context: Context, claimed: float, seen: Sequence[Point], constant: float | None
) -> Outcome:
    """The claimed log evidence against the integral over all variables.

    Args:
        seen: points that the integral must cover.
        constant: the log evidence, if the claimed posterior happens to be normalised.
    """
    model, rng = context.model, context.rng
    region = replace(Region.of(model, rng, seen), seen=seen)
    try:
        integral = Integrated(model, model.names, region, rng)
    except NoIntegralError as reason:
        summary = f"The log evidence could not be found. {reason} {_REMEDY}"
        return Outcome([Check("evidence", Status.INCONCLUSIVE, summary)])
    (estimate, error), typical = integral.total(), region.trials[0]
    # A right value may itself come from a numerical integral.
    slack = max(error + float(rounding_bound(model.rounding(typical))), NEGLIGIBLE / 10)
    summary = f"Integration puts the log evidence at {estimate:.10g}, to within {slack:.1g}"
    summary += f" ({'; '.join(integral.methods)})."
    figures = {"estimate": number(estimate), "slack": number(slack)}
    check, off = Check("evidence", Status.PASS, summary, figures), claimed - estimate

    def left_open(why: str) -> Outcome:
        return Outcome([replace(check, status=Status.INCONCLUSIVE, summary=f"{summary} {why}")])

    if abs(off) <= slack:
        if constant is not None and NEGLIGIBLE < abs(constant - claimed) < 2 * slack:
            given = f"it is {constant:.10g}, not {claimed:.10g}"
            return left_open(f"If the claim's function is normalised, {given}.")
        said = rests_on_sampling("log evidence", slack) * integral.sampled
        return Outcome([check], statement=said, integral_error=slack)
    if abs(off) <= 2 * slack:
        return left_open(_REMEDY)
    state = condition_number(model, model.names, typical)
    if abs(off) < 8 * model.precision * (
        model.rounding(typical, expanded=True) + state.inverse(1, True)
    ):
        return left_open(
            f"The claim is off by {off:+.1g}, which may be rounding, since {state.cause}."
        )
    fault = describe_constant(model, claimed, estimate)
    if slack > NEGLIGIBLE:
        text = f"{summary} The claimed {claimed:.6g} is off by {off:+.3g}."
        fault = finding("log evidence", "constant", off, text)
    return Outcome([replace(check, status=Status.FAIL)], [fault], integral_error=slack)
