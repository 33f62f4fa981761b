"""Predict each table's error from a policy, before any data is touched."""

from collections.abc import Mapping
from itertools import combinations, pairwise
from math import inf, prod, sqrt

import pandas as pd

from dpcore.census.measurements import Epsilon, allocate
from dpcore.census.policies import as_policy
from dpcore.census.policy import Policy
from dpcore.errors import InputError, unknown

CHILDREN = 30


def plan(
    policy: Policy | str,
    epsilon: Epsilon,
    areas: Mapping[str, int] | None = None,
    occupied: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    """The predicted root mean square error of one count, with levels as rows and tables as columns.

    This is the exact error of the least-squares fit on an even tree, without non-negativity and
    rounding. `areas` gives the number of areas at each level; a level that it omits has 30 for
    each parent. Non-negativity pins empty cells near 0, so on sparse data the prediction is too
    high. `occupied` allows for that, with a guess of how many categories of an attribute a typical
    area really has. A table that the measurements do not determine has an infinite error.

    Every table is a Kronecker product of identities and sums, so all share their eigenspaces: one
    for each subset of the attributes. In each, the fit is a problem about one number per area.

    >>> float(plan("bureau-1940", 1).loc["state", "total"])
    0.0
    """
    policy = as_policy(policy)
    sizes = _sizes(policy, occupied or {})
    children = _children(policy, areas or {})
    noises = allocate(policy, epsilon)[1]
    depths = {level: depth for depth, level in enumerate(policy.levels)}
    tables = {"total": (), **policy.tables}
    cells = {name: prod(sizes[attribute] for attribute in by) for name, by in tables.items()}
    variances = {name: [0.0] * len(depths) for name in tables}
    varied = [name for name, size in sizes.items() if size > 1]
    for subset in (set(s) for k in range(len(varied) + 1) for s in combinations(varied, k)):
        precision = [0.0] * len(depths)
        for (level, table), noise in noises.items():
            if subset <= set(tables[table]):
                precision[depths[level]] += 1 / (cells[table] * max(noise.variance, 1e-300))
        exact = max((depth for depth, by in policy.exact() if subset <= set(by)), default=-1)
        errors = _down_the_tree(precision, children, exact, policy.estimator == "pooled")
        dimension = prod(sizes[name] - 1 for name in subset)
        for name, by in tables.items():
            if subset <= set(by):
                for depth, error in enumerate(errors):
                    variances[name][depth] += error * dimension / cells[name] ** 2
    frame = pd.DataFrame(variances, index=pd.Index(list(depths), name="level"))
    return frame.map(sqrt)


def _down_the_tree(
    precision: list[float], children: list[float], exact: int, pooled: bool
) -> list[float]:
    """The variance at each depth of one number that is exact down to the depth `exact`."""
    if pooled:
        for depth in range(len(precision) - 1, 0, -1):
            precision[depth - 1] += precision[depth] / children[depth]
    variances: list[float] = []
    for depth, siblings in enumerate(children):
        own = 1 / precision[depth] if precision[depth] else inf
        if depth <= exact:
            variances.append(0)
        elif depth == 0:
            variances.append(own)
        else:
            inherited = variances[-1] / siblings**2
            variances.append(inherited + (own * (1 - 1 / siblings) if siblings > 1 else 0))
    return variances


def _sizes(policy: Policy, occupied: Mapping[str, int]) -> dict[str, int]:
    sizes = dict(zip(policy.schema.attributes, policy.schema.shape, strict=True))
    for name, size in occupied.items():
        if name not in sizes:
            raise unknown("attribute", name, sizes)
        if not 1 <= size <= sizes[name]:
            raise InputError(f"Give from 1 to {sizes[name]} occupied categories of {name!r}.")
    return {**sizes, **occupied}


def _children(policy: Policy, areas: Mapping[str, int]) -> list[float]:
    for level in areas:
        if level not in policy.levels:
            raise unknown("level", level, policy.levels)
    counts = [1]
    for level in policy.columns:
        counts.append(areas.get(level, counts[-1] * CHILDREN))
        if counts[-1] < counts[-2]:
            raise InputError(f"Give at least {counts[-2]} areas for {level!r}, one per parent.")
    return [1, *(lower / upper for upper, lower in pairwise(counts))]
