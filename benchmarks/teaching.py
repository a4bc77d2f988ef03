"""`conjugant lessons`, `mark` and `rank`. The lessons are timed against the release's, from git."""

import csv
import io
import runpy
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Cost, Row, calls, processes, run, show

import conjugant as cj

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "6f504bb"
CONJUGANT = (sys.executable, "-m", "conjugant")
FORMULAS = ("y ~ x", "y ~ x + z", "y ~ x + z + I(x**2)")
MISTAKES = (
    ("m = beta * S", "m = S"),
    (" * np.eye(Phi.shape[1])", ""),
    ("1 / beta + phi @ S @ phi", "phi @ S @ phi"),
    ("w -= ", "w += "),
    ("2 * np.pi * C", "C"),
    ("return m, S\n", "return np.sin(m), S\n"),
)
ENDLESS = ("    S = inv(", "    while True: pass\n    S = inv(")
HOARDING = ("    S = inv(", "    x = [np.ones(10**6) for _ in range(200)]\n    S = inv(")


def within(work: str, cost: Cost, seconds: float) -> Row:
    return Row(work, f"a limit of {seconds:g} s", cost, Cost(seconds), 1)


def lessons(folder: Path) -> Row:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    costs, counts = [], []
    for out, source in (("now", ROOT / "src"), ("then", folder / "release" / "src")):
        start = f"import sys; sys.path.insert(0, {str(source)!r}); import conjugant.cli as cli\n"
        # The figure that samples fills the disk caches.
        warm = "import conjugant as cj; cj.lessons.plot_pymc_draws()"
        run([sys.executable, "-c", start + warm], folder)
        words = "lessons", "--out", out
        costs.append(run([sys.executable, "-c", start + "cli.main()", *words], folder)[0])
        counts.append(len(list((folder / out).glob("[0-9]*.html"))))
    work = f"`conjugant lessons`, {counts[0]} lessons"
    return Row(work, f"commit {RELEASE}, {counts[1]} lessons", *costs, target=3)


def marking(folder: Path) -> Iterator[Row]:
    """Of the class, two thirds have one mistake, two an endless loop and one a memory hog."""
    edited = runpy.run_path(str(ROOT / "tests" / "marking_support.py"))["edited"]
    edits = [ENDLESS, ENDLESS, HOARDING, *MISTAKES * 11, *[()] * 31]
    (folder / "class").mkdir()
    for number, edit in enumerate(edits):
        (folder / "class" / f"{number:03}.py").write_text(edited(*edit))
    right = f"class/{len(edits) - 1:03}.py"
    (cost,) = processes([*CONJUGANT, "mark", right, "--exercise", "posterior"], cwd=folder)
    yield within("`conjugant mark`, one function", cost, 1)
    (cost,) = calls(lambda: cj.mark(folder / right, "posterior"), repeats=3)
    yield within("`cj.mark`, one function", Cost(cost.seconds), 1)

    # The status is 1, as some are wrong.
    shell = ("/bin/sh", "-c", '"$@"; test $? = 1', "sh")
    for exercise, flawless in (("posterior", 64), ("all", 31)):
        words = "mark", "class", "--exercise", exercise, "--out", exercise
        cost = run([*shell, *CONJUGANT, *words], folder)[0]
        marks = csv.DictReader((folder / exercise / "marks.csv").read_text().splitlines())
        assert sum(line["total"] == line["out_of"] for line in marks) == flawless
        yield within(f"`conjugant mark --exercise {exercise}`, {len(edits)} submissions", cost, 60)


def ranking(folder: Path, count: int, target: float | None) -> Iterator[Row]:
    rng = np.random.default_rng(count)
    x, z, noise = rng.standard_normal((3, count))
    frame = pd.DataFrame({"x": x, "z": z, "y": x + z + noise})
    frame.to_csv(folder / "rows.csv", index=False)

    def ranked() -> Path:
        models = {formula: (cj.GPrior(), cj.read(frame, formula)) for formula in FORMULAS}
        return cj.rank_models(models, sweep={"g": [1, 10, 100]}).save(folder / f"python{count}")

    words = "rank", "rows.csv", *FORMULAS, "--variant", "g-prior", "--sweep", "g=1,10,100"
    (command,) = processes([*CONJUGANT, *words, "--out", f"rank{count}"], repeats=1, cwd=folder)
    for name, cost in (("conjugant rank", command), ("cj.rank_models", *calls(ranked, repeats=1))):
        work = f"`{name}`, three models with a sweep and the page, {count:,} rows"
        yield Row(work, "a limit of 5 s for small data", cost, Cost(5), target)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        yield from ranking(folder, 50, 1)
        yield from ranking(folder, 100_000, None)
        yield from marking(folder)
        yield lessons(folder)


if __name__ == "__main__":
    show(rows())
