"""A claimed Metropolis-Hastings acceptance ratio, against the model and the proposal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import MARGIN, ROUNDINGS, TOO_NEAR, rounding_bound
from conjugant.checks.exact.order import Update
from conjugant.checks.exact.points import require_drawable
from conjugant.checks.exact.tolerance import NEGLIGIBLE
from conjugant.checks.exact.typical_set import own_points, typical_coordinates
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.states import Watched, raised, state_of
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.records import Check, Status, number
from conjugant.densities.factors import Density, listed
from conjugant.densities.parsing import read_density
from conjugant.diagnosis.metropolis import Move, acceptance, wrong_ratio

_STATES, _PROPOSALS = 16, 4
"""States to start from, and draws of the proposal at each."""
_SPREADS = (1, 1, 2, 4)
"""How far the states lie from a typical one, in the posterior's widths."""
_SHORTENED = (0.1, 0.001)
"""A proposal that is far too wide is never accepted, so shorter moves are tried too."""
_FEWEST_TELLING = 4
"""Moves that are neither certain nor hopeless: fewer cannot tell one formula from another."""


@dataclass(frozen=True)
class Metropolis(Claim):
    """The log acceptance ratio of a Metropolis-Hastings step. It may be cut off at zero.

    Attributes:
        proposal: `proposal(state)` gives a distribution for each variable that the step moves, as
            a claim does. `state` holds every variable by name.
        log_ratio: `log_ratio(old, new)`, of two such states. NaN counts as a rejection.
    """

    proposal: Callable[[Mapping[str, Any]], Mapping[Any, Any]]
    log_ratio: Callable[[dict[str, Any], dict[str, Any]], float]

    def __post_init__(self) -> None:
        if not (callable(self.proposal) and callable(self.log_ratio)):
            raise InputError("Metropolis takes functions: proposal(state) and log_ratio(old, new).")

    def check(self, context: Context) -> Outcome:
        model = context.model
        context.say("checking the acceptance ratio")
        moves = list(self._moves(model, context.rng))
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
        return Outcome(
            check(Status.PASS, f"The log ratio is right to rounding in all {len(moves)} moves."),
            statement=(
                f"The acceptance ratio for {listed(names)} is right for the proposal as it is "
                "declared. A Transition tests the code that draws it."
            ),
        )

    def _moves(self, model: Model, rng: np.random.Generator) -> Iterator[Move]:
        """Proposed moves from states near the posterior, and the way back if it can be taken."""
        centre, widths = typical_coordinates(model, own_points(model, rng), rng)
        for k in range(_STATES):
            shift = _SPREADS[k % len(_SPREADS)] * widths * rng.standard_normal(len(centre))
            # Whole numbers may all be out of range, and a wall may stand in the way.
            tried = (model.constrain(centre + s)[0] for s in (shift, shift * ~model.whole, 0))
            old = next(point for point in tried if np.isfinite(model.logp(point)))
            there = self._proposed(model, old)
            for new in _drawn(model, there, old, rng):
                if all((new[name] == old[name]).all() for name in there.names):
                    continue
                if not np.isfinite(forth := there.log_density(new)):
                    continue
                gain, hastings = model.logp(new) - model.logp(old), 0.0
                if np.isfinite(gain):
                    back = self._proposed(model, new)
                    if set(back.names) != set(there.names):
                        raise InputError(
                            "The proposal must move the same variables in every state."
                        )
                    hastings = back.log_density(old) - forth
                if np.isnan(gain + hastings):
                    continue
                yield (move := Move(old, new, gain, hastings, self._claimed(model, old, new)))
                if acceptance(move.right) > acceptance(-np.inf):
                    yield Move(new, old, -gain, -hastings, self._claimed(model, new, old))

    def update(self, context: Context) -> Update:
        """What it draws and reads, as a step of a sweep."""
        model, read = context.model, set[str]()
        centre = typical_coordinates(model, own_points(model, context.rng), context.rng)[0]
        draws = self._proposed(model, model.constrain(centre)[0], read).names
        return Update(frozenset(draws), frozenset(model.names), steered_by=frozenset(read))

    def _proposed(self, model: Model, state: Point, read: set[str] | None = None) -> Density:
        try:
            given = self.proposal(Watched(state_of(model, state), read))
        except Exception as error:
            raise raised("The proposal", error) from error
        if not isinstance(given, Mapping):
            found = type(given).__name__
            raise InputError(f"The proposal must return a dict of distributions, not {found}.")
        density = read_density(given, model)
        if not density.normalised(state):
            raise InputError(
                "The proposal must be made of SciPy's or PyMC's distributions: a constant that "
                "changes with the state would hide a missing Hastings factor."
            )
        return density

    def _claimed(self, model: Model, old: Point, new: Point) -> float:
        try:
            value = self.log_ratio(state_of(model, old), state_of(model, new))
        except FAILURES:
            return np.nan
        except Exception as error:
            raise raised("The log ratio", error) from error
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "fiu":
            raise InputError(f"The log ratio must be one number, not {value!r:.40}.")
        return float(np.asarray(value).item())


def _drawn(model: Model, proposal: Density, old: Point, rng: np.random.Generator) -> list[Point]:
    points = [old] * _PROPOSALS
    for factor in proposal.factors:
        points = require_drawable(factor, points, rng)
    continuous = [name for name in proposal.names if name not in model.discrete]
    return points + [
        old | {n: np.asarray(old[n] + share * (points[0][n] - old[n])) for n in continuous}
        for share in _SHORTENED
    ]


def _bounds(model: Model, moves: list[Move], right: Array, gaps: Array) -> Array:
    """What rounding can do to each ratio. The model's share is costly, so asked if need be."""
    # The log of a probability near zero may come from one minus another.
    bounds = rounding_bound(np.exp(-right), np.nan_to_num([m.hastings for m in moves], neginf=0))
    for k in np.flatnonzero(gaps > bounds):
        sizes = [model.rounding(point, expanded=True) for point in (moves[k].old, moves[k].new)]
        bounds[k] += ROUNDINGS * model.precision * np.nan_to_num(sizes, posinf=0).sum()
    return bounds
