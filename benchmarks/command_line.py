"""Whole processes, start-up included: `compare` with its report, the imports, and the suite."""

import csv
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from harness import Cost, Row, processes, run, show

CONJUGANT = (sys.executable, "-m", "conjugant")
PLAIN = (sys.executable, Path(__file__).with_name("plain_report.py").resolve())
BASELINE = "import numpy, scipy.linalg"
SUITE_SECONDS = 40
_TARGET, _PREDICTOR = "manatees_killed", "powerboats_thousands"


def rows() -> Iterator[Row]:
    yield from _start_up()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copy(str(files("conjugant.datasets") / "manatees.csv"), folder)
        yield from _compare(folder)
        (suite,) = processes([*CONJUGANT, "suite", "--seed", "1"], repeats=1, cwd=folder)
        work = "`conjugant suite`, with its reports"
        yield Row(work, f"a limit of {SUITE_SECONDS} s", suite, Cost(SUITE_SECONDS), 1)


def _compare(folder: Path) -> Iterator[Row]:
    """The peer takes PyMC's default of 1,000 draws a chain, a fifth of what Conjugant takes."""
    formula = f"{_TARGET} ~ {_PREDICTOR}"
    commands = (
        [*CONJUGANT, "compare", "manatees.csv", formula, "--out", "ours", "--seed", "1"],
        [*PLAIN, "manatees.csv", _TARGET, _PREDICTOR, "theirs"],
    )
    ours, theirs = processes(*commands, cwd=folder)
    (saved,) = json.loads((folder / "ours/results.json").read_text())["comparisons"]
    means = [r for r in saved["rows"] if (r["check"], r["statistic"]) == ("posterior", "mean")]
    summary = csv.DictReader((folder / "theirs/summary.csv").read_text().splitlines())
    plain = {line[""]: line for line in summary}
    for row in means:
        line = plain[row["quantity"]]
        assert abs(float(line["mean"]) - row["exact"]) < 5 * float(line["mcse_mean"]), row
    yield Row("`conjugant compare`, with its report", "a PyMC and ArviZ script", ours, theirs, 2)
    cold = (run([*_new_cache(folder), *command], folder)[0] for command in commands)
    yield Row("The same with nothing compiled yet, one run", "the same", *cold, target=2)


def _new_cache(folder: Path) -> list[str]:
    """What runs a command with empty caches of compiled code."""
    empty = tempfile.mkdtemp(dir=folder)
    return ["/usr/bin/env", f"PYTENSOR_FLAGS=base_compiledir={empty}", f"NUMBA_CACHE_DIR={empty}"]


def _start_up() -> Iterator[Row]:
    importing, helping, baseline = processes(
        [sys.executable, "-c", "import conjugant"],
        [*CONJUGANT, "--help"],
        [sys.executable, "-c", BASELINE],
        repeats=9,
    )
    yield Row("`import conjugant`", f"`{BASELINE}`", importing, baseline, 1)
    yield Row("`conjugant --help`", f"`{BASELINE}`", helping, baseline, 1)


if __name__ == "__main__":
    show(rows())
