"""Each kind of variable and model: the right claim agrees, and a near miss does not."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats
from verification_support import MEAN, SD, check, normal_mean, verdicts, y

RIGHT_THEN_WRONG = ["agree", "disagree"]


def test_an_interval():
    model = normal_mean(pm.TruncatedNormal, mu=0, sigma=1, lower=-1, upper=2)
    right = stats.truncnorm((-1 - MEAN) / SD, (2 - MEAN) / SD, MEAN, SD)
    assert verdicts(model, right, stats.truncnorm(-1, 2, MEAN, SD)) == RIGHT_THEN_WRONG


def test_a_bound_that_is_another_variable():
    with pm.Model() as model:
        top = pm.Exponential("top", 1)
        pm.Uniform("below", 0, top)
        pm.Poisson("count", top, observed=3)
    claims = [
        {"top": stats.gamma(4, scale=0.5), "below": lambda top, k=k: stats.uniform(0, k * top)}
        for k in (1, 0.99)
    ]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_bound_that_the_data_set():
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", 2, 1), observed=[1, 3, 2.5])
    assert verdicts(model, stats.pareto(5, scale=3), stats.pareto(5, scale=1)) == RIGHT_THEN_WRONG


def test_an_order_that_only_the_transform_imposes():
    with pm.Model() as model:
        pm.Normal("x", [-3, 3], transform=pm.distributions.transforms.ordered)
    free = stats.norm([-3, 3])

    def ordered(x):
        return free.logpdf(x).sum() if x[0] < x[1] else -np.inf

    assert verdicts(model, ordered, free) == RIGHT_THEN_WRONG


def test_an_angle():
    angles = np.array([1.0, 2.0])
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("angle", 0.5, 2), 3, observed=angles)
    total = 2 * np.exp(0.5j) + 3 * np.exp(1j * angles).sum()
    claims = [stats.vonmises(kappa, np.angle(total)) for kappa in (abs(total), 8)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_vector_that_sums_to_zero():
    with pm.Model() as model:
        pm.Normal("y", pm.ZeroSumNormal("x", shape=3), 1, observed=y[:3])
    centring = np.eye(3) - 1 / 3
    claims = [
        stats.multivariate_normal(centring @ y[:3] / 2, centring / k, allow_singular=True)
        for k in (2, 3)
    ]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_matrix_whose_rows_are_simplices():
    moves = np.array([[3, 1], [2, 5]])
    with pm.Model() as model:
        pm.Multinomial("moves", moves.sum(1), pm.Dirichlet("p", np.ones((2, 2))), observed=moves)
    claims = [{"p": [stats.dirichlet(1 + row) for row in rows]} for rows in (moves, moves.T)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_matrix_normal():
    rows, columns = np.array([[2, 1], [1, 2.0]]), np.array([[1, -0.5], [-0.5, 3]])
    with pm.Model() as model:
        pm.MatrixNormal("W", np.zeros((2, 2)), rowcov=rows, colcov=columns)
    claims = [stats.matrix_normal(None, *pair) for pair in ((rows, columns), (columns, rows))]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_labels_that_index_an_array():
    centres, weights = np.array([-1.0, 0, 2]), np.array([0.2, 0.3, 0.5])
    with pm.Model() as model:
        pm.Normal("y", pt.as_tensor(centres)[pm.Categorical("z", weights, shape=2)], observed=y[:2])

    def claim(weights):
        odds = weights * stats.norm(centres).pdf(y[:2, None])
        return {"z": [stats.rv_discrete(values=(range(3), row / row.sum())) for row in odds]}

    assert verdicts(model, claim(weights), claim(1)) == RIGHT_THEN_WRONG


def test_a_function_may_index_by_a_label_and_need_not_guard_its_range():
    weights = np.array([0.2, 0.3, 0.5])
    with pm.Model() as model:
        pm.Categorical("z", weights, shape=2), pm.Bernoulli("on", 0.25)
    claims = [lambda z, on, w=w: np.log(w[z]).sum() - on * np.log(3) for w in (weights, weights**2)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_count_whose_initial_value_is_impossible():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("total", 20), 0.4, observed=30)
    claims = [stats.poisson(12, loc=least) for least in (30, 31)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_density_is_no_claim_for_a_discrete_variable():
    with pm.Model() as model:
        pm.DiscreteUniform("k", 0, 9)
    assert verdicts(model, stats.randint(0, 10), stats.uniform(-0.5, 10)) == RIGHT_THEN_WRONG


def test_a_gibbs_step_given_a_change_point():
    counts = np.random.default_rng(0).poisson([2] * 10 + [5] * 10)
    with pm.Model() as model:
        early = np.arange(20) < pm.DiscreteUniform("k", 0, 19)
        pm.Poisson("counts", pt.switch(early, pm.Gamma("rate", 1, 1), 5), observed=counts)
    claims = [
        {"rate": lambda k, more=more: stats.gamma(1 + counts[: k + more].sum(), scale=1 / (1 + k))}
        for more in (0, 1)
    ]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_hierarchical_gibbs_step_under_a_vague_prior():
    with pm.Model() as model:
        mu, variance = pm.Normal("mu", 0, 100), pm.InverseGamma("variance", 0.001, 0.001)
        pm.Normal("y", pm.Normal("theta", mu, variance**0.5, shape=8), 1, observed=y)

    def step(theta, mu):
        return stats.invgamma(4.001, scale=0.001 + np.sum((theta - mu) ** 2) / 2)

    claims = {"variance": step}, {"variance": lambda theta: step(theta, theta.mean())}
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_an_edge_that_one_side_includes_and_the_other_does_not():
    with pm.Model() as model:
        pm.Potential("positive", pt.switch(pm.Normal("x") > 0, 0, -np.inf))
    assert verdicts(model, stats.halfnorm(), stats.truncnorm(-1e-3, np.inf)) == RIGHT_THEN_WRONG


def test_a_mixture():
    weights, centres = np.array([0.3, 0.7]), np.array([-3.0, 3.0])
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("mu", weights, centres, sigma=1), 2, observed=1.0)
    parts = [stats.Normal(mu=(centre + 0.25) / 1.25, sigma=1.25**-0.5) for centre in centres]
    odds = weights * stats.norm(centres, 5**0.5).pdf(1)
    claims = [stats.Mixture(parts, weights=w) for w in (odds / odds.sum(), weights)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_censored_data_whose_tail_area_underflows():
    with pm.Model() as model:
        pm.Censored("y", pm.Exponential.dist(pm.Gamma("rate", 2, 1)), None, 2, observed=[0.5, 2, 2])
    claims = [stats.gamma(shape, scale=1 / 5.5) for shape in (3, 5)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_link_that_saturates():
    signs = np.where(y > 0.5, 1, -1)
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.invprobit(pm.Normal("b") * y), observed=signs > 0)
    claims = [
        lambda b, link=link: link(signs * b * y).sum() - b**2 / 2
        for link in (special.log_ndtr, special.log_expit)
    ]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_potentials_count_and_make_the_evidence_incomparable():
    with normal_mean(pm.Flat) as model:
        pm.Potential("penalty", -(model["mu"] ** 2) / 2)
    result = check(model, stats.norm(MEAN, SD))
    assert result.verdict == "agree"
    assert not result.evidence_comparable
    assert "from the potential penalty" in check(model, stats.norm(y.mean(), 8**-0.5)).diagnosis


@pytest.mark.parametrize("family", ["beta", "gamma"])
def test_a_density_with_a_pole(family):
    with pm.Model() as model:
        {"beta": pm.Beta, "gamma": pm.Gamma}[family]("x", 0.01, 1)
    claims = [stats.beta(a, 1) if family == "beta" else stats.gamma(a) for a in (0.01, 0.02)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG
