"""The arguments that say where draws come from, which `compare` and `verify` share."""

from dataclasses import dataclass
from typing import Any

from conjugant.core.base import Model
from conjugant.core.draws import Draws, Kind, RunLength, check_run_length
from conjugant.core.errors import InputError
from conjugant.models import samplers


@dataclass(frozen=True)
class Sampling:
    """As documented in `compare`. Arguments that contradict each other are refused at once."""

    draws: int | None
    chains: int
    tune: int | None
    sampler: str | None
    against: Any
    names: Any
    kind: Kind | None

    def __post_init__(self) -> None:
        if self.against is not None and self.sampler is not None:
            raise InputError("Give either a sampler or draws to compare against, not both.")
        if self.against is None and (self.names is not None or self.kind is not None):
            raise InputError("names and kind describe the draws in against, but none are given.")
        if self.sampler is not None:
            samplers.check_name(self.sampler)

    @property
    def by_default(self) -> bool:
        """Whether the choice of sampler is left to us."""
        return self.against is None and self.sampler is None

    @property
    def keywords(self) -> dict[str, Any]:
        """For the call that replays the result."""
        return vars(self) | {"chains": None if self.chains == RunLength.chains else self.chains}

    def length(self, model: Model, *, adaptive: bool, total: int = RunLength.total) -> RunLength:
        draws = 1 if self.draws is None else self.draws
        check_run_length(draws, self.chains, self.tune or 0, len(model.owners))
        return RunLength(self.draws, self.chains, self.tune, total, adaptive and self.draws is None)

    def given(self, model: Model) -> Draws | None:
        """The draws in `against`, under the model's names and in the order of its labels."""
        if self.against is None:
            return None
        from conjugant.io.draws import load_draws  # xarray, which only these need.

        labels = {name: model.axes(name) for name in model.names}
        return load_draws(
            self.against, model.shapes, self.names, self.kind, labels, model.dims, model.discrete
        )
