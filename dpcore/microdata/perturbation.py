"""Noise and swapping. Neither is differentially private.

Without a seed the randomness comes from the operating system. Whoever learns a seed can undo
the method, so seeded results are for study only.
"""

import numpy as np
import pandas as pd

from dpcore.errors import InputError
from dpcore.microdata.columns import Columns, check_share, names, numbers, replaced, warn_unchanged
from dpcore.microdata.strata import DROPPED, members, strata_names, stratify
from dpcore.privacy import Source


def add_noise(
    frame: pd.DataFrame,
    columns: Columns,
    *,
    level: float = 0.25,
    correlated: bool = False,
    strata: Columns = (),
    small: str = "error",
    seed: int | None = None,
) -> pd.DataFrame:
    """Add Gaussian noise whose standard deviation is `level` times the stratum's own.

    Variances grow by 1 + level². Independent noise weakens correlations by the same factor;
    `correlated` noise has the data's correlations, and so keeps them.
    """
    if not 0 < level < np.inf:
        raise InputError(f"level is {level}. Choose a number of standard deviations above 0.")
    columns = names(frame, columns)
    values = numbers(frame, columns)
    usable = ~np.isnan(values).all(axis=1)
    codes = stratify(frame, strata_names(frame, strata, columns), usable, 3, small)
    noise = Source(seed).generator().standard_normal(values.shape)
    released = np.full(values.shape, np.nan)
    for rows in members(codes):
        part = pd.DataFrame(values[rows])
        shaped = noise[rows] @ _root(part.corr().to_numpy()) if correlated else noise[rows]
        # A value alone in its column has no standard deviation, and comes out missing.
        released[rows] = values[rows] + level * part.std().to_numpy() * shaped
    warn_unchanged(values, released, columns)
    return replaced(frame, columns, released)[codes != DROPPED]


def _root(correlation: np.ndarray) -> np.ndarray:
    """A square root with unit columns, even of a singular or pairwise-estimated matrix."""
    correlation = np.nan_to_num(correlation)
    np.fill_diagonal(correlation, 1)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(eigenvalues.clip(0))) @ vectors.T
    return root / np.linalg.norm(root, axis=0)


def swap_records(
    frame: pd.DataFrame,
    columns: Columns,
    *,
    rate: float = 0.2,
    strata: Columns = (),
    small: str = "error",
    seed: int | None = None,
) -> pd.DataFrame:
    """Pair off the share `rate` of each stratum at random; partners exchange all of `columns`.

    Every table of `columns` by `strata` is kept exactly. The other rows keep their true values.
    """
    check_share("rate", rate)
    columns = names(frame, columns)
    everyone = np.ones(len(frame), dtype=bool)
    codes = stratify(frame, strata_names(frame, strata, columns), everyone, 2, small)
    rng = Source(seed).generator()
    partner = np.arange(len(frame))
    for rows in members(codes):
        pairs = min(int(rate * len(rows) / 2 + rng.random()), len(rows) // 2)
        chosen = rng.permutation(rows)[: 2 * pairs]
        partner[chosen] = chosen[::-1]
    result = frame.copy()
    for name in columns:
        result[name] = frame[name].array.take(partner)
    return result[codes != DROPPED]


def swap_ranks(
    frame: pd.DataFrame,
    columns: Columns,
    *,
    window: float = 0.05,
    strata: Columns = (),
    small: str = "error",
    seed: int | None = None,
) -> pd.DataFrame:
    """In each column, exchange values between rows whose ranks are close (Moore, 1996).

    Partners are at most the share `window` of their stratum apart, or else adjacent. Every
    true value is still published, the extremes too, though mostly in another row.
    """
    check_share("window", window)
    columns = names(frame, columns)
    values = numbers(frame, columns)
    usable = ~np.isnan(values).all(axis=1)
    codes = stratify(frame, strata_names(frame, strata, columns), usable, 2, small)
    rng = Source(seed).generator()
    result = frame.copy()
    for name, column in zip(columns, values.T, strict=True):
        partner = np.arange(len(frame))
        for rows in members(np.where(np.isnan(column), DROPPED, codes)):
            shuffled = rng.permutation(rows)
            ranked = shuffled[np.argsort(column[shuffled], kind="stable")]
            partner[ranked] = ranked[_pair_ranks(len(rows), max(1, int(window * len(rows))), rng)]
        result[name] = frame[name].array.take(partner)
    return result[codes != DROPPED]


def _pair_ranks(size: int, reach: int, rng: np.random.Generator) -> list[int]:
    """From the lowest rank up, pair each free rank with a random free one within `reach`."""
    partner, draws = list(range(size)), rng.random(size).tolist()
    pool = list(range(min(reach, size)))  # free ranks within reach, and some passed ones
    for rank in range(size):
        if rank + reach < size:
            pool.append(rank + reach)
        draw = draws[rank]
        while pool and partner[rank] == rank:
            place = int(draw * len(pool))
            pool[place], pool[-1] = pool[-1], pool[place]
            other = pool.pop()
            if other > rank:
                partner[rank], partner[other] = other, rank
            else:
                draw = rng.random()
    return partner
