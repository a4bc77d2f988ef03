"""How hard a posterior is to compute, measured on the model so that no claim can plead it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.typical_set import suits_batches
from conjugant.core.arrays import EPS, Array, Point
from conjugant.core.base import Model
from conjugant.core.optimise import coordinate_ascent, evenly_spaced, near_peak_by_blocks, quadratic
from conjugant.densities.factors import Factor

NEARLY_SINGULAR = 1e8
"""An inverse with this condition number has lost half its digits."""
_FEWEST_BATCHED = 20
"""With fewer coordinates, all their pairs take less time than preparing a model for batches."""
_MOST_COORDINATES = 60
"""The curvature takes half the square of this many evaluations."""
_SCIPY_REFUSES = 1e10
"""SciPy takes an eigenvalue under 2e-10 of the largest for zero, so more changes nothing."""
_ILL_CONDITIONED = 1e4
"""Below this, a matrix costs too few digits to be named as the cause of a doubt."""


@dataclass(frozen=True)
class ConditionNumber:
    """The conditioning of the precision matrix of the claimed variables that have no bounds.

    Attributes:
        number: its condition number at unit diagonal.
        in_units: the same as it stands, which is what SciPy's eigenvalues feel.
        offset: how many sds the posterior lies from zero.
    """

    number: float = 1.0
    in_units: float = 1.0
    offset: float = 0.0

    def inverse(self, depth: float, squared: bool) -> float:
        """The roundings that an explicit inverse can cost a log density, `depth` below its peak.

        Its columns are each solved with an error of their own, which costs the condition number
        to the power 3/2, also in the mean that it multiplies. That mean may be `squared` in
        y'y - m'Am, which sets a rate, a scale or the evidence.
        """
        mean = self.offset**2 * depth if squared else 0.0
        columns = self.number**1.5 * (depth + self.offset * depth**0.5)
        return float(columns + self.number * mean + self.in_units * depth)

    @property
    def _size(self) -> str:
        """The condition number in words. Where it is cut off, it is quoted as a bound."""
        if self.number >= 1 / EPS:
            return "cannot be measured in double precision"
        if self.in_units >= _SCIPY_REFUSES:
            return f"is above {_SCIPY_REFUSES:.0e}"
        # Of many coordinates only some are measured.
        return f"is about {self.in_units:.0e} or more"

    @property
    def cause(self) -> str:
        """Why a right formula may round badly here, and the remedy."""
        if max(self.number, self.in_units) > max(self.offset**2, _ILL_CONDITIONED):
            return (
                f"the posterior's condition number {self._size}: "
                "centre and scale the predictors, or solve by QR, and verify again"
            )
        return (
            "the data are large for their spread, or in single precision: centre them, or work "
            "from residuals in double precision, and verify again"
        )


def condition_number(model: Model, names: Sequence[str], base: Point) -> ConditionNumber:
    """The conditioning of `names` at their peak, with the other variables as in `base`."""
    unbounded = [name for name in names if name not in model.transformed | model.discrete]
    if not unbounded:
        return ConditionNumber()
    block = Factor.over(model, unbounded)
    centre = block.get(base).ravel()

    def density(value: Array) -> float:
        return model.logp(block.put(base, value))

    def together(values: Array) -> Array:
        held = {name: np.broadcast_to(v, (len(values), *v.shape)) for name, v in base.items()}
        return model.log_joint(held | block.split(values, (len(values),)))

    chosen = evenly_spaced(range(len(centre)), _MOST_COORDINATES)
    axes, rest = np.arange(len(centre))[:, None] == chosen, centre.copy()
    rest[chosen] = 0
    many = together if len(chosen) > _FEWEST_BATCHED else None
    if many and suits_batches(model):
        every, rng = [np.arange(len(chosen))], np.random.default_rng(0)
        found = near_peak_by_blocks(
            lambda v: together(rest + v @ axes.T), centre[chosen], every, rng
        )
    else:
        found = coordinate_ascent(lambda v: density(rest + axes @ v), centre[chosen])
    centre[chosen], widths = found
    precision = quadratic(density, centre, axes * widths, many)[1]
    if not np.isfinite(precision).all() or not (np.diag(precision) > 0).all():
        return ConditionNumber()
    scale = np.sqrt(np.diag(precision))
    unit = precision / np.outer(scale, scale)
    # The step is one width in the coordinate that is farthest from zero.
    farthest = max(float(np.abs(centre[chosen] / widths).max()), 1.0)
    radial = quadratic(density, centre, centre[:, None] / farthest)[1].item()
    offset = farthest * np.sqrt(abs(radial)) if np.isfinite(radial) else farthest
    noise = float(rounding_bound(farthest, density(centre)))
    # An eigenvalue that differences cannot resolve may be as small as any.
    number = _condition(unit) if _condition(unit) * noise < 1 else 1 / EPS
    units = scale / widths
    in_units = min(_condition(unit * np.outer(units, units)), _SCIPY_REFUSES)
    return ConditionNumber(number, in_units, float(offset))


def _condition(matrix: Array) -> float:
    roots = np.abs(np.linalg.eigvalsh(matrix))
    return float(roots.max() / max(roots.min(), EPS * roots.max()))
