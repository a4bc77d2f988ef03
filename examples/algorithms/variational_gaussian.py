"""Variational Bayes for a normal's mean and precision, as in section 10.1.3 of Bishop's PRML."""

import numpy as np
import pymc as pm
from scipy import stats

from conjugant import claims

x = np.random.default_rng(0).normal(1.0, 0.7, 12)
n, mu0, lambda0, a0, b0 = len(x), 0.5, 2.0, 1.5, 0.8

with pm.Model() as model:
    tau = pm.Gamma("tau", a0, b0)
    mu = pm.Normal("mu", mu0, tau=lambda0 * tau)
    pm.Normal("x", mu, tau=tau, observed=x)

# The prior of mu holds tau too, and adds one half to the shape.
a = a0 + (n + 1) / 2
mean, b = (lambda0 * mu0 + x.sum()) / (lambda0 + n), b0
for _ in range(50):
    variance = b / a / (lambda0 + n)
    squares = np.sum((x - mean) ** 2) + lambda0 * (mean - mu0) ** 2
    b = b0 + (squares + (n + lambda0) * variance) / 2

q = {"mu": stats.norm(mean, np.sqrt(variance)), "tau": stats.gamma(a, scale=1 / b)}
claim = claims.MeanField(q)
