"""How far an approximation lies from the log evidence, where that is quick to find."""

import math
from collections.abc import Callable

from conjugant.claims.base import Context
from conjugant.integration.block import cells
from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region

_MOST_COORDINATES, _MOST_STATES = 60, 256
"""Beyond these the integral would take longer than the check that it only remarks on."""
_MOST_CELLS, _FEW = 30_000, 10
"""The same for numerical integrals, whose work is the model's numbers times its dimension squared,
or times what so few dimensions take."""


def gap_to_evidence(
    context: Context, value: Callable[[], float], what: str, most: int
) -> list[str]:
    """A sentence, or none. `most` dimensions may be left to quadrature or importance sampling."""
    model, rng = context.model, context.rng
    counts = (model.label_counts.get(name, math.inf) for name in model.owners[model.whole])
    if len(model.owners) > _MOST_COORDINATES or math.prod(counts) > _MOST_STATES:
        return []
    if cells(model) * max(len(model.owners), _FEW) ** 2 > _MOST_CELLS:
        most = 0
    try:
        evidence, error = Integrated(model, model.names, Region.of(model, rng), rng, most).total()
    except NoIntegralError:
        return []
    found = f"the log evidence, which is {evidence:.6g} to within {error:.1g}"
    if not abs(gap := evidence - value()) > max(error, 1e-9 * (1 + abs(evidence))):
        return [f"{what} equals {found}."]
    return [f"{what} lies {abs(gap):.3g} {'below' if gap > 0 else 'above'} {found}."]
