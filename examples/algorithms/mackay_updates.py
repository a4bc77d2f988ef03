"""MacKay's updates for a regression's two precisions (Bishop, section 3.5.2).

They maximise the evidence, which under flat priors is the mode with the weights integrated out.
"""

import numpy as np
import pymc as pm

from conjugant import claims

rng = np.random.default_rng(0)
X = rng.normal(size=(23, 4))
y = X @ [0.5, -1.0, 0.0, 2.0] + rng.normal(size=23)

with pm.Model() as model:
    w = pm.Normal("w", 0, tau=pm.HalfFlat("alpha"), shape=4)
    pm.Normal("y", X @ w, tau=pm.HalfFlat("beta"), observed=y)

alpha, beta, eigenvalues = 1.0, 1.0, np.linalg.eigvalsh(X.T @ X)
for _ in range(200):
    mean = beta * np.linalg.solve(alpha * np.eye(4) + beta * X.T @ X, X.T @ y)
    determined = np.sum(beta * eigenvalues / (alpha + beta * eigenvalues))
    alpha, beta = determined / (mean @ mean), (23 - determined) / np.sum((y - X @ mean) ** 2)

claim = claims.Marginal(mode={"alpha": alpha, "beta": beta})
