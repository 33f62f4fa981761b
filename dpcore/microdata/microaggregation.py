"""MDAV microaggregation (Domingo-Ferrer and Torra, 2005). It is not differentially private."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from dpcore.microdata.columns import (
    Columns,
    check_k,
    complete,
    location_and_scale,
    names,
    numbers,
    replaced,
    warn_unchanged,
)
from dpcore.microdata.strata import DROPPED, members, strata_names, stratify

SHELL = 256  # points looked at before the triangle inequality is asked how many more matter
RESORT = 512  # points taken between two sorts


def mdav(
    frame: pd.DataFrame, columns: Columns, *, k: int = 3, strata: Columns = (), small: str = "error"
) -> pd.DataFrame:
    """Replace `columns` by the means of disjoint groups of k to 2k − 1 similar rows.

    Unlike `centroids`, the result is k-anonymous in `columns` among the complete rows. Means
    are kept and variances shrink. Missing values and `small` are treated as in `centroids`.
    """
    check_k(k, 2)
    columns = names(frame, columns)
    values = numbers(frame, columns)
    usable = complete(values)
    codes = stratify(frame, strata_names(frame, strata, columns), usable, k, small)
    mean, scale = location_and_scale(values[usable & (codes != DROPPED)])
    released = np.full(values.shape, np.nan)
    for rows in members(np.where(usable, codes, DROPPED)):
        for group in mdav_groups((values[rows] - mean) / scale, k):
            released[rows[group]] = values[rows[group]].mean(axis=0)
    warn_unchanged(values, released, columns)
    return replaced(frame, columns, released)[codes != DROPPED]


def mdav_groups(points: np.ndarray, k: int) -> list[np.ndarray]:
    """Group the point furthest from the mean with its neighbours, then the point furthest
    from that one with its own, and repeat."""
    rest, groups = _Remaining(points), []
    while rest.size >= 2 * k:
        outermost = rest.furthest(rest.total / rest.size)
        groups.append(rest.take_nearest(outermost, k))
        if rest.size >= 2 * k:
            groups.append(rest.take_nearest(rest.furthest(outermost), k))
    return [*groups, rest.rows[rest.free]]


class _Remaining:
    """The points not yet grouped, sorted from the outside in.

    MDAV only ever asks about the rim of the cloud, so the triangle inequality confines each
    search to a prefix of this order. The answers are those of a full scan.
    """

    def __init__(self, points: np.ndarray) -> None:
        self._sort(points, np.arange(len(points)))

    def _sort(self, points: np.ndarray, rows: np.ndarray) -> None:
        self.size, self.total = len(points), points.sum(axis=0)
        self.anchor = self.total[None] / self.size
        depth = -cdist(self.anchor, points)[0]
        order = np.argsort(depth, kind="stable")
        self.points, self.rows, self.depth = points.take(order, axis=0), rows[order], depth[order]
        self.free = np.ones(self.size, dtype=bool)

    def _distances(self, point: np.ndarray, count: int, if_taken: float) -> np.ndarray:
        squared = cdist(point[None], self.points[:count], "sqeuclidean")[0]
        squared[~self.free[:count]] = if_taken
        return squared

    def _outside(self, radius: float) -> int:
        """How many points lie at least `radius` from the anchor, allowing for rounding."""
        return int(self.depth.searchsorted(1e-9 - radius, side="right"))

    def _radius(self, point: np.ndarray) -> float:
        return float(np.sqrt(((point - self.anchor) ** 2).sum()))

    def furthest(self, point: np.ndarray) -> np.ndarray:
        squared = self._distances(point, SHELL + len(self.free) - self.size, -1.0)
        count = self._outside(np.sqrt(squared.max()) - self._radius(point))
        if count > len(squared):
            squared = self._distances(point, count, -1.0)
        return self.points[squared.argmax()]

    def take_nearest(self, point: np.ndarray, k: int) -> np.ndarray:
        radius = self._radius(point)
        first = self._outside(radius) + SHELL + k + len(self.free) - self.size
        squared = self._distances(point, first, np.inf)
        bound = np.partition(squared, k - 1)[k - 1]
        count = self._outside(radius - np.sqrt(bound))
        if count > len(squared):
            squared = self._distances(point, count, np.inf)
        near = np.flatnonzero(squared <= bound)
        near = near[np.argsort(squared[near], kind="stable")[:k]]

        group = self.rows[near]
        self.free[near] = False
        self.size -= k
        self.total = self.total - self.points[near].sum(axis=0)
        if len(self.free) - self.size >= RESORT:
            self._sort(self.points[self.free], self.rows[self.free])
        return group
