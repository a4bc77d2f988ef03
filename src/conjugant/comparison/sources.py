"""Where a comparison's draws come from: the fast form, a named sampler, or anyone's output."""

import math
from dataclasses import dataclass
from typing import Any

from conjugant.checks.draws.sequential import Rerun
from conjugant.comparison.pairing import Pairing
from conjugant.core import limits
from conjugant.core.draws import Draws, check_run_length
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

    def draw(self, pairing: Pairing, request: Rerun, seed: int) -> Draws:
        room = min(limits.DRAWS.most, limits.DRAW_CELLS.most // pairing.size) // self.chains
        asked = self.draws or math.ceil(DEFAULT_DRAWS / self.chains)
        # A longer rerun stops at the limit that the first run was held to.
        length = max(asked, min(asked * request.length, room - (self.tune or 0)))
        options: dict[str, Any] = {"draws": length, "chains": self.chains, "tune": self.tune}
        if self.sampler is None:
            return sampling.sample(pairing.form, seed=seed, careful=request.careful, **options)
        return pairing.sample(self.sampler, seed=seed, careful=request.careful, **options)


def foreign(pairing: Pairing, against: Any, names: Any, kind: Any) -> Draws:
    from conjugant.io.draws import load_draws

    labels = {"w": [pairing.coords[axis] for axis in pairing.dims.get("w", ())]}
    return load_draws(against, pairing.shapes, names, kind, labels=labels)
