"""Settings that are left out, and data that leave little to choose them from."""

import numpy as np
import pytest
from analytic_support import nist, regression
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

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
    cj.Lasso(),
]
ISOTROPIC = (cj.EmpiricalBayes(), cj.Hierarchical())


@pytest.mark.parametrize("variant", [*EVERY, cj.EmpiricalBayes(standardise=True)], ids=repr)
@settings(max_examples=4)
@given(target=st.sampled_from([1e-18, 1e12]), columns=st.tuples(*[st.integers(-12, 12)] * 2))
def test_units_change_no_conclusion(variant, target, columns):
    data = regression(9, 2)
    units = 10.0 ** np.array(columns[0] if variant in ISOTROPIC else columns)
    plain = cj.fit(variant, data)
    scaled = cj.fit(variant, cj.Data(data.design * units, data.targets * target))
    rows = data.design[:2] * [1, 1.5]
    expected = np.array(plain.predict(rows).interval())
    assert_allclose(scaled.predict(rows * units).interval(), expected * target, rtol=1e-8)
    assert_allclose(scaled.loo() + np.log(target), plain.loo(), atol=1e-8)


@pytest.mark.parametrize("variant", EVERY, ids=repr)
def test_the_settings_shown_reproduce_the_fit(variant):
    data = regression(9, 2)
    fit = cj.fit(variant, data)
    assert None not in fit.variant.as_dict().values()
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
        # A conjugate prior counts the weights' degrees of freedom towards the noise.
        most = data.rows / (data.rows - data.weights)
        assert 0.99 < noise.item() / plain.variant.noise_precision < most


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
        assert name in ("no rows", "one row") or variant not in WEAK[1:]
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
        cj.Lasso(noise_precision=1.0),
        cj.SemiConjugate(shape=1e4, rate=1e4),
    ],
)
def test_a_default_prior_is_weak_beside_the_given_noise_however_still_the_targets(variant):
    data = cj.Data(np.column_stack([np.ones(20), np.arange(20.0)]), np.full(20, 7.3))
    # A prior ten times as wide as the likelihood narrows it by half a percent.
    assert_allclose(cj.fit(variant, data).sd, cj.fit(cj.Flat(noise_precision=1.0), data).sd, 0.01)
