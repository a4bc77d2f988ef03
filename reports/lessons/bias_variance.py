"""Lesson 5: the bias and variance of ridge regression."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjugant import bases
from conjugant.analytic import tools
from conjugant.core.data import Data
from conjugant.reports.lessons import drawing, sine
from conjugant.reports.lessons.drawing import GOLD, GREY, INK, MAP, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

NOISE_SD = 0.3
LECTURE = (2.6, -0.31, -2.4)
LOG_PENALTIES = np.linspace(-3, 3, 61)
_BASIS = bases.Gaussian(centres=np.linspace(0, 1, 24), width=0.05)


@cache
def _experiment() -> tuple[list[Data], Data]:
    """A hundred noiseless data sets of 25 points, and the grid on which fits are judged."""
    inputs = [*np.random.default_rng(1).random((100, 25)), sine.GRID]
    *sets, grid = (bases.expand(_BASIS, x, sine.curve(x)) for x in inputs)
    return sets, grid


@cache
def simulated(*log_penalties: float) -> tools.BiasVariance:
    penalties = np.exp(log_penalties)
    return tools.simulate_bias_variance(*_experiment(), penalties, noise_sd=NOISE_SD, seed=2)


@cache
def exact() -> tools.BiasVariance:
    return tools.bias_variance(*_experiment(), np.exp(LOG_PENALTIES), noise_sd=NOISE_SD)


def _draw_fits(spread: Axes, average: Axes, log_penalty: float) -> str:
    result, at = simulated(log_penalty), f"ln λ = {log_penalty:g}".replace("-", "−")
    spread.plot(sine.GRID, result.curves[0, :20].T, color=MAP.colour, lw=0.8, alpha=0.5)
    sine.backdrop(spread, f"Twenty fits, {at}", reach=1.6)
    average.plot(sine.GRID, result.curves[0].mean(axis=0), color=MAP.colour, lw=2.6, label="mean")
    sine.backdrop(average, f"Mean of 100, {at}", reach=1.6)
    drawing.legend(average)
    return f"At {at}, bias² is {result.squared_bias[0]:.4f} and variance {result.variance[0]:.4f}."


def _draw_curves(axes: Axes) -> None:
    for values, colour, name in (
        (exact().squared_bias, PLUM, "bias²"),
        (exact().variance, GOLD, "variance"),
        (exact().total, INK, "their sum"),
    ):
        axes.plot(LOG_PENALTIES, values, color=colour, lw=2, label=name)
    drawing.label(axes, "The trade-off", "ln λ", "mean squared error", ylim=(0, 0.25))


def plot_ridge_fits(log_penalty: float = -0.31) -> Figure:
    """Ridge fits to many data sets, their average, and where this penalty lies on the curve."""
    figure, (spread, average, curves) = drawing.panels(3)
    curves.axvline(log_penalty, color=drawing.FAINT, lw=8, alpha=0.6)
    _draw_curves(curves)
    drawing.legend(curves, "upper left")
    return drawing.described(figure, _draw_fits(spread, average, log_penalty))


def plot_three_penalties() -> Figure:
    """The fits and their average at ln lambda = 2.6, -0.31 and -2.4."""
    figure, cells = drawing.panels(3, rows=2)
    readings = [_draw_fits(cells[k], cells[k + 3], value) for k, value in enumerate(LECTURE)]
    return drawing.described(figure, " ".join(readings))


def plot_bias_variance() -> Figure:
    """Bias², variance and their sum against the penalty: exact lines and simulated dots."""
    figure, (axes,) = drawing.panels(1)
    _draw_curves(axes)
    dots, facts = simulated(*LOG_PENALTIES[::3]), _facts()
    for values, colour in ((dots.squared_bias, PLUM), (dots.variance, GOLD), (dots.total, INK)):
        axes.plot(LOG_PENALTIES[::3], values, "o", color=colour, mfc="white", ms=4.5)
    axes.plot(LOG_PENALTIES, exact().test_error, color=GREY, lw=2, ls="--", label="sum + noise")
    axes.axhline(exact().noise, color=GREY, lw=1.2, ls=":", label="noise floor")
    axes.annotate(
        "minimum",
        (facts["best"], facts["least"]),
        (0, 20),
        textcoords="offset points",
        ha="center",
        color=INK,
        arrowprops={"arrowstyle": "->", "color": INK},
    )
    drawing.label(axes, "Exact (lines) and simulated (dots)", "ln λ", "mean squared error")
    drawing.legend(axes, "upper left", ncols=3)
    return drawing.described(
        figure,
        f"The sum is least, {facts['least']:.3f}, at ln λ = {facts['best']:.1f}. "
        f"Noise adds {exact().noise:.2f} at every penalty.",
    )


def _facts() -> dict[str, Any]:
    total = exact().total
    return {"best": LOG_PENALTIES[total.argmin()], "least": total.min(), "noise": exact().noise}


LESSON: Lesson = Lesson(
    "bias-and-variance",
    "Bias and variance",
    "If you could repeat the experiment a hundred times, how would your fits go wrong?",
    (
        Exhibit(
            plot_ridge_fits,
            "Ridge fits to different data sets, their average against the true sine, and the "
            "place of this penalty on the trade-off.",
            (Slider("log_penalty", "ln λ", (-3, -2.4, -1.3, -0.31, 0.7, 1.6, 2.6)),),
        ),
        Exhibit(
            plot_three_penalties,
            "Three penalties side by side. A strong one gives fits that agree with each other and "
            "miss the sine; a weak one gives fits that scatter round it.",
        ),
        Exhibit(
            plot_bias_variance,
            "Squared bias rises and variance falls as the penalty grows, so their sum has a "
            "minimum. The simulated values lie close to the exact curves.",
        ),
    ),
    """\
import numpy as np
import conjugant as cj

basis = cj.bases.Gaussian(centres=np.linspace(0, 1, 24), width=0.05)
inputs = [*np.random.default_rng(1).random((100, 25)), np.linspace(0, 1, 101)]
*sets, grid = [cj.bases.expand(basis, x, np.sin(2 * np.pi * x)) for x in inputs]
penalties = np.exp([2.6, -0.31, -2.4])

exact = cj.tools.bias_variance(sets, grid, penalties, noise_sd=0.3)
drawn = cj.tools.simulate_bias_variance(sets, grid, penalties, noise_sd=0.3, seed=2)
print(exact.squared_bias, exact.variance)
print(drawn.squared_bias, drawn.variance)
""",
    _facts,
)
