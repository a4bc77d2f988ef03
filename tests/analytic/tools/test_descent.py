import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import SGDRegressor
from tools_support import regression

import conjugant as cj
from conjugant.analytic.tools import DivergenceError, gradient_descent, step_limit

DATA = regression(rows=150)
BEST = np.linalg.lstsq(DATA.design, DATA.targets)[0]


def test_batch_descent_converges_downhill_by_default():
    run = gradient_descent(DATA)
    assert run.converged
    assert_allclose(run.weights, BEST, rtol=1e-9)
    assert (np.diff(run.errors[:50]) < 0).all()
    assert_allclose(run.path[1], run.step * DATA.targets @ DATA.design)
    assert_allclose(run.errors, ((DATA.targets - run.path @ DATA.design.T) ** 2).sum(axis=1) / 2)


def test_says_when_it_stopped_short():
    assert not gradient_descent(DATA, passes=5).converged


def test_the_limit_is_sharp():
    limit = step_limit(DATA)
    assert limit == pytest.approx(2 / np.linalg.eigvalsh(DATA.design.T @ DATA.design)[-1])
    assert gradient_descent(DATA, step=0.995 * limit, passes=3000).converged
    with pytest.raises(DivergenceError, match="diverges") as caught:
        gradient_descent(DATA, step=1.005 * limit, passes=300)
    excess = caught.value.descent.errors - np.linalg.lstsq(DATA.design, DATA.targets)[1] / 2
    assert excess[-1] / excess[-2] == pytest.approx((1 - 2 * 1.005) ** 2)


@pytest.mark.parametrize("method", ["batch", "single"])
def test_a_runaway_leaves_a_finite_path(method):
    with pytest.raises(DivergenceError) as caught:
        gradient_descent(DATA, method=method, step=1e3)
    assert np.isfinite(caught.value.descent.path).all()


def test_single_item_descent_matches_scikit_learn():
    theirs = SGDRegressor(
        penalty=None, fit_intercept=False, shuffle=False, learning_rate="constant", eta0=0.02
    ).set_params(max_iter=3, tol=None)
    run = gradient_descent(DATA, method="single", step=0.02, passes=3, every_item=True)
    assert_allclose(run.weights, theirs.fit(DATA.design, DATA.targets).coef_, rtol=1e-11)
    assert run.path.shape == (451, 4)
    assert_allclose(
        run.path[70], theirs.set_params(max_iter=1).fit(DATA.design[:70], DATA.targets[:70]).coef_
    )


def test_single_item_step_goes_towards_the_target():
    run = gradient_descent(cj.Data([[1.0]], [1.0]), method="single", step=0.1, passes=50)
    assert run.weights == pytest.approx(1 - 0.9**50)


def test_the_default_single_step_shrinks_and_so_ends_nearer():
    shrinking = gradient_descent(DATA, method="single")
    constant = gradient_descent(DATA, method="single", step=shrinking.step)
    near, far = (np.linalg.norm(run.weights - BEST) for run in (shrinking, constant))
    assert near < far / 10


def test_one_long_row_is_not_mistaken_for_divergence():
    data = cj.Data([[1.0], [1.0], [1.0], [2.0]], [1, 1, 1, 2])
    assert gradient_descent(data, method="single", step=0.8).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": -1}, "positive"),
        ({"method": "adam"}, "method"),
        ({"passes": 0}, "passes"),
        ({"passes": 10**10}, "limit"),
        ({"start": [1, 2]}, "start"),
    ],
)
def test_refuses(options, message):
    with pytest.raises(cj.InputError, match=message):
        gradient_descent(DATA, **options)
