"""The exact samplers beside OpenDP's, all on the operating system's bits.

OpenDP gets its measurement built beforehand, and the input form that it takes fastest.
"""

from fractions import Fraction

import numpy as np
import opendp.prelude as dp
from harness import Result, best_of

from dpcore.privacy import Source, discrete_gaussian, discrete_laplace

SIZE = 262_144
SCALE = 10


def run() -> list[Result]:
    dp.enable_features("contrib")
    counts = np.zeros(SIZE, dtype=np.int32)
    domain = dp.vector_domain(dp.atom_domain(T="i32"))
    laplace = dp.m.make_laplace(domain, dp.l1_distance(T="i32"), float(SCALE))
    gaussian = dp.m.make_gaussian(domain, dp.l2_distance(T="i32"), float(SCALE))

    def compare(name: str, sampler, parameter: int, peer, target: float | None) -> list[Result]:
        ours = best_of(lambda: counts + sampler(Fraction(parameter), SIZE, Source()), 10)
        theirs = min(best_of(lambda x=x: peer(x), 2) for x in (counts, counts.tolist()))
        return [
            Result(f"discrete {name}, {SIZE:,} integers", 1000 * ours, "ms"),
            Result(f"OpenDP's {name}", 1000 * theirs, "ms"),
            Result(f"{name}: times as fast as OpenDP", theirs / ours, "×", at_least=target),
        ]

    return [
        *compare("Laplace", discrete_laplace, SCALE, laplace, 20),
        *compare("Gaussian", discrete_gaussian, SCALE**2, gaussian, None),
    ]
