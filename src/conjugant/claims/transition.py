"""A sampler's own code, claimed to leave the posterior invariant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from conjugant.checks.draws import levels
from conjugant.checks.draws.invariance import CHAINS, Advance, Experiment, Trial, UnsuitableError
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.chains import judge_chains
from conjugant.claims.states import Watched, raised, state_of
from conjugant.core.arrays import Array, Points
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.records import Check, Sensitivity, Status, number
from conjugant.densities.factors import listed
from conjugant.densities.parsing import require_free
from conjugant.diagnosis.transition import never_moved, not_invariant

_LARGEST_SIMULATED = 2000
"""Numbers in one state and its data. With more, a thousand chains are slow and show little."""


@dataclass(frozen=True)
class Transition(Claim):
    """One sweep of a sampler leaves the posterior invariant, and moves every variable.

    Attributes:
        step: `step(rng, state, data)` returns the next state. `state` holds the model's variables
            by name, and `data` its observed variables and `pm.Data`. The data are simulated afresh
            for each call, so nothing that depends on them may be computed outside the function.
    """

    step: Callable[[np.random.Generator, dict[str, Any], Mapping[str, Any]], Mapping[str, Any]]

    def __post_init__(self) -> None:
        if not callable(self.step):
            raise InputError("A Transition takes a function: step(rng, state, data) -> state.")

    def check(self, context: Context) -> Outcome:
        caller = _Caller(self.step, context.model, context.rng)
        try:
            return judge_on_simulated_data(context, caller.on_simulated_data)
        except UnsuitableError as error:
            why = f"Its chains were run on the model's own data, since {error}."
        outcome = judge_chains(context, caller.on_own_data, "transition")
        (check,) = outcome.checks
        check = replace(check, summary=f"{check.summary} {why}")
        return replace(outcome, checks=[check], statement=f"{outcome.statement} {why}")


def judge_on_simulated_data(context: Context, advance: Advance) -> Outcome:
    """A borderline trial is repeated afresh and larger, as a sampler's run is."""
    model = context.model
    if len(model.owners) + sum(map(np.size, model.data.values())) > _LARGEST_SIMULATED:
        raise UnsuitableError("the model is too large to simulate")
    if (simulation := model.simulation) is None:
        raise UnsuitableError("data can be simulated only from a proper prior and a likelihood")
    context.say("stepping on simulated data")
    experiment = Experiment(model, simulation, context.rng)
    trial = experiment.run(advance, CHAINS)
    sensitivity, fail = _sensitivity(trial), levels.CERTAIN
    if fault := never_moved(model, trial.moves, trial.stuck):
        faults = [fault, *[not_invariant(model, trial)] * (trial.p < fail)]
        return Outcome([Check("transition", Status.FAIL, fault.text)], faults)
    if levels.CERTAIN <= trial.p < levels.SUSPECT:
        context.say("stepping again, in more chains")
        trial, fail = experiment.run(advance, levels.RETEST_LENGTH * CHAINS), levels.CONFIRMED
    z = np.abs(trial.z)
    figures = {
        "statistics": float(trial.count),
        "largest_z": number(z.max()),
        "adjusted_p": trial.p,
    }
    where = f"{trial.probes[z.argmax()].label} is {z.max():.1f} Monte Carlo errors off"
    check = partial(Check, "transition", figures=figures)
    if trial.p < fail:
        summary = f"In {trial.steps:,} steps on simulated data, {where}."
        return Outcome([check(Status.FAIL, summary)], [not_invariant(model, trial)])
    if trial.p < levels.DOUBTFUL:
        summary = f"Borderline twice, and fewer rows would make a slip plainer: {where}."
        return Outcome([check(Status.INCONCLUSIVE, summary)])
    summary = f"All {trial.count} statistics are within chance; the largest |z| is {z.max():.1f}."
    statement = (
        f"The step leaves the posterior of {listed(model.names)} invariant, in {trial.steps:,} "
        "steps on simulated data. They could hide a conditional mean that is off by under "
        f"{sensitivity.mean:.2g} sd, and they do not show how well the chain mixes."
    )
    return Outcome([check(Status.PASS, summary)], statement=statement, sensitivity=sensitivity)


def _sensitivity(trial: Trial) -> Sensitivity:
    """A score's sd is one over its conditional's, so the two shift by as many of their sds."""
    z = -ndtri(levels.SUSPECT / (2 * trial.count)) + ndtri(levels.POWER)
    # One step's changes can cancel along a chain, and then have neither error nor power.
    errors = np.max([tests.standard_error for tests in trial.tests], axis=0) / trial.spreads
    scores = np.array([probe.label.startswith("the score") for probe in trial.probes])
    usable = np.isfinite(errors)
    return Sensitivity(
        mean=float(z * errors[usable & scores if any(usable & scores) else usable].max())
    )


@dataclass(frozen=True, eq=False)
class _Caller:
    """The user's function, called once for each chain."""

    step: Callable[..., Any]
    model: Model
    rng: np.random.Generator

    @cached_property
    def _inputs(self) -> dict[str, Any]:
        """The observed values and the `pm.Data`."""
        found = {name: self.model.formula(name) for name in self.model.data_names}
        return {name: formula.value({})[()] for name, formula in found.items() if formula}

    def on_simulated_data(self, points: Points, data: Points) -> Points:
        read = set[str]()
        stepped = self._each(points, lambda k: {n: v[k] for n, v in data.items()}, read, FAILURES)
        if unread := [name for name in data if name not in read]:
            # It may be right for the real data, which it has from elsewhere.
            raise UnsuitableError(f"the step does not read {listed(unread)} from its data")
        return stepped

    def on_own_data(self, points: Points) -> Points:
        return self._each(points, lambda _: {}, set(), ())

    def _each(
        self,
        points: Points,
        data: Callable[[int], dict[str, Any]],
        read: set[str],
        excused: tuple[type[Exception], ...],
    ) -> Points:
        model = self.model
        given = state_of(model, points)
        stepped = {name: np.array(values, dtype=float) for name, values in points.items()}
        for k in range(len(given[model.names[0]])):
            state = {name: values[k] for name, values in given.items()}
            try:
                new = self.step(self.rng, state, Watched({**self._inputs, **data(k)}, read))
            except excused:
                new = {name: np.full(shape, np.nan) for name, shape in model.shapes.items()}
            except Exception as error:
                raise raised("The step", error) from error
            if not isinstance(new, Mapping):
                raise InputError(f"The step must return a dict by name, not {type(new).__name__}.")
            for name, value in new.items():
                require_free(name, model, "The step's result")
                stepped[name][k] = self._shaped(name, value)
        return stepped

    def _shaped(self, name: str, value: Any) -> Array:
        shape, own = self.model.shapes[name], np.shape(value)
        if own != shape and [n for n in own if n != 1] != [n for n in shape if n != 1]:
            raise InputError(
                f"The step returns {name} with shape {own}, but in the model the shape is {shape}."
            )
        return np.asarray(value if own == shape else np.reshape(value, shape))
