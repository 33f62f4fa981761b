"""Run the benchmarks and print them as Markdown: `python benchmarks/run.py [SUBJECT ...]`."""

import os
import platform
import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    known = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"harness", "run"})
    subjects = sys.argv[1:] or known
    if strangers := set(subjects) - set(known):
        sys.exit(f"No benchmark named {', '.join(strangers)}. Choose from: {', '.join(known)}.")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for subject in subjects:
        print(f"\n## {subject}\n\n| Measure | Result | Target |\n|---|---|---|", flush=True)
        for result in import_module(subject).run():
            value = f"{result.value:.3g}" if abs(result.value) < 1000 else f"{result.value:,.0f}"
            print(f"| {result.name} | {value} {result.unit} | {result.verdict} |", flush=True)


if __name__ == "__main__":
    main()
