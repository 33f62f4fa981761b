"""Two ways to k-anonymity. Neither is differentially private.

A blank matches only another blank, so the results are k-anonymous under the strict count, not
only when a blank is read as "could be anything".
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from dpcore.microdata.columns import Columns, check_k, names
from dpcore.microdata.risk import class_sizes
from dpcore.microdata.strata import DROPPED, group_codes, members, strata_names, stratify

BLANK = -1
EVERY_SUBSET_UP_TO = 6  # keys; with more, only single keys and growing prefixes are tried


def delete_rare(
    frame: pd.DataFrame, keys: Columns, *, k: int = 3, strata: Columns = ()
) -> pd.DataFrame:
    """Delete the rows whose `keys` and `strata` are shared by fewer than k rows."""
    check_k(k, 2)
    keys = names(frame, keys)
    sizes = class_sizes(frame, keys + strata_names(frame, strata, keys))
    return frame[sizes.to_numpy() >= k].copy()


def suppress_locally(
    frame: pd.DataFrame, keys: Columns, *, k: int = 3, strata: Columns = (), small: str = "error"
) -> pd.DataFrame:
    """Blank values of `keys` until every row shares its keys and stratum with k − 1 others.

    The search is greedy: it blanks as few keys of a row as will do, trying first those with
    the most distinct values. Strata are never blanked.
    """
    check_k(k, 2)
    keys = names(frame, keys)
    everyone = np.ones(len(frame), dtype=bool)
    stratum = stratify(frame, strata_names(frame, strata, keys), everyone, k, small)
    frame, stratum = frame[stratum != DROPPED], stratum[stratum != DROPPED]
    codes = np.column_stack([*(pd.factorize(frame[key])[0] for key in keys), stratum])

    at_risk = _sizes(codes) < k
    for subset in _subsets(np.argsort(-codes[:, :-1].max(axis=0), kind="stable").tolist()):
        trial = codes.copy()
        trial[np.flatnonzero(at_risk)[:, None], subset] = BLANK
        settled = at_risk & (_sizes(trial) >= k)
        codes[settled] = trial[settled]
        at_risk &= ~settled
        if not at_risk.any():
            break
    for rows in members(np.where(np.isin(stratum, stratum[at_risk]), stratum, DROPPED)):
        lonely, safe = rows[at_risk[rows]], rows[~at_risk[rows]]
        codes[np.append(lonely, safe[_company(codes[safe], k - len(lonely), k)]), :-1] = BLANK

    result = frame.copy()
    for key, column in zip(keys, codes.T, strict=False):
        whole = isinstance(frame[key].dtype, np.dtype) and frame[key].dtype.kind in "biu"
        result[key] = (frame[key].convert_dtypes() if whole else frame[key]).mask(column == BLANK)
    return result


def _classes(codes: np.ndarray) -> np.ndarray:
    return group_codes(pd.DataFrame(codes), range(codes.shape[1]))


def _sizes(codes: np.ndarray) -> np.ndarray:
    classes = _classes(codes)
    return np.bincount(classes)[classes]


def _subsets(order: list[int]) -> Iterator[list[int]]:
    for size in range(1, len(order) + 1):
        if size == 1 or len(order) <= EVERY_SUBSET_UP_TO:
            yield from map(list, combinations(order, size))
        else:
            yield order[:size]


def _company(codes: np.ndarray, needed: int, k: int) -> np.ndarray:
    """Safe rows to blank beside the last few at risk: spare ones, or else the smallest class."""
    classes = list(members(_classes(codes)))
    spare = np.concatenate([rows[k:] for rows in classes])
    if len(spare) < needed:
        return min(classes, key=len)
    return spare[np.argsort(-(codes[spare] == BLANK).sum(axis=1), kind="stable")[:needed]]
