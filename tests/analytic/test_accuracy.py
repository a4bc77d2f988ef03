"""Correct digits, against certified values, mpmath, statsmodels and Stan."""

import json
from pathlib import Path

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from analytic_support import hard_case, nist, precise_gaussian, regression
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import conjugant as cj
from conjugant.core.arrays import EPS

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]


def close(actual, expected, rtol=1e-13):
    assert_allclose(actual, np.array(expected, dtype=float), rtol=rtol)


def line(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize("variant", [cj.Reference(), cj.Flat()], ids=repr)
@pytest.mark.parametrize("name", NIST)
def test_nist(shared_data, name, variant):
    data, facts = nist(shared_data, name)
    fit = cj.fit(variant, data)
    close(fit.mean, facts["coefficients"], 1e-7 if name == "Filip" else 1e-13)
    if isinstance(variant, cj.Flat) and float(facts["residual_sd"]):
        close(fit.sd, facts["coefficient_sds"], 1e-7 if name == "Filip" else 1e-11)


@pytest.mark.parametrize("name", ["Norris", "Pontius", "Filip", "Longley", "Wampler5"])
def test_a_stream_loses_digits_only_far_below_the_posterior_sd(shared_data, name):
    data, _ = nist(shared_data, name)
    batch = cj.fit(cj.Reference(), data)
    streamed = cj.fit_stream(cj.Reference(), (data.take([row]) for row in range(data.rows)))
    # Filip's columns, at unit length, have a condition number of 5e9.
    assert (
        np.abs(streamed.mean - batch.mean) < (1e-4 if name == "Filip" else 1e-9) * batch.sd
    ).all()


def test_an_ill_conditioned_design_keeps_its_leverages_and_its_draws():
    x = np.linspace(0, 1, 120)
    design = np.exp(-(((x[:, None] - np.linspace(0, 1, 80)) / 0.028) ** 2) / 2)
    data = cj.Data(design, np.random.default_rng(0).normal(size=(120, 2)))
    fit = cj.fit(cj.MultiOutput(prior_precision=0, dof=9, scale=1), data)
    leverages = (np.linalg.qr(design)[0] ** 2).sum(axis=1)
    close(fit.leverages(design), leverages, np.linalg.cond(design) * np.finfo(float).eps)
    scores = fit.posterior.scores(fit.posterior.rvs(2000, 0))
    assert np.abs(scores.var(axis=0) - 1).max() < 5.5 * (2 / 2000) ** 0.5


def test_refinement_reaches_long_data(shared_data):
    data, facts = nist(shared_data, "Wampler5")
    close(cj.fit(cj.Reference(), data.take(np.arange(42_000) % 21)).mean, facts["coefficients"])


def test_every_hard_case_has_a_test_here(shared_data):
    cases = json.loads((shared_data / "hard-cases.json").read_text())
    source = Path(__file__).read_text()
    assert [case["id"] for case in cases if f'"{case["id"]}"' not in source] == []


def test_the_intercepts_uncertainty_reaches_the_predictive(shared_data):
    case, expected = hard_case(shared_data, "intercept_variance_omitted")
    variant = cj.Gaussian(prior_precision=1, noise_precision=4, flat_intercept=True)
    fit = cj.fit(variant, cj.Data(line(case["x"]), case["y"]))
    close(fit.predict(line(case["x_new"])).std(), expected["predictive_sd"])
    close(fit.mean, expected["mean"])
    close(fit.cov, expected["cov"])


@pytest.mark.parametrize("name", ["mixed_units_cutoff", "timestamp_predictor"])
def test_rank_does_not_depend_on_units(shared_data, name):
    case, expected = hard_case(shared_data, name)
    design = line(case["X"]) if case.get("intercept") else case["X"]
    close(cj.fit(cj.Reference(), cj.Data(design, case["y"])).mean, expected["coef"])


def test_the_dummy_trap_names_its_columns(shared_data):
    case, expected = hard_case(shared_data, "dummy_trap")
    data = cj.Data(case["X"], case["y"], ["one", "x", "a", "b"])
    for variant in (
        cj.Flat(),
        cj.Reference(),
        cj.GPrior(),
        cj.Gaussian(prior_precision=[0, 1, 0, 0]),
    ):
        with pytest.raises(cj.InputError, match="columns one, a, b are linearly dependent"):
            cj.fit(variant, data)
    weak = cj.Gaussian(prior_precision=1e-12, noise_precision=1)
    close(cj.fit(weak, data).mean, expected["minimum_norm_coef"], 1e-11)


@pytest.mark.parametrize(("noise", "key"), [(1e-9, "latent_sd_1e-9"), (0.25, "latent_sd_0.25")])
def test_a_linear_kernel_does_not_cancel(shared_data, noise, key):
    case, expected = hard_case(shared_data, "gp_variance_cancels")
    kernel = cj.kernels.Linear(lengthscale=1, variance=1, offset=1)
    data = cj.Data(np.c_[case["x"]], case["y"])
    fit = cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=1 / noise), data)
    close(fit.predict(case["x_new"], noise=False).std(), expected[key], 1e-12)


def test_the_lasso_convention(shared_data):
    case, expected = hard_case(shared_data, "lasso_convention")
    fit = cj.fit(cj.Lasso(prior_rate=0.5, noise_precision=1), cj.Data(case["X"], case["y"]))
    close(fit.mode["w"], expected["coef"])


@pytest.mark.parametrize(
    ("key", "offset", "unit"), [("plain", 0, 1), ("x+2000", 2000, 1), ("x+2000,y*1e4", 2000, 1e4)]
)
def test_the_mode_in_sigma(shared_data, key, offset, unit):
    case, expected = hard_case(shared_data, "find_map_vs_mode")
    data = cj.Data(line(np.add(case["x"], offset)), np.multiply(case["y"], unit))
    fit = cj.fit(cj.Reference(flat_on="sigma"), data)
    noise = fit.posterior.marginal("noise_precision")
    close([*fit.mean, (noise.rate / (noise.shape + 1.5)) ** 0.5], expected[key])


def test_the_posterior_rate_does_not_cancel(shared_data):
    case, expected = hard_case(shared_data, "normal_gamma_rate_cancels")
    variant = cj.NormalGamma(prior_precision=case["prior_precision"], shape=1, rate=1)
    data = cj.Data(case["X"], case["y"])
    streamed = cj.fit(variant, data.take(slice(1))).update(data.take(slice(1, None)))
    for fit in cj.fit(variant, data), streamed:
        noise = fit.posterior.marginal("noise_precision")
        close([noise.shape, noise.rate], [expected["a_n"], expected["b_n"]])
        close(fit.mean, expected["mean"])


@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(1, 9),
    weights=st.integers(1, 5),
    offset=st.sampled_from([0, 1e3, 1.7e9]),
    strength=st.sampled_from([1e-12, 1e-3, 1, 1e14]),
)
def test_gaussian_against_mpmath(seed, rows, weights, offset, strength):
    plain = regression(rows, weights, seed=seed)
    design = plain.design.copy()
    design[:, 1:2] += offset
    units = 10.0 ** np.random.default_rng(seed).integers(-9, 9, weights)
    data, precision = cj.Data(design * units, plain.targets), strength * units**2
    fit = cj.fit(cj.Gaussian(prior_precision=precision, noise_precision=1), data)
    mean, sd, evidence, loo = precise_gaussian(data, precision)
    rounding = 1e3 * EPS * (1 + offset)
    assert (np.abs(fit.mean - mean) <= 1e-12 * (np.abs(mean) + sd)).all()
    assert_allclose(fit.sd, sd, rtol=rounding)
    assert_allclose(fit.log_evidence, evidence, rtol=rounding, atol=rounding)
    assert_allclose(fit.loo(), loo, rtol=1e-8 + rounding, atol=1e-8 + rounding)


def test_leave_one_out_at_a_leverage_near_one():
    base = regression(9, 2)
    design = np.column_stack([base.design, np.arange(9) == 4])
    design[7, 1] = 1e9
    data = cj.Data(design, base.targets)
    fit, expected = cj.fit(cj.Flat(noise_precision=1), data), precise_gaussian(data, 0)[3]
    assert np.isnan(expected[4])
    assert_allclose(fit.loo(), expected, rtol=1e-6)
    assert_allclose(fit.loo(data.take([7, 4])), expected[[7, 4]], rtol=1e-12)


def test_leave_one_out_of_a_gross_outlier():
    base = regression(9, 2)
    data = cj.Data(base.design, base.targets + 1e10 * (np.arange(9) == 3))
    rest = cj.fit(cj.Reference(), data.take(np.arange(9) != 3))
    expected = rest.predict(data.design[3]).logpdf(data.targets[3])
    assert_allclose(cj.fit(cj.Reference(), data).loo()[3], expected, rtol=1e-12)


@pytest.mark.parametrize("variant", [cj.SemiConjugate, cj.Hierarchical])
@pytest.mark.parametrize("name", ["Pontius", "Longley", "Filip"])
def test_the_spectrum_is_accurate_in_mixed_units(shared_data, name, variant):
    data, _ = nist(shared_data, name)
    own_units = {"column_scale": 1.0} if variant is cj.Hierarchical else {}
    fit = cj.fit(variant(flat_intercept=False, **own_units), data)
    point = fit.posterior.rvs(1, 0)
    ratio, noise = fit.precisions_of(point)
    precision = ratio * noise * getattr(fit.variant, "prior_precision", 1.0)
    mean, sd, evidence, _ = precise_gaussian(data, precision, noise.item())
    spectrum = fit.spectrum
    constant = data.rows * np.log(noise / (2 * np.pi)) - noise * spectrum.squares(ratio)
    # What rounding the design alone could do to the log likelihood.
    rounding = 16 * EPS * np.sqrt(noise.item()) * (np.abs(data.design) @ np.abs(mean)).sum() + 1e-12
    assert_allclose(spectrum.log_occam_factor(ratio) + constant / 2, evidence, atol=rounding)
    assert (np.abs(fit.centre_at(ratio) - mean) < rounding * sd).all()


@pytest.mark.parametrize(
    ("offset", "noise", "mixing"), [(0, 1, 0), (1e9, 1, 0), (0, 1e-5, 0), (5, 1e-5, 0), (0, 1, 1e3)]
)
def test_every_route_to_the_factor_of_long_data(offset, noise, mixing):
    rng = np.random.default_rng(0)
    inputs = rng.integers(-1000, 1000, (7000, 3)) + mixing * rng.integers(-1000, 1000, (7000, 1))
    design = np.insert(inputs + offset, 2, 1, axis=1)
    targets = np.round((inputs @ [1, -2, 3] + noise * rng.normal(size=7000)) * 2**20) / 2**20
    whole = np.column_stack([design, targets * 2**20]).astype(np.int64).astype(object)
    with mpmath.workdps(80):
        gram = mpmath.matrix((whole.T @ whole).tolist())
        cov = gram[:4, :4] ** -1
        mean = cov * gram[:4, 4]
        squares = float(gram[4, 4] - (gram[4, :4] * mean)[0]) / 2**40
    fit = cj.fit(cj.Reference(), cj.Data(design, targets))
    sd = np.sqrt([float(cov[j, j]) * squares / (7000 - 6) for j in range(4)])
    mean = np.array([float(value) for value in mean]) / 2**20
    assert_allclose(fit.sd, sd, rtol=1e-11)
    assert (np.abs(fit.mean - mean) < 1e-11 * np.maximum(np.abs(mean), 1)).all()


def test_reference_gives_the_least_squares_t_intervals():
    data = regression(15)
    fit, peer = cj.fit(cj.Reference(), data), sm.OLS(data.targets, data.design).fit()
    close(np.transpose(fit.posterior.marginal("w").interval()), peer.conf_int(), 1e-11)
    for noise in (True, False):
        expected = peer.get_prediction(data.design).conf_int(obs=noise, alpha=0.1)
        close(np.transpose(fit.predict(data.design, noise=noise).interval(0.9)), expected, 1e-11)


def test_stans_posterior_means(shared_data):
    table = np.genfromtxt(shared_data / "posteriordb" / "earnings.csv", delimiter=",", names=True)
    stan = json.loads((shared_data / "posteriordb" / "reference.json").read_text())
    stan = stan["earnings-earn_height"]
    fit = cj.fit(cj.Reference(flat_on="sigma"), cj.Data(line(table["height"]), table["earn"]))
    sigma = np.mean(fit.posterior.rvs(200_000, 0)["noise_precision"] ** -0.5)
    misses = (np.r_[fit.mean, sigma] - stan["reference_mean"]) / stan["reference_mcse"]
    assert np.abs(misses).max() < 4


@pytest.mark.parametrize("strength", [1e-5, 1e-9])
def test_wide_data_leave_rows_out_without_refits(strength):
    data = regression(6, 9)
    precision = strength * np.arange(9.0)
    fit = cj.fit(cj.Gaussian(prior_precision=precision, noise_precision=1), data)
    assert_allclose(fit.loo_by_formula(data), precise_gaussian(data, precision)[3], rtol=1e-10)
    variant = cj.SemiConjugate(prior_precision=precision, shape=3, rate=2)
    fit = cj.fit(variant, data)
    rests = [cj.fit(variant, data.take(np.arange(6) != row)).log_evidence for row in range(6)]
    assert_allclose(fit.loo_by_formula(data), fit.log_evidence - np.array(rests), rtol=1e-10)


@given(seed=st.integers(0, 10**6), degree=st.integers(1, 9), noise=st.sampled_from([1, 1e-6]))
def test_long_collinear_data_match_their_rows_fitted_once(seed, degree, noise):
    """Repeating the rows changes the route to the factor, and scales only the covariance."""
    rng = np.random.default_rng(seed)
    design = np.vander(rng.uniform(size=30), degree + 1)
    data = cj.Data(design, design.sum(axis=1) + noise * rng.normal(size=30))
    mean, sd, _, _ = precise_gaussian(data, 0)
    fit = cj.fit(cj.Flat(noise_precision=1), data.take(np.arange(12_000) % 30))
    rounding = 4096 * EPS + 16 * EPS * np.linalg.cond(design)
    assert_allclose(fit.sd * 20, sd, rtol=rounding)
    assert np.linalg.norm(fit.mean - mean) < 1e-11 * np.linalg.norm(mean)
