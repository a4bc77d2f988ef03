"""A right derivation and a right model, against hand-written samplers with a slip in them."""

import numpy as np
import pymc as pm
from planted_errors import problems
from planted_errors.planted import SEED, plant
from planted_errors.problems import S_N, M, X, alpha, beta, m0, m_N, rate, shape, y
from scipy import stats

import conjugant as cj

CHAINS, DRAWS, WARMUP = 4, 4000, 200


def metropolis(slip):
    """A random walk on the log of a Poisson rate."""
    rng, kept = np.random.default_rng(SEED), []
    jacobian = slip != "Jacobian missing from a walk in logs"
    heat = 0.5 if slip == "Acceptance ratio left tempered" else 1
    here = np.zeros(CHAINS)

    def height(log_rate):
        return heat * ((shape - 1 + jacobian) * log_rate - rate * np.exp(log_rate))

    for _ in range(WARMUP + 4 * DRAWS):
        there = here + rng.standard_normal(CHAINS)
        accepted = np.log(rng.random(CHAINS)) < height(there) - height(here)
        here = np.where(accepted, there, here)
        kept.append(np.exp(here))
    draws = np.transpose(kept[WARMUP::4])
    draws = np.log(draws) if slip == "Draws left on the log scale" else draws
    with pm.Model() as model:
        mean = pm.Gamma("rate", 1.5, 0.4) * problems.exposure
        pm.Poisson("counts", mean, observed=problems.counts)
    claim = {"rate": stats.gamma(shape, scale=1 / rate)}
    return cj.verify(model, claim, against={"rate": draws}, seed=SEED)


def gibbs(slip):
    """Two variables with correlation 0.6, each drawn given the other."""
    rng, rho, kept = np.random.default_rng(SEED), 0.6, []
    variance = 1 - rho**2
    sd = variance if slip == "Variance passed as an sd in a Gibbs step" else np.sqrt(variance)
    first = second = np.zeros(CHAINS)
    for _ in range(WARMUP + DRAWS):
        old, first = first, rng.normal(rho * second, sd)
        second = rng.normal(rho * (old if slip == "Stale value in a Gibbs sweep" else first), sd)
        kept.append(np.c_[first, second])
    covariance = np.array([[1, rho], [rho, 1]])
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(2), covariance)
    claim = {"x": stats.multivariate_normal(cov=covariance)}
    return cj.verify(model, claim, against={"x": np.swapaxes(kept[WARMUP:], 0, 1)}, seed=SEED)


def direct(slip):
    """Independent draws of the weights: the mean, plus a root of the covariance times noise."""
    root = np.linalg.cholesky(S_N)
    root = {
        "Cholesky factor transposed": root.T,
        "Mean-field approximation": np.diag(np.diag(np.linalg.inv(S_N)) ** -0.5),
    }.get(slip, root)
    noise = np.random.default_rng(SEED).standard_normal((CHAINS, DRAWS, M))
    mean = S_N @ (beta * X.T @ y) if slip == "Prior mean dropped from the sampler" else m_N
    draws = mean + noise @ root.T
    draws = draws[..., ::-1] if slip == "Entries stored in reverse order" else draws
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("w", m0, tau=alpha), tau=beta, observed=y)
    claim = {"w": stats.multivariate_normal(m_N, S_N)}
    return cj.verify(model, claim, against={"w": draws}, kind="independent", seed=SEED)


POSTERIOR = "posterior"
_SLIPS = {
    metropolis: {
        "Jacobian missing from a walk in logs": (POSTERIOR, "rate", "location", "too low"),
        "Acceptance ratio left tempered": (POSTERIOR, "rate", "scale", "too wide"),
        "Draws left on the log scale": (POSTERIOR, "rate", "support"),
    },
    gibbs: {
        "Variance passed as an sd in a Gibbs step": (POSTERIOR, "x", "scale", "too narrow"),
        "Stale value in a Gibbs sweep": (POSTERIOR, "x", "correlation"),
    },
    direct: {
        "Cholesky factor transposed": (POSTERIOR, "w", "scale"),
        "Mean-field approximation": (POSTERIOR, "w", "scale", "too narrow"),
        "Prior mean dropped from the sampler": (POSTERIOR, "w", "location"),
        "Entries stored in reverse order": (POSTERIOR, "w", "location"),
    },
}
PLANTED = [error for problem, slips in _SLIPS.items() for error in plant("sampler", problem, slips)]
