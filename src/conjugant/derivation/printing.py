"""A formula as plain text or as LaTeX. Both come from one walk, so they have the same brackets."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from conjugant.derivation import latex as tex
from conjugant.derivation.expressions import (
    PI,
    ZERO,
    Expr,
    Symbol,
    base_and_exponent,
    factors,
    in_order,
)
from conjugant.derivation.notation import all_factors, by_rows, matmul, transposed

_SUM, _BIG, _PRODUCT, _POWER, _ATOM = range(5)
"""How tightly each form binds. A Σ reaches to the end of its product, so it binds less."""
_FORMS = {
    "norm": ("‖{}‖²", r"\left\| {} \right\|^{{2}}"),
    "trace": ("tr({})", r"\operatorname{{tr}}\left({}\right)"),
    "det": ("log|{}|", r"\log\left|{}\right|"),
    "diag": ("diag({})", r"\operatorname{{diag}}\left({}\right)"),
    "abs": ("|{}|", r"\left|{}\right|"),
    "log": ("log({})", r"\log\left({}\right)"),
    "exp": ("exp({})", r"\exp\left({}\right)"),
    "require": ("log{}", r"\log {}"),
    "lgamma": ("log Γ({})", r"\log\Gamma\left({}\right)"),
    "log_multigamma": ("log Γ_{1}({0})", r"\log\Gamma_{{{1}}}\left({0}\right)"),
    "log_bessel": ("log K_{{{}}}(sqrt({}))", r"\log K_{{{}}}\left(\sqrt{{{}}}\right)"),
    "where": ("({1} if {0} else {2})", r"\left({1} \text{{ if }} {0} \text{{ else }} {2}\right)"),
    "normal_cdf": ("Φ({})", r"\Phi\left({}\right)"),
    "delta": ("[{} = {}]", r"\left[{} = {}\right]"),
    "equal": ("[{} = {}]", r"\left[{} = {}\right]"),
    "less": ("[{} < {}]", r"\left[{} < {}\right]"),
    "at_most": ("[{} ≤ {}]", r"\left[{} \le {}\right]"),
    "maximum": ("max({}, {})", r"\max\left({}, {}\right)"),
    "minimum": ("min({}, {})", r"\min\left({}, {}\right)"),
    "identity": ("I", r"\mathbf{{I}}"),
    "ones": ("1", r"\mathbf{{1}}"),
    "infinity": ("∞", r"\infty"),
    "all": (":", ":"),
}


def symbols_in(formulas: Iterable[Expr]) -> list[Symbol]:
    """Each once, and after those that its own definition uses."""
    found: dict[Symbol, None] = {}
    for part in (part for formula in formulas for part in formula.walk()):
        if part.op == "entry" and part.tag not in found and part.tag is not PI:
            if part.tag.kind == "defined":
                found |= dict.fromkeys(symbols_in([part.tag.value]))
            found[part.tag] = None
    return list(found)


class Printer:
    """Writes formulas. An index keeps its letter for as long as the printer lives.

    Args:
        taken: names that no index may have.
    """

    def __init__(self, latex: bool = False, taken: Iterable[str] = ()) -> None:
        self.latex, self._taken = latex, frozenset(taken)
        self._letters: dict[Expr, str] = {}

    def __call__(self, e: Expr) -> str:
        return self.tidied(self._write(e)[0])

    def tidied(self, text: str) -> str:
        return tex.sized(text) if self.latex else text

    def pick(self, text: str, latex: str) -> str:
        return latex if self.latex else text

    def name(self, name: str, at: Sequence[str] = (), *, bold: bool = False) -> str:
        if self.latex:
            return tex.symbol(name, at, bold, self._taken)
        return f"{name}[{', '.join(at)}]" if at else name

    def letter(self, i: Expr) -> str:
        if i not in self._letters:
            wanted = {"N": "i", "K": "k", "2": "k", "T": "t"}.get(i.size.name[:1].upper(), "")
            used = self._taken | set(self._letters.values())
            spare = (c + "'" * n for n in range(len(used) + 1) for c in wanted + "jklmnrst")
            self._letters[i] = next(letter for letter in spare if letter not in used)
        return self._letters[i]

    def equation(self, name: str, formula: Expr, *, array: bool = False) -> tuple[str, str]:
        """The two sides of name = formula. An array in index notation is given by its entry."""
        if formula.op != "over":
            return self.name(name, bold=array), self(formula)
        kept = dict(self._letters)
        sides = self.name(name, [*map(self.letter, formula.bound)]), self(formula.args[0])
        self._letters = kept
        return sides

    def bracket(self, text: str) -> str:
        return self.pick(f"({text})", rf"\left({text}\right)")

    def _at(self, e: Expr, level: int) -> str:
        text, binds = self._write(e)
        return text if binds >= level else self.bracket(text)

    def _raised(self, e: Expr, text: str, latex: str) -> tuple[str, int]:
        return self._at(e, _ATOM) + self.pick(text, f"^{{{latex}}}"), _POWER

    def _transposed(self, e: Expr) -> str:
        return self._raised(e, "ᵀ", r"\top")[0]

    def _chain(self, parts: Iterable[str]) -> tuple[str, int]:
        *first, last = parts
        gap = self.pick(" ", r"\, ")
        return "".join(part + gap * (part[-1] not in "ᵀ¹") for part in first) + last, _PRODUCT

    def _write(self, e: Expr) -> tuple[str, int]:
        args = e.args
        match e.op:
            case "number" | "mul":
                return self._product(e)
            case "pow" if e.tag < 0:
                return self._product(e)
            case "pow" if e.tag == Fraction(1, 2):
                return self.pick("sqrt({})", r"\sqrt{{{}}}").format(self(args[0])), _POWER
            case "pow":
                plain = {2: "²", 3: "³"}.get(e.tag, f"^({e.tag})")
                return self._raised(args[0], plain, str(e.tag))
            case "power":
                return self._raised(args[0], f"^{self._at(args[1], _ATOM)}", self(args[1]))
            case "index":
                return self.letter(e), _ATOM
            case "entry":
                return self._entry(e.tag, args)
            case "take" if args[0].tag.kind == "variable" and args[0].tag.value:
                return self._subscripted(self(args[0]), args[1:]), _ATOM
            case "take":
                at = [self(arg) for arg in args[1:]]
                return self.name(args[0].tag.name, at, bold=True), _ATOM
            case "at" if args[0].op == "diagonal":
                first, *middle, last = matmul(*args[0].args).args
                if first.op == "entry" and last == transposed(first):
                    row = Expr("entry", args[1:], first.tag)
                    return self._write(Expr("dot", (row, matmul(*middle, row))))
                return self._write(Expr("at", (matmul(*args[0].args), args[1], args[1])))
            case "at" if len(args) == 2 and _is_linear_predictor(args[0]):
                design, weights = args[0].args
                return self._write(Expr("dot", (Expr("entry", args[1:], design.tag), weights)))
            case "diagonal":
                return self._write(Expr("diag", (matmul(*args),)))
            case "at":
                return self._subscripted(self._at(args[0], _ATOM + 1), args[1:]), _ATOM
            case "add":
                return self._sum(args), _SUM
            case "fill":
                return self._fill(args[0], len(args) - 1)
            case "transpose":
                return self._transposed(args[0]), _POWER
            case "inv":
                return self._raised(args[0], "⁻¹", "-1")
            case "matmul":
                return self._chain(self._at(arg, _POWER) for arg in args)
            case "dot":
                right = self._at(args[1], _PRODUCT if args[1].op == "matmul" else _POWER)
                return self._chain([self._transposed(args[0]), right])
            case "outer":
                return self._chain([self._at(args[0], _POWER), self._transposed(args[1])])
            case "hadamard":
                return self.pick(" ∘ ", r" \circ ").join(self._at(a, _PRODUCT) for a in args), _SUM
            case "columns":
                cells = self.pick(", ", r",\; ").join(self._write(arg)[0] for arg in args)
                return self.pick("[{}]", r"\left[{}\right]").format(cells), _ATOM
            case "block" | "stack":
                return f"[{', '.join(self._write(arg)[0] for arg in args)}]", _ATOM
        if e.bound:
            for i in in_order(e.free):
                self.letter(i)
            kept = dict(self._letters)
            written = self._binder(e)
            self._letters = kept
            return written
        named = r"\operatorname{{" + e.op + r"}}\left({}\right)"
        form = self.pick(*_FORMS.get(e.op, (f"{e.op}({{}})", named)))
        loose = e.op in ("norm", "det", "require", "lgamma", "log_multigamma")
        return form.format(*(self._write(arg)[0] for arg in args)), _POWER if loose else _ATOM

    def _fill(self, value: Expr, rank: int) -> tuple[str, int]:
        if value == ZERO:
            return self.pick("0", r"\mathbf{0}"), _ATOM
        ones = Expr("ones") if rank == 1 else Expr("outer", [Expr("ones")] * 2)
        return self._product(Expr("mul", (value, ones)))

    def _subscripted(self, text: str, at: Sequence[Expr]) -> str:
        places = [self(i) for i in at]
        return self.pick(f"{text}[{', '.join(places)}]", f"{{{text}}}_{{{','.join(places)}}}")

    def _entry(self, symbol: Symbol, at: Sequence[Expr]) -> tuple[str, int]:
        if symbol.kind == "data" and symbol.offset is not None:
            if not at:
                return f"{symbol.offset}:{symbol.offset + symbol.shape[0]}", _SUM
            step = f" + {symbol.offset}" * bool(symbol.offset)
            return self(at[0]) + step, _SUM if step else _ATOM
        if symbol.kind == "variable" and symbol.value:
            return self._moment(symbol, at), _ATOM
        if symbol.kind == "size" and symbol.name.isdigit():
            return symbol.name, _ATOM
        text = self.name(symbol.name, [self(i) for i in at], bold=len(at) < len(symbol.axes))
        return text, _POWER if self.latex and "^" in text.partition("_")[0] else _ATOM

    def _moment(self, symbol: Symbol, at: Sequence[Expr]) -> str:
        """Its value is an operator and the statistic of an entry, or with fewer indices a row."""
        (operator, of), single = symbol.value, len(at) == len(symbol.axes)
        if operator == "q" and single:
            value = at[-1] + (of().tag.offset or 0)
            return "q" + self.bracket(f"{self(of(*at[:-1]))} = {self(value)}")
        inner = self._write(of(*at))[0]
        if operator == "q":
            return "q" + self.bracket(inner)
        if operator == "Cov" and single:
            inner = ", ".join(self(of(*at[:-2], i)) for i in at[-2:])
        return self.pick(
            f"{operator}[{inner}]", rf"\operatorname{{{operator}}}\left[{inner}\right]"
        )

    def _sum(self, parts: Sequence[Expr]) -> str:
        # Beside a vector, plain text leaves a number to be repeated, as NumPy does.
        if not self.latex and not all(part.op == "fill" for part in parts):
            parts = [part.args[0] if part.op == "fill" else part for part in parts]
        texts = [self._write(part)[0] for part in parts]
        lead = next((k for k, text in enumerate(texts) if text[0] != "-"), 0)
        texts.insert(0, texts.pop(lead))
        return texts[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in texts[1:])

    def _product(self, e: Expr) -> tuple[str, int]:
        weight, above, below = Fraction(1), list[Expr](), list[Expr]()
        for factor in all_factors(e):
            base, exponent = base_and_exponent(factor)
            if factor.is_number:
                weight *= factor.tag
            elif exponent < 0:
                below.append(base if exponent == -1 else Expr("pow", (base,), -exponent))
            else:
                above.append(factor)
        above.sort(key=_place)
        top, bottom = abs(weight.numerator), weight.denominator
        small = [f for f in above if _place(f) < 2 or not self.latex]
        large = above[len(small) :]
        sign = "-" * (weight < 0)
        if not below and bottom == 1:
            text, binds = self._juxtaposed(top, above)
        elif self.latex:
            upper, lower = self._juxtaposed(top, small)[0], self._juxtaposed(bottom, below)[0]
            text, binds = rf"\frac{{{upper}}}{{{lower}}}", _PRODUCT
            if large:
                rest, tight = self._juxtaposed(1, large, beside=True)
                text, binds = f"{text} {rest}", min(binds, tight)
        else:
            (upper, up), (lower, low) = (
                self._juxtaposed(top, above),
                self._juxtaposed(bottom, below),
            )
            upper = upper if up >= _PRODUCT else f"({upper})"
            text, binds = f"{upper}/{lower if low > _PRODUCT else f'({lower})'}", _BIG
        return sign + text, _SUM if sign else binds

    def _juxtaposed(
        self, weight: int, parts: Sequence[Expr], *, beside: bool = False
    ) -> tuple[str, int]:
        if not parts:
            return str(weight), _ATOM
        if len(parts) == weight == 1 and not beside and parts[0].op != "add":
            return self._write(parts[0])
        if len(parts) == weight == 1 and not beside:
            return self._at(parts[0], _SUM if self.latex else _ATOM), _SUM if self.latex else _ATOM
        last, binds = self._write(parts[-1])
        last = last if binds >= _BIG else self.bracket(last)
        texts = [str(weight)] * (weight != 1) + [self._at(part, _PRODUCT) for part in parts[:-1]]
        return self.pick(" ", r"\, ").join([*texts, last]), _BIG if binds == _BIG else _PRODUCT

    def _binder(self, e: Expr) -> tuple[str, int]:
        if whole_rows := _of_rows(e):
            return self._write(whole_rows)
        body, letters = e.args[0], [self.letter(i) for i in e.bound]
        if e.op in ("over", "inverse", "logdet"):
            form = self.pick("[{}]_{}", r"\left[{}\right]_{{{}}}")
            whole = form.format(self._write(body)[0], "".join(letters))
            if e.op == "inverse":
                inverted = self.bracket(whole) + self.pick("⁻¹", "^{-1}")
                return self._subscripted(inverted, e.args[3:]), _ATOM
            return whole if e.op == "over" else self.pick(*_FORMS["det"]).format(whole), _POWER
        if e.op == "logsumexp":
            summed = Expr("sum", (Expr("exp", (body,)), *e.bound))
            return self._write(Expr("log", (summed,)))
        tests = [f for f in factors(body) if f.op == "delta" and e.op == "sum"]
        under = letters[0]
        if tests:
            body = Expr("mul", [f for f in factors(body) if f not in tests])
            under += ": " + ", ".join(" = ".join(map(self, test.args)) for test in tests)
            if not body.args:
                return self.pick(f"#{{{under}}}", rf"\#\{{{under}\}}"), _ATOM
        plain = {"sum": "Σ"}.get(e.op, e.op) + (f"_{{{under}}}" if tests else f"_{under}")
        return self.pick(plain, rf"\{e.op}_{{{under}}}") + " " + self._at(body, _BIG), _BIG


def _of_rows(e: Expr) -> Expr | None:
    """A determinant or an inner product of rows of larger arrays, without its indices."""
    if e.op == "logdet" and (matrix := by_rows(e.args[0], e.bound)):
        return Expr("det", (matrix,))
    if e.op != "sum" or not e.free or len(parts := factors(e.args[0])) != 2:
        return None
    first, second = (by_rows(part, e.bound) for part in sorted(parts, key=lambda f: f.op == "sum"))
    return Expr("dot", (first, second)) if first and second and second.op != "sum" else None


def _is_linear_predictor(e: Expr) -> bool:
    """Whether it is a named matrix times a named vector."""
    ranks = [len(arg.tag.axes) if arg.op == "entry" else 0 for arg in e.args]
    return e.op == "matmul" and ranks == [2, 1]


def _place(factor: Expr) -> int:
    """Where a factor stands in a product: numbers first, then arrays, and a Σ last."""
    base = base_and_exponent(factor)[0]
    if base.op == "entry" and len(base.args) == len(base.tag.axes):
        return -1 if base.tag.kind == "size" else len(base.args) > 0
    if factor.op in ("sum", "max", "min"):
        return 4
    return 1 if base.op in ("add", "index") and factor.height == 0 and factor.free else 2
