"""One measurement update of a Kalman filter: position, speed and acceleration from two sensors."""

import numpy as np
import pymc as pm
from scipy import stats

x_prior = np.array([10.0, 1.0, 0.2])
P = np.array([[4.0, 1.2, 0.3], [1.2, 1.0, 0.2], [0.3, 0.2, 0.5]])
H = np.array([[1.0, 0.0, 0.0], [0.5, 1.0, 0.0]])
R = np.array([[0.5, 0.1], [0.1, 0.3]])
z = np.array([11.3, 6.1])

with pm.Model() as model:
    x = pm.MvNormal("x", x_prior, cov=P)
    pm.MvNormal("z", H @ x, cov=R, observed=z)

S = H @ P @ H.T + R
gain = np.linalg.solve(S, H @ P).T

claim = {"x": stats.multivariate_normal(x_prior + gain @ (z - H @ x_prior), P - gain @ S @ gain.T)}
log_evidence = stats.multivariate_normal(H @ x_prior, S).logpdf(z)
mode = {"x": claim["x"].mean}
