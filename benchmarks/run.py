"""Run the speed benchmarks, each in a process of its own. Name some to run only those."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    "closed_forms",
    "sampling",
    "verifying",
    "algorithms",
    "calibration",
    "command_line",
    "features",
    "reading",
    "mixed",
    "gibbs",
    "selection",
    "teaching",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
