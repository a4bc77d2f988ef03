"""The Monte Carlo error of an average, for each kind of draws."""

from dataclasses import dataclass

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.draws import Kind

_MEMORIES_A_BATCH = 20
"""Batches this many autocorrelation times long understate the error by under 2%."""
_MOST_BATCHES = 400
_LEAST_ERROR = 0.25
"""As a share of that of independent draws. Antithetic ones have none, and rounding would show."""


@dataclass(frozen=True)
class Batches:
    """Stretches of the draws whose averages are as good as independent."""

    chains: int
    a_chain: int
    length: int

    @classmethod
    def of(cls, kind: Kind, shape: tuple[int, int], effective: float) -> "Batches":
        """`effective` is the least effective sample size of any quantity."""
        chains, draws = shape
        if kind == "particles":
            # Resampling ties a run's particles together, so only whole runs are independent.
            return cls(chains, 1, draws)
        memory = max(1.0, chains * draws / max(effective, 1.0))
        fitting = int(draws / (_MEMORIES_A_BATCH * memory))
        a_chain = min(max(min(fitting, _MOST_BATCHES // chains), 2), draws)
        return cls(chains, a_chain, draws // a_chain)

    @property
    def count(self) -> int:
        return self.chains * self.a_chain

    @property
    def size(self) -> int:
        return self.count * self.length

    @property
    def least_error(self) -> float:
        """A floor for the standard error of an average of values with variance one."""
        return float(_LEAST_ERROR / np.sqrt(self.size))

    def split(self, series: Array) -> Array:
        """(..., chain, draw) as (..., batch, length), less a remainder at each chain's start."""
        kept = series[..., series.shape[-1] - self.a_chain * self.length :]
        return kept.reshape(*series.shape[:-2], self.count, self.length)

    def average(self, series: Array) -> tuple[Array, Array]:
        """The average of (..., chain, draw), and its standard error."""
        return self.pool(self.split(series).mean(axis=-1))

    def pool(self, means: Array) -> tuple[Array, Array]:
        """The same from the batches' own averages, (..., batch)."""
        error = means.std(axis=-1) / np.sqrt(max(self.count - 1, 1))
        return means.mean(axis=-1), error
