"""What every backend is asked for, and what they share in answering."""

from collections.abc import Iterator
from contextlib import contextmanager

from conjugant.core.errors import InputError, cause_of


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
