"""Simulation-based calibration against simuk: the same PyMC model and draws, both by nutpie.

Conjugant is timed over a whole run at its default length, compiling included. simuk compiles in
every simulation, so a few of them give its rate, once its caches are warm.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import simuk
from harness import Cost, Row, middle, show

import conjugant as cj
from conjugant.calibration.ranks import CHAINS, LENGTHS
from conjugant.calibration.studies import FIRST_TUNING

SIMULATIONS, PEER_SIMULATIONS, TURNS = 1000, 3, 3
VARIANT = cj.NormalGamma(prior_precision=0.1, shape=2.0, rate=0.5)
DATA = cj.datasets.sine("t ~ x")


def ours(seed: int, *subject: Any) -> None:
    result = cj.calibrate(*subject, simulations=SIMULATIONS, seed=seed)
    assert result.verdict == "agree", result


def theirs(seed: int, simulations: int) -> None:
    run = {"draws": LENGTHS[0], "chains": CHAINS, "tune": FIRST_TUNING["nutpie"], "cores": 1}
    study = simuk.SBC(
        cj.pymc_model(VARIANT, DATA),
        num_simulations=simulations,
        sample_kwargs=run | {"nuts_sampler": "nutpie"},
        seed=seed,
        progress_bar=False,
    )
    study.run_simulations()
    # simuk logs an error and returns as if all were well.
    assert len(study.posteriors) == simulations


def timed(work: Callable[..., None], *arguments: Any) -> Cost:
    started = time.perf_counter()
    work(*arguments)
    return Cost(time.perf_counter() - started)


def rows() -> Iterator[Row]:
    theirs(0, 1)
    turns = [
        (
            timed(ours, seed, cj.pymc_model(VARIANT, DATA)).per(SIMULATIONS),
            timed(ours, seed, VARIANT, DATA).per(SIMULATIONS),
            timed(theirs, seed, PEER_SIMULATIONS).per(PEER_SIMULATIONS),
        )
        for seed in range(1, TURNS + 1)
    ]
    own, built_in, peer = map(middle, zip(*turns, strict=True))
    yield Row("Calibration, a simulation: your PyMC model", "simuk", own, peer, 100)
    yield Row("Calibration, a simulation: built-in, both sides", "simuk", built_in, peer, 100)


if __name__ == "__main__":
    show(rows())
