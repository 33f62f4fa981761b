"""Attributes, and the tables that can be made of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from dpcore.errors import unknown

By = tuple[str, ...]
"""The attributes that a table crosses, in the schema's order. `()` is the total."""


@dataclass(frozen=True)
class Schema:
    """The declared categories of each attribute.

    A *cell* is one combination of categories. Cells are numbered with the last attribute
    varying fastest, and every table is a sum of cells.
    """

    attributes: Mapping[str, tuple[str, ...]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(categories) for categories in self.attributes.values())

    @property
    def cells(self) -> int:
        return prod(self.shape)

    def order(self, names: By | list[str]) -> By:
        """The named attributes, in the schema's order."""
        for name in names:
            if name not in self.attributes:
                raise unknown("attribute", name, self.attributes)
        return tuple(name for name in self.attributes if name in names)

    def size(self, by: By) -> int:
        """The number of cells in a table."""
        return prod(len(self.attributes[name]) for name in by)

    def groups(self, by: By, within: By | None = None) -> np.ndarray:
        """For each cell (of the finer table `within`, if given), its cell in the table `by`."""
        names = tuple(self.attributes) if within is None else within
        shape = [len(self.attributes[name]) for name in names]
        kept = [size if name in by else 1 for name, size in zip(names, shape, strict=True)]
        return np.broadcast_to(np.arange(prod(kept)).reshape(kept), shape).ravel()

    def margin(self, counts: np.ndarray, by: By, within: By | None = None) -> np.ndarray:
        """Sum an (areas × cells) array down to the table `by`."""
        names = tuple(self.attributes) if within is None else within
        if by == names:
            return counts
        cube = counts.reshape(len(counts), *(len(self.attributes[name]) for name in names))
        kept = [axis for axis, name in enumerate(names, 1) if name in by]
        return np.einsum(cube, list(range(cube.ndim)), [0, *kept]).reshape(len(counts), -1)

    def labels(self, by: By) -> pd.DataFrame:
        """One row of categories for each cell of a table."""
        if not by:
            return pd.DataFrame(index=range(1))
        index = pd.MultiIndex.from_product([self.attributes[name] for name in by], names=by)
        return index.to_frame(index=False)
