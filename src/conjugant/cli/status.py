"""Exit statuses. A script must never mistake a crash for a verdict."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.reports.text import printable

OF_VERDICT = {"agree": 0, "disagree": 1, "inconclusive": 3}
BAD_INPUT, CRASH, INTERRUPTED, BROKEN_PIPE = 2, 70, 130, 141


@contextmanager
def reported() -> Iterator[None]:
    """Turn whatever goes wrong into a message on standard error and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None
    except BrokenPipeError:
        _abandon_output()
        raise SystemExit(BROKEN_PIPE) from None
    except (InputError, NoClosedFormError, OSError) as error:
        print(f"Error: {printable(_sentence(error))}", file=sys.stderr)
        raise SystemExit(BAD_INPUT) from None
    except Exception:
        print(*map(printable, traceback.format_exc().split("\n")), sep="\n", file=sys.stderr)
        print("Conjugant crashed. This is no verdict.", file=sys.stderr)
        raise SystemExit(CRASH) from None


def _abandon_output() -> None:
    """Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _sentence(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    place = error.filename
    if not place and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        # Conjugant's own files are named where they are written, which leaves these two.
        place = "standard output"
        if pytensor := sys.modules.get("pytensor"):
            place += f", or the compile cache in {pytensor.config.base_compiledir}"
    try:
        sys.stdout.flush()
    except OSError:
        place = error.filename or "standard output"
        _abandon_output()
    return f"{error.strerror}: {place}." if place else f"{error.strerror}."
