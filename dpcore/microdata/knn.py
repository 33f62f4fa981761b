"""DataSHIELD's deterministic anonymisation: every row becomes the centroid of its neighbours.

The method is not differentially private, and its output is not k-anonymous.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dpcore.errors import DisclosureWarning
from dpcore.microdata.columns import (
    Columns,
    check_k,
    complete,
    location_and_scale,
    names,
    numbers,
    replaced,
)
from dpcore.microdata.neighbours import neighbour_means
from dpcore.microdata.strata import DROPPED, strata_names, stratify

SAME = 1e-9  # in standard deviations


@dataclass(frozen=True)
class CentroidSteps:
    """The stages of the method, in the data's own units. All but `released` are confidential."""

    original: pd.DataFrame
    averaged: pd.DataFrame
    stretch: pd.Series
    released: pd.DataFrame


def centroids(
    frame: pd.DataFrame, columns: Columns, *, k: int = 3, strata: Columns = (), small: str = "error"
) -> pd.DataFrame:
    """Replace `columns` by the rescaled mean of each row's k nearest rows in its stratum.

    Row order, the index and the other columns are kept. A row with a missing value in
    `columns` comes out missing in all of them. `small` says what happens to a stratum of fewer
    than k complete rows: "error", "drop" or "merge". A DisclosureWarning tells of values that
    the method left as they were. Rescaling can take a value outside the true range:

    >>> centroids(pd.DataFrame({"x": [1, 2, 4, 9]}), ["x"]).x.round(2).tolist()
    [-0.45, -0.45, -0.45, 6.67]
    """
    steps = centroid_steps(frame, columns, k=k, strata=strata, small=small)
    _warn_of_true_values(steps)
    return steps.released


def centroid_steps(
    frame: pd.DataFrame, columns: Columns, *, k: int = 3, strata: Columns = (), small: str = "error"
) -> CentroidSteps:
    """`centroids` with its intermediate results, and without the warning about true values."""
    check_k(k, 3)
    columns = names(frame, columns)
    values = numbers(frame, columns)
    usable = complete(values)
    codes = stratify(frame, strata_names(frame, strata, columns), usable, k, small)
    kept = codes != DROPPED
    if not kept.all():
        frame, values, usable, codes = frame[kept], values[kept], usable[kept], codes[kept]

    known = values[usable]
    mean, scale = location_and_scale(known)
    standard = (known - mean) / scale
    # Decimal values that are equally far apart differ by rounding once they are binary.
    magnitude = np.abs(standard).max() + (np.abs(mean / scale) * standard.any(axis=0)).max()
    means = neighbour_means(standard, codes[usable], k, 16 * np.finfo(float).eps * magnitude)
    spread = means.std(axis=0, ddof=1)
    stretch = 1 / np.where(spread > SAME, spread, 1.0)

    averaged, released = np.full((2, *values.shape), np.nan)
    averaged[usable] = means * scale + mean
    released[usable] = means * stretch * scale + mean
    return CentroidSteps(
        original=pd.DataFrame(values, frame.index, columns),
        averaged=pd.DataFrame(averaged, frame.index, columns),
        stretch=pd.Series(stretch, columns),
        released=replaced(frame, columns, released),
    )


def _warn_of_true_values(steps: CentroidSteps) -> None:
    columns: list[Any] = list(steps.original.columns)
    true = steps.original.to_numpy()
    close = SAME * location_and_scale(true[complete(true)])[1]
    own = (np.abs(steps.averaged.to_numpy() - true) <= close).all(axis=1)
    same = np.abs(steps.released[columns].to_numpy() - true) <= close
    found = []
    if own.any():
        found.append(
            f"In {own.sum()} of {len(true)} rows the centroid equals the row's true values, as it "
            "does among duplicates; rescaling moves it only by a factor common to all rows."
        )
    if same.any():
        where = ", ".join(repr(columns[j]) for j in np.flatnonzero(same.any(axis=0)))
        found.append(f"{same.sum()} released values in {where} still equal their true values.")
    if found:
        warnings.warn(" ".join(found), DisclosureWarning, stacklevel=3)
