"""The data and the right answers that several planted errors share."""

import numpy as np

rng = np.random.default_rng(0)

# A line with correlated weights.
N, M = 12, 3
X = np.vander(rng.uniform(0, 2, N), M, increasing=True)
y = X @ [0.5, -1.0, 0.7] + 0.4 * rng.standard_normal(N)
m0, alpha, beta = np.array([0.4, -0.3, 0.2]), 2.0, 6.25
S_N = np.linalg.inv(alpha * np.eye(M) + beta * X.T @ X)
m_N = S_N @ (alpha * m0 + beta * X.T @ y)

# The same with unknown noise: the weights have precision ridge * noise.
a0, b0, ridge = 2.5, 0.7, 0.3
V = np.linalg.inv(ridge * np.eye(M) + X.T @ X)
m = V @ (ridge * m0 + X.T @ y)
a = a0 + N / 2
b = b0 + (np.sum((y - X @ m) ** 2) + ridge * np.sum((m - m0) ** 2)) / 2

# Counts over unequal exposures, under a Gamma(1.5, 0.4) prior on their rate.
counts, exposure = np.array([1, 0, 2, 0, 1]), np.array([1.0, 0.5, 2.5, 0.5, 1.2])
shape, rate = 1.5 + counts.sum(), 0.4 + exposure.sum()
