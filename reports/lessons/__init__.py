"""Interactive lessons on linear regression, and each of their figures as a function.

Every `plot_` function returns a Matplotlib figure, whose `get_label()` says what it shows.
"""

from conjugant.reports.lessons.approximations import plot_approximations, plot_what_rows_mend
from conjugant.reports.lessons.basis_functions import plot_bases, plot_overfitting
from conjugant.reports.lessons.bias_variance import (
    plot_bias_variance,
    plot_ridge_fits,
    plot_three_penalties,
)
from conjugant.reports.lessons.descent import plot_descent
from conjugant.reports.lessons.kernels import (
    plot_equivalent_kernel,
    plot_gaussian_process,
    plot_kernel_sum,
    plot_three_kernels,
)
from conjugant.reports.lessons.least_squares import plot_many_outputs, plot_projection, plot_springs
from conjugant.reports.lessons.model_choice import plot_model_choice
from conjugant.reports.lessons.own_data import plot_own_scores, plot_own_three_ways
from conjugant.reports.lessons.pooling import plot_pooling, plot_pooling_errors
from conjugant.reports.lessons.predictive import plot_four_sizes, plot_predictive, plot_pymc_draws
from conjugant.reports.lessons.regularisation import (
    plot_level_curves,
    plot_mode_and_mean,
    plot_paths,
)
from conjugant.reports.lessons.sequential import plot_four_stages, plot_sequential
from conjugant.reports.lessons.sine import noisy_sine
from conjugant.reports.lessons.site import build
from conjugant.reports.lessons.slips import plot_slip
from conjugant.reports.lessons.three_ways import (
    plot_bad_prior,
    plot_map_is_ridge,
    plot_scores,
    plot_three_ways,
)

__all__ = [
    "build",
    "noisy_sine",
    "plot_approximations",
    "plot_bad_prior",
    "plot_bases",
    "plot_bias_variance",
    "plot_descent",
    "plot_equivalent_kernel",
    "plot_four_sizes",
    "plot_four_stages",
    "plot_gaussian_process",
    "plot_kernel_sum",
    "plot_level_curves",
    "plot_many_outputs",
    "plot_map_is_ridge",
    "plot_mode_and_mean",
    "plot_model_choice",
    "plot_overfitting",
    "plot_own_scores",
    "plot_own_three_ways",
    "plot_paths",
    "plot_pooling",
    "plot_pooling_errors",
    "plot_predictive",
    "plot_projection",
    "plot_pymc_draws",
    "plot_ridge_fits",
    "plot_scores",
    "plot_sequential",
    "plot_slip",
    "plot_springs",
    "plot_three_kernels",
    "plot_three_penalties",
    "plot_three_ways",
    "plot_what_rows_mend",
]
