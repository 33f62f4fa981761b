"""A notebook's side of the runner: saving numbers, figures and tables, and joining runs.

The runner names a folder in the kernel's environment. Without it, as in JupyterLab, nothing is
written, so exploring never disturbs the committed figures.
"""

import csv
import io
import json
import os
import re
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpcore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

RUN_FOLDER = "DPCORE_RUN"
NUMBERS = "numbers.nc"
FIGURES = "figures"
JOINED = "runs.json"
FORMAT_VERSION = 1


def _target(relative: str) -> Path | None:
    if not (folder := os.environ.get(RUN_FOLDER)):
        return None
    path = Path(folder, "out", relative)
    if path.exists():
        raise InputError(f"This notebook saves {relative} twice. Save it once, or rename one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def figure_path(name: str, suffix: str) -> Path | None:
    """Where to write a file that belongs with the figures, or None outside the runner."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} cannot name a file. Use letters, digits and hyphens.")
    return _target(f"{FIGURES}/{name}{suffix}")


def save_numbers(numbers: "xr.Dataset") -> None:
    """Save this run's numbers as netCDF, for the summary notebook."""
    if path := _target(NUMBERS):
        numbers.assign_attrs(dpcore_format_version=FORMAT_VERSION).to_netcdf(
            path, engine="h5netcdf"
        )


def save_table(name: str, table: "pd.DataFrame") -> "pd.DataFrame":
    """Save a table as CSV, to six significant digits, with its index if that has a name."""
    if path := figure_path(name, ".csv"):
        indexed = any(level is not None for level in table.index.names)
        text = table.to_csv(index=indexed, float_format="%.6g", lineterminator="\n")
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows(_as_text(text))
    return table


def _as_text(table: str) -> list[list[str]]:
    """A CSV's rows, in which no label would run as a formula in a spreadsheet."""
    import pyarrow as pa

    from dpcore.io.formulas import escape

    rows = list(csv.reader(io.StringIO(table, newline="")))
    fields = pa.array([field for row in rows for field in row], pa.string())
    escaped = iter(escape(fields).to_pylist())
    return [list(islice(escaped, len(row))) for row in rows]


def save_figure(name: str, figure: "Figure", numbers: "pd.DataFrame") -> "Figure":
    """Save a figure as PNG, and the numbers behind it as CSV."""
    from dpcore.plots.style import png

    if path := figure_path(name, ".png"):
        path.write_bytes(png(figure))
    save_table(name, numbers)
    return figure


def results(grid: str, step: str, dataset: str = "default") -> "xr.Dataset":
    """The numbers of a step's runs, joined along its axes.

    Outside the runner, it first runs whichever of them are missing or out of date.
    """
    if folder := os.environ.get(RUN_FOLDER):
        inputs = Path(folder, "in")
        index = inputs / JOINED
        listing = json.loads(index.read_text(encoding="utf-8")) if index.exists() else {}
        if listing.get("step") != step:
            raise InputError(f"Only the `summary:` notebook of the step {step!r} gets its results.")
        return _join([inputs / file for file in listing["files"]], listing["axes"])

    from dpcore.workbook.runner import run_step

    runs = run_step(grid, step, dataset)
    return _join([run.folder / NUMBERS for run in runs], runs[0].step.axes)


def _join(paths: list[Path], axes: dict[str, list[Any]]) -> "xr.Dataset":
    """Stack the files, which come in the order of the axes' product."""
    import xarray as xr

    if not all(path.exists() for path in paths):
        raise InputError("A run saved no numbers. Its notebook must call save_numbers(dataset).")
    parts = [xr.load_dataset(path, engine="h5netcdf") for path in paths]
    for name, values in reversed(axes.items()):
        numeric = all(isinstance(value, int | float) for value in values)
        labels = values if numeric else [str(value) for value in values]
        parts = [part.drop_vars(name, errors="ignore") for part in parts]
        parts = [
            xr.concat(
                parts[start : start + len(values)],
                name,
                data_vars="all",
                coords="different",
                compat="equals",
                join="outer",
            ).assign_coords({name: labels})
            for start in range(0, len(parts), len(values))
        ]
    return parts[0]
