"""Lesson 11: wrong derivations of one small model, each handed to `verify`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from conjugant.catalogue import fit, pymc_model
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import NormalGamma
from conjugant.reports.lessons import drawing, sequential
from conjugant.reports.lessons.drawing import BAYES, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.results.result import Result

ROWS, PRIOR_PRECISION, PRIOR_MEAN, SHAPE, RATE = 10, 2.0, np.array([0.2, 0.2]), 2.0, 0.5
VARIANT = NormalGamma(
    prior_mean=PRIOR_MEAN, prior_precision=PRIOR_PRECISION, shape=SHAPE, rate=RATE
)


def _data() -> Data:
    return sequential.line_data().take(slice(ROWS))


@dataclass(frozen=True, eq=False)
class Claim:
    """noise ~ Gamma(shape, rate), and w given the noise ~ Normal(mean, spread / noise)."""

    mean: Array
    spread: Array
    shape: float
    rate: float
    log_evidence: float | None = None

    def distributions(self) -> dict[str, Any]:
        from scipy import stats

        return {
            "noise_precision": stats.gamma(self.shape, scale=1 / self.rate),
            "w": lambda noise_precision: stats.multivariate_normal(
                self.mean, self.spread / noise_precision
            ),
        }


def _claim(**changes: Any) -> Claim:
    """The exact posterior, under the lesson's prior with `changes` made to it."""
    exact = fit(replace(VARIANT, **changes), _data())
    noise = exact.posterior.marginal("noise_precision")
    shape, rate = float(noise.mean() ** 2 / noise.var()), float(noise.mean() / noise.var())
    return Claim(exact.mean, exact.cov * (shape - 1) / rate, shape, rate)


@dataclass(frozen=True)
class Derivation:
    """`line` is the step under suspicion, in LaTeX, and `slip` says what went wrong in it."""

    line: str
    slip: str
    alter: Callable[[Claim], Claim]


DERIVATIONS = {
    "A": Derivation(
        r"a_N = a_0 + N",
        "Each point brings the square root of β to the likelihood, so the shape grows by N/2.",
        lambda right: replace(right, shape=SHAPE + ROWS),
    ),
    "B": Derivation(
        r"V = \alpha I + \Phi^{\top}\Phi",
        "V is the inverse of that matrix. Precisions add, and covariances do not.",
        lambda right: replace(right, spread=np.linalg.inv(right.spread)),
    ),
    "C": Derivation(
        r"m_N = V \Phi^{\top} t",
        "The prior mean has been dropped. This line holds only when it is zero.",
        lambda right: replace(right, mean=_claim(prior_mean=0.0).mean),
    ),
    "D": Derivation(
        r"m_N = m_0 + V \Phi^{\top}(t - \Phi m_0)",
        "None. It is the usual formula rearranged: the prior mean, corrected by its own residuals.",
        lambda right: replace(
            right,
            mean=PRIOR_MEAN
            + right.spread @ _data().design.T @ (_data().targets - _data().design @ PRIOR_MEAN),
        ),
    ),
    "E": Derivation(
        r"p(\beta \mid t) \propto \beta^{a_N - 1} e^{-\beta / b_N}",
        "The rate has been used as a scale, which is easily done: SciPy's gamma takes a scale.",
        lambda right: replace(right, rate=1 / right.rate),
    ),
    "F": Derivation(
        r"p(w \mid t_1, t_2) \propto p(t_2 \mid w)\, p(w \mid t_1)\, p(w)",
        "The posterior after the first batch already holds the prior, which is now counted twice.",
        lambda right: replace(
            _claim(prior_precision=2 * PRIOR_PRECISION), shape=right.shape, rate=right.rate
        ),
    ),
    "G": Derivation(
        r"p(t \mid w, \beta) = \beta^{N/2} e^{-\beta E(w)}",
        "The factor of 2π is missing. The posterior survives that, and the evidence does not.",
        lambda right: replace(
            right, log_evidence=fit(VARIANT, _data()).log_evidence + ROWS / 2 * np.log(2 * np.pi)
        ),
    ),
}


def claim(derivation: str) -> Claim:
    if derivation not in DERIVATIONS:
        raise InputError(f"derivation must be one of {', '.join(DERIVATIONS)}, not {derivation!r}.")
    return DERIVATIONS[derivation].alter(_claim())


@cache
def verdicts() -> dict[str, Result]:
    from conjugant.api.verify import verify

    model, claims = pymc_model(VARIANT, _data()), {name: claim(name) for name in DERIVATIONS}
    return {
        name: verify(
            model, each.distributions(), log_evidence=each.log_evidence, mcmc=False, seed=1
        )
        for name, each in claims.items()
    }


def plot_slip(derivation: str = "A") -> Figure:
    """The marginal densities that derivation "A" to "G" implies, over the true ones."""
    from scipy import stats

    figure, cells = drawing.panels(3)
    grids = np.linspace(-1, 0.6, 161), np.linspace(-0.6, 1.4, 161), np.linspace(0, 30, 161)

    def densities(each: Claim) -> list[Array]:
        scales = np.sqrt(each.spread.diagonal() * each.rate / each.shape)
        weights = [stats.t.pdf(grids[j], 2 * each.shape, each.mean[j], scales[j]) for j in (0, 1)]
        return [*weights, stats.gamma.pdf(grids[2], each.shape, scale=1 / each.rate)]

    names = (("Intercept", "w₀"), ("Slope", "w₁"), ("Noise precision", "β"))
    curves = densities(_claim()), densities(claim(derivation))
    for axes, (title, symbol), x, right, claimed in zip(cells, names, grids, *curves, strict=True):
        drawing.band(axes, x, 0 * x, right, BAYES.colour, alpha=0.3, label="true")
        axes.plot(x, claimed, color=PLUM, lw=2.2, label=f"claim {derivation}")
        drawing.label(axes, title, symbol, "density", ylim=(0, 1.75 * right.max()))
    drawing.legend(cells[2])
    visible = not np.allclose(*curves)
    outcome = "departs from the truth" if visible else "lies on the truth in all three marginals"
    return drawing.described(figure, f"Derivation {derivation} {outcome}.")


LESSON: Lesson = Lesson(
    "find-the-slip",
    "Find the slip",
    "Six of these seven derivations are wrong. Can you tell which, and how?",
    (
        Exhibit(
            plot_slip,
            "Each derivation's marginal densities, drawn over the true ones. Some slips are "
            "glaring, some slight, and one leaves no mark here at all.",
            (Slider("derivation", "Derivation", tuple(DERIVATIONS), "{}"),),
        ),
    ),
    """\
import numpy as np
import pymc as pm
from scipy import stats
import conjugant as cj

rng = np.random.default_rng(1)
x = rng.uniform(-1, 1, 20)
t = -0.3 + 0.5 * x + rng.normal(0, 0.2, 20)
design, t, m0 = np.column_stack([np.ones(10), x[:10]]), t[:10], np.full(2, 0.2)
with pm.Model() as model:
    beta = pm.Gamma("beta", alpha=2, beta=0.5)
    w = pm.Normal("w", m0, tau=2 * beta)
    pm.Normal("t", design @ w, tau=beta, observed=t)

V = np.linalg.inv(2 * np.eye(2) + design.T @ design)
m = V @ (2 * m0 + design.T @ t)
rate = 0.5 + (np.sum((t - design @ m) ** 2) + 2 * np.sum((m - m0) ** 2)) / 2
claim = {
    "beta": stats.gamma(2 + 10, scale=1 / rate),    # derivation A: mend it
    "w": lambda beta: stats.multivariate_normal(m, V / beta),
}
result = cj.verify(model, claim, mcmc=False, seed=1)
print(result.verdict, result.diagnosis)
""",
    lambda: {"derivations": DERIVATIONS, "verdicts": verdicts()},
    cover=2,
)
