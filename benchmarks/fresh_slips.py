"""Prints the planted cause of each slip above Conjugant's diagnosis, for a reader to label.

    python benchmarks/fresh_slips.py FILE [CASE ...]

benchmarks/slips/textbook.py is such a file, and describes the format and the labels.
"""

import argparse
import runpy
import time

import numpy as np

import conjugant as cj


def diagnosis(model, claim, _slip):
    """In a function of its own, since formulas take their names from the caller's variables."""
    try:
        result = cj.verify(model, claim(_slip), mcmc=False, seed=1)
    except Exception as error:  # A crash is a finding.
        return f"CRASH: {error!r}"
    return f"{result.verdict}: {result.diagnosis}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a file of slips")
    parser.add_argument("cases", nargs="*", help="run only these")
    arguments = parser.parse_args()
    for seed, build in enumerate(runpy.run_path(arguments.file)["CASES"]):
        if arguments.cases and build.__name__ not in arguments.cases:
            continue
        model, claim, causes = build(np.random.default_rng(seed))
        for slip, cause in enumerate(["The right claim.", *causes]):
            start = time.process_time()
            said = diagnosis(model, claim, slip)
            print(f"{build.__name__} {slip} [{time.process_time() - start:.1f} s] {cause}")
            print(f"    {said}", flush=True)


if __name__ == "__main__":
    main()
