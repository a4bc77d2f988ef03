"""A claimed mode: the peak of the joint density in the variables as declared, with no Jacobian."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.exact.condition_number import condition_number
from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.mode import MOST_SEARCHED, check_mode, declared_density, highest_point
from conjugant.checks.exact.typical_set import unconstrained_density
from conjugant.checks.summary import withhold
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import Point, finite_array
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.optimise import LogDensity, maximise
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.factors import listed
from conjugant.densities.parsing import require_free
from conjugant.diagnosis.wording import finding, noted, shown
from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region

_CONVERGED = 1e-10
"""A mode may come from an optimiser: one that is this low lies about 1e-5 sd from the peak."""
LOOSELY_CONVERGED = 0.01
"""In sds. Optimisers stop this far off at their default tolerances, so that it proves no slip."""
_SAME_PEAK = 1e-8
"""In logs: within about 1e-4 sd, which a slip comes to only by a rare chance."""
_FARTHEST_MEASURED = 3.0
"""Beyond this many sds, a drop in the log density says little about the distance."""


def read_values(values: Any, model: Model, what: str) -> Point:
    """Values of some variables, in the model's order. `what` names them in errors."""
    if not isinstance(values, Mapping):
        raise InputError(f"{what} must be a dict from variable names to values.")
    for name in values:
        require_free(name, model, f"The {what}")
    point = {n: finite_array(values[n], f"The {what} of {n}") for n in model.names if n in values}
    for name, value in point.items():
        if value.shape != model.shapes[name]:
            raise InputError(
                f"The {what} of {name} has shape {value.shape}, but in the model the shape is "
                f"{model.shapes[name]}."
            )
    return point


def read_mode(mode: Any, model: Model) -> Point:
    point = read_values(mode, model, "mode")
    if missing := [name for name in model.names if name not in point]:
        raise InputError(f"The mode is of all variables jointly, but lacks {listed(missing)}.")
    return point


@dataclass(frozen=True)
class Mode(Claim):
    """The joint mode, a value for each variable.

    Attributes:
        rounding: bounds the error of a log density, for a closed form that is known to be stable.
            Otherwise the mode is given the room that an optimiser or textbook algebra needs.
    """

    values: Any
    rounding: Callable[[Point], float] | None = None

    def check(self, context: Context) -> Outcome:
        mode = read_mode(self.values, context.model)
        outcome = check_peak(context, mode, self.rounding)
        if outcome.findings and not self.rounding:
            (fault,) = outcome.findings
            kind = _marginal_mode(context, mode, fault.variable)
            return replace(outcome, findings=[noted(fault, kind)])
        return outcome


def check_peak(
    context: Context, mode: Point, rounding: Callable[[Point], float] | None = None
) -> Outcome:
    """Whether `mode` is the highest point of the context's model, which may be any view of one."""
    context.say("checking the mode")
    check, findings = _judge(context.model, mode, rounding, context.rng)
    return Outcome([check], findings)


def within_joint_mode(model: Model, part: Point, rng: np.random.Generator) -> str:
    """A sentence if these values are those of their variables at the joint mode."""
    if len(model.owners) <= MOST_SEARCHED:
        with suppress(*FAILURES):
            peak = model.constrain(highest_point(model, model.start | part, _CONVERGED, rng)[0])[0]
            if np.abs(model.logp(peak) - model.logp(peak | part)) < _SAME_PEAK:
                return (
                    "The claim is right as another kind: it is part of the joint mode, in which "
                    "nothing is integrated out."
                )
    return ""


def _marginal_mode(context: Context, mode: Point, name: str) -> str:
    """A sentence if this variable's value is its marginal mode, where that has a closed form."""
    model, rng, over = context.model, context.rng, [other for other in mode if other != name]
    if name in mode and over and len(model.owners) <= MOST_SEARCHED:
        with suppress(*FAILURES, NoIntegralError):
            view = Integrated(model, over, Region.of(model, rng), rng, most=0)
            if _judge(view, {name: mode[name]}, None, rng)[0].status == Status.PASS:
                return (
                    f"The claimed {name} is right as another kind: it is the mode with "
                    f"{listed(over)} integrated out, which claims.Marginal(mode=...) verifies."
                )
    return ""


def _judge(
    model: Model, mode: Point, rounding: Callable[[Point], float] | None, rng: np.random.Generator
) -> tuple[Check, list[Finding]]:
    which = f"{'joint ' * (len(mode) > 1)}mode of {listed(mode)}"
    height, claimed = model.locate(mode)
    if not height > -np.inf:
        text = f"The claimed {which} lies outside the model's support."
        return Check("mode", Status.FAIL, text), [finding(listed(mode), "support", None, text)]
    whole, density = model.whole, partial(declared_density, model)
    # An infinite peak, as of a gamma density with shape below one, has no rounding to bound.
    bound = float(np.nan_to_num(rounding_bound(model.rounding(mode)), posinf=0))
    tolerance = bound + (rounding(mode) if rounding else _CONVERGED)
    peak, widths = highest_point(model, mode, tolerance, rng)
    check = check_mode(height, np.array([min(density(peak), height + 1e300)]), tolerance, which)
    if check.status != Status.FAIL:
        return check, []
    if not rounding:
        state = condition_number(model, model.names, mode)
        lost = model.precision * (model.rounding(mode, expanded=True) + state.inverse(1, True))
        if density(peak) - height < (8 * lost) ** 2:
            return withhold([check], f"Rounding may be the cause, since {state.cause}.")[0], []
    right, off = model.constrain(peak)[0], np.nan_to_num(np.abs(claimed - peak) / widths)
    name = str(model.owners[off.argmax()])
    # A difference in height measures a distance only on one hill.
    one_hill = density((claimed + peak) / 2) >= height or not np.isfinite(claimed).all()
    distance = float(np.sqrt(2 * (density(peak) - height))) if one_hill else np.inf
    subject = f"In the {which}, {name}" if len(mode) > 1 else f"The {which}"
    # Adding zero turns the -0.0 of a sparse solver into 0.0.
    should, given = shown(right[name] + 0.0, mode[name] + 0.0)
    text = f"{subject} should be {should}, not {given}"
    text += f": off by about {distance:.2g} sd." if distance < _FARTHEST_MEASURED else "."
    searchable = np.isfinite(claimed).all() and len(claimed) <= MOST_SEARCHED
    for density_meant, sentence in _other_densities(model) if searchable else ():
        other = maximise(density_meant, claimed, widths * ~whole)
        stays = np.abs((other - claimed) / widths).max() < 1e-3 * off.max()
        if stays and density_meant(claimed) > density_meant(peak):
            return check, [
                finding(name, "location", check.figures["distance"], f"{text} {sentence}")
            ]
    if not rounding and distance < LOOSELY_CONVERGED and (claimed == peak)[whole].all():
        summary = (
            f"The claimed {which} lies about {distance:.2g} sd from the model's peak. An "
            "optimiser's tolerance could explain that: tighten it and verify again. A closed form "
            "should be exact, so in one this is a slip."
        )
        return replace(check, status=Status.INCONCLUSIVE, summary=summary), []
    return check, [finding(name, "location", check.figures["distance"], text)]


def _other_densities(model: Model) -> Iterator[tuple[LogDensity, str]]:
    """Those whose peak is often taken for the mode."""
    if model.transformed:
        yield (
            partial(unconstrained_density, model),
            "The claim equals the peak in PyMC's unbounded coordinates, with their Jacobian. For a "
            "gamma, beta or Dirichlet posterior that is also the mean.",
        )
    if not model.discrete:
        yield (
            lambda free: model.log_likelihood(model.constrain(free)[0]),
            "The claim maximises the likelihood alone, without the prior.",
        )
