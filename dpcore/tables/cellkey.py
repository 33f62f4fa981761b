"""Cell-key perturbation, after the ABS TableBuilder (Fraser and Wooton, 2005).

Every record has a fixed random key. A cell's key is the sum of its records' keys, and with the
cell's count it picks the noise from a look-up table. The same records therefore get the same
noise in any table, and asking twice teaches nothing. The noise is bounded and empty cells stay
empty, so this is not differentially private.
"""

import json
from hashlib import blake2b

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import softmax

from dpcore.errors import InputError
from dpcore.tables.counts import bordered, cells_of, check_threshold, with_margins

KEYS = 2**32
LARGEST_BOUND = 500


def record_keys(records: pd.DataFrame | pd.Series, secret: str) -> pd.Series:
    """A key below 2³² for each record, from a keyed hash of the text of its values.

    Pass a column of identifiers if there is one, so that keys outlast corrections to the other
    columns. Equal records are numbered, and get different keys. Whoever has `secret` can
    recompute the noise.
    """
    if not secret:
        raise InputError("Record keys need a secret. Make one with secrets.token_hex(32).")
    frame = pd.DataFrame(records)
    text = frame.iloc[:, np.argsort(frame.columns.map(str))].astype("string").fillna("")
    key = blake2b(secret.encode()).digest()
    seen: dict[str, int] = {}
    keys = []
    for record in map(json.dumps, text.to_numpy().tolist()):
        seen[record] = seen.get(record, 0) + 1
        digest = blake2b(f"{record}{seen[record]}".encode(), key=key, digest_size=4).digest()
        keys.append(int.from_bytes(digest))
    return pd.Series(keys, frame.index, dtype=np.int64, name="record key")


def perturbation_table(
    *, threshold: int = 5, spread: float = 2.0, bound: int | None = None
) -> pd.DataFrame:
    """The probability of each noise (columns) for each count (rows; the last serves all above).

    A row is a bell curve of width `spread`, cut off at ±`bound`, without the outcomes that are
    negative or from 1 to threshold − 1, and tilted until its mean is 0.
    """
    check_threshold(threshold)
    bound = max(5, threshold) if bound is None else bound
    if not threshold <= bound <= LARGEST_BOUND:
        raise InputError(
            f"bound is {bound}. Choose one from the threshold, {threshold}, to {LARGEST_BOUND}."
        )
    if not 0.5 <= spread < np.inf:
        raise InputError(f"spread is {spread}. Choose 0.5 or more; less hardly perturbs.")
    noise = np.arange(-bound, bound + 1)
    rows = [(noise == 0).astype(float)]
    for count in range(1, threshold + bound + 1):
        possible = (count + noise == 0) | (count + noise >= threshold)
        rows.append(_centred(np.where(possible, -0.5 * (noise / spread) ** 2, -np.inf), noise))
    return pd.DataFrame(rows, columns=noise).rename_axis(index="count", columns="noise")


def _centred(log_weights: np.ndarray, noise: np.ndarray) -> np.ndarray:
    def mean(tilt: float) -> float:
        return float(softmax(log_weights + tilt * noise) @ noise)

    steepest = 10.0 * len(noise)
    return softmax(log_weights + brentq(mean, -steepest, steepest) * noise)


def perturb(
    frame: pd.DataFrame,
    rows: str,
    columns: str,
    keys: pd.Series | np.ndarray,
    *,
    threshold: int = 5,
    spread: float = 2.0,
    bound: int | None = None,
) -> pd.DataFrame:
    """The perturbed table of `rows` by `columns`, with its margins.

    `keys` are from `record_keys`; a Series may cover more records than `frame`. Each margin is
    perturbed by its own key, so the table does not add up exactly.
    """
    cells, empty = cells_of(frame, rows, columns)
    if isinstance(keys, pd.Series) and not keys.index.equals(frame.index):
        keys = keys.reindex(frame.index) if keys.index.is_unique else np.empty(0)
    keys = np.asarray(keys)
    if keys.shape != cells.shape or keys.dtype.kind not in "iu":
        raise InputError("Every record needs one whole-number key. Make them with record_keys().")
    sums = np.zeros(empty.size, dtype=np.int64)
    np.add.at(sums, cells, keys.astype(np.int64) % KEYS)
    position = (bordered(sums.reshape(empty.shape)) % KEYS + 0.5) / KEYS
    counts = bordered(np.bincount(cells, minlength=empty.size).reshape(empty.shape))

    lookup = perturbation_table(threshold=threshold, spread=spread, bound=bound)
    line = counts.clip(max=len(lookup) - 1)
    for count, chances in enumerate(lookup.to_numpy()):
        picked = chances.cumsum().searchsorted(position[line == count])
        counts[line == count] += lookup.columns.to_numpy()[picked]
    return pd.DataFrame(counts, *with_margins(empty).axes)
