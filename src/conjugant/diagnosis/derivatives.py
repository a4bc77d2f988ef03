"""Why a claimed derivative of the log joint is off."""

import numpy as np

from conjugant.checks.exact.differences import along
from conjugant.checks.expectation import as_points
from conjugant.core.arrays import Array
from conjugant.core.base import Model
from conjugant.diagnosis.wording import shown

_MATCH = 1e-5
"""A cause must explain all but this share of the error, which chance would not."""
_SLIPS = {-1: "leaves out {}", 1: "counts {} twice", -2: "has the wrong sign on {}"}


def explain(model: Model, row: Array, moves: Array, claimed: Array, order: int) -> str:
    """A sentence if one slip gives the claimed derivatives along `moves`, and otherwise nothing.

    Args:
        order: 1 for slopes, and 2 for curvatures.
    """
    known: dict[bytes, list[float]] = {}

    def term(k: int, rows: Array) -> Array:
        for each in rows:
            if each.tobytes() not in known:
                point = as_points(model, each)
                known[each.tobytes()] = [float(t.sum()) for t in model.terms(point)]
        return np.array([known[each.tobytes()][k] for each in rows])

    size = model.rounding(as_points(model, row))
    terms = [
        along(lambda rows, k=k: term(k, rows), row, moves, size)[order - 1].value  # type: ignore[misc]
        for k in range(len(model.term_names))
    ]
    right = np.sum(terms, axis=0)

    def gives(values: Array) -> bool:
        return bool(np.abs(claimed - values).max() < _MATCH * np.abs(claimed - right).max())

    if not terms:
        return ""
    if gives(-right):
        return "The claim is the right one with its sign changed."
    for name, own in zip(model.term_names, terms, strict=True):
        for times, words in _SLIPS.items():
            if gives(right + times * own):
                return f"The claim {words.format(name)}."
    # Any weight fits one number.
    for name, own in zip(["the log joint", *model.term_names], [right, *terms], strict=True):
        more = (claimed - right) @ own / (own @ own)
        if len(moves) > 1 and gives(right + more * own):
            return f"The claim gives {name} {shown(1 + more, 1)[0]} times its weight."
    return ""
