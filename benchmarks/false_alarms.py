"""Measure how often correct comparisons are not called "agree", on fresh data and seeds.

Exits with 1 if any disagrees, more than 1% are inconclusive, or the test statistics do not follow
their null distribution.
"""

import argparse
import secrets
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
from problems import random_problem
from scipy import special, stats
from threadpoolctl import threadpool_limits

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.checks.draws import assessment, sequential
from conjugant.checks.draws.observation import Observation

NULL_LEVEL = 0.001
"""The chance that this command fails correct statistics, shared between their sorts."""


def trial(job: tuple[int, int]) -> tuple[str, cj.Result, dict[str, float]]:
    """One comparison, and one statistic of each sort from its first run, as a normal score.

    One of each, because statistics of the same run depend on each other.
    """
    rng = np.random.default_rng(job)
    name = list(VARIANTS)[job[1] % len(VARIANTS)]
    variant, data = random_problem(name, rng)
    runs = []

    def record(seen: Observation) -> assessment.ScoredRun:
        runs.append(assessment.measure(seen))
        return runs[-1]

    with patch.object(sequential, "measure", record), threadpool_limits(1):
        result = cj.compare(variant, data, seed=int(rng.integers(2**31)))
    scores = defaultdict(list)
    for tests in (tests for group in runs[0].tests.values() for tests in group):
        scores[tests.sort] += list(-np.sign(tests.z) * special.ndtri(tests.p / 2))
    scores.pop("farthest draw", None)  # A bound, which has no null distribution.
    picked = {sort: float(rng.choice(values)) for sort, values in scores.items() if values}
    return name, cj.Result(**{**vars(result), "draws": None}), picked


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=1100)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    verdicts, scores, reruns, shares = Counter(), defaultdict(list), 0, []
    jobs = [(options.seed, index) for index in range(options.comparisons)]
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for index, (name, result, picked) in enumerate(pool.map(trial, jobs)):
            verdicts[result.verdict.value] += 1
            reruns += result.sampling.runs > 1
            shares.append(result.check("identity").figures.get("share_of_bound") or 0)
            for sort, score in picked.items():
                scores[sort].append(score)
            if result.verdict != "agree":
                print(f"{index} {name}: {result.verdict}. {result.diagnosis}", flush=True)

    print(
        f"{dict(verdicts)}; {reruns} sampled again; identity at most {max(shares):.2f} of its bound"
    )
    print(
        "\n| Statistic | Count | Mean | Sd | Beyond 1.96 | Kolmogorov-Smirnov p |\n"
        + "|---" * 6
        + "|"
    )
    fits = []
    for sort, values in scores.items():
        z = np.array(values)
        fits.append(stats.kstest(z, "norm").pvalue)
        figures = f"{z.mean():+.3f} | {z.std():.3f} | {np.mean(abs(z) > 1.96):.1%} | {fits[-1]:.2f}"
        print(f"| {sort} | {len(z)} | {figures} |")
    rates = not verdicts["disagree"] and verdicts["inconclusive"] <= options.comparisons / 100
    return 0 if rates and min(fits) > NULL_LEVEL / len(fits) else 1


if __name__ == "__main__":
    sys.exit(main())
