"""Invariants as bounds at every level, so that no level leaves a lower one without a solution.

Exact tables alone, or units alone, only need adding up the tree. Together they imply more. An
area with an exact total has a fixed number of *spare* people beyond one for each unit, and they
can live only in the types of unit that it has. An upper area's table is feasible just when its
spare people can be shared out in that way, which `Spare.nearest` settles as a network flow.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from dpcore.census.measurements import Measurements
from dpcore.census.schema import By
from dpcore.errors import InputError

Limits = dict[By, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Spare:
    """The spare people of the areas with exact tables, as seen from a level above them.

    Each row of `people` (by the exact table's cells) and of `allowed` (by type of unit) stands
    for all such areas that lie in the area `owner` and have the same types. `joint` numbers the
    cells of the table `by`, as (exact cell × type).
    """

    by: By
    joint: np.ndarray
    owner: np.ndarray
    people: np.ndarray
    allowed: np.ndarray

    def __getitem__(self, areas: slice) -> "Spare":
        rows = slice(*np.searchsorted(self.owner, [areas.start, areas.stop]))
        owner = self.owner[rows] - areas.start
        return Spare(self.by, self.joint, owner, self.people[rows], self.allowed[rows])

    def nearest(self, wanted: np.ndarray, keep_sum: bool) -> np.ndarray:
        """The feasible spare people of some siblings that moves fewest people from `wanted`."""
        row, block, kind = np.nonzero((self.people > 0)[:, :, None] & self.allowed[:, None, :])
        if not len(row):
            return wanted
        homes = _ones(row * self.people.shape[1] + block, self.people.size)
        tables = _ones(self.owner[row] * self.joint.size + self.joint[block, kind], wanted.size)
        moved = sparse.eye_array(wanted.size)
        blocks = [[homes, None, None], [tables, -moved, moved]]
        targets = [self.people.ravel(), wanted.ravel()]
        if keep_sum:
            blocks.append([_ones(self.joint[block, kind], self.joint.size), None, None])
            targets.append(wanted.sum(axis=0))
        target = np.concatenate(targets)
        result = milp(
            np.r_[np.zeros(len(row)), np.ones(2 * wanted.size)],
            constraints=LinearConstraint(sparse.block_array(blocks), target, target),
        )
        if not result.success:
            raise ArithmeticError("The invariants could not be met. This is a bug in dpcore.")
        return np.rint(tables @ result.x[: len(row)]).astype(np.int64).reshape(wanted.shape)


def _ones(rows: np.ndarray, height: int) -> sparse.csr_array:
    size = len(rows)
    return sparse.csr_array((np.ones(size), (rows, np.arange(size))), (height, size))


def limits(measurements: Measurements) -> tuple[list[Limits], dict[int, Spare]]:
    """The (low, high) bounds on tables at each depth, and the spare people where they matter."""
    tree, schema, units = measurements.hierarchy, measurements.policy.schema, measurements.units
    bounds: list[Limits] = [{} for _ in tree.levels]
    first = 0
    for (lowest, by), values in sorted(measurements.exact.items()):
        for depth in range(first, lowest + 1):
            table = tree.add_up(values, depth, lowest)
            bounds[depth][by] = (table, table)
        first = lowest + 1
    if units is None:
        return bounds, {}
    for depth in range(first, len(bounds)):
        low = tree.add_up(units.counts, depth)
        bounds[depth][units.attribute,] = (low, np.where(low > 0, np.inf, 0))
    if len(measurements.exact) > 1:
        raise InputError(
            "Units can be combined with one exact table, and those that it implies. "
            "Put the policy's invariants at one level, or leave out the units."
        )
    if not measurements.exact:
        return bounds, {}
    [((lowest, exact_by), exact)] = measurements.exact.items()
    if units.attribute in exact_by:
        return bounds, {}

    by = schema.order((*exact_by, units.attribute))
    joint = np.empty((exact.shape[1], units.counts.shape[1]), np.int64)
    joint[schema.groups(exact_by, by), schema.groups((units.attribute,), by)] = range(joint.size)
    occupied = tree.add_up(units.counts, lowest)
    allowed = occupied > 0
    settled = _first_occupants(exact, occupied)
    only = allowed & (allowed.sum(axis=1, keepdims=True) == 1)
    settled = np.where(only[:, None, :], exact[:, :, None], settled)
    people = exact - settled.sum(axis=2)
    low, high = np.empty((2, len(exact), joint.size), np.int64)
    low[:, joint], high[:, joint] = settled, settled + people[:, :, None] * allowed[:, None, :]
    spares = {}
    for depth in range(lowest + 1):
        bounds[depth][by] = (tree.add_up(low, depth, lowest), tree.add_up(high, depth, lowest))
        if depth < lowest:
            keys = np.column_stack([tree.ancestors(depth, lowest), allowed])
            kinds, index = np.unique(keys, axis=0, return_inverse=True)
            merged = _ones(index.ravel(), len(kinds)) @ people
            spares[depth] = Spare(by, joint, kinds[:, 0], merged, kinds[:, 1:] > 0)
    return bounds, spares


def _first_occupants(exact: np.ndarray, occupied: np.ndarray) -> np.ndarray:
    """Give each unit one person, from the largest cells of the area's exact table first."""
    order = np.argsort(-exact, axis=1, kind="stable")
    ends = np.take_along_axis(exact, order, axis=1).cumsum(axis=1)
    ends = np.take_along_axis(ends, np.argsort(order, axis=1), axis=1)[:, :, None]
    unit_ends = occupied.cumsum(axis=1)[:, None, :]
    starts = np.maximum(ends - exact[:, :, None], unit_ends - occupied[:, None, :])
    return np.maximum(np.minimum(ends, unit_ends) - starts, 0)
