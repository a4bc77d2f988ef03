"""The rule for a sweep's order, against exact transition matrices of binary variables."""

from itertools import combinations

import numpy as np

from conjugant.checks.exact.order import Update, first_stale

NAMES = "abcd"
SWEEPS = 300


def axes(names):
    return tuple(NAMES.index(name) for name in names)


def summed(table, names):
    return table.sum(axis=axes(names), keepdims=True)


def random_posterior(rng):
    """Some pairs interact, so that there are independences to find."""
    table = np.ones((2,) * len(NAMES))
    for pair in combinations(NAMES, 2):
        if rng.random() < 0.6:
            table = table * rng.uniform(0.1, 1, [1 + (name in pair) for name in NAMES])
    return table / table.sum()


def random_sweep(rng):
    """Every variable is drawn, and each step takes all that it is given."""
    updates = []
    for name in rng.permutation([*NAMES, *rng.choice(list(NAMES), rng.integers(3))]).tolist():
        draws = frozenset({name, *(n for n in NAMES if rng.random() < 0.15)})
        gone = frozenset(n for n in NAMES if n not in draws and rng.random() < 0.25)
        updates.append(Update(draws, frozenset(NAMES) - draws - gone, gone))
    return updates


def is_invariant(posterior, updates):
    table = posterior
    for update in updates:
        marginal = summed(posterior, update.integrates)
        table = summed(table, update.draws) * marginal / summed(marginal, update.draws)
    return np.allclose(table, posterior, rtol=1e-13, atol=0)


def independence(posterior):
    def independent(first, second, over):
        table = summed(posterior, over)
        apart = summed(table, first) * summed(table, second)
        return np.allclose(table * summed(table, first | second), apart, rtol=1e-13, atol=0)

    return independent


def test_an_order_passes_just_if_it_leaves_the_posterior_invariant():
    rng, counts = np.random.default_rng(0), np.zeros((2, 2), dtype=int)
    for _ in range(SWEEPS):
        posterior, updates = random_posterior(rng), random_sweep(rng)
        passed = first_stale(updates, frozenset(NAMES), independence(posterior)) is None
        counts[int(is_invariant(posterior, updates)), int(passed)] += 1
    assert counts[0, 1] == counts[1, 0] == 0
    assert min(np.diag(counts)) > SWEEPS / 10
