"""Expectations of the log joint under a product of independent factors, as in variational Bayes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.points import require_drawable, usable
from conjugant.checks.expectation import (
    AGREEMENT,
    PROBES,
    Block,
    Expected,
    Rule,
    as_points,
    as_row,
    compress,
    confirmed,
    log_joints,
    product,
)
from conjugant.checks.replicates import DRAWS, REPLICATES, heavy_tailed, rule_of_draws
from conjugant.core.arrays import Array, Point, as_columns
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.densities.batching import draw_factor, each_point
from conjugant.densities.cubature import cubature, even_draws, mean_and_root
from conjugant.densities.distributions import Distribution, Independent, Stacked
from conjugant.densities.factors import Density, Factor, listed

MOST_PARTS = 100
"""Entries that the model couples are each a factor, and the work grows as their number squared."""
_MIXTURES = 24
"""Each tells with probability one half that two given entries are coupled."""
_FEW = 12
"""Enough values to show a wrong parameter."""
_MOST_BESIDE_DRAWS = 6
"""Exact rules keep their parts' noise out of a sampled mean, but each node repeats every draw."""
_MOST_NODES = 20_000
"""A rule for a chain of conditional factors that needs more is no cheaper than sampling."""


@dataclass(frozen=True, eq=False)
class Part:
    """One independent factor of q. `density` is over the variables of `block`."""

    block: Block
    density: Density

    @property
    def label(self) -> str:
        return listed(self.density.names)

    def point(self, values: Array) -> Point:
        return Factor({v.name: v.shape for v in self.block.variables}, None).split(values)


class Exact(NamedTuple):
    """A part's compressed rule, how far a second rule is from it, and both rules in full."""

    rule: Rule
    error: float
    whole: tuple[Rule, Rule]


class Factorised:
    """A claimed q, cut into its independent `parts`.

    Attributes:
        forbidden: a draw of q that the model rules out, if there is one. Nothing else is then set.
    """

    def __init__(self, model: Model, density: Density, rng: np.random.Generator) -> None:
        self.model, self._rng, self._exact = model, rng, dict[Part, Exact | None]()
        points = [model.start]
        for factor in density.factors:
            points = require_drawable(factor, points, rng)
        drawn = self._drawn(density)
        allowed = np.isfinite(log_joints(model, drawn))
        refused = (as_points(model, row) for row in drawn[~allowed])
        self.forbidden = next(
            (p for p in refused if not (allowed.any() and model.overflows(p))), None
        )
        if self.forbidden is None:
            self._centre, self._probes = drawn[allowed][0], self._spread(density, drawn[allowed])
            self.rounding = float(rounding_bound(model.rounding(as_points(model, self._centre))))
            self.parts = [part for group in _groups(density) for part in self._parts(group)]

    def expected(self, part: Part) -> tuple[Expected, float | None]:
        """E[log joint] over the other parts, and a bound on its error unless it is sampled."""
        others = [other for other in self.parts if other is not part]
        rule, exact = self._over(others, [other for other in others if self.exact(other)])
        if len(exact) < len(others):
            rule = compress(self.model, rule, self._probes)
        return Expected(self.model, part.block, rule, self._centre), self._error(others, exact)

    def heavy_tailed(self, part: Part | None = None) -> bool:
        """Whether the draws may miss much of E[log joint], or of its changes along one part."""
        rule = self._sampled([other for other in self.parts if other is not part])
        heights = rule.heights(self.model, self._probes[: _FEW if part else 1])
        return heavy_tailed(heights[1:] - heights[0] if part else heights, self.rounding)

    def typical(self, part: Part) -> list[Point]:
        """A few values of the part."""
        return [part.point(row[part.block.columns]) for row in self._probes[:_FEW]]

    def elbo(self) -> tuple[Array, float | None]:
        """E[log joint - log q] by each replicate, and a bound on its error unless it is sampled."""
        entropies = {}
        for part in self.parts:
            if found := self.exact(part):
                both = np.array([_entropy(part, rule) for rule in found.whole])
                if np.ptp(both) <= AGREEMENT * (self.rounding + rounding_bound(*both)):
                    entropies[part] = both
        rule, exact = self._over(self.parts, list(entropies))
        bound = rule.total(rule.heights(self.model, self._centre[None]))[0]
        for part in self.parts:
            bound += entropies[part][0] if part in exact else _entropy(part, self._sampled([part]))
        error = self._error(self.parts, exact)
        return bound, error and error + sum(float(np.ptp(entropies[part])) for part in exact)

    def exact(self, part: Part) -> Exact | None:
        """The part's rule, if a second one confirms it on this model."""
        if part not in self._exact:
            first, second, self._exact[part] = self._rule(part), self._rule(part), None
            if first and second:
                found = confirmed(self.model, first, second, self._probes, self.rounding)
                self._exact[part] = Exact(*found, (first, second)) if found else None
        return self._exact[part]

    def _over(self, parts: list[Part], exact: list[Part]) -> tuple[Rule, list[Part]]:
        """The rule for these parts, and those of `exact` that it does not sample."""
        rules = (found.rule for found in map(self.exact, exact) if found)
        rule = product(self.model, rules, self._probes)
        if len(exact) == len(parts):
            return rule, exact
        if len(rule.nodes) > _MOST_BESIDE_DRAWS:
            return self._sampled(parts), []
        return rule * self._sampled([part for part in parts if part not in exact]), exact

    def _error(self, parts: list[Part], exact: list[Part]) -> float | None:
        errors = (found.error for found in map(self.exact, exact) if found)
        return self.rounding + sum(errors) if len(exact) == len(parts) else None

    def _drawn(self, density: Density) -> Array:
        columns: Point = {}
        for factor in density.factors:
            columns |= draw_factor(factor, columns, PROBES, self._rng)
        points = each_point(columns)
        # One at a time, since repeats are wanted: a few labels have only a few values.
        kept = [same for point in points for same in usable(self.model, [point])]
        rounded = any((columns[name] % 1).any() for name in self.model.discrete)
        return np.array([as_row(self.model, p) for p in (points if rounded else kept or points)])

    def _spread(self, density: Density, drawn: Array) -> Array:
        """The draws, with labels that are rare under q made as common as the rest."""
        rows = drawn.copy()
        for factor in density.factors:
            count = self.model.label_counts.get(factor.label)
            if count and not factor.parents and (dist := factor.distribution({})).separable:
                masses = [dist.density_of(np.full(dist.shape, float(k))) for k in range(count)]
                possible = np.isfinite(masses).reshape(count, 1, -1)
                labels = (
                    possible * self._rng.random((count, len(rows), len(factor.entries)))
                ).argmax(0)
                rows[:, Block.of(self.model, factor.names).columns] = labels
        return np.where(np.isfinite(log_joints(self.model, rows))[:, None], rows, drawn)

    def _parts(self, group: Density) -> list[Part]:
        """The group whole, unless its entries are independent in q and coupled in the model."""
        block, factor = Block.of(self.model, group.names), group.factors[0]
        dist = factor.distribution({})
        if len(group.names) > 1 or not dist.separable or len(factor.entries) == 1:
            return [Part(block, group)]
        stacked = isinstance(dist, Stacked)
        labels = [entry.label for entry in factor.entries]
        if stacked:
            labels = [f"{factor.label}[{label}]" for label in self.model.axes(factor.label)[0]]
        if not self._coupled(block, len(labels)):
            return [Part(block, group)]
        if len(labels) > MOST_PARTS:
            raise InputError(
                f"The model couples the {len(labels)} independent entries of {factor.label}, and "
                f"at most {MOST_PARTS} such can be checked: verify the updates on a smaller model."
            )
        pieces = dist.source if stacked else [_entry(dist, k) for k in range(len(labels))]
        blocks = block.parts(labels, pieces[0].shape)
        return [
            Part(own, Density((Factor({label: piece.shape}, piece),), ()))
            for own, label, piece in zip(blocks, labels, pieces, strict=True)
        ]

    def _coupled(self, block: Block, count: int) -> bool:
        """Whether the log joint is no sum over these parts: swapping some then changes a total."""
        rows = self._probes[self._rng.integers(len(self._probes), size=(2, _MIXTURES))]
        mine, swapped = np.isin(np.arange(rows.shape[2]), block.columns), np.zeros(rows[0].shape)
        halves = self._rng.integers(2, size=(_MIXTURES, count))
        swapped[:, block.columns] = np.repeat(halves, len(block.columns) // count, axis=1)
        corners = [np.where(m, rows[1], rows[0]) for m in (False, mine, swapped, mine - swapped)]
        heights = log_joints(self.model, np.concatenate(corners)).reshape(4, -1)
        room = self.rounding + rounding_bound(*heights)
        return bool((np.abs(np.array([1, 1, -1, -1]) @ heights) > room).any())

    def _rule(self, part: Part) -> Rule | None:
        """Each factor's nodes in turn, given every node of those before it."""
        labels = {variable.name: variable.categories for variable in part.block.variables}
        nodes, weights = [dict[str, Array]()], [1.0]
        for factor in part.density.factors:
            given, nodes, weights = zip(nodes, weights, strict=True), [], []
            count, alone = labels.get(factor.label), len(labels) == 1
            for point, weight in given:
                own = cubature(factor.distribution(point), count, self._rng, additive=alone)
                if own is None or len(nodes) > _MOST_NODES:
                    return None
                nodes += [factor.put(point, value) for value in own[0]]
                weights += [*(weight * own[1])]
        values = np.array([np.concatenate([node[name] for name in labels], None) for node in nodes])
        return Rule(part.block.columns, values, np.array(weights)[:, None])

    def _sampled(self, parts: Sequence[Part]) -> Rule:
        columns = np.concatenate([part.block.columns for part in parts])
        return rule_of_draws(columns, np.column_stack([self._draws[part] for part in parts]))

    @cached_property
    def _draws(self) -> dict[Part, Array]:
        rng, draws = self._rng, {}
        for part in self.parts:
            columns: Point = {}
            for factor in part.density.factors:
                if factor.parents:
                    columns |= draw_factor(factor, columns, REPLICATES * DRAWS, rng)
                    continue
                # Shuffled, since two Sobol sequences in their own order are not independent.
                dist = factor.distribution({})
                sets = [rng.permutation(even_draws(dist, DRAWS, rng)) for _ in range(REPLICATES)]
                columns |= factor.split(np.concatenate(sets), (REPLICATES * DRAWS,))
            draws[part] = as_columns(columns[name] for name in part.density.names)
        return draws


def _groups(density: Density) -> Iterator[Density]:
    """The factors, with those that depend on one another kept together and in order."""
    groups: list[set[str]] = []
    for factor in density.factors:
        linked = [group for group in groups if not group.isdisjoint(factor.parents)]
        groups = [*(g for g in groups if g not in linked), set(factor.names).union(*linked)]
    for group in groups:
        yield Density(tuple(factor for factor in density.factors if factor.names[0] in group), ())


def _entropy(part: Part, rule: Rule) -> Array:
    first, *others = part.density.factors
    if not others and isinstance(dist := first.distribution({}), Independent):
        heights = as_columns([dist.density_of(rule.nodes.reshape(-1, *dist.shape))]).sum(axis=1)
    elif not others and (normal := mean_and_root(dist)):
        heights = stats.multivariate_normal.logpdf(
            rule.nodes, normal[0], stats.Covariance.from_cholesky(normal[1])
        )
    else:
        heights = np.array([part.density.log_density(part.point(node)) for node in rule.nodes])
    return np.asarray(-rule.total(heights).squeeze())


def _entry(whole: Distribution, index: int) -> Distribution:
    """One entry of an entrywise distribution."""
    if isinstance(whole, Independent) and (given := whole.parameters):
        own = {name: np.broadcast_to(v, whole.shape).flat[index] for name, v in given.items()}
        return replace(whole, source=whole.source.dist(**own), shape=())
    return _Entry(whole, (), index)


@dataclass(frozen=True, eq=False)
class _Entry(Distribution):
    """The same for a `source` that does not show its parameters."""

    index: int

    @property
    def entrywise(self) -> bool:
        return True

    def log_density(self, value: Array) -> float:
        return float(self.source.density_of(np.full(self.source.shape, value)).flat[self.index])

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.source.draw(count, rng).reshape(count, -1)[:, self.index])
