"""One simulation: where the true values rank among each side's draws."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from conjugant.calibration.autocorrelation import least_effective
from conjugant.calibration.studies import CLOSED_FORM, SAMPLER, Study
from conjugant.core.arrays import EPS, Array, Points
from conjugant.core.draws import Request
from conjugant.core.errors import InputError, cause_of

KEPT = 63
"""Draws that each true value is ranked among."""
CHAINS = 2
LENGTHS = (200, 600, 2400, 9600)
"""A poor fit is repeated with smaller steps, and at the next length if its ESS was too low."""
_ENOUGH = 1.25 * KEPT
"""The least ESS to thin from, with a margin for the error of its estimate."""
_RESOLUTION = 100 * EPS
_FRAGILE = 0.05
"""If rounding the true values moves their log likelihood this much, the data hold no noise."""
LOST = "the likelihood of the true values was lost to rounding"


class UnhealthyError(Exception):
    """A fit that ran, but whose draws cannot be ranked."""


@dataclass(frozen=True)
class Outcome:
    """For each side, a fractional rank for each test quantity, or why there is none."""

    index: int
    ranks: dict[str, list[float]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    repeated: bool = False


class Simulation:
    """Its random numbers depend on the seed and its index alone, so it can run anywhere."""

    def __init__(self, study: Study, seed: int, index: int) -> None:
        first, *streams = np.random.default_rng([seed, index]).spawn(3)
        self._study, self._rngs = study, dict(zip((CLOSED_FORM, SAMPLER), streams, strict=True))
        self.repeated = False
        self.truth, self.observed = study.simulator.simulate(int(first.integers(2**63)))
        if not all(np.isfinite(v).all() for v in (*self.truth.values(), *self.observed.values())):
            raise UnhealthyError("the prior gave values too large to hold")

    def quantities(self, side: str) -> Array:
        """The test quantities, (quantities, 1 + KEPT): first the truth's, then the draws'."""
        rng = self._rngs[side]
        if side == CLOSED_FORM:
            return self._evaluate(self._study.exact(self.truth, self.observed, KEPT, rng))
        short = 0
        for attempt in range(len(LENGTHS)):
            self.repeated = attempt > 0
            tune = None if attempt else self._study.first_tuning
            run = Request(LENGTHS[short], CHAINS, tune, int(rng.integers(2**31)), min(attempt, 1))
            draws = self._study.sample(self.truth, self.observed, run)
            values = self._evaluate(draws.points)
            chains = values[:, 1:].reshape(len(values), *draws.shape)
            effective = least_effective(chains[~_constant(values[:, 1:])])
            if effective >= _ENOUGH and not draws.divergences:
                spaced = 1 + np.arange(KEPT) * (values.shape[1] - 1) // KEPT
                return values[:, np.r_[0, spaced]]
            short += effective < _ENOUGH
        if draws.divergences:
            raise UnhealthyError("transitions diverged, even with smaller steps")
        raise UnhealthyError(f"the chains had fewer than {_ENOUGH:.0f} effective draws")

    def ranks(self, side: str) -> Array:
        """Uniform on (0, 1) if the draws are right: ties are broken at random, as is each step."""
        values = self.quantities(side)
        continuous = np.concatenate(
            [np.full(value.size, value.dtype.kind == "f") for value in self.truth.values()]
        )
        scalars = slice(len(continuous))
        fixed, stuck = _constant(values), _constant(values[scalars, 1:])
        if (continuous & stuck & ~fixed[scalars]).any() or (continuous & stuck).all():
            raise UnhealthyError("the draws did not vary by more than rounding")
        # What is constant but for rounding, such as the diagonal of a correlation, is all ties.
        values[fixed] = 0
        below = (values[:, 1:] < values[:, :1]).sum(axis=1)
        ties = (values == values[:, :1]).sum(axis=1)
        return np.asarray((below + ties * self._rngs[side].random(len(values))) / (KEPT + 1))

    def _evaluate(self, draws: Points) -> Array:
        # A copy of the truth that is off in its last digit goes first, and is dropped below.
        points = {
            name: np.concatenate(
                [[true * (1 - EPS) if true.dtype.kind == "f" else true, true], draws[name]]
            )
            for name, true in self.truth.items()
        }
        if not all(np.isfinite(values).all() for values in points.values()):
            raise UnhealthyError("some draws were not finite")
        densities = self._study.simulator.log_densities(self.observed, points)
        likelihood = densities[:, 0]
        if not np.isfinite(likelihood[1]) or _FRAGILE < abs(likelihood[1] - likelihood[0]) < np.inf:
            raise UnhealthyError(LOST)
        # NaN marks a draw outside the support, which explains the data worst of all.
        columns = [values.reshape(len(values), -1) for values in points.values()]
        return np.column_stack([*columns, np.fmax(densities, -np.inf)])[1:].T


def run_simulation(study: Study, seed: int, index: int) -> Outcome:
    try:
        simulation = Simulation(study, seed, index)
    except Exception as error:
        return Outcome(index, failures=dict.fromkeys(study.sides, describe(error)))
    outcome = Outcome(index)
    for side in study.sides:
        try:
            outcome.ranks[side] = simulation.ranks(side).tolist()
        except Exception as error:
            outcome.failures[side] = describe(error)
    return replace(outcome, repeated=simulation.repeated)


def describe(error: Exception) -> str:
    message = cause_of(error)
    plain = isinstance(error, UnhealthyError | InputError)
    return message if plain else f"{type(error).__name__}: {message}"


def _constant(values: Array) -> NDArray[np.bool]:
    with np.errstate(invalid="ignore"):
        spread = np.ptp(values, axis=1)
    return np.asarray(np.isfinite(spread) & (spread <= _RESOLUTION * np.abs(values[:, 0])))
