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
TOLERANCE = 1e-5
"""The mean squared disagreement of the two halves at which to stop, in units of noise variance."""
RELAXATION = 1.8
CHECK_EVERY = 10
MAX_STEPS = 3000
P = dict(a=0.3, b=1.0, c=1.0, d=1.0)
STEPS = []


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


def _penalties(family: Family) -> np.ndarray:
    """The step's metric, one number for each column. It affects the speed, not the answer."""
    size = len(family.cells)
    weights = family.weights.mean(axis=0)
    curvature = weights[:size] + family.sums @ weights[size:]
    top = curvature.max()
    if family.parent is None:
        rare = np.ones(len(weights))
    else:
        mean = family.expand(family.parent) / family.children
        rare = 1 / (1 + P["b"] * mean * np.sqrt(top))
    rho = weights + top * (P["a"] * rare ** P["c"] + 1e-3 * P["d"])
    return rho + top * (family.low == family.high).mean(axis=0)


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
        rho = _penalties(family)
        expand = family.expand(np.eye(len(family.cells)))
        weighted = expand * rho
        matrix = weighted.T @ np.linalg.solve(weighted @ expand.T, expand)
        guess = family.values @ matrix
        if family.parent is not None:
            guess += family.parent @ expand / height - guess.mean(axis=0)
            average[index, 0, :height] = 1 / height
        guesses.append(guess[:, : len(family.cells)])
        trust = family.weights / (family.weights + rho)
        keep[here], pull[here] = 1 - trust, trust * (family.values - guess)
        low[here], high[here] = family.low - guess, family.high - guess
        project[index, :width, :width] = matrix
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
    STEPS.append((turn, state.size))
    return [
        _settle(family, guess + near[index, : len(guess), : guess.shape[1]])
        for index, (family, guess) in enumerate(zip(families, guesses, strict=True))
    ]


def _settle(family: Family, x: np.ndarray) -> np.ndarray:
    """Scale away what the iteration left of the gap between the children and their parent."""
    allowed = family.high[:, : len(family.cells)] > 0
    x = np.maximum(x, 1e-9) * allowed
    return x if family.parent is None else x * (family.parent / x.sum(axis=0))
