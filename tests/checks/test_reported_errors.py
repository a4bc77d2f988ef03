"""The errors that a result states are those of the draws that it saves."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import conjugant as cj

MANATEES = cj.datasets.manatees()


def normal_draws(fit, root):
    white = np.random.default_rng(0).normal(size=(4, 1000, len(root)))
    return {"w": fit.mode["w"] + white @ root.T}


def test_the_sd_error_is_that_of_the_saved_draws(tmp_path):
    """Normal scores hide a long upper tail, and make a short lower one look narrow."""
    data = MANATEES.take(np.arange(7))
    fit = cj.fit(cj.Reference(), data)
    result = cj.compare(cj.Reference(), data, sampler="laplace", seed=1)
    with xr.open_datatree(result.save(tmp_path).with_name("draws.nc")) as tree:
        weights, drawn = (tree["posterior"][name].values for name in ("w", "noise_precision"))
    exact = fit.posterior.marginal("noise_precision")
    narrowest, widest = min(weights.std((0, 1)) / fit.sd) - 1, drawn.std() / exact.std() - 1
    assert result.sampling.sd_range == pytest.approx((narrowest, widest))
    assert widest > 0.4
    assert -np.log1p(narrowest) > np.log1p(widest)
    assert result.sampling.sd_error == pytest.approx(narrowest)
    assert result.sampling.mean_error == pytest.approx((drawn.mean() - exact.mean()) / exact.std())


@pytest.mark.parametrize("variant", [cj.Flat(), cj.Lasso()])
def test_narrow_draws_are_called_narrow_by_their_own_ratio(variant):
    fit = cj.fit(variant, MANATEES)
    draws = normal_draws(fit, np.diag(fit.sd * [1 / 2700, 3]))
    result = cj.compare(variant, MANATEES, against=draws, kind="independent", seed=1)
    ratios = result.draws["posterior"]["w"].std(("chain", "draw")).values / fit.sd
    assert 1 + result.sampling.sd_error == pytest.approx(ratios[0])
    stated = re.search(r"too narrow: (\S+) times the exact sd", result.diagnosis)
    assert float(stated[1]) == pytest.approx(ratios[0], rel=0.02)


def test_a_lasso_without_marginals_states_its_draws_and_no_sd_error():
    data = cj.datasets.sine("t ~ polynomial(x, 3)")
    fit = cj.fit(cj.Lasso(), data)
    draws = normal_draws(fit, 1e-3 * np.eye(4))
    result = cj.compare(cj.Lasso(), data, against=draws, kind="independent", seed=1)
    assert (result.verdict, result.sampling.sd_error) == ("disagree", None)
    assert "times the exact sd" not in result.diagnosis
    own = result.table[result.table.exact.isna()]
    np.testing.assert_allclose(own.query("statistic == 'mean'").mcmc, draws["w"].mean((0, 1)))
    np.testing.assert_allclose(own.query("statistic == 'sd'").mcmc, draws["w"].std((0, 1)))


def test_leave_one_out_counts_the_rows_that_it_left_out():
    data = MANATEES.take(np.arange(12))
    draws = cj.fit(cj.Reference(), data).posterior.rvs(4000, np.random.default_rng(0))
    result = cj.compare(cj.Reference(), data, against=draws, kind="independent", seed=1)
    judged = sum(row.check == "leave-one-out" for row in result.rows)
    assert 0 < judged < 12
    note = f"judged {judged} of the 12 rows that it tried, and left out {12 - judged} "
    assert note in result.check("leave-one-out").summary


@pytest.mark.parametrize("variant", [cj.Flat(), cj.GaussianProcess()])
def test_rows_are_named_as_the_file_numbers_them(tmp_path, variant):
    values = np.random.default_rng(0).normal(size=(16, 3))
    values[:6, 1] = np.nan
    pd.DataFrame(values, columns=["y", "a", "b"]).to_csv(tmp_path / "gaps.csv", index=False)
    data = cj.read(tmp_path / "gaps.csv", "y ~ 0 + a + b", drop_missing=True)
    result = cj.compare(variant, data, draws=500, seed=1)
    named = {int(n) for row in result.rows for n in re.findall(r"row (\d+)", row.quantity)}
    assert named == set(range(8, 18))  # The header is row 1.
