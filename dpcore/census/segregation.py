"""Indices of residential segregation (Iceland, 2004).

Each takes (areas × groups) counts, and `starts`, where region i is `starts[i]:starts[i + 1]`.
"""

import numpy as np
from scipy.special import entr


def dissimilarity(counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The share of either of two groups that would have to move to even them out in each region.

    It is NaN for a region that lacks one of the groups.

    >>> dissimilarity(np.array([[30, 0], [10, 10]]), np.array([0, 2]))
    array([0.75])
    """
    totals = np.repeat(np.add.reduceat(counts, starts[:-1]), np.diff(starts), axis=0)
    with np.errstate(invalid="ignore"):
        shares = counts / totals
    return np.add.reduceat(np.abs(shares[:, 0] - shares[:, 1]), starts[:-1]) / 2


def entropy_index(counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Theil's multigroup H: 0 if every area mirrors its region, 1 if every area has one group.

    It is NaN for a region with fewer than two groups.
    """

    def entropy(table: np.ndarray) -> np.ndarray:
        people = table.sum(axis=1)
        return people * entr(table / np.maximum(people, 1)[:, None]).sum(axis=1)

    within = np.add.reduceat(entropy(counts), starts[:-1])
    with np.errstate(invalid="ignore"):
        return 1 - within / entropy(np.add.reduceat(counts, starts[:-1]))
