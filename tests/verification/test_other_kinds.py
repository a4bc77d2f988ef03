"""Right claims of the wrong kind, collapsed Metropolis steps, and factors for a Deterministic."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from verification_support import check, fault, verdicts, y

from conjugant.checks.expectation import Rule, compress
from conjugant.claims import Marginal, MeanField, Metropolis, Sweep
from conjugant.models.pymc.adapter import PyMCModel

RATE = 1 + 8 * y.var() / 2
"""With the mean integrated out, the variance is InverseGamma(5.5, RATE)."""
FIXED = RATE * 12 / 11
"""The same at the mean-field fixed point, where the shape is 6."""
MEAN_FACTOR = stats.norm(y.mean(), (FIXED / 48) ** 0.5)


@pytest.fixture(scope="module")
def model():
    with pm.Model() as normal:
        variance = pm.InverseGamma("variance", 2, 1)
        pm.Deterministic("tau", 1 / variance)
        pm.Normal("y", pm.Flat("mu"), variance**0.5, observed=y)
    return PyMCModel(normal)


def test_a_factor_may_be_for_a_deterministic(model):
    claims = (MeanField({"mu": MEAN_FACTOR, "tau": stats.gamma(a, 0, 1 / FIXED)}) for a in (6, 7))
    assert verdicts(model, *claims) == ["agree", "disagree"]


def test_factors_and_marginals_are_not_taken_for_each_other(model):
    factors = {"mu": MEAN_FACTOR, "variance": stats.invgamma(6, scale=FIXED)}
    assert "claims.MeanField" in check(model, Marginal(factors, entrywise=True)).diagnosis
    marginals = {
        "mu": stats.t(11, y.mean(), (RATE / 44) ** 0.5),
        "variance": stats.invgamma(5.5, scale=RATE),
    }
    assert "entrywise=True" in check(model, MeanField(marginals)).diagnosis


def test_a_joint_and_a_marginal_mode_are_not_taken_for_each_other(model):
    assert "part of the joint mode" in fault(model, Marginal(mode={"variance": RATE / 7})).text
    both = {"mu": y.mean(), "variance": RATE / 6.5}
    assert "with mu integrated out" in fault(model, mode=both).text
    assert "another kind" not in fault(model, Marginal(mode={"variance": RATE / 6})).text
    assert "another kind" not in fault(model, mode=both | {"variance": RATE / 6}).text


def collapsed(shape, **options):
    def log_ratio(old, new):
        old, new = old["variance"], new["variance"]
        return -shape * np.log(new / old) - RATE / new + RATE / old

    def proposal(state):
        return {"variance": stats.lognorm(0.5, scale=state["variance"])}

    return Metropolis(proposal, log_ratio, **options)


def test_a_collapsed_metropolis_step(model):
    right, wrong = collapsed(5.5, over="mu"), collapsed(6, over="mu")
    mean = {"mu": lambda variance: stats.norm(y.mean(), (variance / 8) ** 0.5)}
    claims = Sweep([right, mean]), Sweep([mean, right]), wrong
    assert verdicts(model, *claims) == ["agree", "disagree", "disagree"]
    assert "add over=['mu']" in fault(model, collapsed(5.5)).text


def test_a_proposal_for_one_entry_that_is_asymmetric_only_at_a_far_end():
    with pm.Model() as counts:
        pm.Poisson("k", 25, shape=2)

    def proposal(state):
        k = state["k"][1]
        return {
            "k[1]": stats.rv_discrete(values=([k - 1, k + 1], [0.5, 0.5]) if k else ([1], [1]))()
        }

    def claim(factor):
        def log_ratio(old, new):
            old, new = old["k"][1], new["k"][1]
            gain = stats.poisson.logpmf(new, 25) - stats.poisson.logpmf(old, 25)
            return gain + np.log(factor) * (int(new == 0) - int(old == 0))

        return Metropolis(proposal, log_ratio)

    assert verdicts(PyMCModel(counts), claim(2), claim(1)) == ["agree", "disagree"]


def test_a_node_of_no_weight_is_dropped(model):
    nodes, weights = np.linspace(-1, 1, 7)[:, None], np.array([[0, 1, 2, 3, 2, 1, 1]]).T / 10
    rule, probes = Rule(np.array([1]), nodes, weights), np.c_[np.linspace(1, 3, 16), np.zeros(16)]
    short = compress(model, rule, probes)
    assert len(short.nodes) == 2
    assert short.total(short.heights(model, probes)) == pytest.approx(
        rule.total(rule.heights(model, probes))
    )
