"""`conjugant fit` on a CSV file against a script that does the same, start-up included."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from harness import Row, processes

FIT = (sys.executable, "-m", "conjugant", "fit", "rows.csv")


def fit_command(frame: pd.DataFrame, words: Sequence[str], peer: str, script: str) -> Row:
    """`script` finds the file's rows in `frame`."""
    with tempfile.TemporaryDirectory() as temporary:
        frame.to_csv(Path(temporary, "rows.csv"), index=False)
        code = f"import pandas\nframe = pandas.read_csv('rows.csv')\n{script}"
        costs = processes(
            [*FIT, *words], [sys.executable, "-c", code], repeats=1, cwd=Path(temporary)
        )
    work = f"`conjugant fit {' '.join(words[1:])}`, {len(frame):,} rows"
    return Row(work, f"a {peer} script", *costs)
