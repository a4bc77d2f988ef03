"""Each backend against answers known in closed form."""

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from calibration_support import extra
from scipy import stats

from conjugant.core.draws import Request
from conjugant.core.errors import InputError
from conjugant.models.samplers import NAMES, draw, numpyro_nuts, prepare, smc

COV = np.array([[1.0, 0.8], [0.8, 1.0]])
COUNTS = np.array([3, 5, 4, 6, 2])
RATE = stats.gamma(2 + COUNTS.sum(), scale=1 / (1 + len(COUNTS)))
SHORT = {"draws": 50, "chains": 2, "tune": 50, "seed": 1}


def slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        pm.MvNormal("w", pm.Data("centre", [1.0, -2.0]), COV)
        # The initial value must not stand in for the prior.
        pm.Poisson("y", pm.Gamma("rate", 2, 1, initval=9.0), observed=COUNTS)
    return model


def assert_mean(draws, series, exact):
    if draws.kind == "chains":
        error = array_stats.mcse(series)
    else:
        units = series.mean(axis=1) if draws.kind == "particles" else series.ravel()
        error = units.std(ddof=1) / np.sqrt(len(units))
    assert abs(series.mean() - exact) < 5 * error


@pytest.mark.parametrize(
    "name", ["nuts", "nutpie", *slow("pymc", "metropolis", "slice", "smc", "numpyro")]
)
def test_exact_samplers_find_the_posterior(model, name, capfd):
    if name == "numpyro":
        extra("numpyro")
    draws = draw(name, model, draws=1000, chains=2, tune=None, seed=1)
    w, rate = draws.values["w"] - [1, -2], draws.values["rate"]
    assert (set(draws.values), draws.sampler) == ({"w", "rate"}, name)
    assert (draws.kind, draws.shape[0]) == (("particles", 16) if name == "smc" else ("chains", 2))
    assert_mean(draws, rate, RATE.mean())
    assert_mean(draws, (rate - RATE.mean()) ** 2, RATE.var())
    assert_mean(draws, w[..., 0] * w[..., 1], 0.8)
    assert draws.seconds > 0
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["advi", "fullrank-advi", "laplace"])
def test_approximations_reach_their_own_optimum(model, name):
    draws = draw(name, model, draws=20_000, chains=2, tune=None, seed=1)
    w, log_rate = draws.values["w"] - [1, -2], np.log(draws.values["rate"])
    assert draws.kind == "independent"
    assert_mean(draws, w[..., 0] ** 2, 1 - 0.8**2 if name == "advi" else 1)
    assert_mean(draws, w[..., 0] * w[..., 1], 0 if name == "advi" else 0.8)
    # For ln Gamma(a, b), both have variance 1/a; the mode is ln(a/b), and the ELBO's mean is lower.
    centre = np.log(22 / 6) - (0 if name == "laplace" else 1 / 44)
    assert_mean(draws, log_rate, centre)
    assert_mean(draws, (log_rate - centre) ** 2, 1 / 22)


@pytest.mark.parametrize("name", ["advi", "fullrank-advi", "laplace"])
def test_approximations_do_not_depend_on_units(name):
    centre, sd = np.array([3e9, -2e-7]), np.array([1e8, 1e-8])
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("w", shape=2), sd, observed=centre)
    draws = draw(name, model, draws=10_000, chains=2, tune=None, seed=1)
    for score in np.moveaxis((draws.values["w"] - centre) / sd, -1, 0):
        assert_mean(draws, score, 0)
        assert_mean(draws, score**2, 1)


@pytest.mark.parametrize(
    "name", ["nuts", "nutpie", "advi", *slow("pymc", "metropolis", "slice", "smc")]
)
def test_a_seed_reproduces_the_draws(model, name):
    first, again, other = (
        draw(name, model, **SHORT | {"seed": seed}).values["w"] for seed in (1, 1, 2**63 - 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "name", ["nuts", "nutpie", "laplace", *slow("pymc", "metropolis", "slice", "smc")]
)
def test_a_prepared_sampler_sees_new_data_and_forgets_its_last_run(model, name):
    backend, run = prepare(name, model), Request(200, 2, 300, seed=1)
    first = backend(run).values["w"]
    pm.set_data({"centre": [30.0, -2.0]}, model)
    try:
        moved = backend(run)
    finally:
        pm.set_data({"centre": [1.0, -2.0]}, model)
    assert_mean(moved, moved.values["w"][..., 0], 30)
    assert np.array_equal(backend(run).values["w"], first)


@pytest.mark.slow
def test_pymcs_nuts_reports_divergences():
    with pm.Model() as funnel:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 5)), shape=3)
    assert draw("pymc", funnel, draws=300, chains=2, tune=200, seed=1).divergences > 0


@pytest.mark.slow
def test_nutpie_sees_a_model_that_has_grown():
    with pm.Model() as model:
        x = pm.Normal("x")
        draw("nutpie", model, **SHORT)
        pm.Normal("y", x, 1, observed=10)
    draws = draw("nutpie", model, draws=500, chains=2, tune=None, seed=1)
    assert_mean(draws, draws.values["x"], 5)


@pytest.mark.slow
def test_smc_estimates_the_evidence():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 3), 1, observed=2.0)
    ratios = np.exp(smc.log_evidence(model, 1) - stats.norm.logpdf(2, 0, np.sqrt(10)))
    assert abs(ratios.mean() - 1) < 5 * ratios.std(ddof=1) / np.sqrt(len(ratios)) < 0.1


@pytest.mark.slow
def test_smc_has_no_bias_over_the_many_stages_to_far_data():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", shape=3), 1, observed=np.full(3, 25.0))
    exact = 3 * stats.norm.logpdf(25, 0, np.sqrt(2))
    ratios = np.exp(smc.log_evidence(model, 1, particles=500) - exact)
    assert abs(ratios.mean() - 1) < 5 * ratios.std(ddof=1) / np.sqrt(len(ratios))


@pytest.mark.slow
def test_smc_takes_small_units_and_a_vague_prior():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 1e-4, shape=2), 1e-9, observed=[1e-4, 0])
    draws = draw("smc", model, **SHORT)
    for score in np.moveaxis((draws.values["x"] - [1e-4, 0]) / 1e-9, -1, 0):
        assert_mean(draws, score, 0)
        assert score.var() == pytest.approx(1, abs=5 * np.sqrt(2 / score.size))


def switch():
    with pm.Model() as model:
        on = pm.Bernoulli("on", 0.3)
        pm.Normal("y", on + pm.Normal("x"), 1, observed=1.0)
    return model


@pytest.mark.parametrize("name", slow("pymc", "metropolis", "smc"))
def test_discrete_variables(name):
    draws = draw(name, switch(), draws=1500, chains=2, tune=500, seed=1)
    off, on = np.array([0.7, 0.3]) * stats.norm.pdf(1, [0, 1], np.sqrt(2))
    assert_mean(draws, draws.values["on"], on / (on + off))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"pymc", "metropolis", "smc", "gibbs"}))
def test_continuous_samplers_refuse_discrete_variables(name):
    with pytest.raises(InputError, match="'on' is discrete"):
        draw(name, switch(), **SHORT)


def test_other_refusals(model, monkeypatch):
    with pm.Model() as improper:
        pm.Flat("x")
    with pytest.raises(InputError, match="improper"):
        draw("smc", improper, **SHORT)
    with pytest.raises(InputError, match="smooth peak"):
        draw("laplace", improper, **SHORT)
    with pytest.raises(InputError, match="choose from nuts, nutpie"):
        draw("stan", model, **SHORT)
    with pytest.raises(InputError, match="over the limit"):
        draw("nutpie", model, **SHORT | {"draws": 10**9})
    monkeypatch.setattr(numpyro_nuts, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\.\[numpyro\]"):
        draw("numpyro", model, **SHORT)
