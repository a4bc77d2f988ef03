"""EM's E step: the log joint averaged over the latent variables' posterior at the old values."""

from functools import cached_property, partial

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
from conjugant.checks.replicates import DRAWS, REPLICATES, rule_of_draws
from conjugant.core.arrays import Array, Point, as_columns
from conjugant.core.base import Gradient, Model, Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError, NoDrawsError
from conjugant.core.optimise import coordinate_ascent
from conjugant.densities.factors import listed
from conjugant.integration import block as integration
from conjugant.integration.latent import independent_draws, posterior_nodes
from conjugant.integration.view import estimate

_DIFFERENCE = 1e-4
"""A central difference's step, in widths. It balances 1e-8 of truncation against rounding."""
_CHAINS = 4
_MOST_SAMPLED = 2000
"""Latent numbers. A repeated run then holds 260 MB of draws."""


class Surrogate(Expected):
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


class EStep:
    """The posterior of `latent` given `old`, as rules for an expectation over it.

    Attributes:
        rounding: bounds the error of the log joint at a typical point.
    """

    def __init__(self, model: Model, old: Point, latent: list[str], rng: np.random.Generator):
        self.model, self.old, self.latent, self.rng = model, old, latent, rng
        self._hidden, self._shown = Block.of(model, latent), Block.of(model, list(old))
        self._free = model.unconstrain(model.start | old)[self._shown.coordinates]
        if not np.isfinite(self._free).all():
            raise InputError(f"The old {listed(old)} must lie inside the model's support.")
        held = Expected(model, self._hidden, NOTHING, as_row(model, model.start | old))
        own, widths = own_points(model, rng), np.ones(len(model.owners))
        peak, widths[self._hidden.coordinates] = peak_coordinates(held, own, rng)
        typical, others = old | held.constrain(peak)[0], [point | old for point in own]
        density = partial(estimate, model)
        self._block = integration.Block(model, density, latent, typical, widths, others)
        self.rounding = float(rounding_bound(model.rounding(typical)))

    def exact(self) -> Surrogate | None:
        """From weighted nodes, if a second set of them confirms the first on this model."""
        model, free = self.model, self._free
        for pair in posterior_nodes(self._block, self.rng):
            first, second = (self._rule(nodes, weights) for nodes, weights in pair)
            whole = self.surrogate(first)
            moves = 2 * whole.widths * self.rng.standard_normal((PROBES, len(free)))
            probes = whole.rows_at(free + moves)
            probes = probes[np.isfinite(model.log_joint(as_points(model, probes)))]
            if found := confirmed(model, first, second, probes, self.rounding):
                return self.surrogate(found[0], whole.widths)
        return None

    def sampled(self, times: int) -> tuple[Rule, Draws]:
        """From fresh draws, `times` as many as at first, or else `NoDrawsError`."""
        if (free := independent_draws(self._block, self.rng, times)) is not None:
            values = {name: v[None] for name, v in self._block.values(free).items()}
            draws = Draws(values, "the model", "independent")
        else:
            count, seed = times * REPLICATES * DRAWS, int(self.rng.integers(2**31))
            try:
                draws = self._sampler(Request(count // _CHAINS, _CHAINS, None, seed, times > 1))
            except InputError as error:
                raise NoDrawsError(str(error)) from error
        nodes = as_columns(map(draws.points.__getitem__, self.latent))
        return rule_of_draws(self._hidden.columns, nodes), draws

    def surrogate(self, rule: Rule, widths: Array | None = None) -> Surrogate:
        found = Surrogate(self.model, self._shown, rule, as_row(self.model, self._block.typical))
        if widths is None:
            widths = coordinate_ascent(partial(declared_density, found), self._free, found.whole)[1]
            # A variable that nothing depends on has no width, and its log no use for a great one.
            logs = np.isin(found.owners, list(found.transformed))
            widths = np.where(logs, np.fmin(widths, 1), widths)
        found.widths = widths
        return found

    def _rule(self, free: Array, weights: Array) -> Rule:
        nodes = as_columns(map(self._block.values(free).__getitem__, self.latent))
        return Rule(self._hidden.columns, nodes, weights[:, None])

    @cached_property
    def _sampler(self) -> Sampler:
        if len(self._hidden.columns) > _MOST_SAMPLED:
            raise NoDrawsError(f"At most {_MOST_SAMPLED:,} latent numbers are sampled.")
        if not (sampler := self.model.sampler_given(self._block.typical, list(self.old))):
            raise NoDrawsError("Only a PyMC model can be sampled.")
        return sampler
