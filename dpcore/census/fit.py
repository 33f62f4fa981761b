"""Weighted non-negative least squares for many families at once, by Douglas–Rachford splitting.

Each step alternates two easy problems. One treats every cell and every sum as a free number, so
that it is a weighted mean, clipped to the bounds. The other projects onto tables whose sums are
right and which add up to the parent. All children have the same tables, so its matrix is the
Kronecker product of "subtract the mean child" and one small matrix for each family. Families of
like shape are padded into one array, and a step is then a few NumPy calls for all of them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dpcore.census.family import Family

BATCH = 30_000
"""Numbers in a batch's arrays: enough to hide Python's overhead, few enough to stay in cache."""
TOLERANCE = 1e-7
"""The mean squared disagreement of the two halves at which to stop, in units of noise variance."""
RELAXATION = 1.8
CHECK_EVERY = 10
MAX_STEPS = 3000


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


def _metric(family: Family, expand: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The step's metric, one number for each column. It affects the speed, not the answer.

    A column that stays clear of its bounds converges fastest under its own weight. A cell that is
    often 0, being small beside its noise, adds the precision that the other columns lend it.
    """
    size = len(family.cells)
    weights, typical = family.weights.mean(axis=0), np.maximum(guess[:, :size].mean(axis=0), 0)
    stiffest = (expand @ weights).max()
    metric = weights + weights[weights > 0].min()
    metric += stiffest * (family.low == family.high).mean(axis=0) * (np.arange(len(metric)) >= size)
    trial = stiffest / (1 + typical**2 * stiffest)
    variance = np.diag(np.linalg.inv((expand * metric) @ expand.T + np.diag(trial)))
    lent = np.maximum(1 / variance - trial, metric[:size])
    fixed = (family.low == family.high)[:, :size].mean(axis=0)
    metric[:size] += lent * np.maximum(fixed, 1 / (1 + 0.2 * typical * np.sqrt(lent)))
    return metric


def _projection(expand: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """The matrix that takes a row of cells and sums to the nearest one whose sums are right."""
    weighted = expand * metric
    return weighted.T @ np.linalg.solve(weighted @ expand.T, expand)


def _first_guess(family: Family, expand: np.ndarray) -> np.ndarray:
    """Least squares without the inequalities. In whatever no table measures, a child is taken to
    resemble its parent."""
    weights = family.weights.mean(axis=0)
    exact = (family.low == family.high).all(axis=0)
    values = np.where(exact, family.low, family.values)
    metric = np.where(exact, 100 * weights.max(), weights)
    blind = metric == 0
    project = _projection(expand, np.where(blind, 1e-6 * metric[~blind].min(), metric))
    if family.parent is None:
        return values @ project
    parent = family.parent @ expand
    values[:, blind] = np.outer(values @ (metric * parent) / (metric @ parent**2), parent[blind])
    guess = values @ project
    return guess + parent / family.children - guess.mean(axis=0)


def _solve(families: Sequence[Family], tolerance: float) -> list[np.ndarray]:
    count = len(families)
    rows, columns = np.max([family.values.shape for family in families], axis=0)
    # The iteration works on the distance from a first guess. That is about as large as the noise,
    # so single precision is enough even for a nation.
    keep, pull, low, high, state = np.zeros((5, count, rows, columns), np.float32)
    project = np.zeros((count, columns, columns), np.float32)
    average, metric = np.zeros((count, 1, rows), np.float32), np.zeros((count, columns), np.float32)
    guesses = []
    for index, family in enumerate(families):
        height, width = family.values.shape
        here = (index, slice(height), slice(width))
        expand = family.expand(np.eye(len(family.cells)))
        guess = _first_guess(family, expand)
        rho = _metric(family, expand, guess)
        if family.parent is not None:
            average[index, 0, :height] = 1 / height
        guesses.append(guess[:, : len(family.cells)])
        trust = family.weights / (family.weights + rho)
        keep[here], pull[here] = 1 - trust, trust * (family.values - guess)
        low[here], high[here] = family.low - guess, family.high - guess
        project[index, :width, :width] = _projection(expand, rho)
        metric[index, :width] = rho / (height * width)
    real = np.arange(rows) < np.array([[family.children] for family in families])
    capped = any(np.isfinite(family.high).any() for family in families)

    near, step, mirror = np.empty((3, count, rows, columns), np.float32)
    for turn in range(1, MAX_STEPS + 1):
        np.multiply(state, keep, out=near)
        near += pull
        np.maximum(near, low, out=near)
        if capped:
            np.minimum(near, high, out=near)
        np.subtract(near, state, out=mirror)
        mirror += near
        mirror -= average @ mirror
        np.matmul(mirror, project, out=step)
        step -= near
        if turn % CHECK_EVERY == 0:
            gaps = (real[:, None, :].astype(np.float32) @ np.square(step))[:, 0] * metric
            if gaps.sum(axis=1).max() < tolerance:
                break
        step *= RELAXATION
        state += step
    near = state * keep + pull
    return [
        _settle(family, guess + near[index, : len(guess), : guess.shape[1]])
        for index, (family, guess) in enumerate(zip(families, guesses, strict=True))
    ]


def _settle(family: Family, x: np.ndarray) -> np.ndarray:
    """The nearest non-negative columns that add up to the parent: lower each by a threshold."""
    low, high = family.low[:, : x.shape[1]], family.high[:, : x.shape[1]]
    x = np.where(high > low, np.minimum(x, high) - low, -np.inf)
    if family.parent is not None:
        excess = np.sort(x, axis=0)[::-1].cumsum(axis=0) - (family.parent - low.sum(axis=0))
        x = x - np.nan_to_num((excess / np.arange(1, len(x) + 1)[:, None]).max(axis=0))
    return low + np.maximum(x, 0)
