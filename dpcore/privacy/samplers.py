"""Noise: the exact discrete Laplace and Gaussian, and the papers' floating-point Laplace.

The two discrete distributions and their guarantees are those of Canonne, Kamath and Steinke (2020),
*The Discrete Gaussian for Differential Privacy*. Both are built here from one exact geometric
sampler, and no floating-point number decides a sample. Their running time is not constant.
"""

import math
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from dpcore.errors import DisclosureWarning, InputError
from dpcore.privacy.epsilon import parse_epsilon
from dpcore.privacy.inversion import Bracket, Inversion, exp_negative, shift, times
from dpcore.privacy.source import Source

Size = int | tuple[int, ...]

MAX_SCALE = 2**55
"""Beyond this scale, noise would not be sure to fit in 64 bits."""
_CEILING = 2**62
_QUIET_RATE = 14  # P(noise ≠ 0) is about 2·exp(−rate): a few in a million
_BASE = 256
_CHUNK = 1 << 18


def discrete_laplace(scale: Fraction | float, size: Size, source: Source) -> NDArray[np.int64]:
    """Integers with P(x) ∝ exp(−|x| / scale). Gives ε-DP at scale = L1 sensitivity / ε.

    >>> discrete_laplace(Fraction(10), (2, 3), Source()).shape
    (2, 3)
    """
    rate = _rate(parse_epsilon(scale, name="The noise scale"))
    return _fill(size, partial(_two_sided, rate, source=source))


def discrete_gaussian(variance: Fraction | float, size: Size, source: Source) -> NDArray[np.int64]:
    """Integers with P(x) ∝ exp(−x² / 2σ²). Gives ρ-zCDP at σ² = (L2 sensitivity)² / 2ρ.

    With c = 1/2σ² and m = ⌊σ⌋, propose y from the discrete Laplace of rate (2m + 1)c, and keep it
    with probability exp(−c·e), where e = (|y| − m)(|y| − m − 1) is a whole number. The product of
    the two is ∝ exp(−c·y²), and exp(−c·e) is the chance that a geometric of rate c reaches e.
    """
    variance = parse_epsilon(variance, name="The noise variance")
    rate, m = _rate(2 * variance), math.isqrt(int(variance))

    def draw(count: int) -> NDArray[np.int64]:
        kept = []
        while count:
            y = _two_sided((2 * m + 1) * rate, count + count // 2 + 8, source)
            d = np.minimum(np.abs(y) - m, 2**31 + 1)  # from here on e > _CEILING: never kept
            kept.append(y[_geometric(rate, y.size, source) >= d * (d - 1)][:count])
            count -= kept[-1].size
        return np.concatenate(kept)

    return _fill(size, draw)


def discrete_laplace_variance(scale: Fraction | float) -> float:
    """The variance of `discrete_laplace`, a little under the continuous 2·scale²."""
    rate = 1 / float(scale)
    return 2 * math.exp(-rate) / math.expm1(-rate) ** 2


def float_laplace(scale: Fraction | float, size: Size, source: Source) -> NDArray[np.float64]:
    """The textbook Laplace noise, for reproducing papers. Its low bits can leak (Mironov, 2012)."""
    rate = _rate(parse_epsilon(scale, name="The noise scale"))
    words = source.words(int(np.prod(size))).view(np.int64).reshape(size)
    uniform = ((words & (2**53 - 1)) + 1) * 2.0**-53
    return np.copysign(np.log(uniform) / float(rate), words)


def _rate(scale: Fraction) -> Fraction:
    if scale > MAX_SCALE:
        raise InputError(
            "The privacy budget is too small: its noise would not fit in 64-bit integers. "
            "Use a larger ε."
        )
    if scale * _QUIET_RATE < 1:
        warnings.warn(
            "The privacy budget is so large that there is next to no noise: "
            "the release shows the true counts. Use a smaller ε.",
            DisclosureWarning,
            stacklevel=3,
        )
    return 1 / scale


def _fill(size: Size, draw: Callable[[int], NDArray[np.int64]]) -> NDArray[np.int64]:
    """An array filled a piece at a time, so that the temporaries stay in the processor's cache."""
    noise = np.empty(size, dtype=np.int64)
    flat = noise.reshape(-1)
    for start in range(0, flat.size, _CHUNK):
        flat[start : start + _CHUNK] = draw(min(_CHUNK, flat.size - start))
    return noise


def _two_sided(rate: Fraction, count: int, source: Source) -> NDArray[np.int64]:
    """The difference of two independent geometrics is the discrete Laplace."""
    return _geometric(rate, count, source) - _geometric(rate, count, source)


def _geometric(rate: Fraction, count: int, source: Source) -> NDArray[np.int64]:
    """Integers from 0 up with P(X ≥ k) = exp(−rate·k)."""
    if rate * _BASE < 8:
        # The quotient and remainder of a geometric are independent, and the quotient is geometric.
        quotient = _geometric(rate * _BASE, count, source)
        if quotient.max() >= _CEILING // _BASE:  # a chance below exp(−128), whatever the data
            raise OverflowError("The noise does not fit in 64 bits.")
        return quotient * _BASE + _inversion(rate, remainder=True).sample(count, source)
    samples = _inversion(rate, remainder=False).sample(count, source)
    beyond = np.flatnonzero(samples == _BASE)
    if beyond.size:  # the tail has no memory: it starts again
        samples[beyond] += _geometric(rate, beyond.size, source)
    return samples


@lru_cache(maxsize=256)
def _inversion(rate: Fraction, *, remainder: bool) -> Inversion:
    """The sampler of a geometric's remainder modulo _BASE, or of its minimum with _BASE."""

    def tails(bits: int) -> list[Bracket]:
        guard = 32 + int(1 / rate).bit_length()
        precision = bits + guard
        ratio = exp_negative(rate, precision)
        powers = list(accumulate([ratio] * _BASE, partial(times, bits=precision)))
        if not remainder:
            return [shift(power, guard) for power in powers]
        # P(X mod B ≥ k) = (q^k − q^B) / (1 − q^B), which rises with q^k and falls with q^B.
        one, (end_low, end_high) = 1 << precision, powers.pop()
        return [
            (
                ((low - end_high) << bits) // (one - end_high),
                ((high - end_low) << bits) // (one - end_low) + 1,
            )
            for low, high in powers
        ]

    return Inversion(tails)
