"""The variants' models against SciPy's densities. No closed form takes part."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampling_support import assert_standard_normal
from scipy import stats

import conjugant as cj
from conjugant.catalogue import VARIANTS, side, variant_model
from conjugant.core.draws import Request
from conjugant.models.likelihood import Likelihood
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.graphs import natural_log_joint
from conjugant.models.pymc.interpreter import interpreted

RNG = np.random.default_rng(0)
X, T = np.c_[np.ones(7), RNG.normal(size=(7, 2))], RNG.normal(size=(7, 2))
DATA = cj.Data(X, T[:, 0])
W, NOISE, PRIOR = RNG.normal(size=3), 1.7, 0.6
MEAN = np.array([0.5, -1.0, 0.2])
MATRIX = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.3], [0.0, -0.3, 3.0]])
COV, CENTRED = np.linalg.inv(MATRIX), X[:, 1:] - X[:, 1:].mean(axis=0)
GAUSSIAN, GAMMA = {"prior_mean": MEAN, "prior_precision": MATRIX}, {"shape": 2.5, "rate": 1.5}
LOG_GAMMA = stats.gamma.logpdf(NOISE, 2.5, scale=1 / 1.5)
ROWS = stats.norm.logpdf(T[:, 0], X @ W, NOISE**-0.5)
normal = stats.multivariate_normal.logpdf
# The terms are of order 10, and each side rounds some hundreds of times.
ROUNDING = 1e-11

PRIORS = [
    (cj.Flat(noise_precision=NOISE), 0),
    (cj.Gaussian(**GAUSSIAN, noise_precision=NOISE), normal(W, MEAN, COV)),
    (
        cj.Gaussian(prior_precision=[0, 4, 9], noise_precision=NOISE),
        stats.norm.logpdf(W[1:], 0, [1 / 2, 1 / 3]).sum(),
    ),
    (cj.NormalGamma(**GAUSSIAN, **GAMMA), LOG_GAMMA + normal(W, MEAN, COV / NOISE)),
    (cj.Reference(), -np.log(NOISE)),
    (cj.Reference(flat_on="sigma"), np.log(NOISE**-1.5 / 2)),
    (
        cj.GPrior(g=3.0),
        normal(W[1:], cov=3 * np.linalg.inv(CENTRED.T @ CENTRED) / NOISE) - np.log(NOISE),
    ),
    (cj.SemiConjugate(**GAUSSIAN, **GAMMA), LOG_GAMMA + normal(W, MEAN, COV)),
    (
        cj.Hierarchical(hyper_shape=3.0, hyper_rate=4.0, **GAMMA),
        LOG_GAMMA + stats.gamma.logpdf(PRIOR, 3, scale=1 / 4) + normal(W, cov=np.eye(3) / PRIOR),
    ),
    (cj.Lasso(prior_rate=4.0, noise_precision=NOISE), stats.laplace.logpdf(W, 0, 1 / 4).sum()),
    (
        cj.Lasso(prior_rate=[0, 4, 5], noise_precision=NOISE),
        stats.laplace.logpdf(W[1:], 0, [1 / 4, 1 / 5]).sum(),
    ),
]


def built(variant, data=DATA):
    return side("models", type(variant)).model(variant, data)


def log_joint(model, **values):
    return PyMCModel(model).logp({name: np.asarray(v) for name, v in values.items()})


@pytest.mark.parametrize(("variant", "prior"), PRIORS, ids=[v.name for v, _ in PRIORS])
def test_the_log_joint_is_the_prior_times_the_rows(variant, prior):
    found = log_joint(built(variant), w=W, noise_precision=NOISE, prior_precision=PRIOR)
    assert found == pytest.approx(prior + ROWS.sum(), abs=ROUNDING)


@pytest.mark.parametrize("dof", [4, 4.7, 1.2])
def test_the_wishart_keeps_fractional_degrees_of_freedom(dof):
    scale, precision, w = MATRIX[:2, :2], MATRIX[1:, 1:], np.c_[W, W[::-1]]
    variant = cj.MultiOutput(**GAUSSIAN, dof=dof, scale=scale)
    cov = np.linalg.inv(precision)
    expected = (
        stats.wishart.logpdf(precision, dof, np.linalg.inv(scale))
        + stats.matrix_normal.logpdf(w, np.c_[MEAN, MEAN], COV, cov)
        + normal(T - X @ w, cov=cov).sum()
    )
    found = log_joint(built(variant, cj.Data(X, T)), w=w, noise_precision=precision)
    assert found == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("smoothness", [0.5, 1.5, 2.5, np.inf])
def test_the_gaussian_process_has_no_jitter_even_far_from_zero(smoothness):
    from sklearn.gaussian_process.kernels import Matern

    settings = {"lengthscale": 2.0, "variance": 3.0}
    kernel = cj.kernels.SquaredExponential(**settings)
    if smoothness < np.inf:
        kernel = cj.kernels.Matern(**settings, smoothness=smoothness)
    x = np.array([[0.0], [0.5], [0.5], [2], [3], [7], [8]])
    variant = cj.GaussianProcess(kernel=kernel, prior_mean=0.3, noise_precision=NOISE)
    model = built(variant, cj.Data(x + 2**30, T[:, 0]))
    cov = 3 * Matern(2.0, nu=smoothness)(x) + np.eye(7) / NOISE
    found = interpreted([], natural_log_joint(model)[0])()
    assert found == pytest.approx(normal(T[:, 0] - 0.3, cov=cov), abs=ROUNDING)


def test_a_value_outside_the_support_has_no_density():
    model = built(cj.NormalGamma(**GAUSSIAN, **GAMMA))
    assert log_joint(model, w=W, noise_precision=-1.0) == -np.inf


def test_predictions_at_other_rows_follow_the_likelihood():
    likelihood = Likelihood(built(cj.Reference()))
    points = {"w": np.tile(W, (5000, 1)), "noise_precision": np.full(5000, NOISE)}
    latent, noisy = likelihood.predict(X[:2], points, seed=0)
    np.testing.assert_allclose(latent[0], X[:2] @ W)
    assert stats.kstest(((noisy - latent) * NOISE**0.5).ravel(), "norm").pvalue > 1e-3
    np.testing.assert_allclose(likelihood.log_likelihood(X[:2], T[:2, 0], points)[0], ROWS[:2])


def regression(rows, weights, outputs=1, seed=0):
    rng = np.random.default_rng(seed)
    design = np.c_[rng.normal(size=(rows, weights - 1)), np.ones(rows)]
    return cj.Data(design, rng.normal(size=(rows, outputs)) + design[:, :1])


def mode_of(fit):
    """Or for an average, which has none, a point in its full model."""
    if fit.variant.name != "model-average":
        return fit.mode
    return {"included": np.ones(fit.columns - 1, int), "noise_precision": 1.0, "slab": fit.mean}


def at_mode(model, fit):
    graph, inputs = natural_log_joint(model)
    return interpreted(inputs.values(), graph)(*(mode_of(fit)[name] for name in inputs))


@pytest.mark.parametrize("name", VARIANTS)
def test_the_source_in_a_report_runs_alone_and_builds_the_models_that_are_used(name):
    variant, data, scope = VARIANTS[name](), regression(101, 2, 1 + (name == "multi-output")), {}
    fit = cj.fit(variant, data)
    ours = variant_model(variant, fit, data)
    exec(ours.source, scope)
    assert at_mode(scope["model"](ours.settings, data), fit) == at_mode(ours.pymc, fit) > -np.inf
    if name == "gp":
        assert "f" in scope["non_centred"](ours.settings, data, [0], data.design[:0]).named_vars
    else:
        reduced = scope["model"](ours.settings, data, scope["observe_factor"])
        assert at_mode(reduced, fit) == at_mode(ours.reduced, fit)


@pytest.mark.parametrize("name", sorted(set(VARIANTS) - {"gp"}))
@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(101, 400), st.integers(2, 6), st.integers(0, 99))
def test_the_reduced_model_has_the_same_normalised_log_joint(name, rows, weights, seed):
    variant, data = VARIANTS[name](), regression(rows, weights, 1 + (name == "multi-output"), seed)
    fit = cj.fit(variant, data)
    ours = variant_model(variant, fit, data)
    point = {k: np.asarray(v) * (1 if k == "included" else 1.3) for k, v in mode_of(fit).items()}
    # Up to 800 terms of order one.
    expected = pytest.approx(log_joint(ours.pymc, **point), abs=100 * ROUNDING)
    assert log_joint(ours.reduced, **point) == expected


@pytest.mark.parametrize(
    "variant",
    [
        cj.Gaussian(prior_precision=MATRIX, noise_precision=NOISE, flat_intercept=True),
        cj.Lasso(prior_rate=4.0, noise_precision=NOISE, flat_intercept=True),
    ],
)
def test_given_settings_are_never_taken_from_the_fit(variant):
    wrong = cj.fit(type(variant)(noise_precision=9.0), DATA)
    prior = normal(W[1:], cov=np.linalg.inv(MATRIX[1:, 1:]))
    if variant.name == "lasso":
        prior = stats.laplace.logpdf(W[1:], 0, 1 / 4).sum()
    found = log_joint(variant_model(variant, wrong, DATA).pymc, w=W)
    assert found == pytest.approx(prior + ROWS.sum(), abs=ROUNDING)


def test_empirical_bayes_takes_only_its_two_precisions_from_the_fit():
    variant = cj.EmpiricalBayes(standardise=True, flat_intercept=True)
    fit = SimpleNamespace(variant=variant, prior_precision=PRIOR, noise_precision=NOISE)
    prior = stats.norm.logpdf(W[1:], 0, PRIOR**-0.5 / X[:, 1:].std(axis=0)).sum()
    found = log_joint(variant_model(variant, fit, DATA).pymc, w=W)
    assert found == pytest.approx(prior + ROWS.sum(), abs=ROUNDING)


@pytest.mark.parametrize("columns", [1, 45])
def test_latent_draws_follow_scikit_learns_gaussian_process(columns):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    rng, length = np.random.default_rng(0), columns**0.5
    inputs, targets = rng.normal(size=(63, columns)), rng.normal(size=60)
    kernel = cj.kernels.SquaredExponential(lengthscale=length, variance=1.0)
    variant = cj.GaussianProcess(kernel=kernel, prior_mean=0.0, noise_precision=4.0)
    data = cj.Data(inputs[:60], targets)
    sampler = variant_model(variant, cj.fit(variant, data), data).latent_sampler(
        [7, 2], inputs[60:]
    )
    draws = sampler(Request(2000, 2, None, 0)).values["f"]
    peer = GaussianProcessRegressor(kernels.RBF(length), alpha=0.25, optimizer=None)
    mean, sd = peer.fit(inputs[:60], targets).predict(inputs[[7, 2, 60, 61, 62]], return_std=True)
    assert_standard_normal((draws - mean) / sd)
