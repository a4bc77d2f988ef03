"""`verify` against `pm.sample` alone, as the variables and the observations grow."""

import runpy
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pymc as pm
from harness import Row, calls, processes, show

import conjugant as cj

EXAMPLE = (Path(__file__).parents[1] / "examples" / "normal_gamma.py").read_text()
HEAD = """
import numpy as np, pymc as pm
from scipy import stats
rng = np.random.default_rng({size})
"""
MEANS = f"""{HEAD}
y = rng.normal(size={{size}})
with pm.Model() as model:
    pm.Normal("y", pm.Normal("mu", shape=len(y)), observed=y)
claim = dict(mu=stats.norm(y / 2, 0.5**0.5))
"""
REGRESSION = f"""{HEAD}
design = rng.normal(size=({{size}}, 5))
y = rng.normal(design @ rng.normal(size=5))
with pm.Model() as model:
    pm.Normal("y", design @ pm.Normal("w", shape=5), observed=y)
cov = np.linalg.inv(np.eye(5) + design.T @ design)
claim = dict(w=stats.multivariate_normal(cov @ design.T @ y, cov))
"""
SAMPLE = "import runpy, sys, pymc as pm; pm.sample(model=runpy.run_path(sys.argv[1])['model'])"
PEER = "`pm.sample` alone"


def agreed(defined: dict[str, Any], **options: Any) -> None:
    result = cj.verify(defined["model"], defined["claim"], **options)
    assert result.verdict == "agree", result


def rows(folder: Path) -> Iterator[Row]:
    def written(name: str, source: str) -> tuple[list[str | Path], dict[str, Any]]:
        (path := folder / f"{name}.py").write_text(source)
        return [sys.executable, "-m", "conjugant", "verify", path], runpy.run_path(str(path))

    for size, source, target in (
        (2, EXAMPLE, 2),
        *((size, MEANS.format(size=size), 2 if size == 5 else 0.5) for size in (5, 200, 2000)),
    ):
        command, defined = written(f"means{size}", source)
        what = "Normal-Gamma" if source is EXAMPLE else f"{size:,} means"
        sample = partial(pm.sample, model=defined["model"], quiet=True)
        works = partial(agreed, defined), partial(agreed, defined, mcmc=False), sample
        sampled, exact, plain = calls(*works, repeats=3)
        yield Row(f"`verify`, {what}", PEER, sampled, plain, target)
        yield Row(f"`verify`, {what}, `mcmc=False`", PEER, exact, plain)
        if size in (5, 2000):
            peer = [sys.executable, "-c", SAMPLE, command[-1]]
            yield Row(f"`conjugant verify`, {what}", PEER, *processes(command, peer, repeats=1))

    commands, problems = zip(
        *(written(f"rows{size}", REGRESSION.format(size=size)) for size in (10_000, 100)),
        strict=True,
    )
    for work, costs in (
        ("`verify`", calls(*(partial(agreed, defined) for defined in problems), repeats=3)),
        ("`conjugant verify`", processes(*commands, repeats=1)),
    ):
        yield Row(f"{work}, 10,000 observations", "itself on 100", *costs, target=1 / 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        show(rows(Path(temporary)))
