"""The exact and the sampled predictive intervals of a comparison, for its report."""

import numpy as np

from conjugant.analytic.fit import Fit
from conjugant.checks.draws.quantities import LEVELS
from conjugant.comparison.inputs import Inputs, spread_rows
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.plot_data import Band, Predictive

_MOST_OBSERVED = 300
"""As many as a figure can show."""


def predictive_bands(
    fit: Fit, data: Data, inputs: Inputs, predictions: tuple[Array, Array]
) -> tuple[Predictive, ...]:
    """`predictions` are the model's latent and noisy values at the inputs, one for each draw."""
    batch = np.zeros((len(inputs.curve_x), *np.shape(fit.mean)[1:]))
    levels = LEVELS.reshape(-1, *(1,) * batch.ndim) + batch
    exact = [fit.pointwise(inputs.curve_design, noise=n).ppf(levels) for n in (False, True)]
    sampled = [np.quantile(values, LEVELS, axis=0) for values in predictions]
    if inputs.rows is None and data.predictor:
        rows = spread_rows(data.rows, _MOST_OBSERVED)
        x_label, observed_x = data.predictor[0], data.predictor[1][rows]
    else:
        rows = np.asarray(inputs.rows)
        x_label, observed_x = "rows in order of target", inputs.x
    observed_y = data.targets.reshape(data.rows, -1)[rows]

    def band(x: Array, quantiles: Array, output: int) -> Band:
        values = quantiles.reshape(3, len(x), -1)[..., output]
        shown = np.isfinite(values).all(axis=0)
        return Band(x[shown].tolist(), *values[:, shown].tolist())

    return tuple(
        Predictive(
            x_label,
            target,
            continuous=inputs.rows is None,
            probability=round(float(LEVELS[2] - LEVELS[0]), 9),
            exact_latent=band(inputs.curve_x, exact[0], output),
            exact_noisy=band(inputs.curve_x, exact[1], output),
            sampled_latent=band(inputs.x, sampled[0], output),
            sampled_noisy=band(inputs.x, sampled[1], output),
            outside=inputs.outside.tolist(),
            observed_x=observed_x[: len(rows)].tolist(),
            observed_y=observed_y[:, output].tolist(),
            dates=inputs.dates,
        )
        for output, target in enumerate(data.target_names)
    )
