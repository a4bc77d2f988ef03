"""The equivalent kernel: a fit's prediction as a weighted sum of the targets."""

from dataclasses import dataclass
from typing import Any

from conjugant.analytic.fit import Fit, coded_rows
from conjugant.analytic.fits.conjugate import ConjugateFit
from conjugant.analytic.tools.arguments import STORED
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError


@dataclass(frozen=True, eq=False)
class EquivalentKernel:
    """k(x, x') = noise precision * f(x)' S f(x'), with S the weights' posterior covariance.

    Under a prior of mean zero, the predictive mean at x is the sum of k(x, x_i) t_i, each term
    times its row weight if there is one.
    Every method takes inputs as `fit.predict` does.
    """

    fit: ConjugateFit

    def features(self, rows: Any) -> Array:
        """(rows, weights) vectors whose inner products are the kernel."""
        return self.fit.solution.root.project(coded_rows(rows, self.fit.labels))

    def __call__(self, rows: Any, others: Any) -> Array:
        """(rows, others)."""
        first, second = self.features(rows), self.features(others)
        STORED.enforce(len(first) * len(second), "The kernel matrix")
        return first @ second.T

    def covariance(self, rows: Any, others: Any) -> Array:
        """The posterior covariance of the latent function: the kernel times the noise variance."""
        return self(rows, others) * self.fit.noise_variance


def equivalent_kernel(fit: Fit) -> EquivalentKernel:
    """The equivalent kernel of a fit whose mean is linear in the targets."""
    if not isinstance(fit, ConjugateFit):
        raise InputError(
            "The equivalent kernel needs a conjugate fit of weights, such as Gaussian."
        )
    return EquivalentKernel(fit)
