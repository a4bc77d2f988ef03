"""The sum over every value of some discrete variables."""

import math

import numpy as np
from scipy.special import logsumexp

from conjugant.core.arrays import Array, Points
from conjugant.integration.block import Block, Estimate, Integrand

MOST_STATES = 2**16
"""So many evaluations of a small model take about a tenth of a second."""
_REACH = 4096
"""How far to either side of its typical value a count's range is looked for."""
_NEGLIGIBLE = 60.0
"""In logs below the peak: 1e-26, which leaves room for the peak to move with other variables."""


def ranges(block: Block, trials: Points) -> list[Array]:
    """The values of each entry. A count's run on to one that has no mass worth adding."""
    found = []
    for k, name in enumerate(block.model.owners[block.columns]):
        if count := block.model.label_counts.get(name):
            found.append(np.arange(count, dtype=float))
            continue
        reach = 16
        while True:
            values = block.centre[k] + np.arange(-reach, reach + 1)
            free = np.where(np.arange(len(block.centre)) == k, values[:, None], block.centre)
            heights = np.nan_to_num(block.at_values(trials, block.values(free)).value, nan=-np.inf)
            high = (heights > heights.max(axis=1, keepdims=True) - _NEGLIGIBLE).any(axis=0)
            if not high[[0, -1]].any() or (reach := 4 * reach) > _REACH:
                break
        kept = values[high] if high.any() else values
        found.append(np.arange(kept.min() - 1, kept.max() + 2))
        if math.prod(map(len, found)) > MOST_STATES:
            break
    return found


def by_enumeration(block: Block, values: list[Array]) -> Integrand:
    """The rule for a discrete block whose entries have these ranges."""
    free = np.stack(np.meshgrid(*values, copy=False), axis=-1).reshape(-1, len(values))
    counts = ~np.isin(block.model.owners[block.columns], list(block.model.label_counts))
    ends = ((free == free.min(axis=0)) | (free == free.max(axis=0)))[:, counts].any(axis=1)
    states = block.values(free)

    def integrate(points: Points) -> Estimate:
        heights, errors = block.at_values(points, states)
        value = logsumexp(heights, axis=1)
        shares = np.nan_to_num(np.exp(heights - value[:, None]))
        # What lies beyond an end is taken to fall no slower than an inverse square.
        beyond = shares[:, ends].sum(axis=1) * max(map(len, values))
        return Estimate(value, (shares * errors).sum(axis=1) + beyond)

    return integrate
