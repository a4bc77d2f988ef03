"""Run the simulations in batches, here or on an executor."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import lru_cache, partial
from hashlib import sha256
from itertools import batched

import cloudpickle
import numpy as np

from conjugant import __version__
from conjugant.calibration.ranks import (
    Outcome,
    Simulation,
    UnhealthyError,
    describe,
    run_simulation,
)
from conjugant.calibration.studies import CLOSED_FORM, Study
from conjugant.core.errors import InputError
from conjugant.core.threads import serial_numpy
from conjugant.integrations.executors import PYTENSOR, finished

_BATCH = 20
_TRIALS = 5


def try_out(study: Study) -> str:
    """Refuse a side that raises in every trial. Returns a digest of what the trials computed.

    Code has no stable identity, but an edit to the model, the claim or the data changes that.
    """
    digest = sha256(repr((__version__, study.sides, study.sampler_name)).encode())
    for side in study.sides:
        # A named sampler's draws depend on the processor's rounding; its name stands for them.
        own_code = side == CLOSED_FORM or callable(study.sampler)
        errors = []
        for index in range(_TRIALS):
            try:
                values = Simulation(study, 0, index).quantities(side)
            except UnhealthyError:
                values = np.zeros((1, 1))
            except Exception as error:
                errors.append(error)
                continue
            figures = values[:, :4] if own_code else values[:, 0]
            digest.update(" ".join(f"{figure:.8e}" for figure in figures.ravel()).encode())
            if not own_code:
                break
        if len(errors) == _TRIALS:
            if isinstance(errors[0], InputError):
                raise errors[0]
            message = f"The {side} fails on simulated data ({describe(errors[0])})."
            raise InputError(message) from errors[0]
    return digest.hexdigest()


def run_batches(
    study: Study, seed: int, indices: Sequence[int], executor: Executor | None
) -> Generator[list[Outcome]]:
    """Each batch as it ends."""
    run = partial(_run, study)
    if executor is not None:
        run = partial(_run_shipped, cloudpickle.dumps(study))
    jobs = [partial(run, seed, batch) for batch in batched(indices, _BATCH)]
    with closing(finished(jobs, executor)) as ended:
        for _, outcomes in ended:
            if isinstance(outcomes, Exception):
                raise outcomes
            yield outcomes


@serial_numpy
def _run(study: Study, seed: int, indices: Sequence[int]) -> list[Outcome]:
    return [run_simulation(study, seed, index) for index in indices]


def _run_shipped(payload: bytes, seed: int, indices: Sequence[int]) -> list[Outcome]:
    with PYTENSOR:
        study = _unpacked(payload)
    return _run(study, seed, indices)


@lru_cache(maxsize=2)
def _unpacked(payload: bytes) -> Study:
    """Kept, so that a worker compiles once for all its batches."""
    study: Study = cloudpickle.loads(payload)
    study.simulator  # noqa: B018
    return study
