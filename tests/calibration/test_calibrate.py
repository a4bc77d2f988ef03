import numpy as np
import pymc as pm
import pytest
from calibration_support import SD, centre, claim, normal_mean, ranks
from scipy import signal, stats

import conjugant as cj
from conjugant.analytic.variants import gaussian
from conjugant.core.records import Status


@pytest.fixture(scope="module")
def model():
    return normal_mean()


def closed_form(model, claim, simulations=300):
    return cj.calibrate(model, claim=claim, mcmc=False, simulations=simulations, seed=1)


def markov(memory, stretch=1.0):
    """Autoregressive chains whose stationary distribution is the posterior."""

    def sampler(rng, draws, y):
        steps = np.sqrt(1 - memory**2) * rng.normal(size=(2, draws))
        steps[:, 0] = rng.normal(size=2)
        return {"mu": centre(y) + stretch * SD * signal.lfilter([1], [1, -memory], steps)}

    return sampler


def test_a_right_claim_agrees_and_says_what_it_would_catch(model):
    result = closed_form(model, claim())
    assert (result.kind, result.verdict) == ("calibration", "agree")
    assert result.check("sampler").status == Status.NOT_APPLICABLE
    assert ranks(result).shape == (1, 1, 300, 4)
    assert closed_form(model, claim(shift=1.2 * result.sensitivity.mean)).verdict == "disagree"


@pytest.mark.parametrize(
    ("wrong", "aspect", "size"),
    [(claim(shift=-0.6), "location", -0.6), (claim(stretch=1.7), "scale", 0.7)],
)
def test_a_wrong_claim_is_named_and_sized(model, wrong, aspect, size):
    (finding,) = closed_form(model, wrong).findings
    assert (finding.side, finding.variable, finding.aspect) == ("formula or model", "mu", aspect)
    assert finding.size == pytest.approx(size, abs=5 / np.sqrt(300))


def test_a_posterior_that_ignores_the_data_fails_by_the_log_likelihood(model):
    result = closed_form(model, lambda y: {"mu": stats.norm()})
    assert (result.verdict, result.findings[0].variable) == ("disagree", "log likelihood")


def test_few_simulations_never_agree(model):
    assert closed_form(model, claim(), simulations=20).verdict == "inconclusive"


def test_failed_fits_are_counted_and_rule_out_agreement(model):
    failed = []

    def fragile(y):
        if y[0] > 2:
            failed.append(y)
            raise ZeroDivisionError("too large")
        return claim()(y)

    result = closed_form(model, fragile)
    missing = np.isnan(ranks(result)[0, 0, :, 0]).sum()
    assert result.verdict == "inconclusive"
    assert 0 < result.check("fits").figures["failed"] == missing <= len(failed)
    assert "ZeroDivisionError: too large" in result.settings["failed_fits"][0]


def test_autocorrelation_is_thinned_away_but_a_narrow_sampler_is_blamed(model):
    result = cj.calibrate(model, sampler=markov(0.9), simulations=200, seed=1)
    assert (result.verdict, result.check("fits").figures["repeated"]) == ("agree", 200)
    result = cj.calibrate(model, claim=claim(), sampler=markov(0, 0.5), simulations=200, seed=1)
    assert [check.status for check in result.checks] == ["pass", "fail", "pass"]
    assert [(f.side, f.aspect) for f in result.findings] == [("sampler", "scale")]


@pytest.mark.parametrize("sampler", [markov(1), markov(0, stretch=0), markov(0, stretch=np.nan)])
def test_unhealthy_chains_are_inconclusive(model, sampler):
    result = cj.calibrate(model, sampler=sampler, simulations=5, seed=1)
    assert (result.verdict, result.check("fits").figures["failed"]) == ("inconclusive", 5)


def test_discrete_variables_and_full_conditionals():
    with pm.Model() as model:
        on, x = pm.Bernoulli("on", 0.3), pm.Normal("x")
        pm.Normal("a", on + x, 1, observed=0.0)
        pm.Normal("b", x, 1, observed=0.0)

    def step(prior):
        def chance(a, x):
            return 1 / (1 + (1 - prior) / prior * np.exp(x + 0.5 - a))

        return lambda a, b: {"on": lambda x: stats.bernoulli(chance(a, x))}

    assert closed_form(model, step(0.3)).verdict == "agree"
    assert closed_form(model, step(0.8)).verdict == "disagree"


def test_a_chained_claim_on_a_simplex():
    with pm.Model() as model:
        pm.Multinomial("k", 10, pm.Dirichlet("p", np.ones(3)), observed=[3, 3, 4])
        pm.Normal("x", model["p"][0], 1)

    def posterior(k):
        return {"p": stats.dirichlet(1 + k), "x": lambda p: stats.Normal(mu=p[0], sigma=1)}

    assert closed_form(model, posterior, simulations=100).verdict == "agree"


def test_a_transform_that_cuts_the_prior_is_obeyed():
    with pm.Model() as model:
        mu = pm.Normal("mu", transform=pm.distributions.transforms.log, initval=1.0)
        pm.Normal("y", mu, 1, observed=np.zeros(4))

    def cut(y):
        return {"mu": stats.truncnorm(-centre(y) / SD, np.inf, centre(y), SD)}

    assert closed_form(model, cut, simulations=100).verdict == "agree"


@pytest.mark.slow
def test_a_discrete_model_is_sampled_by_pymc():
    with pm.Model() as model:
        pm.Normal("y", 2 * pm.Bernoulli("on", 0.3), 1, observed=0.0)
    result = cj.calibrate(model, simulations=100, seed=1)
    assert (result.verdict, result.settings["sampler"]) == ("agree", "pymc")


@pytest.mark.slow
def test_a_long_run_shows_no_bias_from_thinning_or_from_repeated_fits():
    assert cj.calibrate(cj.NormalGamma(), simulations=5000, seed=1).verdict == "agree"


def test_the_users_model_is_left_unchanged(model):
    def state():
        generator = model["mu"].owner.inputs[0].get_value(borrow=True)
        return generator.bit_generator.state, dict(model.rvs_to_values)

    before = state()
    closed_form(model, claim(), simulations=3)
    assert state() == before


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [None, "laplace"])
def test_named_samplers_see_each_simulated_data_set(model, sampler):
    assert cj.calibrate(model, sampler=sampler, simulations=100, seed=1).verdict == "agree"


@pytest.mark.parametrize(
    "name",
    ["NormalGamma"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in (
            "Gaussian",
            "MultiOutput",
            "GaussianProcess",
            "SemiConjugate",
            "Hierarchical",
            "Lasso",
        )
    ],
)
def test_built_in_variants_are_calibrated(name):
    result = cj.calibrate(getattr(cj, name)(), simulations=100, seed=1)
    assert [check.status for check in result.checks] == ["pass"] * 3


@pytest.mark.slow
def test_a_lasso_with_no_exact_posterior_has_its_sampler_calibrated():
    result = cj.calibrate(cj.Lasso(), cj.datasets.sine(), simulations=100, seed=1)
    assert (result.verdict, result.check("closed form").status) == ("agree", Status.NOT_APPLICABLE)


@pytest.mark.slow
def test_long_data_are_reduced_afresh_in_each_simulation():
    rng = np.random.default_rng(0)
    data = cj.Data(rng.normal(size=(500, 2)), rng.normal(size=500))
    assert cj.calibrate(cj.NormalGamma(), data, simulations=100, seed=1).verdict == "agree"


def test_a_slip_in_a_built_in_closed_form_is_caught(monkeypatch):
    right = gaussian.fit

    def wrong(variant, data):
        return right(variant, cj.Data(np.vstack([data.design] * 4), np.tile(data.targets, 4)))

    monkeypatch.setattr(gaussian, "fit", wrong)
    variant = cj.Gaussian(prior_precision=2, noise_precision=25)
    result = cj.calibrate(variant, simulations=100, seed=1)
    assert [check.status for check in result.checks] == ["fail", "pass", "pass"]


def test_a_saved_calibration_reads_back(model, tmp_path):
    result = closed_form(model, claim(), simulations=30)
    result.save(tmp_path)
    again = cj.load(tmp_path)
    assert again == result
    assert np.array_equal(ranks(again), ranks(result))


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        (cj.Flat(), "improper"),
        (cj.Reference(), "improper"),
        (cj.GPrior(), "improper"),
        (cj.NormalGamma(flat_intercept=True), "improper"),
        (cj.EmpiricalBayes(), "chosen from each data set"),
        ("gaussian", "Calibrate a variant"),
    ],
)
def test_variants_without_one_proper_prior_are_refused(variant, message):
    with pytest.raises(cj.InputError, match=message):
        cj.calibrate(variant)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to calibrate"),
        ({"claim": {"mu": stats.norm()}}, "must be a function"),
        ({"claim": lambda y: {"nu": stats.norm()}}, "'nu'"),
        ({"claim": lambda y: lambda mu: -(mu**2)}, "log density is not enough"),
        ({"claim": lambda: {}}, "TypeError"),
        ({"claim": claim(), "simulations": 0}, "whole number"),
        ({"claim": claim(), "simulations": 10**9}, "over the limit"),
        ({"sampler": "stan"}, "no sampler"),
    ],
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises(cj.InputError, match=message):
        cj.calibrate(model, mcmc=False, **options)


def test_models_that_cannot_be_simulated_are_refused():
    with pm.Model() as flat:
        pm.Normal("y", pm.Flat("mu"), observed=1.0)
    with normal_mean() as tilted:
        pm.Potential("tilt", tilted["mu"])
    with pm.Model() as lagged:
        series = pm.Data("series", np.arange(5.0))
        pm.Normal("y", pm.Normal("mu") * series[:-1], observed=series[1:])
    for model, message in ((flat, "improper"), (tilted, "'tilt'"), (lagged, "also an input")):
        with pytest.raises(cj.InputError, match=message):
            cj.calibrate(model)


def test_observations_may_lend_their_shape():
    with pm.Model() as model:
        y = pm.Data("data", np.zeros(4))
        pm.Normal("y", pm.Normal("mu"), observed=y, shape=y.shape)
    assert closed_form(model, claim(), simulations=100).verdict == "agree"


def test_a_prior_so_vague_that_the_noise_is_rounded_away_is_inconclusive():
    variant = cj.Gaussian(prior_precision=1e-30, noise_precision=25.0)
    result = cj.calibrate(variant, mcmc=False, simulations=200, seed=0)
    assert result.verdict == "inconclusive"
    assert "lost to rounding" in result.diagnosis


@pytest.mark.parametrize(("stale", "verdict"), [(True, "disagree"), (False, "agree")])
def test_a_stale_value_shows_in_the_terms_of_the_log_joint(stale, verdict):
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu"), 1, shape=6)
        pm.Normal("y", theta, 2, observed=np.zeros(6))

    def sampler(rng, draws, y):
        mu, theta, kept = np.zeros(4), np.zeros((4, 6)), []
        for _ in range(50 + 3 * draws):
            before, theta = theta, rng.normal((mu[:, None] + y / 4) / 1.25, 1.25**-0.5)
            mu = rng.normal((before if stale else theta).sum(axis=1) / 7, 7**-0.5)
            kept.append((mu, theta))
        mus, thetas = zip(*kept[50::3], strict=True)
        return {"mu": np.swapaxes(mus, 0, 1), "theta": np.swapaxes(thetas, 0, 1)}

    result = cj.calibrate(model, sampler=sampler, simulations=100, seed=1)
    assert result.verdict == verdict
    assert ("stale value" in result.diagnosis) == stale
