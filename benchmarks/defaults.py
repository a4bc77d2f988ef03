"""Held-out log score and coverage of every variant's defaults, beside its nearest peer."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import ARDRegression, BayesianRidge, LassoCV
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.arrays import Array

type Predictives = Iterator[tuple[str, Any]]

MOST_ROWS, FOLDS = 120, 3
# From Julian Faraway's books: the target, then any columns that restate it.
FARAWAY = {
    "aatemp": ["temp"],
    "cars": ["dist"],
    "cheddar": ["taste"],
    "chredlin": ["involact", "zip"],
    "divusa": ["divorce"],
    "fat": ["brozek", "siri", "density", "free"],
    "galapagos": ["Species"],
    "meatspec": ["fat"],
    "ozone": ["O3"],
    "prostate": ["lpsa"],
    "punting": ["Distance"],
    "sat": ["total", "verbal", "math"],
    "savings": ["sr"],
    "seatpos": ["hipcenter"],
    "statedata": ["LifeExp"],
    "swiss": ["Fertility"],
    "teengamb": ["gamble"],
}
# The target, the grouping and the predictors.
GROUPED = {
    "abrasion": "wear run position",
    "alfalfa": "yield inoculum shade",
    "butterfat": "Butterfat Breed Age",
    "coagulation": "coag diet",
    "denim": "waste supplier",
    "families": "childHeight family gender midparentHeight",
    "fruitfly": "longevity activity thorax",
    "grunfeld": "invest firm value capital",
    "hips": "faft person fbef",
    "jsp": "math school raven",
    "oatvar": "yield variety block",
    "pipeline": "Lab Batch Field",
    "pulp": "bright operator",
    "pvc": "psize resin operator",
    "rats": "time treat poison",
}
# The target and the predictors, with the rows in the order of time.
SERIES = {
    "aatemp": "temp year",
    "air": "pass year",
    "copper": "WORLDCONSUMPTION COPPERPRICE INCOMEINDEX",
    "danish_data": "lrm lry ibo",
    "divusa": "divorce unemployed femlab",
    "elnino": "DEC JUN",
    "globwarm": "nhtemp wusa jasper urals",
    "interest_inflation": "R Dp",
    "macrodata": "infl unemp tbilrate",
    "nile": "volume year",
    "ozone": "O3 temp humidity ibh",
    "sunspots": "SUNACTIVITY",
}
PEERS = dict.fromkeys(VARIANTS, "BayesianRidge") | {
    "flat": "least squares, normal",
    "mixed": "MixedLM",
    "autoregressive": "SARIMAX",
    "ard": "ARDRegression",
    "reference": "least squares",
    "g-prior": "least squares",
    "lasso": "LassoCV",
    "gp": "GaussianProcessRegressor",
}


def load(name: str) -> pd.DataFrame:
    if hasattr(sm.datasets, name):
        return getattr(sm.datasets, name).load().data
    return import_module(f"faraway.datasets.{name}").load()


def data_sets() -> Iterator[tuple[str, Array, Array]]:
    for name, left_out in FARAWAY.items():
        table = load(name).select_dtypes("number")
        yield name, table.drop(columns=left_out).to_numpy(float), table[left_out[0]].to_numpy(float)
    for name in ("stackloss", "copper"):
        loaded = getattr(sm.datasets, name).load()
        yield name, loaded.exog.to_numpy(float), loaded.endog.to_numpy(float)
    yield "diabetes", *load_diabetes(return_X_y=True, scaled=False)


def named_sets(sets: dict[str, str], *, grouped: bool) -> Iterator[tuple[str, Array, Array]]:
    """Each set's first rows. A grouping is the first column of the inputs, as numbers."""
    for name, columns in sets.items():
        table = load(name)[columns.split()].dropna()[:MOST_ROWS]
        if grouped:
            table.isetitem(1, pd.factorize(table.iloc[:, 1])[0])
        values = pd.get_dummies(table, drop_first=True).to_numpy(float)
        yield name, values[:, 1:], values[:, 0]


def with_ones(X: Array) -> Array:
    return np.c_[np.ones(len(X)), X]


def least_squares(X: Array, y: Array, new: Array) -> Predictives:
    if len(X) > X.shape[1] + 1:
        line = sm.OLS(y, with_ones(X)).fit().get_prediction(with_ones(new))
        yield "least squares", stats.t(line.df, line.predicted_mean, line.se_obs)
        yield "least squares, normal", stats.norm(line.predicted_mean, line.se_obs)


def of_groups(X: Array, y: Array, new: Array) -> Predictives:
    """An intercept for each group. Least squares has no groups."""
    names = ["g", *(f"x{j}" for j in range(1, X.shape[1]))]
    formula = " + ".join(["y ~ 1", *names[1:], "(1 | g)"])
    fit = cj.fit(cj.Mixed(), cj.read(pd.DataFrame(X, columns=names).assign(y=y), formula))
    yield "mixed", fit.predict(pd.DataFrame(new, columns=names))
    peer, rows = sm.MixedLM(y, with_ones(X[:, 1:]), X[:, 0]).fit(), with_ones(new[:, 1:])
    means, variances = peer.random_effects, peer.random_effects_cov
    effect = [np.sum(np.asarray(means.get(group, 0))) for group in new[:, 0]]
    spread = [np.sum(np.asarray(variances.get(group, peer.cov_re))) for group in new[:, 0]]
    fixed = ((rows @ peer.cov_params()[:-1, :-1]) * rows).sum(axis=1)
    yield (
        "MixedLM",
        stats.norm(rows @ peer.fe_params + effect, (peer.scale + fixed + spread) ** 0.5),
    )
    yield from least_squares(X[:, 1:], y, new[:, 1:])


def of_series(X: Array, y: Array, new: Array) -> Predictives:
    """Forecasts of the steps that follow, by a regression with AR(1) errors."""
    fit = cj.fit(cj.Autoregressive(), cj.Data(with_ones(X), y))
    yield "autoregressive", fit.predict(with_ones(new))
    centre = X.mean(axis=0)  # Its search needs that.
    peer = sm.tsa.SARIMAX(y, with_ones(X - centre), order=(1, 0, 0)).fit(disp=False, maxiter=500)
    forecast = peer.get_forecast(len(new), exog=with_ones(new - centre))
    yield "SARIMAX", stats.norm(forecast.predicted_mean, forecast.se_mean)
    yield from least_squares(X, y, new)


def of_plain_rows(X: Array, y: Array, new: Array) -> Predictives:
    """A lasso's predictive is normal about its mode, at its own noise estimate."""
    data, rows = cj.Data(with_ones(X), y), with_ones(new)
    for name, variant in VARIANTS.items():
        if name in ("mixed", "autoregressive"):
            continue
        with suppress(cj.InputError):  # Flat priors refuse more weights than rows.
            fit: Any = cj.fit(variant(), data)
            if name == "lasso":
                yield name, stats.norm(rows @ fit.mode["w"], fit.variant.noise_precision**-0.5)
            else:
                yield name, fit.predict(rows)
    yield from least_squares(X, y, new)
    scaler = StandardScaler().fit(X)
    X, new = scaler.transform(X), scaler.transform(new)
    for peer in (BayesianRidge, ARDRegression):
        yield peer.__name__, stats.norm(*peer().fit(X, y).predict(new, return_std=True))
    lasso = LassoCV().fit(X, y)
    dof = max(len(y) - 1 - np.count_nonzero(lasso.coef_), 1)
    yield "LassoCV", stats.norm(lasso.predict(new), np.linalg.norm(y - lasso.predict(X)) / dof**0.5)
    kernel = kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    yield "GaussianProcessRegressor", stats.norm(*process.predict(new, return_std=True))


def held_out(predictives: Callable[..., Predictives], X: Array, y: Array) -> dict[str, Array]:
    """For each method, (2, rows): each row's log density, and whether its interval covers it."""
    if predictives is of_series:
        folds = TimeSeriesSplit(FOLDS, test_size=len(y) // 8)
    else:
        kept = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        X, y, folds = X[kept], y[kept], KFold(FOLDS)
    parts = defaultdict(list)
    for train, test in folds.split(X):
        for name, predictive in predictives(X[train], y[train], X[test]):
            targets = y[test].reshape(np.shape(predictive.mean()))
            low, high = predictive.interval(0.95)
            scores = predictive.logpdf(targets), (low < targets) & (targets < high)
            parts[name].append(np.reshape(scores, (2, -1)))
    return {name: np.hstack(each) for name, each in parts.items() if len(each) == FOLDS}


def main() -> None:
    warnings.simplefilter("ignore")  # The peers warn of boundaries and of slow convergence.
    kinds = {
        of_plain_rows: data_sets(),
        of_groups: named_sets(GROUPED, grouped=True),
        of_series: named_sets(SERIES, grouped=False),
    }
    sets = [(name, held_out(kind, X, y)) for kind, each in kinds.items() for name, X, y in each]
    print("| Variant | Sets | Peer | Log score less the peer's | Median ", end="")
    print("| Less least squares' | Coverage | Peer's | Worst set |\n" + "|---" * 9 + "|")
    for variant, peer in PEERS.items():
        both = {name: scores for name, scores in sets if variant in scores}
        gains, plain = (
            np.array([(s[variant][0] - s[other][0]).mean() for s in both.values() if other in s])
            for other in (peer, "least squares")
        )
        ours, theirs = (
            np.mean([s[who][1].mean() for s in both.values()]) for who in (variant, peer)
        )
        print(
            f"| `{variant}` | {len(both)} | {peer} | {gains.mean():+.3f} ± {stats.sem(gains):.3f} "
            f"| {np.median(gains):+.3f} | {plain.mean():+.3f} | {ours:.1%} | {theirs:.1%} "
            f"| {list(both)[gains.argmin()]}, {gains.min():+.2f} |"
        )


if __name__ == "__main__":
    main()
