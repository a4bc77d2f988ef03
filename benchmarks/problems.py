"""Random regression problems on which every variant's formulas are right."""

import numpy as np

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.settings import Variant


def random_problem(name: str, rng: np.random.Generator) -> tuple[Variant, cj.Data]:
    """From 6 to 400 rows and 1 to 12 weights, correlated, in odd units; settings given or not."""
    most = 2 if name == "lasso" and rng.random() < 0.5 else 12
    weights = int(rng.integers(1, most + 1))
    rows = weights + int(np.exp(rng.uniform(np.log(5), np.log(400))))
    outputs = int(rng.integers(2, 4)) if name == "multi-output" else 1
    correlation = rng.uniform(0, 0.95)
    design = np.sqrt(1 - correlation) * rng.normal(size=(rows, weights))
    design += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    if weights > 1:
        design[:, 0] = 1
    noise = 10 ** rng.uniform(-1.5, 0.5)
    targets = design @ rng.normal(size=(weights, outputs))
    targets += noise * rng.standard_t(8, size=(rows, outputs))
    if rng.random() < 0.5:
        return _given_settings(name, weights, outputs, noise, rng), cj.Data(design, targets)
    columns, units = 10 ** rng.uniform(-2, 2, weights), 10 ** rng.uniform(-6, 6)
    return VARIANTS[name](), cj.Data(design * columns, targets * units)


def _given_settings(
    name: str, weights: int, outputs: int, noise: float, rng: np.random.Generator
) -> Variant:
    def around(value: float) -> float:
        return value * 10 ** rng.uniform(-0.7, 0.7)

    root = rng.normal(size=(weights, weights + 2))
    partly_flat = np.r_[0, np.full(weights - 1, around(1))]
    precision = (around(1), root @ root.T / weights, partly_flat)[rng.integers(3)]
    gaussian = {"prior_mean": rng.normal(size=weights), "prior_precision": precision}
    known = {"noise_precision": around(noise**-2)}
    gamma = {"shape": around(2), "rate": around(noise**2)}
    stationary = {"lengthscale": around(2), "variance": around(1)}
    kernels = (
        cj.kernels.SquaredExponential(**stationary),
        cj.kernels.Matern(smoothness=float(rng.choice([0.5, 1.5, 2.5])), **stationary),
        cj.kernels.Linear(offset=around(1), **stationary),
        cj.kernels.Induced(prior_precision=around(1)),
    )
    wishart = {"dof": outputs + around(2), "scale": around(noise**2)}
    flat_intercept = {"flat_intercept": bool(weights > 1 and rng.random() < 0.5)}
    settings = {
        "flat": known,
        "gaussian": gaussian | known,
        "normal-gamma": gaussian | gamma,
        "reference": {"flat_on": "sigma"},
        "g-prior": {"g": around(20)},
        "multi-output": {"prior_precision": precision} | wishart,
        "gp": {"kernel": kernels[rng.integers(4)]} | known,
        "empirical-bayes": flat_intercept,
        "model-average": {"hyper_g": 2 + around(1)} if rng.random() < 0.5 else {"g": around(20)},
        "ard": flat_intercept,
        "semi-conjugate": gaussian | gamma,
        "hierarchical": {"hyper_shape": around(2), "hyper_rate": around(1)}
        | gamma
        | flat_intercept,
        "autoregressive": {"correlation": 2 / np.pi * np.arctan(root[0, 0])},
        "lasso": {"prior_rate": around(3)} | known | flat_intercept,
    }
    return VARIANTS[name](**settings.get(name, {}))
