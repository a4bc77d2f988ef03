"""The exact curves of a comparison, for its report."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from conjugant.checks.curves import marginal_curves, pair_contours
from conjugant.checks.draws.assessment import Assessment
from conjugant.checks.draws.quantities import LEVELS
from conjugant.checks.exact.identity import Identity
from conjugant.comparison.pairing import Pairing
from conjugant.comparison.probes import spread_rows
from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.core.errors import NoClosedFormError
from conjugant.core.plot_data import Band, Marginal, Pair, PlotData, Predictive

_PAIRED = 3
_MOST_OBSERVED = 300
_MOST_TARGETS = 4


def gather_exhibits(
    pairing: Pairing, identity: Identity, assessment: Assessment, rng: np.random.Generator
) -> PlotData:
    marginals: list[Marginal] = []
    pairs: list[Pair] = []
    predictives: list[Predictive] = []
    seen = assessment.run.observation
    with suppress(NoClosedFormError), np.errstate(all="ignore"):
        for name, entries in pairing.entries.items():
            marginals += marginal_curves(entries, pairing.marginal(name))
        pairs = _pairs(pairing, rng)
        if seen.predictive:
            predictives = _predictives(pairing, seen.draws, rng)
    return PlotData(
        tuple(entry for entries in pairing.entries.values() for entry in entries),
        tuple(marginals),
        tuple(pairs),
        tuple(assessment.ecdfs),
        tuple(predictives),
        identity.residuals,
    )


def _pairs(pairing: Pairing, rng: np.random.Generator) -> list[Pair]:
    entries = next(iter(pairing.entries.values()))
    pairs = []
    for first, second in combinations(range(min(_PAIRED, len(entries))), 2):
        # Two latent values at the same input have no joint density, and some pairs no exact one.
        with suppress(np.linalg.LinAlgError, ValueError, NoClosedFormError):
            exact = pairing.pair(first, second)
            pairs.append(pair_contours(entries[first], entries[second], exact, rng))
    return [pair for pair in pairs if pair]


def _predictives(pairing: Pairing, draws: Draws, rng: np.random.Generator) -> list[Predictive]:
    data, probes = pairing.data, pairing.probes
    batch = np.zeros((len(probes.curve_x), *np.shape(pairing.fit.mean)[1:]))
    levels = LEVELS.reshape(-1, *(1,) * batch.ndim) + batch
    exact = [pairing.fit.pointwise(probes.curve_design, noise=n).ppf(levels) for n in (False, True)]
    sampled = [np.quantile(values, LEVELS, axis=0) for values in pairing.predictions(draws, rng)]
    if probes.rows is None and data.predictor:
        rows = spread_rows(data.rows, _MOST_OBSERVED)
        x_label, observed_x = data.predictor[0], data.predictor[1][rows]
    else:
        rows = np.asarray(probes.rows)
        beyond = ", then rows beyond the data" if probes.outside.any() else ""
        x_label, observed_x = f"rows in order of target{beyond}", probes.x
    observed_y = data.targets.reshape(data.rows, -1)[rows]

    def band(x: Array, quantiles: Array, output: int) -> Band:
        values = quantiles.reshape(3, len(x), -1)[..., output]
        shown = np.isfinite(values).all(axis=0)
        return Band(x[shown].tolist(), *values[:, shown].tolist())

    return [
        Predictive(
            x_label,
            target,
            continuous=probes.rows is None,
            probability=round(float(LEVELS[2] - LEVELS[0]), 9),
            exact_latent=band(probes.curve_x, exact[0], output),
            exact_noisy=band(probes.curve_x, exact[1], output),
            sampled_latent=band(probes.x, sampled[0], output),
            sampled_noisy=band(probes.x, sampled[1], output),
            outside=probes.outside.tolist(),
            observed_x=observed_x[: len(rows)].tolist(),
            observed_y=observed_y[:, output].tolist(),
            dates=probes.dates,
        )
        for output, target in enumerate(data.target_names[:_MOST_TARGETS])
    ]
