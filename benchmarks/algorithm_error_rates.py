"""Count the verdicts of the sampled checks of algorithms, on right work and on slips.

Each run has fresh random numbers, and each model is built once. The steps are written for all
chains at once, which changes their speed and nothing else. Exits with 1 if right work disagrees.
"""

import argparse
import secrets
import sys
import time
from collections import Counter
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import signal, special, stats

import conjugant as cj
from conjugant.claims.base import Context
from conjugant.claims.transition import judge_on_simulated_data
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.results.result import verdict_of

OUTCOMES = ("agree", "inconclusive", "disagree")
COVARIANCE = np.array([[1, 0.8, 0.3], [0.8, 1, 0.1], [0.3, 0.1, 1]])
ROWS, GROUPS = 8, 3


def built(write):
    with pm.Model() as model:
        write()
    return PyMCModel(model)


def walled():
    pm.Potential("wall", pt.switch(pm.Normal("x") > 0.5, 0, -np.inf))


def correlated():
    white = pm.Flat("w", shape=3) @ np.linalg.inv(np.linalg.cholesky(COVARIANCE)).T
    pm.Potential("normal", -(white**2).sum() / 2)


GAUSSIAN = built(correlated)
FUNNEL = built(lambda: pm.Normal("x", 0, pm.HalfCauchy("scale", 1)))
LABELS = built(lambda: pm.Poisson("n", 2 + 5 * pm.Bernoulli("z", 0.05)))
WALL = built(walled)
NORMAL = built(
    lambda: pm.Normal("y", pm.Normal("mu"), tau=pm.Gamma("tau", 2, 2), observed=np.zeros(ROWS))
)
HIERARCHY = built(
    lambda: pm.Normal(
        "y", pm.Normal("theta", pm.Normal("mu"), shape=GROUPS), 2, observed=np.zeros(GROUPS)
    )
)


def scores(rng, draws, size, memory):
    """Four stationary chains of standard normals, with this correlation between neighbours."""
    noise = rng.normal(size=(4, draws // 4, size))
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], noise, axis=1)


def gaussian(rng, draws=4000, memory=0.3, shift=0.0, stretch=1.0):
    """The shift takes the other entries along by their regression, which hides it best."""
    w = scores(rng, draws, 3, memory) * [stretch, 1, 1] + [shift, 0, 0]
    return GAUSSIAN, {"w": w @ np.linalg.cholesky(COVARIANCE).T}


def funnel(rng):
    z = scores(rng, 4000, 2, 0.3)
    scale = np.tan(np.pi / 2 * special.ndtr(z[..., 0]))
    return FUNNEL, {"scale": scale, "x": scale * z[..., 1]}


def labels(rng):
    z = scores(rng, 4000, 1, 0.3)[..., 0] < special.ndtri(0.05)
    return LABELS, {"z": z.astype(int), "n": rng.poisson(2 + 5 * z)}


def wall(rng):
    share = special.ndtr(scores(rng, 4000, 1, 0.3)[..., 0])
    return WALL, {"x": stats.norm.isf(share * special.ndtr(-0.5))}


def judge_draws(make, rng, **options):
    model, draws = make(rng, **options)
    return cj.verify(model, against=draws, seed=int(rng.integers(2**31))).verdict


def normal_step(rng, state, data, extra=0.0, hastings=1):
    """Gibbs for the mean. The precision takes a Metropolis step on its log scale."""
    y, old = data["y"], state["tau"]
    precision = 1 + ROWS * old
    mu = rng.normal(old * y.sum(axis=1) / precision, precision**-0.5)
    shape, rate = 2 + ROWS / 2 + extra, 2 + ((y - mu[:, None]) ** 2).sum(axis=1) / 2
    new = old * np.exp(rng.normal(0, 0.8, len(old)))
    ratio = (shape - 1 + hastings) * np.log(new / old) - rate * (new - old)
    return {"mu": mu, "tau": np.where(np.log(rng.random(len(old))) < ratio, new, old)}


def hierarchy_step(rng, state, data, stale=False, shift=0.0):
    theta = rng.normal((state["mu"][:, None] + data["y"] / 4) / 1.25, 1.25**-0.5)
    read, sd = state["theta"] if stale else theta, (1 + GROUPS) ** -0.5
    return {"theta": theta, "mu": rng.normal(read.sum(axis=1) * sd**2 + shift * sd, sd)}


def judge_step(model, step, rng, **options):
    outcome = judge_on_simulated_data(Context(model, rng), partial(step, rng, **options))
    return verdict_of(outcome.checks)


def cases():
    """Each case's label, its share of the runs, whether it is right, and how it is judged."""
    for name, make in (
        ("correlated normal", gaussian),
        ("funnel", funnel),
        ("rare label and count", labels),
        ("hard bound", wall),
    ):
        yield f"Draws, right: {name}", 1 / 4, True, partial(judge_draws, make)
    many = partial(judge_draws, gaussian, draws=20_000, memory=0)
    yield "Draws, 20,000 effective: mean off by 0.05 sd", 1 / 10, False, partial(many, shift=0.05)
    yield "Draws, 20,000 effective: sd 5% too wide", 1 / 20, False, partial(many, stretch=1.05)
    yield "Draws, 20,000 effective: sd 5% too narrow", 1 / 20, False, partial(many, stretch=0.95)
    normal = partial(judge_step, NORMAL, normal_step)
    hierarchy = partial(judge_step, HIERARCHY, hierarchy_step)
    yield "Transition, right: Metropolis within Gibbs", 1 / 2, True, normal
    yield "Transition, right: hierarchy", 1 / 2, True, hierarchy
    yield "Transition: a shape off by ½", 1 / 50, False, partial(normal, extra=0.5)
    yield "Transition: no Hastings factor", 1 / 50, False, partial(normal, hastings=0)
    yield "Transition: a stale value", 1 / 50, False, partial(hierarchy, stale=True)
    yield "Transition: a mean off by 0.1 sd", 1 / 50, False, partial(hierarchy, shift=0.1)


def main(cases, description) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=1000, help="right runs of each check")
    parser.add_argument("--only", default="", help="the cases whose label holds this")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    options, alarms = parser.parse_args(), 0
    print(f"seed {options.seed}\n\n| Case | {' | '.join(OUTCOMES)} | CPU s a run |")
    print("|---" * (2 + len(OUTCOMES)) + "|")
    for index, (label, share, right, judge) in enumerate(cases()):
        if options.only in label:
            runs, start = max(1, round(share * options.runs)), time.process_time()
            with np.errstate(all="ignore"):
                counts = Counter(
                    judge(np.random.default_rng([options.seed, index, k])) for k in range(runs)
                )
            alarms += right * counts["disagree"]
            cells = [*(counts[o] for o in OUTCOMES), f"{(time.process_time() - start) / runs:.2f}"]
            print(f"| {label} | {' | '.join(map(str, cells))} |", flush=True)
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main(cases, __doc__))
