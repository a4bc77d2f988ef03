"""Lesson 12: what MAP, Laplace's approximation and mean field lose of an exact posterior."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from conjugant import bases
from conjugant.analytic.fit import Fit
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import NormalGamma
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import BAYES, GOLD, MAP, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.reports.lessons.scoring import LEVEL

ROWS, CENTRE, PRIOR_PRECISION = 5, 1.0, 0.1
VARIANT = NormalGamma(prior_precision=PRIOR_PRECISION, shape=1.0, rate=0.1)
SIZES = (3, 5, 10, 20, 50, 200)
COLOURS = {"Laplace": GOLD, "mean field": PLUM}


class Approximation(NamedTuple):
    """A normal for the weights about the exact mean, and an independent noise precision."""

    cov: Array
    noise: Any


def line_data(rows: int, centre: float) -> Data:
    """Points on a line, with inputs spread evenly to one either side of `centre`."""
    if rows < 2:
        raise InputError(f"rows must be 2 or more, not {rows}.")
    x = centre + np.linspace(-1, 1, rows)
    t = -0.3 + 0.5 * x + np.random.default_rng(1).normal(0, 0.5, rows)
    return bases.expand(bases.Polynomial(1), x, t)


def approximate(rows: int, centre: float) -> tuple[Fit, dict[str, Approximation]]:
    """The exact fit, with its Laplace approximation and its mean-field fixed point."""
    data = line_data(rows, centre)
    exact = fit(VARIANT, data)
    noise, peak = exact.posterior.marginal("noise_precision"), float(exact.mode["noise_precision"])
    precision = PRIOR_PRECISION * np.eye(2) + data.design.T @ data.design
    shape = noise.mean() ** 2 / noise.var() + data.weights / 2
    return exact, {
        "Laplace": Approximation(
            np.linalg.inv(peak * precision), stats.norm(peak, peak / np.sqrt(shape - 1))
        ),
        "mean field": Approximation(
            np.diag(1 / (noise.mean() * precision.diagonal())),
            stats.gamma(shape, scale=noise.mean() / shape),
        ),
    }


def _slope(exact: Fit) -> Any:
    """The slope's exact marginal: the line's value at the design row (0, 1)."""
    return exact.pointwise(np.array([[0.0, 1.0]]), noise=False)


def held(rows: int, centre: float) -> dict[str, float]:
    """The exact probability inside each approximation's 90% interval for the slope."""
    exact, others = approximate(rows, centre)
    reach = stats.norm.ppf((1 + LEVEL) / 2)
    return {
        name: 2 * _slope(exact).cdf(exact.mean[1] + reach * each.cov[1, 1] ** 0.5).item() - 1
        for name, each in others.items()
    }


def _reading(rows: int, centre: float) -> str:
    shares = ", ".join(f"{name} {share:.0%}" for name, share in held(rows, centre).items())
    return f"At n = {rows}, the slope's 90% interval really holds: {shares}."


def _ellipse(mean: Array, matrix: Array, squared_radius: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 121)
    circle = np.sqrt(squared_radius) * np.array([np.cos(angles), np.sin(angles)])
    points: Array = mean[:, None] + np.linalg.cholesky(matrix) @ circle
    return points


def plot_approximations(rows: int = ROWS, centre: float = CENTRE) -> Figure:
    """The exact posterior of a line and its noise, under three approximations to it."""
    exact, others = approximate(rows, centre)
    noise, mode = exact.posterior.marginal("noise_precision"), exact.mode
    figure, (weights, slope, precision) = drawing.panels(3)
    dof = 2 * noise.mean() ** 2 / noise.var()
    region = _ellipse(exact.mean, exact.cov * (dof - 2) / dof, 2 * stats.f.ppf(LEVEL, 2, dof))
    weights.fill(*region, color=BAYES.colour, alpha=0.3, lw=0)
    weights.plot(*mode["w"], MAP.marker, color=MAP.colour, zorder=5)
    slopes = exact.mean[1] + exact.sd[1] * np.linspace(-3.5, 3.5, 201)
    precisions = noise.mean() + noise.std() * np.linspace(-3, 4, 201)
    for axes, x, density, peak in (
        (slope, slopes, _slope(exact).pdf(slopes[:, None]).ravel(), mode["w"][1]),
        (precision, precisions, noise.pdf(precisions), mode["noise_precision"]),
    ):
        drawing.band(axes, x, 0 * x, density, BAYES.colour, alpha=0.3, label="exact")
        axes.plot(peak, 0, MAP.marker, color=MAP.colour, ms=8, clip_on=False, label="MAP")
    for (name, each), dashes in zip(others.items(), ("-", "--"), strict=True):
        line: dict[str, Any] = {"color": COLOURS[name], "lw": 2, "ls": dashes, "label": name}
        weights.plot(*_ellipse(exact.mean, each.cov, stats.chi2.ppf(LEVEL, 2)), **line)
        slope.plot(slopes, stats.norm.pdf(slopes, exact.mean[1], each.cov[1, 1] ** 0.5), **line)
        precision.plot(precisions, each.noise.pdf(precisions), **line)
    drawing.label(weights, "90% regions", "intercept w₀", "slope w₁")
    drawing.label(slope, "Slope", "w₁", "density", ylim=(0, None))
    top = 1.4 * precision.get_ylim()[1]
    drawing.label(precision, "Noise precision", "β", "density", ylim=(0, top))
    drawing.legend(precision, ncols=2)
    return drawing.described(figure, _reading(rows, centre))


def plot_what_rows_mend() -> Figure:
    """What each 90% interval for the slope holds as rows accumulate, with two origins for x."""
    figure, cells = drawing.panels(2)
    for axes, centre in zip(cells, (0.0, CENTRE), strict=True):
        axes.axhline(100 * LEVEL, color=BAYES.colour, lw=1.5, label="exact")
        shares = [held(rows, centre) for rows in SIZES]
        for (name, colour), style in zip(COLOURS.items(), ("o-", "D--"), strict=True):
            axes.plot(SIZES, [100 * each[name] for each in shares], style, color=colour, label=name)
        drawing.log_axis(axes, "x", SIZES)
        title = f"Inputs centred on {centre:g}"
        drawing.label(axes, title, "points n", "probability held (%)", ylim=(40, 95))
    drawing.legend(cells[0], "lower right")
    return drawing.described(figure, f"Centred on {CENTRE:g}. {_reading(SIZES[-1], CENTRE)}")


def _facts() -> dict[str, Any]:
    exact, others = approximate(ROWS, CENTRE)
    return {
        "correlation": exact.cov[0, 1] / exact.sd.prod(),
        "negative": others["Laplace"].noise.cdf(0),
    }


LESSON: Lesson = Lesson(
    "approximations",
    "What an approximation loses",
    "When the exact posterior is out of reach, what do the short cuts cost?",
    (
        Exhibit(
            plot_approximations,
            "One data set. All four agree on the best line, and differ in their doubt. Laplace "
            "keeps the tilt of the exact region and misses its tails; mean field cannot tilt. "
            "The axes rescale with the sliders.",
            (
                Slider("rows", "Points n", SIZES),
                Slider("centre", "Inputs centred on", (0.0, 0.5, CENTRE, 3.0)),
            ),
        ),
        Exhibit(
            plot_what_rows_mend,
            "The exact probability inside each 90% interval for the slope. More points mend "
            "Laplace. They mend mean field only where the weights are uncorrelated.",
        ),
    ),
    """\
import numpy as np
import conjugant as cj

x = 1 + np.linspace(-1, 1, 5)
t = -0.3 + 0.5 * x + np.random.default_rng(1).normal(0, 0.5, 5)
data = cj.bases.expand(cj.bases.Polynomial(1), x, t)
fit = cj.fit(cj.NormalGamma(prior_precision=0.1, shape=1, rate=0.1), data)

A = 0.1 * np.eye(2) + data.design.T @ data.design
noise = fit.posterior.marginal("noise_precision")
variances = {
    "Laplace": np.linalg.inv(A)[1, 1] / fit.mode["noise_precision"],
    "mean field": 1 / (A[1, 1] * noise.mean()),
}
slopes = fit.posterior.rvs(1_000_000, random_state=1)["w"][:, 1]
for name, variance in variances.items():
    inside = abs(slopes - fit.mean[1]) < 1.645 * variance**0.5
    print(f"{name}: the interval holds {inside.mean():.0%} of the exact draws")
""",
    _facts,
)
