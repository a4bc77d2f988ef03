"""Each check fails when its side is made wrong, and the others say what they should."""

from dataclasses import replace

import numpy as np
import pytest
from agreement_support import exact_checks, variants
from power import ERRORS, altered_draws, planted
from scipy import stats

import conjugant as cj
from conjugant import catalogue
from conjugant.catalogue import VARIANTS, side
from conjugant.models import variant_model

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

    def noisy(self, *args, **options):
        """The fit's own method, which is to call the replaced ones."""
        return type(self._fit).noisy(self, *args, **options)


@pytest.fixture
def compare_with(monkeypatch):
    def compare(fit, data, **options):
        monkeypatch.setattr(catalogue, "fit", lambda variant, data: fit)
        return cj.compare(fit.variant, data, seed=0, **options)

    return compare


@pytest.mark.parametrize("name", variants("gaussian", "normal-gamma"))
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
    assert "The posterior is right. The log evidence should be" in result.diagnosis


def test_the_marginal_mode_given_as_the_joint_one_fails_the_mode_alone(data, compare_with):
    fit = cj.fit(cj.NormalGamma(), data)
    noise = fit.posterior.marginal("noise_precision")
    marginal = noise.mean() - noise.var() / noise.mean()
    wrong = Altered(fit, mode={**fit.mode, "noise_precision": marginal})
    assert failed(compare_with(wrong, data)) == {"mode"}


@pytest.mark.slow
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
    assert "noisy" in result.findings[0].variable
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
    variant = cj.EmpiricalBayes(flat_intercept=False, standardise=False)
    best = cj.fit(variant, data).model_settings
    near = replace(best, noise_precision=best.noise_precision * 1.01)
    wrong = Altered(cj.fit(near, data), variant=variant, prior_precision=near.prior_precision[0])
    assert failed(compare_with(wrong, data)) == {"evidence maximum"}


def test_a_wrong_model_fails_the_identity(data, monkeypatch):
    models = side("models", cj.Gaussian)
    model = models.model
    variance_for_precision = replace(GAUSSIAN, prior_precision=0.5)
    monkeypatch.setattr(models, "model", lambda _, data: model(variance_for_precision, data))
    result = exact_checks(GAUSSIAN, data)
    assert result.check("identity").status == "fail"
    assert "The covariance of w" in result.diagnosis


@pytest.mark.slow
def test_a_wrong_reduced_likelihood_is_inconclusive_and_blames_no_formula(monkeypatch):
    def observe(data, *rest):
        return honest(cj.Data(data.design, data.targets * 1.001), *rest)

    honest, data = variant_model.observe_factor, cj.datasets.sine("t ~ x", rows=500)
    monkeypatch.setattr(variant_model, "observe_factor", observe)
    result = cj.compare(GAUSSIAN, data, seed=0)
    assert result.verdict == "inconclusive"
    assert result.check("reduced likelihood").status == "inconclusive"
    assert not result.findings


def widened(exact, by):
    def rvs(size=None, random_state=None):
        return exact.mean() + by * (exact.rvs(size, random_state) - exact.mean())

    return Altered(exact, rvs=rvs)


def with_posterior(fit, **changes):
    return {"posterior": Altered(fit.posterior, **changes)}


def with_joint(fit, change, kinds=(False, True)):
    def jointly(design, noise):
        right = fit.jointly(design, noise=noise)
        return change(right) if noise in kinds else right

    return {"jointly": jointly}


def with_pointwise(fit, change):
    return {"pointwise": lambda design, noise: change(fit.pointwise(design, noise=noise))}


def wide_draws(fit, by):
    def rvs(size, random_state=None):
        drawn = fit.posterior.rvs(size, random_state)
        return drawn | {"w": fit.mean + by * (drawn["w"] - fit.mean)}

    return with_posterior(fit, rvs=rvs)


def shifted_density(right):
    return Altered(right, logpdf=lambda x: right.logpdf(x) + 0.3)


PUBLIC = {
    "mean": lambda fit: {"mean": fit.mean + 1e-3 * fit.sd},
    "sd": lambda fit: {"sd": fit.sd * 1.001},
    "cov": lambda fit: {"cov": np.diag(np.diag(fit.cov))},
    "rvs": lambda fit: wide_draws(fit, 1.1),
    "pair": lambda fit: with_posterior(fit, pair=lambda i, j: fit.posterior.pair(j, i)),
    "joint cov": lambda fit: with_joint(
        fit, lambda right: Altered(right, cov=lambda: np.diag(np.diag(right.cov())))
    ),
    "joint rvs": lambda fit: with_joint(fit, lambda right: widened(right, 1.4)),
    "latent joint density": lambda fit: with_joint(fit, shifted_density, [False]),
    "noisy joint density": lambda fit: with_joint(fit, shifted_density, [True]),
    "predictive rvs": lambda fit: with_pointwise(fit, lambda right: widened(right, 2)),
    "interval": lambda fit: with_pointwise(
        fit, lambda right: Altered(right, interval=lambda level: right.interval(level**2))
    ),
    "update": lambda fit: {"update": lambda more: fit.update(more).update(more)},
    "merge": lambda fit: {"merge": lambda other: fit},
}


@pytest.mark.parametrize("member", PUBLIC)
@pytest.mark.parametrize(
    "variant",
    [
        cj.NormalGamma(),
        *(pytest.param(v(), marks=pytest.mark.slow) for v in (cj.Hierarchical, cj.MultiOutput)),
    ],
    ids=lambda variant: variant.name,
)
def test_everything_public_on_a_fit_is_in_the_verdict(variant, member, data, monkeypatch):
    data = cj.datasets.two_outputs() if isinstance(variant, cj.MultiOutput) else data
    fit = cj.fit(variant, data)
    monkeypatch.setattr(catalogue, "fit", lambda *_: Altered(fit, **PUBLIC[member](fit)))
    assert exact_checks(variant, data).verdict == "disagree"


def test_a_joint_predictive_density_is_checked_against_pymc_too(data, compare_with):
    """The g-prior's update changes its prior, so only the draws can see this."""
    fit = cj.fit(cj.GPrior(), data)
    result = compare_with(Altered(fit, **with_joint(fit, shifted_density, [True])), data)
    assert failed(result) == {"predictive"}


def test_a_slip_in_a_fit_gets_the_cause_that_verify_gives(data, monkeypatch):
    variant = cj.NormalGamma(prior_precision=0.5, shape=3.0, rate=0.2)
    model, wrong = cj.pymc_model(variant, data), cj.fit(replace(variant, shape=4.0), data)
    mine = cj.verify(model, wrong.posterior, mcmc=False, seed=0)
    monkeypatch.setattr(catalogue, "fit", lambda *_: wrong)
    cause = "The shape of noise_precision should be 15.5, not 16.5: too large by 1"
    assert mine.diagnosis.startswith(cause)
    assert exact_checks(variant, data).diagnosis.startswith(cause)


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


@pytest.mark.slow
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


def test_chains_that_do_not_mix_are_inconclusive_however_far_off(data):
    def apart(draws):
        return replace(draws, values={"w": draws.values["w"] + np.arange(4.0)[:, None, None]})

    with altered_draws(apart):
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
