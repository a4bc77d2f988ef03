"""An exact fit as an ArviZ DataTree of independent draws."""

from typing import Any

import numpy as np
from arviz_base import from_dict

from conjugant import __version__
from conjugant.analytic.fit import Fit
from conjugant.core import limits
from conjugant.core.arrays import Array, Seed
from conjugant.core.data import Data
from conjugant.core.draws import check_run_length
from conjugant.core.errors import InputError
from conjugant.core.settings import Autoregressive


def to_datatree(
    fit: Fit, data: Data | None = None, *, draws: int = 1000, chains: int = 4, seed: Seed = None
) -> Any:
    """Draws from the exact posterior, with the dimensions "coef", "output" and "obs".

    With `data`, the rows that were fitted, the tree also has the groups observed_data,
    log_likelihood and posterior_predictive, each with the variable "t".
    """
    if not isinstance(fit, Fit):
        raise InputError("to_datatree takes a fit from conjugant.fit.")
    outputs = len(fit.target_names)
    check_run_length(draws, chains, 0, len(fit.names) * outputs)
    if data is not None:
        if isinstance(fit.variant, Autoregressive):
            raise InputError("Correlated rows have no likelihood each: omit data, and use fit.loo.")
        fit.require_same_columns(data)
        if data.rows != fit.rows:
            raise InputError(f"The data must be the {fit.rows} fitted rows, not {data.rows} rows.")
        # Latent values belong to the training inputs, in their order.
        inputs = getattr(fit.labels, "design", ())
        if "f" in fit.posterior.variables and not np.array_equal(inputs, data.design):
            raise InputError("A Gaussian process needs its fitted rows, in the order fitted.")
        fit.require_fitted(data)
        limits.DRAW_CELLS.enforce(chains * draws * data.targets.size, "The log likelihood")
    rng = np.random.default_rng(seed)
    points = fit.posterior.rvs(chains * draws, rng)
    drawn = {"posterior": points}
    if data is not None:
        log_likelihood, replicates = _observe(fit, fit.weight_columns(data), points, rng)
        drawn["log_likelihood"] = {"t": log_likelihood}
        drawn["posterior_predictive"] = {"t": replicates}
    groups = {
        group: {name: v.reshape(chains, draws, *v.shape[1:]) for name, v in values.items()}
        for group, values in drawn.items()
    }
    if data is not None:
        groups["observed_data"] = {"t": data.targets.reshape(replicates.shape[1:])}
    several = ["output"] * ("w" in points and points["w"].ndim == 3)
    axes = {
        "w": ["coef", *several],
        "f": ["obs"],
        "t": ["obs", *several],
        "noise_precision": ["output", "output_"] if several else [],
    }
    labels = {"coef": fit.names, "output": fit.target_names, "output_": fit.target_names}
    library = {"inference_library": "conjugant", "inference_library_version": __version__}
    return from_dict(
        groups,
        dims=axes,
        coords={axis: list(names) for axis, names in labels.items()},
        attrs={"posterior": {**library, "variant": fit.variant.name}},
        check_conventions=False,
    )


def _observe(
    fit: Fit, data: Data, points: dict[str, Array], rng: np.random.Generator
) -> tuple[Array, Array]:
    """At each draw, the log likelihood of every row, and new targets for every row."""
    known = getattr(fit.model_settings, "noise_precision", None)
    precision = np.asarray(points.get("noise_precision", known))
    if "f" in points:
        latent = points["f"]
    else:
        latent = np.einsum("nm,dm...->dn...", data.design, points["w"], optimize=True)
    # One output is the case of 1 by 1 precision matrices.
    outputs = data.outputs
    roots = np.linalg.cholesky(precision.reshape(-1, outputs, outputs))
    means = latent.reshape(len(latent), data.rows, outputs)
    scales = np.sqrt(data.relative_precisions)[:, None]
    white = (data.targets.reshape(data.rows, outputs) - means) * scales @ roots
    constant = np.log(np.linalg.diagonal(roots) / np.sqrt(2 * np.pi)).sum(axis=1, keepdims=True)
    log_likelihood = constant + outputs * np.log(scales.T) - np.vecdot(white, white) / 2
    replicates = means + rng.standard_normal(out=white) @ np.linalg.inv(roots) / scales
    return log_likelihood, replicates.reshape(latent.shape)
