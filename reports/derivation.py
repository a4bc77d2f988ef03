"""A derivation as plain text, as LaTeX, in a notebook and as a page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from conjugant.core.errors import NoClosedFormError
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.latex import LINE, greek, width
from conjugant.derivation.statements import Statement, Writer
from conjugant.io.folders import write_folder
from conjugant.reports.pages import render
from conjugant.reports.tables import LATEX_ESCAPES
from conjugant.reports.text import printable

if TYPE_CHECKING:
    from conjugant.api.derive import Derivation
    from conjugant.api.mean_field import MeanFieldUpdates

FILES = ("index.html", "derivation.tex", "sampler.py")
_SIGNS = r"∝\propto Σ\Sigma Γ\Gamma Φ\Phi ≤\le ∞\infty ∘\circ ‖\| ᵀ^\top ²^2 ³^3 ⁻^- ¹^1"
"""Those of a plain-text formula, which a reason may quote, each with its LaTeX."""
_ESCAPES = LATEX_ESCAPES | {ord(sign[0]): f"${sign[1:]}$" for sign in _SIGNS.split()}
_UNSET = re.compile("[^\\x00-\\x7f¿-ÏÑ-×Ø-Ýß-ïñ-ýÿČčĚěŁłŃńŇňŒœŘřŚśŠšŹ-žĆć]+")
"""What pdfLaTeX cannot set in its default fonts."""
_HEADINGS = ("Symbol", "Meaning", "Shape", "Value")
_VALUES, _GAPS = 8.0, 3.0
"""In ems: the most that the table's last column takes, and the gaps between its columns."""


@dataclass(frozen=True)
class Section:
    """`steps` holds the table of each statement that has one, by its place."""

    title: str
    statements: Sequence[Statement]
    notes: Sequence[str] = ()
    steps: dict[int, tuple[list[str], list[tuple[str, list[str]]]]] = field(default_factory=dict)


type Outline = tuple[list[Section], list[tuple[str, str, str, str]]]
"""The sections, and the table of symbols."""


def outline_of_updates(updates: MeanFieldUpdates, *, latex: bool) -> Outline:
    writer, found = Writer(updates.joint, latex), updates.updates.values()
    statements = [writer.distribution(each, "q") for each in found]
    note = "Each moment is under the other factors as they stand."
    formulas = [formula for each in found for formula in each.formulas.values()]
    return [Section("Mean-field updates", statements, [note])], writer.symbols(formulas)


def outline(derivation: Derivation, *, latex: bool) -> Outline:
    writer, shown = Writer(derivation.joint, latex), list[Conditional]()

    def section(title: str, found: Sequence[Conditional], *notes: str, given: str = "") -> Section:
        known = {each.family for each in shown}
        meanings = dict.fromkeys(e.family.meaning for e in found if e.family not in known)
        shown.extend(found)
        statements = [writer.distribution(each, given) for each in found]
        return Section(title, statements, list(filter(None, [*meanings, *notes])))

    conditionals = list(derivation.conditionals.values())
    unsolved = [f"{name} is unsolved. {why}" for name, why in derivation.unsolved.items()]
    coupled = [
        f"That of {found.names[0]} is of each entry given the others."
        for found in conditionals
        if found.one_at_a_time
    ]
    sections = [section("Full conditionals", conditionals, *coupled, *unsolved, given="rest")]
    sections[0].steps.update(enumerate(map(writer.steps, conditionals)))
    sections.append(section("Posterior", [step.factor for step in reversed(derivation.steps)]))
    sections.append(section("Marginal posteriors", derivation.marginals))
    predictives = list(derivation.predictives.values())
    note = "It is of one more observation at each row, taken alone." * bool(predictives)
    sections.append(section("Posterior predictive", predictives, note))
    formulas = [formula for found in shown for formula in found.formulas.values()]
    if derivation.evidence is not None:
        notes = [f"Its value is {derivation.log_evidence:.10g}."]
        if not derivation.model.proper:
            notes.append("It takes flat priors and potentials as they are, so it ranks no models.")
        sections.append(Section("Log evidence", [writer.evidence(derivation.evidence)], notes))
        formulas.append(derivation.evidence)
    return [s for s in sections if s.statements or s.notes], writer.symbols(formulas)


def as_text(whole: Outline) -> str:
    sections, symbols = whole
    lines = []
    for section in sections:
        body = [line for statement in section.statements for line in statement.lines()]
        lines += [section.title, *(f"  {line}" for line in (*body, *section.notes)), ""]
    widest = max(len(row[0]) for row in symbols)
    lines.append("Symbols")
    for name, about, shape, value in symbols:
        described = about + f" ({shape})" * bool(shape) + f": {value}" * bool(value)
        lines.append(f"  {name:{widest}}  {described}")
    return "\n".join(map(printable, lines))


def _escaped(text: str) -> str:
    """Text as LaTeX, with Greek letters and minus signs as mathematics."""
    letters = (
        f"$\\{greek(c)}$" if greek(c) != c else c.translate(_ESCAPES) for c in printable(text)
    )
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", "".join(letters))


def _for_any_engine(latex: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, so it is given the code points."""

    def guarded(found: re.Match[str]) -> str:
        points = " ".join(f"U+{ord(character):04X}" for character in found.group())
        return rf"\ifdefined\Umathchar {found.group()}\else {points}\fi{{}}"

    return _UNSET.sub(guarded, latex)


def as_latex(whole: Outline) -> str:
    sections, symbols = whole
    lines = [r"{\allowdisplaybreaks"]
    for section in sections:
        lines.append(rf"\subsubsection*{{{section.title}}}")
        margin = max((each.margin for each in section.statements), default=0)
        statements = (
            " \\\\*\n".join(f"{left} &{right}" for left, right in each.rows(margin))
            for each in section.statements
        )
        if body := " \\\\[1ex]\n".join(statements):
            lines += [r"\begin{align*}", body, r"\end{align*}"]
        lines += [*map(_escaped, section.notes), ""]
    lines += ["}", r"\subsubsection*{Symbols}"]
    first, third, last = (
        max(width(row[k]) for row in (*symbols, _HEADINGS)) + 0.5 for k in (0, 2, 3)
    )
    last = min(last, _VALUES)
    widths = first, LINE - first - third - last - _GAPS, third, last
    rows = [(f"${a}$", _escaped(b), f"${c}$" * bool(c), _escaped(d)) for a, b, c, d in symbols]
    # A tabular cannot break across pages, so each row is a paragraph of boxes.
    boxes = r"\quad".join(
        rf"\parbox[t]{{{w:.1f}em}}{{\raggedright #{k}\strut}}" for k, w in enumerate(widths, 1)
    )
    lines.append(rf"{{\def\row#1#2#3#4{{\noindent{boxes}\par}}")
    lines += ["\\row" + "".join(f"{{{cell}}}" for cell in row) for row in (_HEADINGS, *rows)]
    lines.insert(-len(rows), r"\nobreak\hrule\nobreak\smallskip")
    lines += ["}", ""]
    return _for_any_engine("\n".join(lines))


def as_fragment(whole: Outline) -> str:
    sections, symbols = whole
    return render("derivation-notebook.html", sections=sections, symbols=symbols)


def save(derivation: Derivation, folder: str | PathLike[str]) -> Path:
    (sections, symbols), source = outline(derivation, latex=True), ""
    with suppress(NoClosedFormError):
        if not derivation.steps:
            sections += outline_of_updates(derivation.mean_field(), latex=True)[0]
    with suppress(NoClosedFormError):
        source = derivation.source()
    latex = as_latex((sections, symbols))
    values = {
        "sections": sections,
        "symbols": symbols,
        "latex": latex,
        "source": source.partition("\nSTART = ")[0],
    }
    page = render("derivation.html", derivation=derivation, **values)
    files = {
        name: text.encode() for name, text in zip(FILES, (page, latex, source), strict=True) if text
    }
    write_folder(folder, files, supersedes=FILES)
    return Path(folder) / FILES[0]
