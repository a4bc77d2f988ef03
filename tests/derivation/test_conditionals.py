"""Derived formulas against PyMC's own density, SciPy, quadrature and the closed forms."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from derivation_support import MODELS, NAMES, X, Y, counts, g, y
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import conjugant as cj
from conjugant.densities.derived import derived_density
from conjugant.derivation import families
from conjugant.derivation.code import compiled
from conjugant.derivation.conditionals import conditional
from conjugant.derivation.expressions import Symbol, add, delta, indices
from conjugant.derivation.notation import lowered
from conjugant.derivation.sums import total
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.formulas import read_joint

POSSIBLE = {
    "pareto": {"theta": np.array(3.0)},
    "probit": {"z": y},
    "zero_inflation": {"z": 1.0 * (g < 2)},
}
"""Where a draw of the prior could not have given the data."""


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"logistic", "selection"}))
def test_each_conditional_differs_from_the_log_joint_by_a_constant(name):
    model, rng = PyMCModel(MODELS[name]()), np.random.default_rng(0)
    joint = read_joint(model, NAMES)
    (point,) = model.prior_draws(1, 0)
    point |= POSSIBLE.get(name, {})
    whole = compiled([lowered(add(*joint.terms.values()))])(point)[0]
    assert whole == pytest.approx(model.logp(point), rel=1e-6)  # PyMC keeps some float32 logs.
    for variable in model.names if name != "columns" else ["b"]:
        claim = derived_density(model, [conditional(joint, variable)])
        points = [claim.draw(point, rng) for _ in range(3)]
        gaps = [model.logp(each) - claim.log_density(each) for each in points]
        assert np.ptp(gaps) < 1e-6 * (1 + abs(gaps[0])), variable


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["i", "j", "k", "ij", "ji", "jk", "ik", "g"]), min_size=1, max_size=5),
    st.sampled_from(["", "j", "jk", "kj"]),
)
def test_matrix_notation_has_the_value_of_the_sum_it_came_from(words, kept):
    rng = np.random.default_rng(0)
    sizes = {c: Symbol(c.upper(), "size", value=n) for c, n in zip("ijk", (5, 3, 3), strict=True)}
    at = dict(zip("ijk", indices(sizes.values()), strict=True))
    groups = Symbol("g", "data", (sizes["i"],), np.array([0, 2, 2, 1, 0]))
    product, operands = add() + 1, [np.ones((5, 3, 3)), [0, 1, 2]]
    for n, word in enumerate(words):
        value = np.eye(3)[groups.value]
        if word == "g":
            product, word = product * delta(groups(at["i"]), at["j"]), "ij"
        else:
            value = rng.normal(size=[sizes[c].value for c in word])
            array = Symbol(f"A{n}", "data", tuple(sizes[c] for c in word), value)
            product *= array(*(at[c] for c in word))
        operands += [value, ["ijk".index(c) for c in word]]
    summed = total(product, *(at[c] for c in "ijk" if c not in kept))
    (value,) = compiled([lowered(summed, [at[c] for c in kept])])({})
    expected = np.einsum(*operands, ["ijk".index(c) for c in kept])
    np.testing.assert_allclose(value, expected, atol=1e-10)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sets(st.sampled_from("yxXmug"), min_size=1), min_size=1, max_size=2),
    st.sampled_from(["plain", "weighted", "by group"]),
    st.sampled_from([0, 1e6]),
)
def test_a_sum_over_many_rows_keeps_its_value_and_its_digits(residuals, form, offset):
    rng = np.random.default_rng(0)
    rows, columns, groups = (
        Symbol(c, "size", value=n) for c, n in zip("NDJ", (600, 3, 7), strict=True)
    )
    i, d, j = indices([rows, columns, groups])
    data = {
        "y": offset + rng.normal(size=600),
        "x": rng.normal(size=600),
        "X": rng.normal(size=(600, 3)),
    }
    data |= {"g": rng.integers(6, size=600), "v": rng.uniform(size=600)}
    point = {"b": 0.3, "m": offset + 0.1, "w": rng.normal(size=3), "u": rng.normal(size=7)}
    axes = {"X": (rows, columns), "b": (), "m": (), "w": (columns,), "u": (groups,)}
    s = {n: Symbol(n, "data", axes.get(n, (rows,)), value) for n, value in data.items()}
    s |= {n: Symbol(n, "variable", axes[n], needs=frozenset(n)) for n in point}
    effect = s["u"](j if form == "by group" else s["g"](i))
    parts = {
        "y": (s["y"](i), data["y"]),
        "m": (-s["m"](), np.full(600, -point["m"])),
        "x": (-s["b"]() * s["x"](i), -0.3 * data["x"]),
        "X": (-total(s["X"](i, d) * s["w"](d), d), -data["X"] @ point["w"]),
        "u": (-effect, -point["u"][data["g"]]),
        "g": (s["b"]() * effect, 0.3 * point["u"][data["g"]]),
    }
    (a, first), (b, second) = (
        (add(*(parts[c][0] for c in sorted(each))), sum(parts[c][1] for c in sorted(each)))
        for each in (residuals[0], residuals[-1])
    )
    weight = {"plain": add() + 1, "weighted": s["v"](i), "by group": delta(s["g"](i), j)}[form]
    weights = {"plain": 1, "weighted": data["v"], "by group": np.eye(7)[data["g"]].T}[form]
    formula = lowered(total(a * b * weight, i), [j] * (form == "by group"))
    # Each residual rounds by 1e-16 of the offset. Multiplied out, the sum would by its square.
    bound = 1e-13 * (1 + offset) * (np.abs(first) + np.abs(second) + 1).sum()
    expected = (weights * first * second).sum(axis=-1)
    np.testing.assert_allclose(compiled([formula])(point)[0], expected, rtol=0, atol=bound)


def test_the_everyday_regression_has_a_normalised_conditional_for_sigma():
    derivation = cj.derive(MODELS["everyday"](), names=NAMES, seed=1)
    assert not derivation.unsolved
    assert derivation.posterior is derivation.log_evidence is None
    sigma = derivation.conditional("sigma", given={"a": 0.1, "b": 0.0})
    assert integrate.quad(sigma.pdf, 0, 20, points=[2])[0] == pytest.approx(1)
    assert sigma.cdf(sigma.ppf(0.3)) == pytest.approx(0.3)
    with pytest.raises(cj.InputError, match="needs a value for b"):
        derivation.conditional("sigma", given={"a": 0.1})
    with pytest.raises(cj.InputError, match="outside its support"):
        derivation.conditional("a", given={"b": 0.1, "sigma": -1})
    with pytest.raises(cj.InputError, match="did you mean 'sigma'"):
        derivation.conditional("sigm")


def test_sigma_has_its_conditional_on_thousands_of_rows():
    many = np.random.default_rng(0).normal(size=3000)
    with pm.Model() as model:
        pm.Normal("y", 0, pm.HalfNormal("sigma", 2), observed=many)
    sigma = cj.derive(model, seed=1).conditional("sigma")
    grid = np.linspace(0.8, 1.2, 400)
    weights = special.softmax(-3000 * np.log(grid) - many @ many / grid**2 / 2 - grid**2 / 8)
    assert sigma.mean() == pytest.approx(weights @ grid, rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_years_and_prices_under_a_vague_prior(seed):
    rng = np.random.default_rng(3)
    design = np.vander(rng.uniform(1990, 2020, 2000), 2, True)
    with pm.Model() as model:
        tau = pm.Gamma("tau", 0.001, 0.001)
        mean = design @ pm.Normal("w", 0, tau=1e-6 * tau, shape=2)
        pm.Normal("price", mean, tau=tau, observed=rng.normal(design @ [-5.94e7, 3e4], 5e4))
    assert not cj.derive(model, seed=seed).unsolved


def test_a_formula_that_fails_its_check_is_not_shown(monkeypatch):
    wrong = families.Family(
        "Gamma", ("shape", "rate"), stats.gamma, lambda a, b: {"a": a, "scale": b}
    )
    monkeypatch.setattr(families, "GAMMA", wrong)
    derivation = cj.derive(MODELS["gamma_poisson"](), seed=1)
    assert "failed its check" in derivation.unsolved["rate"]
    assert "Gamma" not in repr(derivation)
    with pytest.raises(cj.NoClosedFormError):
        derivation.conditional("rate")


def test_an_unknown_operation_spoils_only_its_own_variables():
    with pm.Model() as model:
        w, tau = pm.Normal("w", 0, 1, shape=4), pm.Gamma("tau", 2, 1)
        pm.Normal("t", pt.arctan(X @ w), tau=tau, observed=y)
        pm.Normal(
            "sorted", 0, 1, shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1]
        )
    derivation = cj.derive(model, seed=1)
    assert "ArcTan" in derivation.unsolved["w"]
    assert "ordered" in derivation.unsolved["sorted"]
    found = derivation.conditional("tau", given={"w": np.ones(4)})
    assert found.kwds["scale"] == pytest.approx(
        1 / (1 + ((y - np.arctan(X.sum(1))) ** 2).sum() / 2)
    )


def test_negative_indices_and_a_name_that_is_taken():
    with pm.Model() as model:
        u = pm.Normal("g", 0, 1, shape=5)
        pm.Normal("N", u[g - 5], 1, observed=y)
    found = cj.derive(model, names={}, seed=1).conditional("g")
    np.testing.assert_allclose(found.mean(), np.bincount(g, y) / (1 + np.bincount(g)))


def test_the_predictive_of_counts_is_the_integral_over_the_posterior():
    derivation = cj.derive(MODELS["beta_binomial"](), seed=1)
    posterior = stats.beta(2 + counts.sum(), 3 + (12 - counts).sum())
    expected = posterior.expect(lambda p: stats.binom.pmf(4, 12, p))
    np.testing.assert_allclose(derivation.predictive("k").pmf(4), expected)


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda: [pm.Flat(f"x{k}") for k in range(51)], "50"),
        (lambda: pm.Potential("loop", sum([pm.Flat("x")] * 3001)), "3,000"),
        (lambda: pm.Normal("x", shape=20_000), "250,000,000"),
    ],
)
def test_a_model_past_a_limit_is_refused(build, limit):
    with pm.Model() as model:
        build()
    with pytest.raises(cj.InputError, match=f"over the limit of {limit}:"):
        cj.derive(model)


@pytest.mark.parametrize(
    "variant",
    [
        cj.NormalGamma(prior_mean=0.5, prior_precision=np.eye(4) + 0.2, shape=2.5, rate=0.7),
        *(
            pytest.param(variant, marks=pytest.mark.slow)
            for variant in (
                cj.Gaussian(prior_precision=0.3, noise_precision=2.0),
                cj.Flat(noise_precision=2.0),
                cj.GPrior(g=10.0),
                cj.Reference(),
            )
        ),
    ],
    ids=lambda variant: variant.name,
)
def test_deriving_a_variant_gives_its_closed_form(variant):
    data = cj.Data(X, y)
    fit, derivation = cj.fit(variant, data), cj.derive(cj.pymc_model(variant, data), seed=1)
    weights = derivation.marginal("w")
    if student := hasattr(weights, "df"):
        mean, covariance = weights.loc, weights.shape * weights.df / (weights.df - 2)
        noise = derivation.marginal("noise_precision")
        assert noise.mean() == pytest.approx(
            fit.posterior.marginal("noise_precision").mean(), rel=1e-9
        )
    np.testing.assert_allclose(mean if student else weights.mean, fit.mean, rtol=1e-9)
    np.testing.assert_allclose(covariance if student else weights.cov, fit.cov, rtol=1e-9)
    if derivation.model.proper:
        assert derivation.log_evidence == pytest.approx(fit.log_evidence, rel=1e-10)
    ours, theirs = derivation.predictive("t"), fit.predict(X)
    np.testing.assert_allclose(ours.logpdf(y), theirs.logpdf(y), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("prior", [None, 0.5], ids=["flat in part", "proper"])
def test_deriving_several_outputs_gives_their_closed_form(prior):
    data = cj.Data(np.column_stack([np.ones(23), X]), Y)
    variant = cj.MultiOutput(prior_precision=prior, flat_intercept=prior is None)
    fit, derivation = cj.fit(variant, data), cj.derive(cj.pymc_model(variant, data), seed=1)
    assert derivation.log_evidence == pytest.approx(fit.log_evidence, rel=1e-10)
    weights = derivation.marginal("w")
    np.testing.assert_allclose(weights.mean, fit.mean, rtol=1e-9)
    covariance = np.kron(weights.row_spread, weights.col_spread) / (weights.df - 2)
    np.testing.assert_allclose(covariance, fit.cov.reshape(10, 10), rtol=1e-9)
    (row,) = derivation.predictive("t", {"design": data.design[:1] + 1})
    theirs = fit.predict(data.design[:1] + 1)
    np.testing.assert_allclose(np.diag(row.shape) * row.df / (row.df - 2), theirs.var()[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["normal_wishart", "stacked", "selection"])
def test_verify_takes_what_is_derived(name):
    model = MODELS[name]()
    derivation = cj.derive(model, seed=1)
    assert not derivation.unsolved
    if name != "selection":
        result = cj.verify(model, derivation.posterior, derivation.log_evidence, False, seed=2)
        assert result.verdict == "agree"
