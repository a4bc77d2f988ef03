"""The lasso's default penalty: the best along its path, by an estimate of the prediction error."""

from __future__ import annotations

import numpy as np

from conjugant.analytic.fits.defaults import DataScales
from conjugant.analytic.fits.ridge import column_scales, rounding_length
from conjugant.analytic.variants.lasso.mode import lasso_mode
from conjugant.core.arrays import Array

_STEPS = 40
"""Along a usual path, of three decades, neighbouring penalties then differ by a fifth."""


def chosen_rates(scales: DataScales, noise_precision: float | None) -> tuple[Array, float]:
    """Each weight's Laplace rate, and the noise precision.

    Rates are one multiple of the columns' scales, chosen with the intercept flat: by Mallows' Cp if
    the noise is given, and otherwise by the corrected AIC, which holds up when rows are few. The
    path ends at the Laplace prior whose variance the evidence favours. The intercept's is weak.
    """
    factor, sizes = scales.factor, column_scales(scales.factor)
    first = int(factor.intercept is not None)
    slopes = np.arange(factor.weights)[factor.order][first:]
    # Below the intercept's row, the triangle is the factor of the centred columns.
    design, targets = factor.design[first:, slopes] / sizes[slopes], factor.targets[first:, 0]
    precision = noise_precision or scales.noise_precision
    rate = np.sqrt(2) / float(scales.standardised_sd[0])
    weakest, strongest = rate / precision, np.abs(targets @ design).max(initial=0)
    # The first penalty clears every weight with a margin, so that rounding does not decide.
    path = np.geomspace(1.01 * max(strongest, weakest), weakest, _STEPS * int(strongest > weakest))
    rows, weights, least = factor.rows, np.zeros(len(slopes)), np.inf
    for penalty in path:
        weights = lasso_mode(design, targets, np.full(len(slopes), penalty), weights)[0]
        used = first + np.count_nonzero(weights)
        misfit = max(np.linalg.norm(targets - design @ weights), rounding_length(targets))
        if noise_precision:
            cost = noise_precision * misfit**2 + 2 * used
        elif used < rows - 2:
            cost = 2 * rows * (np.log(misfit) + (used + 1) / (rows - used - 2))
        else:
            break
        if cost < least:
            least, precision = cost, noise_precision or float((rows - used) / misfit**2)
            rate = penalty * precision
    rates = rate * sizes
    if first:
        rates[factor.intercept] = np.sqrt(2) / scales.prior_sd[factor.intercept]
    return rates, precision
