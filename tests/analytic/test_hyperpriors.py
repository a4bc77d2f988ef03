"""Quadrature and evidence maximisation, against brute force on the rows' own covariance."""

import numpy as np
import pytest
from analytic_support import regression
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import BayesianRidge

import conjugant as cj


def log_evidence(data, prior, noise):
    values, vectors = np.linalg.eigh(data.design @ data.design.T)
    variances = np.where(values > 1e-10, values, 0) / prior[..., None] + 1 / noise[..., None]
    return stats.norm.logpdf(data.targets @ vectors, 0, np.sqrt(variances)).sum(axis=-1)


def log_gamma_in_logs(value, shape, rate):
    return stats.gamma.logpdf(value, shape, scale=1 / rate) + np.log(value)


@pytest.mark.parametrize(
    ("data", "hyper_rate", "noise_shape", "modes"),
    [(regression(6), 0.5, 2.0, 1), (cj.Data([[1.0]], [5.0]), 0.01, 30.0, 2)],
)
def test_hierarchical_against_a_plain_grid(data, hyper_rate, noise_shape, modes):
    variant = cj.Hierarchical(
        hyper_shape=1, hyper_rate=hyper_rate, shape=noise_shape, rate=noise_shape
    )
    fit = cj.fit(variant, data)
    prior, noise = np.meshgrid(np.exp(np.arange(-25, 10, 0.1)), np.exp(np.arange(-12, 5, 0.1)))
    logs = log_evidence(data, prior, noise) + log_gamma_in_logs(prior, 1, hyper_rate)
    logs += log_gamma_in_logs(noise, noise_shape, noise_shape)
    total = special.logsumexp(logs)
    assert len(fit.find_peaks()) == modes
    assert abs(fit.log_evidence - total - np.log(0.01)) < fit.quadrature_error < 1e-11
    for name, values in ("prior_precision", prior), ("noise_precision", noise):
        expected = (np.exp(logs - total) * values).sum()
        assert_allclose(fit.posterior.marginal(name).mean(), expected, rtol=1e-10)


def test_semi_conjugate_finds_both_explanations_of_a_conflict():
    """Either the weight is far from its prior, or the noise is large."""
    data = cj.Data(np.ones((8, 1)), 6.5 + 0.3 * np.sin(np.arange(8)))
    fit = cj.fit(cj.SemiConjugate(prior_precision=1, shape=0.5, rate=0.05), data)
    noise = np.exp(np.arange(-25, 8, 0.05))
    logs = log_evidence(data, np.array(1.0), noise) + log_gamma_in_logs(noise, 0.5, 0.05)
    assert len(fit.find_peaks()) == 2
    assert abs(fit.log_evidence - special.logsumexp(logs) - np.log(0.05)) < fit.quadrature_error
    w = np.linspace(-2, 9, 110_001)
    profile = -(w**2) / 2 - 3.5 * np.log(0.05 + ((data.targets - w[:, None]) ** 2).sum(axis=1) / 2)
    assert_allclose(fit.mode["w"], w[profile.argmax()], atol=1e-4)


@pytest.mark.parametrize("variant", [cj.SemiConjugate(), cj.Hierarchical()], ids=repr)
def test_long_data_and_an_outlier(variant):
    base = regression(50_000)
    data = cj.Data(base.design, base.targets + 200 * (np.arange(50_000) == 0))
    fit = cj.fit(variant, data)
    rest = cj.fit(fit.variant, data.take(slice(1, None)))
    assert_allclose(fit.loo(data.take([0])), fit.log_evidence - rest.log_evidence, rtol=1e-9)
    points = fit.posterior.rvs(300, 0)
    for name in fit.posterior.variables[1:]:
        assert stats.kstest(points[name], fit.posterior.marginal(name).cdf).pvalue > 1e-5


def test_a_variance_that_does_not_exist_is_infinite():
    variant = cj.Hierarchical(hyper_shape=0.25, hyper_rate=1, shape=2, rate=1)
    fit = cj.fit(variant, cj.Data([[1.0, 0.0]], [1.0]))
    assert np.isfinite(fit.sd[0])
    assert fit.sd[1] == np.inf
    assert_allclose(fit.cov, np.diag(fit.sd**2))


def test_empirical_bayes_against_scikit_learn():
    data = regression(30, 5)
    fit = cj.fit(cj.EmpiricalBayes(flat_intercept=False, standardise=False), data)
    none = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-14, **none).fit(data.design, data.targets)
    assert_allclose([fit.prior_precision, fit.noise_precision], [peer.lambda_, peer.alpha_], 1e-9)
    assert_allclose(fit.effective_parameters, fit.leverages(data.design).sum(), rtol=1e-12)
    assert fit.boundary is None


@pytest.mark.parametrize("seed", range(8))
def test_the_evidence_maximum_is_global(seed):
    base = regression(6, 4 + seed % 2 * 4, seed=seed, intercept=None)
    data = cj.Data(base.design * np.logspace(-2, 1, base.weights), base.targets)
    grid = np.meshgrid(*[np.exp(np.arange(-16, 16, 0.25))] * 2)
    fit = cj.fit(cj.EmpiricalBayes(standardise=False), data)
    assert fit.log_evidence > log_evidence(data, *grid).max() - 1e-9


def test_a_maximum_at_the_boundary_gives_the_limit():
    fit = cj.fit(cj.EmpiricalBayes(), cj.Data([[1], [1], [-1], [-1]], [1, -1, 1.1, -1]))
    assert fit.boundary == "no signal"
    assert "at a boundary, with no signal" in repr(fit)
    assert_allclose([fit.mean[0], fit.effective_parameters], 0, atol=1e-11)
    assert_allclose(fit.noise_precision, 4 / 4.21, rtol=1e-11)


@pytest.mark.parametrize("variant", [cj.SemiConjugate(), cj.Hierarchical()], ids=repr)
@pytest.mark.parametrize("rows", [12, 100, 5000])
def test_the_density_of_an_outlier_is_an_evidence_ratio(variant, rows):
    data = regression(rows)
    fit, new = cj.fit(variant, data), data.design[:2]
    predictive = fit.predict(new)
    x = predictive.mean() + predictive.std() * np.array([[0, 15], [-30, 100], [1e5, -1e3]])
    for (level, row), density in np.ndenumerate(predictive.logpdf(x)):
        more = cj.Data(new[[row]], x[level, [row]])
        joint = fit.predict(more.design, joint=True).logpdf(more.targets)
        ratio = fit.update(more).log_evidence - fit.log_evidence
        assert_allclose([density, joint], ratio, rtol=1e-11, atol=2 * fit.quadrature_error)


@pytest.mark.parametrize("variant", [cj.SemiConjugate(), cj.Hierarchical()], ids=repr)
def test_the_joint_density_of_many_more_rows_than_were_fitted(variant):
    data = regression(1000, 30)
    early, later = cj.fit(variant, data.take(slice(40))), data.take(slice(40, None))
    ratio = early.update(later).log_evidence - early.log_evidence
    assert_allclose(early.predict(later.design, joint=True).logpdf(later.targets), ratio, 1e-11)


def test_the_joint_density_of_weights_that_one_row_cannot_separate():
    variant = cj.Hierarchical(hyper_shape=0.5, hyper_rate=1, shape=2, rate=1)
    data, w = cj.Data([[1.0, 2.0]], [1.0]), np.array([[0.3, 0.2], [40.0, -20.0]])
    fit = cj.fit(variant, data)
    prior = stats.multivariate_t(np.zeros(2), 2 * np.eye(2), df=1).logpdf(w)
    likelihood = stats.t.logpdf(1, 4, w @ data.design[0], 0.5**0.5)
    assert_allclose(fit.posterior.pair(0, 1).logpdf(w), prior + likelihood - fit.log_evidence, 1e-9)
    with pytest.raises(cj.NoClosedFormError, match="determine one another"):
        fit.predict(np.ones((3, 2)), noise=False, joint=True).logpdf(np.ones(3))
