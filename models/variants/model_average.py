"""Zellner's prior on the terms whose indicators are one, and a sampler across the models."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from conjugant.core.arrays import Array, Points
from conjugant.core.data import Data, optional_terms
from conjugant.core.draws import Draws, Request
from conjugant.core.settings import ModelAverage
from conjugant.models.variants.g_prior import zellner_root
from conjugant.models.variants.observations import Observe, observe_rows, triangle

_LOG_G = np.arange(-10.0, 60.0)
"""Where a proposal looks for each model's g. Coarseness costs only acceptance."""


def model(settings: ModelAverage, data: Data, observe: Observe = observe_rows) -> Any:
    """The weights are `slab` times their indicators.

    Where one is left out, its slab has a normal prior of its own, which reaches no target.
    """
    terms, root, sizes = membership(data), *unit_root(data)
    optional = terms.any(axis=0)
    labels = [data.names[row.argmax()] for row in terms]
    with pm.Model(coords={"coef": data.names, "term": labels}) as built:
        included = pm.Bernoulli("included", settings.prior_inclusion, dims="term")
        noise_precision = pm.HalfFlat("noise_precision")
        pm.Potential("noise_prior", -pm.math.log(noise_precision))
        g = settings.g
        if a := settings.hyper_g:
            g = pm.HalfFlat("g")
            pm.Potential("g_prior", np.log(a / 2 - 1) - a / 2 * pt.log1p(g))
        slab = pm.Flat("slab", dims="coef")
        inside = included @ terms
        scaled, precision = slab * sizes, noise_precision / g
        squares = pt.sum((root @ (inside * scaled)) ** 2) + pt.sum((optional - inside) * scaled**2)
        gram = root.T @ root * pt.outer(inside, inside) + np.eye(data.weights) * (1 - inside)
        volume = pt.log(pt.linalg.det(gram)) / 2 + np.log(sizes).sum()
        constant = optional.sum() * pt.log(precision / (2 * np.pi)) / 2
        pm.Potential("slab_prior", volume + constant - precision * squares / 2)
        w = pm.Deterministic("w", slab * (inside + ~optional), dims="coef")
        observe(data, w, noise_precision)
    return built


def membership(data: Data) -> Array:
    """(terms, weights): one where the term has the column."""
    terms = optional_terms(data.coding, data.weights, data.intercept)
    each = [np.isin(np.arange(data.weights), term) for term in terms]
    return np.array(each, dtype=float).reshape(len(terms), data.weights)


def unit_root(data: Data) -> tuple[Array, Array]:
    """Zellner's root for centred columns of unit length, and their lengths; 1 for the intercept."""
    root = zellner_root(data.design, data.intercept, 1.0, data.row_weights)
    sizes = np.where(membership(data).any(axis=0), np.linalg.norm(root, axis=0), 1)
    return root / sizes, sizes


def independence_sampler(
    settings: ModelAverage, data: Data, log_joint: Callable[[Points], Array]
) -> Callable[[Request], Draws]:
    """Metropolis-Hastings on the model's `log_joint`, proposing a whole model and its variables.

    Flipping one indicator at a time hardly moves between correlated columns. The proposal, from
    least squares on every subset, sets the speed of the chain and never its target.
    """
    terms, sizes = membership(data), unit_root(data)[1]
    flat, width = int(data.intercept is not None), data.weights
    order = np.argsort(terms.any(axis=0), kind="stable")
    factor = triangle(data.design[:, order], data.targets, row_weights=data.row_weights)
    every = np.arange(2 ** len(terms))[:, None] >> np.arange(len(terms)) & 1
    out = np.c_[(1 - every) @ terms[:, order], np.zeros(len(every))] > 0
    alone = np.diag(np.append(sizes[order], 0))
    factors = np.array(
        [np.linalg.qr(np.vstack([factor * ~gone, alone * gone]), mode="r") for gone in out]
    )
    k, dof = every @ terms.sum(axis=1), data.rows - flat
    left, explained = factors[:, -1, -1] ** 2, np.square(factors[:, flat:-1, -1]).sum(axis=1)

    a = settings.hyper_g
    grid = _LOG_G if a else np.log([settings.g or 1.0])
    logs = -np.outer(k + (a or 0), np.log1p(np.exp(grid))) / 2 + grid
    logs -= dof / 2 * np.log(left[:, None] + np.outer(explained, special.expit(-grid)))
    centres, widths = special.softmax(logs, axis=1) @ grid, np.maximum(1, 2 / (k + (a or 4) - 2))
    odds = special.logit(settings.prior_inclusion) * every.sum(axis=1)
    chances = special.softmax(special.logsumexp(logs, axis=1) + odds)

    def propose(count: int, rng: np.random.Generator) -> tuple[dict[str, Array], Array]:
        chosen = rng.choice(len(every), count, p=chances)
        log_g = stats.logistic(centres[chosen], widths[chosen])
        g = np.exp(log_g.rvs(count, rng) if a else centres[chosen])
        noise = stats.gamma(dof / 2, scale=2 / (left[chosen] + explained[chosen] / (1 + g)))
        precision, shrinkage = noise.rvs(count, rng), np.tile((g / (1 + g))[:, None], width)
        shrinkage[:, :flat] = 1
        sds = np.sqrt(np.where(out[chosen, :-1], g[:, None], shrinkage) / precision[:, None])
        roots, white = factors[chosen, :-1, :-1], rng.standard_normal((count, width))
        rotated = shrinkage * factors[chosen, :-1, -1] + sds * white
        slab = np.linalg.solve(roots, rotated[..., None])[:, np.argsort(order), 0]
        each = stats.norm.logpdf(white) + np.log(np.abs(np.einsum("njj->nj", roots)) / sds)
        density = np.log(chances[chosen]) + noise.logpdf(precision) + each.sum(axis=1)
        points = {"included": every[chosen], "noise_precision": precision, "slab": slab}
        if a:
            points["g"], density = g, density + log_g.logpdf(np.log(g)) - np.log(g)
        return points, density

    def sample(run: Request) -> Draws:
        rng, tune, began = np.random.default_rng(run.seed), run.tuning(200), time.perf_counter()
        chains = []
        for _ in range(run.chains):
            points, density = propose(tune + run.draws, rng)
            ratios = np.nan_to_num(log_joint(points) - density, nan=-np.inf)
            held, visited = 0, []
            for step, bar in enumerate(ratios + rng.exponential(size=len(ratios))):
                held = step if bar > ratios[held] else held
                visited.append(held)
            chains.append({name: values[visited[tune:]] for name, values in points.items()})
        values = {name: np.array([chain[name] for chain in chains], float) for name in chains[0]}
        return Draws(values, "independence-metropolis", "chains", time.perf_counter() - began)

    return sample
