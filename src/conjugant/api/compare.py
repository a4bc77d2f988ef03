"""`compare`: a variant's closed form against its PyMC model."""

from dataclasses import replace
from functools import partial
from typing import Any

from conjugant import catalogue, engine
from conjugant.analytic.fit import Fit
from conjugant.analytic.linalg.factor import equal_noise
from conjugant.analytic.tools import least_squares
from conjugant.api.sampling import Sampling
from conjugant.api.verify import check_pymc
from conjugant.claims.base import Claim
from conjugant.claims.evidence import SmcEvidence
from conjugant.comparison.gaussian_process import LatentValues, process_claims
from conjugant.comparison.model_average import average_claims
from conjugant.comparison.predictions import NoExactValue
from conjugant.comparison.regression import regression_claims
from conjugant.core import limits
from conjugant.core.base import Model
from conjugant.core.data import Data, optional_terms
from conjugant.core.draws import Kind, Progress
from conjugant.core.errors import InputError
from conjugant.core.records import Status, number
from conjugant.core.settings import (
    GaussianProcess,
    ModelAverage,
    Variant,
    require_weights_taken,
    with_proper_defaults,
)
from conjugant.results.provenance import call, settle_seed, spelled
from conjugant.results.result import Result


def compare(
    variant: Variant,
    data: Data,
    *,
    seed: int | None = None,
    draws: int | None = None,
    chains: int = 4,
    tune: int | None = None,
    sampler: str | None = None,
    against: Any = None,
    names: Any = None,
    kind: Kind | None = None,
    smc_evidence: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Check one variant's closed form against its PyMC model, and give a verdict.

    Args:
        variant: a built-in variant's settings, or your own subclass of `Variant`.
        seed: reproduces the result. Without one, a seed is drawn and recorded.
        draws, chains, tune: as in PyMC. By default there are enough draws to catch a mean that is
            off by 0.05 sd, or an sd that is off by 5%.
        sampler: runs the model with this sampler, in place of preconditioned NUTS.
        against: anyone's draws of "w" (and "noise_precision"), or of a Gaussian process's "f" at
            the rows, in place of sampling.
        names: maps those names to the ones in `against`.
        kind: what `against` holds, if not Markov chains.
        smc_evidence: also checks the log evidence by PyMC's SMC, which is slow.
    """
    seed, sampling = settle_seed(seed), Sampling(draws, chains, tune, sampler, against, names, kind)
    _check_size(variant, data, sampling)
    options = sampling.keywords | {"smc_evidence": smc_evidence or None}
    command = call("compare", spelled(variant), "data", seed=seed, **options)

    def say(stage: str) -> None:
        if progress:
            progress(f"{variant.name}: {stage}")

    if type(variant) in catalogue.FILES:
        result = _built_in(variant, data, sampling, smc_evidence, seed, command, say)
    elif smc_evidence:
        raise InputError("smc_evidence checks a built-in variant's log evidence, not your own's.")
    else:
        require_weights_taken(variant, data)
        model, claim = variant.model(data), variant.claim(data)
        result = check_pymc(model, claim, sampling, seed, command, say)
        result = replace(result, settings=variant.as_dict())
    return replace(result, kind="comparison", variant=variant.name, subject=data.subject)


def _check_size(variant: Variant, data: Data, sampling: Sampling) -> None:
    if not isinstance(variant, Variant):
        raise InputError("The first argument must be a variant, such as conjugant.Reference().")
    if not isinstance(data, Data):
        raise InputError("The data must come from conjugant.read or conjugant.Data.")
    limits.SAMPLED_WEIGHTS.enforce(len(data.expanded_names) * data.outputs, "This comparison")
    if isinstance(variant, GaussianProcess):
        limit = limits.GP_COMPARED_ROWS if sampling.by_default else limits.GP_SAMPLED_ROWS
        limit.enforce(data.rows, "This comparison")
    if isinstance(variant, ModelAverage):
        terms = optional_terms(data.coding, data.weights, data.intercept)
        limits.SAMPLED_TERMS.enforce(len(terms), "This comparison")
        if not terms:
            raise InputError("With only an intercept there is one model: compare g-prior.")
    if not data.rows:
        raise InputError("A comparison needs at least one row.")


def _built_in(
    variant: Variant,
    data: Data,
    sampling: Sampling,
    smc_evidence: bool,
    seed: int,
    command: str,
    say: Progress,
) -> Result:
    if smc_evidence or sampling.sampler == "smc":
        variant = with_proper_defaults(variant)
    fit = catalogue.fit(variant, data)
    if fit.exact_fit:
        raise InputError(
            f"The targets fit the design exactly, so the {variant.name} posterior is improper: "
            "use a variant with a known noise or a proper prior on it."
        )
    built: Any = catalogue.variant_model(variant, fit, data)
    model: Model
    if isinstance(variant, GaussianProcess):
        model = latent = LatentValues(built, data, every_row=not sampling.by_default)
        claims = process_claims(fit, data, latent)
        backend = partial(built.latent_sampler, latent.rows, latent.new)
    elif isinstance(variant, ModelAverage):
        model, claims = average_claims(fit, data, built)
        backend = built.sampler
    else:
        model, claims = regression_claims(fit, data.expanded(), built, compiled=sampling.by_default)
        backend = built.sampler
    length = sampling.length(model, adaptive=sampling.by_default)
    claims += [_smc_evidence(fit, built.pymc)] if smc_evidence else []
    source = sampling.given(model) or backend(sampling.sampler)
    result = engine.check(
        model, claims, source, seed, length=length, command=command, say=say, written_out=False
    )
    return replace(
        result,
        diagnosis=" ".join([result.diagnosis + _noiseless(result, data), *fit.notes]),
        settings=fit.variant.as_dict() | fit.model_settings.as_dict(),
        log_evidence=number(fit.known_log_evidence),
        evidence_comparable=fit.evidence_comparable,
        model_source=built.source,
    )


def _smc_evidence(fit: Fit, model: Any) -> Claim:
    from conjugant.models.samplers.smc import log_evidence

    if fit.known_log_evidence is None:
        return NoExactValue("evidence")
    if not fit.evidence_comparable or not model.free_RVs:
        return NoExactValue("evidence", "SMC needs a proper prior to start from.")
    return SmcEvidence(fit.log_evidence, partial(log_evidence, model))


def _noiseless(result: Result, data: Data) -> str:
    """The usual cause, if it applies, of an identity that cannot be resolved."""
    if result.check("identity").status != Status.INCONCLUSIVE:
        return ""
    line = least_squares(equal_noise(data.expanded()), minimum_norm=True)
    if not line.exact or line.rank == data.rows:
        return ""
    return (
        " The targets fit the design exactly, so a noise chosen from them is only rounding: give "
        "its setting."
    )
