"""Lesson 2: four families of basis functions, and overfitting."""

from functools import cache

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from conjugant import bases
from conjugant.analytic import tools
from conjugant.core.arrays import Array
from conjugant.reports.lessons import drawing, sine
from conjugant.reports.lessons.drawing import INK, ML
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

DEGREES = range(10)
NOISE_SD = 0.3
_X = np.linspace(0, 1, len(DEGREES))
_T = sine.curve(_X) + np.random.default_rng(1).normal(0, NOISE_SD, len(_X))


def plot_bases(width: float = 0.2) -> Figure:
    """Seven polynomial, Gaussian, sigmoid and tanh functions on [-1, 1]."""
    x, count = np.linspace(-1, 1, 161), 7
    families = [bases.Polynomial(count)] + [
        family(count, width=width) for family in (bases.Gaussian, bases.Sigmoid, bases.Tanh)
    ]
    figure, cells = drawing.panels(4)
    for axes, basis in zip(cells, families, strict=True):
        axes.set_prop_cycle(color=colormaps["magma"](np.linspace(0.1, 0.8, count)))
        axes.plot(x, basis(x), lw=1.7)
        drawing.label(axes, type(basis).__name__, "input x", "value φ(x)", ylim=(-1.08, 1.08))
    return drawing.described(figure, f"Width {width:g}. The polynomials have no width to set.")


def polynomial_fit(degree: int) -> tools.LeastSquares:
    return tools.least_squares(bases.expand(bases.Polynomial(degree), _X, _T))


def errors(degree: int) -> tuple[float, float]:
    """Root mean square error on the ten training points, and on 2,000 fresh ones."""
    fit, (x, t) = polynomial_fit(degree), sine.noisy_sine(2000, seed=2, noise_sd=NOISE_SD)
    return fit.noise_sd, float(np.sqrt(np.mean((t - fit.predict(x)) ** 2)))


@cache
def error_curves() -> Array:
    return np.transpose([errors(degree) for degree in DEGREES])


def plot_overfitting(degree: int = 3) -> Figure:
    """A polynomial through ten noisy points, and its error on old and on fresh data."""
    fit, (training, fresh) = polynomial_fit(degree), errors(degree)
    figure, (left, right) = drawing.panels(2)
    left.plot(sine.GRID, fit.predict(sine.GRID), color=ML.colour, lw=2.2, label="ML fit")
    sine.backdrop(left, f"Degree {degree}", _X, _T)
    drawing.legend(left)
    right.axvline(degree, color=drawing.FAINT, lw=8, alpha=0.6)
    right.plot(DEGREES, error_curves()[1], "o-", color=drawing.PLUM, label="fresh data")
    right.plot(DEGREES, error_curves()[0], "s-", color=INK, mfc="white", label="training data")
    right.axhline(NOISE_SD, color=drawing.GREY, lw=1, ls=":", label="noise sd")
    drawing.label(right, "Error", "degree", "root mean square error", xticks=DEGREES)
    drawing.legend(right)
    return drawing.described(
        figure,
        f"Degree {degree}: error {training:.2f} on the training points and {fresh:.2f} on fresh "
        f"ones. The largest weight has size {np.abs(fit.weights).max():,.1f}.",
    )


LESSON: Lesson = Lesson(
    "basis-functions",
    "Basis functions and overfitting",
    "How can a linear model bend, and when does it bend too much?",
    (
        Exhibit(
            plot_bases,
            "Seven members of each family. Only the Gaussians return to zero on both sides.",
            (Slider("width", "Width s", (0.05, 0.1, 0.2, 0.4)),),
        ),
        Exhibit(
            plot_overfitting,
            "A polynomial fitted to ten noisy points on a sine. Training error falls with every "
            "degree; error on fresh data falls and then rises.",
            (Slider("degree", "Degree", DEGREES),),
        ),
    ),
    """\
import numpy as np
import conjugant as cj

x = np.linspace(0, 1, 10)
t = np.sin(2 * np.pi * x) + np.random.default_rng(1).normal(0, 0.3, 10)
for degree in (1, 3, 9):
    fit = cj.tools.least_squares(cj.bases.expand(cj.bases.Polynomial(degree), x, t))
    largest = abs(fit.weights).max()
    print(f"degree {degree}: error {fit.noise_sd:.2f}, largest weight {largest:,.0f}")
""",
    lambda: {"best": int(error_curves()[1].argmin())},
    cover=1,
)
