"""Measures of disclosure risk.

Each describes one attacker, so a low value is no guarantee against another. Those that compare
a release with the original are confidential; they pair rows by their index labels.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import rankdata

from dpcore.errors import InputError
from dpcore.microdata.columns import Columns, complete, location_and_scale, names, numbers
from dpcore.microdata.neighbours import distinct_rows, set_apart
from dpcore.microdata.strata import group_codes

TIED = 1e-9  # in standard deviations


def class_sizes(frame: pd.DataFrame, keys: Columns) -> pd.Series:
    """For each row, how many rows share its `keys`. A missing value matches only another."""
    codes = group_codes(frame, names(frame, keys))
    return pd.Series(np.bincount(codes)[codes], frame.index, name="class size")


def uniques(frame: pd.DataFrame, keys: Columns) -> float:
    """The share of rows that no other row matches on `keys`."""
    return float((class_sizes(frame, keys) == 1).mean()) if len(frame) else 0.0


def k_anonymity(frame: pd.DataFrame, keys: Columns) -> int:
    """The size of the smallest class of rows with equal `keys`; 0 if there are no rows."""
    return int(class_sizes(frame, keys).min()) if len(frame) else 0


def l_diversity(frame: pd.DataFrame, keys: Columns, sensitive: str) -> int:
    """The fewest distinct known values of `sensitive` in any class of rows with equal `keys`."""
    names(frame, [sensitive])
    classes = frame[sensitive].groupby(group_codes(frame, names(frame, keys)))
    return int(classes.nunique().min()) if len(frame) else 0


def linkage(
    original: pd.DataFrame, released: pd.DataFrame, columns: Columns, *, strata: Columns = ()
) -> float:
    """The share of people whose own released row is the nearest to their true values.

    The attacker knows the true `columns` and `strata`, and guesses among equally near rows.
    Distances are in the original's standard deviations. People with a missing true value are
    not counted; those whose row was withheld count as not linked.
    """
    true, masked, own = _paired(original, released, columns)
    strata = names(original, strata, empty_ok=True)
    codes = np.zeros(len(true) + len(masked), dtype=np.int64)
    if strata:
        codes = group_codes(
            pd.concat([original[strata], released[names(released, strata)]]), strata
        )
    known, shown = complete(true), complete(masked)
    if not shown.any():
        return 0.0
    both = np.concatenate([known, shown])
    points = set_apart(np.vstack([true, masked])[both], codes[both])
    targets, candidates = np.split(points, [known.sum()])
    own = np.where((own >= 0) & shown[own], shown.cumsum()[own] - 1, -1)[known]
    targets, own = targets[own >= 0], own[own >= 0]

    sites, counts, _ = distinct_rows(candidates)
    tree = KDTree(sites)
    distance, index = tree.query(targets, k=2)
    radius = distance[:, 0] + TIED
    hit = np.linalg.norm(targets - candidates[own], axis=1) <= radius
    rivals = counts[index[:, 0]]
    tied = np.flatnonzero(hit & (distance[:, 1] <= radius))
    rivals[tied] = [counts[s].sum() for s in tree.query_ball_point(targets[tied], radius[tied])]
    return float((hit / rivals).sum() / known.sum())


def interval_disclosure(
    original: pd.DataFrame, released: pd.DataFrame, columns: Columns, *, width: float = 0.05
) -> float:
    """The share of people whose released values all lie within `width` standard deviations of
    the truth."""
    if not width >= 0:
        raise InputError(f"width is {width}. Choose a number of standard deviations, 0 or more.")
    true, masked, own = _paired(original, released, columns)
    close = np.abs(true[own >= 0] - masked[own[own >= 0]]) <= width + TIED
    return float(close.all(axis=1).sum() / complete(true).sum())


def membership_advantage(
    members: pd.DataFrame, outsiders: pd.DataFrame, released: pd.DataFrame, columns: Columns
) -> float:
    """How well nearness to the release tells people in the data from similar people outside it.

    This is 2·AUC − 1: 0 for a coin toss and 1 for certainty. It needs no pairing of rows, so it
    also applies to synthetic releases.
    """
    inside, outside, shown = (complete_numbers(f, columns) for f in (members, outsiders, released))
    scale = location_and_scale(inside)[1]
    distance = KDTree(shown / scale).query(np.vstack([inside, outside]) / scale)[0]
    rank = rankdata(distance.round(9))[len(inside) :].mean()
    return float(2 * (rank - (len(outside) + 1) / 2) / len(inside) - 1)


def complete_numbers(frame: pd.DataFrame, columns: Columns) -> np.ndarray:
    """The rows that have a number in every one of `columns`."""
    values = numbers(frame, columns)
    if not complete(values).any():
        raise InputError("No row has a value in every chosen column. Choose other columns.")
    return values[complete(values)]


def _paired(
    original: pd.DataFrame, released: pd.DataFrame, columns: Columns
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both frames' standardised values, and each original row's place in the release, or −1."""
    if original.index.equals(released.index):
        own = np.arange(len(original))
    elif original.index.is_unique and released.index.is_unique:
        own = released.index.get_indexer(original.index)
    else:
        raise InputError(
            "Rows cannot be paired, because index labels repeat. "
            "Call reset_index() on the original before anonymising it."
        )
    mean, scale = location_and_scale(complete_numbers(original, columns))
    true, masked = ((numbers(frame, columns) - mean) / scale for frame in (original, released))
    return true, masked, own
