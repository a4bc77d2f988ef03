"""Row weights, against weighted least squares and against each variant's PyMC model."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import conjugant as cj
from conjugant.catalogue import VARIANTS

SCHOOLS = {"effect": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}
NAMES = [name for name in VARIANTS if name not in ("mixed", "autoregressive")]


def problem(rows=30, outputs=1, seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    design, weights = sm.add_constant(rng.normal(size=rows)), rng.lognormal(1, 1, rows)
    targets = design @ [[1], [2]] + rng.normal(size=(rows, outputs)) / np.sqrt(weights)[:, None]
    return cj.Data(design + [0, offset], targets, row_weights=weights)  # noqa: RUF005


@pytest.mark.parametrize(("rows", "offset"), [(30, 0), (30, 1e4), (20_000, 0), (20_000, 50)])
def test_the_reference_fit_is_weighted_least_squares(rows, offset):
    data = problem(rows, offset=offset)
    peer = sm.WLS(data.targets, data.design, data.row_weights).fit()
    chunks = [data.take(slice(start, start + rows // 3)) for start in range(0, rows, rows // 3)]
    for fit in (cj.fit(cj.Reference(), data), cj.fit_stream(cj.Reference(), chunks)):
        assert_allclose(fit.mean, peer.params, rtol=1e-9)
        assert_allclose(np.transpose(fit.posterior.marginal("w").interval()), peer.conf_int(), 1e-9)
    new, weights = data.design[:3], np.array([0.5, 1, 9])
    expected = peer.get_prediction(new, weights=weights).conf_int(obs=True)
    assert_allclose(np.transpose(fit.predict(new, row_weights=weights).interval()), expected, 1e-6)


def test_eight_schools_pooled():
    data = cj.read(SCHOOLS, "effect ~ 1", row_weights="1 / se**2")
    fit = cj.fit(cj.Flat(noise_precision=1), data)
    assert_allclose([*fit.mean, *fit.sd], [7.6856, 4.0719], atol=5e-5)
    assert_allclose(fit.log_evidence, -27.35, atol=5e-3)
    assert_allclose(fit.predict({"se": [3, 20]}).std(), np.hypot(fit.sd, [3, 20]))
    assert_allclose(fit.predict({"other": [3]}).std(), np.hypot(fit.sd, 1))
    assert_allclose(cj.read(SCHOOLS, like=data).row_weights, data.row_weights)


@pytest.mark.parametrize(
    "name", [name for name in NAMES if name not in ("g-prior", "model-average")]
)
def test_evidence_prediction_and_leave_one_out_agree(name):
    data = problem(outputs=1 + (name == "multi-output"))
    variant = cj.fit(VARIANTS[name](), data).model_settings
    fit, rest, row = cj.fit(variant, data), cj.fit(variant, data.take(slice(-1))), data.take([-1])
    alone, joint = (rest.predict(row.design, row_weights=row.row_weights, joint=j) for j in (0, 1))
    gain = fit.log_evidence - rest.log_evidence
    assert_allclose([fit.loo()[-1], joint.logpdf(row.targets.ravel())], gain, atol=1e-8)
    assert_allclose(alone.var().ravel(), np.diag(joint.cov()))
    assert_allclose(rest.update(row).log_evidence, fit.log_evidence, atol=1e-8)
    assert_allclose(rest.merge(rest).log_evidence, rest.update(data.take(slice(-1))).log_evidence)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=3, deadline=None, derandomize=True)
@given(units=st.floats(1e-8, 1e8))
def test_the_units_of_the_weights_change_no_default_fit(name, units):
    data = problem(outputs=1 + (name == "multi-output"))
    other = cj.Data(data.design, data.targets, row_weights=units * data.row_weights)
    first, second = (cj.fit(VARIANTS[name](), each) for each in (data, other))
    assert_allclose([first.mean, first.sd], [second.mean, second.sd], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("reference", 30),
        pytest.param("semi-conjugate", 30, marks=pytest.mark.slow),
        *(pytest.param(name, 120, marks=pytest.mark.slow) for name in NAMES),
    ],
)
def test_the_pymc_model_agrees(name, rows):
    result = cj.compare(VARIANTS[name](), problem(rows, 1 + (name == "multi-output")), seed=0)
    assert result.verdict == "agree", result
    assert result.subject.weighted


def test_the_exported_log_likelihood_is_weighted():
    data = problem()
    tree = cj.to_datatree(cj.fit(cj.Flat(noise_precision=2), data), data, draws=5, seed=0)
    means, sds = tree["posterior"]["w"].values @ data.design.T, (2 * data.row_weights) ** -0.5
    assert_allclose(tree["log_likelihood"]["t"], stats.norm.logpdf(data.targets, means, sds))


def test_sample_weight_is_the_row_weight_and_zero_drops_a_row():
    data = problem()
    weights = np.r_[0, data.row_weights[1:]]
    model = cj.Regressor(cj.Reference()).fit(data.design[:, 1:], data.targets, weights)
    assert_allclose(model.fit_.cov, cj.fit(cj.Reference(), data.take(slice(1, None))).cov)


@pytest.mark.parametrize(
    ("code", "words"),
    [("se - 10", "must be positive"), ("1 / (se - 9)", "inf"), ("sd", "sd"), ("1 /", "not valid")],
)
def test_bad_weights_are_named(code, words):
    with pytest.raises(cj.InputError, match=words):
        cj.read(SCHOOLS, "effect ~ 1", row_weights=code)


@pytest.mark.parametrize("run", [cj.compare, cj.calibrate])
def test_a_variant_from_outside_must_say_that_it_reads_the_weights(run):
    class Mine(cj.Variant):
        pass

    with pytest.raises(cj.InputError, match="takes_row_weights"):
        run(Mine(), problem())


def test_a_tool_uses_the_weights_or_refuses_them():
    data = problem()
    ridge = cj.fit(cj.Gaussian(prior_precision=3, noise_precision=1), data)
    assert_allclose(cj.tools.ridge(data, 3), ridge.mean)
    with pytest.raises(cj.InputError, match="row weights"):
        cj.tools.least_squares(data)
