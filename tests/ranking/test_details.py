import json
import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.ranking.candidate import Candidate
from conjugant.ranking.fit_check import pit_values
from conjugant.reports.tables import table

RNG = np.random.default_rng(0)
COLUMNS = {"x": RNG.uniform(1, 3, 16), "z": RNG.normal(size=16)}
COLUMNS["y"] = 2 * COLUMNS["x"] + RNG.normal(0, 0.3, 16)
LINE, PLANE = cj.read(COLUMNS, "y ~ x"), cj.read(COLUMNS, "y ~ x + z")
KNOWN = cj.Gaussian(prior_precision=0.5, noise_precision=11.0)
HOSTILE = "=<script>alert(1)</script> $x$"


def model(ranking, name):
    return next(one for one in ranking.details.models if one.name == name)


@pytest.fixture(scope="module")
def ranking():
    models = {"line": (cj.Reference(), LINE), HOSTILE: (KNOWN, PLANE), "known": (KNOWN, LINE)}
    sweep = {"prior_precision": [10, 0.5], "prior_mean[z]": [0, 3]}
    return cj.rank_models(models, sweep=sweep, predict={"x": [2, 9], "z": [0, 1]})


@pytest.fixture(scope="module")
def saved(ranking, tmp_path_factory):
    return ranking.save(tmp_path_factory.mktemp("ranking") / "out")


def test_the_reference_prior_repeats_least_squares(ranking):
    ols, line = sm.OLS(LINE.targets, LINE.design).fit(), model(ranking, "line")
    assert_allclose([(e.lower, e.upper) for e in line.coefficients], ols.conf_int())
    noise = np.sqrt(ols.ssr / stats.chi2.ppf([0.975, 0.5, 0.025], 14))
    assert_allclose([line.noise_sd.lower, line.noise_sd.median, line.noise_sd.upper], noise)
    assert_allclose(line.residuals.residual, ols.resid)
    ml, _, bayes = line.predictions
    theirs = ols.get_prediction([[1, 2], [1, 9]])
    assert_allclose(np.c_[bayes.lower, bayes.upper], theirs.conf_int(obs=True))
    assert_allclose(ml.sd, np.sqrt(ols.ssr / 16))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(6, 150))
def test_the_pit_is_the_cdf_of_the_studentised_residual(seed, rows):
    rng = np.random.default_rng(seed)
    data = cj.Data(rng.normal(size=(rows, 3)), rng.standard_t(3, rows))
    theirs = sm.OLS(data.targets, data.design).fit().get_influence().resid_studentized_external
    assert_allclose(pit_values(Candidate("", cj.Reference(), data)), stats.t.cdf(theirs, rows - 4))


@pytest.mark.parametrize(
    ("variant", "data"),
    [
        (KNOWN, LINE),
        (cj.NormalGamma(), LINE),
        (cj.Hierarchical(), LINE),
        (cj.GaussianProcess(kernel=cj.kernels.Matern(lengthscale=1), noise_precision=11), LINE),
        (cj.MultiOutput(), cj.read(COLUMNS, "y + z ~ x")),
    ],
    ids=repr,
)
def test_the_pit_never_sees_its_row(variant, data):
    data = data.take(slice(9))
    refits = [
        cj.fit(variant, data.take(np.arange(9) != i)).pointwise(data.design[[i]], noise=True)
        for i in range(9)
    ]
    expected = [each.cdf(t).flat[0] for each, t in zip(refits, data.targets, strict=True)]
    assert_allclose(pit_values(Candidate("", variant, data)), expected, rtol=1e-6)


@pytest.mark.parametrize("variant", [cj.Reference(), cj.SemiConjugate(prior_precision=1, rate=1)])
def test_row_weights_reach_the_pit_and_the_predictions(variant):
    data, new = cj.read(COLUMNS, "y ~ z", row_weights="x"), {"z": [1], "x": [4]}
    expected = [
        cj.fit(variant, data.take(np.arange(16) != i))
        .predict({"z": COLUMNS["z"][[i]]}, row_weights=data.row_weights[[i]])
        .cdf(target)[0]
        for i, target in enumerate(data.targets)
    ]
    assert_allclose(pit_values(Candidate("", variant, data)), expected, rtol=1e-6)
    ranking = cj.rank_models({"a": (variant, data), "b": (KNOWN, LINE)}, predict=new)
    (bayes,) = model(ranking, "a").predictions
    assert_allclose(bayes.sd, cj.fit(variant, data).predict(new, row_weights=[4]).std())


@pytest.mark.parametrize("kind", VARIANTS.values())
def test_every_variant_is_summarised_or_says_why_not(kind):
    data = LINE.take(slice(8))
    one = model(cj.rank_models({"a": (kind(), data), "b": (KNOWN, data)}, predict=[2]), "a")
    assert one.predictions[-1].mean[0] == pytest.approx(cj.fit(kind(), data).predict([2]).mean()[0])
    parts = (one.coefficients, one.noise_sd, one.curves, one.pit, one.residuals)
    assert sum(not part for part in parts) <= sum(note.startswith("No ") for note in one.notes)


@pytest.mark.parametrize("variances", ["reml", "integrated"])
def test_a_mixed_model_is_checked_within_its_groups(variances):
    columns = COLUMNS | {"g": np.array(list("abcd") * 4), "y": COLUMNS["y"] + np.arange(16) % 4}
    variant, data = cj.Mixed(variances=variances), cj.read(columns, "y ~ x + (1 | g)")
    row = {name: values[:1] for name, values in columns.items()}
    expected = cj.fit(variant, data.take(slice(1, None))).predict(row).cdf(data.targets[0])
    assert pit_values(Candidate("", variant, data))[0] == pytest.approx(expected[0])
    models = {"a": (variant, data), "b": (KNOWN, cj.read(columns, "y ~ x"))}
    one = model(cj.rank_models(models, predict=row), "a")
    assert [e.name for e in one.estimates] == ["Intercept", "x", "noise sd"]
    assert one.residuals.fitted[0] == pytest.approx(one.predictions[0].mean[0])
    assert one.curves


def test_the_prior_predictive_is_the_priors_own(ranking):
    curves = model(ranking, "known").curves
    assert curves.predictions[-1].method == "prior"
    assert_allclose(curves.predictions[-1].sd, np.sqrt((1 + np.square(curves.x)) / 0.5 + 1 / 11))
    assert "No prior predictive. The prior is improper." in model(ranking, "line").notes


def test_a_sweep_fits_each_value_in_the_models_that_have_the_setting(ranking):
    points = {(p.model, p.setting, p.value): p for p in ranking.details.sweep}
    assert len(points) == 6
    fit = cj.fit(cj.Gaussian(prior_precision=10, noise_precision=11), LINE)
    point = points["known", "prior_precision", 10]
    assert (point.loo, point.log_evidence) == pytest.approx((fit.loo().sum(), fit.log_evidence))
    fit = cj.fit(cj.Gaussian(prior_mean=[0, 0, 3], prior_precision=0.5, noise_precision=11), PLANE)
    assert_allclose([e.mean for e in points[HOSTILE, "prior_mean[z]", 3].estimates[:3]], fit.mean)


def test_a_kernels_setting_is_swept():
    ranking = cj.rank_models(
        {"gp": (cj.GaussianProcess(), LINE.take(slice(6)))}, sweep={"lengthscale": [0.1, 3]}
    )
    assert ranking.sweep["loo"].nunique() == 2


@pytest.mark.parametrize(
    ("sweep", "message"),
    [({"g": [1, 2]}, "No model has 'g'"), ({"prior_precision": [1]}, "2 to"), ([1], "Give sweep")],
)
def test_bad_sweeps_are_refused(sweep, message):
    with pytest.raises(cj.InputError, match=message):
        cj.rank_models({"a": (KNOWN, LINE)}, sweep=sweep)


def test_evidences_are_ranked_among_those_that_compare(ranking):
    (group,) = ranking.details.evidence
    assert {score.name for score in group} == {"known", HOSTILE}
    assert sum(score.probability for score in group) == pytest.approx(1)
    assert ranking.table["probability"].isna().all()


def test_one_named_prior_serves_several_formulas():
    named = {"Intercept": 0.5, "x": 0.5, "z": 0.5}
    variant = cj.Gaussian(prior_precision=named, noise_precision=11)
    mine, theirs = (cj.rank_models({"a": (v, LINE), "b": (v, PLANE)}) for v in (variant, KNOWN))
    assert_allclose(mine.table, theirs.table)
    with pytest.raises(cj.InputError, match="names 'z'"):
        cj.rank_models({"a": (variant, LINE), "b": (variant, LINE)})


def test_a_model_with_no_closed_form_comes_last_with_notes(tmp_path):
    lasso = cj.Lasso(prior_rate=1, noise_precision=11), cj.read(COLUMNS, "y ~ x * z")
    ranking = cj.rank_models({"lasso": lasso, "a": (KNOWN, LINE), "b": (KNOWN, PLANE)})
    assert (ranking.scores[-1].name, ranking["lasso"].loo) == ("lasso", None)
    assert ranking["a"].probability + ranking["b"].probability == pytest.approx(1)
    assert "has no leave-one-out score" in ranking.save(tmp_path).read_text()


def test_a_ranking_loads_whole(ranking, saved):
    again = cj.load(saved.parent)
    assert again == ranking == pickle.loads(pickle.dumps(ranking))
    assert again.predictions.equals(ranking.predictions)
    assert len(again.predictions) == 3 * 2 * 3


def test_names_stay_text(ranking, saved):
    assert "<script" not in saved.read_text()
    assert "&lt;script&gt;" in saved.read_text()
    for part in ("scores", "coefficients", "predictions", "sweep"):
        assert f"\n'{HOSTILE}," in table(ranking, part=part).to_csv()
        assert r"\$x\$" in table(ranking, part=part).to_latex()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(format_version=2), "newer"),
        (lambda d: d["scores"].pop(), "damaged"),
        (lambda d: d["details"]["models"][0]["curves"]["x"].pop(), "damaged"),
        (lambda d: d.pop("details"), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(saved, tmp_path, damage, message):
    document = json.loads(saved.with_name("results.json").read_text())
    damage(document)
    (tmp_path / "results.json").write_text(json.dumps(document))
    with pytest.raises(cj.InputError, match=message):
        cj.load(tmp_path)
