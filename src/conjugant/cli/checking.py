"""The commands that compare built-in variants with PyMC."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.cli import flags as derived
from conjugant.cli import options
from conjugant.cli.options import DEFAULT_HELP, SAMPLER_HELP, VARIANT_HELP
from conjugant.cli.running import executor_at, given, run, source_of_draws
from conjugant.models import samplers

if TYPE_CHECKING:
    from conjugant.core.draws import Progress
    from conjugant.results.result import Result, ResultSet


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
        with executor_at(scheduler) as executor:
            return cj.run_suite(
                seed=seed, executor=executor, progress=progress, **given(draws=draws)
            )

    return run(context, work, out, as_json, export, VARIANTS)


@derived.with_flags(settings=True)
def compare(
    context: Context,
    file: options.File,
    formula: options.Formula,
    variant: Annotated[
        list[str] | None, Option(metavar="V", help=f"{VARIANT_HELP} {DEFAULT_HELP} Repeatable.")
    ] = None,
    sampler: Annotated[
        list[str] | None, Option(metavar="S", help=f"{SAMPLER_HELP} Repeat it to rank several.")
    ] = None,
    against: options.Against = None,
    names: options.Names = None,
    kind: options.DrawsKind = None,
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
    sampling = {"sampler": sampler, "draws": draws, "chains": chains, "tune": tune}
    keywords = source_of_draws(sampling, against, names, kind)
    keywords.pop("sampler", None)
    keywords |= given(seed=seed, smc_evidence=smc_evidence or None)
    data = derived.read(file, formula, flags)
    variants = derived.variants(variant or [derived.default_variant(data)], flags)
    several = len(variants) > 1 or len(chosen) > 1

    def work(progress: Progress) -> Result | ResultSet:
        if not (several or scheduler):
            one = chosen[0] if chosen else None
            return cj.compare(variants[0], data, sampler=one, progress=progress, **keywords)
        with executor_at(scheduler) as executor:
            return cj.compare_many(
                variants,
                data,
                executor=executor,
                progress=progress,
                **given(samplers=chosen or None),
                **keywords,
            )

    endings = [f"-{name}" for name in chosen] if len(chosen) > 1 else [""]
    labels = [v.name + ending for v in variants for ending in endings if several]
    return run(context, work, out, as_json, export, labels)
