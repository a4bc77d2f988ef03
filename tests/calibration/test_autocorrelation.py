import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from conjugant.calibration.autocorrelation import effective_sizes, least_effective


def autoregressive(memory, shape, seed=0):
    return signal.lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape))


@given(st.floats(0.1, 0.95), st.integers(1, 4), st.integers(2000, 2003))
def test_the_sizes_are_arvizs(memory, chains, draws):
    series = autoregressive(memory, (3, chains, draws))
    # ArviZ adds half of the pair at which the sum stops, which is at most a lag's sampling error.
    allowed = 3 / np.sqrt(chains * draws)
    assert effective_sizes(series) == pytest.approx(
        array_stats.ess(series, method="mean"), rel=allowed
    )


def test_chains_that_differ_in_place_or_in_spread_have_few_effective_draws():
    chains = autoregressive(0, (1, 2, 400))
    assert least_effective(chains) > 400
    assert least_effective(chains + np.array([[0], [3]])) < 20
    assert least_effective(chains * np.array([[1], [10]])) < 20


def test_a_fair_coin_is_not_mistaken_for_a_stuck_chain():
    flips = np.random.default_rng(0).permutation(np.arange(400) % 2)
    assert least_effective(flips.reshape(1, 2, 200)) > 200
