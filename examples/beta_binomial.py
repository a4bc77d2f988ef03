"""A success probability, and the number of successes in ten more trials."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import betaln, comb

trials, successes = 30, 21
a, b = 2.0, 3.0

with pm.Model() as model:
    p = pm.Beta("p", a, b)
    pm.Binomial("k", trials, p, observed=successes)
    pm.Binomial("k_new", 10, p)

a_n, b_n = a + successes, b + trials - successes

claim = {"p": stats.beta(a_n, b_n)}
log_evidence = np.log(comb(trials, successes)) + betaln(a_n, b_n) - betaln(a, b)
predictive = {"k_new": stats.betabinom(10, a_n, b_n)}
mode = {"p": (a_n - 1) / (a_n + b_n - 2)}
