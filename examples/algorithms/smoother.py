"""The Rauch-Tung-Striebel smoother, which gives each state's own marginal."""

import numpy as np
import pymc as pm
from scipy import stats

from conjugant import claims

y = np.array([0.9, 1.6, 0.7, 1.9, 2.4, 1.1, 0.2])
decay, drift, noise = 0.8, 0.3, 0.5  # The last two are variances.

with pm.Model() as model:
    x = pm.AR("x", [decay], sigma=drift**0.5, init_dist=pm.Normal.dist(0.4, 1.5**0.5), shape=7)
    pm.Normal("y", x, noise**0.5, observed=y)

mean, variance, ahead = np.zeros(7), np.zeros(7), [(0.4, 1.5)]
for t in range(7):
    variance[t] = 1 / (1 / ahead[t][1] + 1 / noise)
    mean[t] = variance[t] * (ahead[t][0] / ahead[t][1] + y[t] / noise)
    ahead.append((decay * mean[t], decay**2 * variance[t] + drift))
for t in reversed(range(6)):
    gain = variance[t] * decay / ahead[t + 1][1]
    mean[t] += gain * (mean[t + 1] - ahead[t + 1][0])
    variance[t] += gain**2 * (variance[t + 1] - ahead[t + 1][1])

claim = claims.Marginal({"x": stats.norm(mean, np.sqrt(variance))}, entrywise=True)
