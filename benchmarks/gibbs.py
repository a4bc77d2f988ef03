"""Effective draws a second: the derived Gibbs sampler, nutpie and JAGS.

Each figure is the least bulk ESS over every entry of every variable, over the CPU seconds of one
chain on one core, warm-up included. Deriving and compiling are timed apart. Name cases to run
only those. JAGS is the `jags` program, with and without its `glm` module of block updates.
"""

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

import conjugant as cj

DRAWS, TUNE, NUTS_TUNE = 1000, 100, 400
"""Gibbs samplers adapt nothing, so they only need to leave their start. 400 is nutpie's default."""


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
    "regression": ("Regression, 10,000 x 50", lambda: regression(10_000, 50)),
    "groups": ("20,000 rows in 500 groups", lambda: groups(20_000, 500)),
    "small-regression": ("Regression, 50 x 3", lambda: regression(50, 3)),
    "small-groups": ("80 rows in 8 groups", lambda: groups(80, 8)),
}


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def columns(posterior, names):
    return np.hstack([posterior[name].to_numpy().reshape(DRAWS, -1) for name in names])


def gibbs(model, names):
    derivation, setup = timed(lambda: cj.derive(model, seed=1))
    setup += timed(lambda: derivation.sample(1, 1, tune=0))[1]
    tree, seconds = timed(lambda: derivation.sample(DRAWS, 1, seed=1, tune=TUNE))
    return columns(tree.posterior, names), seconds, setup


def nuts(model, names):
    compiled, setup = timed(lambda: nutpie.compile_pymc_model(model))
    options = {"draws": DRAWS, "tune": NUTS_TUNE, "chains": 1, "seed": 1, "progress_bar": False}
    tree, seconds = timed(lambda: nutpie.sample(compiled, **options))
    return columns(tree.posterior, names), seconds, setup


def jags(bugs, data, names, modules, draws):
    """Its setup is the time of a run that stops before the first update."""

    def dumped(name, value):
        numbers = f"c({', '.join(map(repr, value.ravel(order='F').tolist()))})"
        return f"{name} <- structure({numbers}, .Dim = c({', '.join(map(str, value.shape))}))"

    def run(*lines):
        start = [*modules, "model in model.bug", "data in data.R", "compile", "initialize"]
        (folder / "script").write_text("\n".join([*start, *lines, "exit", ""]))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "model.bug").write_text(f"model {{\n{bugs}\n}}\n")
        (folder / "data.R").write_text("\n".join(dumped(*item) for item in data.items()) + "\n")
        setup, monitors = run(), [f"monitor {name}" for name in names]
        whole = run(f"update {draws * TUNE // DRAWS}", *monitors, f"update {draws}", "coda *")
        index = [line.split() for line in (folder / "CODAindex.txt").read_text().splitlines()]
        values = np.loadtxt(folder / "CODAchain1.txt")[:, 1].reshape(len(index), draws).T
    order = sorted(range(len(index)), key=lambda k: names.index(index[k][0].partition("[")[0]))
    return values[:, order], whole - setup, setup


def main(chosen):
    print("| Model | Sampler | Least ESS | CPU s | ESS a second | Gibbs is | Setup, CPU s |")
    print("|---|---|---|---|---|---|---|")
    for title, build in map(CASES.get, chosen):
        model, bugs, data = build()
        names = [rv.name for rv in model.free_RVs]
        # Enough to time a small model, and to end on a large one.
        length = 20 * DRAWS if len(data["y"]) < 1000 else DRAWS // (1 + 4 * ("X" in data))
        runs = {
            "Gibbs": gibbs(model, names),
            "nutpie": nuts(model, names),
            "JAGS with glm": jags(bugs, data, names, ["load glm"], length),
            "JAGS": jags(bugs, data, names, [], length),
        }
        ours = runs["Gibbs"][0]
        for sampler, (draws, seconds, setup) in runs.items():
            ess = array_stats.ess(draws[None], chain_axis=0, draw_axis=1).min()
            error = ours.std(axis=0) * np.sqrt(1 / ess + 2 / DRAWS)
            assert (np.abs(draws.mean(axis=0) - ours.mean(axis=0)) < 6 * error).all(), sampler
            if sampler == "Gibbs":
                rate = ess / seconds
            figures = (
                f"{ess:,.0f} | {seconds:.3g} | {ess / seconds:,.0f} | {rate * seconds / ess:.2g}x"
            )
            print(f"| {title} | {sampler} | {figures} | {setup:.2g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
