"""Settings that are left out, and data that leave little to choose them from."""

import numpy as np
import pytest
import statsmodels.api as sm
from analytic_support import nist, regression
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LassoCV

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core import limits

EVERY = [variant() for variant in VARIANTS.values()]
EVERY += [cj.GaussianProcess(kernel=kernel()) for kernel in cj.kernels.KERNELS.values()][1:]
WEAK = [
    cj.Flat(),
    cj.Gaussian(),
    cj.NormalGamma(),
    cj.MultiOutput(),
    cj.SemiConjugate(),
]


def spectra(rows, seed, weights=40):
    """Correlated columns, and noise of sd 1, under which the truth scores -1.42 a row."""
    shared, rng = np.random.default_rng(0), np.random.default_rng(seed)
    design = rng.normal(size=(rows, 4)) @ shared.normal(size=(4, weights - 1))
    design += 0.1 * rng.normal(size=design.shape)
    targets = 5 + design @ shared.normal(size=weights - 1) / 6 + rng.normal(size=rows)
    return cj.Data(np.c_[np.ones(rows), design], targets)


@pytest.mark.parametrize("variant", EVERY, ids=repr)
@settings(max_examples=4)
@given(target=st.sampled_from([1e-18, 1e12]), columns=st.tuples(*[st.integers(-12, 12)] * 2))
def test_units_change_no_conclusion(variant, target, columns):
    data, units = regression(9, 2), 10.0 ** np.array(columns)
    plain = cj.fit(variant, data)
    scaled = cj.fit(variant, cj.Data(data.design * units, data.targets * target))
    rows = data.design[:2] * [1, 1.5]
    expected = np.array(plain.predict(rows).interval())
    assert_allclose(scaled.predict(rows * units).interval(), expected * target, rtol=1e-8)
    assert_allclose(scaled.loo() + np.log(target), plain.loo(), atol=1e-8)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("shape", [(9, 2), (50, 4), (6, 9), (26, 22)], ids=str)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_neither_origin_nor_units_change_a_prediction(name, shape, seed):
    (rows, weights), rng = shape, np.random.default_rng(seed)
    improper = ("flat", "mixed", "reference", "g-prior", "autoregressive", "model-average")
    if rows < weights and name in improper:
        return  # They refuse such data.
    if name == "model-average":
        weights = min(weights, 10)  # The time doubles with each.
    place = rng.integers(weights)
    data = regression(rows + 3, weights, seed=seed, intercept=place)
    units = 10 ** rng.uniform(-6, 6, weights + 1) * rng.choice([-1, 1], weights + 1)
    origins = 10 ** rng.uniform(0, 5, weights + 1) * (np.arange(weights + 1) != place)
    moved = (np.c_[data.design, data.targets] + origins) * units

    def predicted(design, targets):
        fit = cj.fit(VARIANTS[name](), cj.Data(design[3:], targets[3:]))
        if name == "lasso" and weights > 2:
            return design[:3] @ fit.mode["w"], fit.variant.noise_precision**-0.5
        low, high = fit.predict(design[:3]).interval()
        return (high + low) / 2, high - low

    centre, width = predicted(data.design, data.targets)
    moved_centre, moved_width = predicted(moved[:, :-1], moved[:, -1])
    # Moving the origin by 1e5 rounds the data by 1e-11, which a fit may magnify.
    assert_allclose(moved_centre / units[-1] - origins[-1], centre, atol=1e-6 * np.max(width))
    assert_allclose(moved_width / abs(units[-1]), width, rtol=1e-6)


@pytest.mark.parametrize("variant", [cj.NormalGamma(), cj.MultiOutput(), cj.SemiConjugate()])
@pytest.mark.parametrize("rows", [13, 20, 45, 60])
@pytest.mark.parametrize("repeated_column", [False, True])
def test_default_intervals_cover(variant, rows, repeated_column):
    """An interval's coverage follows from its width beside the least squares standard error."""
    data = regression(rows, 11, outputs=1 + isinstance(variant, cj.MultiOutput))
    peer = sm.OLS(data.targets.reshape(rows, -1)[:, 0], data.design).fit()
    design = np.c_[data.design, data.design[:, -1:][:, :repeated_column]]
    fit = cj.fit(variant, cj.Data(design, data.targets))
    low, high = (
        end.reshape(len(end), -1)[:10, 0] for end in fit.posterior.marginal("w").interval()
    )
    bounds = (np.array([low, high]) - peer.params[:10]) / peer.bse[:10]
    covered = np.diff(stats.t.cdf(bounds, peer.df_resid), axis=0)
    # The repeated column keeps a proper prior, which counts as a third row to spare.
    least = 0.9 if repeated_column and rows == 13 else 0.93
    assert (covered > least).all()
    assert (covered < 0.955).all()


@pytest.mark.parametrize("variant", [*WEAK[1:], cj.EmpiricalBayes(), cj.Hierarchical()], ids=repr)
@pytest.mark.parametrize(("rows", "copies"), [(30, 0), (30, 1), (30, 30), (40, 1), (44, 0)])
def test_few_rows_for_the_weights_still_predict(variant, rows, copies):
    data, new = spectra(rows, 1).take(np.r_[:rows, :copies]), spectra(200, 2)
    for fit in cj.fit(variant, data), cj.fit_stream(variant, [data]):
        predictive = fit.predict(new.design)
        targets = new.targets.reshape(predictive.mean().shape)
        assert predictive.logpdf(targets).mean() > -2
        assert 0.5 < predictive.std().mean() / np.std(targets - predictive.mean()) < 2


@pytest.mark.parametrize("rows", [30, 100])
@pytest.mark.parametrize("noise_precision", [None, 1.0])
def test_the_default_lasso_finds_a_sparse_truth(rows, noise_precision):
    rng = np.random.default_rng(0)
    design, truth = np.c_[np.ones(rows), rng.normal(size=(rows, 40))], np.r_[9, 3, -3, [0] * 38]
    data = cj.Data(design, design @ truth + rng.normal(size=rows))
    mode = cj.fit(cj.Lasso(noise_precision=noise_precision), data).mode["w"]
    peer = LassoCV().fit(design[:, 1:], data.targets)
    assert mode[:3].all()
    assert np.count_nonzero(mode) < 20
    assert np.linalg.norm((mode - truth)[1:]) < 1.5 * np.linalg.norm(peer.coef_ - truth[1:])


@pytest.mark.parametrize("variant", [cj.EmpiricalBayes(), cj.Hierarchical(), cj.Lasso()], ids=repr)
def test_an_intercept_alone_is_not_shrunk(variant):
    targets = 100 + regression().targets
    assert_allclose(cj.fit(variant, cj.Data(np.ones((12, 1)), targets)).mean, targets.mean())


def test_a_fit_says_when_its_noise_was_estimated_and_taken_as_known():
    data, said = regression(), "taken as known"
    for variant in cj.Flat(), cj.Gaussian(), cj.Lasso(), cj.EmpiricalBayes(), cj.GaussianProcess():
        assert said in repr(cj.fit(variant, data).update(data))
    for variant in cj.Flat(noise_precision=1), cj.NormalGamma(), cj.Reference():
        assert said not in repr(cj.fit(variant, data))


def test_a_flat_intercept_stays_on_its_column_in_a_chunk_with_another_constant_one():
    data = regression(12, 3, intercept=2)
    first = cj.fit(cj.Gaussian(), data)
    assert first.variant.flat_intercept
    assert first.merge(cj.fit(first.variant, data.take([0]))).rows == 13


@pytest.mark.parametrize("variant", EVERY, ids=repr)
def test_the_settings_shown_reproduce_the_fit(variant):
    data = regression(9, 2)
    fit = cj.fit(variant, data)
    left_out = {name for name, value in fit.variant.as_dict().items() if value is None}
    assert left_out <= {"correlation"}  # It is integrated out.
    assert cj.fit(fit.variant, data).variant == fit.variant
    assert_allclose(cj.fit(fit.model_settings, data).log_evidence, fit.log_evidence, rtol=1e-12)


@pytest.mark.parametrize("variant", WEAK, ids=repr)
@pytest.mark.parametrize("name", ["Pontius", "Longley", "Filip", "offsets"])
def test_weak_priors_distort_nothing(shared_data, variant, name):
    if name == "offsets":
        steps = np.arange(12.0)
        data = cj.Data(np.c_[np.ones(12), 1.7e9 + steps], 1e9 + steps + regression().targets)
    else:
        data = nist(shared_data, name)[0]
    fit, plain = cj.fit(variant, data), cj.fit(cj.Flat(), data)
    assert (np.abs(fit.mode["w"].ravel() - plain.mean) < 0.01 * plain.sd).all()
    if "noise_precision" in fit.mode:
        noise = fit.posterior.marginal("noise_precision").mean()
        assert_allclose(noise, plain.variant.noise_precision, rtol=0.01)


SCANT = {
    "no rows": cj.Data(np.empty((0, 2)), []),
    "one row": cj.Data([[1.0, 3.0]], [2.0]),
    "constant targets": cj.Data(regression(6, 2).design, np.full(6, 0.1)),
    "zero targets": cj.Data(regression(6, 2).design, np.zeros(6)),
    "exact fit": cj.Data(regression(6, 2).design, regression(6, 2).design @ [1, 2]),
    "wide": regression(3, 6),
    "zero column": cj.Data(regression(6, 2).design * [1, 0], regression(6, 2).targets),
    "repeated column": cj.Data(regression(6, 2).design[:, [1, 1]], regression(6, 2).targets),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variant", EVERY, ids=repr)
@pytest.mark.parametrize("name", SCANT)
def test_scant_data_give_an_answer_or_a_reason(variant, name):
    data, refusal = SCANT[name], None
    try:
        fit = cj.fit(variant, data)
    except cj.InputError as error:
        refusal = str(error)
    if refusal:
        assert refusal.endswith(".")
        assert name in ("no rows", "one row") or variant not in [*WEAK[1:], cj.Lasso()]
    elif name != "wide" or not isinstance(variant, cj.Lasso):
        low, high = (end.ravel() for end in fit.predict(data.design).interval(0.999))
        assert np.isfinite([low, high]).all()
        assert ((low <= data.targets + 1e-14) & (data.targets - 1e-14 <= high)).all()
    else:
        assert fit.optimality_gap < 1e-14


def test_an_exact_fit_gives_its_coefficients_but_no_evidence():
    fit = cj.fit(cj.Reference(), cj.Data([[1, 0], [1, 1], [1, 2], [1, 3]], [1, 3, 5, 7]))
    assert fit.exact_fit
    assert_allclose(fit.mean, [1, 2], rtol=1e-15)
    with pytest.raises(cj.NoClosedFormError, match="exact"):
        _ = fit.log_evidence


GAMMA = {"shape": 3.0, "rate": 4.0}


@pytest.mark.parametrize(
    ("variant", "variance"),
    [
        (cj.Gaussian(prior_precision=4, noise_precision=1), 1 / 4),
        (cj.NormalGamma(prior_precision=4, **GAMMA), 1 / 2),
        (cj.MultiOutput(prior_precision=4, dof=6, scale=8), 1 / 2),
        (cj.SemiConjugate(prior_precision=4, **GAMMA), 1 / 4),
        (cj.Hierarchical(hyper_shape=3, hyper_rate=2, **GAMMA), 1),
        (cj.Lasso(prior_rate=2, noise_precision=1), 1 / 2),
        (
            cj.GaussianProcess(
                kernel=cj.kernels.Matern(lengthscale=1, variance=2), noise_precision=1
            ),
            2,
        ),
    ],
    ids=repr,
)
def test_no_rows_give_the_prior(variant, variance):
    fit = cj.fit(variant, SCANT["no rows"])
    assert_allclose(fit.predict(np.eye(2), noise=False).var(), variance, rtol=1e-10)
    assert_allclose(fit.log_evidence, 0, atol=1e-11)
    data = regression(5, 2)
    assert_allclose(fit.update(data).mean, cj.fit(variant, data).mean, rtol=1e-10)


def test_unseen_directions_keep_their_prior_variance():
    data = regression(3, 6)
    unseen = np.linalg.svd(data.design)[2][3:]
    fit = cj.fit(cj.Gaussian(prior_precision=2, noise_precision=1e12), data)
    assert_allclose(fit.predict(unseen, noise=False).var(), 0.5, rtol=1e-9)


@pytest.mark.parametrize(
    ("variant", "data", "cause"),
    [
        (cj.Flat(), regression(1, 1), "1 flat weight needs at least 2 rows"),
        (cj.GPrior(), regression(1, 1), "g-prior variant .* 1 weight needs at least 2 rows"),
        (cj.Reference(), regression(3), "at least 4 rows, not 3"),
        (cj.Reference(flat_on="sigma"), regression(4), "at least 5 rows, not 4"),
        (cj.Flat(noise_precision=1), regression(2), "at least 3 rows, not 2"),
        (cj.Gaussian(flat_intercept=True), regression(intercept=None), "constant column"),
        (cj.Gaussian(prior_precision=[1, 2]), regression(), "one number or 3"),
        (cj.MultiOutput(dof=1.5), regression(outputs=3), "must exceed 2"),
        (cj.MultiOutput(scale=[1, 0]), regression(outputs=2), "positive definite"),
        (cj.Flat(), cj.Data(np.ones((1, limits.WEIGHTS.most + 1)), [1]), "rows|limit"),
        (cj.Reference(), cj.Data(regression().design * 1e200, np.ones(12)), "change their units"),
        (cj.GaussianProcess(), regression(limits.GP_ROWS.most + 1), "limit"),
    ],
)
def test_refusals_name_the_cause(variant, data, cause):
    with pytest.raises(cj.InputError, match=cause):
        cj.fit(variant, data)


@pytest.mark.parametrize(
    "variant",
    [
        cj.Gaussian(noise_precision=1.0),
        cj.SemiConjugate(shape=1e4, rate=1e4),
    ],
)
def test_a_default_prior_is_weak_beside_the_given_noise_however_still_the_targets(variant):
    data = cj.Data(np.column_stack([np.ones(20), np.arange(20.0)]), np.full(20, 7.3))
    # A prior ten times as wide as the likelihood narrows it by half a percent.
    assert_allclose(cj.fit(variant, data).sd, cj.fit(cj.Flat(noise_precision=1.0), data).sd, 0.01)
