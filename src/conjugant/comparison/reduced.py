"""The claim that a likelihood written through the rows' triangular factor is the row-by-row one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import Array, Point, Points
from conjugant.core.records import Check, Status, number

_REDUCED = ("the likelihood of t", "the potential zero_rows")
_STRETCHES = (0.0, 1.0, -30.0, 1000.0)
"""In distances between two draws. Far out, an error in any column outweighs the rounding."""


@dataclass(frozen=True)
class ReducedLikelihood(Claim):
    """`row_by_row` gives each row's log likelihood, whose sum the model's must equal near `points`.

    A mismatch spoils every other check, but says nothing about the closed form.
    """

    row_by_row: Callable[[Points], Array]
    points: Sequence[Point]
    rounding: Callable[[Point], float]

    def check(self, context: Context) -> Outcome:
        model, (first, second) = context.model, self.points
        points = [second | {"w": first["w"] + k * (second["w"] - first["w"])} for k in _STRETCHES]
        points[0] = first
        kept = [name in _REDUCED for name in model.term_names]
        reduced = [sum(term.sum() for term in compress(model.terms(p), kept)) for p in points]
        gaps = np.abs(self.row_by_row(model.stack(points)).sum(axis=1) - reduced)
        # Each side has the bound of a factorisation.
        share = float(np.max(gaps / [2 * self.rounding(point) for point in points]))
        figures = {"spread": number(gaps[0]), "share_of_bound": number(share)}
        summary = "The checks and the sampler use the likelihood reduced to a triangular factor"
        if share <= 1:
            summary += ", which equals the row-by-row one to rounding."
            return Outcome([Check("reduced likelihood", Status.PASS, summary, figures)])
        summary += ", which could not be shown to equal the row-by-row one."
        check = Check("reduced likelihood", Status.INCONCLUSIVE, summary, figures)
        return Outcome([check], doubt="The reduced likelihood is in doubt.")
