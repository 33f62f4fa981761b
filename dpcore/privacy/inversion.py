"""Exact sampling by inversion, in integer arithmetic.

A variable X with tail probabilities S_k = P(X ≥ k) is the number of k with U < S_k, for U uniform
on [0, 1). The S_k here are irrational, but they can be bracketed by integers to any precision, and
the digits of U can be drawn as they are needed. Sixteen bits decide almost every sample by one
table look-up. The rest draw more bits until no bracket contains U, so nothing is ever rounded.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dpcore.privacy.source import Source

Bracket = tuple[int, int]
"""Integers (low, high) with low ≤ p · 2**bits ≤ high, for a probability p."""

_FIRST_BITS = 16
_SECOND_BITS = 62


def shift(bracket: Bracket, bits: int) -> Bracket:
    """The bracket with `bits` fewer binary digits, rounded outward."""
    return bracket[0] >> bits, -(-bracket[1] >> bits)


def times(a: Bracket, b: Bracket, bits: int) -> Bracket:
    return shift((a[0] * b[0], a[1] * b[1]), bits)


def exp_negative(x: Fraction, bits: int) -> Bracket:
    """A bracket of exp(−x), for x ≥ 0."""
    if x >= bits:
        return 0, 1
    halvings = int(x).bit_length()
    x /= 2**halvings
    guard = 16 + halvings
    precision = bits + guard
    # With x < 1 the series alternates and its terms shrink. Each floored term is short by less
    # than 2, and the sum stops at a term that floors to 0, which bounds all that follow.
    total, term, k = 0, 1 << precision, 0
    while term:
        total += -term if k % 2 else term
        k += 1
        term = term * x.numerator // (x.denominator * k)
    bracket = total - 2 * (k + 1), total + 2 * (k + 1)
    for _ in range(halvings):
        bracket = times(bracket, bracket, precision)
    return shift(bracket, guard)


class Inversion:
    """A sampler of 0 … n, where `tails(bits)` brackets P(X ≥ 1) … P(X ≥ n)."""

    def __init__(self, tails: Callable[[int], list[Bracket]]) -> None:
        self._tails = tails
        self._lows, self._highs = np.sort(np.array(tails(_SECOND_BITS), dtype=np.int64).T)
        step = 1 << (_SECOND_BITS - _FIRST_BITS)
        starts = np.arange(1 << _FIRST_BITS, dtype=np.int64) * step
        self._table = self._decide(starts, starts + (step - 1)).astype(np.int16)

    def _decide(self, first: NDArray[np.int64], last: NDArray[np.int64]) -> NDArray[np.int64]:
        """X where it is the same for every U whose leading bits lie in first … last, or else −1."""
        surely = len(self._lows) - np.searchsorted(self._lows, last, side="right")
        perhaps = len(self._highs) - np.searchsorted(self._highs, first, side="right")
        return np.where(surely == perhaps, surely, -1)

    def _refine(self, prefix: int, source: Source) -> int:
        bits = _SECOND_BITS
        while True:
            prefix, bits = prefix << 64 | int(source.words(1)[0]), bits + 64
            tails = self._tails(bits)
            if not any(low <= prefix < high for low, high in tails):
                return sum(prefix < low for low, _ in tails)

    def sample(self, count: int, source: Source) -> NDArray[np.int64]:
        leading = source.words(-(-count // 4)).view(np.uint16)[:count]
        samples = self._table.take(leading).astype(np.int64)
        open_ = np.flatnonzero(samples < 0)
        if open_.size:
            more = _SECOND_BITS - _FIRST_BITS
            following = (source.words(open_.size) >> np.uint64(64 - more)).astype(np.int64)
            prefixes = leading[open_].astype(np.int64) << more | following
            decided = self._decide(prefixes, prefixes)
            for i in np.flatnonzero(decided < 0):
                decided[i] = self._refine(int(prefixes[i]), source)
            samples[open_] = decided
        return samples
