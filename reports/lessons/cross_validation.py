"""Score the three methods on any data, by repeated cross-validation."""

import numpy as np

from conjugant.analytic import tools
from conjugant.analytic.fit import Fit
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
    rng = np.random.default_rng(1)
    used = data.take(rng.choice(data.rows, min(data.rows, MOST_ROWS), replace=False))
    predictives(used, 1.0, used.design[:1])  # Refuses an exact fit.
    return used


def sizes(used: Data) -> list[int]:
    """Training sizes, from just above the number of weights to all the rows outside a fold."""
    most = used.rows - -(-used.rows // FOLDS)
    return sorted({round(size) for size in np.geomspace(used.weights + 2, most, 5)})


def posterior(data: Data, strength: float) -> Fit:
    """A fit whose prior on each slope is worth `strength` rows. The intercept is flat."""
    constant = data.intercept
    spread = np.mean(data.design**2, axis=0) if constant is None else data.design.var(axis=0)
    # A column that does not vary among these rows has no spread to go by.
    still = np.ptp(data.design, axis=0) == 0
    spread = np.where(still, np.where(data.design[0], data.design[0] ** 2, 1), spread)
    # The noise prior is all but flat, so that it lends Bayes nothing that ML lacks.
    variant = NormalGamma(
        prior_precision=positive(strength, "strength") * spread,
        shape=1e-3,
        flat_intercept=constant is not None,
    )
    return fit(variant, data)


def predictives(training: Data, strength: float, design: Array) -> tools.Predictives:
    bare = Data(training.design, training.targets, training.names)
    return tools.three_predictives(posterior(bare, strength), bare, design, minimum_norm=True)


def cross_validate(data: Data, strength: float) -> tuple[Scores, int]:
    """The scores, and how many training sets were passed over.

    Those are the sets that ML fits exactly, which leaves it no noise; no method is scored on them.
    A standard error joins the spread between held-out rows to that between training sets.
    """
    used, rng, skipped = shuffled(data), np.random.default_rng(1), 0
    kept, means, errors = [], [], []
    for size in sizes(used):
        totals, counts, by_set = np.zeros((2, 3, used.rows)), np.zeros(used.rows), []
        for _ in range(int(np.clip(_WORK // (size * used.weights**2), 1, _MOST_REPEATS))):
            order = rng.permutation(used.rows)
            for fold in range(min(FOLDS, used.rows)):
                held, rest = order[fold::FOLDS], np.delete(order, slice(fold, None, FOLDS))
                training = used.take(rng.choice(rest, size, replace=False))
                try:
                    three = predictives(training, strength, used.design[held])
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
