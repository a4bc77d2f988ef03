"""Point estimates, and the other classical tools of linear regression.

Every penalty follows one convention: the cost is |t - Xw|² / 2 + (penalty / 2) sum |w|^q.
"""

from conjugant.analytic.tools.conventions import (
    cost,
    from_prior,
    from_sklearn,
    to_prior,
    to_sklearn,
)
from conjugant.analytic.tools.descent import Descent, DivergenceError, gradient_descent, step_limit
from conjugant.analytic.tools.ordinary import LeastSquares, least_squares
from conjugant.analytic.tools.penalties import LassoPath, Penalised, lasso_path, penalised
from conjugant.analytic.tools.predictives import ExactFitError, Predictives, three_predictives
from conjugant.analytic.tools.shrinkage import RidgePath, ridge, ridge_path
from conjugant.analytic.tools.smoother import EquivalentKernel, equivalent_kernel
from conjugant.analytic.tools.tradeoff import BiasVariance, bias_variance, simulate_bias_variance

__all__ = [
    "BiasVariance",
    "Descent",
    "DivergenceError",
    "EquivalentKernel",
    "ExactFitError",
    "LassoPath",
    "LeastSquares",
    "Penalised",
    "Predictives",
    "RidgePath",
    "bias_variance",
    "cost",
    "equivalent_kernel",
    "from_prior",
    "from_sklearn",
    "gradient_descent",
    "lasso_path",
    "least_squares",
    "penalised",
    "ridge",
    "ridge_path",
    "simulate_bias_variance",
    "step_limit",
    "three_predictives",
    "to_prior",
    "to_sklearn",
]
