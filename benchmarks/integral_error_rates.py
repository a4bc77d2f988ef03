"""How often importance sampling misses a log evidence by more than its stated error.

Run as `python benchmarks/integral_error_rates.py [RUNS]`. The model has five logit-normal rates,
which are independent, so Gauss-Hermite quadrature gives the true value.
"""

import sys

import numpy as np
import pymc as pm
from scipy import special, stats

from conjugant.integration.nodes import by_nodes
from conjugant.integration.plan import Plan, Region
from conjugant.models.pymc.adapter import PyMCModel

COUNTS, SLIP = np.array([3, 0, 5, 2, 9]), 0.03


def main(runs: int) -> None:
    with pm.Model() as rates:
        pm.Binomial("y", 10, logit_p=pm.Normal("x", shape=5), observed=COUNTS)
    x, weights = np.polynomial.hermite_e.hermegauss(150)
    masses = stats.binom.pmf(COUNTS[:, None], 10, special.expit(x)) @ weights / weights.sum()
    model, rng = PyMCModel(rates), np.random.default_rng(0)
    block = Plan(model, Region.of(model, rng), ["x"]).block(["x"])
    point = model.stack([model.start])
    value, error = np.array([by_nodes(block, rng)(point) for _ in range(runs)])[..., 0].T
    off = value - np.log(masses).sum()
    print(f"{runs} runs, with a median stated error of {np.median(error):.2g}")
    print(f"a right value is inconclusive in {(np.abs(off) > error).sum()}")
    print(f"a right value disagrees in {(np.abs(off) > 2 * error).sum()}")
    print(f"a value {SLIP} short disagrees in {(np.abs(off + SLIP) > 2 * error).sum()}")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(int(sys.argv[1]) if sys.argv[1:] else 1000)
