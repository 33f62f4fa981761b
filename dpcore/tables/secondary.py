"""The fewest further cells that put every small cell on a cycle.

This is an integer programme with a 0/1 variable for each cell, solved by cutting planes. In a
smallest pattern every hidden cell is on a cycle, so wherever a hidden cell crosses a division
of the rows and columns into two sets, a second one must cross it, and changes must be able to
pass in both directions. Single rows and columns are the first divisions; each solution that
still pins a cell shows which to add.
"""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from dpcore.tables.cycles import arcs, pinned, reachable

# Limits on work rather than time, so that the answer is the same on a slow machine.
ROUNDS = 200
REFINING_ROUNDS = 10
NODES = 2_000


def complement(
    counts: np.ndarray, primary: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, bool]:
    """A pattern within `allowed` that hides and protects `primary`, and whether it is proven
    smallest. Every primary cell must be on a cycle of `allowed`.

    Among patterns of that size it looks for one that hides low counts, and zeros last.
    """
    positive = counts > 0
    if not pinned(primary, positive).any():
        return primary, True
    programme = _Programme(positive, primary, allowed)
    best, proven = allowed, False
    for _ in range(ROUNDS):
        trial, exact = programme.solve(np.ones(counts.shape))
        if trial is None:
            break
        mended = _mend(trial, positive, primary, allowed)
        best = min(best, mended, key=np.sum)
        proven = exact and best.sum() == trial.sum()
        if proven or not exact:
            break
        programme.exclude(trial)
    if best is allowed and not proven:
        best = _mend(primary, positive, primary, allowed)

    cost = np.log1p(np.where(positive, counts, 2 * counts.max()))
    for _ in range(REFINING_ROUNDS):
        trial, _ = programme.solve(cost, most=int(best.sum()))
        if trial is None:
            break
        if not (pinned(trial, positive) & primary).any():
            return trial, proven
        programme.exclude(trial)
    return best, proven


def _mend(
    hidden: np.ndarray, positive: np.ndarray, primary: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Close the cheapest cycle through each pinned cell, then give back what is not needed."""
    hidden, height = hidden.copy(), len(hidden)
    if not (pinned(hidden, positive) & primary).any():
        return hidden
    while len(exposed := np.argwhere(pinned(hidden, positive) & primary)):
        row, column = exposed[0]
        usable, free = allowed.copy(), hidden.copy()
        usable[row, column] = free[row, column] = False
        graph = arcs(usable, positive) - 0.999 * arcs(free, positive)
        ends = [row, column + height]
        length, previous = dijkstra(graph, indices=ends, return_predecessors=True)
        way = int(length[1, ends[0]] < length[0, ends[1]])
        node = ends[1 - way]
        while (before := previous[way, node]) >= 0:
            hidden[min(node, before), max(node, before) - height] = True
            node = before
    for row, column in np.argwhere(hidden & ~primary):
        hidden[row, column] = False
        hidden[row, column] = (pinned(hidden, positive) & primary).any()
    return hidden


class _Programme:
    """The constraints found so far.

    Variables are the cells, row by row, then one switch for each division, which is on
    when any hidden cell crosses it.
    """

    def __init__(self, positive: np.ndarray, primary: np.ndarray, allowed: np.ndarray) -> None:
        self.positive, self.primary, self.allowed = positive, primary, allowed
        self.variables = primary.size
        self.rows: list[tuple[np.ndarray, np.ndarray, float]] = []
        self.seen: set[bytes] = set()
        for single in np.eye(sum(primary.shape), dtype=bool):
            self._divide(single)

    def _divide(self, inside: np.ndarray) -> None:
        key = (inside ^ inside[0]).tobytes()
        if key in self.seen:
            return
        self.seen.add(key)
        row_in, column_in = inside[: len(self.primary), None], inside[len(self.primary) :]
        crossing = (row_in != column_in) & self.allowed
        demands = [(crossing, 2), *((crossing & (self.positive | s), 1) for s in (row_in, ~row_in))]
        if (crossing & self.primary).any():
            for cells, least in demands:
                self._require(np.flatnonzero(cells), least)
            return
        switch, self.variables = self.variables, self.variables + 1
        for cells, least in demands:
            self._require(np.flatnonzero(cells), 0, switch, least)
        for cell in np.flatnonzero(crossing):
            self._require(np.array([switch]), 0, cell, 1)

    def _require(self, summed: np.ndarray, least: int, other: int = 0, times: int = 0) -> None:
        """Add the constraint sum(summed) − times · other ≥ least."""
        weights = np.append(np.ones(len(summed)), -times)
        self.rows.append((np.append(summed, other), weights, least))

    def exclude(self, hidden: np.ndarray) -> None:
        """Add the divisions that `hidden` violates."""
        for row, column in np.argwhere(pinned(hidden, self.positive)):
            others = hidden.copy()
            others[row, column] = False
            graph = arcs(others, self.positive)
            ends = (row, column + len(hidden))
            for directed in (graph, graph.T.tocsr()):
                for start, end in (ends, ends[::-1]):
                    if not (side := reachable(directed, start))[end]:
                        self._divide(side)

    def solve(self, cost: np.ndarray, most: int | None = None) -> tuple[np.ndarray | None, bool]:
        """The cheapest pattern of at most `most` cells, if one is found, and if it is optimal."""
        columns, weights, least = zip(*self.rows, strict=True)
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        matrix = csr_array(
            (np.concatenate(weights), np.concatenate(columns).astype(np.int32), starts),
            shape=(len(least), self.variables),
        )
        matrix.sum_duplicates()

        def padded(cells: np.ndarray, switches: int) -> np.ndarray:
            return np.pad(cells.ravel(), (0, self.variables - cells.size), constant_values=switches)

        is_cell = padded(np.ones(cost.shape), 0)
        constraints = [LinearConstraint(matrix, least)]
        if most is not None:
            constraints.append(LinearConstraint(is_cell, ub=most))
        found = milp(
            padded(cost * ~self.primary, 0),
            constraints=constraints,
            integrality=np.ones(self.variables),
            bounds=Bounds(padded(self.primary, 0), padded(self.allowed, 1)),
            options={"node_limit": NODES if most is None else 1},
        )
        if found.x is None:
            return None, False
        return found.x[: cost.size].reshape(cost.shape) > 0.5, bool(found.success)
