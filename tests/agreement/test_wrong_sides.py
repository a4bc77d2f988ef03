"""Each check fails when its side is made wrong, and the others say what they should."""

from dataclasses import replace

import numpy as np
import pytest
from power import ERRORS, planted
from scipy import stats

import conjugant as cj
from conjugant import catalogue
from conjugant.catalogue import VARIANTS, side
from conjugant.models.fast import sampling

GAUSSIAN = cj.Gaussian(prior_precision=2.0, noise_precision=25.0)


@pytest.fixture(scope="module")
def data():
    return cj.datasets.sine("t ~ x")


def failed(result):
    return {check.name for check in result.checks if check.status == "fail"}


class Altered:
    """A fit with some attributes replaced."""

    def __init__(self, fit, **changes):
        self.__dict__.update(changes, _fit=fit)

    def __getattr__(self, name):
        return getattr(self._fit, name)


@pytest.fixture
def compare_with(monkeypatch):
    def compare(fit, data, **options):
        monkeypatch.setattr(catalogue, "fit", lambda variant, data: fit)
        return cj.compare(fit.variant, data, seed=0, **options)

    return compare


@pytest.mark.parametrize("name", VARIANTS)
def test_the_identity_catches_one_part_in_a_million(name, compare_with):
    """The closed form is right for targets that are 1.000001 times the model's."""
    data = cj.datasets.two_outputs() if name == "multi-output" else cj.datasets.sine("t ~ x")
    right = cj.fit(VARIANTS[name](), data)
    wrong = cj.fit(right.variant, cj.Data(data.design, data.targets * (1 + 1e-6)))
    wrong = Altered(wrong, model_settings=right.model_settings, loo=right.loo)
    result = compare_with(wrong, data, draws=500)
    assert result.verdict == "disagree"
    assert result.check("identity").status == "fail"


def test_the_identity_catches_what_it_says_it_would(data, compare_with):
    error = cj.compare(GAUSSIAN, data, seed=0, draws=500).sensitivity.identity
    scaled = cj.Gaussian(prior_precision=2 * (1 + error), noise_precision=25 * (1 + error))
    wrong = Altered(cj.fit(GAUSSIAN, data), posterior=cj.fit(scaled, data).posterior)
    assert failed(compare_with(wrong, data, draws=500)) == {"identity"}


def test_a_wrong_evidence_fails_the_identity_alone(data, compare_with):
    fit = cj.fit(GAUSSIAN, data)
    result = compare_with(Altered(fit, log_evidence=fit.log_evidence + 1e-7), data)
    assert failed(result) == {"identity"}
    assert "right form" in result.diagnosis


def test_the_marginal_mode_given_as_the_joint_one_fails_the_mode_alone(data, compare_with):
    fit = cj.fit(cj.NormalGamma(), data)
    noise = fit.posterior.marginal("noise_precision")
    marginal = noise.mean() - noise.var() / noise.mean()
    wrong = Altered(fit, mode={**fit.mode, "noise_precision": marginal})
    assert failed(compare_with(wrong, data)) == {"mode"}


def test_a_lasso_mode_that_is_not_sparse_fails_the_mode_alone(data, compare_with):
    fit = cj.fit(cj.Lasso(prior_rate=200.0, noise_precision=25.0), data)
    assert (fit.mode["w"] == 0).any()
    assert failed(compare_with(Altered(fit, mode={"w": fit.mean}), data)) == {"mode"}


def test_a_student_scale_given_as_the_sd_fails_the_posterior_alone(data, compare_with):
    fit = cj.fit(cj.Reference(), data)
    dof = data.rows - data.weights
    result = compare_with(Altered(fit, cov=fit.cov * (dof - 2) / dof), data)
    assert failed(result) == {"posterior"}
    assert "sd of w" in result.diagnosis


def test_noise_left_out_fails_the_predictive_alone(data, compare_with):
    fit = cj.fit(GAUSSIAN, data)
    wrong = Altered(fit, pointwise=lambda design, noise: fit.pointwise(design, noise=False))
    result = compare_with(wrong, data)
    assert failed(result) == {"predictive"}
    assert "predictive formula" in result.diagnosis
    assert {finding.side for finding in result.findings} == {"formula or model"}


def test_a_predictive_that_is_wrong_only_beyond_the_data_fails(data, compare_with):
    fit, x = cj.fit(GAUSSIAN, data), data.design[:, 1]

    def clipped(design, noise):
        return fit.pointwise(np.c_[design[:, 0], design[:, 1].clip(x.min(), x.max())], noise=noise)

    assert failed(compare_with(Altered(fit, pointwise=clipped), data)) == {"predictive"}


def test_leaving_nothing_out_fails_leave_one_out_alone(data, compare_with):
    fit = cj.fit(GAUSSIAN, data)
    wrong = Altered(
        fit, loo=lambda rows: fit.pointwise(rows.design, noise=True).logpdf(rows.targets)
    )
    assert failed(compare_with(wrong, data)) == {"leave-one-out"}


def test_precisions_short_of_the_evidence_maximum_fail(data, compare_with):
    best = cj.fit(cj.EmpiricalBayes(), data).model_settings
    near = replace(best, noise_precision=best.noise_precision * 1.01)
    wrong = Altered(cj.fit(near, data), variant=cj.EmpiricalBayes())
    assert failed(compare_with(wrong, data)) == {"evidence maximum"}


def test_a_wrong_literal_model_fails_the_identity(data, monkeypatch):
    models = side("models", cj.Gaussian)
    literal = models.model
    variance_for_precision = replace(GAUSSIAN, prior_precision=0.5)
    monkeypatch.setattr(models, "model", lambda _, data: literal(variance_for_precision, data))
    assert cj.compare(GAUSSIAN, data, seed=0).check("identity").status == "fail"


@pytest.mark.parametrize(
    ("shift", "stretch", "aspect"),
    [*((*e, "location") for e in ERRORS["mean"]), *((*e, "scale") for e in ERRORS["sd"])],
)
def test_draws_that_miss_by_the_promised_amount_blame_the_sampler(shift, stretch, aspect, data):
    with planted(shift, stretch):
        result = cj.compare(cj.NormalGamma(), data, seed=0)
    assert result.verdict == "disagree"
    assert result.check("identity").status == "pass"
    assert (result.findings[0].side, result.findings[0].aspect) == ("sampler", aspect)
    assert "sampler is at fault" in result.diagnosis


@pytest.mark.parametrize(("shift", "stretch"), [ERRORS["mean"][0], ERRORS["sd"][1]])
def test_correlated_lasso_weights_that_drift_together_fail(shift, stretch):
    with planted(shift, stretch, entry=2):
        result = cj.compare(cj.Lasso(), cj.datasets.sine("t ~ polynomial(x, 4)"), seed=0)
    assert failed(result) == {"posterior"}
    assert result.findings[0].aspect == ("location" if shift else "scale")


def test_draws_with_right_marginals_and_no_correlation_fail(data):
    fit = cj.fit(GAUSSIAN, data)
    apart = stats.norm(fit.mean, fit.sd).rvs((4, 2000, 2), random_state=0)
    result = cj.compare(GAUSSIAN, data, against={"w": apart}, seed=0)
    assert result.verdict == "disagree"
    assert result.findings[0].aspect == "correlation"


def test_chains_that_do_not_mix_are_inconclusive_however_far_off(data, monkeypatch):
    honest = sampling.sample

    def apart(*arguments, **options):
        draws = honest(*arguments, **options)
        return replace(draws, values={"w": draws.values["w"] + np.arange(4.0)[:, None, None]})

    monkeypatch.setattr(sampling, "sample", apart)
    result = cj.compare(GAUSSIAN, data, seed=0, draws=500)
    assert result.verdict == "inconclusive"
    assert "R-hat" in result.diagnosis
    assert not result.findings


@pytest.mark.parametrize("spoilt", [np.nan, np.inf, -1.0])
def test_draws_that_are_no_precision_never_agree(spoilt, data):
    exact = cj.fit(cj.Reference(), data).posterior.rvs(4000, 0)
    exact["noise_precision"][7] = spoilt
    chains = {name: values.reshape(4, 1000, *values.shape[1:]) for name, values in exact.items()}
    assert cj.compare(cj.Reference(), data, against=chains, seed=0).verdict == "inconclusive"


def chains_of(points):
    return {name: values.reshape(4, -1, *values.shape[1:]) for name, values in points.items()}


@pytest.mark.parametrize("wild", [1e6, -30.0])
def test_one_wild_draw_fails(wild, data):
    draws = chains_of(cj.fit(cj.Reference(), data).posterior.rvs(8000, 0))
    draws["w"][2, 0, 1] = wild
    result = cj.compare(cj.Reference(), data, against=draws, seed=0)
    assert failed(result) == {"posterior"}
    assert result.diagnosis.startswith("1 of the draws of w[x] lies far out")


def test_exact_antithetic_draws_agree(data):
    fit = cj.fit(GAUSSIAN, data)
    w = fit.posterior.rvs(4000, 0)["w"]
    draws = {"w": np.stack([w, 2 * fit.mean - w], axis=1).reshape(4, -1, 2)}
    assert cj.compare(GAUSSIAN, data, against=draws, seed=0).verdict == "agree"
