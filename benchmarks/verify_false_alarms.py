"""Measure how often `verify` does not say "agree" of a right claim, on fresh models and seeds.

Every claim gets the exact checks, and a share of them the default sampler too. Exits with 1 if any
disagrees or is refused.
"""

import argparse
import secrets
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from right_claims import FAMILIES
from threadpoolctl import threadpool_limits

import conjugant as cj

OUTCOMES = ("agree", "inconclusive", "disagree", "refused")


def trial(job: tuple[int, int, float]) -> tuple[str, bool, str, str]:
    """The family of one claim, whether it was sampled, the outcome and its reason."""
    seed, index, share = job
    rng = np.random.default_rng([seed, index])
    name = list(FAMILIES)[index % len(FAMILIES)]
    case, mcmc = FAMILIES[name](rng), rng.random() < share
    mcmc &= "claim" in case
    try:
        with threadpool_limits(1):
            result = cj.verify(**case, mcmc=mcmc, seed=int(rng.integers(2**31)))
    except cj.InputError as error:
        return name, mcmc, "refused", str(error)
    return name, mcmc, result.verdict.value, result.diagnosis


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, default=1100)
    parser.add_argument("--sampled", type=float, default=0.1, help="the share that is sampled too")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    families, totals = defaultdict(Counter), defaultdict(Counter)
    jobs = [(options.seed, index, options.sampled) for index in range(options.claims)]
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for index, (name, mcmc, outcome, reason) in enumerate(pool.map(trial, jobs)):
            how = "sampled too" if mcmc else "no sampler"
            families[name][outcome] += 1
            totals[f"All, {how}"][outcome] += 1
            if outcome != "agree":
                print(f"{index} {name}, {how}: {outcome}. {reason}", flush=True)

    print(f"\n| Claims | {' | '.join(OUTCOMES)} |\n" + "|---" * (1 + len(OUTCOMES)) + "|")
    for name, counts in (families | totals).items():
        print(f"| {name} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} |")
    return int(any(counts["disagree"] + counts["refused"] for counts in totals.values()))


if __name__ == "__main__":
    sys.exit(main())
