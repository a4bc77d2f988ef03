"""A claimed mode against the maximum of the model's own log density."""

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.records import Check, Status, number

_NEAR = 1e-6
"""An optimiser that ends this far below the claim, about 0.001 sd away, has found the same mode."""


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
