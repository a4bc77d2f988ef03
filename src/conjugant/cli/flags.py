"""Flags that come from the dataclasses of settings and of reading options."""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand

from conjugant import catalogue, kernels
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Mixed, MultiOutput, Reference, Variant
from conjugant.core.validation import BY_NAME
from conjugant.io import reading
from conjugant.io.scripts import definitions

type Flags = Mapping[str, Any]

_HELP = {
    "prior_mean": "The weights' prior mean; by name as 'x=1, z=2'.",
    "prior_precision": "The weights' prior precision; zero is flat.",
    "noise_precision": "One over the noise variance.",
    "flat_intercept": "Leave the intercept unpenalised; the default unless the prior is given.",
    "shape": "Of the noise precision's Gamma prior.",
    "rate": "Of the noise precision's Gamma prior.",
    "flat_on": "Where the noise prior is flat.",
    "g": "Zellner's g.",
    "hyper_g": "The a of a hyper-g prior, in place of one g; 3 is usual.",
    "prior_inclusion": "Each term's prior probability of being in the model.",
    "dof": "Of the inverse Wishart prior.",
    "scale": "Of the inverse Wishart prior.",
    "standardise": "Scale the columns to unit spread; the default.",
    "column_scale": "Multiplies each weight in the isotropic prior; zero is flat.",
    "hyper_shape": "Of the weight precision's Gamma prior.",
    "hyper_rate": "Of the weight precision's Gamma prior.",
    "prior_rate": "One over the Laplace scale.",
    "variances": "Of group terms: at their REML values, or one integrated out.",
    "group_scale": "The sd of each column of the group terms, or their Cholesky factor.",
    "correlation": "Of neighbouring rows' errors; integrated out if left out.",
    "kernel": "The covariance function, or a formula such as 'matern + periodic(period=12)'.",
    "period": "The kernel's, for all columns or for each.",
    "alpha": "The rational quadratic kernel's shape.",
    "lengthscale": "The kernel's, for all columns or for each.",
    "variance": "The kernel's.",
    "smoothness": "0.5, 1.5 or 2.5.",
    "offset": "The kernel's constant term.",
    "drop_missing": "Leave out rows that lack a value the formula uses.",
    "missing": "A code for a missing value, such as -999; repeatable. '' says there is no other.",
    "keep_sums": "Fit every row, even one that adds up others.",
    "decimal": "The decimal mark.",
    "date_order": "For dates such as 03/04/2020.",
    "separator": "The character between cells, or 'tab'.",
    "encoding": "Of a text file, such as cp1252.",
    "header_row": "The row that holds the column names, from 1.",
    "row_weights": "A column, or such as '1 / se**2': multiplies each row's noise precision.",
    "sheet": "The name of a workbook's sheet.",
}


def _types(*classes: Any) -> dict[str, Any]:
    """The fields that can be typed on a command line, which leaves out functions."""
    every = {field.name: field.type for cls in classes for field in fields(cls)}
    return {name: kind for name, kind in every.items() if "Callable" not in str(kind)}


_SETTINGS = _types(*catalogue.VARIANTS.values(), *kernels.KERNELS.values())
_READING = _types(reading.ReadOptions)


class OneValueEach(TyperCommand):
    """A command that refuses a repeated option, where Typer would keep only its last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        used: list[Any] = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option, count in Counter(used).items():
            if count > 1 and not (
                option.multiple or (option.is_flag and not option.secondary_opts)
            ):
                ctx.fail(f"{option.opts[0]} was given {count} times, and takes one value here.")
        return super().parse_args(ctx, args)


def with_flags[F: Callable[..., int]](*, settings: bool) -> Callable[[F], F]:
    """Show Typer the reading flags, and perhaps the settings, in place of a command's `**flags`."""
    extra = [_parameter(*item) for item in ((_SETTINGS if settings else {}) | _READING).items()]

    def extend(command: F) -> F:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        command.__dict__["__signature__"] = signature.replace(parameters=[*own, *extra])
        return command

    return extend


def read(file: str, formula: str, flags: Flags) -> Data:
    return reading.read(file, formula, context={}, **_given(flags, _READING))


def read_if_named(file: str | None, formula: str | None, flags: Flags) -> Data | None:
    if file is not None and formula is not None:
        return read(file, formula, flags)
    if file is not None:
        raise InputError('A file needs a formula after it, such as "y ~ x".')
    if given := _given(flags, _READING):
        raise InputError(f"{_flag(min(given))} needs a file to read.")
    return None


def any_given(flags: Flags) -> bool:
    return bool(_given(flags, _SETTINGS | _READING))


def default_variant(data: Data) -> str:
    if data.groups:
        return Mixed.name
    return MultiOutput.name if data.outputs > 1 else Reference.name


def variants(names: Sequence[str], flags: Flags) -> list[Variant]:
    """Each named variant, with the settings that it takes. Every setting must find a taker."""
    given = {name: _parse(name, value) for name, value in _given(flags, _SETTINGS).items()}
    chosen, taken = [], set[str]()
    for name in dict.fromkeys(names):
        variant = (
            _own_variant(name) if ".py:" in name else _look_up("variant", name, catalogue.VARIANTS)
        )
        own = _given(given, _types(variant))
        if "kernel" in _types(variant):
            inner = set[str]()
            kernel = _kernel(own.get("kernel", next(iter(kernels.KERNELS))), given, inner)
            taken.update(inner)
            if inner or "kernel" in own:
                own["kernel"] = kernel
        taken.update(own)
        chosen.append(variant(**own))
    if stray := sorted(given.keys() - taken):
        raise InputError(
            f"{_flag(stray[0])} is not a setting of {' or '.join(dict.fromkeys(names))}: "
            f"it goes with {_takers(stray[0])}."
        )
    return chosen


def _kernel(text: str, given: Flags, taken: set[str]) -> Any:
    """The kernel that a formula names. A flag fills in each part that lacks it, and is `taken`."""

    def build(node: ast.expr) -> Any:
        match node:
            case ast.BinOp(left, ast.Add() | ast.Mult() as operator, right):
                kind = kernels.Sum if isinstance(operator, ast.Add) else kernels.Product
                return kind(left=build(left), right=build(right))
            case ast.Name(name) | ast.Call(ast.Name(name), []):
                kernel = _look_up("kernel", name.replace("_", "-"), kernels.KERNELS)
                own = {k.arg: ast.literal_eval(k.value) for k in getattr(node, "keywords", ())}
                if stray := own.keys() - _types(kernel).keys():
                    raise InputError(f"The {kernel.name} kernel has no setting {stray.pop()!r}.")
                flags = {k: v for k, v in _given(given, _types(kernel)).items() if k not in own}
                taken.update(flags)
                return kernel(**own, **flags)
        raise SyntaxError

    try:
        return build(ast.parse(re.sub("(?<=[a-z])-(?=[a-z])", "_", text.strip()), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise InputError(
            f"--kernel takes a name, or a formula like 'matern + periodic(period=7)', not {text!r}."
        ) from None


def _own_variant(name: str) -> type[Variant]:
    """The class that `FILE.py:Class` names. The file is run as the user's code."""
    path, _, wanted = name.rpartition(":")
    with definitions(path, wanted) as defined:
        if not (isinstance(found := defined[wanted], type) and issubclass(found, Variant)):
            raise InputError(f"{wanted} in {path} must be a subclass of conjugant.Variant.")
        return found


def _given(flags: Flags, among: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in flags.items() if k in among and v is not None}


def _look_up[T](what: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise InputError(f"There is no {what} {name!r}: choose from {', '.join(known)}.")
    return known[name]


def _parse(name: str, text: Any) -> Any:
    if isinstance(text, bool) or _choices(name, _SETTINGS[name]):
        return text
    try:
        if name in BY_NAME and ("=" in text or "{" in text):
            return _by_name(name, text.strip())
        # Vectors need brackets: a bare 0,5 might be meant as one half.
        return ast.literal_eval(text.strip()) if text.strip().startswith("[") else float(text)
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError):
        named = ", or names such as 'x=0.5, z=2'" * (name in BY_NAME)
        raise InputError(
            f"{_flag(name)} takes a number such as 0.5, or numbers in brackets such as "
            f"'[0, 0.5]'{named}, not {text!r}."
        ) from None


def _by_name(name: str, text: str) -> Any:
    """A dict as Python writes it, or `x=1, z=2`. Commas inside a name's brackets belong to it."""
    if text.startswith("{"):
        return ast.literal_eval(text)
    pairs = [part.rpartition("=") for part in re.split(r",(?![^(\[]*[)\]])", text)]
    if not all(key for key, _, _ in pairs):
        raise ValueError(text)
    values = {key.strip(): float(value) for key, _, value in pairs}
    if len(values) < len(pairs):
        raise InputError(f"{_flag(name)} names a coefficient twice in {text!r}.")
    return values


def _choices(name: str, kind: Any) -> tuple[str, ...]:
    if name == "kernel":
        return tuple(kernels.KERNELS)
    literals = (part for part in (kind, *get_args(kind)) if get_origin(part) is Literal)
    return tuple(choice for literal in literals for choice in get_args(literal))


def _takers(name: str) -> str:
    owners = [v for v, cls in catalogue.VARIANTS.items() if name in _types(cls)]
    parts = [k for k, cls in kernels.KERNELS.items() if name in _types(cls)]
    return ", ".join(owners + [f"gp --kernel {'|'.join(parts)}"] * bool(parts))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parameter(name: str, kind: Any) -> inspect.Parameter:
    description, metavar = _HELP.get(name, ""), None
    if name in _SETTINGS:
        description, metavar = f"{description} ({_takers(name)})".strip(), "X"
    if choices := _choices(name, kind):
        metavar = "|".join(choices)
    typed: Any = kind | None if kind in (bool, bool | None, int | None) else str | None
    if name == "missing":
        typed, metavar = list[str] | None, "CODE"
    flag = _flag(name) + f"/{_flag(f'no_{name}')}" * (kind == bool | None)
    option = typer.Option(flag, help=description, metavar=metavar, show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[typed, option],
    )
