"""Methods that say less rather than something false. None is differentially private."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from math import ceil

import numpy as np
import pandas as pd

from dpcore.errors import InputError
from dpcore.microdata.columns import Columns, check_k, check_share, names, numbers, replaced
from dpcore.microdata.strata import DROPPED, group_codes, members, strata_names, stratify
from dpcore.privacy import Source

OTHER = "other"
FEWEST_CAPPED = 3


def top_bottom_code(
    frame: pd.DataFrame,
    columns: Columns,
    *,
    top: float | None = None,
    bottom: float | None = None,
    tail: float | None = None,
    strata: Columns = (),
    small: str = "error",
) -> pd.DataFrame:
    """Cap `columns` at `top`, at `bottom`, or both.

    Given neither, the share `tail` (5% by default, and at least three values) at each end of
    every stratum is set to the innermost of those values.
    """
    columns = names(frame, columns)
    values = numbers(frame, columns)
    strata = strata_names(frame, strata, columns)
    if top is not None or bottom is not None:
        low, high = -np.inf if bottom is None else bottom, np.inf if top is None else top
        if tail is not None or strata:
            raise InputError("A fixed top or bottom takes no tail and no strata. Leave one out.")
        if not low <= high:
            raise InputError(f"bottom ({bottom}) must be a number no greater than top ({top}).")
        return replaced(frame, columns, values.clip(low, high))

    tail = 0.05 if tail is None else tail
    check_share("tail", tail, 0.5)
    codes = stratify(frame, strata, ~np.isnan(values).all(axis=1), 2 * FEWEST_CAPPED - 1, small)
    for rows in members(codes):
        for column in values.T:
            known = np.sort(column[rows][~np.isnan(column[rows])])
            if len(known) < 2 * FEWEST_CAPPED - 1:
                column[rows] = np.nan  # too few for any cap to hide an extreme
            else:
                capped = max(FEWEST_CAPPED, ceil(round(tail * len(known), 9)))
                column[rows] = column[rows].clip(known[capped - 1], known[-capped])
    return replaced(frame, columns, values)[codes != DROPPED]


def recode(
    frame: pd.DataFrame,
    columns: Columns,
    *,
    width: float | None = None,
    breaks: Sequence[float] | None = None,
    mapping: Mapping[Hashable, Hashable] | None = None,
    k: int | None = None,
) -> pd.DataFrame:
    """Coarsen `columns` in one of four ways. Missing values stay missing.

    `width` puts numbers in equal bands such as "[30, 40)", and `breaks` in bands of your own
    with open ends. `mapping` renames categories. `k` pools those with fewer than k rows as "other".
    """
    if sum(way is not None for way in (width, breaks, mapping, k)) != 1:
        raise InputError("Recoding needs exactly one of width, breaks, mapping and k.")
    columns = names(frame, columns)
    result = frame.copy()
    for name in columns:
        if width is not None:
            result[name] = _equal_bands(numbers(frame, [name])[:, 0], width)
        elif breaks is not None:
            result[name] = _bands(numbers(frame, [name])[:, 0], list(breaks))
        elif mapping is not None:
            result[name] = frame[name].astype(object).map(lambda old: mapping.get(old, old))
        elif k is not None:
            check_k(k, 2)
            codes = group_codes(frame, [name])
            rare = (np.bincount(codes)[codes] < k) & frame[name].notna().to_numpy()
            result[name] = frame[name].astype(object).mask(rare, OTHER)
    for old in mapping or ():
        if not frame[columns].isin([old]).any(axis=None):
            raise InputError(f"The mapping renames {old!r}, which does not occur. Check it.")
    return result


def _equal_bands(values: np.ndarray, width: float) -> np.ndarray:
    if not 0 < width < np.inf:
        raise InputError(f"width is {width}. Choose a number above 0.")
    codes, bands = pd.factorize(np.floor(np.round(values / width, 9)) + 0.0)
    labels = [f"[{band * width:.12g}, {(band + 1) * width:.12g})" for band in bands]
    return np.array([*labels, None])[codes]


def _bands(values: np.ndarray, breaks: list[float]) -> np.ndarray:
    if not breaks or not np.isfinite(breaks).all() or (np.diff(breaks) <= 0).any():
        raise InputError(f"breaks are {breaks}. Give finite numbers in rising order.")
    inner = [f"[{low:.12g}, {high:.12g})" for low, high in pairwise(breaks)]
    labels = [f"under {breaks[0]:.12g}", *inner, f"{breaks[-1]:.12g} and over", None]
    return np.array(labels)[np.where(np.isnan(values), -1, np.digitize(values, breaks))]


def sample(
    frame: pd.DataFrame, *, fraction: float = 0.1, strata: Columns = (), seed: int | None = None
) -> pd.DataFrame:
    """Keep `fraction` of each stratum, drawn without replacement, in the original order.

    A stratum's quota is rounded at random, so every row has the same chance of being kept.
    """
    check_share("fraction", fraction)
    rng = Source(seed).generator()
    kept = np.zeros(len(frame), dtype=bool)
    for rows in members(group_codes(frame, strata)):
        kept[rng.permutation(rows)[: int(fraction * len(rows) + rng.random())]] = True
    return frame[kept].copy()
