"""Lesson 8: maximum likelihood against MAP against fully Bayesian prediction."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from conjugant.analytic import tools
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.reports.lessons import drawing, sine
from conjugant.reports.lessons.drawing import BAYES, MAP, METHODS, ML
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.reports.lessons.scoring import Scores, reading, score, standard_error
from conjugant.reports.lessons.sine import GRID

SIZES = (10, 14, 20, 30, 50, 100)
WIDE, GOOD, BAD = 0.001, 2.0, 200.0
DATA_SETS = 200
TITLES = ("ML plug-in", "MAP plug-in", "Fully Bayesian")


def training(rows: int, seed: int = 1) -> tuple[Array, Array]:
    return sine.noisy_sine(rows, seed, spread=True)


def predictives(rows: int, prior_precision: float, x: Array) -> tools.Predictives:
    data = sine.on_bumps(*training(rows))
    exact = fit(sine.prior(prior_precision), data)
    return tools.three_predictives(exact, data, x, minimum_norm=True)


def plot_three_ways(rows: int = 10, prior_precision: float = GOOD) -> Figure:
    """The three predictives of the same data, with their 90% intervals."""
    figure, cells = drawing.panels(3)
    grid = np.union1d(GRID, training(rows)[0][:10])  # A wide band pinches sharply at each point.
    three = predictives(rows, prior_precision, grid)
    x, t = sine.noisy_sine(2000, seed=0)
    means = score(predictives(rows, prior_precision, x), t).mean(axis=-1)
    for axes, title, method, predictive in zip(cells, TITLES, METHODS, three, strict=True):
        drawing.forecast(axes, grid, predictive, method)
        shortest = ", least norm" * (method is ML and rows < 9)
        sine.backdrop(axes, title + shortest, *training(rows), reach=2.1)
    drawing.legend(cells[2])
    return drawing.described(figure, reading(rows, means))


@cache
def scores(prior_precision: float) -> Scores:
    """Each method's results over many data sets, with 100 fresh targets for each."""
    variant, trials = sine.prior(prior_precision), np.empty((len(SIZES), 2, 3, DATA_SETS))
    for seed in range(DATA_SETS):
        everything = sine.on_bumps(*training(SIZES[-1], seed))
        fresh = sine.on_bumps(*sine.noisy_sine(100, DATA_SETS + seed))
        for index, rows in enumerate(SIZES):
            data = everything.take(slice(rows))
            three = tools.three_predictives(fit(variant, data), data, fresh.design)
            trials[index, ..., seed] = score(three, fresh.targets).mean(axis=-1)
    return Scores(SIZES, trials.mean(axis=-1), standard_error(trials))


def plot_scores(prior_precision: float = GOOD) -> Figure:
    """Held-out log score and coverage against n, averaged over 200 data sets."""
    figure, cells = drawing.panels(2)
    scores(prior_precision).draw(cells, depth=0.8)
    return drawing.described(figure, scores(prior_precision).reading(0))


def map_weights(prior_precision: float) -> Array:
    return fit(sine.prior(prior_precision), sine.on_bumps(*training(SIZES[0]))).mode["w"]


def plot_map_is_ridge() -> Figure:
    """MAP weights on the ridge path, and their approach to ML as the prior flattens."""
    data, precisions = sine.on_bumps(*training(SIZES[0])), np.geomspace(1e-4, 1e4, 17)
    modes = np.array([map_weights(each) for each in precisions])
    classical, fine = tools.least_squares(data).weights, np.geomspace(1e-4, 1e4, 97)
    path = tools.ridge_path(data, [tools.from_prior(sine.prior(each)) for each in fine]).weights
    figure, (left, right) = drawing.panels(2)
    left.plot(fine, path, color=drawing.GREY, lw=1)[0].set_label("ridge, λ = α / β")
    left.plot(precisions, modes, MAP.marker, color=MAP.colour, ms=4.5)[0].set_label("MAP")
    left.plot(np.full(9, 3e-5), classical, ML.marker, color=ML.colour, ms=5)[0].set_label("ML")
    drawing.legend(left, "lower right")
    right.plot(precisions, np.linalg.norm(modes - classical, axis=1), "^-", color=MAP.colour)
    drawing.log_axis(right, "y", (1e-3, 0.01, 0.1, 1))
    for axes, title, y in (
        (left, "MAP is ridge", "weight"),
        (right, "A flat prior gives ML", "distance from MAP to ML"),
    ):
        drawing.log_axis(axes, "x", (1e-4, 0.01, 1, 100, 1e4))
        drawing.label(axes, title, "prior precision α", y)
    gap = np.abs(path[::6] - modes).max()
    return drawing.described(
        figure, f"MAP and ridge weights differ by at most {gap:.0e}: rounding."
    )


def plot_bad_prior() -> Figure:
    """What a confident and wrong prior does to one fit, and to the scores."""
    figure, (example, *cells) = drawing.panels(3)
    three = predictives(20, BAD, GRID)
    drawing.band(example, GRID, *three.bayes.interval(0.9), BAYES.colour)
    for method, predictive in ((ML, three.ml), (BAYES, three.bayes)):
        example.plot(GRID, predictive.mean(), color=method.colour, lw=2.2, label=method.label)
    sine.backdrop(example, f"α = {BAD:g}, n = 20", *training(20))
    drawing.legend(example)
    scores(BAD).draw(cells)
    return drawing.described(figure, scores(BAD).reading(SIZES.index(20)))


def prior_facts() -> dict[str, Any]:
    """How far the bad prior lets a weight go, and how far the sine needs one to."""
    prior = fit(sine.prior(BAD), sine.on_bumps(*training(1)).take(slice(0)))
    needed = tools.least_squares(sine.on_bumps(GRID, sine.curve(GRID))).weights
    return {"allowed": 2 * prior.sd[0], "needed": np.abs(needed).max()}


def _facts() -> dict[str, Any]:
    x, t = sine.noisy_sine(2000, seed=0)
    vague = predictives(3, WIDE, x)
    return {
        "vague": score(vague, t).mean(axis=-1),
        "vague_sd": np.median(vague.bayes.std()),
        "prior_sd": WIDE**-0.5,
        "data": None,
        "coverage": scores(GOOD).coverage[0],
        "data_sets": DATA_SETS,
        **prior_facts(),
    }


LESSON: Lesson = Lesson(
    "ml-map-bayes",
    "ML, MAP and fully Bayesian",
    "Three methods, the same data: whose error bars can you believe?",
    (
        Exhibit(
            plot_three_ways,
            "One data set, not an average. The plug-in bands have one width everywhere; the "
            "Bayesian band widens where the weights are in doubt. The prior leaves ML untouched. "
            "This one fit is scored on 2,000 fresh points.",
            (
                Slider("rows", "Points n", (3, 6, 10, 20, 50, 200)),
                Slider("prior_precision", "Prior precision α", (WIDE, 0.1, GOOD, 20, BAD)),
            ),
        ),
        Exhibit(
            plot_scores,
            f"Averages over {DATA_SETS} data sets. Bayes scores best and keeps its promise at "
            "every size, and the plug-ins catch up as data accumulate. Bars are two standard "
            "errors; an open arrowhead is a score below the panel.",
        ),
        Exhibit(
            plot_map_is_ridge,
            "One data set of ten points. The nine MAP weights lie on the ridge path, and arrive "
            "at the ML weights as the prior precision goes to zero.",
        ),
        Exhibit(
            plot_bad_prior,
            f"The first panel is one data set; the scores are averages over {DATA_SETS}. A prior "
            "that insists on tiny weights flattens the curve. ML, which ignores it, scores better. "
            "Bayes recovers only slowly, as the data wear the prior down.",
        ),
    ),
    """\
import numpy as np
import conjugant as cj

x, t = cj.lessons.noisy_sine(10, seed=1, spread=True)
new_x, new_t = cj.lessons.noisy_sine(2000, seed=0)
basis = cj.bases.Gaussian(centres=np.linspace(0, 1, 9), width=0.1)
data = cj.bases.expand(basis, x, t, intercept=False)

fit = cj.fit(cj.Gaussian(prior_precision=2, noise_precision=25), data)
three = cj.tools.three_predictives(fit, data, new_x)
for name, each in zip(["ML", "MAP", "Bayes"], three):
    low, high = each.interval(0.9)
    coverage = np.mean((low < new_t) & (new_t < high))
    print(f"{name}: log score {each.logpdf(new_t).mean():.2f}, coverage {coverage:.0%}")
""",
    _facts,
    cover=2,
)
