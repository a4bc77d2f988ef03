"""Measure how often the draws alone catch a mean off by 0.05 sd, or an sd off by 5%.

The error is planted in the sampler's output, so the identity cannot see it. Exits with 1 if either
is caught in fewer than 95% of the runs.
"""

import argparse
import secrets
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
from problems import random_problem
from threadpoolctl import threadpool_limits

import conjugant as cj
from conjugant import engine
from conjugant.catalogue import VARIANTS
from conjugant.core.draws import Draws

ERRORS = {"mean": ((0.05, 1.0), (-0.05, 1.0)), "sd": ((0.0, 1.05), (0.0, 0.95))}
NAMES = [name for name in VARIANTS if name != "model-average"]
"""A model average's weights have a mass at zero, which no change to its draws can shift."""


@contextmanager
def altered_draws(change: Callable[[Draws], Draws]) -> Iterator[None]:
    """Put every run of the sampler through `change` before it is judged."""
    honest = engine.check

    def check(model: Any, claims: Any, sampler: Any, *arguments: Any, **options: Any) -> Any:
        return honest(model, claims, lambda run: change(sampler(run)), *arguments, **options)

    with patch.object(engine, "check", check):
        yield


@contextmanager
def planted(shift: float, stretch: float, entry: int = 0) -> Iterator[None]:
    """Move one weight's draws by `shift` sds and stretch them, in the way that shows least.

    The other weights follow their regression on it. Moving it alone would break its correlations,
    which is far easier to see.
    """

    def change(draws: Draws) -> Draws:
        name = "w" if "w" in draws.values else "f"
        flat = draws.points[name].reshape(np.prod(draws.shape), -1)
        centred = flat - flat.mean(axis=0)
        own = centred[:, entry % flat.shape[1]]
        moves = np.outer(shift * own.std() + (stretch - 1) * own, own @ centred / (own @ own))
        moved = (flat + moves).reshape(draws.values[name].shape)
        return replace(draws, values={**draws.values, name: moved})

    with altered_draws(change):
        yield


def trial(job: tuple[int, int, str]) -> tuple[str, str, str]:
    seed, index, error = job
    rng = np.random.default_rng([seed, index, list(ERRORS).index(error)])
    name = NAMES[index % len(NAMES)]
    variant, data = random_problem(name, rng)
    with planted(*ERRORS[error][rng.integers(2)], rng.integers(data.weights)), threadpool_limits(1):
        result = cj.compare(variant, data, seed=int(rng.integers(2**31)))
    return error, result.verdict.value, f"{index} {name}, {data.rows} x {data.weights}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=220, help="for each of the two errors")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    jobs = [(options.seed, index, error) for index in range(options.runs) for error in ERRORS]
    verdicts = {error: Counter[str]() for error in ERRORS}
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for error, verdict, case in pool.map(trial, jobs):
            verdicts[error][verdict] += 1
            if verdict != "disagree":
                print(f"{case}: {verdict} with the {error} off", flush=True)
    for error, counts in verdicts.items():
        print(f"{error}: {dict(counts)}")
    return 0 if all(v["disagree"] >= 0.95 * options.runs for v in verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
