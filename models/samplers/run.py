"""What every backend is asked for, and what they share in answering."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from conjugant.core.draws import Draws
from conjugant.core.errors import InputError, cause_of


@dataclass(frozen=True)
class Request:
    draws: int
    chains: int
    tune: int | None
    seed: int
    careful: bool = False

    @property
    def target_accept(self) -> float:
        """One divergence spoils a run, so a long one takes smaller steps than the usual 0.8."""
        return 0.95 if self.careful else 0.9 if self.draws > 1000 else 0.8

    def tuning(self, default: int) -> int:
        steps = default if self.tune is None else self.tune
        return max(2 * steps, 1000) if self.careful else steps


type Backend = Callable[[Request], Draws]
"""A sampler that is ready to run on one model."""


@contextmanager
def refusing(sampler: str) -> Iterator[None]:
    """Turn a library's "not for this model" into one sentence."""
    from pymc.exceptions import SamplingError
    from pytensor.gradient import NullTypeGradError

    try:
        yield
    except (NotImplementedError, NullTypeGradError, SamplingError) as error:
        cause = cause_of(error)
        raise InputError(f"The {sampler} sampler cannot run on this model ({cause}).") from error
