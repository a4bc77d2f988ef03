"""The time of an effective draw: the derived Gibbs sampler, nutpie and JAGS.

Each figure is the CPU time of one chain, warm-up included, over its least bulk ESS of any entry.
Gibbs and nutpie take turns on five seeds. JAGS runs once with its `glm` module of block updates
and once without, and the better counts. Deriving and compiling are timed apart.
Name cases to run only those.
"""

import inspect
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm
from arviz_stats.base import array_stats
from harness import Cost, Row, middle, run, show

import conjugant as cj

DRAWS, TUNE, NUTS_TUNE = 1000, 100, 400
"""Gibbs samplers adapt nothing, so they only need to leave their start. 400 is nutpie's default."""
SEEDS = range(1, 6)


def regression(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    with pm.Model() as model:
        w, tau = pm.Normal("w", 0, 10, shape=columns), pm.Gamma("tau", 2, 1)
        pm.Normal("y", X @ w, tau=tau, observed=y)
    bugs = f"""for (j in 1:{columns}) {{ w[j] ~ dnorm(0, 0.01) }}
        tau ~ dgamma(2, 1)
        m <- X %*% w
        for (i in 1:{rows}) {{ y[i] ~ dnorm(m[i], tau) }}"""
    return model, bugs, {"X": X, "y": y}


def groups(rows, count):
    rng = np.random.default_rng(0)
    g = rng.integers(count, size=rows)
    y = 3 + rng.normal(size=count)[g] + rng.normal(size=rows)
    with pm.Model() as model:
        mu, between, tau = pm.Normal("mu", 0, 10), pm.Gamma("between", 2, 1), pm.Gamma("tau", 2, 1)
        pm.Normal("y", pm.Normal("u", mu, tau=between, shape=count)[g], tau=tau, observed=y)
    bugs = f"""mu ~ dnorm(0, 0.01)
        between ~ dgamma(2, 1)
        tau ~ dgamma(2, 1)
        for (j in 1:{count}) {{ u[j] ~ dnorm(mu, between) }}
        for (i in 1:{rows}) {{ y[i] ~ dnorm(u[g[i]], tau) }}"""
    return model, bugs, {"g": g + 1, "y": y}


CASES = {
    "regression": ("regression, 10,000 x 50", lambda: regression(10_000, 50)),
    "groups": ("20,000 rows in 500 groups", lambda: groups(20_000, 500)),
    "small-regression": ("regression, 50 x 3", lambda: regression(50, 3)),
    "small-groups": ("80 rows in 8 groups", lambda: groups(80, 8)),
}


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def columns(posterior, names):
    return np.hstack([posterior[name].to_numpy().reshape(DRAWS, -1) for name in names])


def gibbs(model):
    """A function from a seed to draws, and the time that it took to make."""
    derivation, setup = timed(lambda: cj.derive(model, seed=1))
    setup += timed(lambda: derivation.sample(1, 1, tune=0))[1]
    return lambda seed: derivation.sample(DRAWS, 1, seed=seed, tune=TUNE), setup


def nuts(model):
    compiled, setup = timed(lambda: nutpie.compile_pymc_model(model))
    options = {"draws": DRAWS, "tune": NUTS_TUNE, "chains": 1, "progress_bar": False}
    return lambda seed: nutpie.sample(compiled, seed=seed, **options), setup


def jags(bugs, data, names, modules, draws):
    """Draws, and their time less that of a run that stops before the first update."""

    def dumped(name, value):
        numbers = f"c({', '.join(map(repr, value.ravel(order='F').tolist()))})"
        return f"{name} <- structure({numbers}, .Dim = c({', '.join(map(str, value.shape))}))"

    def script(*lines):
        start = [*modules, "model in model.bug", "data in data.R", "compile", "initialize"]
        (folder / "script").write_text("\n".join([*start, *lines, "exit", ""]))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "model.bug").write_text(f"model {{\n{bugs}\n}}\n")
        (folder / "data.R").write_text("\n".join(dumped(*item) for item in data.items()) + "\n")
        setup, monitors = script(), [f"monitor {name}" for name in names]
        whole = script(f"update {draws * TUNE // DRAWS}", *monitors, f"update {draws}", "coda *")
        index = [line.split() for line in (folder / "CODAindex.txt").read_text().splitlines()]
        values = np.loadtxt(folder / "CODAchain1.txt")[:, 1].reshape(len(index), draws).T
    order = sorted(range(len(index)), key=lambda k: names.index(index[k][0].partition("[")[0]))
    return values[:, order], whole - setup


def cost(draws, seconds, reference):
    """Of an effective draw, once the means have matched those of another run."""
    ess = array_stats.ess(draws[None], chain_axis=0, draw_axis=1).min()
    error = reference.std(axis=0) * np.sqrt(1 / ess + 2 / DRAWS)
    assert (np.abs(draws.mean(axis=0) - reference.mean(axis=0)) < 6 * error).all()
    return Cost(float(seconds / ess))


def sampling(title, model, bugs, data):
    names, large = [rv.name for rv in model.free_RVs], len(data["y"]) > 1000
    (ours, deriving), (theirs, compiling) = gibbs(model), nuts(model)
    reference = columns(theirs(0).posterior, names)

    def turn(sample, seed):
        tree, seconds = timed(lambda: sample(seed))
        return cost(columns(tree.posterior, names), seconds, reference)

    turns = [(turn(ours, seed), turn(theirs, seed)) for seed in SEEDS]
    derived, nutpies = map(middle, zip(*turns, strict=True))
    work = f"An effective draw by Gibbs: {title}"
    yield Row(work, "nutpie", derived, nutpies, 5 if large else None)
    # Enough to time a small model, and to end on a large one.
    length = DRAWS // (1 + 4 * ("X" in data)) if large else 20 * DRAWS
    runs = [cost(*jags(bugs, data, names, each, length), reference) for each in (["load glm"], [])]
    yield Row(work, "JAGS", derived, min(runs, key=lambda each: each.seconds), 2 if large else None)
    yield Row(
        f"Deriving and checking it: {title}", "nutpie's compiling", Cost(deriving), Cost(compiling)
    )


def command_line(rows, columns):
    source = f"import numpy as np\nimport pymc as pm\n{inspect.getsource(regression)}"
    source += f"model = regression({rows}, {columns})[0]\n"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.py"
        file.write_text(source)
        ours, printed = run([Path(sys.executable).with_name("conjugant"), "derive", file])
        file.write_text(source + "pm.sample(model=model, cores=1, progressbar=False)\n")
        theirs = run([sys.executable, file])[0]
    assert "tau | rest ~ Gamma" in printed
    return Row(
        f"`conjugant derive`: regression, {rows:,} x {columns}",
        "a script with `pm.sample`",
        ours,
        theirs,
    )


def rows(chosen=()):
    for title, build in map(CASES.get, chosen or CASES):
        yield from sampling(title, *build())
    if not chosen:
        yield from (command_line(*size) for size in ((50, 3), (10_000, 50)))


if __name__ == "__main__":
    show(rows(sys.argv[1:]))
