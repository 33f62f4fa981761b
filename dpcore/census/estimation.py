"""From noisy measurements to a release. All of this is post-processing."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from dpcore.census.counts import Census, tabulate, with_units
from dpcore.census.levels import Level, arrange
from dpcore.census.measurements import Epsilon, Measurements, measure
from dpcore.census.policy import Policy
from dpcore.census.threads import one_thread
from dpcore.privacy import Receipt, Source

LEAVES_PER_TASK = 8000


@dataclass(frozen=True, eq=False)
class Release:
    """Private counts, whole and consistent at every level, with their receipt."""

    census: Census
    receipt: Receipt

    @cached_property
    def counts(self) -> pd.DataFrame:
        """The counts as a long table."""
        return self.census.to_frame()


def estimate(measurements: Measurements, executor: Executor | None = None) -> Release:
    """Fit and round each level in turn, from the root down.

    Subtrees run on `executor`: a process pool, or `client.get_executor()` of Dask. The tree alone
    decides how the work is cut, so the result does not depend on where it runs.
    """
    tree, levels = measurements.hierarchy, arrange(measurements)
    depth = 0
    while depth < len(levels) - 2 and np.diff(tree.starts(depth, -1)).max() > 2 * LEAVES_PER_TASK:
        depth += 1
    tops = _descend(None, levels[: depth + 1])
    task = tree.starts(depth, -1)[:-1] // LEAVES_PER_TASK
    cuts = [0, *(np.flatnonzero(np.diff(task)) + 1), len(tops)]
    parts = [slice(start, stop) for start, stop in pairwise(cuts)]
    run = map if executor is None or len(parts) == 1 else executor.map
    subtrees = [_subtree(levels[depth + 1 :], part) for part in parts]
    counts = np.concatenate(list(run(_descend, [tops[part] for part in parts], subtrees)))
    census = Census(tree, measurements.policy.schema, counts, measurements.units)
    return Release(census, measurements.receipt)


def topdown(
    counts: Census | pd.DataFrame,
    policy: Policy | str,
    *,
    epsilon: Epsilon,
    units: pd.DataFrame | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Release:
    """Release a census: `measure`, then `estimate`. With a seed, the release is for study only."""
    census = counts if isinstance(counts, Census) else tabulate(counts, policy)
    if units is not None:
        census = with_units(census, units)
    return estimate(measure(census, policy, epsilon, Source(seed)), executor)


def _subtree(levels: Sequence[Level], areas: slice) -> list[Level]:
    parts = []
    for level in levels:
        part, areas = level.under(areas)
        parts.append(part)
    return parts


def _descend(parents: np.ndarray | None, levels: Sequence[Level]) -> np.ndarray:
    with one_thread():
        counts = levels[0].share(parents)
    return _descend(counts, levels[1:]) if len(levels) > 1 else counts
