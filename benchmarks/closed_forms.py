"""The closed forms against scikit-learn, statsmodels and bayesianbandits, from plain arrays."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import statsmodels.api as sm
from bayesianbandits import NormalRegressor
from fit_command import fit_command
from harness import Row, calls, show
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import BayesianRidge, RidgeCV

import conjugant as cj
from conjugant.core.arrays import Array


def regression(rows: int, weights: int, *, awkward: bool = False) -> tuple[Array, Array]:
    """An intercept and normal predictors; awkward ones are correlated at 0.999 and far from 0."""
    rng = np.random.default_rng(rows + weights)
    design = rng.standard_normal((rows, weights))
    if awkward:
        design += 1000 + 32 * rng.standard_normal((rows, 1))
    design[:, 0] = 1
    return design, design @ rng.standard_normal(weights) + rng.standard_normal(rows)


def mean_and_covariance(rows: int, weights: int, target: float, *, awkward: bool = False) -> Row:
    design, targets = regression(rows, weights, awkward=awkward)

    def ours(variant: cj.Reference | cj.EmpiricalBayes) -> tuple[Array, Array]:
        fit = cj.fit(variant, cj.Data(design, targets))
        return fit.mean, fit.cov

    def least_squares() -> tuple[Array, Array]:
        fit, dof = sm.OLS(targets, design).fit(), rows - weights
        return fit.params, fit.cov_params() * (dof / (dof - 2))

    def evidence_maximum() -> tuple[Array, Array]:
        fit = BayesianRidge(fit_intercept=False).fit(design, targets)
        return fit.coef_, fit.sigma_

    # BayesianRidge stops its search early, so it matches less closely.
    for variant, peer, tolerance in (
        (cj.Reference(), least_squares, 1e-6),
        (cj.EmpiricalBayes(flat_intercept=False, standardise=False), evidence_maximum, 1e-3),
    ):
        (mean, cov), (their_mean, their_cov) = ours(variant), peer()
        sd = np.sqrt(cov.diagonal())
        assert_allclose(their_mean / sd, mean / sd, rtol=0, atol=tolerance)
        assert_allclose(their_cov / np.outer(sd, sd), cov / np.outer(sd, sd), atol=tolerance)
    works = lambda: ours(cj.Reference()), least_squares, evidence_maximum
    mine, *theirs = calls(*works, repeats=3 if design.size > 1e7 else 7)
    assert design.size < 1e5 or mine.memory < design.nbytes / 4, f"{mine} is too much memory"
    cost, name = min(
        zip(theirs, ["statsmodels OLS", "BayesianRidge"], strict=True), key=lambda p: p[0].seconds
    )
    work = f"Mean and covariance, {rows:,} × {weights}{', nearly collinear' * awkward}"
    return Row(work, name, mine, cost, target)


def ridge_path() -> Row:
    (design, targets), penalties = regression(100_000, 20), np.geomspace(1e-2, 1e5, 50)

    def ours() -> cj.tools.RidgePath:
        return cj.tools.ridge_path(cj.Data(design, targets), penalties)

    def theirs(**options: bool) -> RidgeCV:
        return RidgeCV(penalties, fit_intercept=False, **options).fit(design, targets)

    path, search = ours(), theirs(store_cv_results=True)
    assert_allclose(path.loo_error, search.cv_results_.mean(axis=0), rtol=1e-9)
    assert_allclose(path.best_weights, search.coef_, rtol=1e-9)
    work = "50 ridge penalties with exact leave-one-out, 100,000 × 20"
    return Row(work, "RidgeCV", *calls(ours, theirs), target=10)


def one_row_update() -> Row:
    design, targets = regression(1001, 20)
    row, target = design[-1:], targets[-1:]
    variant = cj.Gaussian(prior_precision=2.0, noise_precision=1.0)
    fit = cj.fit(variant, cj.Data(design[:-1], targets[:-1]))
    peer = NormalRegressor(alpha=2.0, beta=1.0).fit(design[:-1], targets[:-1])

    def ours() -> Array:
        return fit.update(cj.Data(row, target)).mean

    def theirs() -> Array:
        return peer.partial_fit(row, target).coef_

    assert_allclose(ours(), theirs(), rtol=1e-9)
    work = "One-row update and the new mean, 20 weights"
    return Row(work, "bayesianbandits partial_fit", *calls(ours, theirs, repeats=15), target=2)


def gaussian_process() -> Row:
    rng = np.random.default_rng(0)
    inputs, new = rng.uniform(0, 10, (3000, 3)), rng.uniform(0, 10, (1000, 3))
    targets = np.sin(inputs).sum(axis=1) + rng.normal(0, 0.3, 3000)
    kernel = cj.kernels.SquaredExponential(lengthscale=1.5, variance=2.0)

    def ours() -> tuple[Array, Array]:
        fit = cj.fit(
            cj.GaussianProcess(kernel=kernel, noise_precision=10), cj.Data(inputs, targets)
        )
        latent = fit.predict(new, noise=False)
        return latent.mean(), latent.std()

    def theirs() -> tuple[Array, Array]:
        model = GaussianProcessRegressor(2.0 * RBF(1.5), alpha=0.1, optimizer=None)
        return model.fit(inputs, targets).predict(new, return_std=True)

    assert_allclose(ours(), theirs(), atol=1e-9)
    work = "Gaussian process fit on 3,000 rows, and sd at 1,000 new ones"
    return Row(work, "GaussianProcessRegressor", *calls(ours, theirs), target=1.5)


def row_weights(rows: int, weights: int) -> Iterator[Row]:
    design, targets = regression(rows, weights)
    precisions = np.random.default_rng(0).lognormal(size=rows)

    def ours(given: Array | None = precisions) -> tuple[Array, Array]:
        fit = cj.fit(cj.Reference(), cj.Data(design, targets, row_weights=given))
        return fit.mean, fit.cov

    def theirs() -> tuple[Array, Array]:
        fit = sm.WLS(targets, design, precisions).fit()
        return fit.params, fit.cov_params() * ((rows - weights) / (rows - weights - 2))

    for mine, other in zip(ours(), theirs(), strict=True):
        assert_allclose(mine, other, rtol=1e-6)
    weighted, plain, peer = calls(ours, lambda: ours(None), theirs)
    work = f"Mean and covariance with row weights, {rows:,} × {weights}"
    yield Row(work, "The same without weights", weighted, plain, target=1 / 1.3)
    yield Row(work, "statsmodels WLS", weighted, peer, target=2)


def weighted_command(rows: int) -> Row:
    design, targets = regression(rows, 3)
    precisions = np.random.default_rng(0).lognormal(size=rows)
    frame = pd.DataFrame({"y": targets, "a": design[:, 1], "b": design[:, 2], "r": precisions})
    script = (
        "from statsmodels.formula.api import wls\n"
        "print(wls('y ~ a + b', frame, weights=frame.r).fit().summary())"
    )
    return fit_command(frame, ["y ~ a + b", "--row-weights", "r"], "statsmodels", script)


def autoregressive(rows: int) -> Row:
    design, targets = regression(rows, 5)
    targets += signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(0, 3, rows))

    def ours() -> tuple[Array, Array]:
        fit = cj.fit(cj.Autoregressive(), cj.Data(design, targets))
        return fit.mean, fit.sd

    def theirs() -> tuple[Array, Array]:
        fit = sm.GLSAR(targets, design, rho=1).iterative_fit()
        return fit.params, fit.bse

    # GLSAR plugs in one correlation and drops the first row, so it matches less closely.
    (mean, sd), (their_mean, their_sd) = ours(), theirs()
    assert_allclose([their_mean / sd, their_sd / sd], [mean / sd, sd / sd], rtol=0, atol=0.05)
    work = f"AR(1) errors of unknown correlation, {rows:,} × 5"
    return Row(work, "statsmodels GLSAR", *calls(ours, theirs, repeats=3), target=2)


def rows() -> Iterator[Row]:
    yield mean_and_covariance(100, 10, target=2)
    yield mean_and_covariance(10_000, 20, target=5)
    yield mean_and_covariance(1_000_000, 20, target=5)
    yield mean_and_covariance(1_000_000, 20, target=5, awkward=True)
    yield mean_and_covariance(200_000, 200, target=5)
    yield from row_weights(10_000, 20)
    yield from row_weights(1_000_000, 20)
    short, long = autoregressive(100_000), autoregressive(1_000_000)
    yield from (short, long)
    yield Row(long.work, "Ten times its time on 100,000", long.ours, short.ours.per(1 / 10))
    yield ridge_path()
    yield one_row_update()
    yield gaussian_process()
    yield from map(weighted_command, (100, 200_000))


if __name__ == "__main__":
    show(rows())
