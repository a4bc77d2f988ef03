"""The tools against their PyMC counterparts, on models written here by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tools_support import regression

import conjugant as cj
from conjugant.analytic import tools

pytestmark = pytest.mark.slow
DATA, NOISE = regression(), 4.0


def find_map(prior, noise=lambda pm: NOISE):
    import pymc as pm

    with pm.Model():
        pm.Normal("t", DATA.design @ prior(pm), tau=noise(pm), observed=DATA.targets)
        found = pm.find_MAP(
            return_inferencedata=True,
            jitter=False,
            tol=1e-14,
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    return {name: values.to_numpy()[0, 0] for name, values in found.posterior.data_vars.items()}


def test_least_squares_and_descent_are_maximum_likelihood():
    mode = find_map(lambda pm: pm.Flat("w", shape=4), lambda pm: pm.HalfFlat("noise"))
    assert_allclose(tools.least_squares(DATA).weights, mode["w"], atol=1e-6)
    assert_allclose(tools.gradient_descent(DATA).weights, mode["w"], atol=1e-6)
    assert tools.least_squares(DATA).noise_sd ** -2 == pytest.approx(mode["noise"], rel=1e-6)


@pytest.mark.parametrize("q", [1.5, 2, 4])
def test_penalised_fits_are_modes(q):
    penalty = 0.8

    def prior(pm):
        if q == 2:
            return pm.Normal("w", tau=tools.to_prior(penalty, NOISE).prior_precision, shape=4)
        w = pm.Flat("w", shape=4, initval=np.ones(4))
        pm.Potential("prior", -NOISE * penalty / 2 * (abs(w) ** q).sum())
        return w

    assert_allclose(tools.penalised(DATA, penalty, q=q).weights, find_map(prior)["w"], atol=1e-6)


def test_the_lasso_tops_pymcs_density():
    """PyMC's optimiser stalls at a zero. For this cost, a maximum along each axis is global."""
    import pymc as pm

    with pm.Model() as model:
        w = pm.Laplace("w", 0, 1 / tools.to_prior(0.8, NOISE, q=1).prior_rate, shape=4)
        pm.Normal("t", DATA.design @ w, tau=NOISE, observed=DATA.targets)
    logp, steps = model.compile_logp(mode="FAST_COMPILE"), 1e-6 * np.r_[np.eye(4), -np.eye(4)]
    for top in tools.penalised(DATA, 0.8, q=1).weights, tools.lasso_path(DATA, [9, 0.8]).weights[1]:
        assert np.count_nonzero(top) == 3
        assert max(logp({"w": top + step}) for step in steps) < logp({"w": top})


def test_the_map_plug_in_uses_the_joint_mode():
    def prior(pm):
        return pm.Normal("w", tau=3 * pm.Gamma("noise", 2, 0.5), shape=4)

    mode = find_map(prior, lambda pm: pm.modelcontext(None)["noise"])
    fit = cj.fit(cj.NormalGamma(prior_precision=3, shape=2, rate=0.5), DATA)
    plug_in = tools.three_predictives(fit, DATA, DATA.design).map
    assert_allclose(plug_in.mean(), DATA.design @ mode["w"], atol=1e-5)
    assert_allclose(plug_in.var(), 1 / mode["noise"], rtol=1e-6)


def test_the_ridge_path_passes_through_the_mode():
    ridge = find_map(lambda pm: pm.Normal("w", tau=0.8 * NOISE, shape=4))
    assert_allclose(tools.ridge_path(DATA, [9, 0.8]).weights[1], ridge["w"], atol=1e-6)


def test_the_equivalent_kernel_and_the_bayesian_predictive_are_pymcs_conditional():
    import pymc as pm

    new = regression(5, seed=1).design
    with pm.Model():
        process = pm.gp.Marginal(cov_func=pm.gp.cov.Linear(4, c=0) * (1 / 3))
        process.marginal_likelihood("t", DATA.design, DATA.targets, sigma=NOISE**-0.5, jitter=0.0)
        latent = process.conditional("f", new, jitter=0.0).owner
    mean, cov = (part.eval(mode="FAST_COMPILE") for part in latent.op.dist_params(latent))
    fit = cj.fit(cj.Gaussian(prior_precision=3, noise_precision=NOISE), DATA)
    kernel = tools.equivalent_kernel(fit)
    assert_allclose(kernel(new, DATA.design) @ DATA.targets, mean, rtol=1e-10)
    assert_allclose(kernel.covariance(new, new), cov, atol=1e-12)
    bayes = tools.three_predictives(fit, DATA, new).bayes
    assert_allclose([bayes.mean(), bayes.var()], [mean, np.diag(cov) + 1 / NOISE], rtol=1e-10)
