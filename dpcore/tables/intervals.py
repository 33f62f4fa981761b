"""What a reader can work out about each hidden cell."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.sparse import csr_array

from dpcore.errors import InputError
from dpcore.tables.counts import as_counts


def audit(table: Any, published: Any) -> pd.DataFrame:
    """The feasible interval of each hidden cell, by linear programming.

    The reader knows the cells shown in `published`, the margins of the true `table`, and that
    no count is negative. There is a row for each hidden cell: `row`, `column`, its true
    `count`, the `lower` and `upper` bounds, whether it is `pinned` to one value, and whether it
    would be so `by_margins` alone. The true counts make the result confidential.
    """
    frame = as_counts(table)
    counts = frame.to_numpy()
    shown = pd.DataFrame(published).to_numpy(dtype=float, na_value=np.nan)
    hidden = np.isnan(shown)
    if shown.shape != counts.shape or (shown != counts)[~hidden].any():
        raise InputError(
            "The published table must be the true one with NA in its hidden cells. "
            "Pass the true inner counts first, and leave the margins out of both."
        )
    rows, columns = hidden.nonzero()
    lower, upper = _intervals(counts * hidden, rows, columns)
    floor, ceiling = _frechet(counts, rows, columns)
    return pd.DataFrame(
        {
            "row": list(frame.index[rows]),
            "column": list(frame.columns[columns]),
            "count": counts[hidden],
            "lower": lower,
            "upper": upper,
            "pinned": lower == upper,
            "by_margins": floor == ceiling,
        }
    )


def _frechet(
    counts: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds that the margins alone put on some cells."""
    across, down = counts.sum(axis=1)[rows], counts.sum(axis=0)[columns]
    return (across + down - counts.sum()).clip(0), np.minimum(across, down)


def _intervals(
    unknown: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise and maximise each cell. The constraints are those of a transport problem, so
    the optima are whole numbers."""
    floor, ceiling = _frechet(unknown, rows, columns)
    size = len(rows)
    if size == len(set(rows)) * len(set(columns)):  # a full rectangle attains Fréchet's bounds
        return floor, ceiling
    lines = np.concatenate([rows, columns + len(unknown)])
    totals = np.concatenate([unknown.sum(axis=1), unknown.sum(axis=0)])
    sums = csr_array((np.ones(2 * size), (lines, np.tile(np.arange(size), 2))), (len(totals), size))
    lower, upper = unknown[rows, columns], unknown[rows, columns]
    for cell in range(size):
        for sign, reached, limit in ((1, lower, floor), (-1, upper, ceiling)):
            if reached[cell] == limit[cell]:  # an earlier solution has settled it
                continue
            # Later cells are pushed the same way, so that one solution settles many. There are
            # fewer of them than this cell's weight, so they cannot cost it a whole unit.
            waiting = cell + np.flatnonzero(reached[cell:] != limit[cell:])
            cost = np.zeros(size)
            cost[_in_separate_lines(waiting, rows, columns)] = sign
            cost[cell] = sign * len(totals)
            solution = linprog(cost, A_eq=sums, b_eq=totals).x.round().astype(np.int64)
            np.minimum(lower, solution, out=lower)
            np.maximum(upper, solution, out=upper)
    return lower, upper


def _in_separate_lines(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> list[int]:
    """Some of `cells`, from the first on, of which no two share a row or a column."""
    chosen = []
    while len(cells):
        chosen.append(cells[0])
        cells = cells[(rows[cells] != rows[cells[0]]) & (columns[cells] != columns[cells[0]])]
    return chosen
