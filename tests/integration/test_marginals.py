"""Marginals, keys, formulas for all data, and what else rests on an integral."""

import itertools
import runpy

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from verification_support import (
    EVIDENCE,
    EXAMPLES,
    MEAN,
    POSTERIOR,
    SD,
    check,
    fault,
    normal_mean,
    verdicts,
    y,
)

import conjugant as cj
from conjugant.api.verify import verify_file
from conjugant.claims import Marginal
from conjugant.claims.posterior import Posterior
from conjugant.models.pymc.adapter import PyMCModel

APART = ["agree", "disagree"]
TWINS = {
    "eight_schools_marginal": ("np.log(pooled_variance) - misfit", "-misfit", "density of tau"),
    "collapsed_spike_and_slab": ("shape + len(y) / 2", "shape + len(y) / 2 + 2.5", "included["),
    "smoother": ("gain**2 * (", "gain * (", "The sd of x should be"),
    "mackay_updates": ("(23 - determined)", "23", "beta should be"),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_worked_example_agrees_and_its_twin_does_not(name, tmp_path):
    (right, slip, named), path = TWINS[name], EXAMPLES / "algorithms" / f"{name}.py"
    result = verify_file(path, seed=1)
    cj.testing.assert_agrees(result)
    assert result.sampling is None
    (twin := tmp_path / "twin.py").write_text(path.read_text().replace(right, slip))
    result = verify_file(twin, seed=1)
    assert result.verdict == "disagree"
    assert named in result.diagnosis


@pytest.fixture(scope="module")
def chain():
    """a -> b -> y. The marginals are N(1, 2/3) and N(2, 2/3)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", pm.Normal("a")), observed=3.0)
    return model


@pytest.fixture(scope="module")
def pair():
    """The entries of x are N(1, 2/3) alone, and each is N((3 - other) / 2, 1/2) given the other."""
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        pm.Normal("y", pm.Normal("x", dims="side").sum(), observed=3.0)
    return model


def test_a_kernel_is_normalised_across_its_parents_values():
    with pm.Model() as model:
        pm.Normal("b", 0, tau=pm.Gamma("a", 3, 1))
    # With a shape of 3.5 the product is the joint, but the first factor is no marginal.
    kernel = {"b": lambda a, b: -a * b**2 / 2}
    assert check(model, kernel | {"a": stats.gamma(3)}).verdict == "agree"
    assert "should be 3.0, not 3.5" in fault(model, kernel | {"a": stats.gamma(3.5)}).text
    improper = check(model, {"a": stats.gamma(3), "b": lambda a, b: 0.0})
    assert improper.verdict == "inconclusive"
    assert "must be normalised" in improper.diagnosis


def test_a_right_claim_of_the_wrong_kind_is_told_which_it_is(chain, pair):
    alone = stats.norm(1, (2 / 3) ** 0.5)
    assert "claims.Marginal(claim, over=['b'])" in fault(chain, {"a": alone}).text
    assert "claims.Marginal(claim, entrywise=True)" in fault(pair, {"x": alone}).text
    assert "It is right" not in check(chain, {"a": stats.norm(1, 1)}).diagnosis
    step = Marginal({"a": lambda b: stats.norm(b / 2, 0.5**0.5)}, over="b")
    assert "is the full conditional of a given b" in fault(chain, step).text


@pytest.mark.slow
def test_a_marginal_by_quadrature_around_a_closed_form():
    """A normal whose variance is exponential is a Laplace."""
    with pm.Model() as model:
        sd = pt.sqrt(pm.Exponential("variance", 0.5) / 2)
        pm.Normal("x", pm.Normal("half", 0, sd), sd)
    right = check(model, Marginal({"x": stats.laplace()}))
    assert right.verdict == "agree", right.diagnosis
    assert "half in closed form; variance by quadrature" in right.check("identity").summary
    assert check(model, Marginal({"x": stats.laplace(0, 1.001)})).verdict == "disagree"


@pytest.mark.slow
def test_a_marginal_by_importance_sampling_states_its_error():
    with pm.Model() as model:
        pm.StudentT("x", 8, mu=pm.Normal("mu", 0, 2), shape=3)
    result = check(model, Marginal({"mu": stats.norm(0, 2)}))
    assert result.verdict == "agree"
    assert 1e-5 < result.sensitivity.integral < 0.05
    assert f"off by under {result.sensitivity.integral:.2g}" in result.diagnosis
    assert check(model, Marginal({"mu": stats.norm(0, 2.1)})).verdict == "disagree"


@pytest.mark.slow
def test_a_bound_that_is_integrated_out_excludes_nothing():
    with pm.Model() as model:
        pm.Uniform("x", 0, pm.Gamma("end", 2, 1))
    result = check(model, Marginal({"x": stats.expon()}))
    assert result.verdict != "disagree", result.diagnosis


def test_each_labels_own_marginal():
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.4, shape=3)
        pm.Normal("y", z @ np.array([1.0, 2, 3]), observed=2.5)
    states = np.array(list(itertools.product([0, 1], repeat=3)))
    mass = stats.bernoulli.pmf(states, 0.4).prod(axis=1) * stats.norm.pdf(states @ [1, 2, 3], 2.5)
    p = mass @ states / mass.sum()
    claims = (
        Marginal({"z": stats.bernoulli(q)}, entrywise=True) for q in (p, p + np.array([0, 0, 1e-3]))
    )
    assert verdicts(model, *claims) == APART


@pytest.mark.slow
def test_each_rows_own_marginal():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", shape=(3, 2)).sum(), observed=7.0)
    rows = ([stats.multivariate_normal([1, 1], np.eye(2) - k)] * 3 for k in (1 / 7, 1 / 6))
    assert verdicts(model, *(Marginal({"x": r}, entrywise=True) for r in rows)) == APART


@pytest.mark.parametrize("key", ["x[1]", "x[-1]", "x[right]"])
def test_one_entry_given_the_others(pair, key):
    claims = ({key: lambda x, sd=sd: stats.norm((3 - x[0]) / 2, sd)} for sd in (0.5**0.5, 0.5))
    assert verdicts(pair, *claims) == APART


def test_each_entry_in_turn(pair):
    def step(i, x):
        return stats.norm((3 - x[1 - i]) / 2, 0.5**0.5)

    def last_is_wrong(i, x):
        return stats.norm((3 - x[1 - i]) / 2 + 1e-4 * i, 0.5**0.5)

    def counts_itself(i, x):
        return stats.norm((3 - x.sum()) / 2, 0.5**0.5)

    def log_density(i, x):
        return -(x[i] ** 2) / 2 - (3 - x.sum()) ** 2 / 2

    claims = ({"x[i]": f} for f in (step, counts_itself, log_density, lambda i, x: -(x[i] ** 2)))
    assert verdicts(pair, *claims) == APART * 2
    assert fault(pair, {"x[i]": last_is_wrong}).variable == "x[right]"
    assert check(pair, Marginal({"x[0]": stats.norm(1, (2 / 3) ** 0.5)})).verdict == "agree"


@pytest.mark.slow
def test_each_row_of_simplexes():
    counts = np.array([[3, 1, 0], [2, 2, 5]])
    with pm.Model() as model:
        pm.Multinomial("y", [4, 9], pm.Dirichlet("p", np.ones((2, 3))), observed=counts)
    claims = ({"p[k]": lambda k, add=add: stats.dirichlet(counts[k] + add)} for add in (1, 2))
    assert verdicts(model, *claims) == APART
    with pytest.raises(cj.InputError, match="cannot move one at a time"):
        check(model, {"p[0, 1]": stats.beta(2, 5)})


@pytest.mark.parametrize(
    ("function", "right", "wrong"),
    [
        (lambda x: 1 / x, stats.invgamma(3, scale=2), stats.invgamma(1, scale=2)),
        (lambda x: x**-0.5, stats.gengamma(3, -2, scale=2**0.5), stats.gengamma(3.5, -2)),
        (lambda x: 1 + pt.log(2 * x), stats.loggamma(3, loc=1), stats.loggamma(2, loc=1)),
    ],
)
def test_the_jacobian_of_a_deterministic_is_found(function, right, wrong):
    with pm.Model() as model:
        pm.Deterministic("new", function(pm.Gamma("x", 3, 2)))
    result = check(model, {"new": right}, log_evidence=0.0)
    assert [result.verdict, check(model, {"new": wrong}).verdict] == APART


@pytest.mark.slow
def test_the_covariance_of_a_wishart_precision():
    with pm.Model() as model:
        pm.Deterministic("Sigma", pt.linalg.inv(pm.Wishart("P", nu=8, V=np.eye(2) / 3)))
    assert check(model, {"Sigma": stats.invwishart(8, 3 * np.eye(2))}).verdict == "agree"
    text = fault(model, {"Sigma": stats.invwishart(11, 3 * np.eye(2))}).text
    assert "be 8.0, not 11.0" in text
    assert "twice" not in text
    assert "tr(Sigma⁻¹)" in text


@pytest.mark.slow
def test_a_deterministic_of_several_variables_as_key_and_as_argument():
    with pm.Model() as model:
        mu = pm.Normal("mu")
        theta = pm.Deterministic("theta", mu + 2 * pm.Normal("z"))
        pm.Deterministic("square", mu**2)
        pm.Normal("y", theta, 2, observed=1.0)
    step = {"theta": lambda mu: stats.norm((mu + 1) / 2, 2**0.5)}
    assert check(model, step).verdict == "agree"
    assert Posterior(step).step(PyMCModel(model)) == (("z",), ("mu",), (), {})
    assert check(model, Marginal({"theta": stats.norm(5 / 9, (20 / 9) ** 0.5)})).verdict == "agree"
    reads = {"z": lambda square, mu: stats.norm((1 - np.sign(mu) * square**0.5) / 4, 0.5**0.5)}
    assert check(model, reads).verdict == "agree"
    with pytest.raises(cj.InputError, match="one-to-one"):
        check(model, {"square": stats.chi2(1)})


def test_a_formula_for_all_data_shows_a_slip_that_a_zero_hides():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", pm.Data("m0", 0.0), initval=0.5), observed=y)
    result = check(model, {"mu": lambda y, m0: stats.norm((y.sum() + m0) / 9, SD)})
    assert "also holds for other values of y and m0" in result.diagnosis
    found = fault(model, {"mu": lambda y, m0: stats.norm(y.sum() / 9 + m0, SD)})
    assert "holds for the model's own y and m0, but not for other values" in found.text
    assert check(model, lambda y: {"mu": POSTERIOR}).verdict == "disagree"
    assert model["m0"].get_value() == 0
    np.testing.assert_array_equal(model.rvs_to_values[model["y"]].data, y)


@pytest.mark.slow
def test_other_data_keep_their_kind():
    with pm.Model() as model:
        prior, groups = pm.Data("prior", [[2.0, 0.5], [0.5, 1]]), pm.Data("groups", [0, 1, 1, 0, 1])
        mu = pm.MvNormal("mu", pm.Data("m0", np.zeros(2)), tau=prior)
        pm.Normal("y", mu[groups], pm.Data("sd", 0.5), observed=pm.Data("seen", y[:5]))

    def posterior(prior, groups, m0, sd, y):
        cov = np.linalg.inv(prior + np.diag(np.bincount(groups)) / sd**2)
        return stats.multivariate_normal(cov @ (prior @ m0 + np.bincount(groups, y) / sd**2), cov)

    assert "also holds" in check(model, {"mu": posterior}).diagnosis
    np.testing.assert_array_equal(model["seen"].get_value(), y[:5])


def test_an_evidence_that_is_slightly_short_fails():
    result = check(normal_mean(), log_evidence=EVIDENCE)
    assert (result.verdict, result.sensitivity.integral < 1e-6) == ("agree", True)
    assert fault(normal_mean(), log_evidence=EVIDENCE - 1e-4).size == pytest.approx(-1e-4)


def test_a_predictive_needs_no_draws_where_it_can_be_integrated():
    with normal_mean() as model:
        pm.Normal("new", model["mu"], 30)
    right, plug_in = ({"new": stats.norm(MEAN, sd)} for sd in (np.hypot(30, SD), 30))
    assert check(model, predictive=right).verdict == "agree"
    assert "predictive of new is too narrow" in fault(model, predictive=plug_in).text


def test_a_step_says_what_it_draws_reads_and_integrates_out():
    defined = runpy.run_path(EXAMPLES / "algorithms" / "collapsed_spike_and_slab.py")
    step = defined["claim"].step(PyMCModel(defined["model"]))
    assert step[:3] == (("included",), ("included",), ("w", "beta"))
    assert step.entries["included"].all()


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (lambda: Marginal(), "needs a claimed density or a mode"),
        (lambda: Marginal({"x": stats.norm()}, over=["z"]), "'z', which is not in the model"),
        (lambda: Marginal({"x": stats.norm()}, over=["x"]), "cannot be integrated out"),
        (lambda: Marginal({"x": stats.multivariate_normal([0, 0])}, entrywise=True), "univariate"),
        (lambda: {"x[2]": stats.norm()}, "has 2 entries"),
        (lambda: {"x[i, j]": stats.norm()}, r"has shape \(2,\)"),
        (lambda: {"z[i]": stats.norm()}, "'z', which is not in the model"),
        (lambda: {"x[0]": stats.norm(), "x": stats.norm()}, "more than one distribution"),
        (lambda: {"x[i]": lambda j: stats.norm()}, r"for x\[i\] names 'j'"),
    ],
)
def test_a_malformed_claim_is_named(pair, claim, message):
    with pytest.raises(cj.InputError, match=message):
        check(pair, claim())


def test_a_slight_slip_shows_although_the_peak_is_in_a_funnels_neck():
    defined = runpy.run_path(EXAMPLES / "algorithms" / "eight_schools_marginal.py")
    right, effect = defined["log_marginal"], defined["effect"]
    slight = Marginal({"tau": lambda tau: right(tau, effect) + 1e-5 * np.tanh(tau)})
    assert check(defined["model"], slight).verdict == "disagree"


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-6, 1e7])
def test_a_step_of_a_large_model_in_awkward_units(unit):
    """Its typical point is searched for in batches, here with correlated weights."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(90, 60)) + 2 * rng.normal(size=(90, 1))
    targets = unit * (design.sum(axis=1) + rng.normal(size=90))
    with pm.Model() as model:
        beta = pm.Gamma("beta", 2, unit**2)
        pm.Normal("y", design @ pm.Normal("w", 0, unit, shape=60), tau=beta, observed=targets)

    def noise(shape):
        def step(w):
            return stats.gamma(shape, scale=1 / (unit**2 + np.sum((targets - design @ w) ** 2) / 2))

        return {"beta": step}

    def weight(ridge):
        def step(i, w, beta):
            precision = ridge / unit**2 + beta * design[:, i] @ design[:, i]
            left = targets - np.delete(design, i, axis=1) @ np.delete(w, i)
            return stats.norm(beta * design[:, i] @ left / precision, precision**-0.5)

        return {"w[i]": step}

    assert verdicts(model, noise(47), noise(47.5), weight(1), weight(2)) == APART * 2
