"""A built-in variant's closed form against its PyMC model."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from conjugant import catalogue
from conjugant.analytic.tools import least_squares
from conjugant.checks.draws.assessment import Assessment, Observation
from conjugant.checks.draws.sequential import Rerun, assess
from conjugant.checks.summary import attribute, complete, explain, withhold
from conjugant.comparison.empirical_bayes import EmpiricalBayesPairing
from conjugant.comparison.exhibits import gather_exhibits
from conjugant.comparison.gaussian_process import GaussianProcessPairing, LatentRowsPairing
from conjugant.comparison.lasso import LassoPairing
from conjugant.comparison.pairing import ExactChecks, Pairing
from conjugant.comparison.sources import Source, foreign
from conjugant.core import settings
from conjugant.core.data import Data
from conjugant.core.draws import Kind, Progress
from conjugant.core.errors import InputError
from conjugant.core.records import CHECKS, Check, Finding, Status, number
from conjugant.core.settings import Variant
from conjugant.models.source import source_of
from conjugant.results.provenance import call, provenance, settle_seed, spelled
from conjugant.results.result import Result

_PAIRINGS: dict[type[Variant], type[Pairing]] = {
    settings.GaussianProcess: GaussianProcessPairing,
    settings.EmpiricalBayes: EmpiricalBayesPairing,
    settings.Lasso: LassoPairing,
}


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
    """Run the five checks on one variant, and give a verdict.

    Args:
        seed: reproduces the result. Without one, a seed is drawn and recorded.
        draws, chains, tune: as in PyMC. By default there are enough draws to catch a mean that is
            off by 0.05 sd, or an sd that is off by 5%.
        sampler: runs the literal model with this sampler, in place of the fast form.
        against: anyone's draws of "w" (and "noise_precision"), or of a Gaussian process's "f" at
            the rows, in place of sampling.
        names: maps those names to the ones in `against`.
        kind: what `against` holds, if not Markov chains.
        smc_evidence: also checks the log evidence by PyMC's SMC, which is slow.
    """
    say = progress or (lambda _: None)
    seed = settle_seed(seed)
    source = Source(draws=draws, chains=chains, tune=tune, sampler=sampler)
    if against is not None and sampler is not None:
        raise InputError("Give either a sampler or draws to compare against, not both.")
    fast = against is None and sampler is None
    pairing = pair_up(variant, data, fast)
    source.check(pairing.size)
    given = None if against is None else foreign(pairing, against, names, kind)
    rng = np.random.default_rng(seed)

    def observe(request: Rerun) -> Observation:
        say(f"{variant.name}: sampling" + (" again, for longer" if request.length > 1 else ""))
        run = given or source.draw(pairing, request, int(rng.integers(2**31)))
        say(f"{variant.name}: checking the draws")
        return pairing.observe(run, rng)

    say(f"{variant.name}: checking the identity and the mode")
    exact = pairing.exact_checks(rng)
    assessment = assess(observe, repeatable=given is None, extend=fast and draws is None)
    checks, findings = _merge(exact, assessment, fast)
    if smc_evidence:
        from conjugant.comparison.evidence import check_smc_evidence

        say(f"{variant.name}: estimating the evidence by SMC")
        checks += (check_smc_evidence(pairing, int(rng.integers(2**31))),)

    options = asdict(source) | {"against": against, "names": names, "kind": kind}
    command = call(
        "compare",
        spelled(variant),
        "data",
        seed=seed,
        **options,
        smc_evidence=smc_evidence or None,
    )
    fit = pairing.fit
    return Result(
        kind="comparison",
        variant=variant.name,
        checks=checks,
        diagnosis=explain(checks, findings) + _noiseless(exact, data),
        findings=attribute(checks, findings),
        provenance=provenance(seed, command),
        sensitivity=replace(assessment.sensitivity, identity=exact.identity.smallest_error),
        settings=fit.variant.as_dict() | fit.model_settings.as_dict(),
        subject=data.subject,
        log_evidence=number(fit.known_log_evidence),
        evidence_comparable=fit.evidence_comparable,
        rows=tuple(assessment.rows),
        sampling=assessment.sampling,
        exhibits=gather_exhibits(pairing, exact.identity, assessment, rng),
        model_source=source_of(pairing.side.model),
        draws=assessment.run.observation.draws.to_datatree(pairing.dims, pairing.coords),
    )


def pair_up(variant: Variant, data: Data, fast: bool = True) -> Pairing:
    """Both sides of a variant, on these data. `fast` says that the draws are the fast form's."""
    pairing = _PAIRINGS.get(type(variant), Pairing)
    if pairing is GaussianProcessPairing and not fast:
        pairing = LatentRowsPairing
    if isinstance(data, Data):
        pairing.check_size(data)
        if not data.rows:
            raise InputError("A comparison needs at least one row.")
    fit = catalogue.fit(variant, data)
    if fit.exact_fit:
        raise InputError(
            f"The targets fit the design exactly, so the {variant.name} posterior is improper: "
            "use a variant with a known noise or a proper prior on it."
        )
    return pairing(fit, data)


def _merge(
    exact: ExactChecks, assessment: Assessment, fast: bool
) -> tuple[tuple[Check, ...], list[Finding]]:
    sampled = assessment.checks
    if fast and exact.fast_form.status != Status.PASS:
        sampled = withhold(sampled, "The sampled form is in doubt.")
    sampled = [_with_faults(check, exact.faults.get(check.name, ())) for check in sampled]
    rest = [*exact.others, *sampled]
    if exact.identity.check.status == Status.INCONCLUSIVE:
        rest = withhold(rest, "Rounding may be the cause.")
    absent = "This variant has no exact value for it on these data."
    if not all(np.isfinite(group.values).all() for group in assessment.run.observation.posterior):
        absent = "The draws could not be put through the model."
    checks = complete(
        [exact.identity.check, *rest, *[exact.fast_form] * fast], dict.fromkeys(CHECKS, absent)
    )
    faults = [fault for found in exact.faults.values() for fault in found]
    return checks, faults or assessment.findings


def _noiseless(exact: ExactChecks, data: Data) -> str:
    """The usual cause, if it applies, of an identity that cannot be resolved."""
    if exact.identity.check.status != Status.INCONCLUSIVE:
        return ""
    line = least_squares(data, minimum_norm=True)
    if not line.exact or line.rank == data.rows:
        return ""
    return (
        " The targets fit the design exactly, so a noise chosen from them is only rounding: give "
        "its setting."
    )


def _with_faults(check: Check, faults: Iterable[Finding]) -> Check:
    text = " ".join(fault.text for fault in faults)
    return replace(check, status=Status.FAIL, summary=text) if text else check
