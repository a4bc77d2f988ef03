"""The steps of a Gibbs sampler, in their order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from conjugant.checks.exact.order import Names, Update, first_stale
from conjugant.checks.exact.typical_set import one_search
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import joined
from conjugant.claims.marginal import Marginal
from conjugant.claims.metropolis import Metropolis
from conjugant.claims.posterior import Posterior
from conjugant.claims.reading import Step
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.core.optimise import Mask
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.factors import listed
from conjugant.diagnosis.wording import finding
from conjugant.integration.independence import Independence

_EXACT = 1e-6
"""A step whose integral may be off by more than this says so in the diagnosis."""
_MOST_REORDERED = 6
"""Up to this many steps, all 720 orders are searched for a valid one."""


@dataclass(frozen=True)
class Sweep(Claim):
    """Each step is right, every variable is updated, and the order is valid.

    Attributes:
        steps: each a full conditional as `verify` takes one, a `Marginal` or a `Metropolis`. A
            variable that is integrated out and never drawn is no part of the chain.
    """

    steps: Sequence[Any]

    def __post_init__(self) -> None:
        if not isinstance(self.steps, list | tuple) or not self.steps:
            raise InputError("A Sweep takes a list of steps, each a claim, in their order.")

    @one_search()
    def check(self, context: Context) -> Outcome:
        steps, outcomes = list[_Step](), list[Outcome]()
        for number, given in enumerate(self.steps, 1):
            with _in_step(number):
                steps.append(_Step.of(number, given, context))
        for step in steps:
            context.say(f"checking step {step.number}")
            with _in_step(step.number):
                outcomes.append(step.judged(context))
        order, faults = _order(context, steps)
        every = joined(outcomes)
        shown = next((o for o in outcomes if o.findings), outcomes[0])
        count = f"Each of the {len(steps)} steps" if len(steps) > 1 else "The one step"
        return Outcome(
            [*(check for outcome in outcomes for check in outcome.checks), order],
            [*every.findings, *faults],
            shown.plots,
            statement=f"{count} is right. {order.summary} {every.statement}".rstrip(),
            smallest_error=every.smallest_error,
            integral_error=every.integral_error,
        )


@dataclass(frozen=True, eq=False)
class _Step:
    """`entries` marks what it draws of each variable whose entries its keys name."""

    number: int
    claim: Claim
    update: Update
    entries: Mapping[str, Mask]

    @classmethod
    def of(cls, number: int, given: Any, context: Context) -> "_Step":
        model, claim = context.model, given if isinstance(given, Claim) else Posterior(given)
        if isinstance(claim, Metropolis):
            step, read = claim.step(context)
            return cls(number, claim, replace(_update(step), steered_by=read), step.entries)
        if not isinstance(claim, Posterior | Marginal):
            kind = type(claim).__name__
            raise InputError(f"A step is a conditional, a Marginal or a Metropolis, not a {kind}.")
        step = claim.step(model)
        if step.entries and isinstance(claim, Marginal) and claim.over is None:
            # An entry that is drawn in turn is given the others, whether or not it reads them.
            claim = replace(claim, over=step.integrates)
        return cls(number, claim, _update(step), step.entries)

    def judged(self, context: Context) -> Outcome:
        """Its own check, and its share of the identity. Only an inexact pass has a statement."""
        outcome = joined([self.claim.check(context)])
        check, names = outcome.checks[0], [n for n in context.model.names if n in self.update.draws]
        lead = f"Step {self.number}, for {listed(names)}:"
        summary = f"{outcome.statement * (check.status == Status.PASS)} {check.summary}".lstrip()
        faults = list(outcome.findings)
        if check.status == Status.FAIL:
            first, *rest = faults or [finding(listed(names), "shape", None, check.summary)]
            faults = [replace(first, text=f"{lead} {first.text}"), *rest]
        checks = [
            replace(check, name="identity", summary=f"{lead} {check.summary}"),
            replace(check, name=f"step {self.number}", summary=summary),
        ]
        inexact = outcome.integral_error and outcome.integral_error > _EXACT
        said = f"{lead} {outcome.statement}" if inexact else ""
        return replace(outcome, checks=checks, findings=faults, statement=said)


def _update(step: Step) -> Update:
    return Update(frozenset(step.draws), frozenset(step.reads), frozenset(step.integrates))


@contextmanager
def _in_step(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Step {number}: {error}") from error


def _order(context: Context, steps: Sequence[_Step]) -> tuple[Check, list[Finding]]:
    model, every = context.model, frozenset(context.model.names)
    independence = Independence(model, context.rng)
    if idle := _never_updated(model, steps, independence):
        text = f"No step updates {listed(idle.values())}, so the chain cannot reach the posterior."
        return Check("order", Status.FAIL, text), [finding(listed(idle), "support", None, text)]
    updates = [step.update for step in steps]
    # With nothing integrated out, any order is valid.
    if not any(update.integrates for update in updates):
        return Check("order", Status.PASS, "Every variable is updated, and any order will do."), []
    updates = [_without_idle_reading(step, independence) for step in steps]
    stale = first_stale(updates, every, lambda *sets: independence(*sets) is True)
    if stale is None:
        collapsed = [n for n in model.names if not any(n in u.draws for u in updates)]
        summary = "The order is valid, and every variable is updated"
        summary += (
            f" but {listed(collapsed)}, which the chain integrates out." if collapsed else "."
        )
        return Check("order", Status.PASS, summary), []
    name, text = _why_stale(model, updates, stale, independence)
    if first_stale(updates, every, lambda *sets: independence(*sets) is not False) is None:
        text += " That is harmless if they are independent, which could not be settled."
        return Check("order", Status.INCONCLUSIVE, text), []
    text = f"The order is not valid. {text}"
    for order in permutations(range(len(steps))) if len(steps) <= _MOST_REORDERED else ():
        reordered = [updates[k] for k in order]
        if (
            first_stale(reordered, every, lambda *sets: independence.known.get(sets) is True)
            is None
        ):
            text += f" The order {', '.join(str(k + 1) for k in order)} is valid."
            break
    return Check("order", Status.FAIL, text), [finding(name, "correlation", None, text)]


def _never_updated(
    model: Model, steps: Sequence[_Step], independence: Independence
) -> Mapping[str, str]:
    """By variable, what is never drawn, unless the whole chain does without it."""
    idle, updates = {}, [step.update for step in steps]
    for name in model.names:
        parts = [step.entries.get(name) for step in steps if name in step.update.draws]
        if not parts:
            own = frozenset({name})
            read = (independence(u.draws, own, u.integrates) for u in updates if name in u.reads)
            if not any(name in update.integrates for update in updates) or False in read:
                idle[name] = name
        elif len(masks := [part for part in parts if part is not None]) == len(parts):
            left = np.flatnonzero(~np.any(masks, axis=0))
            if left.size:
                more = f" (nor {left.size - 1} more of its entries)" * (left.size > 1)
                idle[name] = model.entries(name)[left[0]].label + more
    return idle


def _without_idle_reading(step: _Step, independence: Independence) -> Update:
    """Entries that are independent are drawn afresh, although their function takes them all."""
    update, own = step.update, step.update.draws
    each = own == step.entries.keys() and all(drawn.all() for drawn in step.entries.values())
    if not each or not own & update.reads:
        return update
    apart = independence(own, own, update.integrates)
    return replace(update, reads=update.reads - own) if apart else update


def _why_stale(
    model: Model, updates: Sequence[Update], stale: int, independence: Independence
) -> tuple[str, str]:
    """The variable that is out of date when step `stale` reads it, or when the sweep ends."""
    drawn: Names = frozenset().union(*(update.draws for update in updates))
    needed = updates[stale].reads if stale < len(updates) else drawn
    suspects = [
        (k, name)
        for k, update in enumerate(updates[:stale])
        for name in model.names
        if name in update.integrates & needed
    ]

    def harmless(suspect: tuple[int, str]) -> tuple[bool, bool]:
        k, own = suspect[0], frozenset({suspect[1]})
        redrawn = any(own <= update.draws for update in updates[k + 1 : stale])
        return redrawn, bool(independence(updates[k].draws, own, updates[k].integrates - own))

    if not suspects:
        names = listed(sorted(needed - drawn) or sorted(needed))
        return names, f"Step {stale + 1} reads {names}, which is out of date."
    k, name = min(suspects, key=harmless)
    later = f"step {stale + 1} reads it" if stale < len(updates) else "the sweep ends"
    return name, (
        f"Step {k + 1} draws {listed(sorted(updates[k].draws))} with {name} integrated out, which "
        f"leaves {name} out of date, and {later} before it is drawn again."
    )
