"""One EM step for the two precisions of a linear regression, whose weights are latent."""

import numpy as np
import pymc as pm

from conjugant import claims

rng = np.random.default_rng(0)
n, m = 20, 4
X = np.vander(rng.uniform(-1, 1, n), m, increasing=True)
y = X @ [0.5, -1.0, 0.0, 2.0] + 0.3 * rng.standard_normal(n)

# Flat priors, so that the step raises the marginal likelihood itself.
with pm.Model() as model:
    w = pm.Normal("w", 0, tau=pm.HalfFlat("alpha"), shape=m)
    pm.Normal("y", X @ w, tau=pm.HalfFlat("beta"), observed=y)

alpha, beta = 2.0, 3.0
S = np.linalg.inv(alpha * np.eye(m) + beta * X.T @ X)
mean = beta * S @ X.T @ y
new = {
    "alpha": m / (mean @ mean + np.trace(S)),
    "beta": n / (np.sum((y - X @ mean) ** 2) + np.trace(X.T @ X @ S)),
}
claim = claims.EM({"alpha": alpha, "beta": beta}, new)
