"""The six grid releases, each as `measure` and then `estimate`.

Neighbouring grids differ by adding or removing one person, who changes the counts by at most
`sensitivity` in all. Each query's noise has scale (its L1 sensitivity) / (its ε):

- laplace, clipped, geometric: one query, the cells, with sensitivity 1.
- wavelet, privelet: one query, the coefficients; `dpcore.mesh.wavelet` gives their sensitivity.
- tree: one query for each level. A level's blocks do not overlap, so its sensitivity is 1, and the
  levels' shares of ε add up to 1.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpcore.errors import InputError, unknown
from dpcore.mesh import wavelet
from dpcore.mesh.grid import Ints, as_counts, block_sums, positive_whole
from dpcore.mesh.measurements import Answer, Measurements
from dpcore.mesh.plan import plan
from dpcore.mesh.tree import whole_counts
from dpcore.mesh.unbiased import Unbiased
from dpcore.privacy import (
    ADD_REMOVE,
    Budget,
    Receipt,
    Source,
    discrete_laplace,
    float_laplace,
    parse_epsilon,
)

METHODS = ("laplace", "clipped", "wavelet", "privelet", "geometric", "tree")
_EXACT = ("geometric", "tree")
_PLACE = ("y", "x", "lat", "lon", "latitude", "longitude")


@dataclass(frozen=True, eq=False)
class Release:
    """A private grid, with the measurements that it was estimated from."""

    counts: Any
    """An array of the input's shape; a DataArray if the input was one."""
    receipt: Receipt
    measurements: Measurements

    @cached_property
    def unbiased(self) -> Unbiased:
        """The real-valued estimate that gives confidence intervals. Wavelet methods have none."""
        return Unbiased(self.measurements)


def release(
    counts: ArrayLike,
    *,
    epsilon: object,
    method: str = "tree",
    seed: int | None = None,
    sensitivity: int = 1,
    sides: Iterable[int] | None = None,
) -> Release:
    """Release a grid of counts under ε-differential privacy. Its shape is taken as public.

    `sensitivity` is the most that one person adds to the counts. `sides` names the aligned squares
    that matter most, in cells, for the tree's plan. With a `seed` the release is for study only.

    >>> private = release([[0, 120], [3, 45]], epsilon="ln 2")
    >>> private.counts.shape, private.receipt.publishable
    ((2, 2), True)
    """
    budget = Budget(parse_epsilon(epsilon))
    measurements = measure(
        counts, budget, Source(seed), method=method, sensitivity=sensitivity, sides=sides
    )
    return Release(_like(counts, estimate(measurements)), measurements.receipt, measurements)


def _like(counts: Any, values: NDArray[Any]) -> Any:
    """Give a DataArray's place back to its release.

    Attributes and other coordinates may hold true figures, so they are left behind. So is a
    latitude or longitude that has gaps or is given cell by cell: it can show where people are.
    """
    if not hasattr(counts, "coords"):
        return values
    coords = {
        name: (coordinate.dims, coordinate.to_numpy())
        for name, coordinate in counts.coords.items()
        if name in counts.dims
        or (str(name).lower() in _PLACE and coordinate.ndim == 1 and coordinate.notnull().all())
    }
    return type(counts)(values, coords, counts.dims, counts.name)


class _Question(NamedTuple):
    name: str
    truth: NDArray[Any]
    sensitivity: int
    share: Fraction = Fraction(1)
    side: int | None = None


def _questions(
    grid: Ints, method: str, epsilon: Fraction, sides: Iterable[int] | None
) -> Iterator[_Question]:
    if method == "tree":
        chosen, below = plan(grid.shape, epsilon, sides), 1
        for side, share in zip(chosen.sides, chosen.shares, strict=True):
            grid, below = block_sums(grid, -(-side // below)), side
            yield _Question(f"sums of {side} × {side} cells", grid, 1, share, side)
    elif method == "wavelet":
        sensitivity = wavelet.morton_sensitivity(grid.shape)
        yield _Question("Haar coefficients", wavelet.morton_coefficients(grid), sensitivity)
    elif method == "privelet":
        sensitivity = wavelet.privelet_sensitivity(grid.shape)
        yield _Question("2-D Haar coefficients", wavelet.privelet_coefficients(grid), sensitivity)
    else:
        yield _Question("cells", grid, 1, side=1)


def measure(
    counts: ArrayLike,
    budget: Budget,
    source: Source,
    *,
    method: str = "tree",
    sensitivity: int = 1,
    sides: Iterable[int] | None = None,
) -> Measurements:
    """Spend what is left of a pure-ε budget on noisy answers. Nothing else sees the counts."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if sides is not None and method != "tree":
        raise InputError(f"Only the tree method is planned for sides; {method} takes none.")
    if budget.epsilon is None or not budget.remaining:
        raise InputError("A grid release needs a budget in pure ε that has something left.")
    grid, sensitivity = as_counts(counts), positive_whole(sensitivity, "The sensitivity")
    epsilon, exact = budget.remaining, method in _EXACT
    budget.spend(f"{method} grid", epsilon=epsilon)
    ledger, answers, notes = Budget(epsilon), [], []
    for question in _questions(grid, method, epsilon / sensitivity, sides):
        ledger.spend(question.name, epsilon=epsilon * question.share)
        scale = sensitivity * question.sensitivity / (epsilon * question.share)
        values = (discrete_laplace if exact else float_laplace)(scale, question.truth.shape, source)
        values += question.truth
        answers.append(Answer(values, scale, question.side))
        if question.sensitivity > 1:
            notes.append(f"The coefficients have sensitivity {sensitivity * question.sensitivity}.")
    receipt = Receipt.of(
        method,
        ledger,
        source,
        neighbours=ADD_REMOVE,
        sensitivity=sensitivity,
        exact_noise=exact,
        notes=notes,
    )
    return Measurements(grid.shape, tuple(answers), receipt)


def estimate(measurements: Measurements) -> NDArray[Any]:
    """The released grid. It sees the measurements alone, so it costs no privacy."""
    first = measurements.answers[0].values
    match measurements.receipt.method:
        case "tree":
            return whole_counts(measurements)
        case "wavelet":
            return wavelet.refine(first, measurements.shape)
        case "privelet":
            return wavelet.privelet_inverse(first, measurements.shape)
        case "clipped":
            return np.maximum(first, 0)
        case _:
            return first.copy()
