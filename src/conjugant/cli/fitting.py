"""The closed form alone. Nothing here loads PyMC, ArviZ or Matplotlib."""

from typing import Annotated, Any

from typer import Option

from conjugant import catalogue
from conjugant.cli import flags as derived
from conjugant.cli import options, terminal
from conjugant.cli.options import DEFAULT_HELP, VARIANT_HELP
from conjugant.cli.terminal import say
from conjugant.core.errors import InputError
from conjugant.core.settings import GaussianProcess

_FITTED_PRIOR = "Settings were chosen from the targets, so this evidence cannot rank models."
_MODE_ONLY = "These weights have no exact mean or interval under this prior; the mode is exact."


@derived.with_flags(settings=True)
def fit(
    file: options.File,
    formula: options.Formula,
    variant: Annotated[
        str | None, Option(metavar="V", help=f"{VARIANT_HELP} {DEFAULT_HELP}")
    ] = None,
    predict: Annotated[
        str | None, Option(metavar="FILE", help="Predict these rows; --table then prints them.")
    ] = None,
    interval: Annotated[
        float, Option(metavar="P", help="The probability of the central intervals.")
    ] = 0.95,
    as_json: options.Json = False,
    export: options.Export = None,
    **flags: Any,
) -> int:
    """Fit a closed form, with no sampling.

    \b
    Examples:
      conjugant fit data.csv "y ~ x + group"
      conjugant fit data.csv "y ~ x" --variant gaussian --prior-precision "[0, 2]"
      conjugant fit data.csv "y ~ x" --predict new.csv --table csv > predictions.csv
    """
    from conjugant.reports import tables, wording

    terminal.check_one_format(as_json, export)
    tables.check_probability(interval)
    if file == predict == "-":
        raise InputError("Standard input can be read once: give --predict a file.")
    data = derived.read(file, formula, flags)
    (chosen,) = derived.variants([variant or derived.default_variant(data)], flags)
    exact = catalogue.fit(chosen, data)
    coefficients = tables.table(exact, interval)
    try:
        predictions = tables.prediction_table(exact, predict, interval) if predict else None
    except InputError as error:
        raise InputError(f"--predict: {error}") from error
    subject = data.subject
    notes = exact.notes + [_MODE_ONLY] * ("mode" in coefficients.columns)
    about = f"{chosen.name}: {wording.subject_sentence(subject)}"
    if export:
        terminal.warn(*[about] * bool(subject.dropped_rows), *notes)
        terminal.print_export(predictions or coefficients, export)
        return 0

    noise, evidence = tables.precision_table(exact, interval), exact.known_log_evidence
    settings = exact.model_settings.as_dict() | exact.variant.as_dict()
    if as_json:
        document = {
            "variant": chosen.name,
            "rows": data.rows,
            "dropped_rows": subject.dropped_rows,
            "formula": formula,
            "settings": settings,
            "interval": interval,
            "coefficients": coefficients.records(),
            "precisions": noise.records(),
            "log_evidence": evidence,
            "evidence_comparable": exact.evidence_comparable,
            "estimated": list(exact.estimated),
            "notes": notes,
        }
        terminal.print_json(
            document | ({"predictions": predictions.records()} if predictions else {})
        )
        return 0

    say(about)
    say(wording.settings_sentence(settings))
    central = f"with central {100 * interval:g}% intervals"
    # A Gaussian process has a latent value for every row, which --table and --json give.
    weights = None if isinstance(chosen, GaussianProcess) else coefficients
    spreads = "Group sd and noise" if data.groups else "Precisions"
    sections = {f"Posterior, {central}": weights, spreads: noise}
    for heading, table in (
        sections | {f"Predictions, noise included, {central}": predictions}
    ).items():
        if table and table.rows:
            say()
            say(f"{heading}:")
            terminal.say_table(table)
    if evidence is not None:
        notes.append(wording.evidence_sentence(evidence, exact.evidence_comparable))
        notes += [_FITTED_PRIOR] * bool(exact.estimated)
    for note in ["", *notes] if notes else []:
        say(note)
    return 0
