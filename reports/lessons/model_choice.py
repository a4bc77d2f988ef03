"""Lesson 10: training error against leave-one-out against evidence."""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

from conjugant import bases
from conjugant.analytic import tools
from conjugant.api.rank import rank_models
from conjugant.core.arrays import Array
from conjugant.reports.lessons import drawing, sine
from conjugant.reports.lessons.drawing import BAYES, FAINT, ML, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

DEGREES = range(10)


@cache
def criteria(rows: int, prior_precision: float) -> Array:
    """Training error, leave-one-out score and log evidence: (3, degrees)."""
    x, t = sine.noisy_sine(rows, seed=1, spread=True)
    sets = {str(d): bases.expand(bases.Polynomial(d), 2 * x - 1, t) for d in DEGREES}
    ranking = rank_models({d: (sine.prior(prior_precision), data) for d, data in sets.items()})
    table = [
        (tools.least_squares(data).noise_sd, ranking[d].loo, ranking[d].log_evidence)
        for d, data in sets.items()
    ]
    return np.array(table).T


def plot_model_choice(rows: int = 25, prior_precision: float = 0.1) -> Figure:
    """Three ways to choose a polynomial's degree, with each one's choice marked."""
    error, loo, evidence = criteria(rows, prior_precision)
    figure, cells = drawing.panels(3)
    choices = error.argmin(), loo.argmax(), evidence.argmax()
    views = (
        ("Training error", "root mean square error", error, ML.colour),
        ("Leave-one-out", "log score − best", loo - loo.max(), PLUM),
        ("Evidence", "ln evidence − best", evidence - evidence.max(), BAYES.colour),
    )
    for axes, choice, (title, y, values, colour) in zip(cells, choices, views, strict=True):
        axes.axvline(choice, color=FAINT, lw=12, alpha=0.6)
        axes.plot(DEGREES, values, "o-", color=colour)
        limits = (0, 0.8) if values is error else (-25, 1.5)
        drawing.label(axes, title, "degree", y, xticks=DEGREES, ylim=limits, xlim=(-0.5, 9.5))
    return drawing.described(
        figure,
        "Training error picks degree {}, leave-one-out {}, and evidence {}.".format(*choices),
    )


LESSON: Lesson = Lesson(
    "choosing-a-model",
    "Choosing a model",
    "How complex a model do these data pay for?",
    (
        Exhibit(
            plot_model_choice,
            "Polynomials of degree 0 to 9 on a noisy sine, with each criterion's choice shaded. "
            "The ML fit's training error always asks for more; the other two peak. A score more "
            "than 25 below the best falls off its panel.",
            (
                Slider("rows", "Points n", (12, 25, 100)),
                Slider("prior_precision", "Prior precision α", (1e-6, 0.001, 0.1, 1.0)),
            ),
        ),
    ),
    """\
import conjugant as cj

x, t = cj.lessons.noisy_sine(25, seed=1, spread=True)
variant = cj.Gaussian(prior_precision=0.1, noise_precision=25)
models = {
    f"degree {d}": (variant, cj.bases.expand(cj.bases.Polynomial(d), 2 * x - 1, t))
    for d in range(10)
}
ranking = cj.rank_models(models)
for name in models:
    each = ranking[name]
    print(f"{name}: leave-one-out {each.loo:7.2f}, log evidence {each.log_evidence:7.2f}")
""",
    cover=2,
)
