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


@pytest.mark.parametrize("q", [1, 1.5, 2, 4])
def test_penalised_fits_are_modes(q):
    # At this penalty no lasso weight is zero, where PyMC's optimiser would stall.
    penalty = 0.8

    def prior(pm):
        if q == 1:
            return pm.Laplace("w", 0, 1 / tools.to_prior(penalty, NOISE, q=1).prior_rate, shape=4)
        if q == 2:
            return pm.Normal("w", tau=tools.to_prior(penalty, NOISE).prior_precision, shape=4)
        w = pm.Flat("w", shape=4, initval=np.ones(4))
        pm.Potential("prior", -NOISE * penalty / 2 * (abs(w) ** q).sum())
        return w

    weights = tools.penalised(DATA, penalty, q=q).weights
    assert weights.all()
    assert_allclose(weights, find_map(prior)["w"], atol=1e-6)


def test_the_map_plug_in_uses_the_joint_mode():
    def prior(pm):
        return pm.Normal("w", tau=3 * pm.Gamma("noise", 2, 0.5), shape=4)

    mode = find_map(prior, lambda pm: pm.modelcontext(None)["noise"])
    fit = cj.fit(cj.NormalGamma(prior_precision=3, shape=2, rate=0.5), DATA)
    plug_in = tools.three_predictives(fit, DATA, DATA.design).map
    assert_allclose(plug_in.mean(), DATA.design @ mode["w"], atol=1e-5)
    assert_allclose(plug_in.var(), 1 / mode["noise"], rtol=1e-6)
