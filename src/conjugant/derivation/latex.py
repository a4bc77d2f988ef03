"""What LaTeX needs beyond a formula's tree: names as symbols, sized brackets and line breaks."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

LINE = 32.0
"""In ems: the article class's narrow line of 34.5, less the 8% by which `width` can fall short."""
INDENT = 1.0
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SHORT = {"lam": "lambda", "lmbda": "lambda", "eps": "epsilon"}
"""Python cannot name anything lambda."""
_SQUARE = re.compile(r"(sigma|σ|s|tau|τ|lambda|lam|λ|omega|ω)2")
"""These are written for squares, unless the model has a sigma1 or a sigma beside its sigma2."""
_TOKEN = re.compile(r"\\[A-Za-z]+|\\?.")
_PAIR = re.compile(r"\\left(\\?[(\[|])((?:(?!\\left\b).)*?)\\right(\\?[)\]|])")
_SMALL, _CAPITAL, _CODE_POINT, _SCRIPT = 0.5, 0.82, 3.8, 0.78
"""In ems: letters, and one that pdfLaTeX has to spell out. Then a subscript's share of its size."""
_EMS = {
    **dict.fromkeys(["+", "-", "=", "<", r"\le", r"\sim", r"\times"], 1.25),
    **dict.fromkeys([r"\log", r"\exp", r"\sqrt"], 1.45),
    **dict.fromkeys("()[]|,:ilj", 0.36),
    **dict.fromkeys([r"\Bigl", r"\Bigr", r"\,", r"\operatorname"], 0.19),
    **dict.fromkeys([r"\biggl", r"\biggr", r"\;"], 0.35),
    **dict.fromkeys([r"\mathrm", r"\text", r"\hat", r"\widehat", " "], 0.0),
    **dict.fromkeys([r"\mathbf", r"\boldsymbol"], 0.1),
    **dict.fromkeys([r"\mid", r"\circ", r"\top"], 0.85),
}
"""Widths in Computer Modern, with the space around them."""


def greek(letter: str) -> str:
    """The name of a Greek letter that LaTeX has a command for. Any other text is kept."""
    spelt = unicodedata.name(letter, "").split() if len(letter) == 1 else []
    if spelt[:1] != ["GREEK"]:
        return letter
    name = spelt[-1].lower().replace("lamda", "lambda")
    name = name.capitalize() if "CAPITAL" in spelt else name
    return name if name in _GREEK.split() else letter


def _word(word: str, bold: bool = False) -> str:
    word = greek(_SHORT.get(word, word))
    if word in _GREEK.split():
        return rf"\boldsymbol{{\{word}}}" if bold else f"\\{word}"
    if not word.isascii():
        return rf"\text{{{word}}}"
    if bold:
        return rf"\mathbf{{{word}}}"
    return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"


def _words(name: str, taken: frozenset[str]) -> list[tuple[str, str]]:
    """The runs of letters and of digits in a name, each with its exponent."""
    words = []
    for typed in re.findall(r"[^\W_]+", name):
        part = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed)))
        stem, alone = part[:-1], taken.isdisjoint(part[:-1] + end for end in ("", "1", "3"))
        if (stem and typed[-1] == "²") or (_SQUARE.fullmatch(part) and alone):
            words.append((stem, "^{2}"))
        else:
            words += [(word, "") for word in re.findall(r"\D+|\d+", part)]
    return words or [("x", "")]


@lru_cache(maxsize=8)
def _primes(taken: frozenset[str]) -> dict[str, int]:
    """Names that would look the same, as x1 and x_1 do, are told apart."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(taken, key=lambda name: (len(name), name)):
        alike.setdefault(tuple(_word(w) + power for w, power in _words(name, taken)), []).append(
            name
        )
    return {name: k for names in alike.values() for k, name in enumerate(names)}


def symbol(name: str, at: Sequence[str], bold: bool, taken: frozenset[str]) -> str:
    """Only the letters and digits of a user's name reach LaTeX. The first word bears the rest."""
    (head, power), *rest = _words(name, taken)
    top = _word(head, bold)
    if ("hat", "") in rest:
        top = rf"\{'wide' * (width(top) > 1)}hat{{{top}}}"
    if primes := "'" * _primes(taken).get(name, 0):
        top = f"{{{top}{primes}}}"
    below = [*(_word(word) + raised for word, raised in rest if word != "hat"), *at]
    return top + power + (f"_{{{','.join(below)}}}" if below else "")


def sized(latex: str) -> str:
    """Each pair of \\left and \\right at a fixed size, which leaves no gaps and may span lines."""

    def pair(found: re.Match[str]) -> str:
        opening, inside, closing = found.groups()
        size = "bigg" if r"\Bigl" in inside or r"\biggl" in inside else "Big"
        if not re.search(r"\\frac|\\sum", inside):
            return opening + inside + closing
        return rf"\{size}l{opening}{inside}\{size}r{closing}"

    while (fixed := _PAIR.sub(pair, latex)) != latex:
        latex = fixed
    return latex


def width(latex: str) -> float:
    """About how many ems a formula takes on a line of its own."""
    return _group_width(iter(_TOKEN.findall(latex)))


def _group_width(tokens: Iterator[str], *, script: bool = False) -> float:
    def argument(*, script: bool = script) -> float:
        return _group_width(tokens, script=script) if next(tokens, "") == "{" else _SMALL

    total, raised = 0.0, 0.0
    for token in tokens:
        above, raised = raised, 0.0
        if token == "}":
            break
        if token == "{":
            total += _group_width(tokens, script=script)
        elif token == r"\frac":
            total += max(argument(), argument()) + 0.25
        elif token in (r"\sum", r"\max", r"\min") and next(tokens) == "_":
            total += max(_SCRIPT * argument(script=True), 1.45) + 0.2
        elif token in "_^":
            raised = _SCRIPT * argument(script=True) + 0.05
            total += max(raised - above, 0)
        elif token in _EMS:
            total += min(_EMS[token], _CAPITAL) if script else _EMS[token]
        elif token > "ɏ":
            total += _CODE_POINT
        else:
            total += _CAPITAL if token.lstrip("\\")[:1].isupper() or token in "mw" else _SMALL
    return total


def broken(latex: str, room: float) -> list[str]:
    """Lines of at most `room` ems, each broken before a sign and inside the fewest brackets."""
    breaks, braces, depth = list[tuple[int, int]](), 0, 0
    for found in re.finditer(r" [+-] |\\, |\\?[{}]|[()\[\]]|\\\||\\begin|\\end", latex):
        token = found.group()
        braces += (token in ("{", r"\begin")) - (token in ("}", r"\end"))
        depth += (token in "([") - (token in ")]")
        if token[-1] == " " and not braces:
            in_norm = latex.count(r"\|", 0, found.start()) % 2
            # A product is broken only where no sum can be.
            breaks.append((found.start(), depth + in_norm + 9 * (token == r"\, ")))
    lines, start = list[str](), 0
    while width(latex[start:]) > (left := room - INDENT * bool(lines)):
        later = [(end, depth) for end, depth in breaks if end > start]
        fitting = [(end, d) for end, d in later if left / 4 < width(latex[start:end]) <= left]
        if not later:
            break
        end = min(fitting or later[:1], key=lambda each: (each[1], -each[0]))[0]
        lines.append(latex[start:end])
        start = end
    lines.append(latex[start:])
    return [re.sub(r"^\\, ", r"\\times ", line).strip() for line in lines]
