"""Weighted non-negative least squares for many families at once.

Families of like shape are padded into one stack and solved by splitting. The rare one that is slow
to converge, as when its weights differ a millionfold, goes to a general solver.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dpcore.census.family import Family
from dpcore.census.programme import Programme
from dpcore.census.splitting import Stack, iterate

BATCH = 20_000
"""Numbers in a batch's arrays: enough to hide Python's overhead, few enough to stay in cache."""
TOLERANCE = 4e-6
"""The mean squared disagreement at which to stop, in units of the smallest noise variance."""
RAKINGS = 4


def fit(families: Sequence[Family], tolerance: float = TOLERANCE) -> list[np.ndarray]:
    """The best real-valued children of each family. They are non-negative and add up to the
    parent; bounds on their sums hold to the tolerance, and exactly after rounding."""
    fitted: dict[int, np.ndarray] = {}
    for batch in _batches(families):
        solved = _solve([families[index] for index in batch], tolerance)
        fitted.update(zip(batch, solved, strict=True))
    return [fitted[index] for index in range(len(families))]


def _batches(families: Sequence[Family]) -> Iterator[list[int]]:
    shapes = [family.values.shape for family in families]
    batch: list[int] = []
    rows = columns = 0
    for index in sorted(range(len(families)), key=lambda i: (shapes[i][1] // 12, shapes[i][0])):
        height, width = shapes[index]
        rows, columns = max(rows, height), max(columns, width)
        if batch and (len(batch) + 1) * max(rows, columns // 4) * columns > BATCH:
            yield batch
            batch, rows, columns = [], height, width
        batch.append(index)
    if batch:
        yield batch


def _metric(family: Family, expand: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step's metric, which affects the speed alone, and the strictness of the stopping rule.

    A column that stays clear of its bounds converges fastest near its own weight. A cell that is
    often 0, being small beside its noise, adds the precision that the other columns lend it.
    """
    size = len(family.cells)
    weights, typical = family.weights.mean(axis=0), np.maximum(guess[:, :size].mean(axis=0), 0)
    stiffest = (expand @ weights).max()
    fixed = (family.low == family.high).mean(axis=0)
    least = weights[weights > 0].min()
    metric = 0.6 * weights + (least if weights[0] else least**0.6 * stiffest**0.4)
    metric[size:] += stiffest * fixed[size:]
    trial = stiffest / (1 + typical**2 * stiffest)
    variance = np.diag(np.linalg.inv((expand * metric) @ expand.T + np.diag(trial)))
    lent = np.maximum(1 / variance - trial, metric[:size])
    metric[:size] += lent * np.maximum(fixed[:size], 0.8 / (1 + 0.5 * typical * np.sqrt(lent)))
    # A miss at an invariant changes the objective in proportion; elsewhere, by its square.
    strictness = np.maximum(1, stiffest / metric) * np.where(family.low.any(axis=0), 20, 1)
    return metric, strictness / len(metric)


def _projection(expand: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """The matrix that takes a row of cells and sums to the nearest one whose sums are right."""
    weighted = expand * metric
    return weighted.T @ np.linalg.solve(weighted @ expand.T, expand)


def _first_guess(family: Family, expand: np.ndarray) -> np.ndarray:
    """Least squares without the inequalities.

    Where the tables leave a choice, the iteration ends near this guess. So whatever no table
    measures is filled in by `_rake`, and corrections fall mostly on the parent's larger cells.
    """
    weights = family.weights.mean(axis=0)
    exact = (family.low == family.high).all(axis=0)
    values = np.where(exact, family.low, family.values)
    blind = (weights == 0) & ~exact
    # The range of the metric is kept narrow enough for the projection to be computed accurately.
    metric = np.where(exact, 100, np.maximum(weights / weights.max(), 1e-3))
    if family.parent is None:
        return values @ _projection(expand, np.where(blind, 1e-6, metric))
    parent = family.parent @ expand
    start = _rake(family, values, ~blind) @ expand if blind.any() else 0
    metric[blind] = 1e-5 * np.maximum(parent.min() / parent[blind], 1e-3)
    guess = start + np.where(blind, 0, values - start) @ _projection(expand, metric)
    return guess + parent / family.children - guess.mean(axis=0)


def _rake(family: Family, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Children with their parent's associations between attributes, scaled to their own tables."""
    assert family.parent is not None
    size = len(family.cells)
    targets = np.clip(values, family.low, family.high)[:, size:] + 0.1
    table = (family.sums.sum(axis=0).cumsum() - 1) // size
    tables = [table == each for each in np.unique(table[known[size:]])]
    x = np.where(family.high[:, :size] > 0, 1.0, 1e-9)
    for _ in range(RAKINGS):
        x *= family.parent / x.sum(axis=0)
        for columns in tables:
            sums = family.sums[:, columns]
            x *= (targets[:, columns] / (x @ sums)) @ sums.T
    return x * (family.parent / x.sum(axis=0))


def _solve(families: Sequence[Family], tolerance: float) -> Iterator[np.ndarray]:
    stack = Stack.zeros(len(families), *np.max([each.values.shape for each in families], axis=0))
    frames = [_load(stack, index, family) for index, family in enumerate(families)]
    solutions, done = iterate(stack, tolerance, families[0].parent is not None)
    for family, (guess, unit), z, good in zip(families, frames, solutions, done, strict=True):
        y = guess + z[: len(guess), : len(unit)] / unit
        yield _settle(family, (y if good else _finish(family, y))[:, : len(family.cells)])


def _load(stack: Stack, index: int, family: Family) -> tuple[np.ndarray, np.ndarray]:
    """Put a family on the stack, as (y − guess) · unit. Gives the guess and the unit.

    That distance is about as large as the noise, so single precision is enough even for a nation.
    """
    height, width = family.values.shape
    here = (index, slice(height), slice(width))
    expand = family.expand(np.eye(len(family.cells)))
    guess = _first_guess(family, expand)
    metric, stack.strictness[index, 0, :width] = _metric(family, expand, guess)
    unit, trust = np.sqrt(metric), family.weights / (family.weights + metric)
    stack.keep[here], stack.pull[here] = 1 - trust, trust * (family.values - guess) * unit
    stack.low[here], stack.high[here] = (family.low - guess) * unit, (family.high - guess) * unit
    stack.project[index, :width, :width] = _projection(expand * unit, np.ones(width))
    stack.average[index, 0, :height] = 1 / height
    return guess, unit


def _finish(family: Family, y: np.ndarray) -> np.ndarray:
    """Solve by the general solver, staying near `y` where the tables leave a choice."""
    blind = family.weights == 0
    values = np.where(blind, y, family.values)
    weights = np.where(blind, 1e-4 * family.weights[~blind].min(), family.weights)
    programme = Programme.of(replace(family, values=values, weights=weights))
    if (z := programme.solve()) is not None:
        return values + programme.unit * z.reshape(y.shape)
    warnings.warn(
        "A fit did not converge. The release is private and consistent, but may be less accurate "
        "than its measurements allow. Give the policy's smallest shares more budget.",
        RuntimeWarning,
        stacklevel=2,
    )
    return y


def _settle(family: Family, x: np.ndarray) -> np.ndarray:
    """The nearest non-negative columns that add up to the parent: lower each by a threshold."""
    low, high = family.low[:, : x.shape[1]], family.high[:, : x.shape[1]]
    x = np.where(high > low, np.minimum(x, high) - low, -np.inf)
    if family.parent is not None:
        excess = np.sort(x, axis=0)[::-1].cumsum(axis=0) - (family.parent - low.sum(axis=0))
        x = x - np.nan_to_num((excess / np.arange(1, len(x) + 1)[:, None]).max(axis=0))
    return low + np.maximum(x, 0)
