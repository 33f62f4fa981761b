"""The mesh grids in a new workbook on their default data, and again when nothing has changed."""

import subprocess
import sys
import tempfile
from functools import partial

from harness import Result, best_of


def run() -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:

        def dpcore(*args: str) -> None:
            command = [sys.executable, "-m", "dpcore", *args]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        dpcore("init", ".")
        grids = partial(dpcore, "run", "mesh", "mesh-methods", "--dataset", "synthetic-metropolis")
        return [
            Result("both mesh grids, from nothing", best_of(grids, 1), "s", at_most=180),
            Result("the same call again", best_of(grids), "s", at_most=3),
            Result("dpcore --help", best_of(partial(dpcore, "--help")), "s"),
        ]
