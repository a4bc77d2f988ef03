"""AR(1) errors, against nlme and against dense generalised least squares under quadrature."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, linalg, signal, special

import conjugant as cj


def series(rows=25, rho=0.6, seed=0, *, weighted=True):
    rng = np.random.default_rng(seed)
    design = np.c_[rng.normal(size=rows) + 3, np.full(rows, 2.0)]
    weights = rng.lognormal(size=rows) if weighted else np.ones(rows)
    errors = signal.lfilter([1], [1, -rho], rng.normal(size=rows)) / np.sqrt(weights)
    return cj.Data(design, design @ [1, 2] + errors, row_weights=weights if weighted else None)


def covariance(data, rho):
    roots = np.sqrt(data.relative_precisions)
    return linalg.toeplitz(rho ** np.arange(data.rows)) / (1 - rho**2) / np.outer(roots, roots)


def dense_evidence(data, rho, kept=slice(None)):
    lower = np.linalg.cholesky(covariance(data, rho)[kept][:, kept])
    white = np.linalg.solve(lower, np.c_[data.design, data.targets][kept])
    logs, a = np.log(np.abs(np.diag(np.linalg.qr(white, mode="r")))), (len(white) - 2) / 2
    volume = np.log(np.diag(lower)).sum() + logs[:-1].sum()
    return special.gammaln(a) - a * np.log(np.pi) - 2 * a * logs[-1] - volume


def test_lake_huron_matches_nlme(shared_data):
    folder, formula = shared_data / "regression", "value ~ I(time - 1920)"
    nlme = json.loads((folder / "reference.json").read_text())["lakehuron"][formula]
    data, rho = cj.read(folder / "lakehuron.csv", formula), nlme["correlation"]
    fit = cj.fit(cj.Autoregressive(correlation=rho), data)
    # nlme reports the scales of the t distributions, and its correlation to six digits.
    assert_allclose(fit.mean, nlme["mean"], rtol=1e-5)
    assert_allclose(fit.sd * np.sqrt(94 / 96), nlme["sd"], rtol=1e-5)
    precision = fit.posterior.marginal("noise_precision").mean() * (1 - rho**2)
    assert_allclose(precision**-0.5, nlme["marginal_noise_sd"], rtol=1e-5)
    assert cj.fit(cj.Reference(), data).sd[1] < fit.sd[1] / 3


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-0.99, 0.99), st.integers(0, 99))
def test_a_given_correlation_is_generalised_least_squares(rho, seed):
    data = series(seed=seed)
    fit = cj.fit(cj.Autoregressive(correlation=rho), data)
    peer = sm.GLS(data.targets, data.design, covariance(data, rho)).fit()
    assert_allclose(np.transpose(fit.posterior.marginal("w").interval()), peer.conf_int(), 1e-8)
    assert_allclose(fit.log_evidence, dense_evidence(data, rho), atol=1e-9)
    others = [dense_evidence(data, rho, np.arange(25) != row) for row in range(25)]
    assert_allclose(fit.loo(), fit.log_evidence - np.array(others), atol=1e-8)


@pytest.mark.parametrize("rho", [-0.9, 0.0, 0.95])
def test_an_unknown_correlation_is_integrated_out(rho):
    data = series(rho=rho)
    fit = cj.fit(cj.Autoregressive(), data)

    def integral(kept=slice(None), top=1.0):
        def density(r):
            return 0.75 * (1 - r**2) * np.exp(dense_evidence(data, r, kept) - fit.log_evidence)

        return integrate.quad(density, -1, top, epsabs=0, epsrel=1e-10)[0]

    assert_allclose(integral(), 1, rtol=1e-9)
    assert_allclose(integral(top=fit.posterior.marginal("correlation").ppf(0.3)), 0.3, rtol=1e-8)
    for row in (0, 7, 24):
        assert_allclose(fit.loo()[row], -np.log(integral(np.arange(25) != row)), atol=1e-8)


@pytest.mark.parametrize("correlation", [None, -0.5])
def test_a_forecast_is_an_evidence_ratio(correlation):
    data = series()
    early, tail = (
        cj.fit(cj.Autoregressive(correlation=correlation), data.take(slice(-3))),
        data.take(slice(-3, None)),
    )
    each, joint = (
        early.predict(tail.design, row_weights=tail.row_weights, joint=j) for j in (0, 1)
    )
    gain = early.update(tail).log_evidence - early.log_evidence
    assert_allclose(joint.logpdf(tail.targets), gain, atol=1e-9)
    assert_allclose([each.mean(), each.var()], [joint.mean(), np.diag(joint.cov())])


def test_equal_rows_are_left_out_at_their_own_steps():
    data = cj.Data(np.ones((8, 1)), [1, 1, 1, 5, 1, 4, 2, 0])
    fit = cj.fit(cj.Autoregressive(correlation=0.5), data)
    assert_allclose(fit.loo(data.take([1, 4])), fit.loo()[[1, 4]])


def test_what_is_no_series_is_refused():
    gappy = cj.read({"t": [1, 3, None, 2, 5, 4]}, "t ~ 1", drop_missing=True)
    with pytest.raises(cj.InputError, match="every step"):
        cj.fit(cj.Autoregressive(), gappy)
    with pytest.raises(cj.InputError, match="between -1 and 1"):
        cj.Autoregressive(correlation=1)
    with pytest.raises(cj.InputError, match="add an intercept"):
        cj.fit(cj.Autoregressive(), cj.read({"x": range(30), "t": range(1, 31)}, "t ~ 0 + x"))


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [None, -0.5])
def test_the_pymc_model_agrees_on_weighted_rows(correlation):
    result = cj.compare(cj.Autoregressive(correlation=correlation), series(120), seed=0)
    assert result.verdict == "agree", result
