"""The derived Gibbs sampler, its source, and the mean-field updates."""

import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import mpmath
import numpy as np
import pymc as pm
import pytest
from derivation_support import MODELS, NAMES, X, counts, y
from scipy import stats

import conjugant as cj
from conjugant import claims
from conjugant.derivation import gig, runtime
from conjugant.derivation.gibbs import Gibbs
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.formulas import read_joint

LEVEL = 1e-4
"""Of each Kolmogorov-Smirnov test, on independent draws."""


@pytest.mark.parametrize(("p", "a", "b"), [(-11, 0.25, 30), (0.01, 1e-3, 1e-3), (3, 50, 1e-4)])
def test_generalised_inverse_gaussian_draws(p, a, b):
    drawn = runtime.generalised_inverse_gaussian(np.random.default_rng(0), np.full(20_000, p), a, b)
    theirs = stats.geninvgauss.rvs(p, (a * b) ** 0.5, 0, (b / a) ** 0.5, 20_000, random_state=1)
    assert stats.ks_2samp(drawn, theirs).pvalue > LEVEL


@pytest.mark.parametrize(("p", "b"), [(-11, 2.7), (0.01, 1e-3), (-1500, 27), (2, 900)])
def test_the_generalised_inverse_gaussian_against_mpmath(p, b):
    ours, scale = gig.geninvgauss(p, b), 2 * mpmath.besselk(p, b)
    assert ours.mean() == pytest.approx(float(2 * mpmath.besselk(p + 1, b) / scale), rel=1e-9)
    ends = np.log([ours.ppf(1e-20), *ours.ppf([1e-6, 0.3, 0.9]), ours.isf(1e-20)])

    def density(v):
        return mpmath.exp(p * v - b * mpmath.cosh(v)) / scale

    masses = [float(mpmath.quad(density, np.linspace(*pair, 5))) for pair in pairwise(ends)]
    np.testing.assert_allclose(np.cumsum(masses), [1e-6, 0.3, 0.9, 1], rtol=1e-8)
    np.testing.assert_allclose(ours.cdf(np.exp(ends[1:])), np.cumsum(masses), rtol=1e-8)


@pytest.mark.parametrize(("lower", "upper"), [(0, np.inf), (40, np.inf), (-np.inf, -9), (0, 1)])
def test_truncated_normal_draws(lower, upper):
    drawn = runtime.truncated_normal(np.random.default_rng(0), np.full(5000, 4.0), 2, lower, upper)
    exact = stats.truncnorm(2 * lower - 1, 2 * upper - 1, 0.5, 0.5)
    assert stats.kstest(drawn, exact.cdf).pvalue > LEVEL


def test_wishart_draws():
    scale, direction = np.array([[2, 0.7], [0.7, 1]]), np.array([1.0, -2.0])
    inverse = np.broadcast_to(np.linalg.inv(scale), (5000, 2, 2))
    drawn = runtime.wishart(np.random.default_rng(0), np.full(5000, 4.5), inverse)
    ratio = direction @ drawn @ direction / (direction @ scale @ direction)
    assert stats.kstest(ratio, stats.chi2(4.5).cdf).pvalue > LEVEL


@pytest.mark.parametrize("width", [1, 2])
def test_a_block_drawn_in_parts_is_the_whole_normal(width):
    rng = np.random.default_rng(0)
    rows = np.eye(width) * rng.uniform(2, 3, (3, 1, 1)) + 0.4
    cross, shift = rng.normal(size=(3 * width, 2)) / 2, rng.normal(size=3 * width + 2)
    whole = np.block([[runtime.linalg.block_diag(*rows), cross], [cross.T, 4 * np.eye(2)]])
    own = (rows.ravel(), shift[:-2]) if width == 1 else (rows, shift[:-2].reshape(3, 2))
    parts = *own, cross, 4 * np.eye(2), shift[-2:]
    drawn = np.array(
        [np.concatenate(runtime.normal_in_parts(rng, *parts), None) for _ in range(2000)]
    )
    white = (drawn - np.linalg.solve(whole, shift)) @ np.linalg.cholesky(whole)
    assert stats.kstest((white**2).sum(axis=1), stats.chi2(len(shift)).cdf).pvalue > LEVEL


@pytest.mark.parametrize("exact", [stats.gamma(3, scale=0.01), stats.poisson(4)])
def test_a_slice_step_keeps_its_target(exact):
    rng, whole = np.random.default_rng(0), hasattr(exact.dist, "pmf")
    starts = exact.rvs(3000, random_state=rng)

    def log_density(x):
        return x * np.log(4) - runtime.special.gammaln(x + 1) if whole else 2 * np.log(x) - 100 * x

    moved = np.array([runtime.slice_step(rng, log_density, x, 0, np.inf) for x in starts])
    levels = exact.cdf(moved) - (exact.pmf(moved) * rng.random(3000) if whole else 0)
    assert stats.kstest(levels, "uniform").pvalue > LEVEL
    assert (moved != starts).mean() > 0.5


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_slice_step_keeps_two_modes_in_any_units(unit):
    rng = np.random.default_rng(0)
    exact = stats.Mixture(
        [stats.Normal(mu=0, sigma=0.3), stats.Normal(mu=5, sigma=2)], weights=[0.4, 0.6]
    )

    def log_density(x):
        return np.logaddexp(
            np.log(0.4 / 0.3) - (x / unit / 0.3) ** 2 / 2, np.log(0.3) - (x / unit - 5) ** 2 / 8
        )

    starts = exact.sample(1000, rng=rng)
    moved = (
        np.array([runtime.slice_step(rng, log_density, x * unit, -np.inf, np.inf) for x in starts])
        / unit
    )
    assert stats.kstest(moved, exact.cdf).pvalue > LEVEL
    assert np.median(np.abs(moved - starts)) > 0.3


def test_the_source_runs_alone_and_an_intercept_mixes_with_its_slope(tmp_path):
    derivation = cj.derive(MODELS["everyday"](), names=NAMES, seed=1)
    drawn = derivation.sample(500, 2, seed=1, tune=20).posterior["a"].to_numpy()
    assert drawn.shape == (2, 500)
    assert abs(np.corrcoef(drawn[0, 1:], drawn[0, :-1])[0, 1]) < 0.2  # Apart, it is 0.999.
    (tmp_path / "sampler.py").write_text(derivation.source())
    script = (
        "import sys, sampler; print(sampler.sample(20, 2)['b'].shape, 'conjugant' in sys.modules)"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout == "(2, 20) False\n", ran.stderr


def _intercepts(g):
    return pm.Normal("u", pm.Normal("mu", 1, 2), 0.7, shape=40)[g]


def _intercepts_and_weights(g):
    return _intercepts(g) + X[g % 23] @ pm.Normal("w", 0, 2, shape=4)


def _table_of_effects(g):
    return pm.Normal("u", pm.Normal("w", 0, 2, shape=2), 1, shape=(40, 2))[g, np.arange(len(g)) % 2]


def _slopes(g):
    u = pm.Normal("u", pm.Normal("mu", 1, 2), 1, shape=(40, 2))
    return u[g, 0] + u[g, 1] * np.cos(np.arange(len(g)))


@pytest.mark.parametrize("mean", [_intercepts, _intercepts_and_weights, _table_of_effects, _slopes])
def test_a_block_is_drawn_from_the_models_own_normal(mean):
    rng = np.random.default_rng(0)
    with pm.Model() as built:
        pm.Normal("y", mean(rng.integers(40, size=90)), 0.6, observed=rng.normal(2, 1, 90))
    model = PyMCModel(built)
    trusting = SimpleNamespace(accepts=lambda _: True)
    program = Gibbs(read_joint(model, {}), model.start, trusting, None)
    assert "normal_in_parts" in program.code
    drawn = {name: values[0] for name, values in program.module["sample"](1500, 1, 0, 1).items()}
    # The log density of a normal's own draws is a constant less half a chi-squared.
    heights, size = model.log_joint(drawn), len(model.owners)
    squares = size - 2 * (heights - heights.mean())
    assert stats.kstest(squares, stats.chi2(size).cdf).pvalue > LEVEL
    centre = model.logp({name: values.mean(axis=0) for name, values in drawn.items()})
    assert 2 * (centre - heights.mean()) == pytest.approx(size, abs=5 * (2 * size / 1500) ** 0.5)


def test_a_truncated_prior_and_slices_of_different_lengths():
    with pm.Model() as model:
        rate = pm.Truncated("rate", pm.Gamma.dist(2, 0.5), lower=3, upper=6)
        pm.Poisson("k", rate, observed=counts)
        f = pm.Normal("f", 0, 1, shape=4)
        pm.Normal("a", f[1:3], 1, observed=y[:2])
        pm.Normal("b", f[1:], 1, observed=y[2:5])
    derivation = cj.derive(model, seed=1)
    whole = stats.gamma(2 + counts.sum(), scale=1 / (0.5 + len(counts)))
    exact = derivation.conditional("rate")
    assert exact.pdf(3.2) == pytest.approx(whole.pdf(3.2) / (whole.cdf(6) - whole.cdf(3)))
    drawn = derivation.sample(900, 1, seed=1, tune=10).posterior
    assert stats.kstest(drawn["rate"][0, ::3], exact.cdf).pvalue > LEVEL
    assert stats.kstest(drawn["f"][0, :, 3], stats.norm(y[4] / 2, 0.5**0.5).cdf).pvalue > LEVEL


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random_intercepts", "lasso"])
def test_a_sweep_passes_the_transition_check(name):
    model = MODELS[name]()
    step = cj.derive(model, seed=1).step
    result = cj.verify(model, claims.Transition(step), mcmc=False, seed=1)
    assert result.verdict == "agree", result.diagnosis


@pytest.mark.slow
def test_gibbs_is_a_sampler_that_verify_takes():
    claim = {"p": stats.beta(2 + counts.sum(), 3 + (12 - counts).sum())}
    result = cj.verify(MODELS["beta_binomial"](), claim, sampler="gibbs", seed=1)
    assert (result.verdict, result.sampling.sampler) == ("agree", "gibbs")


def test_what_cannot_be_read_is_sampled_on_the_models_own_density():
    with pm.Model() as model:
        pm.Gumbel("x", 1, 2)
    derivation = cj.derive(model, seed=1)
    drawn = derivation.sample(300, 1, seed=1, tune=10).posterior["x"].to_numpy().ravel()
    assert stats.kstest(drawn[::3], stats.gumbel_r(1, 2).cdf).pvalue > LEVEL
    with pytest.raises(cj.NoClosedFormError, match="needs PyMC"):
        derivation.source()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("everyday", "q(sigma²) = GIG"),
        ("lasso", "q(1/tau2[j]) = InverseGaussian"),
        ("probit", "w_hat = P_w⁻¹XᵀE[z]"),
    ],
)
def test_mean_field_updates_pass_their_check(name, line):
    assert line in repr(cj.derive(MODELS[name](), names=NAMES, seed=1).mean_field())


@pytest.mark.slow
def test_mean_field_updates_reach_bishops_fixed_point():
    with pm.Model() as model:
        alpha = pm.Gamma("alpha", 2.5, 1.5)
        pm.Normal("t", X @ pm.Normal("w", 0, tau=alpha, shape=4), 1, observed=y)
    updates = cj.derive(model, names=NAMES, seed=1).mean_field()
    assert "rate = b_alpha + ‖E[w]‖²/2 + " in repr(updates)
    alpha, w = updates.factors["alpha"].mean(), updates.factors["w"]
    np.testing.assert_allclose(np.linalg.inv(w.cov), alpha * np.eye(4) + X.T @ X)
    assert alpha == pytest.approx((2.5 + 2) / (1.5 + (w.mean @ w.mean + np.trace(w.cov)) / 2))
