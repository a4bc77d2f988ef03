"""Conditionals whose family is named by the variable's sufficient statistics."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from conjugant.derivation import families
from conjugant.derivation.calculus import Monomial, monomials
from conjugant.derivation.conditionals.base import Conditional, NoFormula, Parameter, Shares
from conjugant.derivation.expressions import HALF, ONE, ZERO, Expr, Symbol, add, call, log
from conjugant.derivation.families import Family
from conjugant.derivation.joint import Joint, prior_of
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import Printer
from conjugant.derivation.sums import opened


def statistic_of(monomial: Monomial, x: Symbol) -> tuple[str | Fraction, Sequence[Expr]] | None:
    """Its name, or its exponent if it is a power, and the entry of x that it is a function of."""
    statistic = monomial.statistic
    if statistic.op == "logdet":
        body, pair = opened(statistic)
        whole = body.op == "entry" and body.tag is x and body.args[-2:] == pair
        return ("logdet", body.args[:-2]) if whole else None
    entry = next(e for e in statistic.walk() if e.op == "entry" and x.name in e.needs)
    known: dict[Expr, str | Fraction] = {
        entry: Fraction(1),
        log(entry): "log",
        log(1 - entry): "log1m",
        call("lgamma", entry + 1): "factorial",
    }
    if statistic.op == "pow" and statistic.args[0] == entry:
        known[statistic] = statistic.tag
    plain = entry.tag is x and not any(x.name in i.needs for i in entry.args)
    return (known[statistic], entry.args) if plain and statistic in known else None


def statistics_of(
    joint: Joint, x: Symbol, at: Sequence[Expr], held: Shares
) -> dict[str | Fraction, dict[str, Expr]]:
    """What each statistic of the entry `at` is multiplied by, term by term."""
    found: dict[str | Fraction, dict[str, Expr]] = {}
    for label, term in held.items():
        for monomial in monomials(term, x.name):
            if x.name not in monomial.statistic.needs:
                continue
            if not (known := statistic_of(monomial, x)):
                text = Printer(taken=joint.names.used)(lowered(monomial.statistic))
                raise NoFormula(f"No named family has the term {text}, which comes from {label}.")
            shares = found.setdefault(known[0], {})
            shares[label] = shares.get(label, ZERO) + monomial.share(known[1], at)
    return {key: shares for key, shares in found.items() if add(*shares.values()) != ZERO}


def by_statistics(
    x: Symbol,
    at: tuple[Expr, ...],
    found: Mapping[str | Fraction, Shares],
    ends: Mapping[str, Parameter],
) -> Conditional:
    def parameter(key: Any, times: Any, plus: Expr = ZERO, event: Sequence[Expr] = ()) -> Parameter:
        """(coefficient + plus) times a number. What is added undoes the prior's own -1."""
        own = prior_of(x.name)
        shares = {own: ZERO} | dict(found.get(key, {}))
        shares[own] += plus
        return Parameter({t: add(e * times) for t, e in shares.items()}, tuple(event))

    def made(family: Family, *own: Parameter, rank: int = 0, power: Any = 1) -> Conditional:
        parameters = dict(zip(family.parameters, own, strict=False)) | dict(ends)
        if x.support == "unit" and family is not families.BETA:
            parameters.setdefault("upper", Parameter.of(ONE))
        return Conditional((x,), family, parameters, at[: len(at) - rank], Fraction(power))

    keys = set(found)
    powers = sorted(key for key in keys if isinstance(key, Fraction))
    if x.support == "simplex" and keys <= {"log"} and not ends:
        return made(families.DIRICHLET, parameter("log", 1, ONE, at[-1:]), rank=1)
    if x.support == "matrix" and keys <= {"logdet", 1} and not ends:
        dof = parameter("logdet", 2, (x.axes[-1]() + 1) / 2)
        return made(families.WISHART, dof, parameter(1, -2, event=at[-2:]), rank=2)
    counted = parameter("factorial", -1).value == ONE
    if x.support == "integer" and counted and keys <= {"factorial", 1} and not ends:
        return made(families.POISSON, Parameter.of(call("exp", parameter(1, 1).value)))
    if x.support == "unit" and keys <= {"log", "log1m"}:
        return made(families.BETA, parameter("log", 1, ONE), parameter("log1m", 1, ONE))
    if x.support in ("real", "positive") and not keys and len(ends) == 2:
        return made(families.UNIFORM)
    if x.support == "positive" and keys == {"log"} and set(ends) == {"lower"}:
        return made(families.PARETO, parameter("log", -1, ONE))
    if x.support in ("positive", "unit") and keys <= {"log", *powers}:
        if len(powers) == 1:
            (q,) = powers
            family = families.GAMMA if q > 0 else families.INVERSE_GAMMA
            return made(family, parameter("log", 1 / q, ONE), parameter(q, -1), power=abs(q))
        if len(powers) == 2 and not sum(powers):
            q = powers[1]
            p, a, b = parameter("log", 1 / q, ONE), parameter(q, -2), parameter(-q, -2)
            if p.value.is_number and abs(p.value.tag) == HALF:
                a, b, q = (b, a, -q) if p.value.tag > 0 else (a, b, q)
                mean = Parameter.of(Expr("pow", (b.value / a.value,), HALF))
                return made(families.INVERSE_GAUSSIAN, mean, b, power=q)
            return made(families.GIG, p, a, b, power=q)
    raise NoFormula(_together(x, found))


def _together(x: Symbol, found: Mapping[str | Fraction, Shares]) -> str:
    forms = {"log": "log({})", "log1m": "log(1 - {})", "factorial": "log({}!)", "logdet": "log|{}|"}
    parts = [
        (forms[key].format(x.name) if isinstance(key, str) else Printer()(x() ** key))
        + f" (from {' and '.join(shares)})"
        for key, shares in found.items()
    ]
    if not parts:
        return "Nothing in the model depends on it, so its conditional is flat and improper."
    return f"No named family on its support has just these terms: {'; '.join(parts)}."
