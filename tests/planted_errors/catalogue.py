"""Every planted error. Run as a module, it prints the tables of docs/planted-errors.md."""

from planted_errors import formula_side, model_side, sampler_side

CATALOGUE = [*formula_side.PLANTED, *model_side.PLANTED, *sampler_side.PLANTED]
SIDES = ("formula", "model", "sampler")


def failed(result):
    return [check.name for check in result.checks if check.status == "fail"]


def table(side):
    lines = ["| Slip | Caught by | Reported as | Right cause |", "|---|---|---|---|"]
    for error in CATALOGUE:
        if error.side == side:
            aspects = sorted({finding.aspect for finding in error.result.findings})
            cells = (", ".join(failed(error.result)), ", ".join(aspects))
            lines.append(
                f"| {error.slip} | {' | '.join(cells)} | {'yes' if error.diagnosed else 'no'} |"
            )
    return "\n".join(lines)


def score():
    count, right = len(CATALOGUE), sum(error.diagnosed for error in CATALOGUE)
    caught = sum(error.result.verdict == "disagree" for error in CATALOGUE)
    causes = f"{right} ({right / count:.0%}) get the right cause"
    return f"Of {count} planted errors, {caught} are caught and {causes}."


if __name__ == "__main__":
    print(score(), *map(table, SIDES), sep="\n\n")
