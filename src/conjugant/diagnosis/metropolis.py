"""Which known slip, if any, gives a wrong acceptance ratio."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.records import Finding
from conjugant.densities.factors import listed
from conjugant.diagnosis.wording import finding, shown

_NEVER = -25.0
"""In logs: a move that is accepted once in 10^11 tries is as good as never accepted."""


@dataclass(frozen=True, eq=False)
class Move:
    """A proposed move, with its `gain` in the log joint and the log of its Hastings factor."""

    old: Point
    new: Point
    gain: float
    hastings: float
    claimed: float

    @property
    def right(self) -> float:
        return self.gain + self.hastings


def acceptance(log_ratio: Array | float) -> Array:
    """The log chance of accepting. NaN rejects, since no uniform draw is less than it."""
    return np.asarray(np.clip(np.nan_to_num(log_ratio, nan=_NEVER), _NEVER, 0))


def wrong_ratio(model: Model, names: Sequence[str], moves: Sequence[Move], room: Array) -> Finding:
    """`room` is how far rounding may take each move's ratio."""
    claimed, right = (np.array([getattr(m, part) for m in moves]) for part in ("claimed", "right"))
    gaps, subject = np.abs(acceptance(claimed) - acceptance(right)), listed(names)
    inside = np.isfinite([move.gain for move in moves])
    if not (gaps > room)[inside].any():
        text = (
            f"The ratio for {subject} can accept a proposal that the model rules out. Return -inf "
            "outside the support."
        )
        return finding(subject, "support", None, text)
    worst = int(np.where(inside & (gaps > room), gaps / (1 + np.abs(right)), -1).argmax())
    should, given = shown(right[worst], claimed[worst])
    text = f"The log ratio for {subject} is wrong: in one move it should be {should}, not {given}."
    for ratios, slip in _slips(model, moves):
        if (np.abs(acceptance(claimed) - acceptance(ratios)) <= room)[inside].all():
            return finding(subject, "shape", gaps[worst], f"{text} {slip}")
    return finding(subject, "shape", gaps[worst], text)


def _slips(model: Model, moves: Sequence[Move]) -> Iterator[tuple[Array, str]]:
    gain, hastings = np.array([(move.gain, move.hastings) for move in moves]).T
    right = gain + hastings
    yield (
        gain,
        (
            "It leaves out the Hastings factor q(old | new) / q(new | old), and the proposal is "
            "not symmetric. On a log scale, that factor is the Jacobian."
        ),
    )
    yield (
        gain - hastings,
        "It has the Hastings factor q(old | new) / q(new | old) upside down.",
    )
    yield right + hastings, "It counts the Hastings factor, or the Jacobian, twice."
    yield -right, "It has the old and the new state the wrong way round."
    yield np.exp(right), "It is the ratio itself, and not its log."
    changes = np.zeros((len(moves), len(model.term_names)))
    for row, move in zip(changes, moves, strict=True):
        if np.isfinite(move.gain):
            terms = zip(model.terms(move.new), model.terms(move.old), strict=True)
            row[:] = [new.sum() - old.sum() for new, old in terms]
    for name, change in zip(model.term_names, changes.T, strict=True):
        yield right - change, f"It leaves out {name}."
        yield right + change, f"It counts {name} twice."
        yield gain - change, f"It leaves out both {name} and the Hastings factor."
