"""Lesson 7: the predictive distribution, exact and from PyMC's draws."""

from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjugant.analytic.fit import Fit
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.reports.lessons import drawing, sine
from conjugant.reports.lessons.drawing import BAYES, FAINT, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.reports.lessons.sine import GRID
from conjugant.results.result import Result

SIZES = (1, 2, 4, 25)
SEED = 1


def posterior(rows: int) -> Fit:
    return fit(sine.prior(), sine.on_bumps(*sine.noisy_sine(rows, SEED)))


def _draw_band(axes: Axes, title: str, rows: int) -> None:
    predictive = posterior(rows).predict(GRID)
    mean, sd = predictive.mean(), predictive.std()
    drawing.band(axes, GRID, mean - sd, mean + sd, BAYES.colour, label="± 1 sd")
    axes.plot(GRID, mean, color=BAYES.colour, lw=2.2, label="mean")
    sine.backdrop(axes, title, *sine.noisy_sine(rows, SEED))


def _draw_curves(axes: Axes, title: str, rows: int) -> None:
    drawn = posterior(rows).posterior.rvs(5, random_state=2)["w"] @ sine.NINE_BUMPS(GRID).T
    axes.plot(GRID, drawn.T, color=BAYES.colour, lw=1.2, alpha=0.85)
    sine.backdrop(axes, title, *sine.noisy_sine(rows, SEED))


def plot_four_sizes() -> Figure:
    """The band, and five curves from the posterior, at n = 1, 2, 4 and 25."""
    figure, cells = drawing.panels(4, rows=2)
    for summary, curves, rows in zip(cells[:4], cells[4:], SIZES, strict=True):
        _draw_band(summary, f"Mean ± sd, n = {rows}", rows)
        _draw_curves(curves, f"Five curves, n = {rows}", rows)
    widths = (f"{posterior(n).predict(GRID).std().mean():.2f} at n = {n}" for n in SIZES)
    return drawing.described(figure, f"The predictive sd averages {', '.join(widths)}.")


def plot_predictive(rows: int = 4) -> Figure:
    """The predictive band, five curves from the posterior, and the two parts of the variance."""
    exact = posterior(rows)
    figure, (summary, curves, parts) = drawing.panels(3)
    _draw_band(summary, f"Predictive, n = {rows}", rows)
    drawing.legend(summary)
    _draw_curves(curves, "Five sampled curves", rows)

    total, weights = (exact.predict(GRID, noise=noise).var() for noise in (True, False))
    drawing.band(parts, GRID, total - weights, total, BAYES.colour, alpha=0.5, label="weights")
    drawing.band(parts, GRID, 0 * GRID, total - weights, FAINT, alpha=1, label="noise")
    drawing.label(parts, "Two sources of variance", "input x", "variance", ylim=(0, 0.9))
    drawing.legend(parts, ncols=2)
    return drawing.described(
        figure,
        f"At n = {rows}, doubt about the weights is {weights.sum() / total.sum():.0%} of the "
        f"variance. The predictive sd averages {np.sqrt(total).mean():.2f}, against "
        f"{sine.NOISE_SD} for the noise alone.",
    )


@cache
def sampled(rows: int) -> tuple[Result, Array]:
    """A comparison with PyMC, and the curve of each of its draws: (draws, grid)."""
    from conjugant.api.compare import compare

    result = compare(sine.prior(), sine.on_bumps(*sine.noisy_sine(rows, SEED)), seed=1)
    weights = result.draws.posterior["w"].to_numpy()
    return result, weights.reshape(-1, weights.shape[-1]) @ sine.NINE_BUMPS(GRID).T


def plot_pymc_draws(rows: int = 4) -> Figure:
    """Curves drawn by PyMC over the exact band, and their spread against the exact sd."""
    (result, curves), latent = sampled(rows), posterior(rows).predict(GRID, noise=False)
    figure, (left, right) = drawing.panels(2)
    low, high = latent.interval(0.9)
    drawing.band(left, GRID, low, high, BAYES.colour, alpha=0.3, label="exact 90% band")
    lines = left.plot(GRID, curves[:: len(curves) // 25].T, color=PLUM, lw=0.6, alpha=0.55)
    lines[0].set_label("PyMC draws")
    sine.backdrop(
        left, f"The curve, without noise, n = {rows}", *sine.noisy_sine(rows, SEED), reach=2.3
    )
    drawing.legend(left, ncols=3)
    right.plot(GRID, latent.std(), color=BAYES.colour, lw=2.4, label="exact")
    right.plot(GRID[::4], curves.std(axis=0)[::4], "o", color=PLUM, mfc="white", label="PyMC")
    drawing.label(right, "Its standard deviation", "input x", "sd of the curve", ylim=(0, 1.1))
    drawing.legend(right, ncols=2)
    gap = np.abs(curves.std(axis=0) / latent.std() - 1).max()
    return drawing.described(
        figure,
        f"Over {len(curves):,} draws, the sd is nowhere more than {gap:.1%} from the exact one. "
        f"The verdict of cj.compare is “{result.verdict}”.",
    )


LESSON: Lesson = Lesson(
    "predictive-distribution",
    "The predictive distribution",
    "How sure should a prediction be, and where?",
    (
        Exhibit(
            plot_predictive,
            "Nine Gaussian bases fitted to a noisy sine. The band pinches in where there are "
            "points, the sampled curves fan out where there are none, and the noise sets a floor.",
            (Slider("rows", "Points n", (1, 2, 4, 10, 25, 100)),),
        ),
        Exhibit(
            plot_four_sizes,
            "Four sizes of one data set. Each new point narrows the band near itself and leaves "
            "distant inputs as doubtful as before.",
        ),
        Exhibit(
            plot_pymc_draws,
            "Curves from PyMC's sampler, which knows the model and none of the algebra, fill the "
            "exact band and have the exact spread.",
            (Slider("rows", "Points n", SIZES),),
        ),
    ),
    """\
import numpy as np
import conjugant as cj

basis = cj.bases.Gaussian(centres=np.linspace(0, 1, 9), width=0.1)
x, t = cj.lessons.noisy_sine(4, seed=1)
data = cj.bases.expand(basis, x, t, intercept=False)
variant = cj.Gaussian(prior_precision=2, noise_precision=25)

fit = cj.fit(variant, data)
print(fit.predict([0.3, 0.95]).var())                 # noise and weights
print(fit.predict([0.3, 0.95], noise=False).var())    # weights alone
print(cj.compare(variant, data, seed=1).verdict)
""",
    lambda: {"far": posterior(SIZES[-1]).predict([3.0]).std()[0]},
)
