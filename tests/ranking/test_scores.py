import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugant as cj

X = np.linspace(-1, 1, 40)
T = 1 + X - 1.5 * X**2 + np.random.default_rng(0).normal(0, 0.3, 40)
KNOWN = cj.Gaussian(prior_precision=0.5, noise_precision=11.0)


def polynomials(variant, degrees=(1, 2, 4)):
    return {str(d): (variant, cj.bases.expand(cj.bases.Polynomial(d), X, T)) for d in degrees}


def marginal(data):
    covariance = data.design @ data.design.T / 0.5 + np.eye(data.rows) / 11
    return stats.multivariate_normal(cov=covariance).logpdf(data.targets)


def test_scores_match_the_marginal_density_of_the_targets():
    models = polynomials(KNOWN)
    ranking = cj.rank_models(models, by="evidence")
    evidence = {name: marginal(data) for name, (_, data) in models.items()}
    total = np.exp(list(evidence.values())).sum()
    for name, (_, data) in models.items():
        each = [evidence[name] - marginal(data.take(np.arange(40) != i)) for i in range(40)]
        assert ranking[name].log_evidence == pytest.approx(evidence[name])
        assert ranking[name].probability == pytest.approx(np.exp(evidence[name]) / total)
        assert ranking[name].loo == pytest.approx(sum(each))
    assert [score.name for score in ranking] == ["2", "4", "1"] == list(ranking.table.index)
    assert ranking.best == "2"
    assert "probability" in repr(ranking)


@pytest.mark.parametrize("variant", [cj.Reference(), cj.Flat(noise_precision=11.0)])
def test_flat_priors_on_different_weights_are_ranked_only_by_leave_one_out(variant):
    with pytest.raises(cj.InputError, match="arbitrary constant"):
        cj.rank_models(polynomials(variant), by="evidence")
    ranking = cj.rank_models(polynomials(variant))
    assert ranking.scores[-1].name == "1"
    assert {score.log_evidence for score in ranking} == {None}


def test_a_shared_improper_factor_cancels():
    models = polynomials(cj.GPrior(g=40), (1, 2))
    ranking = cj.rank_models(models, by="evidence")
    factors = []
    for degree in (1, 2):  # Against the intercept alone, from R² (Zellner's Bayes factor).
        unexplained = np.var(T - np.polyval(np.polyfit(X, T, degree), X)) / np.var(T)
        factors.append((39 - degree) / 2 * np.log(41) - 39 / 2 * np.log1p(40 * unexplained))
    assert ranking["2"].log_evidence - ranking["1"].log_evidence == pytest.approx(
        np.diff(factors)[0]
    )


@pytest.mark.parametrize(
    "other",
    [
        cj.GPrior(),
        cj.Gaussian(prior_precision=1, noise_precision=1, flat_intercept=True),
        cj.NormalGamma(prior_precision=[0, 1, 1], rate=1),
        cj.Lasso(prior_rate=1, noise_precision=1, flat_intercept=True),
        cj.Hierarchical(hyper_rate=1, rate=1, flat_intercept=True),
        cj.SemiConjugate(prior_precision=1, rate=1, flat_intercept=True),
    ],
)
def test_an_improper_prior_is_not_ranked_against_a_proper_one(other):
    models = {"proper": polynomials(KNOWN)["2"], "other": polynomials(other)["2"]}
    with pytest.raises(cj.InputError, match="'other' holds an arbitrary constant"):
        cj.rank_models(models, by="evidence")


ESTIMATED = [
    cj.Flat(),
    cj.NormalGamma(),
    cj.Gaussian(prior_precision=1),
    cj.EmpiricalBayes(),
    cj.Hierarchical(),
    cj.GaussianProcess(kernel=cj.kernels.Matern(lengthscale=1), noise_precision=11),
]


@pytest.mark.parametrize("variant", ESTIMATED, ids=repr)
def test_settings_chosen_from_the_targets_give_no_probability_and_never_see_the_row(variant):
    models = {n: (variant, d.take(slice(0, 40, 4))) for n, (_, d) in polynomials(variant).items()}
    with pytest.raises(cj.InputError, match="chosen from the targets"):
        cj.rank_models(models, by="evidence")
    score, data = cj.rank_models(models)["2"], models["2"][1]
    refits = [
        cj.fit(variant, data.take(np.arange(10) != i)).predict(data.design[[i]]).logpdf(target)
        for i, target in enumerate(data.targets)
    ]
    assert score.loo == pytest.approx(np.sum(refits))
    assert (score.probability, score.log_evidence) == (None, None)


def test_long_data_choose_their_settings_by_folds():
    rng = np.random.default_rng(0)
    data = cj.Data(rng.normal(size=(600, 3)), rng.normal(size=600))
    ranking = cj.rank_models({"a": (cj.Flat(), data), "b": (cj.Reference(), data)})
    assert ranking["a"].loo < cj.fit(cj.Flat(), data).loo().sum()
    assert ranking["a"].loo == pytest.approx(ranking["b"].loo, abs=1)


def test_a_rescaled_flat_column_changes_the_constant():
    variant, data = polynomials(cj.Gaussian(prior_precision=[0, 1], noise_precision=11))["1"]
    models = {"a": (variant, data), "b": (variant, cj.Data(data.design * [2, 1], T))}
    with pytest.raises(cj.InputError, match="arbitrary constant"):
        cj.rank_models(models, by="evidence")


@pytest.mark.parametrize("targets", [np.exp(T), T[::-1], T[:-1]])
def test_refuses_different_targets(targets):
    other = cj.bases.expand(cj.bases.Polynomial(1), X[: len(targets)], targets)
    with pytest.raises(cj.InputError, match="different targets"):
        cj.rank_models(polynomials(KNOWN) | {"other": (KNOWN, other)})


def test_refuses_a_model_that_needs_one_of_the_rows():
    lone = cj.Data(np.column_stack([np.ones(40), np.arange(40) == 7]), T)
    with pytest.raises(cj.InputError, match="index 7"):
        cj.rank_models(polynomials(KNOWN) | {"lone": (cj.Reference(), lone)})


@pytest.mark.parametrize("models", [{}, [KNOWN, KNOWN], {"a": KNOWN, "b": KNOWN}])
def test_refuses_other_shapes_of_argument(models):
    with pytest.raises(cj.InputError, match="two or more"):
        cj.rank_models(models)


@pytest.mark.slow
def test_matches_arviz_on_pymc_draws():
    import arviz as az
    import pymc as pm

    models, scores = polynomials(KNOWN, (2, 4)), {}
    for name, (_, data) in models.items():
        with pm.Model():
            w = pm.Normal("w", tau=0.5, shape=data.weights)
            pm.Normal("t", data.design @ w, tau=11.0, observed=T)
            tree = pm.sample(10_000, chains=2, cores=1, random_seed=1, quiet=True)
            pm.compute_log_likelihood(tree, progressbar=False)
        scores[name] = az.loo(tree, pointwise=True)
        # The error of each importance-sampled mean, by the delta method; summed, as a bound.
        ratios = np.exp(-tree.log_likelihood["t"].to_numpy())
        scores[name + " error"] = (az.mcse(ratios, method="mean") / ratios.mean(axis=(0, 1))).sum()
    theirs = az.compare({name: scores[name] for name in models}, round_to="none")
    ranking, bound = cj.rank_models(models), 4 * (scores["2 error"] + scores["4 error"])
    assert list(theirs.index) == list(ranking.table.index)
    mine = ranking.table[["loo", "loo_se", "loo_behind", "loo_behind_se"]].abs()
    assert_allclose(
        mine, theirs[["elpd", "se", "elpd_diff", "dse"]].abs().astype(float), atol=bound
    )
    assert bound < ranking.scores[1].loo_behind


def test_the_null_model_of_a_g_prior_is_the_reference_prior_on_the_intercept():
    null = cj.Reference(), cj.Data(np.ones((40, 1)), T)
    ranking = cj.rank_models({"null": null, **polynomials(cj.GPrior(), (1,))}, by="evidence")
    unexplained = 1 - np.corrcoef(X, T)[0, 1] ** 2
    factor = 19 * np.log(41) - 39 / 2 * np.log1p(40 * unexplained)
    assert ranking["1"].log_evidence - ranking["null"].log_evidence == pytest.approx(factor)
