"""The noisy answers from which a grid release is estimated."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from dpcore.mesh.grid import Shape
from dpcore.privacy import Receipt


@dataclass(frozen=True, eq=False)
class Answer:
    """One query's values, with Laplace noise of this scale on each.

    `side` is the side of the blocks that were summed; wavelet coefficients have none.
    """

    values: NDArray[Any]
    scale: Fraction
    side: int | None


@dataclass(frozen=True, eq=False)
class Measurements:
    """All that is known of the data after `measure`: as private as the receipt says.

    There is one answer for each of the receipt's queries, in the same order.
    """

    shape: Shape
    answers: tuple[Answer, ...]
    receipt: Receipt
