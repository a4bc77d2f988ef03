import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import conjugant as cj
from conjugant.catalogue import VARIANTS

RNG = np.random.default_rng(0)
X = np.linspace(-1, 1, 40)
TARGETS = np.column_stack([1 + X, -X]) + RNG.normal(size=(40, 2)) @ [[0.3, 0.2], [0, 0.1]]
FRAME = {"x": X, "y": TARGETS[:, 0], "z": TARGETS[:, 1]}


def fitted(name):
    formula = {"multi-output": "y + z ~ x", "gp": "y ~ 0 + x"}.get(name, "y ~ x")
    data = cj.read(FRAME, formula)
    return cj.fit(VARIANTS[name](), data), data


@pytest.mark.parametrize("name", [name for name in VARIANTS if name != "autoregressive"])
def test_every_variant_gives_labelled_draws_and_their_likelihood(name):
    fit, data = fitted(name)
    tree = cj.to_datatree(fit, data, draws=500, chains=2, seed=1)
    assert tuple(tree.posterior.data_vars) == fit.posterior.variables
    draws = tree.posterior[fit.posterior.variables[0]]
    assert draws.dims[2] == ("obs" if name == "gp" else "coef")
    assert np.abs((draws.mean(["chain", "draw"]) - fit.mean) / fit.sd).max() < 5 / np.sqrt(1000)

    one = {key: value.values[1, 7] for key, value in tree.posterior.data_vars.items()}
    precision = one.get("noise_precision", getattr(fit.model_settings, "noise_precision", None))
    residuals = data.targets - (one["f"] if name == "gp" else data.design @ one["w"])
    noise = stats.multivariate_normal(cov=np.linalg.inv(np.atleast_2d(precision)))
    np.testing.assert_allclose(tree.log_likelihood["t"][1, 7], noise.logpdf(residuals), atol=1e-10)

    # Each replicate follows the exact predictive, so its probability is uniform.
    ranks = fit.predict(data.design).cdf(tree.posterior_predictive["t"].values)
    for column in ranks.reshape(1000, data.rows, -1)[:, 0].T:
        assert stats.kstest(column, "uniform").pvalue > 1e-5


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_summarises_scores_plots_and_saves_it(tmp_path):
    fit, data = fitted("normal-gamma")
    tree = cj.to_datatree(fit, data, seed=1)
    assert list(az.summary(tree).index) == ["w[Intercept]", "w[x]", "noise_precision"]
    # Importance sampling's error: the relative sd of each row's weights, over root draws.
    weights = np.exp(-tree.log_likelihood["t"].values.reshape(4000, -1))
    error = weights.std(axis=0) / weights.mean(axis=0) / np.sqrt(4000)
    assert (np.abs(az.loo(tree, pointwise=True).elpd_i - fit.loo()) < 5 * error).all()
    figure = az.plot_dist(tree, backend="none")
    assert list(figure.data["coef"].values) == ["Intercept", "x"]
    tree.to_netcdf(tmp_path / "exact.nc")
    xr.testing.assert_equal(xr.load_datatree(tmp_path / "exact.nc"), tree)


def test_a_seed_repeats_the_draws_and_data_are_optional():
    fit, _ = fitted("reference")
    first, second = (cj.to_datatree(fit, draws=5, chains=1, seed=3) for _ in range(2))
    xr.testing.assert_equal(first, second)
    assert list(first.children) == ["posterior"]


def test_other_rows_and_oversized_requests_are_refused():
    fit, data = fitted("reference")
    with pytest.raises(cj.InputError, match="40 fitted rows"):
        cj.to_datatree(fit, data.take(slice(5)))
    with pytest.raises(cj.InputError, match="over the limit"):
        cj.to_datatree(fit, data, draws=1_000_000)
    fit, data = fitted("gp")
    with pytest.raises(cj.InputError, match="order fitted"):
        cj.to_datatree(fit, data.take(slice(None, None, -1)))
