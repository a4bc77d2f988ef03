"""Write a set of files into a folder, whole or not at all, beside whatever else is there.

The folder's `.conjugant` holds a lock, and the digest of each file that was written. A file is
Conjugant's to replace only while it still has that digest. New files are staged there in full,
then swapped in by renaming; a journal lets a swap that was cut short be undone, even after a kill.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path, PurePath

import msgspec
from filelock import FileLock

from conjugant.core.errors import InputError

type Content = bytes | memoryview

_HOME = ".conjugant"
_MANIFEST = f"{_HOME}/written.json"
_JOURNAL, _NEW, _OLD = (f"{_HOME}/staging/{part}" for part in ("journal.json", "new", "old"))


def check_folder(folder: str | PathLike[str], names: Iterable[str] = ("index.html",)) -> None:
    """Refuse now, before long work, what `write_folder` would refuse. Creates nothing."""
    folder = Path(folder)
    with locked(folder):
        _refuse_foreign(folder, names, _read_digests(folder / _MANIFEST))


def write_folder(
    folder: str | PathLike[str], files: Mapping[str, Content], supersedes: Sequence[str] = ()
) -> None:
    """Write `files`, keyed by relative path, such as "figures/a.svg".

    Earlier files of Conjugant's own that match a glob in `supersedes` (from the right, as in
    `PurePath.match`) go away with the same stroke, unless the user has changed them.
    """
    folder = Path(folder)
    if not (folder / _HOME).is_dir():
        check_folder(folder, files)
    (folder / _HOME).mkdir(parents=True, exist_ok=True)
    with locked(folder):
        known = _read_digests(folder / _MANIFEST)
        _refuse_foreign(folder, files, known)
        stale = [
            name
            for name in known.keys() - files.keys()
            if any(map(PurePath(name).match, supersedes)) and _holds(folder / name, known[name])
        ]
        fresh = {name: digest(content) for name, content in files.items()}
        manifest = msgspec.json.encode({n: d for n, d in (known | fresh).items() if n not in stale})
        try:
            for name, content in {**files, _MANIFEST: manifest}.items():
                _write(folder / _NEW / name, content)
            _write(folder / _JOURNAL, msgspec.json.encode(fresh | {_MANIFEST: digest(manifest)}))
            for name in stale:
                _move(folder / name, folder / _OLD / name)
            for name in (*files, _MANIFEST):
                if (folder / name).exists():
                    _move(folder / name, folder / _OLD / name)
                _move(folder / _NEW / name, folder / name)
            (folder / _JOURNAL).unlink()  # From here on, the new files stand.
        finally:
            _settle(folder)
        for parent in {(folder / name).parent for name in stale}:
            with suppress(OSError):
                parent.rmdir()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs from changing the folder, if it is one that runs can write to. Re-entrant."""
    if not (os.path.isdir(folder / _HOME) and os.access(folder / _HOME, os.W_OK)):  # noqa: PTH112
        yield
        return
    with FileLock(folder.resolve() / _HOME / "lock", is_singleton=True):
        _settle(folder)
        yield


def recover(folder: Path) -> None:
    """Wait for a swap that is under way, and undo one that was cut short."""
    if os.path.exists(folder / _JOURNAL):  # noqa: PTH110
        with locked(folder):
            pass


def wrote(folder: Path, name: str) -> bool:
    return name in _read_digests(folder / _MANIFEST)


def is_inside(name: str) -> bool:
    return not PurePath(name).anchor and ".." not in PurePath(name).parts


def digest(content: Content) -> str:
    return hashlib.sha256(content).hexdigest()


def _refuse_foreign(folder: Path, names: Iterable[str], known: Mapping[str, str]) -> None:
    for name in (*names, _MANIFEST):
        if not is_inside(name):
            raise ValueError(f"{name!r} is not a path inside the folder.")
        path = folder / name
        nearest = next(parent for parent in path.parents if os.path.lexists(parent))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder: choose another place for the output.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} cannot be written to: choose another folder.")
        if name != _MANIFEST and os.path.lexists(path) and not _holds(path, known.get(name)):
            why = "has changed since Conjugant wrote it" if name in known else "is not Conjugant's"
            raise InputError(
                f"{path} {why} and will not be overwritten: move it, or choose another folder."
            )


def _settle(folder: Path) -> None:
    """Undo a swap that did not finish, and clear the staging area."""
    journal = _read_digests(folder / _JOURNAL)
    for name, written in journal.items():
        if not (folder / _NEW / name).exists() and _holds(folder / name, written):
            _move(folder / name, folder / _NEW / name)
    if journal:
        for earlier in [path for path in (folder / _OLD).rglob("*") if path.is_file()]:
            place = folder / earlier.relative_to(folder / _OLD)
            if not os.path.lexists(place):
                _move(earlier, place)
        (folder / _JOURNAL).unlink()
    shutil.rmtree((folder / _JOURNAL).parent, ignore_errors=True)


def _read_digests(path: Path) -> dict[str, str]:
    """A missing or damaged list claims no file, which is the safe side."""
    try:
        listed = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}
    return {name: value for name, value in listed.items() if is_inside(name)}


def _holds(path: Path, expected: str | None) -> bool:
    if expected is None or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == expected


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the path in an error that lacks one, as that of a full disk does."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def _write(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming(path), path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # Some file systems report a full disk only now.


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
