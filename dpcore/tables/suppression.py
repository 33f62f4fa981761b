"""Cell suppression. It is not differentially private."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from dpcore.errors import DisclosureWarning, unknown
from dpcore.tables.counts import as_counts, check_threshold
from dpcore.tables.cycles import pinned
from dpcore.tables.secondary import complement

METHODS = ("optimal", "datashield")


def suppress(
    table: Any, *, threshold: int = 5, method: str = "optimal", hide_zeros: bool = True
) -> pd.DataFrame:
    """The inner counts `table`, with NA where hidden. Its margins count as published.

    A cell is small if it holds 1 to threshold − 1. If there is one, "datashield" hides every
    inner cell. "optimal" hides the small cells, and as few others as leave each small cell
    more than one possible value for a reader who knows the margins and that no count is
    negative. Set `hide_zeros=False` if readers know which cells are empty; "optimal" then does
    not rely on them.

    A DisclosureWarning tells of small cells that no pattern can protect, and of small margins.

    >>> int(suppress([[525, 327], [3, 18]]).isna().sum().sum())
    4
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    check_threshold(threshold)
    frame = as_counts(table)
    counts = frame.to_numpy()
    positive = counts > 0
    small = positive & (counts < threshold)
    # A cell of an empty row or column is known to be 0, so hiding it protects nothing.
    allowed = np.outer(positive.any(axis=1), positive.any(axis=0)) if hide_zeros else positive
    lost = pinned(allowed, positive)

    if method == "datashield":
        hidden = np.full(counts.shape, small.any())
    else:
        hidden, proven = complement(counts, small & ~lost, allowed & ~lost)
        hidden = hidden | small
        if not proven:
            warnings.warn(
                "The small cells are protected, but the search stopped before proving that no "
                "pattern hides fewer cells.",
                stacklevel=2,
            )
    _warn_of_margins(frame, small & lost, threshold, hide_zeros)
    return frame.astype("Int64").mask(hidden)


def _warn_of_margins(
    frame: pd.DataFrame, lost: np.ndarray, threshold: int, hide_zeros: bool
) -> None:
    found = []
    if lost.any():
        cells = [f"({frame.index[i]}, {frame.columns[j]})" for i, j in np.argwhere(lost)]
        known = "margins alone" if hide_zeros else "margins and the empty cells"
        found.append(
            f"The {known} give away these small cells, whatever is hidden: {_some(cells)}."
        )
    lines = [
        f"{kind} {label}"
        for kind, totals in (("row", frame.sum(axis=1)), ("column", frame.sum(axis=0)))
        for label in totals.index[(totals > 0) & (totals < threshold)]
    ]
    if lines:
        found.append(f"These totals are themselves below {threshold}: {_some(lines)}.")
    if found:
        message = " ".join([*found, "Merge categories before publishing the margins."])
        warnings.warn(message, DisclosureWarning, stacklevel=3)


def _some(items: list[str]) -> str:
    return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")
