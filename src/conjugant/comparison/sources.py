"""Where a comparison's draws come from: the fast form, a named sampler, or anyone's output."""

import math
from dataclasses import dataclass
from typing import Any

from conjugant import limits
from conjugant.checks.sequential import Request
from conjugant.comparison.pairing import Pairing
from conjugant.draws import Draws, check_run_length
from conjugant.errors import InputError
from conjugant.models import samplers
from conjugant.models.fast import sampling

DEFAULT_DRAWS = 20_000
"""Over all chains: enough to see a mean off by 0.05 sd, or an sd off by 5%."""


@dataclass(frozen=True, kw_only=True)
class Source:
    draws: int | None
    chains: int
    tune: int | None
    sampler: str | None

    def check(self, size: int) -> None:
        if self.sampler is not None:
            samplers.check_name(self.sampler)
        check_run_length(1 if self.draws is None else self.draws, self.chains, self.tune or 0, size)

    def draw(self, pairing: Pairing, request: Request, seed: int) -> Draws:
        size = sum(math.prod(shape) for shape in shapes(pairing).values())
        room = min(limits.DRAWS.most, limits.DRAW_CELLS.most // size) // self.chains
        asked = self.draws or math.ceil(DEFAULT_DRAWS / self.chains)
        # A longer rerun stops at the limit that the first run was held to.
        length = max(asked, min(asked * request.length, room - (self.tune or 0)))
        options: dict[str, Any] = {"draws": length, "chains": self.chains, "tune": self.tune}
        if self.sampler is None:
            return sampling.sample(pairing.form, seed=seed, careful=request.careful, **options)
        _require_variables(pairing)
        return samplers.draw(
            self.sampler, pairing.model, seed=seed, careful=request.careful, **options
        )


def foreign(pairing: Pairing, against: Any, names: Any, kind: Any) -> Draws:
    from conjugant.foreign_draws import load_draws

    _require_variables(pairing)
    labels = {"w": [pairing.coords[axis] for axis in pairing.dims["w"]]}
    return load_draws(against, shapes(pairing), names, kind, labels=labels)


def shapes(pairing: Pairing) -> dict[str, tuple[int, ...]]:
    coords = pairing.coords
    return {name: tuple(len(coords[axis]) for axis in axes) for name, axes in pairing.dims.items()}


def _require_variables(pairing: Pairing) -> None:
    if not pairing.model.free_RVs:
        raise InputError(
            f"The {pairing.fit.variant.name} model integrates its latent function out, so it has "
            "no variables for another sampler: leave out the sampler and outside draws."
        )
