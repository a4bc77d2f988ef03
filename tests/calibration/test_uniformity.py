import numpy as np
import pytest
from scipy import stats

from conjugant.calibration.judgement import SLACK, Side
from conjugant.calibration.ranks import KEPT
from conjugant.calibration.uniformity import p_values, smallest_errors


def simulated_ranks(rng, shape, shift=0.0, stretch=1.0, kept=63):
    below = rng.binomial(kept, stats.norm.cdf(rng.normal(size=shape), shift, stretch))
    return (below + rng.random(shape)) / (kept + 1)


@pytest.mark.parametrize("level", [0.05, 1e-3])
def test_no_test_rejects_uniform_ranks_more_often_than_its_level(level):
    p = p_values(np.random.default_rng(0).random((100, 20_000)), slack=0)
    assert ((p < level).sum(axis=1) <= stats.binom.isf(1e-6, 20_000, level)).all()
    assert ((p[:2] < level).sum(axis=1) >= stats.binom.ppf(1e-6, 20_000, level)).all()


def test_the_corrected_p_value_bounds_the_false_alarm_rate(monkeypatch):
    monkeypatch.setattr("conjugant.calibration.judgement.smallest_errors", lambda *_: (0, 0))
    rng, runs = np.random.default_rng(0), 2000
    checks = [Side("closed form", "abcd", rng.random((100, 4))).judge(1)[0] for _ in range(runs)]
    for level in (0.1, 0.01, 1e-4):
        alarms = sum(check.figures["adjusted_p"] < level for check in checks)
        assert alarms <= stats.binom.isf(1e-4, runs, level)


def test_the_shape_test_is_a_close_bound_on_scipys():
    ranks = np.random.default_rng(0).random((1000, 1)) ** 1.2
    exact = stats.kstest(ranks[:, 0], "uniform", method="exact").pvalue
    assert exact <= p_values(ranks, slack=0)[2, 0] < 2 * exact


def test_slack_covers_a_sticky_chain_with_too_few_effective_draws():
    """Thinned by its autocorrelation time, such a chain repeats a draw with chance exp(-2)."""
    rng, count = np.random.default_rng(0), 500_000
    truth, below, latest = rng.random(count), np.zeros(count), rng.random(count)
    for _ in range(KEPT):
        latest = np.where(rng.random(count) < np.exp(-2), latest, rng.random(count))
        below += latest < truth
    ranks = ((below + rng.random(count)) / (KEPT + 1))[:, None]
    assert p_values(ranks, slack=0).min() < 1e-4 < p_values(ranks, SLACK["sampler"]).min()


def test_the_stated_errors_are_caught_95_times_in_100():
    rng, level, runs = np.random.default_rng(0), 1e-5, 1000
    shift, stretch = smallest_errors(500, 63, level, slack=0)

    def caught(test, **error):
        return (p_values(simulated_ranks(rng, (500, runs), **error), 0)[test] < level).mean()

    least = min(caught(1, stretch=1 + stretch), caught(1, stretch=1 - stretch))
    expected = pytest.approx(0.95, abs=5 * np.sqrt(0.95 * 0.05 / runs))
    assert (caught(0, shift=shift), least) == (expected, expected)
