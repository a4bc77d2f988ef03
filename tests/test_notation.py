"""Each conversion in docs/notation.md, against the library or the formula that it names."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, stats
from sklearn import linear_model
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import conjugant as cj

RNG = np.random.default_rng(0)
N, M = 15, 3
DESIGN = np.column_stack([np.ones(N), RNG.normal(size=(N, M - 1))])
TARGETS = DESIGN @ [1.0, 0.05, -2.0] + RNG.normal(size=N) / 2
DATA = cj.Data(DESIGN, TARGETS)
PRIOR, NOISE = 2.0, 5.0
KNOWN = cj.Gaussian(prior_precision=PRIOR, noise_precision=NOISE)
UNKNOWN = cj.NormalGamma(prior_precision=PRIOR, shape=3.0, rate=0.5)
MATRIX = np.array([[2.0, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])


def close(ours, theirs, rtol=1e-10):
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol)


def pymc_logp(distribution, value):
    return pm.logp(distribution, value).eval(mode="FAST_COMPILE")


def test_gambosis_alpha_beta_and_posterior():
    fit = cj.fit(KNOWN, DATA)
    s_n = np.linalg.inv(PRIOR * np.eye(M) + NOISE * DESIGN.T @ DESIGN)
    close(fit.cov, s_n)
    close(fit.mean, NOISE * s_n @ DESIGN.T @ TARGETS)
    close(fit.predict(DESIGN).var(), 1 / NOISE + np.diag(DESIGN @ s_n @ DESIGN.T))


def test_gambosis_general_prior_is_a_covariance():
    m_0, s_0 = np.array([1.0, 2, 3]), MATRIX
    variant = cj.Gaussian(prior_mean=m_0, prior_precision=np.linalg.inv(s_0), noise_precision=NOISE)
    marginal = stats.multivariate_normal(DESIGN @ m_0, DESIGN @ s_0 @ DESIGN.T + np.eye(N) / NOISE)
    close(cj.fit(variant, DATA).log_evidence, marginal.logpdf(TARGETS))


def test_gambosis_lambda_is_ridges_alpha():
    mode = cj.fit(KNOWN, DATA).mode["w"]
    close(DESIGN.T @ (TARGETS - DESIGN @ mode), PRIOR / NOISE * mode)
    close(mode, linear_model.Ridge(PRIOR / NOISE, fit_intercept=False).fit(DESIGN, TARGETS).coef_)


def test_scikit_learns_intercept_is_a_flat_one():
    variant = cj.Gaussian(prior_precision=PRIOR, noise_precision=NOISE, flat_intercept=True)
    ridge = linear_model.Ridge(PRIOR / NOISE).fit(DESIGN[:, 1:], TARGETS)
    close(cj.fit(variant, DATA).mean, [ridge.intercept_, *ridge.coef_])


def test_the_lassos_rate_as_lambda_and_as_alpha():
    rate = 9.0
    mode = cj.fit(cj.Lasso(prior_rate=rate, noise_precision=NOISE), DATA).mode["w"]
    peer = linear_model.Lasso(rate / (N * NOISE), fit_intercept=False, tol=1e-14)
    close(mode, peer.fit(DESIGN, TARGETS).coef_)
    penalty = 2 * rate / NOISE

    def cost(w):
        return np.sum((TARGETS - DESIGN @ w) ** 2) / 2 + penalty / 2 * np.abs(w).sum()

    lowest = optimize.minimize(cost, np.ones(M), method="Nelder-Mead", tol=1e-12)
    assert cost(mode) <= lowest.fun + 1e-12


def test_bayesian_ridge_swaps_the_letters():
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0.0)
    peer = linear_model.BayesianRidge(fit_intercept=False, tol=1e-13, **flat).fit(DESIGN, TARGETS)
    fit = cj.fit(cj.Gaussian(prior_precision=peer.lambda_, noise_precision=peer.alpha_), DATA)
    close(fit.mean, peer.coef_)
    close(fit.cov, peer.sigma_)
    best = cj.fit(cj.EmpiricalBayes(flat_intercept=False, standardise=False), DATA).model_settings
    close(best.noise_precision, peer.alpha_, 1e-6)
    close(best.prior_precision, peer.lambda_, 1e-6)


def test_bayesian_ridges_gamma_settings_are_those_of_the_log_precisions():
    peer = linear_model.BayesianRidge(
        alpha_1=3.0, alpha_2=0.5, lambda_1=2.0, lambda_2=4.0, fit_intercept=False, tol=1e-13
    ).fit(DESIGN, TARGETS)

    def cost(logs):
        noise, prior = np.exp(logs)
        fit = cj.fit(cj.Gaussian(prior_precision=prior, noise_precision=noise), DATA)
        priors = stats.gamma.logpdf([noise, prior], [3.0, 2.0], scale=[1 / 0.5, 1 / 4.0])
        return -(fit.log_evidence + priors.sum() + logs.sum())

    peak = np.log([peer.alpha_, peer.lambda_])
    assert all(cost(peak + step) > cost(peak) for step in np.kron(np.eye(2), [[1e-4], [-1e-4]]))


@pytest.mark.parametrize(
    ("ours", "theirs", "pymcs"),
    [
        (cj.kernels.SquaredExponential, sk.RBF(1.5), pm.gp.cov.ExpQuad),
        (cj.kernels.Matern, sk.Matern(1.5, nu=2.5), pm.gp.cov.Matern52),
    ],
)
def test_gaussian_process_settings(ours, theirs, pymcs):
    kernel = ours(lengthscale=1.5, variance=3.0)
    fit = cj.fit(cj.GaussianProcess(kernel=kernel, prior_mean=0, noise_precision=NOISE), DATA)
    peer = GaussianProcessRegressor(3.0 * theirs, alpha=1 / NOISE, optimizer=None)
    mean, std = peer.fit(DESIGN, TARGETS).predict(DESIGN + 0.1, return_std=True)
    latent = fit.predict(DESIGN + 0.1, noise=False)
    close([latent.mean(), latent.std()], [mean, std])
    close((3.0 * pymcs(M, ls=1.5))(DESIGN).eval(mode="FAST_COMPILE"), peer.kernel_(DESIGN))


def test_wellings_slope_intercept_and_sigma():
    inputs, outputs = DESIGN[:, 1:].T, np.vstack([TARGETS, TARGETS**2])
    slopes = np.cov(outputs, inputs)[:2, 2:] @ np.linalg.inv(np.cov(inputs))
    intercepts = outputs.mean(axis=1) - slopes @ inputs.mean(axis=1)
    weights = cj.fit(cj.MultiOutput(prior_precision=0.0), cj.Data(DESIGN, outputs.T)).mean
    close(weights[1:].T, slopes)
    close(weights[0], intercepts)
    fit = cj.fit(cj.Flat(noise_precision=0.3**-2), DATA)
    close(fit.predict(DESIGN).var() - fit.predict(DESIGN, noise=False).var(), 0.3**2)


@pytest.mark.parametrize("library", ["scipy", "pymc"])
def test_normal_gamma_priors_by_bayes_rule(library):
    variant = cj.NormalGamma(prior_mean=0.5, prior_precision=MATRIX, shape=3.0, rate=0.5)
    fit = cj.fit(variant, DATA)
    w, tau = np.array([1.0, 0.2, -1.5]), 2.5
    if library == "scipy":
        joint = stats.gamma(3.0, scale=1 / 0.5).logpdf(tau)
        joint += stats.multivariate_normal([0.5] * M, np.linalg.inv(MATRIX * tau)).logpdf(w)
        joint += stats.norm(DESIGN @ w, tau**-0.5).logpdf(TARGETS).sum()
    else:
        joint = pymc_logp(pm.Gamma.dist(alpha=3.0, beta=0.5), tau)
        joint += pymc_logp(pm.MvNormal.dist(np.full(M, 0.5), tau=MATRIX * tau), w)
        joint += pymc_logp(pm.Normal.dist(DESIGN @ w, tau=tau), TARGETS).sum()
    posterior = fit.posterior.logpdf({"w": w[None], "noise_precision": np.array([tau])})
    close(posterior + fit.log_evidence, joint, 1e-7)  # PyMC rounds plain constants to float32.


def test_the_noise_variance_is_inverse_gamma():
    precision = cj.fit(UNKNOWN, DATA).posterior.marginal("noise_precision")
    shape, rate = precision.mean() ** 2 / precision.var(), precision.mean() / precision.var()
    density = precision.logpdf(1 / 0.4) - 2 * np.log(0.4)
    close(density, stats.invgamma(shape, scale=rate).logpdf(0.4))
    close(density, pymc_logp(pm.InverseGamma.dist(alpha=shape, beta=rate), 0.4))


def test_a_student_scale_is_not_its_sd():
    predictive, dof = cj.fit(UNKNOWN, DATA).predict(DESIGN), 2 * UNKNOWN.shape + N
    centre, scale = predictive.mean(), predictive.std() * np.sqrt((dof - 2) / dof)
    close(predictive.logpdf(TARGETS), stats.t(dof, centre, scale).logpdf(TARGETS))
    theirs = pm.StudentT.dist(nu=np.float64(dof), mu=centre, sigma=scale)
    close(predictive.logpdf(TARGETS), pymc_logp(theirs, TARGETS))


def test_a_laplace_rate_is_one_over_its_scale():
    data, rate, w = cj.Data(DESIGN[:, 2:], TARGETS), 4.0, -1.7
    fit = cj.fit(cj.Lasso(prior_rate=rate, noise_precision=NOISE), data)
    likelihood = stats.norm(DESIGN[:, 2] * w, NOISE**-0.5).logpdf(TARGETS).sum()
    prior = fit.posterior.logpdf({"w": np.array([[w]])}) + fit.log_evidence - likelihood
    close(prior, stats.laplace(scale=1 / rate).logpdf(w))
    close(prior, pymc_logp(pm.Laplace.dist(mu=0, b=np.float64(1 / rate)), w), 1e-7)


def test_the_inverse_wishart_and_the_matrix_normal():
    targets, scale = np.column_stack([TARGETS, TARGETS**2]), MATRIX[:2, :2]
    variant = cj.MultiOutput(prior_precision=MATRIX, dof=5, scale=scale)
    fit = cj.fit(variant, cj.Data(DESIGN, targets))
    w, precision = fit.mean + 0.1, MATRIX[1:, 1:]
    noise = np.linalg.inv(precision)
    prior = stats.wishart(5, np.linalg.inv(scale)).logpdf(precision)
    # Inverting a K by K matrix has the Jacobian |noise| ** (K + 1).
    close(prior, stats.invwishart(5, scale).logpdf(noise) + 3 * np.log(np.linalg.det(noise)))
    close(prior, pymc_logp(pm.Wishart.dist(nu=5, V=np.linalg.inv(scale)), precision), 1e-7)
    rows = {"rowcov": np.linalg.inv(MATRIX), "colcov": noise}
    weights = stats.matrix_normal(np.zeros((M, 2)), **rows).logpdf(w)
    close(weights, pymc_logp(pm.MatrixNormal.dist(np.zeros((M, 2)), **rows), w), 1e-7)
    likelihood = stats.multivariate_normal(cov=noise).logpdf(targets - DESIGN @ w).sum()
    posterior = fit.posterior.logpdf({"w": w[None], "noise_precision": precision[None]})
    close(posterior + fit.log_evidence, prior + weights + likelihood)
