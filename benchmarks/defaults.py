"""Held-out log score and coverage of every variant's defaults, beside its nearest peer."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import BayesianRidge, LassoCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.arrays import Array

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
PEERS = dict.fromkeys([name for name in VARIANTS if name != "autoregressive"], "BayesianRidge") | {
    "flat": "least squares, normal",
    "mixed": "least squares, normal",
    "reference": "least squares",
    "g-prior": "least squares",
    "lasso": "LassoCV",
    "gp": "GaussianProcessRegressor",
}


def data_sets() -> Iterator[tuple[str, Array, Array]]:
    for name, left_out in FARAWAY.items():
        table = import_module(f"faraway.datasets.{name}").load().select_dtypes("number")
        yield name, table.drop(columns=left_out).to_numpy(float), table[left_out[0]].to_numpy(float)
    for name in ("stackloss", "copper"):
        loaded = getattr(sm.datasets, name).load()
        yield name, loaded.exog.to_numpy(float), loaded.endog.to_numpy(float)
    yield "diabetes", *load_diabetes(return_X_y=True, scaled=False)


def predictives(X: Array, y: Array, new: Array) -> Iterator[tuple[str, Any]]:
    """Each method's predictive. A lasso's is normal about its mode, at its own noise estimate."""
    data, rows = cj.Data(np.c_[np.ones(len(X)), X], y), np.c_[np.ones(len(new)), new]
    for name, variant in VARIANTS.items():
        if name == "autoregressive":  # These rows are no series.
            continue
        with suppress(cj.InputError):  # Flat priors refuse more weights than rows.
            fit: Any = cj.fit(variant(), data)
            if name == "lasso":
                yield name, stats.norm(rows @ fit.mode["w"], fit.variant.noise_precision**-0.5)
            else:
                yield name, fit.predict(rows)
    if data.rows > data.weights:
        line = sm.OLS(y, data.design).fit().get_prediction(rows)
        yield "least squares", stats.t(line.df, line.predicted_mean, line.se_obs)
        yield "least squares, normal", stats.norm(line.predicted_mean, line.se_obs)
    scaler = StandardScaler().fit(X)
    X, new = scaler.transform(X), scaler.transform(new)
    yield "BayesianRidge", stats.norm(*BayesianRidge().fit(X, y).predict(new, return_std=True))
    lasso = LassoCV().fit(X, y)
    dof = max(len(y) - 1 - np.count_nonzero(lasso.coef_), 1)
    yield "LassoCV", stats.norm(lasso.predict(new), np.linalg.norm(y - lasso.predict(X)) / dof**0.5)
    kernel = kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    yield "GaussianProcessRegressor", stats.norm(*process.predict(new, return_std=True))


def held_out(X: Array, y: Array) -> dict[str, Array]:
    """For each method, (2, rows): each row's log density, and whether its interval covers it."""
    kept = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    X, y, parts = X[kept], y[kept], defaultdict(list)
    for train, test in KFold(FOLDS).split(X):
        for name, predictive in predictives(X[train], y[train], X[test]):
            targets = y[test].reshape(np.shape(predictive.mean()))
            low, high = predictive.interval(0.95)
            scores = predictive.logpdf(targets), (low < targets) & (targets < high)
            parts[name].append(np.reshape(scores, (2, -1)))
    return {name: np.hstack(folds) for name, folds in parts.items() if len(folds) == FOLDS}


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    sets = {name: held_out(X, y) for name, X, y in data_sets()}
    print("| Variant | Peer | Log score less the peer's | Median | Less least squares' ", end="")
    print("| Coverage | Peer's | Worst set |\n" + "|---" * 8 + "|")
    for variant, peer in PEERS.items():
        both = {name: scores for name, scores in sets.items() if variant in scores}
        gains, plain = (
            np.array([(s[variant][0] - s[other][0]).mean() for s in both.values() if other in s])
            for other in (peer, "least squares")
        )
        ours, theirs = (
            np.mean([s[who][1].mean() for s in both.values()]) for who in (variant, peer)
        )
        print(
            f"| `{variant}` | {peer} | {gains.mean():+.3f} ± {stats.sem(gains):.3f} "
            f"| {np.median(gains):+.3f} | {plain.mean():+.3f} | {ours:.1%} | {theirs:.1%} "
            f"| {list(both)[gains.argmin()]}, {gains.min():+.2f} |"
        )


if __name__ == "__main__":
    main()
