"""The Gibbs sampler of the Bayesian lasso, after Park and Casella (2008), as three steps.

Each weight's Laplace prior is a normal whose variance is exponential. The step for those variances
is written for their reciprocals, which are inverse Gaussian.
"""

import numpy as np
import pymc as pm
from scipy import stats

from conjugant import claims

rng = np.random.default_rng(0)
n, m, penalty, a0, b0 = 25, 4, 1.3, 2.0, 1.5
X = rng.normal(size=(n, m))
y = X @ [1.5, 0.0, -0.7, 0.0] + rng.normal(size=n)

with pm.Model() as model:
    sigma2 = pm.InverseGamma("sigma2", a0, b0)
    tau2 = pm.Exponential("tau2", penalty**2 / 2, shape=m)
    pm.Deterministic("inverse_tau2", 1 / tau2)
    w = pm.Normal("w", 0, pm.math.sqrt(sigma2 * tau2), shape=m)
    pm.Normal("y", X @ w, pm.math.sqrt(sigma2), observed=y)


def weights(sigma2, tau2):
    inverse = np.linalg.inv(X.T @ X + np.diag(1 / tau2))
    return stats.multivariate_normal(inverse @ X.T @ y, sigma2 * inverse)


def noise(w, tau2):
    squares = np.sum((y - X @ w) ** 2) + np.sum(w**2 / tau2)
    return stats.invgamma(a0 + (n + m) / 2, scale=b0 + squares / 2)


def scales(w, sigma2):
    mean = penalty * np.sqrt(sigma2) / np.abs(w)
    return stats.invgauss(mean / penalty**2, scale=penalty**2)


claim = claims.Sweep([{"w": weights}, {"sigma2": noise}, {"inverse_tau2": scales}])
