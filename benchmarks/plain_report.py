"""What a PyMC user would write in place of `conjugant compare`: the same model and figures.

python plain_report.py DATA.csv TARGET PREDICTOR FOLDER

It decides nothing, and leaves out the identity, the mode and leave-one-out.
"""

import sys
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats


def main(source: str, target: str, predictor: str, folder: Path) -> None:
    frame = pd.read_csv(source)
    x, t = frame[predictor].to_numpy(float), frame[target].to_numpy(float)
    design = np.c_[np.ones_like(x), x]
    grid = np.linspace(x.min(), x.max(), 13)
    new_design = np.c_[np.ones_like(grid), grid]

    with pm.Model(coords={"coef": ["Intercept", predictor]}):
        w = pm.Flat("w", dims="coef")
        precision = pm.HalfFlat("noise_precision")
        pm.Potential("noise_prior", -pm.math.log(precision))
        rows = pm.Data("design", design)
        pm.Normal("t", mu=rows @ w, tau=precision, observed=t, shape=rows.shape[0])
        tree = pm.sample(chains=4, random_seed=1, progressbar=False)
        pm.set_data({"design": new_design})
        predicted = pm.sample_posterior_predictive(
            tree, predictions=True, random_seed=1, progressbar=False
        )

    mean, (squares,), *_ = np.linalg.lstsq(design, t)
    dof = len(t) - 2
    shape = np.linalg.inv(design.T @ design) * squares / dof
    exact = [stats.t(dof, mean[j], np.sqrt(shape[j, j])) for j in range(2)]
    exact.append(stats.gamma(dof / 2, scale=2 / squares))
    posterior = tree.posterior
    sampled = [*posterior["w"].values.reshape(-1, 2).T, posterior["noise_precision"].values.ravel()]
    folder.mkdir(exist_ok=True)

    def save(name: str) -> None:
        plt.savefig(folder / f"{name}.svg")
        plt.close()

    az.plot_dist(tree, kind="hist")
    for axes, law in zip(plt.gcf().axes, exact, strict=False):
        at = np.linspace(*law.ppf([0.002, 0.998]), 121)
        axes.plot(at, law.pdf(at), "k")
    save("marginals")

    few = tree.sel(draw=slice(None, None, 10))
    az.plot_pair(few, var_names=["w"], marginal=False)
    mesh = np.meshgrid(*(np.linspace(*law.ppf([1e-4, 1 - 1e-4]), 71) for law in exact[:2]))
    joint = stats.multivariate_t(mean, shape, dof)
    plt.gcf().axes[0].contour(*mesh, joint.logpdf(np.dstack(mesh)), 3, colors="k")
    save("pairs")

    levels = np.linspace(0, 1, 51)
    band = 3 * np.sqrt(levels * (1 - levels) / len(sampled[0]))
    for axes, law, values in zip(plt.subplots(1, 3)[1], exact, sampled, strict=True):
        axes.fill_between(levels, -band, band, alpha=0.3)
        axes.plot(levels, stats.ecdf(law.cdf(values)).cdf.evaluate(levels) - levels)
    save("ecdf")

    spread = np.sqrt(squares / dof + np.einsum("ij,jk,ik->i", new_design, shape, new_design))
    plt.fill_between(grid, *stats.t(dof, new_design @ mean, spread).interval(0.9), alpha=0.3)
    plt.vlines(grid, *predicted.predictions["t"].quantile([0.05, 0.95], ("chain", "draw")).values)
    plt.plot(x, t, "o")
    save("predictive")

    thinned = tree.sel(draw=slice(None, None, 5))
    az.plot_trace(thinned)
    save("trace")
    az.plot_rank(thinned)
    save("rank")

    az.summary(tree, round_to="none").to_csv(folder / "summary.csv")
    tree.to_netcdf(folder / "draws.nc")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]))
