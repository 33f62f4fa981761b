"""PRAM, the post-randomisation method (Gouweleeuw and others, 1998), and its inverse.

The categories come from the data and missing values stay missing, so this is not
differentially private, although randomised response over public categories would be.
"""

import numpy as np
import pandas as pd

from dpcore.errors import InputError
from dpcore.microdata.columns import Columns, names
from dpcore.microdata.strata import DROPPED, group_codes, members, strata_names
from dpcore.privacy import Source


def pram(
    frame: pd.DataFrame,
    columns: Columns,
    *,
    keep: float = 0.8,
    matrix: pd.DataFrame | None = None,
    strata: Columns = (),
    seed: int | None = None,
) -> pd.DataFrame:
    """Redraw the categories of `columns` at random, each column on its own.

    With probability `keep` a value is left alone; otherwise it is drawn evenly from the
    categories seen in its stratum, its own included. Or give a transition `matrix`, whose rows
    (true) and columns (released) are labelled by category.
    """
    _check(keep, matrix)
    columns = names(frame, columns)
    codes = group_codes(frame, strata_names(frame, strata, columns))
    rng = Source(seed).generator()
    result = frame.copy()
    for name in columns:
        column = frame[name]
        if matrix is not None:
            result[name] = _transition(column, matrix, rng)
            continue
        category, donor = pd.factorize(column)[0], np.arange(len(frame))
        for rows in members(np.where(category < 0, DROPPED, codes)):
            examples = rows[np.unique(category[rows], return_index=True)[1]]
            redrawn = rows[rng.random(len(rows)) >= keep]
            donor[redrawn] = rng.choice(examples, len(redrawn))
        result[name] = column.array.take(donor)
    return result


def pram_estimate(
    released: pd.DataFrame,
    column: str,
    *,
    keep: float = 0.8,
    matrix: pd.DataFrame | None = None,
    strata: Columns = (),
) -> pd.DataFrame:
    """Estimate the true count of each category from a release and the arguments that made it.

    Gives `released`, `estimate` and `standard_error` by category. An estimate can be negative.
    It is unbiased with a `matrix`; with `keep` it is so unless a category has vanished from a
    stratum, since the release is then all that tells which categories there were.
    """
    _check(keep, matrix)
    values = released[names(released, [column])[0]].astype(object)
    if matrix is not None:
        counts = np.bincount(_rows_of(values, matrix) + 1, minlength=len(matrix) + 1)[1:]
        transition = matrix[matrix.index].to_numpy(dtype=float)
        if np.linalg.matrix_rank(transition) < len(matrix):
            raise InputError("The matrix is singular, so the true counts cannot be estimated.")
        inverse = np.linalg.inv(transition)
        estimate = counts @ inverse
        table = _estimates(matrix.index, counts, estimate, counts @ inverse**2 - estimate)
    else:
        parts = [_invert_even(values.iloc[r], keep) for r in members(group_codes(released, strata))]
        table = pd.concat(parts or [_invert_even(values, keep)]).groupby(level=0).sum()
    table["standard_error"] = np.sqrt(table.pop("variance").clip(lower=0))
    return table.rename_axis(column)


def _invert_even(values: pd.Series, keep: float) -> pd.DataFrame:
    """The same estimator in closed form, for the matrix keep·I + (1 − keep)/categories."""
    seen = values.value_counts()
    counts, stray = seen.to_numpy(), (1 - keep) / max(len(seen), 1)
    estimate = (counts - stray * counts.sum()) / keep
    squares = (counts * (1 - stray) ** 2 + (counts.sum() - counts) * stray**2) / keep**2
    return _estimates(seen.index, counts, estimate, squares - estimate)


def _estimates(
    index: pd.Index, counts: np.ndarray, estimate: np.ndarray, variance: np.ndarray
) -> pd.DataFrame:
    return pd.DataFrame({"released": counts, "estimate": estimate, "variance": variance}, index)


def _transition(column: pd.Series, matrix: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    true = _rows_of(column, matrix)
    drawn = true.copy()
    for rows in members(true):
        chances = matrix.iloc[true[rows[0]]].to_numpy(dtype=float)
        drawn[rows] = rng.choice(len(chances), len(rows), p=chances / chances.sum())
    return pd.Series(matrix.columns.take(drawn), column.index).mask(true < 0)


def _rows_of(column: pd.Series, matrix: pd.DataFrame) -> np.ndarray:
    """Each value's row in the matrix; −1 where it is missing."""
    rows = matrix.index.get_indexer(column)
    stray = (rows < 0) & column.notna().to_numpy()
    if stray.any():
        first = int(stray.argmax())
        raise InputError(
            f"Column {column.name!r}, row {column.index[first]}: the matrix has no row for "
            f"{column.iloc[first]!r}. Add one."
        )
    return rows


def _check(keep: float, matrix: pd.DataFrame | None) -> None:
    if not 0 < keep < 1:
        raise InputError(f"keep is {keep}. Choose a probability between 0 and 1.")
    if matrix is None:
        return
    unique = matrix.index.is_unique and matrix.columns.is_unique
    if not unique or set(matrix.index) != set(matrix.columns):
        raise InputError("The matrix needs each category once as a row and once as a column.")
    chances = matrix.to_numpy(dtype=float)
    if not (chances >= 0).all() or not np.allclose(chances.sum(axis=1), 1):
        raise InputError("Each row of the matrix must hold probabilities that add up to 1.")
