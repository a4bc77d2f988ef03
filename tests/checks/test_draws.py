"""The statistical checks, on fake samplers whose output is known."""

import arviz as az
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from conjugant.checks.draws.assessment import measure
from conjugant.checks.draws.effective_size import effective_size, halves
from conjugant.checks.draws.mixing import examine
from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.quantities import against_distribution, against_sample, already_scored
from conjugant.checks.draws.sequential import assess
from conjugant.checks.draws.statistics import dependence_tests
from conjugant.checks.exact.moments import moment_faults
from conjugant.core.draws import Draws, RunLength
from conjugant.densities.distributions import Independent

NORMAL = stats.norm(np.zeros(1))


def chains(rng, length=2000, memory=0.0, count=4):
    """Stationary AR(1) chains with standard normal marginals, (chain, draw, 1)."""
    noise = rng.normal(size=(count, length + 500)) * np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], noise)[:, 500:, None]


def observed(values, exact=NORMAL, kind="chains", **statistics):
    draws = Draws({"x": values}, "fake", kind, stats=statistics)
    return Observation(draws, [against_distribution(["x"], values, exact)])


def posterior_check(values, **options):
    return assess(lambda *_: observed(values, **options), repeatable=False).checks[0]


@pytest.mark.parametrize("memory", [-0.3, 0.0, 0.8])
def test_p_values_are_uniform_whatever_the_autocorrelation(memory):
    rng = np.random.default_rng(0)
    runs = [measure(observed(chains(rng, memory=memory))) for _ in range(120)]
    p = np.array([[t.p[0] for t in run.tests["posterior"]] for run in runs if run.count])
    assert len(p) > 100
    assert stats.kstest(p, "uniform").pvalue.min() > 1e-3 / p.shape[1]


def test_a_distribution_without_moments_is_judged_through_its_cdf():
    cauchy = stats.cauchy(np.zeros(1))
    values = cauchy.rvs((4, 5000, 1), random_state=0)
    found = assess(lambda *_: observed(values, cauchy), repeatable=False)
    assert found.checks[0].status == "pass"
    assert [row.statistic for row in found.rows] == ["5% quantile", "median", "95% quantile"]
    assert posterior_check(1.3 * values, exact=cauchy).status == "fail"


def test_the_right_mean_and_sd_in_the_wrong_shape_fail():
    values = np.random.default_rng(0).laplace(scale=0.5**0.5, size=(4, 10_000, 1))
    found = assess(lambda *_: observed(values), repeatable=False)
    assert found.checks[0].status == "fail"
    assert found.findings[0].aspect == "shape"


@given(st.integers(-100, 100), st.sampled_from([0.0, 1e6]), st.sampled_from([0.7, 3.0, 1e3]))
def test_interpolated_scores_are_the_exact_ones_in_any_units(exponent, offset, dof):
    scale = np.full(1, 10.0**exponent)
    exact = stats.t(dof, offset * scale, scale)
    values = exact.rvs((2, 1000, 1), random_state=0)
    scores = against_distribution(["x"], values, exact).scores[0]
    assert np.abs(scores - stats.norm.ppf(exact.cdf(values))[..., 0]).mean() < 1e-3


@pytest.mark.parametrize("shape", [0.1, 0.15, 0.18, 0.3])
def test_interpolated_scores_are_the_exact_ones_beside_a_pole(shape):
    exact = stats.gamma(shape)
    values = exact.rvs((4, 5000), random_state=0)
    scores = against_distribution(["x"], values, exact).scores[0]
    assert abs(np.mean(scores**2 - stats.norm.ppf(exact.cdf(values)) ** 2)) < 1e-3


@pytest.mark.parametrize("exact", [stats.beta(5, 0.15), stats.gamma(0.005)], ids=["one", "zero"])
def test_draws_that_round_to_an_end_of_the_support_have_normal_scores(exact):
    rng = np.random.default_rng(1)
    values = exact.rvs((4, 20_000), random_state=rng)
    assert np.isin(values, exact.support()).sum() > 100
    values[0, 0] = -1
    conditional = Independent(exact, (), discrete=False, trusted=True).scores(values, rng)
    for scores in (against_distribution(["x"], values, exact).scores[0], conditional):
        assert scores[0, 0] == -8
        assert abs(np.mean(scores**2) - 1) < 4 * np.sqrt(2 / values.size)


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_ties_are_broken_independently_of_the_seed_of_the_draws(seed):
    exact = stats.gamma(np.full(200, 0.003))
    values = exact.ppf(np.random.default_rng(seed).random((2, 200, 200)))
    scores = against_distribution([f"x{i}" for i in range(200)], values, exact).scores
    assert abs(np.mean(scores**2) - 1) < 4 * np.sqrt(2 / values.size)


def test_ranks_among_exact_draws_are_normal_scores_even_with_ties():
    rng = np.random.default_rng(0)
    found = against_sample(["k"], rng.poisson(1, (2, 1000, 1)), rng.poisson(1, (200_000, 1)), rng)
    assert stats.kstest(found.scores.ravel(), "norm").pvalue > 1e-3


def test_mixing_figures_are_arviz_own_in_any_units():
    values = chains(np.random.default_rng(0), memory=0.7)[..., 0]
    (found,) = examine(Draws({"x": values}, "fake"), ["x"], 1e-18 * values[None]).mixing
    # ArviZ folds the draws before it ranks them; the scores here are folded after.
    assert found.rhat == pytest.approx(az.rhat(values), abs=1e-4)
    assert found.ess_bulk == pytest.approx(az.ess(values, method="bulk"), rel=1e-6)
    assert found.ess_tail == pytest.approx(az.ess(values, method="tail", prob=(0.05, 0.95)))


@pytest.mark.parametrize(
    ("spoil", "options", "words"),
    [
        (lambda x: x[:, :50], {}, "too few"),
        (lambda x: x * 0, {}, "never moved"),
        (lambda x: x + np.arange(4)[:, None, None], {}, "R-hat"),
        (lambda x: x[:1] + np.linspace(0, 2, x.shape[1])[:, None], {}, "R-hat"),
        (lambda x: np.where(x > 3, np.inf, x), {}, "not finite"),
        (lambda x: x, {"diverging": np.eye(4, 2000)}, "4 transitions diverged"),
        (lambda x: x, {"kind": "particles"}, "SMC runs are too few"),
        (lambda x: np.repeat(x.reshape(16, -1, 1)[:, :30], 20, 1), {"kind": "particles"}, "worth"),
    ],
)
def test_unhealthy_draws_are_inconclusive(spoil, options, words):
    check = posterior_check(spoil(chains(np.random.default_rng(0))), **options)
    assert check.status == "inconclusive"
    assert words in check.summary


@pytest.mark.parametrize(("lasting", "status"), [(False, "pass"), (True, "fail")])
def test_a_borderline_run_is_settled_by_a_fresh_longer_one(lasting, status):
    rng, lengths = np.random.default_rng(0), []

    def observe(times, retries):
        lengths.append(times)
        values = chains(rng, 2000 * times)
        shifted = lasting or len(lengths) == 1
        return observed(values - values.mean() + 4.5 * 8000**-0.5 * shifted)

    assert assess(observe, repeatable=True).checks[0].status == status
    assert lengths == [1, 4]


def test_a_run_too_short_for_the_promise_is_lengthened_only_when_its_length_is_ours():
    rng = np.random.default_rng(0)

    def observe(times, retries):
        return observed(chains(rng, 750 * times))

    assert assess(observe, repeatable=True).sensitivity.mean > 0.05
    assert assess(observe, repeatable=True, extend=True).sensitivity.mean <= 0.05


def test_a_variance_that_only_just_exists_is_no_fault():
    assert not moment_faults(["x"], stats.t(np.full(1, 2.00001)))


@given(st.floats(2.5, 100), st.integers(-20, 20))
def test_stated_moments_are_tied_to_the_cdf(dof, exponent):
    scale = np.full(1, 10.0**exponent)
    exact = stats.t(dof, 3 * scale, scale)
    assert not moment_faults(["x"], exact)
    assert moment_faults(["x"], exact, mean=3.02 * scale)[0].aspect == "location"
    assert moment_faults(["x"], exact, sd=scale)[0].aspect == "scale"


@given(st.floats(-0.9, 0.995), st.integers(20, 600), st.integers(0, 99))
def test_effective_sizes_are_arviz_own_at_any_memory(memory, length, seed):
    values = chains(np.random.default_rng(seed), length, memory)[..., 0]
    found = effective_size(halves(values[None]))[0]
    # The two end the sequence differently only if it never turns negative, in unusable chains.
    assert found == pytest.approx(az.ess(values, method="mean"), rel=1e-6 if found > 100 else 0.3)


def test_every_pair_is_tested_though_only_the_worst_are_listed():
    scores = np.random.default_rng(0).normal(size=(4, 500, 150))
    scores[..., 140] = 0.3 * scores[..., 70] + 0.95 * scores[..., 140]
    joint = already_scored([f"x{j}" for j in range(150)], scores)
    tests = dependence_tests(joint, Batches.of("independent", (4, 500), 2000))
    assert (tests.count, len(tests.labels)) == (151 * 150 // 2 + 1, 1001)
    assert tests.labels[(worst := np.abs(tests.z).argmax())] == "x70 with x140"
    assert tests.error[worst] == pytest.approx(
        (scores[..., 70] * scores[..., 140]).mean(), rel=1e-5
    )


@pytest.mark.parametrize(
    ("size", "draws", "room"), [(2, 5000, 200), (200, 6750, 2), (2000, 1500, 1)]
)
def test_a_runs_length_follows_the_models_size(size, draws, room):
    assert (RunLength().draws_a_chain(size), RunLength().room(size)) == (draws, room)
    assert RunLength(draws=9000).draws_a_chain(size) == 9000


@pytest.mark.parametrize(("needed", "status"), [(2, "pass"), (3, "inconclusive")])
def test_divergences_get_two_more_runs_with_smaller_steps(needed, status):
    rng, asked = np.random.default_rng(0), []

    def observe(times, retries):
        asked.append(retries)
        seen = observed(chains(rng, 2000 * times))
        seen.draws.stats["diverging"] = np.eye(*seen.draws.shape) * (retries < needed)
        return seen

    assert assess(observe, repeatable=True, extend=True).checks[0].status == status
    assert asked == [0, 1, 2]
