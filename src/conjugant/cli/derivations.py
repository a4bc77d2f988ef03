"""The commands that also take a model of the user's own."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import conjugant as cj
from conjugant.cli import flags as derived
from conjugant.cli import options
from conjugant.cli.running import executor_at, given, run, source_of_draws
from conjugant.core.errors import InputError
from conjugant.core.settings import NormalGamma
from conjugant.models import samplers

if TYPE_CHECKING:
    from conjugant.core.draws import Progress
    from conjugant.results.result import Result


def verify(
    context: Context,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE.py",
            help="Defines `model` and, unless draws are judged, `claim`. It is run as your code.",
        ),
    ],
    mcmc: Annotated[bool, Option(help="Also check the claim against draws.")] = True,
    sampler: options.Sampler = None,
    against: options.Against = None,
    names: options.Names = None,
    kind: options.DrawsKind = None,
    out: options.Out = None,
    seed: options.Seed = None,
    draws: options.Draws = None,
    chains: options.Chains = None,
    tune: options.Tune = None,
    as_json: options.Json = False,
    export: options.Export = None,
) -> int:
    """Check a derivation of your own against a PyMC model.

    \b
    Examples:
      conjugant verify my_derivation.py
      conjugant verify my_derivation.py --no-mcmc --out out
      conjugant verify my_derivation.py --against my_gibbs_sampler.nc
      conjugant verify my_model.py --against draws.csv
    """
    sampling = {"sampler": sampler, "draws": draws, "chains": chains, "tune": tune}
    keywords = source_of_draws(sampling, against, names, kind)
    _check_sampler(sampler, mcmc)

    def work(progress: Progress) -> Result:
        from conjugant.api.verify import verify_file

        return verify_file(file, mcmc=mcmc, seed=seed, progress=progress, **keywords)

    return run(context, work, out, as_json, export)


@derived.with_flags(settings=True)
def calibrate(
    context: Context,
    file: Annotated[
        str | None,
        Argument(metavar="FILE", help="Data, with a formula; or a .py file that defines `model`."),
    ] = None,
    formula: options.OptionalFormula = None,
    variant: Annotated[
        str | None,
        Option(metavar="V", help=f"One with a proper prior; by default {NormalGamma.name}."),
    ] = None,
    sampler: options.Sampler = None,
    mcmc: Annotated[bool, Option(help="Calibrate the sampler as well as the closed form.")] = True,
    simulations: Annotated[int | None, Option(metavar="N", help="Data sets to simulate.")] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="PATH", help="Keep finished simulations here, and resume.")
    ] = None,
    out: options.Out = None,
    seed: options.Seed = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    **flags: Any,
) -> int:
    """Run simulation-based calibration of a variant, or of your own model.

    \b
    Examples:
      conjugant calibrate --variant gaussian --out out
      conjugant calibrate data.csv "y ~ x" --simulations 2000 --seed 1 --checkpoint progress
      conjugant calibrate my_model.py --sampler metropolis
    """
    _check_sampler(sampler, mcmc)
    script = file if file and file.endswith(".py") else None
    if script and (formula or variant or derived.any_given(flags)):
        raise InputError(f"{script} holds its own model: it takes no formula, variant or setting.")
    (chosen,) = derived.variants([variant or NormalGamma.name], flags)
    data = None if script else derived.read_if_named(file, formula, flags)
    keywords = given(simulations=simulations, seed=seed, checkpoint=checkpoint, sampler=sampler)

    def work(progress: Progress) -> Result:
        with executor_at(scheduler) as executor:
            keywords.update(mcmc=mcmc, executor=executor, progress=progress)
            if not script:
                return cj.calibrate(chosen, data, **keywords)
            from conjugant.io.scripts import definitions

            with definitions(script, "model") as defined:
                result = cj.calibrate(defined["model"], claim=defined.get("claim"), **keywords)
                return replace(result, variant=defined["model"].name or Path(script).stem)

    return run(context, work, out, as_json, None)


def _check_sampler(name: str | None, mcmc: bool) -> None:
    if name is None:
        return
    samplers.check_name(name)
    if not mcmc:
        raise InputError("--no-mcmc leaves nothing for --sampler to do: give one of them.")
