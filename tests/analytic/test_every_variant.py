"""What must hold of any exact posterior, against densities written out independently."""

import pickle

import numpy as np
import pytest
from analytic_support import CASES, log_joint
from numpy.testing import assert_allclose
from scipy import integrate, stats

import conjugant as cj
from conjugant.catalogue import VARIANTS

DRAWS = 20_000
Z = 5.5
"""Over the few thousand z values here, a chance excess has a probability near 1e-4."""


@pytest.fixture(params=CASES, scope="module")
def case(request):
    variant, data = CASES[request.param]
    return cj.fit(variant, data), data


def each_point(points):
    return [dict(zip(points, values, strict=True)) for values in zip(*points.values(), strict=True)]


def assert_mean_is(samples, expected):
    error = samples.std(axis=0) / np.sqrt(len(samples))
    assert (np.abs(samples.mean(axis=0) - expected) <= Z * error + 1e-12).all()


def assert_moments(draws, mean, cov):
    deviations = draws.reshape(len(draws), -1) - mean.ravel()
    assert_mean_is(deviations, 0)
    assert_mean_is(deviations[:, :, None] * deviations[:, None, :], cov)


def assert_follows(draws, distribution):
    for level in (0.02, 0.4, 0.9):
        quantile = distribution.ppf(level)
        assert_allclose(distribution.cdf(quantile), level, rtol=1e-9)
        assert_allclose(distribution.sf(quantile), 1 - level, rtol=1e-9)
        assert_mean_is(draws < quantile, level)
    assert_mean_is(draws, distribution.mean())
    assert_mean_is((draws - distribution.mean()) ** 2, distribution.var())


def test_the_cases_cover_the_catalogue():
    """An average has no joint density, so it is tested in a file of its own."""
    assert {variant.name for variant, _ in CASES.values()} == set(VARIANTS) - {"model-average"}


def test_joint_over_posterior_is_the_evidence(case):
    fit, data = case
    points = fit.posterior.rvs(12, 0)
    first = fit.posterior.variables[0]
    points[first][6:] *= -3
    joint = [log_joint(fit.model_settings, data, point) for point in each_point(points)]
    assert_allclose(joint, fit.posterior.logpdf(points) + fit.log_evidence, rtol=1e-12, atol=1e-10)


def test_draws_have_the_density(case):
    """E[(x - c) . grad ln p] is minus the dimension, and it fails for a wrong location or scale."""
    fit, _ = case
    points = fit.posterior.rvs(DRAWS, 1)
    for name, values in points.items():
        centre = fit.mean if name in "wf" else 0
        up, down = ({**points, name: centre + (values - centre) * (1 + h)} for h in (1e-5, -1e-5))
        slope = (fit.posterior.logpdf(up) - fit.posterior.logpdf(down)) / 2e-5
        matrix = name == "noise_precision" and values.ndim == 3
        assert_mean_is(
            slope, -((values[0].size + len(values[0])) / 2 if matrix else values[0].size)
        )


def test_moments_marginals_and_scores_fit_the_draws(case):
    fit, _ = case
    points = fit.posterior.rvs(DRAWS, 2)
    assert_moments(points[fit.posterior.variables[0]], fit.mean, fit.cov)
    assert_allclose(fit.sd.ravel() ** 2, np.diag(fit.cov), rtol=1e-10)
    for name, draws in points.items():
        if name == "noise_precision" and draws.ndim == 3:
            draws = np.diagonal(draws, axis1=1, axis2=2)
        assert_follows(draws, fit.posterior.marginal(name))
    scores = fit.posterior.scores(points)
    assert_moments(scores, np.zeros(scores.shape[1]), np.eye(scores.shape[1]))
    assert stats.kstest(scores.ravel(), "norm").pvalue > 1e-5


def test_a_pair_integrates_to_its_marginal(case):
    fit, _ = case
    if fit.mean.size == 1:
        return assert_allclose(fit.cov, fit.sd[:, None] ** 2)
    pair, centre, sd = fit.posterior.pair(1, 0), fit.mean.ravel(), fit.sd.ravel()
    assert_allclose(pair.cov(), fit.cov[1::-1, 1::-1], rtol=1e-9, atol=1e-13)
    at = fit.mean + fit.sd / 2

    def density(z):
        rows = np.stack(np.broadcast_arrays(at.ravel()[1], z * sd[0]), axis=-1)
        return sd[0] * np.exp(pair.logpdf(rows))

    cuts = np.r_[-np.inf, np.sort([0, centre[0] / sd[0]]), np.inf]
    total = integrate.tanhsinh(density, cuts[:-1], cuts[1:], rtol=1e-10).integral.sum()
    marginal = fit.posterior.marginal(fit.posterior.variables[0])
    return assert_allclose(total, marginal.pdf(at).ravel()[1], rtol=1e-8)


def test_the_mode_is_a_maximum(case):
    fit, data = case
    top = log_joint(fit.model_settings, data, fit.mode)
    for draw in each_point(fit.posterior.rvs(4, 3)):
        for step in (1, 1e-4, -1e-4):
            near = {name: at + step * (draw[name] - at) for name, at in fit.mode.items()}
            assert log_joint(fit.model_settings, data, near) < top


@pytest.mark.parametrize("noise", [True, False])
def test_pointwise_and_joint_predictives_agree(case, noise):
    fit, data = case
    rows = data.design[:2] * 1.5 + 0.25
    each, joint = fit.predict(rows, noise=noise), fit.predict(rows, noise=noise, joint=True)
    draws = joint.rvs(DRAWS, 4)
    assert_moments(draws, joint.mean(), joint.cov())
    assert_follows(draws.reshape(DRAWS, *each.mean().shape), each)
    assert_follows(each.rvs(DRAWS, 5), each)
    at, step = each.mean() + each.std(), 1e-5 * each.std()
    assert_allclose((each.cdf(at + step) - each.cdf(at - step)) / step / 2, each.pdf(at), rtol=1e-7)


@pytest.mark.parametrize("name", [name for name in CASES if "g-prior" not in name])
def test_leave_one_out_is_the_prediction_of_a_refit(name):
    variant, data = CASES[name]
    fit = cj.fit(variant, data)
    for row in (0, data.rows - 1)[name.startswith("autoregressive") :]:  # It predicts forwards.
        rest = cj.fit(fit.model_settings, data.take(np.delete(np.arange(data.rows), row)))
        values = [fit.loo()[row], fit.loo(data.take([row]))[0]]
        if name != "lasso-orthogonal":
            predicted = rest.predict(data.design[[row]], joint=True).logpdf(
                data.targets[row].ravel()
            )
            assert_allclose(predicted, fit.log_evidence - rest.log_evidence, atol=1e-10)
            assert_allclose(values, predicted.item(), atol=1e-10)
        else:
            w = fit.posterior.rvs(DRAWS, 6)["w"]
            likelihood = stats.norm.pdf(data.targets[row], w @ data.design[row], 0.5**0.5)
            assert_mean_is(1 / likelihood[:, None], np.exp(-np.array(values)))


@pytest.mark.parametrize("name", ["g-prior", "g-prior-plain"])
def test_the_g_prior_leaves_rows_out_under_the_full_prior(name):
    variant, data = CASES[name]
    fit = cj.fit(variant, data)
    centred = data.design - data.design.mean(axis=0) * (data.intercept is not None)
    held = cj.NormalGamma(
        prior_precision=centred.T @ centred / fit.variant.g, shape=1e-30, rate=1e-30
    )
    assert_allclose(fit.loo(), cj.fit(held, data).loo(), atol=1e-10)


@pytest.mark.parametrize("name", ["gaussian", "reference", "multi-output", "gp", "hierarchical"])
def test_the_joint_predictive_is_an_evidence_ratio(name):
    variant, data = CASES[name]
    head, tail = data.take(slice(-3)), data.take(slice(-3, None))
    early = cj.fit(variant, head)
    predicted = early.predict(tail.design, joint=True).logpdf(tail.targets.ravel())
    assert_allclose(predicted, early.update(tail).log_evidence - early.log_evidence, atol=1e-10)


@pytest.mark.parametrize("name", ["semi-conjugate", "hierarchical"])
def test_the_joint_predictive_of_more_rows_than_weights_is_an_evidence_ratio(name):
    variant, data = CASES[name]
    fit = cj.fit(variant, data)
    predicted = fit.predict(data.design, joint=True).logpdf(data.targets)
    assert data.rows > data.weights
    assert_allclose(predicted, fit.update(data).log_evidence - fit.log_evidence, atol=1e-9)


def test_repr_shows_each_weight_or_a_processes_settings(case):
    fit, _ = case
    if isinstance(fit.variant, cj.GaussianProcess):
        assert "lengthscale     2\n" in repr(fit)
        assert "f0" not in repr(fit)
        return
    assert f"{fit.names[-1]} " in repr(fit)
    assert f"{fit.mean.ravel()[-1]:.6g}" in repr(fit)


def test_a_used_fit_and_its_predictive_can_be_pickled(case):
    fit, data = case
    predictive = fit.predict(data.design[:2])
    marginals = [fit.posterior.marginal(name) for name in fit.posterior.variables]
    intervals = [each.interval() for each in (predictive, *marginals)]
    fit_copy, predictive_copy = pickle.loads(pickle.dumps((fit, predictive)))
    assert_allclose(fit_copy.predict(data.design[:2]).interval(), intervals[0], rtol=1e-12)
    assert_allclose(predictive_copy.interval(), intervals[0], rtol=1e-12)


def test_a_predictive_outlives_changes_to_its_rows(case):
    fit, data = case
    rows = data.design[:2].copy()
    each, joint = fit.predict(rows), fit.predict(rows, joint=True)
    rows *= 2
    assert_allclose(each.interval(), fit.predict(data.design[:2]).interval())
    assert_allclose(joint.mean(), each.mean().ravel())
