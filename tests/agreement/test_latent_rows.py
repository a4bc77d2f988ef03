"""A Gaussian process judged by other samplers' draws of its latent values."""

import numpy as np
import pymc as pm
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import conjugant as cj
from conjugant.core.records import CHECKS

DATA = cj.datasets.sine("t ~ 0 + x")
KERNEL = cj.kernels.SquaredExponential(lengthscale=0.2, variance=0.5)
VARIANT = cj.GaussianProcess(kernel=KERNEL, prior_mean=0.3, noise_precision=25.0)


def outside_draws(jitter=0.0, noise_variance=1 / 25):
    peer = GaussianProcessRegressor(0.5 * RBF(0.2), alpha=noise_variance, optimizer=None)
    mean, cov = peer.fit(DATA.design, DATA.targets - 0.3).predict(DATA.design, return_cov=True)
    cov += jitter * np.eye(DATA.rows)
    return np.random.default_rng(0).multivariate_normal(mean + 0.3, cov, 8000, method="eigh")


def judge(draws):
    return cj.compare(
        VARIANT, DATA, against={"g": draws}, names={"f": "g"}, kind="independent", seed=0
    )


@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_right_draws_pass_every_check_with_or_without_a_jitter(jitter):
    result = judge(outside_draws(jitter))
    assert {name: result.check(name).status for name in CHECKS} == dict.fromkeys(CHECKS, "pass")
    assert result.draws["posterior"]["f"].shape == (1, 8000, DATA.rows)


def test_draws_for_another_noise_are_too_wide():
    result = judge(outside_draws(noise_variance=2 / 25))
    assert result.verdict == "disagree"
    assert (result.findings[0].side, result.findings[0].aspect) == ("sampler", "scale")


def test_draws_that_are_right_only_row_by_row_disagree():
    result = judge(np.random.default_rng(1).permuted(outside_draws(), axis=0))
    assert (result.verdict, result.findings[0].aspect) == ("disagree", "correlation")


def test_a_fault_in_a_row_that_is_never_left_out_shows():
    draws = outside_draws()
    draws[:, 2] += 0.3 * draws[:, 2].std()
    assert judge(draws).findings[0].variable == "f[row 3]"


def test_a_draw_that_is_no_number_is_inconclusive():
    draws = outside_draws()
    draws[5, 5] = np.nan
    assert judge(draws).verdict == "inconclusive"


def test_the_replay_line_keeps_the_names_and_the_kind():
    draws = outside_draws()
    result = judge(draws)
    scope = {"cj": cj, "data": DATA, "against": {"g": draws}}
    assert eval(result.provenance.command, scope) == result


@pytest.mark.parametrize(("rows", "options"), [(501, {"sampler": "nutpie"}), (3001, {})])
def test_too_many_rows_are_refused_before_any_fit(rows, options, monkeypatch):
    monkeypatch.setattr("conjugant.catalogue.fit", lambda *_: pytest.fail("It was fitted."))
    x = np.linspace(0, 1, rows)
    with pytest.raises(cj.InputError, match=f"{rows:,} .* over the limit"):
        cj.compare(VARIANT, cj.Data(x[:, None], x), **options)


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "verdict"), [("nutpie", "agree"), ("advi", "disagree")])
def test_a_named_sampler_is_judged_by_its_latent_values(sampler, verdict):
    assert cj.compare(VARIANT, DATA, sampler=sampler, seed=0).verdict == verdict


@pytest.mark.slow
def test_pymcs_own_latent_process_agrees():
    with pm.Model():
        covariance = 0.5 * pm.gp.cov.ExpQuad(1, ls=0.2)
        process = pm.gp.Latent(mean_func=pm.gp.mean.Constant(0.3), cov_func=covariance)
        pm.Normal("t", process.prior("f", DATA.design), tau=25.0, observed=DATA.targets)
        tree = pm.sample(2000, chains=4, random_seed=0, target_accept=0.95, quiet=True)
    assert cj.compare(VARIANT, DATA, against=tree, seed=0).verdict == "agree"
