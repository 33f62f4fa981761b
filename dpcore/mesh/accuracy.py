"""How far a release lies from the truth. These figures are not private: never publish them."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from dpcore.mesh.grid import Floats, Ints, Shape, as_counts, block_sums, positive_whole
from dpcore.mesh.methods import estimate, measure
from dpcore.privacy import Budget, Source, parse_epsilon

if TYPE_CHECKING:
    import xarray as xr


def mirror(counts: ArrayLike, shape: Shape = (512, 512)) -> Ints:
    """The grid reflected at its far edges until it fills `shape`, or cut down to it."""
    grid = as_counts(counts)[: shape[0], : shape[1]]
    return np.pad(grid, [(0, shape[0] - len(grid)), (0, shape[1] - grid.shape[1])], "symmetric")


def square_errors(error: ArrayLike, sides: Iterable[int]) -> Floats:
    """The mean absolute sum of `error` over the whole aligned squares of each side."""
    grid = np.asarray(error, dtype=float)
    sums, last, means = grid, 1, []
    for side in sides:
        if side % last:
            sums, last = grid, 1
        sums, last = block_sums(sums, side // last), side
        whole = sums[: len(grid) // side, : grid.shape[1] // side]
        means.append(np.abs(whole).mean() if whole.size else np.nan)
    return np.array(means)


def rectangle_errors(error: ArrayLike, count: int = 2000, seed: int = 0) -> float:
    """The mean absolute sum of `error` over rectangles whose corners are uniform on the grid."""
    table = np.pad(np.asarray(error, dtype=float).cumsum(axis=1).cumsum(axis=0), (1, 0))
    rng = np.random.default_rng(seed)
    (top, bottom), (left, right) = (
        np.sort(rng.integers(n - 1, size=(2, count)), axis=0) + np.array([[0], [1]])
        for n in table.shape
    )
    sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    return float(np.abs(sums).mean())


def describe(counts: ArrayLike) -> dict[str, float]:
    """A grid's total, its number of negative cells, and the share of its cells that are not 0."""
    grid = np.asarray(counts)
    return {
        "people": round(float(grid.sum())),
        "negative_cells": int((grid < 0).sum()),
        "density": np.count_nonzero(grid) / grid.size,
    }


def laplace_error(cells: int, epsilon: object) -> float:
    """The expected absolute sum of n Laplace draws of scale 1/ε: 2Γ(n + ½) / (√π Γ(n) ε).

    >>> round(laplace_error(4, 0.1), 3)
    21.875
    """
    ratio = math.exp(math.lgamma(cells + 0.5) - math.lgamma(cells))
    return 2 * ratio / math.sqrt(math.pi) / float(parse_epsilon(epsilon))


def trials(
    counts: ArrayLike,
    *,
    epsilon: object,
    methods: Sequence[str],
    sides: Sequence[int],
    repeats: int,
    seed: int | None = None,
    rectangles: bool = False,
) -> "xr.Dataset":
    """Release the grid `repeats` times by each method, and score every release.

    `error` is the mean absolute error over aligned squares, and `rectangles` over random rectangles
    if asked for. `density` is the share of cells that are not 0. `empty_bias` and `crowded_bias`
    are the mean error in empty cells, and in the top hundredth of the inhabited ones. The methods
    lie along the dimension `mechanism`, because xarray's `sel` keeps `method` for itself.
    """
    import xarray as xr

    truth, source = as_counts(counts), Source(seed)
    inhabited = truth[truth > 0]
    crowded = np.flatnonzero(truth >= (np.quantile(inhabited, 0.99) if inhabited.size else 1))
    empty = np.flatnonzero(truth == 0)
    errors = np.empty((len(methods), positive_whole(repeats, "The number of trials"), len(sides)))
    scores = np.empty((4, *errors.shape[:2]))
    for m, trial in np.ndindex(errors.shape[:2]):
        noise = source.child(methods[m], trial)
        private = estimate(measure(truth, Budget(epsilon), noise, method=methods[m]))
        error = private - truth
        errors[m, trial] = square_errors(error, sides)
        scores[:, m, trial] = (
            np.count_nonzero(private) / truth.size,
            *(error.take(cells).mean() if cells.size else np.nan for cells in (empty, crowded)),
            rectangle_errors(error) if rectangles else np.nan,
        )
    names = ["density", "empty_bias", "crowded_bias"] + ["rectangles"] * rectangles
    return xr.Dataset(
        {"error": (("mechanism", "trial", "side"), errors)}
        | {
            name: (("mechanism", "trial"), score)
            for name, score in zip(names, scores, strict=False)
        },
        coords={"mechanism": list(methods), "side": list(sides)},
    )
