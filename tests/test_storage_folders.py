import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from conjugant.core.errors import InputError
from conjugant.io.folders import check_folder, write_folder

EARLIER = {"index.html": b"old page", "draws.nc": b"old draws", "gone/index.html": b"old member"}
LATER = {"index.html": b"new page", "draws.nc": b"new draws", "new/index.html": b"new member"}
PAGES = ["index.html"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in files
        if ".conjugant" not in path.parts
    }


def test_a_second_write_replaces_its_own_files_and_leaves_the_rest(tmp_path):
    write_folder(tmp_path, EARLIER | {"figure.svg": b"ours, but not superseded"})
    (tmp_path / "notes.txt").write_bytes(b"mine")
    write_folder(tmp_path, LATER, PAGES)
    kept = {"notes.txt": b"mine", "figure.svg": b"ours, but not superseded"}
    assert contents(tmp_path) == LATER | kept
    assert not (tmp_path / "gone").exists()


@pytest.mark.parametrize("earlier", [{}, EARLIER], ids=["never ours", "changed since"])
def test_the_users_file_is_never_overwritten(tmp_path, earlier):
    write_folder(tmp_path, earlier)
    (tmp_path / "draws.nc").write_bytes(b"mine")
    for attempt in (check_folder, write_folder):
        with pytest.raises(InputError, match=r"draws\.nc .* will not be overwritten"):
            attempt(tmp_path, LATER)
    assert contents(tmp_path) == earlier | {"draws.nc": b"mine"}


def test_a_superseded_file_that_the_user_changed_stays(tmp_path):
    write_folder(tmp_path, EARLIER)
    (tmp_path / "gone/index.html").write_bytes(b"annotated")
    write_folder(tmp_path, LATER, PAGES)
    assert contents(tmp_path) == LATER | {"gone/index.html": b"annotated"}


def test_a_link_in_place_of_a_file_is_the_users(tmp_path):
    write_folder(tmp_path / "out", EARLIER)
    (tmp_path / "out/index.html").rename(tmp_path / "kept.html")
    (tmp_path / "out/index.html").symlink_to(tmp_path / "kept.html")
    with pytest.raises(InputError):
        write_folder(tmp_path / "out", LATER)


def test_a_list_of_files_cannot_claim_one_outside_its_folder(tmp_path):
    write_folder(tmp_path, {"index.html": b"page"})
    write_folder(tmp_path / "out", {})
    listed = (tmp_path / ".conjugant/written.json").read_text().replace("index", "../index")
    (tmp_path / "out/.conjugant/written.json").write_text(listed)
    write_folder(tmp_path / "out", LATER, PAGES)
    assert (tmp_path / "index.html").exists()


def test_checking_and_refusing_create_nothing(tmp_path):
    (tmp_path / "index.html").write_bytes(b"mine")
    check_folder(tmp_path / "a/b")
    with pytest.raises(InputError, match="not a folder"):
        check_folder(tmp_path / "index.html/out")
    with pytest.raises(InputError):
        write_folder(tmp_path, LATER)
    assert list(tmp_path.iterdir()) == [tmp_path / "index.html"]


@pytest.mark.parametrize(
    ("owner", "step", "error"),
    [
        (os, "fsync", OSError(errno.ENOSPC, "No space left on device")),
        (Path, "replace", OSError(errno.ENOSPC, "No space left on device")),
        (Path, "replace", KeyboardInterrupt()),
    ],
)
def test_a_fault_at_any_step_leaves_the_earlier_files(tmp_path, monkeypatch, owner, step, error):
    write_folder(tmp_path, EARLIER)
    real = getattr(owner, step)
    for failing in count():
        calls = count()

        def flaky(*arguments, calls=calls, failing=failing):
            outcome = real(*arguments)
            if next(calls) == failing:
                raise error
            return outcome

        monkeypatch.setattr(owner, step, flaky)
        try:
            write_folder(tmp_path, LATER, PAGES)
            break
        except type(error):
            assert contents(tmp_path) == EARLIER
    assert failing > len(LATER)
    assert contents(tmp_path) == LATER


KILLED = """
import itertools, os, pathlib, sys
from conjugant.io.folders import write_folder
calls, real = itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(9) if next(calls) == 4 else real(*paths)
write_folder(sys.argv[1], {LATER}, ["index.html"])
"""


def test_a_swap_cut_short_by_a_kill_is_undone_by_the_next_run(tmp_path):
    write_folder(tmp_path, EARLIER)
    killed = subprocess.run([sys.executable, "-c", KILLED.format(LATER=LATER), tmp_path])
    assert killed.returncode == 9
    assert contents(tmp_path) not in (EARLIER, LATER)
    check_folder(tmp_path, LATER)
    assert contents(tmp_path) == EARLIER


def test_runs_at_once_leave_the_whole_of_one(tmp_path):
    def run(number):
        write_folder(tmp_path / "out", {f"{name}.txt": b"%d" % number for name in "abcdef"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(12)))
    files = contents(tmp_path / "out")
    assert len(files) == 6
    assert len(set(files.values())) == 1
