"""A run of draws set against what is claimed of it, before any statistic is computed."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

import numpy as np

from conjugant.checks.draws.quantities import Quantities
from conjugant.core.arrays import Array
from conjugant.core.draws import Draws

if TYPE_CHECKING:
    from conjugant.checks.draws.flux import Flux


@dataclass(frozen=True, eq=False)
class SteinResiduals:
    """Series, (quantities, chain, draw), that average zero by Stein's identity, in any marginal.

    To first order `shifts` average the error of a mean in sds, and `stretches` that of a variance.
    """

    labels: tuple[str, ...]
    shifts: Array
    stretches: Array


@dataclass(frozen=True, eq=False)
class Harmonic:
    """Quantities that are claimed to be the logs of harmonic means over the posterior.

    A leave-one-out density is the harmonic mean of its row's likelihood, and a predictive density
    is one over the harmonic mean of the likelihood's reciprocal.

    Attributes:
        check: the check that they belong to.
        logs: (quantities, chain, draw).
        exact: NaN where a quantity has no exact value.
        rounding: bounds the arithmetic's error, which is all there is if the draws hardly move one.
    """

    check: str
    labels: tuple[str, ...]
    logs: Array
    exact: Array
    rounding: float


@dataclass(frozen=True, eq=False)
class Observation:
    """One run, set against one claim or, once added up, against several.

    Attributes:
        posterior: the model's scalars, each against its own distribution.
        joint: sets of scores, each of which is independent if the joint posterior is right.
        monitored: the scalars whose mixing matters, if they are not those of `posterior`.
        fluxes: the draws against the model alone.
    """

    draws: Draws
    posterior: list[Quantities] = field(default_factory=list)
    joint: list[Quantities] = field(default_factory=list)
    predictive: list[Quantities] = field(default_factory=list)
    harmonic: list[Harmonic] = field(default_factory=list)
    monitored: list[Quantities] = field(default_factory=list)
    residuals: list[SteinResiduals] = field(default_factory=list)
    fluxes: list[Flux] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        """Whether the draws can be put through the model."""
        return all(np.isfinite(group.values).all() for group in (*self.posterior, *self.monitored))

    def __add__(self, other: Observation) -> Observation:
        lists = (getattr(self, f.name) + getattr(other, f.name) for f in fields(self)[1:])
        return Observation(self.draws, *lists)
