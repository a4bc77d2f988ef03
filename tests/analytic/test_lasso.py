from itertools import pairwise

import mpmath
import numpy as np
import pytest
from analytic_support import log_joint, orthogonal, regression
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.linear_model import LassoLars

import conjugant as cj
from conjugant.analytic.distributions.two_piece import TwoPiece
from conjugant.analytic.distributions.two_piece_sum import TwoPieceSum
from conjugant.analytic.distributions.univariate import Normal
from conjugant.analytic.variants.lasso.mode import lasso_mode, optimality_gap
from conjugant.core.arrays import EPS


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(1, 14),
    weights=st.integers(1, 14),
    rate=st.sampled_from([1e-9, 0.01, 0.5, 1.0, 10.0]),
    ties=st.booleans(),
)
def test_the_mode_meets_its_conditions(seed, rows, weights, rate, ties):
    data = regression(rows, weights, seed=seed)
    design, targets = data.design, data.targets
    if ties:
        design, targets = np.sign(design), np.round(targets)
    w, gap = lasso_mode(design, targets, np.full(weights, rate))
    pull = design.T @ (targets - design @ w)
    assert gap < 1e-13
    assert np.abs(pull).max() < rate + 1e-10
    assert_allclose(pull[w != 0], rate * np.sign(w[w != 0]), atol=1e-10)


def test_the_mode_against_scikit_learn_and_the_gap_of_a_wrong_one():
    data = regression(40, 60)
    fit = cj.fit(cj.Lasso(prior_rate=8, noise_precision=2, flat_intercept=True), data)
    peer = LassoLars(alpha=4 / 40).fit(data.design[:, 1:], data.targets)
    assert_allclose(fit.mode["w"], [peer.intercept_ / 2, *peer.coef_], atol=1e-9)
    rates = fit.variant.prior_rate / 2
    assert optimality_gap(data.design, data.targets, rates, fit.mode["w"] * (1 + 1e-6)) > 1e-9
    for quantity in ("posterior", "mean", "cov", "log_evidence"):
        with pytest.raises(cj.NoClosedFormError):
            getattr(fit, quantity)
    for method in (fit.loo, lambda: fit.predict(data.design)):
        with pytest.raises(cj.NoClosedFormError):
            method()
    assert "mode" in repr(fit)


def test_full_conditionals_follow_the_joint():
    data = regression(5, 7)
    fit = cj.fit(cj.Lasso(prior_rate=2, noise_precision=3, flat_intercept=True), data)
    start, moved = np.random.default_rng(0).normal(size=(2, 7))
    conditional = fit.full_conditional([start])
    joint = [log_joint(fit.variant, data, {"w": w}) for w in np.where(np.eye(7), moved, start)]
    change = np.array(joint) - log_joint(fit.variant, data, {"w": start})
    assert_allclose((conditional.logpdf(moved) - conditional.logpdf(start))[0], change, atol=1e-11)


@pytest.mark.parametrize(
    ("centre", "rate"), [(0.5, 1), (-3, 0), (2, 6.5), (-40, 39), (1, 1e6), (1e6, 2)]
)
def test_two_piece_against_mpmath(centre, rate):
    piece = TwoPiece(*np.array([[2 * centre], [2.0], [rate / 2]]))
    mean, sd, mode = piece.mean().item(), piece.std().item(), piece.mode.item()
    with mpmath.workdps(60):

        def beyond(mu, y=0):
            return mpmath.exp(mu**2 / 2) * mpmath.ncdf(mu - y)

        def total(tilt):
            return sum(beyond(s * (centre + 2 * mpmath.mpf(tilt)) - rate) for s in (1, -1))

        _, first, second = mpmath.diffs(lambda tilt: mpmath.log(total(tilt)), 0, 2)
        far = max(mode, 0) + 15 * sd
        tail = beyond(mpmath.mpf(centre - rate), far / 2) / total(0)
    # The mean is the difference of the two sides' parts, each about as large as the sd.
    assert_allclose(mean, float(first), rtol=1e-12, atol=4 * EPS * sd)
    assert_allclose(sd**2, float(second), rtol=1e-12)
    assert_allclose(piece.sf(far), float(tail), rtol=1e-8)


@pytest.mark.parametrize("rate", [0.3, 30.0, 3000.0])
def test_two_weights_under_any_shrinkage(rate):
    data = regression(8, 2, intercept=None)
    fit = cj.fit(cj.Lasso(prior_rate=rate, noise_precision=1), data)
    nodes, weights = np.polynomial.legendre.leggauss(12)
    axes = []
    for mean, sd in zip(fit.mean, fit.sd, strict=True):
        edges = np.union1d(mean + sd * np.arange(-26, 27), [0])
        half = np.diff(edges)[:, None] / 2
        axes.append(((edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()))
    w = np.stack(np.meshgrid(axes[0][0], axes[1][0], indexing="ij"), axis=-1)
    logs = -((data.targets - w @ data.design.T) ** 2).sum(-1) / 2 - rate * np.abs(w).sum(-1)
    logs += 2 * np.log(rate / 2) - 4 * np.log(2 * np.pi) - fit.log_evidence
    mass = np.exp(logs) * np.outer(axes[0][1], axes[1][1])
    assert_allclose(mass.sum(), 1, rtol=1e-11)
    assert_allclose(np.tensordot(mass, w, 2), fit.mean, rtol=1e-9)
    extra = regression(2, 2, seed=3, intercept=None)
    ratio = fit.update(extra.take([0])).log_evidence - fit.log_evidence
    assert_allclose(fit.predict(extra.design[0]).logpdf(extra.targets[0]), ratio, atol=1e-10)


@pytest.mark.parametrize("z", [0.3, -4, 9, -25])
def test_the_fourier_sum_keeps_its_tails(z):
    piece = TwoPiece(np.array([1.0]), np.array([2.0]), np.array([4.0]))
    total = TwoPieceSum(piece, np.array([-1.5]), 0.2)
    x = float(total.mean() + z * total.std())
    noise = Normal(np.array(0.0), 0.2)
    cuts = sorted([-60, 0, *(-x / 1.5 + np.array([-2, 0, 2])), 60])
    for method in ("pdf", "cdf", "sf"):

        def integrand(w, method=method):
            return (piece.pdf(w) * getattr(noise, method)(x + 1.5 * w)).item()

        parts = [
            integrate.quad(integrand, *ends, epsabs=0, epsrel=1e-10)[0] for ends in pairwise(cuts)
        ]
        assert_allclose(getattr(total, method)(x), sum(parts), rtol=1e-8)


def test_orthogonal_leave_one_out_against_two_weight_refits():
    """A third column that lives on a row of its own changes nothing for the other rows."""
    two = orthogonal(8, 2)
    design = np.block([[two.design, np.zeros((8, 1))], [np.array([[0, 0, 1.0]])]])
    variant = cj.Lasso(prior_rate=3, noise_precision=2)
    three = cj.fit(variant, cj.Data(design, [*two.targets, 1.0]))
    alone = cj.fit(variant, cj.Data([[1.0]], [1.0])).log_evidence
    assert_allclose(three.loo(), [*cj.fit(variant, two).loo(), alone], atol=1e-9)


@pytest.mark.parametrize("weights", [1, 2])
@pytest.mark.parametrize("rate", [0.01, 5.0, 500.0])
def test_leave_one_out_needs_a_refit_only_for_the_outlier(weights, rate):
    base = regression(60, weights, intercept=None)
    data = cj.Data(base.design, base.targets + 300 * (np.arange(60) == 0))
    variant = cj.Lasso(prior_rate=rate, noise_precision=1)
    fit = cj.fit(variant, data)
    assert np.isnan(fit.loo_by_formula(data)).sum() <= 1
    for row in range(0, 60, 12):
        rest = cj.fit(variant, data.take(np.arange(60) != row))
        ratio = fit.log_evidence - rest.log_evidence
        predicted = rest.predict(data.design[[row]]).logpdf(data.targets[row])
        assert_allclose([fit.loo()[row], predicted.item()], ratio, rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("level", [0.5, 60.0])
def test_quantiles_near_and_far_from_the_kinks(level):
    base = regression(30, 2)
    data = cj.Data(base.design, base.targets + base.design.sum(axis=1) * level)
    predictive = cj.fit(cj.Lasso(prior_rate=2, noise_precision=1), data).predict(data.design[:2])
    levels = np.array([[1e-9], [0.3], [0.99]])
    assert_allclose(predictive.cdf(predictive.ppf(levels)), np.tile(levels, 2), rtol=1e-9)


@pytest.mark.parametrize("rate", [0, 3, 9e3, 2e4, 1e9])
def test_two_piece_draws_under_any_shrinkage(rate):
    piece = TwoPiece(np.array(1.0), np.array(1.0), np.array(float(rate)))
    assert stats.kstest(piece.rvs(20_000, 0), piece.cdf).pvalue > 1e-5


@pytest.mark.parametrize("rate", [0.01, 3.0, 300.0])
@pytest.mark.parametrize(
    "data", [regression(30, 1), regression(30, 2), orthogonal(30, 4)], ids=["one", "two", "four"]
)
def test_many_rows_by_series_equal_each_row_alone(data, rate):
    fit = cj.fit(cj.Lasso(prior_rate=rate, noise_precision=1), data)
    new = data.design[:20] * np.r_[0, 40, np.ones(18)][:, None]
    together, levels = fit.predict(new), np.array([[1e-12], [1e-4], [0.4], [0.975]])
    x = together.ppf(levels)
    assert np.isfinite(together.shortcut("ppf", levels + np.zeros(20))[1:]).mean() > 0.8
    for rows in (slice(0, 4), slice(18, 20)):
        alone = fit.predict(new[rows])
        assert_allclose(alone.cdf(x[:, rows]) / levels, 1, rtol=1e-9)
        for method in ("pdf", "cdf", "sf"):
            values = getattr(together, method)(x[1:])[:, rows]
            assert_allclose(values, getattr(alone, method)(x[1:, rows]), rtol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [0.01, 300.0])
def test_the_density_of_a_far_outlier(rate):
    data = regression(8, 2)
    fit = cj.fit(cj.Lasso(prior_rate=rate, noise_precision=2), data)
    predictive = fit.predict(data.design[:1])
    for x in 1e2, -1e5, 1e8:
        ratio = fit.update(cj.Data(data.design[:1], [x])).log_evidence - fit.log_evidence
        assert_allclose(predictive.logpdf([x]), ratio, rtol=1e-10)
    flat = cj.fit(cj.Flat(noise_precision=2), data).predict(data.design[:1])
    for x in -1e14, 1e30:  # So far out, the prior's pull is nothing beside the likelihood's.
        assert_allclose(predictive.logpdf([x]), flat.logpdf([x]), rtol=1e-9)
    assert predictive.logpdf([1e200]) == -np.inf
