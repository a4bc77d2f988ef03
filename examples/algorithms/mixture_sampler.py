"""A Gibbs sampler for a mixture of normals of known spread, checked as the code that runs.

Its labels may switch, which spoils a comparison of draws but not a test of the step itself.
"""

import numpy as np
import pymc as pm

from conjugant import claims

k, concentration, prior_sd, sd = 3, 1.5, 2.0, 0.8
y = np.array([-2.1, -1.7, 0.2, 0.4, -0.1, 2.3, 1.9, 2.6])

with pm.Model() as model:
    shares = pm.Dirichlet("shares", np.full(k, concentration))
    means = pm.Normal("means", 0, prior_sd, shape=k)
    z = pm.Categorical("z", shares, shape=len(y))
    pm.Normal("y", means[z], sd, observed=y)


def step(rng, state, data):
    y = data["y"]
    log_odds = np.log(state["shares"]) - (y[:, None] - state["means"]) ** 2 / (2 * sd**2)
    z = np.argmax(log_odds + rng.gumbel(size=log_odds.shape), axis=1)
    counts, sums = np.bincount(z, minlength=k), np.bincount(z, y, minlength=k)
    precision = prior_sd**-2 + counts / sd**2
    means = rng.normal(sums / sd**2 / precision, precision**-0.5)
    return {"z": z, "means": means, "shares": rng.dirichlet(concentration + counts)}


claim = claims.Transition(step)
