"""Lesson 8 on a teacher's own data, scored by cross-validation."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjugant.analytic import tools
from conjugant.analytic.fit import Fit
from conjugant.analytic.tools.arguments import require_data
from conjugant.arrays import Array
from conjugant.catalogue import fit
from conjugant.data import Data
from conjugant.errors import InputError
from conjugant.reports.lessons import drawing, three_ways
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.reports.lessons.scoring import LEVEL, Scores, score
from conjugant.settings import NormalGamma

FOLDS = 5
STRENGTHS = (0.001, 0.1, 1.0, 10.0, 100.0)
_MOST_DRAWN, _MOST_SCORED = 200, 2000


def sizes(data: Data) -> list[int]:
    """Training sizes, from just above the number of weights to a whole training fold."""
    require_data(data)
    least, most = data.weights + 2, data.rows - -(-data.rows // FOLDS)
    if most < least:
        needed = -(-least * FOLDS // (FOLDS - 1))
        raise InputError(
            f"Cross-validating {data.weights} weights needs at least {needed} rows, "
            f"not {data.rows}."
        )
    return sorted({round(size) for size in np.geomspace(least, most, 5)})


def posterior(data: Data, strength: float) -> Fit:
    """A fit whose prior on each slope is worth `strength` rows. The intercept is flat."""
    constant = data.intercept
    spread = np.mean(data.design**2, axis=0) if constant is None else data.design.var(axis=0)
    # A column that does not vary among these rows has no spread to go by.
    still = np.ptp(data.design, axis=0) == 0
    precision = strength * np.where(still, np.where(data.design[0], data.design[0] ** 2, 1), spread)
    # The noise prior is all but flat, so that it lends Bayes nothing that ML lacks.
    variant = NormalGamma(
        prior_precision=precision, shape=1e-3, flat_intercept=constant is not None
    )
    return fit(variant, data)


def _predictives(training: Data, strength: float, design: Array) -> tools.Predictives:
    bare = Data(training.design, training.targets, training.names)
    return tools.three_predictives(posterior(bare, strength), bare, design, minimum_norm=True)


def cross_validate(data: Data, strength: float = 1.0) -> tuple[Scores, int]:
    """Scores by repeated five-fold cross-validation, and how many training sets were passed over.

    Those are the sets that ML fits exactly, which leaves it no noise; no method is scored on them.
    A row's scores are averaged over the repeats, and standard errors are taken across rows.
    """
    rng, kept, trials, skipped = np.random.default_rng(1), [], [], 0
    scored = np.zeros(data.rows, dtype=bool)
    scored[rng.permutation(data.rows)[:_MOST_SCORED]] = True
    for size in sizes(data):
        totals, counts = np.zeros((2, 3, data.rows)), np.zeros(data.rows)
        for _ in range(int(np.clip(1e6 // (size * data.weights**2 + 20 * data.rows), 1, 20))):
            order = rng.permutation(data.rows)
            for fold in range(min(FOLDS, data.rows)):
                held = order[fold::FOLDS][scored[order[fold::FOLDS]]]
                rest = np.delete(order, slice(fold, None, FOLDS))
                training = data.take(rng.choice(rest, size, replace=False))
                try:
                    three = _predictives(training, strength, data.design[held])
                except tools.ExactFitError:
                    skipped += 1
                    continue
                totals[..., held] += score(three, data.targets[held])
                counts[held] += 1
        if np.count_nonzero(counts) > 1:
            kept.append(size)
            trials.append(totals[..., counts > 0] / counts[counts > 0])
    if not kept:
        raise InputError("The design fits these targets exactly, so there is no noise to predict.")
    return Scores.of(kept, trials), skipped


def plot_own_scores(data: Data, strength: float = 1.0) -> Figure:
    """Cross-validated log score and coverage against n, on any data with one target."""
    scores, skipped = cross_validate(data, strength)
    figure, cells = drawing.panels(2)
    scores.draw(*cells)
    note = f" {skipped} training sets that ML fits exactly were left out." if skipped else ""
    return drawing.described(figure, f"{scores.reading(0)} {scores.reading(-1)}{note}")


def plot_own_three_ways(data: Data, rows: int | None = None, strength: float = 1.0) -> Figure:
    """The three predictives from `rows` random rows, against rows that were held out."""
    allowed = sizes(data)
    rows = allowed[len(allowed) // 2] if rows is None else rows
    if not 0 < rows < data.rows:
        raise InputError(f"rows must be from 1 to {data.rows - 1}, not {rows}.")
    order = np.random.default_rng(1).permutation(data.rows)
    training, held = data.take(order[:rows]), data.take(order[rows:][-_MOST_DRAWN:])
    curve = _curve(data)
    design = held.design if curve is None else np.vstack([held.design, curve[1]])
    figure, cells = drawing.panels(3)
    margin = np.ptp(data.targets) * np.array([-0.3, 0.3])
    reach = np.array([data.targets.min(), data.targets.max()]) + margin
    target = _short(data.target_names[0])
    for axes, title in zip(cells, three_ways.TITLES, strict=True):
        x = _short(data.predictor[0]) if data.predictor and curve else f"observed {target}"
        drawing.label(axes, title, x, target if curve else "prediction", ylim=reach)
    try:
        three = _predictives(training, strength, design)
    except tools.ExactFitError as error:
        return drawing.described(figure, f"At n = {rows:,}: {error}")
    inside = []
    for axes, method, predictive in zip(cells, drawing.METHODS, three, strict=True):
        low, high = predictive.interval(LEVEL)
        mean, count = predictive.mean(), held.rows
        hits = (low[:count] <= held.targets) & (held.targets <= high[:count])
        inside.append(f"{method.label} {hits.sum()}")
        if curve is None:
            axes.vlines(held.targets[:60], low[:60], high[:60], color=method.colour, alpha=0.4)
            axes.plot(held.targets[:60], mean[:60], method.marker, color=method.colour, ms=4)
            drawing.truth(axes, reach - margin, reach - margin)
        else:
            drawing.band(axes, curve[0], low[count:], high[count:], method.colour)
            axes.plot(curve[0], mean[count:], color=method.colour, lw=2.2)
            _draw_points(axes, training.take(slice(_MOST_DRAWN)), held)
    return drawing.described(
        figure, f"Of {held.rows} held-out rows, the 90% intervals hold: {', '.join(inside)}."
    )


def _curve(data: Data) -> tuple[Array, Array] | None:
    """Values across the only predictor's range, and their design rows."""
    if data.predictor is None or data.coding is None:
        return None
    x = np.linspace(data.predictor[1].min(), data.predictor[1].max(), 101)
    try:
        return x, data.coding.along(x)
    except InputError:  # The formula is undefined somewhere between the observed values.
        return None


def _draw_points(axes: Axes, training: Data, held: Data) -> None:
    assert training.predictor and held.predictor
    axes.plot(held.predictor[1], held.targets, "o", color=drawing.GREY, mfc="none", ms=4, mew=0.7)
    drawing.observations(axes, training.predictor[1], training.targets)


def _short(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= 26 else printable[:25] + "…"


def lesson(data: Data) -> Lesson:
    """Lesson 8 with these data in place of the sine."""
    steps, strength = sizes(data), Slider("strength", "Prior's worth, in rows", STRENGTHS)
    side_by_side = Exhibit(
        plot_own_three_ways,
        "Each method is trained on n random rows and asked for 90% intervals. Filled points are "
        "training rows, and open ones were held out."
        if _curve(data)
        else "Each method is trained on n random rows. Held-out rows are shown with their "
        "prediction and 90% interval; a bar that misses the diagonal has missed its target.",
        (Slider("rows", "Training rows n", steps, "{:,}"), strength),
        (data,),
    )
    scores = Exhibit(
        plot_own_scores,
        "Log score and coverage under cross-validation. Bars are two standard errors across "
        "rows; scores far below the rest run off the panel.",
        (replace(strength, values=STRENGTHS[::2]),),
        (data,),
    )
    shared = three_ways.LESSON
    return replace(
        shared, exhibits=(side_by_side, scores, *shared.exhibits[2:]), facts=lambda: {"data": data}
    )
