"""Input past a limit is refused before the memory for it is asked for."""

import io
import subprocess
import sys
import tracemalloc

import numpy as np
import openpyxl
import pytest
from reading_support import refusal

import conjugant as cj
from conjugant.core import limits

ROWS = np.arange(600_000.0)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ C(y)", "600,000 categories"),
        ("y ~ C(y % 900):C(y % 899)", "weights"),
        ("y ~ C(y % 1000)", "600,000,000 design cells"),
        ("y ~ gaussian(y, 4000)", "design cells"),
    ],
)
def test_oversized_designs_are_refused_before_they_are_built(formula, words):
    cj.read({"y": [1, 2]}, "y ~ 1")  # So that imports are not counted.
    tracemalloc.start()
    try:
        message = refusal({"y": ROWS}, formula)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert words in message
    assert peak < 30 * ROWS.nbytes


def test_an_id_column_is_refused_unless_the_formula_groups_it():
    frame = {"id": [f"{'ab'[n % 2]}{n}" for n in range(2000)], "y": ROWS[:2000]}
    assert "'id' needs 2,000 categories" in refusal(frame, "y ~ .")
    assert cj.read(frame, "y ~ C(id.str[0])").weights == 2


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES.most + 1)
    assert "over the limit" in refusal(path)


def test_a_far_off_cell_in_a_workbook_is_refused():
    book, file = openpyxl.Workbook(write_only=False), io.BytesIO()
    book.active.append(["x", "y"])
    book.active["XFD100000"] = "stray"
    book.save(file)
    assert "sheet cells" in refusal(file.getvalue())


def test_the_options_import_no_heavy_library():
    code = "import sys, conjugant.io.reading.options; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
