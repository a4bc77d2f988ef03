"""Data on which plain sampling fails, with no tuning by the user."""

import numpy as np
import pytest
from agreement_support import exact_checks, variants
from analytic_support import nist
from scipy import signal

import conjugant as cj
from conjugant.catalogue import VARIANTS

EVERY = variants("reference")


def line(x, units=1.0):
    noise = np.random.default_rng(0).normal(size=len(x))
    return cj.read({"x": x, "t": units * (3 + (x - x.mean()) / x.std() + noise / 2)}, "t ~ x")


AWKWARD = {
    "timestamp": lambda: line(1.7e9 + 60.0 * np.arange(50)),
    "tiny units": lambda: line(np.arange(30.0), 1e-18),
    "huge units": lambda: line(np.arange(30.0), 1e12),
    "six rows": lambda: line(np.arange(6.0)),
}


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("data", AWKWARD)
def test_awkward_scales_agree(name, data):
    result = cj.compare(VARIANTS[name](), AWKWARD[data](), seed=0)
    assert result.verdict == "agree", result


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("data", ["Longley", "Pontius"])
def test_ill_conditioned_designs_agree(name, data, shared_data):
    result = cj.compare(VARIANTS[name](), nist(shared_data, data)[0], seed=0)
    if name == "autoregressive" and result.verdict == "inconclusive":
        assert result.check("identity").status == "pass"
        pytest.xfail("NUTS diverges on this model.")
    assert result.verdict == "agree", result


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("data", ["Filip", "Wampler5"])
def test_designs_at_the_edge_of_double_precision_never_disagree(name, data, shared_data):
    result = cj.compare(VARIANTS[name](), nist(shared_data, data)[0], seed=0)
    assert result.verdict != "disagree", result


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "weights"), [(200, 50), (200_000, 5)])
def test_many_weights_and_many_rows_agree(rows, weights):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(rows, weights)) + rng.normal(size=(rows, 1))
    data = cj.Data(design, design @ rng.normal(size=weights) + rng.normal(size=rows))
    result = cj.compare(cj.NormalGamma(), data, seed=0)
    assert result.verdict == "agree", result


@pytest.mark.slow
@pytest.mark.parametrize("variant", [cj.Gaussian, cj.NormalGamma, cj.SemiConjugate, cj.MultiOutput])
def test_a_prior_that_is_flat_in_every_weight_agrees(variant):
    result = cj.compare(variant(prior_precision=0.0), cj.datasets.manatees(), seed=0)
    assert result.verdict == "agree", result


def test_more_weights_than_rows_agree():
    rng = np.random.default_rng(0)
    data = cj.Data(rng.normal(size=(4, 9)), rng.normal(size=4))
    result = cj.compare(cj.Gaussian(prior_precision=1.0, noise_precision=4.0), data, seed=0)
    assert result.verdict == "agree", result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "allowed"), [(5.0, {"agree"}), (9.0, {"agree", "inconclusive"})]
)
def test_a_hyperposterior_with_two_modes_never_disagrees(target, allowed):
    variant = cj.Hierarchical(hyper_shape=1.0, hyper_rate=0.01, shape=1e4, rate=1e4)
    result = cj.compare(variant, cj.Data([[1.0]], [target]), seed=0)
    assert result.verdict in allowed, result


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in VARIANTS if name not in ("gp", "model-average")])
@pytest.mark.parametrize("spread", [1e-3, 0.02, 0.05, 1.0])
def test_the_rounding_bound_holds_on_long_collinear_data(name, spread):
    """Long data are reduced through a Gram matrix, which rounds more than QR does."""
    rng = np.random.default_rng(0)
    design = np.c_[
        np.ones(20_000), spread * rng.normal(size=(20_000, 7)) + rng.normal(size=(20_000, 1))
    ]
    outputs = 1 + (name == "multi-output")
    targets = design @ rng.normal(size=(8, outputs)) + rng.normal(size=(20_000, outputs)) / 10
    result = exact_checks(VARIANTS[name](), cj.Data(design, targets))
    assert (result.verdict, result.check("reduced likelihood").status) == ("agree", "pass"), result


@pytest.mark.slow
@pytest.mark.parametrize(("rho", "given"), [(-0.95, None), (0.5, 0.4), (0.999, None)])
def test_a_long_weighted_series_agrees_through_its_reduced_likelihood(rho, given):
    rng = np.random.default_rng(0)
    design, weights = np.c_[np.ones(20_000), 1.7e9 + np.arange(20_000)], rng.gamma(3, size=20_000)
    errors = signal.lfilter([1], [1, -rho], rng.normal(size=20_000)) / np.sqrt(weights)
    data = cj.Data(design, design @ [3, 1e-3] + errors, row_weights=weights)
    result = cj.compare(cj.Autoregressive(correlation=given), data, seed=0)
    assert (result.verdict, result.check("reduced likelihood").status) == ("agree", "pass"), result


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("precision", [1e4, 1e6, 1e9])
def test_rows_far_beyond_the_stated_noise_are_not_left_out_by_importance_sampling(precision):
    result = cj.compare(cj.Flat(noise_precision=precision), cj.datasets.manatees(), seed=0)
    assert result.verdict == "agree", result


@pytest.mark.slow
@pytest.mark.parametrize("vague", [1e-3, 1e-6])
@pytest.mark.parametrize("signal", [0.0, 1.0, 3.0, 30.0])
def test_moments_that_stem_from_a_faint_far_mode_are_no_fault(vague, signal):
    rng = np.random.default_rng(0)
    data = cj.Data(np.c_[np.ones(20), rng.normal(size=20)], 100 * (signal + rng.normal(size=20)))
    assert not exact_checks(cj.Hierarchical(hyper_shape=vague, hyper_rate=vague), data).findings


@pytest.mark.slow
@pytest.mark.parametrize("variant", [cj.Hierarchical, cj.SemiConjugate, cj.EmpiricalBayes])
@pytest.mark.parametrize("seed", range(3))
def test_columns_in_unlike_units_keep_to_the_rounding_bound(variant, seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(85, 4)) + rng.normal(size=(85, 1))
    data = cj.Data(design * [17, 0.05, 60, 0.03], design.sum(axis=1) / 4 + rng.normal(size=85))
    assert exact_checks(variant(), data).check("identity").status == "pass"


@pytest.mark.parametrize("groups", [61, 150])
def test_every_pair_of_many_weights_is_tested(groups):
    rng = np.random.default_rng(0)
    data = cj.Data(np.repeat(np.eye(groups), 4, axis=0), rng.normal(size=4 * groups))
    variant = cj.Flat(noise_precision=1.0)
    fit, white = cj.fit(variant, data), rng.normal(size=(4, 500, groups))

    def judged():
        return cj.compare(variant, data, against={"w": fit.mean + fit.sd * white}, seed=0)

    assert judged().verdict == "agree"
    white[..., 59] = white[..., 1]
    assert "coordinate 2 with whitened coordinate 60" in judged().check("posterior").summary


@pytest.mark.slow
@pytest.mark.parametrize("variant", [cj.NormalGamma(), cj.Gaussian(), cj.Lasso()])
def test_targets_without_noise_are_named_as_the_reason_for_no_verdict(variant, tmp_path):
    design = np.column_stack([np.ones(20), np.random.default_rng(0).normal(5, 1, (20, 2))])
    result = cj.compare(variant, cj.Data(design, np.full(20, 7.3)), draws=500, seed=0)
    assert result.verdict == "inconclusive"
    assert "fit the design exactly" in result.diagnosis
    assert "pass" not in (result.check("identity").status, result.check("mode").status)
    assert "nan" not in repr(result)
    assert cj.load(result.save(tmp_path).parent) == result


@pytest.mark.slow
@pytest.mark.parametrize("spoil", [np.tril, np.triu, lambda p: p + 0.1 * np.triu(p, 1)])
def test_precision_draws_that_are_not_symmetric_are_no_possible_values(spoil):
    data = cj.datasets.two_outputs()
    draws = cj.fit(cj.MultiOutput(), data).posterior.rvs(1000, 0)
    draws["noise_precision"] = spoil(draws["noise_precision"])
    result = cj.compare(cj.MultiOutput(), data, against=draws, kind="independent", seed=0)
    assert result.verdict == "inconclusive"
    assert "no possible values" in result.diagnosis
