"""Keys that name entries, beside other keys."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from verification_support import check, fault, verdicts

import conjugant as cj
from conjugant.claims import Marginal, MeanField, Sweep
from conjugant.integration.split import Split
from conjugant.models.pymc.adapter import PyMCModel

y = np.array([0.8, -0.3, 1.9, 0.4])
MU = stats.norm(y.sum() / 6, 3**-0.5)


@pytest.fixture(scope="module")
def model():
    with pm.Model() as groups:
        pm.Normal("y", pm.Normal("theta", pm.Normal("mu"), shape=4), observed=y)
    return PyMCModel(groups)


@pytest.fixture(scope="module")
def bounded():
    with pm.Model() as rates:
        pm.Gamma("rate", 2, pm.Gamma("b", 3, 1), shape=(2, 3))
        pm.Dirichlet("p", [[1, 2, 3], [2, 2, 4], [5, 1, 1]])
    return PyMCModel(rates)


def effect(i, mu):
    return stats.norm((mu + y[i]) / 2, 0.5**0.5)


def effect_of(i):
    return lambda mu: effect(i, mu)


def mean(theta):
    return stats.norm(theta.sum() / 5, 5**-0.5)


def last_effect(theta):
    """Given the other effects, with mu integrated out."""
    return stats.norm((theta[:3].sum() / 5 + y[3]) / 1.8, 1.8**-0.5)


def test_entries_that_cover_a_variable_are_its_distribution(model):
    assert "the posterior of mu and theta" in check(model, {"mu": MU, "theta[i]": effect}).diagnosis
    q = {"mu": stats.norm(MU.mean(), 5**-0.5), "theta[i]": lambda i: effect(i, MU.mean())}
    twin = q | {"theta[i]": lambda i: effect(0, MU.mean())}
    assert verdicts(model, MeanField(q), MeanField(twin)) == ["agree", "disagree"]


def test_some_entries_are_claimed_jointly_given_the_rest(model):
    found = check(model, {"mu": mean, "theta[3]": last_effect})
    assert found.verdict == "agree"
    assert "conditional of theta[3] and mu given the rest of theta" in found.diagnosis
    assert fault(model, {"theta[0]": effect_of(0), "theta[2]": effect_of(1)}).variable == "theta[2]"


def test_two_entries_that_both_take_their_variable(model):
    def third(theta):
        """Given the first two, with mu and the last integrated out."""
        precision = 3.5 / 4.5
        centre = (theta[:2].sum() + y[3] / 2) / 3.5
        return stats.norm((precision * centre + y[2]) / (1 + precision), (1 + precision) ** -0.5)

    assert check(model, Marginal({"theta[2]": third, "theta[3]": last_effect})).verdict == "agree"
    with pytest.raises(cj.InputError, match="circular"):
        check(model, {"theta[2]": lambda theta: stats.norm(theta[3]), "theta[3]": last_effect})


def test_marginals_of_some_entries(model):
    means, sd = (MU.mean() + y[[3, 0]]) / 2, (1 / 2 + 1 / 12) ** 0.5
    pair = {("theta[3]", "theta[0]"): stats.multivariate_normal(means, np.eye(2) / 2 + 1 / 12)}
    each = {"theta[3]": stats.norm(means[0], sd), "theta[0]": stats.norm(means[1], sd)}
    claims = Marginal(pair), Marginal(each, entrywise=True), Marginal(each)
    assert verdicts(model, *claims) == ["agree", "agree", "disagree"]


def test_a_sweep_counts_the_entries_of_its_blocks(model):
    first = {"mu": mean, "theta[3]": last_effect}
    whole, short = (Sweep([first, {f"theta[{i}]": effect_of(i) for i in range(n)}]) for n in (3, 2))
    assert check(model, whole).verdict == "agree"
    assert "No step updates theta[2]" in fault(model, short).text


def test_entries_and_rows_of_bounded_variables(bounded):
    def claim(shape):
        rate = lambda b: stats.gamma(shape, scale=1 / b)  # noqa: E731
        return {"rate[1, 0]": rate, "p[1]": stats.dirichlet([2, 2, 4])}

    assert verdicts(bounded, claim(2), claim(2.5)) == ["agree", "disagree"]
    assert "only if they are unbounded" in check(bounded, Marginal(claim(2))).diagnosis


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(np.ndindex(2, 3))), min_size=1, unique=True))
def test_a_split_model_has_the_same_density(bounded, indices):
    view = Split(Split(bounded, "rate", indices), "p", [(2,), (0,)])
    free = np.random.default_rng(0).normal(size=len(bounded.owners))
    point, log_jacobian = bounded.constrain(free)
    parts = view.reduced(view.base.reduced(point))
    assert parts[view.base.labels[0]] == point["rate"][indices[0]]
    assert view.logp(parts) == pytest.approx(bounded.logp(point))
    again, same = view.constrain(view.unconstrain(parts))
    assert same == pytest.approx(log_jacobian)
    assert all(np.allclose(again[name], parts[name]) for name in view.names)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"theta[3]": effect_of(3), "mu": mean}, "circular.*claims.Sweep"),
        ({"theta[i]": lambda i, theta: MU, "mu": mean}, "takes theta.*claims.Sweep"),
        ({"theta[-1]": MU, "theta[3]": MU}, "more than one distribution"),
        ({("theta[i]", "mu"): MU}, "in a tuple"),
        ({"thetas[0]": MU, "mu": MU}, "did you mean"),
        (MeanField({"mu": MU, "theta[0]": MU}), r"lacks theta\[1\]"),
    ],
)
def test_keys_with_no_joint_meaning(model, claim, message):
    with pytest.raises(cj.InputError, match=message):
        check(model, claim)
