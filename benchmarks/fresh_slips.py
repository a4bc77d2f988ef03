"""Prints the planted cause of each slip above Conjugant's diagnosis, for a reader to label.

    python benchmarks/fresh_slips.py FILE [CASE ...]

benchmarks/slips/textbook.py is such a file, and describes the format and the labels.
"""

import argparse
import runpy
import time

import numpy as np

import conjugant as cj


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a file of slips")
    parser.add_argument("cases", nargs="*", help="run only these")
    arguments = parser.parse_args()
    for number, build in enumerate(runpy.run_path(arguments.file)["CASES"]):
        if arguments.cases and build.__name__ not in arguments.cases:
            continue
        model, claim, causes = build(np.random.default_rng(number))
        for slip, cause in enumerate(["The right claim.", *causes]):
            start = time.process_time()
            try:
                result = cj.verify(model, claim(slip), mcmc=False, seed=1)
                verdict, diagnosis = result.verdict, result.diagnosis
            except Exception as error:  # A crash is a finding.
                verdict, diagnosis = "CRASH", repr(error)
            print(f"{build.__name__} {slip} [{time.process_time() - start:.1f} s] {cause}")
            print(f"    {verdict}: {diagnosis}", flush=True)


if __name__ == "__main__":
    main()
