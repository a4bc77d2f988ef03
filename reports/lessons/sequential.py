"""Lesson 6: learning a line one point at a time."""

from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjugant import bases
from conjugant.analytic import tools
from conjugant.analytic.fit import Fit
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Gaussian
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import BAYES, GOLD, INK, ML
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

TRUTH = np.array([-0.3, 0.5])
ROWS, NOISE_PRECISION = 20, 25.0
WIDE, TIGHT = 2.0, 25.0
STAGES = (0, 1, 2, ROWS)
_AXIS = np.linspace(-1, 1, 71)
_WEIGHTS = drawing.plane(_AXIS, _AXIS)


@cache
def line_data() -> Data:
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, ROWS)
    t = TRUTH[0] + TRUTH[1] * x + rng.normal(0, NOISE_PRECISION**-0.5, ROWS)
    return bases.expand(bases.Polynomial(1), x, t)


def belief(rows: int, prior_precision: float) -> Fit:
    """The posterior after the first `rows` points, reached one update at a time."""
    if not 0 <= rows <= ROWS:
        raise InputError(f"rows must be from 0 to {ROWS}, not {rows}.")
    variant = Gaussian(prior_precision=prior_precision, noise_precision=NOISE_PRECISION)
    current = fit(variant, line_data().take(slice(0)))
    for row in range(rows):
        current = current.update(line_data().take([row]))
    return current


def contour_of_truth(current: Fit) -> float:
    """The probability inside the contour that passes through the true weights."""
    scores = current.posterior.scores({"w": TRUTH[None]})
    return float(-np.expm1(-np.sum(scores**2) / 2))


def _draw_density(axes: Axes, title: str, log_density: Array | None, colour: str) -> None:
    if log_density is None:
        axes.text(0, -0.1, "no data yet", ha="center", color=drawing.GREY, fontsize=11)
    else:
        density, levels = np.exp(log_density - log_density.max()), np.linspace(0.04, 1.001, 7)
        axes.contourf(_AXIS, _AXIS, density, levels, cmap=drawing.shades(colour), vmin=-0.1)
    axes.plot(*TRUTH, "+", color=INK, ms=11, mew=1.8)
    drawing.label(axes, title, "intercept w₀", "slope w₁", xlim=(-1, 1), ylim=(-1, 1))


def _draw_belief(posterior: Axes, lines: Axes, rows: int, prior_precision: float) -> None:
    current, seen = belief(rows, prior_precision).posterior, line_data().take(slice(rows))
    density = current.logpdf({"w": _WEIGHTS.reshape(-1, 2)}).reshape(len(_AXIS), -1)
    _draw_density(posterior, f"Posterior, n = {rows}" if rows else "Prior", density, BAYES.colour)

    ends = np.array([[1.0, -1.0], [1.0, 1.0]])
    drawn = current.rvs(6, random_state=3)["w"]
    lines.plot(ends[:, 1], ends @ drawn.T, color=BAYES.colour, lw=1.3, alpha=0.85)
    drawing.truth(lines, ends[:, 1], ends @ TRUTH)
    drawing.observations(lines, seen.design[:, 1], seen.targets)
    lines.plot(seen.design[-1:, 1], seen.targets[-1:], "o", color=GOLD, ms=12, mfc="none", mew=2)
    drawing.label(lines, f"Six lines, n = {rows}", "input x", "target t", ylim=(-1.3, 1.3))


def plot_four_stages(prior_precision: float = WIDE) -> Figure:
    """The belief, and six lines drawn from it, after 0, 1, 2 and 20 points."""
    figure, cells = drawing.panels(4, rows=2)
    for posterior, lines, rows in zip(cells[:4], cells[4:], STAGES, strict=True):
        _draw_belief(posterior, lines, rows, prior_precision)
    contours = (f"{contour_of_truth(belief(n, prior_precision)):.0%} at n = {n}" for n in STAGES)
    return drawing.described(figure, f"The contour through the truth: {', '.join(contours)}.")


def plot_sequential(rows: int = 2, prior_precision: float = WIDE) -> Figure:
    """The newest point's likelihood, the posterior, and six lines drawn from it."""
    current, seen = belief(rows, prior_precision), line_data().take(slice(rows))
    figure, (newest, posterior, lines) = drawing.panels(3)
    likelihood = -NOISE_PRECISION * tools.cost(seen.take([-1]), _WEIGHTS) if rows else None
    title = f"Likelihood of point {rows}" if rows else "Likelihood"
    _draw_density(newest, title, likelihood, ML.colour)
    _draw_belief(posterior, lines, rows, prior_precision)
    (intercept, slope), (intercept_sd, slope_sd) = current.mean, current.sd
    return drawing.described(
        figure,
        f"Intercept {intercept:z.2f} ± {intercept_sd:.2f}, slope {slope:z.2f} ± {slope_sd:.2f}. "
        f"The truth lies on the {contour_of_truth(current):.1%} contour.",
    )


LESSON: Lesson = Lesson(
    "sequential-learning",
    "Sequential learning",
    "What does one more point teach you?",
    (
        Exhibit(
            plot_sequential,
            "Each point's likelihood is a stripe in the plane of the weights. Multiplying the "
            "stripes into the prior leaves a shrinking ellipse, and the sampled lines close in. "
            "The cross and the dashed line mark the truth; the newest point is ringed.",
            (
                Slider("rows", "Points seen", range(ROWS + 1)),
                Slider("prior_precision", "Prior precision α", (WIDE, TIGHT)),
            ),
        ),
        Exhibit(
            plot_four_stages,
            "Four stages of the same run. A contour near 100% means that the belief all but rules "
            "out the truth.",
            (Slider("prior_precision", "Prior precision α", (WIDE, TIGHT)),),
        ),
    ),
    """\
import numpy as np
import conjugant as cj

rng = np.random.default_rng(1)
x = rng.uniform(-1, 1, 20)
t = -0.3 + 0.5 * x + rng.normal(0, 0.2, 20)
data = cj.bases.expand(cj.bases.Polynomial(1), x, t)
variant = cj.Gaussian(prior_precision=2, noise_precision=25)

fit = cj.fit(variant, data.take([0]))
for row in range(1, 20):
    fit = fit.update(data.take([row]))
print("point by point:", fit.mean.round(2), "sd", fit.sd.round(2))
print("all at once:   ", cj.fit(variant, data).mean.round(2))
""",
    lambda: {
        "wide": contour_of_truth(belief(0, WIDE)),
        "tight": contour_of_truth(belief(0, TIGHT)),
    },
    cover=1,
)
