"""Each kind of claim about an algorithm, against the time that it may take.

The small models are the worked examples. From the command line, they and larger versions of them
are set beside running the file alone, which imports PyMC and builds the model.
"""

import runpy
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import Cost, Row, calls, run, show

import conjugant as cj

EXAMPLES = Path(__file__).parents[1] / "examples" / "algorithms"
EXACT, TRANSITION, HORSESHOE = 2.0, 5.0, 3.0
"""The limits, in seconds."""
SMALL = (
    ("`Marginal`, eight schools", "eight_schools_marginal", "claim", EXACT),
    ("`Marginal`, collapsed spike and slab", "collapsed_spike_and_slab", "claim", EXACT),
    ("`Marginal`, a smoother", "smoother", "claim", EXACT),
    ("`Marginal`, MacKay's mode", "mackay_updates", "claim", EXACT),
    ("`Sweep`, the lasso", "lasso_sweep", "claim", EXACT),
    ("`Sweep`, a horseshoe of 60 weights", "horseshoe_sweep", "claim", HORSESHOE),
    ("`Metropolis`", "metropolis_step", "claim", EXACT),
    ("`Transition`, probit", "probit_augmentation", "claim", TRANSITION),
    ("`Transition`, a mixture", "mixture_sampler", "claim", TRANSITION),
    ("`MeanField`, a normal", "variational_gaussian", "claim", EXACT),
    ("`MeanField`, regression and its ELBO", "variational_regression", "claim", EXACT),
    ("`MeanField`, a normal-Wishart mixture", "variational_mixture", "claim", EXACT),
    ("`EM`", "em_regression", "claim", EXACT),
    ("`Laplace`", "laplace_logistic", "claim", EXACT),
    ("`Derivatives`", "laplace_logistic", "derivatives", EXACT),
)
COMMANDS = (
    ("`MeanField`, 20 x 4", "variational_regression", "", ""),
    ("`MeanField`, 5,000 x 12", "variational_regression", "20, 4,", "5000, 12,"),
    ("`EM`, 5,000 x 12", "em_regression", "20, 4", "5000, 12"),
    ("`Laplace`, 2,000 x 3", "laplace_logistic", "40, 3,", "2000, 3,"),
    ("`Sweep`, a horseshoe of 200 weights", "horseshoe_sweep", "80, 60,", "300, 200,"),
)


def agreed(model: Any, claim: Any) -> None:
    result = cj.verify(model, claim)
    assert result.verdict == "agree", result


def resized(name: str, old: str, new: str, folder: Path) -> Path:
    """The example with other sizes. The weights that make its data are repeated to fit."""
    source = (EXAMPLES / f"{name}.py").read_text()
    assert old in source
    source = source.replace("X @ [0.5, -1.0, 0.0, 2.0]", "X @ np.resize([0.5, -1.0, 0.0, 2.0], m)")
    (path := folder / f"{name}.py").write_text(source.replace(old, new, 1))
    return path


def rows(folder: Path) -> Iterator[Row]:
    for work, name, claim, limit in SMALL:
        defined = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        (cost,) = calls(partial(agreed, defined["model"], defined[claim]), repeats=1)
        yield Row(work, "its limit", cost, Cost(limit), target=1)
    for work, *example in COMMANDS:
        path = resized(*example, folder)
        commands = [sys.executable, "-m", "conjugant", "verify", path], [sys.executable, path]
        costs = (run(command)[0] for command in commands)
        yield Row(f"`conjugant verify`, {work}", "running the file alone", *costs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        show(rows(Path(temporary)))
