"""For every variant in the catalogue, MCMC posteriors and predictives match the formulas."""

import arviz as az
import numpy as np
import pytest
from agreement_support import variants
from problems import random_problem
from scipy import stats

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.records import CHECKS


def line(name):
    """Two weights, so that even the lasso has an exact posterior."""
    return cj.datasets.two_outputs() if name == "multi-output" else cj.datasets.manatees()


EVERY = variants("gaussian", "normal-gamma", "reference")


@pytest.fixture(scope="module", params=[p for p in EVERY if p.values != ("model-average",)])
def compared(request):
    variant, data = VARIANTS[request.param](), line(request.param)
    return cj.fit(variant, data), data, cj.compare(variant, data, seed=0)


def test_all_five_checks_pass(compared):
    _, _, result = compared
    assert {name: result.check(name).status for name in CHECKS} == dict.fromkeys(CHECKS, "pass")
    assert result.verdict == "agree"


def test_the_stated_sensitivity_is_as_promised(compared):
    sensitivity = compared[2].sensitivity
    assert sensitivity.identity < 1e-6
    assert max(sensitivity.mean, sensitivity.sd) <= 0.05


def test_arviz_alone_finds_the_exact_moments_in_the_draws(compared):
    """No Conjugant check takes part. The level is 1e-5 over all of a variant's statistics."""
    fit, data, result = compared
    posterior = result.draws["posterior"]
    if "f" in posterior:
        draws, exact = (
            posterior["f"].values[..., : data.rows],
            fit.pointwise(data.design, noise=False),
        )
        pairs = [(draws, exact.mean(), exact.std())]
    else:
        w, latent = posterior["w"].values, fit.pointwise(data.design, noise=False)
        fitted = np.einsum("nm,cdm...->cdn...", data.design, w)
        pairs = [(w, fit.mean, fit.sd), (fitted, latent.mean(), latent.std())]
    z = []
    for draws, mean, sd in pairs:
        unit = ((draws - mean) / sd).reshape(*draws.shape[:2], -1)
        z += [*(unit.mean(axis=(0, 1)) / az.mcse(unit, method="mean"))]
        z += [*((unit.std(axis=(0, 1)) - 1) / az.mcse(unit, method="sd"))]
    assert np.abs(z).max() < stats.norm.isf(1e-5 / (2 * len(z)))


def test_the_table_covers_posterior_predictive_and_leave_one_out(compared):
    table = compared[2].table
    assert set(table["check"]) == {"posterior", "predictive", "leave-one-out"}
    np.testing.assert_allclose(table["z"], (table["mcmc"] - table["exact"]) / table["mcse"])
    predicted = table[table["check"] == "predictive"]["quantity"]
    assert {label.split()[0] for label in predicted} == {"latent", "noisy", "joint"}


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_random_problems_agree(name, seed):
    variant, data = random_problem(name, np.random.default_rng([seed, *name.encode()]))
    result = cj.compare(variant, data, seed=seed)
    assert result.verdict == "agree", result


def test_what_has_no_exact_value_is_said_and_is_no_pass():
    result = cj.compare(cj.Lasso(), cj.datasets.sine("t ~ gaussian(x, 4)"), seed=0)
    assert result.verdict == "agree"
    assert result.log_evidence is None
    for name in ("predictive", "leave-one-out"):
        assert result.check(name).status == "not applicable"
        assert "no exact value" in result.check(name).summary
        assert name in result.diagnosis.split("Did not apply")[1]


def test_a_seed_reproduces_a_result_and_a_drawn_seed_is_recorded():
    data = cj.datasets.manatees()
    first, other = (cj.compare(cj.Reference(), data, draws=500) for _ in range(2))
    again = cj.compare(cj.Reference(), data, draws=500, seed=first.seed)
    assert again == first
    assert again.draws["posterior"].equals(first.draws["posterior"])
    assert other.seed != first.seed
    assert other.rows != first.rows
    replayed = eval(first.provenance.command, {"cj": cj, "data": data})
    assert replayed == first


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"draws": 0}, "draws must be a whole number"),
        ({"chains": 1.5}, "chains must be a whole number"),
        ({"draws": 10**9}, "over the limit"),
        ({"seed": -1}, "seed must be"),
        ({"sampler": "stan"}, "stan"),
        ({"sampler": "pymc", "against": {}}, "not both"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(cj.InputError, match=words):
        cj.compare(cj.Reference(), cj.datasets.manatees(), **options)


def test_an_exact_fit_has_no_reference_posterior_to_compare():
    x = np.arange(8.0)
    with pytest.raises(cj.InputError, match="fit the design exactly"):
        cj.compare(cj.Reference(), cj.read({"x": x, "t": 1 + 2 * x}, "t ~ x"))


@pytest.mark.slow
def test_smc_confirms_the_evidence_and_sees_a_wrong_one(monkeypatch):
    variant, data = (
        cj.NormalGamma(prior_precision=1.0, shape=2.0, rate=0.1),
        cj.datasets.sine("t ~ x"),
    )
    assert cj.compare(variant, data, seed=0, smc_evidence=True).check("evidence").status == "pass"
    fit = cj.fit(variant, data)
    monkeypatch.setattr(type(fit), "log_evidence", fit.log_evidence + 2)
    assert cj.compare(variant, data, seed=0, smc_evidence=True).check("evidence").status == "fail"


@pytest.mark.slow
def test_an_smc_that_cannot_run_costs_only_its_own_check():
    variant = cj.Gaussian(prior_mean=100, prior_precision=[1, 100], noise_precision=0.05)
    result = cj.compare(variant, cj.datasets.manatees(), seed=0, smc_evidence=True)
    assert (result.check("identity").status, result.verdict) == ("pass", "inconclusive")
    assert "too far from the data" in result.check("evidence").summary
