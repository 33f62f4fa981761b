"""The tolerant table reader on a large clean file, beside pandas' two engines."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Result, best_of

from dpcore.io import read_table, write_table

ROWS = 500_000


def run() -> list[Result]:
    random = np.random.default_rng(0)
    sales = pd.DataFrame(
        {
            "customer": random.integers(10_000, 20_000, ROWS),
            "good": np.char.add("good, kind ", random.integers(0, 3000, ROWS).astype(str)),
            "time": pd.to_datetime(random.integers(0, 10**9, ROWS), unit="s"),
            "price": random.integers(1, 10_000, ROWS) / 100,
            "quantity": random.integers(1, 50, ROWS),
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.csv"
        write_table(sales, path)
        ours = best_of(lambda: read_table(path))
        default = best_of(lambda: pd.read_csv(path, parse_dates=["time"]))
        arrow = best_of(lambda: pd.read_csv(path, engine="pyarrow"))
    return [
        Result(f"read_table, {ROWS:,} rows × 5", ours, "s", at_most=1),
        Result("pandas.read_csv, told the date column", default, "s"),
        Result("pandas.read_csv, PyArrow engine", arrow, "s"),
    ]
