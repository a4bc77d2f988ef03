"""A distribution is known by its type, and never by what its class or module is called."""

import numpy as np
import pytest
from scipy import stats

from conjugant.densities.sources import as_distribution

SCIPYS_OWN = [
    (stats.gamma(2), ()),
    (stats.rv_discrete(values=([0, 2], [0.5, 0.5])), ()),
    (stats.rv_histogram(([1, 2], [0, 1, 2])), ()),
    (stats.Binomial(n=3, p=0.5), ()),
    (stats.make_distribution(stats.poisson)(mu=2), ()),
    (2 * stats.Uniform(a=0, b=1), ()),
    (stats.dirichlet([1, 2]), (2,)),
    (stats.dirichlet_multinomial([1, 2], 5), (2,)),
    (stats.invwishart(3, np.eye(2)), (2, 2)),
    (stats.matrix_normal(np.zeros((2, 3))), (2, 3)),
    (stats.multinomial(5, [0.4, 0.6]), (2,)),
    (stats.multivariate_hypergeom([3, 4], 2), (2,)),
    (stats.multivariate_t([0, 1], df=3), (2,)),
    (stats.normal_inverse_gamma(), (2,)),
    (stats.vonmises_fisher([0, 1], 2), (2,)),
    (stats.wishart(3, np.eye(2)), (2, 2)),
]


@pytest.mark.parametrize(("source", "shape"), SCIPYS_OWN)
def test_scipys_own_are_normalised_and_allow_their_own_draws(source, shape):
    dist = as_distribution(source, shape, "x")
    assert dist.normalised
    assert dist.fits()
    assert np.isfinite(dist.log_density(dist.draw(2, np.random.default_rng(0))[0]))


def test_a_namesake_of_scipys_is_not_trusted():
    methods = {"logpdf": lambda _, x: -(x**2), "rvs": None, "__module__": "scipy.stats"}
    dist = as_distribution(type("multivariate_normal_frozen", (), methods)(), (), "x")
    assert not dist.normalised
    assert not dist.gaussian


def test_a_subclass_of_scipys_is_judged_by_its_own_density():
    class Tilted(type(stats.multivariate_normal())):
        def logpdf(self, x):
            return super().logpdf(x) + x

    dist = as_distribution(Tilted(), (), "x")
    assert dist.log_density(np.array(1.0)) == pytest.approx(stats.norm.logpdf(1) + 1)
    assert not dist.normalised
