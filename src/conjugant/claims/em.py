"""One step of EM: the new values against the peak of the expected log joint."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.mode import declared_density
from conjugant.checks.exact.typical_set import own_points, peak_coordinates
from conjugant.checks.expectation import (
    NOTHING,
    PROBES,
    Block,
    Expected,
    Rule,
    as_points,
    as_row,
    confirmed,
)
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.mode import Mode, read_values
from conjugant.core.arrays import Array, Point, as_columns
from conjugant.core.base import Gradient, Model
from conjugant.core.errors import InputError
from conjugant.core.optimise import coordinate_ascent
from conjugant.core.records import Check, Status
from conjugant.densities.factors import listed
from conjugant.diagnosis.wording import noted
from conjugant.integration import block as integration
from conjugant.integration.latent import posterior_nodes
from conjugant.integration.view import estimate

_DIFFERENCE = 1e-4
"""A central difference's step, in widths. It balances 1e-8 of truncation against rounding."""


@dataclass(frozen=True)
class EM(Claim):
    """`new` maximises the log joint, averaged over the posterior of the other variables at `old`.

    Both are values by name. Their priors count, so flat ones give maximum likelihood.
    """

    old: Any
    new: Any

    def check(self, context: Context) -> Outcome:
        model = context.model
        old = read_values(self.old, model, "old value")
        new = read_values(self.new, model, "new value")
        if not (old and new):
            raise InputError("EM needs an old and a new value of at least one variable.")
        if old.keys() != new.keys():
            raise InputError(
                f"old has {listed(old)} but new has {listed(new)}: give both the same."
            )
        if not (latent := [name for name in model.names if name not in old]):
            raise InputError("EM needs a latent variable: leave it out of old and new.")
        context.say("checking the M step")
        if (surrogate := _e_step(model, old, latent, context.rng)) is None:
            summary = (
                f"The E step has no exact rule: given {listed(old)}, the posterior of "
                f"{listed(latent)} is not Gaussian, independent from entry to entry, or few labels."
            )
            return Outcome([Check("M step", Status.INCONCLUSIVE, summary)])
        outcome = Mode(new).check(replace(context, model=surrogate))
        (check,), findings = outcome.checks, list(outcome.findings)
        about = f"the log joint averaged over {listed(latent)} at the old values"
        if check.status == Status.PASS:
            check = replace(
                check, summary=f"The new {listed(new)} maximise{'s' * (len(new) == 1)} {about}."
            )
        if findings:
            text = f"That is the mode of {about}, which the M step must find."
            if surrogate.logp(new) > surrogate.logp(old):
                text += " The step does raise it, as generalised EM asks."
            findings[-1] = noted(findings[-1], text)
        return Outcome([replace(check, name="M step")], findings, statement=check.summary)


class _Surrogate(Expected):
    """The function that the M step maximises. `widths` are those of its coordinates."""

    widths: Array

    def gradient(self, *, jacobian: bool) -> Gradient | None:
        """By differences in one batch, since a model with labels has no gradient of its own."""
        if jacobian or self.discrete:
            return None
        steps = _DIFFERENCE * self.widths
        moves = np.vstack([0 * steps, np.diag(steps), -np.diag(steps)])

        def evaluate(free: Array) -> tuple[Array, Array]:
            rows = self.rows_at((free[:, None] + moves).reshape(-1, len(steps)))
            heights = self.average(rows).mean(axis=1).reshape(len(free), -1)
            up, down = np.split(heights[:, 1:], 2, axis=1)
            return heights[:, 0], (up - down) / (2 * steps)

        return evaluate


def _e_step(
    model: Model, old: Point, latent: list[str], rng: np.random.Generator
) -> _Surrogate | None:
    hidden, shown = Block.of(model, latent), Block.of(model, list(old))
    if not np.isfinite(free := model.unconstrain(model.start | old)[shown.coordinates]).all():
        raise InputError(f"The old {listed(old)} must lie inside the model's support.")
    held = Expected(model, hidden, NOTHING, as_row(model, model.start | old))
    own = own_points(model, rng)
    peak, own_widths = peak_coordinates(held, own, rng)
    typical, widths = old | held.constrain(peak)[0], np.ones(len(model.owners))
    widths[hidden.coordinates] = own_widths
    others = [point | old for point in own]
    block = integration.Block(model, partial(estimate, model), latent, typical, widths, others)
    centre = as_row(model, typical)
    for pair in posterior_nodes(block, rng):
        rules = [
            Rule(
                hidden.columns, as_columns(map(block.values(nodes).__getitem__, latent)), w[:, None]
            )
            for nodes, w in pair
        ]
        whole = Expected(model, shown, rules[0], centre)
        spread = coordinate_ascent(partial(declared_density, whole), free, whole.whole)[1]
        # A variable that nothing depends on has no width, and a log of one no use for a great one.
        spread = np.where(
            np.isin(whole.owners, list(whole.transformed)), np.fmin(spread, 1), spread
        )
        probes = whole.rows_at(free + 2 * spread * rng.standard_normal((PROBES, len(free))))
        probes = probes[np.isfinite(model.log_joint(as_points(model, probes)))]
        rounding = float(rounding_bound(model.rounding(typical)))
        if found := confirmed(model, rules[0], rules[1], probes, rounding):
            surrogate = _Surrogate(model, shown, found[0], centre)
            surrogate.widths = spread
            return surrogate
    return None
