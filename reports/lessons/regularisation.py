"""Lesson 4: penalties, their paths, and the lasso's mode against its mean."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from conjugant.analytic import tools
from conjugant.analytic.fit import Fit
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import Lasso
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import BAYES, FAINT, GREY, MAP, ML
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

POWERS = (0.5, 1.0, 2.0, 4.0)
_DESIGN = np.array([[1.0, 0.35], [0.0, 1.0]])
TWO_WEIGHTS = Data(_DESIGN, _DESIGN @ [0.5, 1.7])
TRUE_WEIGHTS = np.array([3.0, -2.0, 1.2, 0, 0, 0, 0, 0])


def plot_level_curves(penalty: float = 1.6) -> Figure:
    """Where the error's ellipse touches the penalty's level curve, for q = 0.5, 1, 2 and 4."""
    figure, cells = drawing.panels(4)
    first, second = np.linspace(-2.3, 2.6, 81), np.linspace(-2.0, 2.9, 81)
    error = tools.cost(TWO_WEIGHTS, drawing.plane(first, second))
    turn = np.linspace(0, 2 * np.pi, 161)
    circle = np.array([np.cos(turn), np.sin(turn)])
    sparse = []
    for axes, q in zip(cells, POWERS, strict=True):
        weights = tools.penalised(TWO_WEIGHTS, penalty, q=q).weights
        outline = np.sign(circle) * np.abs(circle) ** (2 / q) * np.linalg.norm(weights, q)
        axes.axhline(0, color=FAINT, lw=0.8, zorder=0)
        axes.axvline(0, color=FAINT, lw=0.8, zorder=0)
        axes.fill(*outline, facecolor=(MAP.colour, 0.18), edgecolor=MAP.colour, lw=1.4)
        levels = tools.cost(TWO_WEIGHTS, weights) * np.array([0.25, 1, 2.25])
        axes.contour(first, second, error, levels, colors=ML.colour, linewidths=[0.5, 1.5, 0.5])
        for method, point in ((ML, tools.least_squares(TWO_WEIGHTS).weights), (MAP, weights)):
            style: dict[str, Any] = {
                "color": method.colour,
                "ms": 8,
                "mec": "white",
                "label": method.label,
            }
            axes.plot(*point, method.marker, **style)
        title = f"q = {q:g}" + {1: ", lasso", 2: ", ridge"}.get(int(q), "")
        limits = {"xlim": first[[0, -1]], "ylim": second[[0, -1]]}
        drawing.label(axes, title, "weight w₁", "weight w₂", **limits)
        sparse += [f"q = {q:g}"] * bool((weights == 0).any())
    drawing.legend(cells[0], "lower left")
    zeros = (
        f"a weight is exactly zero for {' and '.join(sparse)}" if sparse else "no weight is zero"
    )
    return drawing.described(figure, f"At λ = {penalty:g}, {zeros}.")


@cache
def sparse_data() -> Data:
    """Forty rows of eight correlated inputs, of which three matter."""
    rng = np.random.default_rng(1)
    design = rng.normal(size=(40, 8)) + 0.6 * rng.normal(size=(40, 1))
    return Data(design, design @ TRUE_WEIGHTS + rng.normal(0, 1.5, 40))


def plot_paths() -> Figure:
    """Every weight against the penalty, under ridge and under the lasso."""
    penalties = np.geomspace(0.3, 3000, 120)
    ridge = tools.ridge_path(sparse_data(), penalties).weights
    lasso = tools.lasso_path(sparse_data(), penalties).weights
    figure, cells = drawing.panels(2)
    for axes, name, path in zip(cells, ("Ridge", "Lasso"), (ridge, lasso), strict=True):
        idle = axes.plot(penalties, path[:, TRUE_WEIGHTS == 0], color=GREY, lw=1)
        used = axes.plot(penalties, path[:, TRUE_WEIGHTS != 0], color=MAP.colour, lw=2.2)
        used[0].set_label("relevant inputs")
        idle[0].set_label("irrelevant inputs")
        drawing.log_axis(axes, "x", (1, 10, 100, 1000))
        drawing.label(axes, f"{name} path", "penalty λ", "weight", ylim=(-2.7, 3.7))
    drawing.legend(cells[0])
    exact = ((lasso != 0) == (TRUE_WEIGHTS != 0)).all(axis=1)
    return drawing.described(
        figure,
        f"Ridge keeps all eight weights throughout. The lasso keeps just the three relevant ones "
        f"from λ = {penalties[exact].min():.0f} to {penalties[exact].max():.0f}.",
    )


def laplace_posterior(observed: float) -> Fit:
    """One weight, seen once with unit noise, under a Laplace prior of unit rate."""
    return fit(Lasso(prior_rate=1.0, noise_precision=1.0), Data([[1.0]], [observed]))


@cache
def _shrinkage() -> Array:
    fits = [(seen, laplace_posterior(seen)) for seen in np.linspace(-3, 3, 49)]
    return np.transpose([(seen, each.mode["w"][0], each.mean[0]) for seen, each in fits])


def plot_mode_and_mean(observed: float = 0.5) -> Figure:
    """The lasso's posterior for one weight whose least squares value is `observed`."""
    exact, w = laplace_posterior(observed), np.linspace(-3, 5, 161)
    mode, mean = exact.mode["w"][0], exact.mean[0]
    density = exact.posterior.marginal("w").pdf(w[:, None])[:, 0]
    figure, (left, right) = drawing.panels(2)
    drawing.band(left, w, 0 * w, density, BAYES.colour)
    left.plot(w, density, color=BAYES.colour, lw=2)
    seen, *estimates = _shrinkage()
    names = ("ML", "MAP: the mode", "Bayes: the mean")
    values, curves, tops = (observed, mode, mean), (seen, *estimates), (0.92, 0.86, 0.8)
    for method, name, value, curve, top in zip(
        drawing.METHODS, names, values, curves, tops, strict=True
    ):
        left.plot([value] * 2, [0, top], color=method.colour, marker=method.marker, markevery=[1])
        right.plot(seen, curve, color=method.colour, lw=2)
        right.plot(observed, value, method.marker, color=method.colour, ms=8, label=name)
    drawing.label(left, "Posterior", "weight w", "density", ylim=(0, 0.96))
    drawing.label(right, "Three summaries", "least squares value", "estimate of w")
    drawing.legend(right, "upper left")
    return drawing.described(
        figure,
        f"Least squares gives {observed:g}. The mode is {mode:.3g} and the mean {mean:z.3f}.",
    )


LESSON: Lesson = Lesson(
    "regularisation",
    "Regularisation",
    "Why does one penalty shrink weights, and another switch them off?",
    (
        Exhibit(
            plot_level_curves,
            "Ellipses of equal error round the ML solution, and the penalty's level curve through "
            "the penalised one. They touch at a corner when q is 1 or less and λ is large enough.",
            (Slider("penalty", "Penalty λ", (0.4, 0.7, 1.0, 1.6, 2.2)),),
        ),
        Exhibit(
            plot_paths,
            "Eight weights as the penalty grows. Ridge weights fade together; lasso weights reach "
            "zero one after another.",
        ),
        Exhibit(
            plot_mode_and_mean,
            "One weight under a Laplace prior. The mode sticks to the kink at zero over a whole "
            "range of data, while the mean passes smoothly through.",
            (Slider("observed", "Least squares value", (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)),),
        ),
    ),
    """\
import conjugant as cj

data = cj.Data([[1.0, 0.35], [0.0, 1.0]], [1.095, 1.7])
for q in (0.5, 1, 2, 4):
    print(q, cj.tools.penalised(data, 1.6, q=q).weights)

fit = cj.fit(cj.Lasso(prior_rate=1, noise_precision=1), cj.Data([[1.0]], [0.5]))
print(fit.mode["w"], fit.mean)    # only the mode is zero
""",
    lambda: {"mean": laplace_posterior(0.5).mean[0]},
    cover=1,
)
