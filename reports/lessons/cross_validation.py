"""Score the three methods on any data, by repeated cross-validation."""

from dataclasses import dataclass

import numpy as np

from conjugant.analytic import tools
from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, unit_columns
from conjugant.analytic.tools.arguments import positive, require_data
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.limits import Limit
from conjugant.core.settings import NormalGamma
from conjugant.reports.lessons.scoring import Scores, score, standard_error
from conjugant.reports.text import counted

FOLDS, MOST_ROWS = 5, 2500
WEIGHTS = Limit("weights", 300, "use fewer columns or categories")
_MOST_REPEATS, _WORK = 20, 2e7
_STILL = 1e-6
"""Of the whole data's sd. Whitening a cubic in the year leaves rounding errors of about 1e-9."""
_NOISE_SHAPE = 1e-3
"""The noise prior is all but flat, so that it lends Bayes nothing that ML lacks."""


def shuffled(data: Data) -> Data:
    """The rows that the lesson uses, in a random order. Refuses data that it cannot teach from."""
    require_data(data, one_output=False)
    if data.outputs > 1:
        raise InputError(f"The lesson takes one target, not {data.outputs}.")
    WEIGHTS.enforce(data.weights, "The lesson")
    if data.rows < (needed := -(-(data.weights + 2) * FOLDS // (FOLDS - 1))):
        raise InputError(
            f"Cross-validating {counted(data.weights, 'weight')} needs at least {needed} rows, "
            f"not {data.rows}."
        )
    if not data.design.any():
        raise InputError("Every column of the design is zero.")
    rng = np.random.default_rng(1)
    used = data.take(rng.choice(data.rows, min(data.rows, MOST_ROWS), replace=False))
    predictives(used, 1.0, used.design[:1])  # Refuses an exact fit.
    return used


def sizes(used: Data) -> list[int]:
    """Training sizes, from just above the number of weights to all the rows outside a fold."""
    most = used.rows - -(-used.rows // FOLDS)
    return sorted({round(size) for size in np.geomspace(used.weights + 2, most, 5)})


@dataclass(frozen=True, eq=False)
class Whitening:
    """Recodes a design as uncorrelated columns of unit variance, apart from any intercept.

    Designs that span the same curves then differ by a rotation, which changes neither a round
    prior nor a least-norm solution. So no origin, unit or reference category affects a prediction.
    """

    centre: Array
    matrix: Array
    intercept: bool

    @classmethod
    def of(cls, design: Array) -> "Whitening":
        unit, sizes = unit_columns(design)
        centred = unit - unit.mean(axis=0)
        centred -= centred.mean(axis=0)  # A long column's mean is rounded enough to add a rank.
        # A column for every category makes an intercept too.
        ranks = [np.linalg.matrix_rank(each, tol=RANK_TOLERANCE) for each in (centred, unit)]
        intercept = bool(ranks[0] < ranks[1])
        _, spreads, axes = np.linalg.svd(centred if intercept else unit, full_matrices=False)
        matrix = (axes / sizes)[: min(ranks)].T / spreads[: min(ranks)] * np.sqrt(len(design))
        return cls(design.mean(axis=0) * intercept, matrix, intercept)

    def __call__(self, training: Array, new: Array) -> tuple[Array, Array]:
        """Both sets of rows, centred on the first, with any intercept as the first column."""
        seen, asked = ((rows - self.centre) @ self.matrix for rows in (training, new))
        middle = seen.mean(axis=0) * self.intercept
        _, spreads, axes = np.linalg.svd(seen - middle, full_matrices=len(seen) < len(middle))
        seen, asked = (seen - middle) @ axes.T, (asked - middle) @ axes.T
        # Where the training rows do not vary, as when they lack a category, fit no rounding error.
        seen[:, np.count_nonzero(spreads > _STILL * np.sqrt(len(seen))) :] = 0
        if self.intercept:
            return np.insert(seen, 0, 1, axis=1), np.insert(asked, 0, 1, axis=1)
        return seen, asked


def predictives(
    training: Data, strength: float, design: Array, whitening: Whitening | None = None
) -> tools.Predictives:
    """Under a flat intercept, and a prior on the slopes that is worth `strength` average rows.

    The average is over the rows that `whitening` came from: by default, the training rows.
    """
    whitening = whitening or Whitening.of(training.design)
    seen, asked = whitening(training.design, design)
    data = Data(seen, training.targets)
    classical = tools.least_squares(data, minimum_norm=True)
    variant = NormalGamma(
        prior_precision=positive(strength, "strength"),
        shape=_NOISE_SHAPE,
        # Any rate serves for an exact fit, which is refused below.
        rate=_NOISE_SHAPE * (1.0 if classical.exact else classical.noise_sd**2),
        flat_intercept=whitening.intercept,
    )
    return tools.three_predictives(fit(variant, data), data, asked, minimum_norm=True)


def cross_validate(data: Data, strength: float) -> tuple[Scores, int]:
    """The scores, and how many training sets were passed over.

    Those are the sets that ML fits exactly, which leaves it no noise; no method is scored on them.
    A standard error joins the spread between held-out rows to that between training sets.
    """
    used, rng, skipped = shuffled(data), np.random.default_rng(1), 0
    kept, means, errors, whitening = [], [], [], Whitening.of(used.design)
    for size in sizes(used):
        totals, counts, by_set = np.zeros((2, 3, used.rows)), np.zeros(used.rows), []
        for _ in range(int(np.clip(_WORK // (size * used.weights**2), 1, _MOST_REPEATS))):
            order = rng.permutation(used.rows)
            for fold in range(min(FOLDS, used.rows)):
                held, rest = order[fold::FOLDS], np.delete(order, slice(fold, None, FOLDS))
                training = used.take(rng.choice(rest, size, replace=False))
                try:
                    three = predictives(training, strength, used.design[held], whitening)
                except tools.ExactFitError:
                    skipped += 1
                    continue
                scored = score(three, used.targets[held])
                totals[..., held] += scored
                counts[held] += 1
                by_set.append(scored.mean(axis=-1))
        if np.count_nonzero(counts) > 1 and len(by_set) > 1:
            by_row = totals[..., counts > 0] / counts[counts > 0]
            kept.append(size)
            means.append(by_row.mean(axis=-1))
            errors.append(np.hypot(standard_error(by_row), standard_error(np.stack(by_set, -1))))
    if not kept:
        raise InputError("Nearly every training set is fitted exactly, so no noise can be scored.")
    return Scores(kept, np.array(means), np.array(errors)), skipped
