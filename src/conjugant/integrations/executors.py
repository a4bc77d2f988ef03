"""Run independent jobs here or on any `concurrent.futures` executor, with the same results."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from threading import RLock
from typing import Any

import cloudpickle

from conjugant.core.errors import InputError

PYTENSOR = RLock()
"""Held while a job builds or calls PyTensor functions, which are not safe across threads."""
_MOST_IN_FLIGHT = 512
"""Each job that is handed over carries its own copy of the model and the data."""


@contextmanager
def dask_executor(address: str, timeout: float = 10) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`. Dask runs a lost worker's jobs again."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A Dask scheduler needs an extra: pip install '.[dask]' in Conjugant's folder."
        ) from None
    if not address:
        raise InputError("The Dask scheduler's address is empty.")
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client:
        yield client.get_executor(pure=False)


def finished[T](
    jobs: Sequence[Callable[[], T]], executor: Executor | None
) -> Generator[tuple[int, T | Exception]]:
    """Each job's place and its value or error, as it ends. Closing this cancels the rest.

    A process pool breaks for good when one worker dies. The jobs that it lost are run here.
    """
    _check_executor(executor)
    waiting = iter(range(len(jobs)))
    running: dict[Future[T], int] = {}
    lost: list[int] = []
    try:
        while executor is not None:
            for place in islice(waiting, _MOST_IN_FLIGHT - len(running)):
                try:
                    running[executor.submit(_Portable(jobs[place]))] = place
                except BrokenExecutor:
                    lost.append(place)
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                place, outcome = running.pop(future), _outcome(future.result)
                if isinstance(outcome, BrokenExecutor):
                    lost.append(place)
                else:
                    yield place, outcome
        for place in chain(lost, waiting):
            yield place, _outcome(jobs[place])
    finally:
        for future in running:
            future.cancel()


def _check_executor(executor: Executor | None) -> None:
    usable = callable(getattr(executor, "submit", None)) and not hasattr(executor, "get_executor")
    if executor is not None and not usable:
        raise InputError(
            "executor must be a concurrent.futures executor; for Dask, use client.get_executor()."
        )


@dataclass(frozen=True)
class _Portable[T]:
    """Process pools use plain pickle, which cannot take a lambda, such as a user's own basis."""

    job: Callable[[], T]

    def __call__(self) -> T:
        return self.job()

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self.job),)


def _outcome[T](job: Callable[[], T]) -> T | Exception:
    try:
        return job()
    except Exception as error:
        return error
