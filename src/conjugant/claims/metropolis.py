"""A claimed Metropolis-Hastings acceptance ratio, against the model and the proposal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product, takewhile
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import MARGIN, ROUNDINGS, TOO_NEAR, rounding_bound
from conjugant.checks.exact.points import require_drawable
from conjugant.checks.exact.tolerance import NEGLIGIBLE
from conjugant.checks.exact.typical_set import own_points, typical_coordinates
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.marginal import MOST_UNASKED
from conjugant.claims.reading import Reading, Step
from conjugant.claims.several_keys import as_lists, as_variables
from conjugant.claims.states import Watched, raised, state_of
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.records import Check, Finding, Status, number
from conjugant.densities.factors import Density, listed
from conjugant.densities.parsing import read_density, require_free
from conjugant.diagnosis.metropolis import Move, acceptance, wrong_ratio
from conjugant.diagnosis.wording import finding
from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region
from conjugant.integration.split import splits

_STATES, _PROPOSALS = 16, 4
"""States to start from, and draws of the proposal at each."""
_SPREADS = (1, 1, 2, 4)
"""How far the states lie from a typical one, in the posterior's widths."""
_SHORTENED = (0.1, 0.001)
"""A proposal that is far too wide is never accepted, so shorter moves are tried too."""
_MOST_ENDS, _WHOLE_STEPS, _LOG_STEPS = 4, 50, 4
"""How many entries go towards their bounds, and how far: in whole numbers, or in logs."""
_DEEPEST = 200.0
"""In logs below a typical state. Deeper, a right ratio of products could underflow."""
_FEWEST_TELLING = 4
"""Moves that are neither certain nor hopeless: fewer cannot tell one formula from another."""


@dataclass(frozen=True)
class Metropolis(Claim):
    """The log acceptance ratio of a Metropolis-Hastings step. It may be cut off at zero.

    Attributes:
        proposal: `proposal(state)` gives a distribution for each variable that the step moves, as
            a claim does. `state` holds every variable by name.
        log_ratio: `log_ratio(old, new)`, of two such states. NaN counts as a rejection.
        over: variables that the ratio integrates out, and that the states then lack.
    """

    proposal: Callable[[Mapping[str, Any]], Mapping[Any, Any]]
    log_ratio: Callable[[dict[str, Any], dict[str, Any]], float]
    over: Sequence[str] | str = ()

    def __post_init__(self) -> None:
        if not (callable(self.proposal) and callable(self.log_ratio)):
            raise InputError("Metropolis takes functions: proposal(state) and log_ratio(old, new).")

    def check(self, context: Context) -> Outcome:
        context.say("checking the acceptance ratio")
        try:
            outcome = self._check(context, over := self._over(context.model))
        except NoIntegralError as reason:
            return Outcome([Check("acceptance ratio", Status.INCONCLUSIVE, str(reason))])
        if outcome.findings and not over and (kind := self._as_collapsed(context)):
            return replace(outcome, findings=[kind])
        return outcome

    def step(self, context: Context) -> tuple[Step, frozenset[str]]:
        """What it draws and reads, as a step of a sweep, and what its proposal reads."""
        model, read, over = context.model, set[str](), self._over(context.model)
        proposal = self._proposed(model, Region.of(model, context.rng).trials[0], read)
        kept = tuple(name for name in model.names if name not in over)
        return proposal.reading.step()._replace(reads=kept, integrates=over), frozenset(read)

    def _over(self, model: Model) -> tuple[str, ...]:
        over = (self.over,) if isinstance(self.over, str) else tuple(dict.fromkeys(self.over))
        for name in over:
            require_free(name, model, "over")
        if len(over) == len(model.names):
            raise InputError("A Metropolis step cannot integrate out every variable.")
        return over

    def _as_collapsed(self, context: Context) -> Finding | None:
        """Says so if the ratio is right with the variables that it ignores integrated out."""
        model, rng, read = context.model, context.rng, set[str]()
        if len(model.owners) > MOST_UNASKED:
            return None
        with suppress(*FAILURES, NoIntegralError):
            old = Region.of(model, rng).trials[0]
            proposal = self._proposed(model, old, read)
            states = (Watched(state_of(model, p), read) for p in (old, proposal.drawn(old, rng)[0]))
            self._claimed(*states)
            over = tuple(n for n in model.names if n not in read.union(proposal.names))
            if over and (found := self._check(context, over, most=1)).statement:
                text = f"The ratio is right as another kind of claim: add over={list(over)}."
                return finding(listed(over), "correlation", None, f"{text} {found.statement}")
        return None

    def _check(self, context: Context, over: tuple[str, ...], most: int = 2) -> Outcome:
        """`most` dimensions may be left to quadrature. A sampled integral bounds no ratio."""
        model, rng = context.model, context.rng
        if over:
            model = Integrated(model, over, Region.of(model, rng), rng, most)
        moves = list(self._moves(model, rng))
        names = [n for n in model.names if any((m.old[n] != m.new[n]).any() for m in moves)]
        right = acceptance(np.array([move.right for move in moves]))
        if (telling := int(((right < 0) & (right > acceptance(-np.inf))).sum())) < _FEWEST_TELLING:
            # A Gibbs step's ratio is always one, which is itself worth confirming.
            telling = int(np.sum(np.abs([move.right for move in moves]) < NEGLIGIBLE))
        gaps = np.abs(acceptance(np.array([move.claimed for move in moves])) - right)
        bounds = _bounds(model, moves, right, gaps)
        figures = {"moves": float(len(moves)), "spread": number(gaps.max(initial=0))}

        def check(status: Status, summary: str) -> list[Check]:
            return [Check("acceptance ratio", status, summary, figures)]

        room = np.maximum(MARGIN * bounds, NEGLIGIBLE * (1 - right))
        if (wrong := gaps > room).any():
            summary = f"The log ratio is off in {wrong.sum()} of {len(moves)} moves."
            return Outcome(check(Status.FAIL, summary), [wrong_ratio(model, names, moves, room)])
        if (gaps > bounds).any():
            summary = f"The log ratio is off by {gaps[gaps > bounds].max():.1g}. {TOO_NEAR}"
            return Outcome(check(Status.INCONCLUSIVE, summary))
        if telling < _FEWEST_TELLING:
            summary = (
                "Next to none of the proposals could be accepted, so the ratio was not tested."
            )
            return Outcome(check(Status.INCONCLUSIVE, summary))
        gone = f", with {listed(over)} integrated out," if over else ""
        return Outcome(
            check(Status.PASS, f"The log ratio is right to rounding in all {len(moves)} moves."),
            statement=(
                f"The acceptance ratio for {listed(names)}{gone} is right for the proposal as it "
                "is declared. A Transition tests the code that draws it."
            ),
        )

    def _moves(self, model: Model, rng: np.random.Generator) -> Iterator[Move]:
        """Proposed moves from states near the posterior, and the way back if it can be taken."""
        centre, widths = typical_coordinates(model, own_points(model, rng), rng)
        moved = self._proposed(model, model.constrain(centre)[0]).names
        for old in (*_near(model, centre, widths, rng), *_towards_ends(model, centre, moved)):
            there = self._proposed(model, old)
            for new in there.drawn(old, rng):
                if all((new[name] == old[name]).all() for name in there.names):
                    continue
                if not np.isfinite(forth := there.log_density(new)):
                    continue
                gain, hastings = model.logp(new) - model.logp(old), 0.0
                if np.isfinite(gain):
                    back = self._proposed(model, new)
                    if set(back.reading.names) != set(there.reading.names):
                        raise InputError(
                            "The proposal must move the same variables in every state."
                        )
                    hastings = back.log_density(old) - forth
                if np.isnan(gain + hastings):
                    continue
                ratio = self._claimed(state_of(model, old), state_of(model, new))
                yield (move := Move(old, new, gain, hastings, ratio))
                if acceptance(move.right) > acceptance(-np.inf):
                    ratio = self._claimed(state_of(model, new), state_of(model, old))
                    yield Move(new, old, -gain, -hastings, ratio)

    def _proposed(self, model: Model, state: Point, read: set[str] | None = None) -> "_Proposal":
        try:
            given = self.proposal(Watched(state_of(model, state), read))
        except Exception as error:
            raise raised("The proposal", error) from error
        if not isinstance(given, Mapping):
            found = type(given).__name__
            raise InputError(f"The proposal must return a dict of distributions, not {found}.")
        claim, view = as_variables(as_lists(given, model), model)
        density = read_density(claim, view)
        proposal = _Proposal(Reading(claim, view, density.names, ()), density)
        if not proposal.density.normalised(proposal.split(state)):
            raise InputError(
                "The proposal must be made of SciPy's or PyMC's distributions: a constant that "
                "changes with the state would hide a missing Hastings factor."
            )
        return proposal

    def _claimed(self, old: Any, new: Any) -> float:
        try:
            value = self.log_ratio(old, new)
        except FAILURES:
            return np.nan
        except Exception as error:
            raise raised("The log ratio", error) from error
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "fiu":
            raise InputError(f"The log ratio must be one number, not {value!r:.40}.")
        return float(np.asarray(value).item())


@dataclass(frozen=True, eq=False)
class _Proposal:
    """The proposal at one state. In its `density`, an entry that a key names is a variable."""

    reading: Reading
    density: Density

    @property
    def names(self) -> tuple[str, ...]:
        return self.reading.step().draws

    def split(self, point: Point) -> Point:
        for view in splits(self.reading.model):
            point = view.reduced(point)
        return point

    def log_density(self, point: Point) -> float:
        return self.density.log_density(self.split(point))

    def drawn(self, old: Point, rng: np.random.Generator) -> list[Point]:
        model = self.reading.model
        points = [old := self.split(old)] * _PROPOSALS
        for factor in self.density.factors:
            points = require_drawable(factor, points, rng)
        continuous = [name for name in self.density.names if name not in model.discrete]
        points += [
            old | {n: np.asarray(old[n] + share * (points[0][n] - old[n])) for n in continuous}
            for share in _SHORTENED
        ]
        for view in reversed(splits(model)):
            points = list(map(view.expanded, points))
        return points


def _near(model: Model, centre: Array, widths: Array, rng: np.random.Generator) -> Iterator[Point]:
    for k in range(_STATES):
        shift = _SPREADS[k % len(_SPREADS)] * widths * rng.standard_normal(len(centre))
        # Whole numbers may all be out of range, and a wall may stand in the way.
        tried = (model.constrain(centre + s)[0] for s in (shift, shift * ~model.whole, 0))
        yield next(point for point in tried if np.isfinite(model.logp(point)))


def _towards_ends(model: Model, centre: Array, names: Sequence[str]) -> Iterator[Point]:
    """States at or near the ends of a support, where alone a proposal may be asymmetric."""
    lowest = model.logp(model.constrain(centre)[0]) - _DEEPEST
    bounded = np.isin(model.owners, list((model.transformed | model.discrete) & set(names)))
    for axis, sign in product(evenly_spaced(np.flatnonzero(bounded), _MOST_ENDS), (1, -1)):
        steps = range(1, 1 + (_WHOLE_STEPS if model.whole[axis] else _LOG_STEPS))
        line = (model.constrain(centre + sign * k * np.eye(1, len(centre), axis)[0]) for k in steps)
        yield from list(takewhile(lambda p: model.logp(p) > lowest, (p for p, _ in line)))[-1:]


def _bounds(model: Model, moves: list[Move], right: Array, gaps: Array) -> Array:
    """What rounding can do to each ratio. The model's share is costly, so asked if need be."""
    # The log of a probability near zero may come from one minus another.
    bounds = rounding_bound(np.exp(-right), np.nan_to_num([m.hastings for m in moves], neginf=0))
    for k in np.flatnonzero(gaps > bounds):
        sizes = [model.rounding(point, expanded=True) for point in (moves[k].old, moves[k].new)]
        bounds[k] += ROUNDINGS * model.precision * np.nan_to_num(sizes, posinf=0).sum()
    return bounds
