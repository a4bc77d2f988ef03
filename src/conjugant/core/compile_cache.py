"""A temporary place for compiled models, where the home folder cannot be written to."""

import atexit
import os
import sys
from contextlib import suppress
from pathlib import Path


def ensure_writable() -> None:
    """Call before PyTensor is imported, which fails if it cannot make its folder."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "compiledir" in flags or "pytensor" in sys.modules or sys.platform == "win32":
        return
    with suppress(OSError, RuntimeError):
        (usual := Path.home() / ".pytensor").mkdir(exist_ok=True)
        if os.access(usual, os.W_OK):
            return
    for name in os.environ.get("PYTENSORRC", "~/.pytensorrc").split(os.pathsep):
        with suppress(OSError, RuntimeError):
            if b"compiledir" in Path(name).expanduser().read_bytes():
                return
    import shutil
    import tempfile

    with suppress(OSError):  # Fits in closed form need no folder at all.
        folder = tempfile.mkdtemp(prefix="conjugant-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        # Worker processes inherit these.
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={folder}".lstrip(",")
        for variable in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
            os.environ.setdefault(variable, folder)
