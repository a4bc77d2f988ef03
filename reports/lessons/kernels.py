"""Lesson 9: the equivalent kernel, and Gaussian processes."""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

from conjugant import bases, kernels
from conjugant.analytic import tools
from conjugant.analytic.fit import Fit
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import GaussianProcess
from conjugant.reports.lessons import drawing, sine
from conjugant.reports.lessons.drawing import BAYES, FAINT, GOLD, INK, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

INPUTS = np.linspace(-1, 1, 200)
BASES: dict[str, tuple[bases.Basis, float]] = {
    "Gaussian": (bases.Gaussian(11, width=0.2), 2.0),
    "Polynomial": (bases.Polynomial(10), 1e-4),
    "Sigmoid": (bases.Sigmoid(11, width=0.1), 0.01),
}


@cache
def kernel(
    basis: str, precision: float | None = None, flat: bool = False
) -> tools.EquivalentKernel:
    """The kernel of 200 evenly spaced inputs. `flat` takes the prior off the intercept."""
    if basis not in BASES:
        raise InputError(f"basis must be one of {', '.join(BASES)}, not {basis!r}.")
    functions, usual = BASES[basis]
    each = np.full(1 + functions(INPUTS).shape[1], precision or usual)
    each[0] *= not flat
    data = bases.expand(functions, INPUTS, np.zeros_like(INPUTS))
    return tools.equivalent_kernel(fit(sine.prior(each), data))


def plot_equivalent_kernel(basis: str = "Gaussian") -> Figure:
    """A heat map of the equivalent kernel, and three slices through it."""
    x, places = np.linspace(-1, 1, 81), np.array([-0.6, 0.0, 0.6])
    figure, (heat, slices) = drawing.panels(2)
    levels = np.linspace(-0.055, 0.055, 12)
    filled = heat.contourf(x, x, kernel(basis)(x, x), levels, cmap="PuOr", extend="both")
    key = heat.inset_axes((0.62, 0.34, 0.3, 0.04))
    figure.colorbar(filled, key, orientation="horizontal", ticks=[-0.05, 0, 0.05], format="%g")
    key.tick_params(labelsize=8.5, length=2, pad=1)
    slices.axhline(0, color=FAINT, lw=1)
    weights = kernel(basis)(places, INPUTS)
    for place, row, colour in zip(places, weights, (PLUM, INK, GOLD), strict=True):
        heat.axhline(place, color=colour, lw=1.3, ls="--")
        slices.plot(INPUTS, row, color=colour, lw=2, label=f"x = {place:g}".replace("-", "−"))
    drawing.label(heat, f"{basis} basis", "training input x'", "prediction at x")
    drawing.label(slices, "Three slices", "training input x'", "k(x, x')", ylim=(-0.028, 0.07))
    drawing.legend(slices, "upper center", ncols=3)
    return drawing.described(
        figure,
        f"At x = 0 the weights peak at {weights[1].max():.3f} and dip to {weights[1].min():.3f}.",
    )


def plot_three_kernels() -> Figure:
    """k(0, x') under the Gaussian, polynomial and sigmoid bases."""
    figure, cells = drawing.panels(3)
    for axes, basis in zip(cells, BASES, strict=True):
        weights = kernel(basis)([0.0], INPUTS)[0]
        drawing.band(axes, INPUTS, 0 * INPUTS, weights, BAYES.colour)
        axes.plot(INPUTS, weights, color=BAYES.colour, lw=2)
        title = f"{basis}, α = {BASES[basis][1]:g}"
        drawing.label(axes, title, "training input x'", "k(0, x')", ylim=(-0.025, 0.05))
    peaks = ", ".join(f"{basis} {kernel(basis)([0.0], [0.0]).item():.3f}" for basis in BASES)
    return drawing.described(figure, f"The peak k(0, 0): {peaks}.")


def sums(precision: float, flat: bool) -> Array:
    return np.sum(kernel("Gaussian", precision, flat)(INPUTS, INPUTS), axis=1)


def plot_kernel_sum() -> Figure:
    """The sum of the kernel's weights at each x, with and without a prior on the intercept."""
    figure, (axes,) = drawing.panels(1)
    for precision, colour in ((2, GOLD), (50, PLUM)):
        axes.plot(INPUTS, sums(precision, False), color=colour, lw=2, label=f"α = {precision}")
    axes.plot(INPUTS, sums(50, True), color=INK, lw=1.5, ls="--", label="α = 50, flat intercept")
    drawing.label(axes, "Do the weights sum to one?", "prediction at x", "sum of the weights")
    drawing.legend(axes, "lower center")
    errors = [np.abs(sums(*case) - 1).max() for case in ((2, False), (50, False), (50, True))]
    return drawing.described(
        figure,
        "The sum misses one by up to {:.3f} at α = 2 and {:.3f} at α = 50. With a flat intercept "
        "it misses by {:.0e}, which is rounding.".format(*errors),
    )


def process(covariance: kernels.Kernel) -> Fit:
    x, t = sine.noisy_sine(12, seed=1, spread=True)
    variant = GaussianProcess(
        kernel=covariance, prior_mean=0.0, noise_precision=sine.NOISE_PRECISION
    )
    return fit(variant, Data(x[:, None], t))


def plot_gaussian_process(lengthscale: float = 0.2) -> Figure:
    """The process that nine Gaussian bases induce, beside one whose kernel is chosen directly."""
    choices: dict[str, kernels.Kernel] = {
        "Kernel of nine Gaussian bases": kernels.Induced(
            prior_precision=2.0, basis=sine.NINE_BUMPS
        ),
        "Kernel chosen directly": kernels.SquaredExponential(lengthscale=lengthscale, variance=0.8),
    }
    x, (figure, cells) = np.linspace(-0.5, 1.5, 161), drawing.panels(2)
    fits = [process(choice) for choice in choices.values()]
    for axes, title, exact in zip(cells, choices, fits, strict=True):
        drawing.forecast(axes, x, exact.predict(x), BAYES)
        sine.backdrop(axes, title, *sine.noisy_sine(12, seed=1, spread=True), reach=2.3)
        axes.set_xlim(x[0], x[-1])
    drawing.legend(cells[0])
    far = [exact.predict([1.5]).std()[0] for exact in fits]
    return drawing.described(
        figure,
        f"At x = 1.5 the predictive sd is {far[0]:.2f} with the bases and {far[1]:.2f} with the "
        f"chosen kernel. Log evidence: {fits[0].log_evidence:.2f} and {fits[1].log_evidence:.2f}.",
    )


LESSON: Lesson = Lesson(
    "equivalent-kernel",
    "The equivalent kernel",
    "Which training points does a prediction listen to?",
    (
        Exhibit(
            plot_equivalent_kernel,
            "The weight that a prediction at x gives to the target at x'. Purple is positive and "
            "orange negative. The weight gathers on the diagonal, with negative lobes beside it.",
            (Slider("basis", "Basis", tuple(BASES), "{}"),),
        ),
        Exhibit(
            plot_three_kernels,
            "The weights behind a prediction at zero. Three very different bases, each under a "
            "prior that is wide for it, give much the same local bump.",
        ),
        Exhibit(
            plot_kernel_sum,
            "With Gaussian bases, the weights sum to about one under a weak prior, fall short at "
            "the edges under a strong one, and sum to exactly one when the intercept is flat.",
        ),
        Exhibit(
            plot_gaussian_process,
            "Beyond the last basis function, the finite model's band closes to the noise. Under "
            "the chosen kernel it opens towards the prior's.",
            (Slider("lengthscale", "Lengthscale", (0.03, 0.1, 0.2, 0.4, 1.0)),),
        ),
    ),
    """\
import numpy as np
import conjugant as cj

x = np.linspace(-1, 1, 200)
t = np.cos(np.pi * x)
data = cj.bases.expand(cj.bases.Gaussian(11, width=0.2), x, t)
fit = cj.fit(cj.Gaussian(prior_precision=2, noise_precision=25), data)
weights = cj.tools.equivalent_kernel(fit)([0.0], x)
print(f"at x = 0 the weights peak at {weights.max():.3f} and dip to {weights.min():.3f}")
print("they give the prediction:", np.allclose(weights @ t, fit.predict([0.0]).mean()))

# The last figure: nine bases and no intercept, against a kernel chosen directly.
x, t = cj.lessons.noisy_sine(12, seed=1, spread=True)
basis = cj.bases.Gaussian(centres=np.linspace(0, 1, 9), width=0.1)
for kernel in (
    cj.kernels.Induced(prior_precision=2, basis=basis),
    cj.kernels.SquaredExponential(lengthscale=0.2, variance=0.8),
):
    variant = cj.GaussianProcess(kernel=kernel, prior_mean=0, noise_precision=25)
    process = cj.fit(variant, cj.Data(x[:, None], t))
    sd = process.predict([1.5]).std()[0]
    print(f"sd at x = 1.5: {sd:.2f}, log evidence: {process.log_evidence:.2f}")
""",
)
