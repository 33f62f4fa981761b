"""The problem that TopDown solves again and again: share one parent among its children."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Margin:
    """What is known of one table in each of some areas: a noisy value, and exact bounds.

    `groups` gives the table's cell for each cell of the schema. The other arrays are
    (areas × the table's cells); `weights`, the inverse variances, may have one column for all.
    """

    groups: np.ndarray
    values: np.ndarray | None = None
    weights: np.ndarray | None = None
    low: np.ndarray | None = None
    high: np.ndarray | None = None

    def __getitem__(self, areas: slice) -> "Margin":
        arrays = (self.values, self.weights, self.low, self.high)
        return Margin(self.groups, *(None if each is None else each[areas] for each in arrays))


@dataclass(frozen=True, eq=False)
class Family:
    """Find x ≥ 0, children × cells, whose columns add up to `parent`. With y = [x, x @ sums],
    minimise Σ weights · (y − values)² subject to low ≤ y ≤ high.

    Only the `cells` in which the parent has people are kept: the others are 0 in every child.
    The root is the only child of a family whose `parent` is None.
    """

    cells: np.ndarray
    parent: np.ndarray | None
    sums: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, parent: np.ndarray | None, margins: Sequence[Margin], areas: slice) -> "Family":
        """The family of `areas`. The first margin must be the table of all cells."""
        cells = margins[0].groups if parent is None else np.flatnonzero(parent)
        kept = [cells, *(np.flatnonzero(np.bincount(m.groups[cells])) for m in margins[1:])]
        shape = (areas.stop - areas.start, sum(map(len, kept)))
        values, weights, low = np.zeros((3, *shape))
        high = np.full(shape, np.inf)
        sums = np.empty((len(cells), shape[1]))
        stop = 0
        for margin, groups in zip(margins, kept, strict=True):
            columns = slice(stop, stop := stop + len(groups))
            sums[:, columns] = margin.groups[cells, None] == groups
            if margin.values is not None and margin.weights is not None:
                values[:, columns] = margin.values[areas, groups]
                weights[:, columns] = margin.weights[areas].take(groups, axis=1, mode="clip")
            if margin.low is not None and margin.high is not None:
                low[:, columns] = margin.low[areas, groups]
                high[:, columns] = margin.high[areas, groups]
                closed = margin.high[areas, margin.groups[cells]] == 0
                high[:, : len(cells)][closed] = 0
        totals = None if parent is None else parent[cells]
        return cls(cells, totals, sums[:, len(cells) :], values, weights, low, high)

    @property
    def children(self) -> int:
        return len(self.values)

    def expand(self, x: np.ndarray) -> np.ndarray:
        """The cells, followed by their sums."""
        return np.concatenate([x, x @ self.sums], axis=-1)

    def objective(self, x: np.ndarray) -> float:
        return float((self.weights * (self.expand(x) - self.values) ** 2).sum())

    def allows(self, x: np.ndarray) -> bool:
        """Whether whole counts meet every constraint."""
        y = self.expand(x)
        adds_up = self.parent is None or (x.sum(axis=0) == self.parent).all()
        return bool(adds_up and (self.low <= y).all() and (y <= self.high).all())
