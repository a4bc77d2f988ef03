"""Three answers to one question: ML plug-in, MAP plug-in and fully Bayesian prediction."""

from typing import Any, NamedTuple

from conjugant.analytic.distributions.univariate import Normal
from conjugant.analytic.fit import Distribution, Fit, coded_rows, counted
from conjugant.analytic.tools.arguments import require_data
from conjugant.analytic.tools.ordinary import least_squares
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import GaussianProcess, MultiOutput


class ExactFitError(InputError):
    """No residual is left from which maximum likelihood could estimate the noise."""


class Predictives(NamedTuple):
    """Three predictives, each a batch with one distribution for every new row, noise included."""

    ml: Distribution
    map: Distribution
    bayes: Distribution


def three_predictives(
    fit: Fit, data: Data, new_rows: Any, *, minimum_norm: bool = False
) -> Predictives:
    """The three predictives at `new_rows`, where `fit` is a fit of `data`.

    A noise precision that the fit takes as known is known to all three. Otherwise ML uses its
    own estimate, and MAP the joint mode. `minimum_norm` is as in `least_squares`.
    """
    require_data(data)
    if not isinstance(fit, Fit) or isinstance(fit.variant, GaussianProcess | MultiOutput):
        raise InputError("The three predictives need a fit with one vector of weights.")
    fit.require_same_columns(data)
    if fit.rows != data.rows:
        raise InputError(
            f"The fit is of {counted(fit.rows, 'row')}, but the data have {data.rows}."
        )
    return at_design(fit, data, coded_rows(new_rows, fit.labels), minimum_norm=minimum_norm)


def at_design(fit: Fit, data: Data, design: Array, *, minimum_norm: bool = False) -> Predictives:
    """The three predictives at rows that are coded already."""
    classical, mode = least_squares(data, minimum_norm=minimum_norm), fit.mode
    if known := getattr(fit.model_settings, "noise_precision", None):
        ml_sd = map_sd = known**-0.5
    else:
        ml_sd = classical.noise_sd
        if classical.exact:
            raise ExactFitError(
                "The fit is exact, so maximum likelihood has no noise to predict with."
            )
        if not mode["noise_precision"]:
            raise InputError(
                "The joint mode has a noise precision of zero, so MAP cannot predict: add rows."
            )
        map_sd = float(mode["noise_precision"]) ** -0.5
    return Predictives(
        Normal(design @ classical.weights, ml_sd),
        Normal(design @ mode["w"], map_sd),
        fit.pointwise(design, noise=True),
    )
