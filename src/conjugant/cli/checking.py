"""The commands that end in a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.cli import flags as derived
from conjugant.cli import options, terminal
from conjugant.cli.options import DEFAULT_HELP, VARIANT_HELP
from conjugant.errors import InputError
from conjugant.models import samplers

if TYPE_CHECKING:
    from conjugant.draws import Progress
    from conjugant.result import Result, ResultSet

_SAMPLER_HELP = f"One of {', '.join(samplers.NAMES)}."


def suite(
    context: Context,
    out: options.Out = Path("out"),
    seed: options.Seed = None,
    draws: options.Draws = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    export: options.Export = None,
) -> int:
    """Compare every variant with PyMC, on bundled data.

    \b
    Examples:
      conjugant suite
      conjugant suite --out suite --seed 1 --json
    """

    def work(progress: Progress) -> ResultSet:
        with _executor(scheduler) as executor:
            return cj.run_suite(
                seed=seed, executor=executor, progress=progress, **_set(draws=draws)
            )

    return _run(context, work, out, as_json, export, VARIANTS)


@derived.with_flags(settings=True)
def compare(
    context: Context,
    file: options.File,
    formula: options.Formula,
    variant: Annotated[
        list[str] | None, Option(metavar="V", help=f"{VARIANT_HELP} {DEFAULT_HELP} Repeatable.")
    ] = None,
    sampler: Annotated[
        list[str] | None, Option(metavar="S", help=f"{_SAMPLER_HELP} Repeat it to rank several.")
    ] = None,
    against: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Judge these draws: netCDF, or CmdStan CSV (once a chain)."),
    ] = None,
    names: Annotated[
        list[str] | None,
        Option(metavar="OURS=THEIRS", help="Map their names, as in w=alpha,beta. Repeatable."),
    ] = None,
    kind: Annotated[
        str | None, Option(metavar="chains|independent|particles", help="What their draws are.")
    ] = None,
    smc_evidence: Annotated[
        bool, Option("--smc-evidence", help="Also check the evidence against PyMC's SMC.")
    ] = False,
    out: options.Out = None,
    seed: options.Seed = None,
    draws: options.Draws = None,
    chains: options.Chains = None,
    tune: options.Tune = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    export: options.Export = None,
    **flags: Any,
) -> int:
    """Compare a closed form with PyMC, on your data.

    \b
    Examples:
      conjugant compare data.csv "y ~ x" --out out
      conjugant compare data.csv "y ~ x" --variant gaussian --noise-precision 25 --seed 1
      conjugant compare data.csv "y ~ x" --sampler nutpie --sampler advi --out samplers
      conjugant compare data.csv "y ~ x" --against fit.nc --names w=alpha,beta
    """
    chosen = list(dict.fromkeys(sampler or ()))
    for name in chosen:
        samplers.check_name(name)
    run = _set(draws=draws, chains=chains, tune=tune)
    if against and (unused := [*_set(sampler=sampler), *run]):
        raise InputError(f"--against brings its own draws, so --{unused[0]} does not apply.")
    if not against and (names or kind):
        raise InputError("--names and --kind describe the draws of --against, which is not given.")
    if against:
        run = _set(against=against if len(against) > 1 else against[0], names=names, kind=kind)
    run |= _set(seed=seed, smc_evidence=smc_evidence or None)
    data = derived.read(file, formula, flags)
    variants = derived.variants(variant or [derived.default_variant(data)], flags)
    several = len(variants) > 1 or len(chosen) > 1

    def work(progress: Progress) -> Result | ResultSet:
        if not (several or scheduler):
            one = chosen[0] if chosen else None
            return cj.compare(variants[0], data, sampler=one, progress=progress, **run)
        with _executor(scheduler) as executor:
            results = cj.compare_many(
                variants,
                data,
                executor=executor,
                progress=progress,
                **_set(samplers=chosen or None),
                **run,
            )
        if not results.results and all(failure.bad_input for failure in results.failures):
            raise InputError(results.failures[0].message)
        return results

    endings = [f"-{name}" for name in chosen] if len(chosen) > 1 else [""]
    labels = [v.name + ending for v in variants for ending in endings if several]
    return _run(context, work, out, as_json, export, labels)


def verify(
    context: Context,
    file: Annotated[
        Path,
        Argument(metavar="FILE.py", help="Defines `model` and `claim`. It is run as your code."),
    ],
    mcmc: Annotated[bool, Option(help="Also check the claim against draws.")] = True,
    out: options.Out = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
    export: options.Export = None,
) -> int:
    """Check a derivation of your own against a PyMC model.

    \b
    Examples:
      conjugant verify my_derivation.py
      conjugant verify my_derivation.py --no-mcmc --out out
    """

    def work(progress: Progress) -> Result:
        from conjugant.verification import verify_file

        return verify_file(file, mcmc=mcmc, seed=seed, progress=progress)

    return _run(context, work, out, as_json, export)


@derived.with_flags(settings=True)
def calibrate(
    context: Context,
    file: options.OptionalFile = None,
    formula: options.OptionalFormula = None,
    variant: Annotated[
        str, Option(metavar="V", help="A variant with a proper prior.")
    ] = "normal-gamma",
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
    """Run simulation-based calibration, on a bundled design or yours.

    \b
    Examples:
      conjugant calibrate --variant gaussian --out out
      conjugant calibrate data.csv "y ~ x" --simulations 2000 --seed 1 --checkpoint progress
    """
    (chosen,) = derived.variants([variant], flags)
    data = derived.read_if_named(file, formula, flags)

    def work(progress: Progress) -> Result:
        run = _set(simulations=simulations, seed=seed, checkpoint=checkpoint)
        with _executor(scheduler) as executor:
            return cj.calibrate(chosen, data, executor=executor, progress=progress, **run)

    return _run(context, work, out, as_json, None)


def _run(
    context: Context,
    work: Callable[[Progress], Result | ResultSet],
    out: Path | None,
    as_json: bool,
    export: options.TableFormat | None,
    labels: Iterable[str] = (),
) -> int:
    from conjugant import storage
    from conjugant.cli import outcome

    terminal.check_one_format(as_json, export)
    if out:
        storage.check_destination(out, labels)
    whole = None
    try:
        with terminal.working() as progress:
            whole = outcome.with_replay(work(progress), context.obj)
            page = storage.save(whole, out, progress) if out else None
    except (InputError, OSError):
        if whole is not None:  # The verdict outlives a full disk.
            outcome.present(whole, None, as_json, export)
        raise
    return outcome.present(whole, page, as_json, export)


def _set(**options: Any) -> dict[str, Any]:
    """The options that were given, so that the library's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def _executor(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    from conjugant.cluster import dask_executor

    return dask_executor(address)
