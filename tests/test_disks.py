"""A full disk, and a home folder that cannot be written to."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conjugant.io import folders


def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folders.write_folder(tmp_path, {"index.html": b"old"})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left.*{tmp_path}.*index.html"):
        folders.write_folder(tmp_path, {"index.html": b"new"})
    assert (tmp_path / "index.html").read_bytes() == b"old"


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full.")
def test_full_standard_output_is_named():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "conjugant", "fit", "-", "y ~ x"]
        rows = b"x,y\n1,2\n2,5\n4,6\n5,9\n"
        done = subprocess.run(command, input=rows, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2
    assert done.stderr.endswith(b"No space left on device: standard output.\n")


@pytest.mark.skipif(sys.platform == "win32", reason="The cache is not in the home folder.")
def test_an_unwritable_home_gets_a_temporary_compile_cache(tmp_path):
    (home := tmp_path / "home").touch()  # Not even root can make a folder in a file.
    own = {k: v for k, v in os.environ.items() if not k.startswith("PYTENSOR")}
    code = "import conjugant, pytensor; print(pytensor.config.compiledir)"
    environment = own | {"HOME": str(home), "TMPDIR": str(tmp_path)}
    cache = Path(subprocess.check_output([sys.executable, "-c", code], env=environment, text=True))
    assert cache.is_relative_to(tmp_path)
    assert not list(tmp_path.glob("conjugant-*"))
