"""Run independent jobs here or on any `concurrent.futures` executor, with the same results."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import contextmanager
from threading import RLock

from conjugant.errors import InputError

PYTENSOR = RLock()
"""Held while a job builds or calls PyTensor functions, which are not safe across threads."""


@contextmanager
def dask_executor(address: str, timeout: float = 10) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`. Dask runs a lost worker's jobs again."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A Dask scheduler needs an extra: pip install 'conjugant[dask]'."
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
    """Each job's place and its value or error, as it ends. Closing this cancels the rest."""
    if executor is None:
        yield from enumerate(map(_outcome, jobs))
        return
    if not callable(getattr(executor, "submit", None)) or hasattr(executor, "get_executor"):
        raise InputError(
            "executor must be a concurrent.futures executor; for Dask, use client.get_executor()."
        )
    places: dict[Future[T], int] = {}
    try:
        for place, job in enumerate(jobs):
            try:
                places[executor.submit(job)] = place
            except BrokenExecutor as error:
                yield place, error
        for future in as_completed(places):
            yield places[future], _outcome(future.result)
    finally:
        for future in places:
            future.cancel()


def _outcome[T](job: Callable[[], T]) -> T | Exception:
    try:
        return job()
    except Exception as error:
        return error
