from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calibration_support import extra

import conjugant as cj
from conjugant import catalogue
from conjugant.analytic.variants import flat
from conjugant.models import samplers

CORRELATED = cj.Gaussian(prior_precision=2.0, noise_precision=25.0), cj.datasets.sine("t ~ x")


def test_the_manatee_data_give_the_published_line():
    fit = cj.fit(cj.Flat(), cj.datasets.manatees())
    assert fit.mean == pytest.approx([-41.430439, 0.1248617], rel=5e-7)


def test_synthetic_data_depend_on_their_seed_alone():
    for make in (cj.datasets.sine, cj.datasets.two_outputs):
        assert np.array_equal(make().targets, make().targets)
        assert not np.array_equal(make().targets, make(seed=1).targets)


def test_the_suite_follows_the_catalogue_and_each_result_replays_alone(monkeypatch):
    monkeypatch.setattr(catalogue, "VARIANTS", {"flat": cj.Flat, "gaussian": cj.Gaussian})
    told = []
    suite = cj.run_suite(draws=500, progress=told.append)
    assert [result.variant for result in suite] == ["flat", "gaussian"]
    assert "2 of 2" in told[-1]
    for result in suite:
        assert eval(result.provenance.command, {"cj": cj}).rows == result.rows


@pytest.mark.slow
def test_every_variant_agrees():
    suite = cj.run_suite(seed=1)
    assert {r.variant: r.verdict for r in suite} == dict.fromkeys(catalogue.VARIANTS, "agree")


def test_a_failing_variant_costs_nothing_else(monkeypatch):
    monkeypatch.setattr(flat, "fit", lambda *_: 1 / 0)
    variants = [cj.Flat(), cj.Gaussian(prior_mean=[1, 2, 3]), cj.Reference()]
    with ThreadPoolExecutor(2) as pool:
        results = cj.compare_many(variants, cj.datasets.manatees(), seed=1, executor=pool)
    assert [(r.variant, r.verdict) for r in results] == [("reference", "agree")]
    assert [(f.variant, f.bad_input) for f in results.failures] == [
        ("flat", False),
        ("gaussian", True),
    ]
    assert results.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("variants", "options", "message"),
    [
        ([cj.Gaussian(prior_mean=[1, 2, 3])], {}, "prior_mean"),
        ([cj.Flat()], {"samplers": ["nutpie", "stan"]}, "no sampler"),
        ([cj.Flat()], {"samplers": ["smc"]}, "improper"),
        ([], {}, "at least one"),
        (["flat"], {}, "must be settings"),
    ],
)
def test_bad_input_throughout_is_raised(variants, options, message):
    with pytest.raises(cj.InputError, match=message):
        cj.compare_many(variants, cj.datasets.manatees(), **options)


def test_mean_field_advi_is_too_narrow_on_correlated_weights():
    narrow, right = cj.compare_many(*CORRELATED, samplers=["advi", "fullrank-advi"], seed=1)
    assert (narrow.verdict, right.verdict) == ("disagree", "agree")
    cov = cj.fit(*CORRELATED).cov
    ratio = np.sqrt(np.linalg.det(cov) / cov[0, 0] / cov[1, 1])
    finding = narrow.findings[0]
    assert (finding.side, finding.aspect) == ("sampler", "scale")
    assert 1 + finding.size == pytest.approx(ratio, rel=5 / np.sqrt(2 * 20_000))


@pytest.mark.slow
@pytest.mark.parametrize("sampler", sorted(set(samplers.NAMES) - {"advi", "fullrank-advi"}))
def test_right_samplers_never_disagree(sampler):
    if sampler == "numpyro":
        extra("numpyro")
    verdict = cj.compare(*CORRELATED, sampler=sampler, draws=2000, seed=1).verdict
    # A random walk of this length has too few effective draws to be judged.
    assert verdict == "agree" or (sampler, verdict) == ("metropolis", "inconclusive")
