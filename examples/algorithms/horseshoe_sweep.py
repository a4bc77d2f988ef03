"""The six steps of a horseshoe regression's Gibbs sampler, after Makalic and Schmidt (2016).

A half-Cauchy scale's square is inverse gamma given another inverse gamma variable, which makes
every conditional a standard one.
"""

import numpy as np
import pymc as pm
from scipy import stats

from conjugant import claims

rng = np.random.default_rng(0)
n, m, a0, b0 = 80, 60, 2.0, 1.5
X = rng.normal(size=(n, m))
y = X[:, :3] @ [2.0, -1.5, 1.0] + rng.normal(size=n)

with pm.Model() as model:
    sigma2 = pm.InverseGamma("sigma2", a0, b0)
    xi, nu = pm.InverseGamma("xi", 0.5, 1), pm.InverseGamma("nu", 0.5, 1, shape=m)
    tau2, lambda2 = pm.InverseGamma("tau2", 0.5, 1 / xi), pm.InverseGamma("lambda2", 0.5, 1 / nu)
    w = pm.Normal("w", 0, pm.math.sqrt(sigma2 * tau2 * lambda2))
    pm.Normal("y", X @ w, pm.math.sqrt(sigma2), observed=y)


def weights(sigma2, tau2, lambda2):
    precision = (X.T @ X + np.diag(1 / (tau2 * lambda2))) / sigma2
    mean = np.linalg.solve(precision, X.T @ y / sigma2)
    return stats.multivariate_normal(mean, stats.Covariance.from_precision(precision))


def noise(w, tau2, lambda2):
    squares = np.sum((y - X @ w) ** 2) + np.sum(w**2 / lambda2) / tau2
    return stats.invgamma(a0 + (n + m) / 2, scale=b0 + squares / 2)


def local_scales(w, nu, tau2, sigma2):
    return stats.invgamma(1, scale=1 / nu + w**2 / (2 * tau2 * sigma2))


def global_scale(w, xi, lambda2, sigma2):
    return stats.invgamma((m + 1) / 2, scale=1 / xi + np.sum(w**2 / lambda2) / (2 * sigma2))


claim = claims.Sweep(
    [
        {"w": weights},
        {"sigma2": noise},
        {"lambda2": local_scales},
        {"tau2": global_scale},
        {"nu": lambda lambda2: stats.invgamma(1, scale=1 + 1 / lambda2)},
        {"xi": lambda tau2: stats.invgamma(1, scale=1 + 1 / tau2)},
    ]
)
