import numpy as np
import pymc as pm
import pytest

from conjugant.core.variables import Space
from conjugant.models.pymc.adapter import PyMCModel


@pytest.mark.parametrize("bounded", [True, False])
def test_many_points_are_transformed_as_each_one_is(bounded):
    with pm.Model() as written:
        pm.Normal("x", shape=(2, 2))
        pm.Poisson("n", 3, shape=2)
        if bounded:
            pm.Uniform("u", 0, pm.Gamma("top", 2, 1), shape=2)
            pm.Dirichlet("p", np.ones(3))
            pm.Wishart("P", nu=4, V=np.eye(2))
    model = PyMCModel(written)
    points = model.stack(model.prior_draws(5, 0))
    free = model.unconstrain_each(points)
    np.testing.assert_allclose(free, Space.unconstrain_each(model, points))
    back, log_jacobians = model.constrain_each(free)
    np.testing.assert_allclose(log_jacobians, Space.constrain_each(model, free)[1])
    for name in points:
        np.testing.assert_allclose(back[name], points[name])
    assert np.isnan(model.unconstrain_each(points | {"n": points["n"] + 0.5})[:, 4:6]).all()


def test_a_batch_is_indexed_as_each_point_is():
    with pm.Model() as written:
        table = pm.Normal("table", shape=(3, 2))
        z = pm.Categorical("z", pm.Dirichlet("p", np.ones(3)), shape=4)
        pm.Normal("rows", table[z], observed=np.ones((4, 2)))
        pm.Normal("cells", table[z[:, None], np.array([1, 0, 1])], observed=np.ones((4, 3)))
        pm.Normal("fixed", pm.Data("x", np.arange(3.0))[z], observed=np.ones(4))
    model = PyMCModel(written)
    points = model.prior_draws(6, 0)
    np.testing.assert_allclose(model.log_joint(model.stack(points)), list(map(model.logp, points)))
