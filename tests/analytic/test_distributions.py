import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.mixtures import Mixture
from conjugant.analytic.distributions.univariate import Gamma, Normal, Student
from conjugant.analytic.quadrature import Exponentiated, Tabulated

AT, SCALE = np.array([1.0, -2e12]), np.array([1e-3, 1e12])
RATES = np.full(3, 2.0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Normal(AT, SCALE), stats.norm(AT, SCALE)),
        (Student(AT, SCALE, 2.5), stats.t(2.5, AT, SCALE)),
        (Student(AT, SCALE, 1.5), stats.t(1.5, AT, SCALE)),
        (Gamma(0.7, SCALE), stats.gamma(0.7, scale=1 / SCALE)),
        (Mixture(np.array([0.2, 0.3, 0.5]), Gamma(3.0, RATES)), stats.gamma(3, scale=0.5)),
        (Tabulated.around(lambda x: -np.abs(x), 0.3, 1.0, kinks=[0.0]), stats.laplace()),
        (Exponentiated(Tabulated.around(lambda u: 3 * u - np.exp(u), 1.0, 1.0)), stats.gamma(3)),
    ],
)
def test_against_scipy(ours, theirs):
    levels = np.array([[1e-12], [0.01], [0.5], [0.9], [1 - 1e-12]])
    x = theirs.ppf(levels)
    for method in ("logpdf", "cdf", "sf"):
        assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), rtol=1e-9)
    assert_allclose(ours.ppf(levels), x, rtol=1e-9, atol=1e-13)
    assert_allclose(ours.interval(1.0), theirs.interval(1.0))
    assert_allclose([ours.mean(), ours.std()], [theirs.mean(), theirs.std()], rtol=1e-9, atol=1e-14)
    assert ours.rvs(3, 0).shape == (3, *np.shape(theirs.mean()))


def test_quantiles_of_a_mixture_with_a_gap():
    mixture = Mixture(
        np.array([0.3, 0.7]), Normal(np.array([[-50.0, 50], [0, 1]]), np.array([1, 1e-3]))
    )
    levels = np.array([[1e-9], [0.29], [0.31], [0.99]])
    assert_allclose(mixture.cdf(mixture.ppf(levels)), np.tile(levels, 2), rtol=1e-9)


@pytest.mark.parametrize(("sources", "noise"), [(2, 0.5), (5, 0.0)])
def test_joint_student_against_scipy(sources, noise):
    rng = np.random.default_rng(0)
    centre, loadings, x = rng.normal(size=4), rng.normal(size=(4, sources)), rng.normal(size=(3, 4))
    theirs = stats.multivariate_t(centre, loadings @ loadings.T + noise**2 * np.eye(4), 3.5)
    assert_allclose(
        Elliptical(centre, loadings, noise, 3.5).logpdf(x), theirs.logpdf(x), rtol=1e-11
    )
