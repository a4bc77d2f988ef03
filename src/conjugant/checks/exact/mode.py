"""A claimed mode against the maximum of the model's own log density."""

from functools import partial

import numpy as np

from conjugant.checks.exact.typical_set import other_peaks, own_points, peak_coordinates
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.newton import whiten
from conjugant.core.optimise import LogDensity, coordinate_ascent, maximise
from conjugant.core.records import Check, Status, number

_NEAR = 1e-6
"""An optimiser that ends this far below the claim, about 0.001 sd away, has found the same mode."""
MOST_SEARCHED = 60
"""Beyond this many coordinates, a search without a gradient takes many seconds."""
_OTHER_STARTS = 3
"""Draws of the prior from which Newton's method looks for a higher peak."""
_NEIGHBOUR = 1e-4
"""In sds: near enough that only the slope on each side of a kink decides."""


def declared_density(model: Model, coordinates: Array) -> float:
    """The log joint at unconstrained coordinates, with no Jacobian, as in `pm.find_MAP`."""
    return model.logp(model.constrain(coordinates)[0])


def highest_point(
    model: Model, near: Point, tolerance: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The best that searches from `near` and from the prior find, and each coordinate's width.

    Newton's method serves where the model has a gradient and a smooth peak.
    """
    density, whole, claimed = partial(declared_density, model), model.whole, model.unconstrain(near)
    gradient = model.gradient(jacobian=False) if np.isfinite(claimed).all() else None
    if gradient:
        local = whiten(gradient, claimed)
        if local.converged or len(claimed) > MOST_SEARCHED:
            own = [model.start, *model.prior_draws(_OTHER_STARTS, int(rng.integers(2**32)))]
            starts = [-claimed, *map(model.unconstrain, own)] if local.converged else []
            ends = [whiten(gradient, start, local.axes).centre for start in starts]
            rough = local if local.converged else whiten(gradient, claimed, step=1)
            widths = 1 / np.linalg.norm(np.linalg.pinv(rough.matrix, rtol=0), axis=0)
            if not local.converged:
                # Kinks mostly lie along the axes, and there one coordinate alone can improve.
                moves = max(_NEIGHBOUR, 4 * np.sqrt(tolerance)) * np.diag(widths)
                ends = [rough.centre, *(claimed + moves), *(claimed - moves)]
            return _best(density, [claimed, local.centre, *ends]), widths
    typical, widths = peak_coordinates(model, [near, *own_points(model, rng)], rng)
    starts = [free for free in (claimed, typical) if np.isfinite(free.sum() + density(free))]
    ends = [coordinate_ascent(density, start, whole, widths)[0] for start in starts]
    ends += other_peaks(model, density, typical, widths, rng)
    return maximise(density, _best(density, starts + ends), widths * ~whole), widths


def _best(density: LogDensity, points: list[Array]) -> Array:
    return points[int(np.nanargmax([density(point) for point in points]))]


def check_mode(
    claimed: float, rivals: Array, tolerance: float, which: str, what: str = "PyMC's log density"
) -> Check:
    """No point may be higher than a mode, and a search must come close to it.

    Args:
        claimed: the model's log density at the claimed mode.
        rivals: its log density at the optimiser's results, or at the claim's near neighbours.
        tolerance: the rounding bound of one log density.
        which: the mode meant, such as "joint mode of w and noise_precision".
    """
    rivals = rivals[np.isfinite(rivals)]
    if not len(rivals) or np.isnan(claimed):
        return Check("mode", Status.INCONCLUSIVE, f"The search for the {which} did not succeed.")
    gain = float(rivals.max() - claimed)
    # Near a maximum, a log density that is lower by d lies sqrt(2 d) sds away.
    distance = float(np.sqrt(2 * abs(gain)))
    figures = {"gain": number(gain), "distance": number(distance)}
    if gain > 2 * tolerance:
        summary = (
            f"{what} is higher by {gain:.2g}, about {distance:.2g} sd away from what is given as "
            f"the {which}."
        )
        return Check("mode", Status.FAIL, summary, figures)
    if -gain > _NEAR + 2 * tolerance:
        summary = f"The optimiser stopped {distance:.2g} sd short of the {which}."
        return Check("mode", Status.INCONCLUSIVE, summary, figures)
    within = np.sqrt(2 * (abs(gain) + 2 * tolerance))
    if within > 1:
        summary = f"Double precision places the {which} only to within {within:.1g} sd."
        return Check("mode", Status.INCONCLUSIVE, summary, figures)
    summary = f"{what} peaks within {within:.1g} sd of the {which}."
    return Check("mode", Status.PASS, summary, figures)
