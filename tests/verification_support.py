"""Small models with known posteriors, for the tests of `verify`."""

from pathlib import Path

import numpy as np
import pymc as pm
from scipy import stats

import conjugant as cj

EXAMPLES = Path(__file__).parents[1] / "examples"

y = np.random.default_rng(0).normal(0.3, 1, 8)
MEAN, SD = y.sum() / 9, 1 / 3
POSTERIOR = stats.norm(MEAN, SD)
EVIDENCE = stats.multivariate_normal(cov=np.eye(8) + 1).logpdf(y)


def normal_mean(prior=pm.Normal, **settings):
    """With the default prior, the posterior of mu is `POSTERIOR`."""
    with pm.Model() as model:
        pm.Normal("y", prior("mu", **settings), 1, observed=y)
    return model


def check(model, claim=None, seed=1, **options):
    return cj.verify(model, claim, mcmc=False, seed=seed, **options)


def verdicts(model, *claims):
    return [check(model, claim).verdict for claim in claims]


def fault(model, claim=None, **options):
    """The first finding of a claim that must disagree."""
    result = check(model, claim, **options)
    assert result.verdict == "disagree", result
    return result.findings[0]
