"""The sampler of Albert and Chib (1993) for probit regression, checked as the code that runs.

Each outcome is the sign of a latent normal value. Given those values the weights are Gaussian.
"""

import numpy as np
import pymc as pm
from scipy import special

from conjugant import claims

rng = np.random.default_rng(0)
n, m, prior_precision = 12, 2, 0.5
X = rng.normal(size=(n, m))
y = (X @ [1.0, -0.5] + rng.normal(size=n) > 0).astype(int)

with pm.Model() as model:
    w = pm.Normal("w", 0, tau=prior_precision, shape=m)
    z = pm.Normal("z", X @ w, 1)
    pm.Bernoulli("y", pm.math.where(z > 0, 1.0, 0.0), observed=y)

covariance = np.linalg.inv(prior_precision * np.eye(m) + X.T @ X)
root = np.linalg.cholesky(covariance)


def step(rng, state, data):
    sign, mean = 2 * data["y"] - 1, X @ state["w"]
    z = mean - sign * special.ndtri(rng.random(n) * special.ndtr(sign * mean))
    return {"z": z, "w": covariance @ X.T @ z + root @ rng.normal(size=m)}


claim = claims.Transition(step)
