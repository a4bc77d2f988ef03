"""Data, and log joint densities written out with SciPy, for the tests of the closed forms."""

import json

import mpmath
import numpy as np
from scipy import stats

import conjugant as cj
from conjugant.core.validation import as_matrix

MATRIX = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.3], [0.0, -0.3, 3.0]])
SINGULAR = np.array([[1.0, -2.0, 0.0], [-2.0, 5.0, 3.0], [0.0, 3.0, 9.0]])
MEAN = [0.5, -1.0, 0.2]


def regression(rows=12, weights=3, outputs=1, seed=0, intercept=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, weights)) + rng.normal(size=(rows, 1)) + 1
    if intercept is not None:
        design[:, intercept] = 2.0
    targets = design @ rng.normal(size=(weights, outputs)) + rng.normal(size=(rows, outputs))
    return cj.Data(design, targets)


def orthogonal(rows=12, weights=4):
    rng = np.random.default_rng(1)
    design = np.linalg.qr(rng.normal(size=(rows, weights)))[0] * np.arange(2, weights + 2)
    return cj.Data(design, design[:, 0] + rng.normal(size=rows))


def nist(folder, name):
    facts = json.loads((folder / "nist" / "certified.json").read_text())[name]
    table = np.loadtxt(folder / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    design = (
        table[:, 1:] if table.shape[1] > 2 else table[:, 1:] ** (1 + np.arange(facts["degree"]))
    )
    if facts["intercept"]:
        design = np.column_stack([np.ones(len(design)), design])
    return cj.Data(design, table[:, 0]), facts


def hard_case(folder, name):
    """The case's inputs, and its expected values."""
    cases = json.loads((folder / "hard-cases.json").read_text())
    return next((case["input"], case["expected"]) for case in cases if case["id"] == name)


GAMMA = {"shape": 2.5, "rate": 1.5}
CASES = {
    "flat": (cj.Flat(noise_precision=2.0), regression()),
    "gaussian": (
        cj.Gaussian(prior_mean=MEAN, prior_precision=MATRIX, noise_precision=2.0),
        regression(intercept=1),
    ),
    "gaussian-singular": (
        cj.Gaussian(prior_mean=MEAN, prior_precision=SINGULAR, noise_precision=2.0),
        regression(),
    ),
    "gaussian-wide": (cj.Gaussian(prior_precision=0.5, noise_precision=2.0), regression(4, 7)),
    "normal-gamma": (
        cj.NormalGamma(prior_mean=MEAN, prior_precision=MATRIX, flat_intercept=True, **GAMMA),
        regression(intercept=2),
    ),
    "reference": (cj.Reference(), regression(intercept=None)),
    "reference-sigma": (cj.Reference(flat_on="sigma"), regression()),
    "g-prior": (cj.GPrior(g=3.0), regression(intercept=1)),
    "g-prior-plain": (cj.GPrior(), regression(intercept=None)),
    "multi-output": (
        cj.MultiOutput(prior_mean=MEAN, prior_precision=[0, 1, 2], dof=3.5, scale=MATRIX),
        regression(outputs=3),
    ),
    "multi-output-one": (cj.MultiOutput(), regression()),
    "gp": (
        cj.GaussianProcess(
            kernel=cj.kernels.Matern(lengthscale=2.0, variance=3.0, smoothness=1.5),
            prior_mean=0.5,
            noise_precision=2.0,
        ),
        regression(6),
    ),
    "empirical-bayes": (cj.EmpiricalBayes(flat_intercept=True, standardise=True), regression()),
    "ard": (cj.ARD(), regression(20)),
    "semi-conjugate": (
        cj.SemiConjugate(prior_mean=MEAN, prior_precision=SINGULAR, **GAMMA),
        regression(intercept=1),
    ),
    "hierarchical": (
        cj.Hierarchical(hyper_shape=1.5, hyper_rate=0.7, flat_intercept=True, **GAMMA),
        regression(),
    ),
    "hierarchical-wide": (
        cj.Hierarchical(hyper_shape=3.0, hyper_rate=0.7, **GAMMA),
        regression(4, 6),
    ),
    "mixed": (cj.Mixed(), regression()),  # Group terms are in test_mixed.py.
    "autoregressive": (cj.Autoregressive(), regression(30, intercept=1)),
    "autoregressive-given": (cj.Autoregressive(correlation=-0.6), regression(intercept=None)),
    "lasso-one": (cj.Lasso(prior_rate=3.0, noise_precision=0.1), regression(6, 1, intercept=None)),
    "lasso-two": (cj.Lasso(prior_rate=[2.0, 5.0], noise_precision=0.5), regression(8, 2)),
    "lasso-orthogonal": (cj.Lasso(prior_rate=[0, 1, 5, 90], noise_precision=2.0), orthogonal()),
}


def log_normal(deviation, precision):
    """With density one along the directions that the precision leaves flat."""
    values = np.linalg.eigvalsh(precision)
    values = values[values > 1e-10 * values.max()]
    return (np.log(values / (2 * np.pi)).sum() - deviation @ precision @ deviation) / 2


def log_joint(settings, data, point):
    design, targets, size = data.design, data.targets, data.weights
    noise = point.get("noise_precision", getattr(settings, "noise_precision", None))
    if isinstance(settings, cj.GaussianProcess):
        from sklearn.gaussian_process.kernels import Matern

        kernel = settings.kernel
        matrix = kernel.variance * Matern(kernel.lengthscale, nu=kernel.smoothness)(design)
        prior = stats.multivariate_normal.logpdf(point["f"] - settings.prior_mean, cov=matrix)
        return prior + stats.norm.logpdf(targets, point["f"], noise**-0.5).sum()
    w = point["w"]
    if isinstance(settings, cj.Autoregressive):
        rho, steps = point.get("correlation", settings.correlation), np.arange(data.rows)
        cov = rho ** np.abs(steps[:, None] - steps) / (noise * (1 - rho**2))
        prior = stats.beta.logpdf(rho, 2, 2, -1, 2) if "correlation" in point else 0
        return prior - np.log(noise) + stats.multivariate_normal.logpdf(targets, design @ w, cov)
    if isinstance(settings, cj.MultiOutput):
        residuals = targets.reshape(data.rows, -1) - design @ w
        precision = np.kron(as_matrix(settings.prior_precision, size, ""), noise)
        scale = np.linalg.inv(as_matrix(settings.scale, data.outputs, ""))
        return (
            sum(log_normal(residual, noise) for residual in residuals)
            + log_normal((w - np.reshape(settings.prior_mean, (-1, 1))).ravel(), precision)
            + stats.wishart.logpdf(noise, settings.dof, scale)
        )
    total = stats.norm.logpdf(targets, design @ w, noise**-0.5).sum()
    if hasattr(settings, "shape"):
        total += stats.gamma.logpdf(noise, settings.shape, scale=1 / settings.rate)
    if hasattr(settings, "prior_precision"):
        precision = as_matrix(settings.prior_precision, size, "")
        relative = noise if isinstance(settings, cj.NormalGamma) else 1
        total += log_normal(w - settings.prior_mean, relative * precision)
    match settings:
        case cj.Reference(flat_on="sigma"):
            total += np.log(noise**-1.5 / 2)
        case cj.Reference():
            total -= np.log(noise)
        case cj.GPrior():
            centred = design - design.mean(axis=0) * (data.intercept is not None)
            total += log_normal(w, noise * centred.T @ centred / settings.g) - np.log(noise)
        case cj.Hierarchical():
            value = point["prior_precision"]
            held = np.delete(w, data.intercept) if settings.flat_intercept else w
            total += stats.norm.logpdf(held, 0, value**-0.5).sum()
            total += stats.gamma.logpdf(value, settings.hyper_shape, scale=1 / settings.hyper_rate)
        case cj.Lasso():
            rates = np.broadcast_to(settings.prior_rate, size)
            total += stats.laplace.logpdf(w[rates > 0], scale=1 / rates[rates > 0]).sum()
    return total


def precise_gaussian(data, precision, noise=1.0):
    """Mean, sds, log evidence and leave-one-out under a diagonal prior, in 120 digits."""
    with mpmath.workdps(120):
        design, targets = mpmath.matrix(data.design.tolist()), mpmath.matrix(data.targets.tolist())
        prior = np.broadcast_to(precision, data.weights).tolist()
        noise, two_pi = mpmath.mpf(noise), 2 * mpmath.pi
        posterior = noise * design.T * design + mpmath.diag(prior)
        cov = posterior**-1
        mean = noise * cov * (design.T * targets)
        residuals = targets - design * mean
        squares = noise * sum(r**2 for r in residuals)
        squares += sum(p * m**2 for p, m in zip(prior, mean, strict=True))
        evidence = (
            data.rows * mpmath.log(noise / two_pi)
            + sum(mpmath.log(p if p else two_pi) for p in prior)
            - mpmath.log(mpmath.det(posterior))
            - squares
        ) / 2
        loo = []
        for i, residual in enumerate(residuals):
            slack = 1 - noise * (design[i, :] * cov * design[i, :].T)[0]
            density = mpmath.log(abs(slack) * noise / two_pi) - noise * residual**2 / (slack or 1)
            loo.append(float(density / 2) if slack > 1e-60 else np.nan)
        sds = [float(mpmath.sqrt(cov[j, j])) for j in range(data.weights)]
        return np.array([float(m) for m in mean]), np.array(sds), float(evidence), np.array(loo)
