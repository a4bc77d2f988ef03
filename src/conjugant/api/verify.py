"""`verify`: read the claims, run the checks that apply, and put the result together."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from conjugant.checks.summary import attribute, complete, explain, withhold
from conjugant.claims.mode import judge_mode, read_mode
from conjugant.claims.posterior import Exact, check_by_integration, check_claim
from conjugant.core.arrays import finite_array
from conjugant.core.draws import Kind, Progress
from conjugant.core.errors import InputError
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Provenance, Sensitivity, Status, Verdict
from conjugant.densities.factors import Density, listed, read_density
from conjugant.io.scripts import definitions
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.results.provenance import call, provenance, settle_seed
from conjugant.results.result import Result, verdict_of

if TYPE_CHECKING:
    from conjugant.claims.runs import Sampled


_CLAIMS = ("claim", "log_evidence", "predictive", "mode")


def verify(
    model: Any,
    claim: Any = None,
    log_evidence: float | None = None,
    mcmc: bool = True,
    seed: int | None = None,
    *,
    predictive: Mapping[str, Any] | None = None,
    mode: Mapping[str, Any] | None = None,
    draws: int | None = None,
    chains: int = 4,
    tune: int | None = None,
    sampler: str | None = None,
    against: Any = None,
    names: Any = None,
    kind: Kind | None = None,
    progress: Progress | None = None,
) -> Result:
    """Check a derivation against a PyMC model, and say what is wrong with it.

    Args:
        claim: a dict from variable names to SciPy distributions, or to functions of other
            variables that return one; or a function of the variables that returns a log density.
            A claim that leaves variables out is their full conditional.
        log_evidence: the claimed log marginal likelihood.
        mcmc: whether to sample the model too. The identity needs no draws.
        seed: reproduces the result. Without one, a seed is drawn and recorded.
        predictive: distributions, given the data, of any of the model's named variables.
        mode: the claimed joint mode, a value for each variable.
        draws, chains, tune: as in PyMC.
        sampler: by default nutpie, or PyMC's own if a variable is discrete, or slice if the
            model forbids its own initial point.
        against: anyone's draws, to be judged in place of sampling.
        names: maps the model's names to the ones in `against`.
        kind: what `against` holds, if not Markov chains.
    """
    if all(given is None for given in (claim, log_evidence, mode)) and not predictive:
        raise InputError("There is nothing to verify: give a claim, a mode or a predictive.")
    if not isinstance(predictive, Mapping | None):
        raise InputError("predictive must be a dict from variable names to distributions.")
    if sampler is not None and not mcmc:
        raise InputError("A sampler is named, but mcmc=False says not to sample.")
    if against is None and (names is not None or kind is not None):
        raise InputError("names and kind describe the draws in against, but none are given.")
    seed = settle_seed(seed)
    say, rng = progress or (lambda _: None), np.random.default_rng(seed)
    # Both densities are evaluated far outside their supports on purpose.
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        user = PyMCModel(model, predictive or ())
        parsed = None if claim is None else read_density(claim, user)
        evidence = None if log_evidence is None else _read_evidence(log_evidence, parsed)
        peak = None if mode is None else read_mode(mode, user)
        runs = None
        if mcmc or predictive or against is not None:
            # ArviZ's statistics take longer to import than the identity takes to check.
            from conjugant.claims.runs import Plan, Runs

            plan = Plan(mcmc, draws, chains, tune, sampler, against, names, kind)
            runs = Runs(user, parsed, predictive or {}, plan, say, rng)

        say("checking the identity")
        exact = Exact()
        if parsed:
            exact = check_claim(user, parsed, evidence, runs.test_points() if runs else [], rng)
        elif evidence is not None:
            exact = check_by_integration(user, evidence, [], None, rng)
        if peak:
            say("checking the mode")
            check, faults = judge_mode(user, peak, rng)
            exact = replace(exact, checks=[*exact.checks, check], findings=exact.findings + faults)
        sampled = runs.judge(exact) if runs else None

    command = call(
        "verify",
        "model",
        *["claim"] * (parsed is not None),
        log_evidence=evidence,
        predictive=predictive,
        mode=mode,
        mcmc=mcmc,
        seed=seed,
        draws=draws,
        chains=chains if chains != 4 else None,
        tune=tune,
        sampler=sampler,
        against=against,
        names=names,
        kind=kind,
    )
    return _result(user, parsed, exact, sampled, bool(predictive), provenance(seed, command))


def verify_file(path: str | PathLike[str], **options: Any) -> Result:
    """Run the file, as Python would, and verify what it defines. `options` are those of `verify`.

    The file defines `model` and any of `claim`, `log_evidence`, `predictive` and `mode`. What it
    prints goes to standard error.
    """
    with definitions(path) as defined:
        claims = {name: defined[name] for name in _CLAIMS if name in defined}
        if not claims:
            raise InputError(f"{Path(path).name} does not define `claim`.")
        result = verify(defined["model"], **claims, **options)
    return replace(result, variant=defined["model"].name or Path(path).stem)


def _read_evidence(log_evidence: Any, claim: Density | None) -> float:
    value = finite_array(log_evidence, "log_evidence")
    if value.size != 1:
        raise InputError(f"log_evidence must be one number, not of shape {value.shape}.")
    if claim and claim.given:
        missing = listed(claim.given)
        raise InputError(f"A log evidence needs the joint posterior, but {missing} is left out.")
    return float(value.item())


def _result(
    model: PyMCModel,
    claim: Density | None,
    exact: Exact,
    sampled: "Sampled | None",
    predicts: bool,
    origin: Provenance,
) -> Result:
    done = sampled.assessment if sampled else None
    from_draws = sampled.checks if sampled else []
    if exact.identity and exact.checks[0].status == Status.INCONCLUSIVE:
        from_draws = withhold(from_draws, "The identity is in doubt.")
    plain = claim is not None and not claim.drawable
    unclaimed = "No posterior was claimed."
    reasons = {
        "identity": unclaimed,
        "mode": "No mode was claimed.",
        "posterior": unclaimed
        if claim is None
        else "A log-density function has no CDF to judge draws by."
        if plain
        else "Nothing was sampled.",
        "predictive": "Not reached." if predicts else "No predictive was claimed.",
        "leave-one-out": "A claim gives no leave-one-out densities.",
    }
    checks = complete([*exact.checks, *from_draws], reasons)
    findings = exact.findings or (done.findings if done else [])
    diagnosis = explain(checks, findings)
    if claim and verdict_of(checks) == Verdict.AGREE:
        diagnosis = f"{_what_holds(claim, exact)} {diagnosis}"
    if predicts and sampled and verdict_of(checks) == Verdict.AGREE:
        diagnosis = f"{diagnosis} {sampled.resolution}".rstrip()
    identity = exact.identity
    return Result(
        kind="verification",
        variant=model.name,
        checks=checks,
        diagnosis=diagnosis,
        provenance=origin,
        findings=attribute(checks, findings),
        sensitivity=replace(
            done.sensitivity if done else Sensitivity(),
            identity=identity.smallest_error if identity else None,
        ),
        log_evidence=exact.log_evidence,
        evidence_comparable=model.proper,
        rows=tuple(done.rows) if done else (),
        sampling=done.sampling if done else None,
        exhibits=replace(
            sampled.exhibits if sampled else PlotData(),
            residuals=identity.residuals if identity else None,
            slices=exact.slices,
        ),
        model_source=model.source,
        draws=sampled.tree if sampled else None,
    )


def _what_holds(claim: Density, exact: Exact) -> str:
    what = f"the posterior of {listed(claim.names)}"
    if claim.given:
        what = f"the full conditional of {listed(claim.names)} given {listed(claim.given)}"
    if exact.normalised:
        return f"The claim is {what}."
    return f"The claim is {what} up to a constant: its own normaliser is not checked."
