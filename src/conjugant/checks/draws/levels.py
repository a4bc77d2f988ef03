"""The p-values at which a sampled check passes, is repeated or fails. `sequential` gives why."""

CERTAIN = 1e-10
SUSPECT = 0.05
CONFIRMED = 2e-4
DOUBTFUL = 0.01
"""A retest that is still this unlikely is no agreement: the verdict is inconclusive."""
RETEST_LENGTH = 4
POWER = 0.95
