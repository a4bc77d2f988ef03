"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from conjugant.catalogue import VARIANTS
from conjugant.models import samplers


class TableFormat(StrEnum):
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"


VARIANT_HELP = f"One of {', '.join(VARIANTS)}; or FILE.py:Class for your own."
SAMPLER_HELP = f"One of {', '.join(samplers.NAMES)}."
DEFAULT_HELP = "By default reference, or multi-output for several targets."
_FILE = Argument(metavar="FILE", help="CSV, TSV, xlsx, Parquet or Stata; - reads standard input.")
_FORMULA = Argument(metavar="FORMULA", help='Such as "y ~ log(x) + group". It is run as your code.')

File = Annotated[str, _FILE]
Formula = Annotated[str, _FORMULA]
OptionalFile = Annotated[str | None, _FILE]
OptionalFormula = Annotated[str | None, _FORMULA]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the report into this folder.")]
Seed = Annotated[int | None, Option(metavar="N", help="Without one, a seed is drawn and recorded.")]
Draws = Annotated[int | None, Option(metavar="N", help="Draws in each chain.")]
Chains = Annotated[int | None, Option(metavar="N", help="How many chains.")]
Tune = Annotated[int | None, Option(metavar="N", help="Tuning steps in each chain.")]
Sampler = Annotated[str | None, Option(metavar="S", help=SAMPLER_HELP)]
Against = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Judge these draws: netCDF, or CSV (once a chain)."),
]
Names = Annotated[
    list[str] | None,
    Option(metavar="OURS=THEIRS", help="Map their names, as in w=alpha,beta. Repeatable."),
]
DrawsKind = Annotated[
    str | None, Option(metavar="chains|independent|particles", help="What their draws are.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Export = Annotated[TableFormat | None, Option("--table", help="Print the table and nothing else.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Share the work through this Dask scheduler.")
]
