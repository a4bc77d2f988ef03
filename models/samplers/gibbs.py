"""The Gibbs sampler that is derived from the model."""

from typing import Any

from conjugant.api.gibbs import Checks, GibbsSampler
from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.formulas import read_joint


def prepare(model: Any) -> Sampler:
    """Each run reads the data afresh. Its formulas are checked again only if they have changed."""
    checked: list[GibbsSampler] = []

    def draw(request: Request) -> Draws:
        adapted = PyMCModel(model)
        joint = read_joint(adapted, {})
        for earlier in checked:
            again = GibbsSampler(adapted, joint, earlier.checks)
            if again.program.code == earlier.program.code:
                return again(request)
        checked.append(GibbsSampler(adapted, joint, Checks(adapted, request.seed)))
        return checked[-1](request)

    return draw
