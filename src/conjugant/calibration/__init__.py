"""Simulation-based calibration, of a closed form and of a sampler."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from conjugant import catalogue
from conjugant.calibration.checkpoint import open_checkpoint
from conjugant.calibration.judgement import Side, check_fits
from conjugant.calibration.ranks import Outcome
from conjugant.calibration.running import run_batches, try_out
from conjugant.calibration.studies import (
    CLOSED_FORM,
    SAMPLER,
    OwnVariantStudy,
    SamplerChoice,
    Study,
    VariantStudy,
)
from conjugant.checks.summary import explain
from conjugant.core import limits
from conjugant.core.data import Data
from conjugant.core.draws import Progress
from conjugant.core.errors import InputError
from conjugant.core.plot_data import entries_of
from conjugant.core.records import Check, Sensitivity, Status
from conjugant.core.settings import Variant
from conjugant.results.provenance import call, provenance, settle_seed, spelled
from conjugant.results.result import Result

__all__ = ["calibrate"]


def calibrate(
    variant_or_model: Any,
    data: Data | None = None,
    *,
    claim: Callable[..., Any] | None = None,
    sampler: SamplerChoice = None,
    mcmc: bool = True,
    simulations: int = 1000,
    seed: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Simulate parameters and data from the model, and test where the truth ranks in each fit.

    Args:
        variant_or_model: a variant with a proper prior, or your own PyMC model.
        data: for a variant, the design, and the scale for settings that were left out.
        claim: for your model, a function from simulated observations to a claim, as in `verify`.
            One observed variable is passed by position, and several by name.
        sampler: a sampler's name, or your own `sampler(rng, draws, observations)`, which returns
            chains of about `draws` draws in any form that `against=` takes.
        mcmc: False tests the closed form alone.
        executor: any `concurrent.futures` executor. It does not change the result.
        checkpoint: a file that keeps finished simulations, to resume or extend the run.
    """
    if not isinstance(simulations, int | np.integer) or simulations < 1:
        raise InputError(f"simulations must be a whole number, 1 or more, not {simulations!r}.")
    limits.SIMULATIONS.enforce(simulations)
    say = progress or (lambda _: None)
    study = _study(variant_or_model, data, claim, sampler, mcmc)
    if not study.sides:
        raise InputError(f"There is nothing to calibrate. {' '.join(study.absent.values())}")

    with nullcontext() if checkpoint is None else open_checkpoint(Path(checkpoint)) as kept:
        seed = settle_seed(kept.seed if kept and seed is None else seed)
        say(f"{study.name}: compiling")
        labels = _labels(study)
        limits.RANKS.enforce(simulations * len(labels))
        job = try_out(study)
        earlier = kept.begin(job, seed, study.sides, len(labels)) if kept else []
        done = {outcome.index: outcome for outcome in earlier if 0 <= outcome.index < simulations}
        wanted = [index for index in range(simulations) if index not in done]
        with closing(run_batches(study, seed, wanted, executor)) as batches:
            for batch in batches:
                if kept:
                    kept.add(batch)
                done.update((outcome.index, outcome) for outcome in batch)
                say(f"{study.name}: {len(done):,} of {simulations:,} simulations")

    command = call(
        "calibrate",
        spelled(variant_or_model) if isinstance(study, VariantStudy | OwnVariantStudy) else "model",
        *["data"] * (data is not None),
        claim=claim,
        sampler=sampler,
        mcmc=None if mcmc else False,
        simulations=simulations,
        seed=seed,
    )
    return _result(study, labels, [done[index] for index in range(simulations)], seed, command)


def _study(given: Any, data: Data | None, claim: Any, sampler: SamplerChoice, mcmc: bool) -> Study:
    if isinstance(given, Variant):
        if claim is not None:
            raise InputError("A claim goes with a model: use conjugant.pymc_model(variant, data).")
        kind = VariantStudy if type(given) in catalogue.FILES else OwnVariantStudy
        return kind(given, data, sampler, mcmc)
    if not isinstance(given, pm.Model):
        raise InputError("Calibrate a variant, such as conjugant.NormalGamma(), or a PyMC model.")
    if data is not None:
        raise InputError("A PyMC model holds its own data: leave out the second argument.")
    return Study(given, claim, sampler, mcmc)


def _labels(study: Study) -> list[str]:
    model, labels = study.model, []
    for name, value in study.simulator.simulate(0)[0].items():
        dims = model.named_vars_to_dims.get(name) or [None] * value.ndim
        axes = [model.coords.get(d) or range(n) for d, n in zip(dims, value.shape, strict=True)]
        labels += [entry.label for entry in entries_of(name, *axes)]
    return [*labels, *study.simulator.densities]


def _result(
    study: Study, labels: list[str], outcomes: Sequence[Outcome], seed: int, command: str
) -> Result:
    sides = [Side.of(name, labels, outcomes) for name in study.sides]
    judged = {side.name: side.judge(len(sides)) for side in sides}
    fits, failed_fits = check_fits(outcomes)
    checks = [
        judged[name][0]
        if name in judged
        else Check(name, Status.NOT_APPLICABLE, study.absent[name])
        for name in (CLOSED_FORM, SAMPLER)
    ]
    checks.append(fits)
    findings = tuple(finding for _, found in judged.values() for finding in found)

    def bluntest(figure: str) -> float | None:
        sizes: list[Any] = [check.figures.get(figure) for check, _ in judged.values()]
        return None if None in sizes else max(sizes)

    settings: dict[str, Any] = {"simulations": len(outcomes)}
    if SAMPLER in judged:
        settings["sampler"] = study.sampler_name
    if failed_fits:
        settings["failed_fits"] = failed_fits
    fitted = None
    if isinstance(study, VariantStudy | OwnVariantStudy):
        settings, fitted = study.variant.as_dict() | settings, study.given.subject
    return Result(
        kind="calibration",
        variant=study.name,
        checks=tuple(checks),
        diagnosis=" ".join(finding.text for finding in findings) or explain(checks),
        findings=findings,
        provenance=provenance(seed, command),
        sensitivity=Sensitivity(mean=bluntest("mean"), sd=bluntest("sd")),
        settings=settings,
        subject=fitted,
        model_source=study.source,
        claim_source=study.claim_source,
        draws=_ranks_tree(sides),
    )


def _ranks_tree(sides: Sequence[Side]) -> Any:
    """As `arviz.plot_ecdf_pit` takes them: each simulation is a draw."""
    ranks = {side.name: (("chain", "draw", "quantity"), side.ranks[None]) for side in sides}
    coords = {"chain": [0], "draw": range(len(sides[0].ranks)), "quantity": list(sides[0].labels)}
    return xr.DataTree.from_dict({"prior_sbc": xr.Dataset(ranks, coords)})
