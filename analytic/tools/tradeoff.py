"""The bias and variance of ridge regression, exact and simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.tools.arguments import STORED, penalty_list, positive, require_data
from conjugant.analytic.tools.shrinkage import RidgeSVD
from conjugant.core.arrays import Array, Seed
from conjugant.core.data import Data
from conjugant.core.errors import InputError


@dataclass(frozen=True, eq=False)
class BiasVariance:
    """Averages over the test rows, one for each penalty.

    Attributes:
        noise: the noise variance, below which no prediction of a target can go.
        curves: (penalties, data sets, test rows), each data set's fit. In the exact result it is
            that fit's expectation over the noise.
    """

    penalties: Array
    squared_bias: Array
    variance: Array
    noise: float
    curves: Array = field(repr=False)

    @property
    def total(self) -> Array:
        """The expected squared distance from the true function."""
        return self.squared_bias + self.variance

    @property
    def test_error(self) -> Array:
        """The expected squared error on a new, noisy target."""
        return self.total + self.noise


def bias_variance(
    truths: Data | Sequence[Data],
    test: Data,
    penalties: ArrayLike,
    *,
    noise_sd: float,
    flat_intercept: bool = False,
) -> BiasVariance:
    """Exact bias and variance, given the design or a list of equally likely designs.

    The targets of `truths` and of `test` are the true function's values, without noise.
    """
    sets, penalties = _checked(truths, test, penalties, noise_sd)
    curves, from_noise = [], np.zeros(len(penalties))
    for data in sets:
        svd = RidgeSVD.of(data, flat_intercept)
        curves.append(svd.weights(penalties) @ test.design.T)
        mean_squares = np.mean((svd.reduced.centred(test.design) @ svd.directions) ** 2, axis=0)
        from_noise += (svd.damping(penalties) * svd.values) ** 2 @ mean_squares
        from_noise += flat_intercept / data.rows
    return _summary(curves, test, penalties, noise_sd, noise_sd**2 * from_noise / len(sets))


def simulate_bias_variance(
    truths: Data | Sequence[Data],
    test: Data,
    penalties: ArrayLike,
    *,
    noise_sd: float,
    flat_intercept: bool = False,
    repeats: int | None = None,
    seed: Seed = None,
) -> BiasVariance:
    """The same by experiment: add noise to each of `truths`, `repeats` times, and fit.

    By default, `repeats` is the least that gives 100 data sets.
    """
    sets, penalties = _checked(truths, test, penalties, noise_sd)
    repeats = -(-100 // len(sets)) if repeats is None else int(positive(repeats, "repeats"))
    if repeats * len(sets) < 2:
        raise InputError("A variance needs at least 2 data sets.")
    STORED.enforce(repeats * len(sets) * len(penalties) * test.rows, "The simulation")
    rng, curves = np.random.default_rng(seed), []
    for data in sets * repeats:
        noisy = Data(data.design, data.targets + rng.normal(0, noise_sd, data.rows))
        curves.append(RidgeSVD.of(noisy, flat_intercept).weights(penalties) @ test.design.T)
    return _summary(curves, test, penalties, noise_sd, 0.0)


def _checked(
    truths: Data | Sequence[Data], test: Data, penalties: ArrayLike, noise_sd: float
) -> tuple[list[Data], Array]:
    sets, values = [truths] if isinstance(truths, Data) else list(truths), penalty_list(penalties)
    for data in (test, *sets):
        require_data(data)
    if {data.weights for data in sets} != {test.weights}:
        raise InputError(
            f"The data sets must all have as many columns as the test rows: {test.weights}."
        )
    positive(noise_sd, "noise_sd", or_zero=True)
    STORED.enforce(len(sets) * len(values) * test.rows, "The experiment")
    return sets, values


def _summary(
    fits: list[Array], test: Data, penalties: Array, noise_sd: float, from_noise: Array | float
) -> BiasVariance:
    curves = np.stack(fits, axis=1)
    squared_bias = np.mean((curves.mean(axis=1) - test.targets) ** 2, axis=1)
    variance = curves.var(axis=1).mean(axis=1) + from_noise
    return BiasVariance(penalties, squared_bias, variance, noise_sd**2, curves)
