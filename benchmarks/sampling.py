"""Seconds for 1,000 effective draws, against `pm.sample` and against nutpie driven by hand.

The model is Normal-Gamma on a constant and nine overlapping Gaussian bases. Effective draws are
the least bulk ESS of any variable, by ArviZ on both sides.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from harness import Cost, Row, middle, run, show
from scipy import stats

import conjugant as cj

VARIANT = cj.NormalGamma(prior_precision=0.1, shape=2.0, rate=0.5)
REPEATS = 3
type Sampler = Callable[[cj.Data, int], Any]


def problem(rows: int, seed: int) -> cj.Data:
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    bases = np.exp(-0.5 * ((x[:, None] - np.linspace(0, 1, 9)) / 0.2) ** 2)
    return cj.Data(np.c_[np.ones(rows), bases], rng.normal(np.sin(2 * np.pi * x), 0.2))


def plain_model(data: cj.Data) -> Any:
    with pm.Model() as model:
        design, targets = pm.Data("design", data.design), pm.Data("targets", data.targets)
        noise = pm.Gamma("noise_precision", VARIANT.shape, VARIANT.rate)
        w = pm.Normal("w", 0, tau=VARIANT.prior_precision * noise, shape=data.weights)
        pm.Normal("t", design @ w, tau=noise, observed=targets)
    return model


def whole_compare(data: cj.Data, seed: int) -> Any:
    result = cj.compare(VARIANT, data, seed=seed)
    assert result.verdict == "agree", result
    return result.draws


def default_sample(data: cj.Data, seed: int) -> Any:
    return pm.sample(model=plain_model(data), random_seed=seed, quiet=True)


def many_weights(weights: int) -> None:
    rng = np.random.default_rng(weights)
    design = rng.normal(size=(2000, weights))
    whole_compare(cj.Data(design, rng.normal(design @ rng.normal(size=weights))), 0)


def nutpie_by_hand(like: cj.Data) -> Sampler:
    compiled = nutpie.compile_pymc_model(plain_model(like))

    def sample(data: cj.Data, seed: int) -> Any:
        fresh = compiled.with_data(design=data.design, targets=data.targets)
        return nutpie.sample(fresh, chains=4, seed=seed, adaptation="low_rank", progress_bar=False)

    return sample


def timed(sampler: Sampler, rows: int, seed: int) -> tuple[float, float]:
    """Seconds, and thousands of effective draws, once the draws are seen to be right."""
    data = problem(rows, seed)
    started = time.perf_counter()
    tree = sampler(data, seed)
    seconds = time.perf_counter() - started
    w, noise = (tree["posterior"][name].values for name in ("w", "noise_precision"))
    z = (w.mean(axis=(0, 1)) - cj.fit(VARIANT, data).mean) / az.mcse(w)
    assert np.abs(z).max() < stats.norm.isf(1e-7), z
    return seconds, float(min(az.ess(w).min(), az.ess(noise))) / 1000


def in_a_process(sampler: Sampler, rows: int, count: int, seed: int) -> list[tuple[Cost, float]]:
    """`timed` for each of `count` calls, on new data every time. Imports above are not counted."""
    cost, output = run([sys.executable, __file__, sampler.__name__, *map(str, (rows, count, seed))])
    return [(Cost(seconds, cost.memory), units) for seconds, units in json.loads(output)]


def rows() -> Iterator[Row]:
    samplers = whole_compare, default_sample
    # The first turn fills the disk caches of both.
    turns = [[in_a_process(s, 2000, 2, 2 * turn) for s in samplers] for turn in range(REPEATS + 1)]
    for call, (when, target) in enumerate((("first", 30), ("later", 200))):
        ours, theirs = (middle([Cost.per(*t[side][call]) for t in turns[1:]]) for side in (0, 1))
        work = f"1,000 effective draws from a whole `compare`, 2,000 rows, {when} call"
        yield Row(work, "`pm.sample`", ours, theirs, target)

    timed(whole_compare, 2000, 0)
    # At 100,000 rows one run of the peer takes minutes.
    for count, target, repeats in ((2000, 2, 5), (100_000, 50, 1)):
        samplers = whole_compare, nutpie_by_hand(problem(count, 0))
        turns = [[timed(s, count, seed) for s in samplers] for seed in range(repeats)]
        ours, theirs = (
            middle([Cost(seconds).per(units) for seconds, units in side])
            for side in zip(*turns, strict=True)
        )
        work = f"1,000 effective draws from a whole `compare`, {count:,} rows"
        yield Row(work, "nutpie, compiled once, low rank", ours, theirs, target)

    turns = [
        [in_a_process(whole_compare, count, 1, seed)[0][0] for count in (1_000_000, 1000)]
        for seed in range(REPEATS)
    ]
    large, small = map(middle, zip(*turns, strict=True))
    yield Row("A first `compare`, 1,000,000 rows", "itself on 1,000 rows", large, small, 0.5)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        show(rows())
        print(f"\n`compare` on 500 weights: {run([sys.executable, __file__, '500'])[0]}")
    elif len(sys.argv) == 2:
        many_weights(int(sys.argv[1]))
    else:
        chosen, (size, count, first) = globals()[sys.argv[1]], map(int, sys.argv[2:])
        print(json.dumps([timed(chosen, size, first + call) for call in range(count)]))
