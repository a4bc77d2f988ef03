"""Finished simulations on disk, as JSON lines: a header, then one line for each."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
from filelock import FileLock, Timeout

from conjugant.calibration.ranks import Outcome
from conjugant.core.errors import InputError
from conjugant.io.folders import naming

_OPENING = b'{"format":"conjugant calibration"'


@dataclass(frozen=True)
class _Header:
    format: str
    job: str
    seed: int


class Checkpoint:
    """`seed` is the recorded one, or None for a new file. Nothing is written before `begin`."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file
        file.seek(0)
        opening = file.read(len(_OPENING))
        if opening not in (b"", _OPENING):
            raise InputError(f"{path} is not a calibration checkpoint, and was left as it is.")
        # What follows the last line break is a write that was cut short.
        *lines, torn = (opening + file.read()).split(b"\n")
        self._whole = file.tell() - len(torn)
        try:
            self._header = msgspec.json.decode(lines[0], type=_Header) if lines else None
            self._outcomes = [msgspec.json.decode(line, type=Outcome) for line in lines[1:]]
        except msgspec.DecodeError as error:
            raise self._damaged(str(error)) from None
        self.seed = None if self._header is None else self._header.seed

    def begin(self, job: str, seed: int, sides: Sequence[str], quantities: int) -> list[Outcome]:
        """What this job had finished."""
        header = _Header("conjugant calibration", job, seed)
        if self._header not in (None, header):
            what = "seed" if self.seed != seed else "model, claim, data, sampler or version"
            raise InputError(f"{self._path} was made with another {what}: name a new checkpoint.")
        for outcome in self._outcomes:
            whole = sorted([*outcome.ranks, *outcome.failures]) == sorted(sides)
            ranks = outcome.ranks.values()
            if not whole or any(len(r) != quantities or min(r) < 0 or max(r) > 1 for r in ranks):
                raise self._damaged(f"simulation {outcome.index + 1}")
        self._file.truncate(self._whole)
        if self._header is None:
            self.add([header])
        return self._outcomes

    def add(self, records: Sequence[Outcome | _Header]) -> None:
        with naming(self._path):
            self._file.write(msgspec.json.Encoder().encode_lines(records))
            self._file.flush()
            os.fsync(self._file.fileno())

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"The checkpoint {self._path} is damaged ({cause}).")


@contextmanager
def open_checkpoint(path: Path) -> Iterator[Checkpoint]:
    with ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("a+b")
            held.callback(naming(path)(file.close))  # Closing tries a failed write again.
            held.enter_context(FileLock(path.with_name(f".{path.name}.conjugant-lock"), timeout=0))
        except Timeout:
            raise InputError(f"Another run is using the checkpoint {path}.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be used as a checkpoint ({error.strerror}).") from None
        yield Checkpoint(path, file)
