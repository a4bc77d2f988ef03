"""Whether a step leaves the posterior invariant, on data that are simulated from the model.

Values from the prior, with data drawn given them, are a draw from those data's posterior. A right
step keeps them one. So many short chains alternate new data with a step, and stay distributed as
the model's own simulations are. Geweke's test is one long such chain, which mixes too slowly under
heavy tails for its error to be estimated; here the chains are independent.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conjugant.checks.draws.coordinates import coordinate_labels, robust_scale, squashed
from conjugant.checks.draws.statistics import Tests, bounded_error
from conjugant.core.arrays import Array, Points, as_columns
from conjugant.core.base import Model, Simulation
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import Mask

type Advance = Callable[[Points, Points], Points]
"""From each chain's state and data to its next state, which is NaN where the step failed."""

CHAINS, ROUNDS = 1000, 10
"""One step can hide a stale value, which ten show. The chains make each average near normal."""
_MOST_LOST = 1e-3
"""The share of steps that may fail, as at an extreme draw. It moves no z by more than 0.4."""
_EXTREME = 1e6
"""Values this many times their median cost textbook algebra twelve of its sixteen digits."""
_MOST_CROSSED = 8
"""Up to this many coordinates, every score is multiplied by every other and by every coordinate."""
_SHOULD_MOVE = 0.01
"""Whole numbers that one move in a hundred would change are not merely certain."""


class UnsuitableError(Exception):
    """Simulated data cannot test this step. The message ends a sentence on why."""


@dataclass(frozen=True)
class Probe:
    """A bounded function of the state and the data. `sort` is how directly it names `variable`."""

    label: str
    variable: str
    sort: str


@dataclass(frozen=True, eq=False)
class Trial:
    """The statistics of one set of chains.

    Attributes:
        tests: each probe's change in one step, and its drift from the model's own simulations.
        spreads: each probe's sd.
        moves: how often each coordinate changed.
        stuck: the whole-number coordinates that never did, although they could have.
    """

    probes: list[Probe]
    tests: list[Tests]
    spreads: Array
    moves: Array
    stuck: list[int]
    steps: int

    @property
    def count(self) -> int:
        return len(self.probes) * len(self.tests)

    @property
    def p(self) -> float:
        return min(1.0, self.count * min(float(tests.p.min()) for tests in self.tests))

    @property
    def z(self) -> Array:
        """Each probe's larger statistic."""
        both = np.array([tests.z for tests in self.tests])
        return np.asarray(both[np.abs(both).argmax(axis=0), np.arange(len(self.probes))])


class Experiment:
    """A model's probes, scaled on simulations that no test uses."""

    def __init__(self, model: Model, simulation: Simulation, rng: np.random.Generator) -> None:
        self.model, self.simulation, self.rng = model, simulation, rng
        points, data = self._simulated(CHAINS)
        raw, lost = self._raw(model.unconstrain_each(points), data)
        if (lost | _extreme(model, points, data)).mean() > 2 * _MOST_LOST:
            raise UnsuitableError("the prior is too vague to simulate in double precision")
        self._scales = [robust_scale(part[~lost]) for part in raw]
        self._pairs = np.triu_indices(len(model.owners) * (len(model.owners) <= _MOST_CROSSED), 1)
        self.probes = self._described()

    def run(self, advance: Advance, chains: int) -> Trial:
        """`chains` is a multiple of `CHAINS`, which run together."""
        parts = zip(*(self._chains(advance) for _ in range(chains // CHAINS)), strict=True)
        after, squares, change, right, right_squares, moves, stuck = map(np.concatenate, parts)
        spread, own = (
            s.mean(0) - m.mean(0) ** 2 for s, m in ((right_squares, right), (squares, after))
        )
        # A rare value that lasts a whole chain may be in none of them, and then shows no variance.
        lasting = (after.var(axis=0) + 1e-12) / (own + 1e-12)
        variances = change.var(axis=0), np.maximum(after.var(0), lasting * spread) + right.var(0)
        errors = change.mean(axis=0), after.mean(axis=0) - right.mean(axis=0)
        labels = [probe.label for probe in self.probes]
        tests = [
            Tests(
                sort, labels, error, bounded_error(np.sqrt(v / chains), chains * ROUNDS), chains - 1
            )
            for sort, error, v in zip(("change", "drift"), errors, variances, strict=True)
        ]
        never = np.flatnonzero(stuck.all(axis=0)).tolist()
        sds = np.sqrt(spread.clip(min=0))
        return Trial(self.probes, tests, sds, moves.sum(axis=0), never, chains * ROUNDS)

    def _chains(self, advance: Advance) -> list[Array]:
        model, failures = self.model, 0
        sums, moves = np.zeros((5, CHAINS, len(self.probes))), np.zeros(len(model.owners))
        points = self._simulated(CHAINS)[0]
        free = model.unconstrain_each(points)
        for _ in range(ROUNDS):
            data = self._simulated(CHAINS, points)[1]
            before, stepped = self._values(free, data)[0], advance(points, data)
            moved = model.unconstrain_each(stepped)
            failed = ~np.isfinite(moved).all(axis=1)
            moved[failed] = free[failed]
            after, impossible = self._values(moved, data)
            failed |= impossible
            if (failures := failures + int(failed.sum())) > 2 * _MOST_LOST * CHAINS * ROUNDS:
                raise UnsuitableError("the step fails or leaves the support on simulated data")
            moved[failed], after[failed] = free[failed], before[failed]
            moves += (moved != free).sum(axis=0)
            free, points = moved, {n: _where(failed, points[n], stepped[n]) for n in model.names}
            fresh, fresh_data = self._simulated(CHAINS)
            right = self._values(model.unconstrain_each(fresh), fresh_data)[0]
            sums += after, after**2, after - before, right, right**2
        stuck = np.zeros(len(moves), dtype=bool)
        for j in np.flatnonzero(model.whole & (moves == 0)):
            here = self.simulation.terms(free, data).sum(axis=1)
            stuck[j] = self._chances(free, data, np.full(CHAINS, j), here).mean() > _SHOULD_MOVE
        return [*sums / ROUNDS, moves[None], stuck[None]]

    def _simulated(self, count: int, points: Points | None = None) -> tuple[Points, Points]:
        try:
            points = points or self.simulation.prior(count, self.rng)
            return points, self.simulation.observations(points, self.rng)
        except (*FAILURES, NotImplementedError) as error:
            raise UnsuitableError("the model cannot be simulated") from error

    def _raw(self, free: Array, data: Points) -> tuple[list[Array], Mask]:
        """The coordinates, their scores, and the log joint with its terms; and the rows lost."""
        model = self.model
        try:
            terms, scores = self.simulation.terms(free, data), self.simulation.scores(free, data)
        except (*FAILURES, NotImplementedError) as error:
            raise UnsuitableError("the model fails at some of the simulated values") from error
        total = terms.sum(axis=1)
        for name in model.discrete:
            # A whole number has no slope. The flux of one entry, in turn, stands for them all.
            own = np.flatnonzero(model.owners == name)
            up, down = self._chances(free, data, np.resize(own, len(free)), total)
            scores[:, own[0]] = up - down
        return [free, scores, np.column_stack([terms, total])], ~np.isfinite(total)

    def _chances(self, free: Array, data: Points, turns: NDArray[np.intp], here: Array) -> Array:
        """Barker's chances that one whole number of each row goes up by one, and down.

        A label only goes up, and from the last value to the first. `here` is each row's log joint.
        """
        own, chances = (np.arange(len(free)), turns), np.zeros((2, len(free)))
        count = self.model.label_counts.get(self.model.owners[turns[0]])
        # A move may index nothing, and any function is a fair probe.
        with suppress(*FAILURES):
            for chance, step in zip(chances, (1,) if count else (1, -1), strict=False):
                moved = free.copy()
                moved[own] = (free[own] + step) % count if count else free[own] + step
                chance += 1 / (1 + np.exp(here - self.simulation.terms(moved, data).sum(axis=1)))
        return np.nan_to_num(chances)

    def _values(self, free: Array, data: Points) -> tuple[Array, Mask]:
        """Every probe at each row, in the order of `_described`."""
        raw, lost = self._raw(free, data)
        place, score, term = (
            np.nan_to_num(squashed((part - centre) / scale))
            for part, (centre, scale) in zip(raw, self._scales, strict=True)
        )
        singles = [place, place**2, score, score**2, score * place]
        means = [
            np.mean(each[:, self.model.owners == name], axis=1)
            for each in singles
            for name in self.model.names
        ]
        first, second = self._pairs
        crossed = [score[:, first] * other[:, second] for other in (score, place)]
        crossed += [place[:, first] * other[:, second] for other in (score, place)]
        return as_columns([*singles, *means, *crossed, term, term**2]), lost

    def _described(self) -> list[Probe]:
        model, entries = self.model, coordinate_labels(self.model)
        forms = {
            "{}": "value",
            "the spread of {}": "value",
            "the score of {}": "score",
            "the spread of the score of {}": "score",
            "{} times its score": "score",
        }
        probes = []
        for labels, owners in ((entries, model.owners.tolist()), (model.names, model.names)):
            for form, sort in forms.items():
                probes += [
                    Probe(form.format(a), b, sort) for a, b in zip(labels, owners, strict=True)
                ]
        probes += 4 * [
            Probe(f"the dependence of {entries[i]} and {entries[j]}", str(model.owners[i]), "pair")
            for i, j in zip(*self._pairs, strict=True)
        ]
        terms = [f"the log of {term}" for term in (*model.term_names, "the joint density")]
        terms = [*terms, *(f"the spread of {term}" for term in terms)]
        owners = [*model.names, *[""] * (len(terms) // 2 - len(model.names))] * 2
        return probes + [Probe(*each, "term") for each in zip(terms, owners, strict=True)]


def _where(rows: Mask, chosen: Array, otherwise: Array) -> Array:
    return np.where(rows.reshape(-1, *(1,) * (chosen.ndim - 1)), chosen, otherwise)


def _extreme(model: Model, points: Points, data: Points) -> Mask:
    """The simulations in which right algebra may lose its digits."""
    found = np.zeros(CHAINS, dtype=bool)
    for name, values in {**points, **data}.items():
        sizes = np.abs(as_columns([values]))
        usual = np.median(sizes, axis=0)
        if (given := np.abs(model.data.get(name, 0)).max(initial=0)) > 0:
            usual = np.minimum(usual, given)
        # A positive variable may be a variance, which is the square of a size.
        most = _EXTREME ** (1 + (name in model.transformed))
        found |= ((sizes > most * usual) & (usual > 0)).any(axis=1)
        if name in model.transformed - model.constrained:
            found |= (sizes < usual / most).any(axis=1)
    return found
