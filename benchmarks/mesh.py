"""The tree release: beside the paper's wavelet, on all of Japan's extent, and as the grid grows."""

import time
from functools import partial

import numpy as np
from harness import Result, best_of, in_fresh_process, peak_memory

from dpcore import mesh

JAPAN = (6240, 5120)


def _seconds(shape: tuple[int, int], method: str = "tree", repeats: int = 5) -> float:
    """An unseeded release of the synthetic metropolis, mirrored out to `shape`."""
    counts = np.ascontiguousarray(mesh.mirror(mesh.synthetic_metropolis(), shape))
    return best_of(partial(mesh.release, counts, epsilon=0.1, method=method), repeats)


def _first_call() -> float:
    counts, start = mesh.synthetic_metropolis(), time.perf_counter()
    mesh.release(counts, epsilon=0.1)
    return time.perf_counter() - start


def run() -> list[Result]:
    first = in_fresh_process(_first_call)
    seconds, memory = peak_memory(_seconds, JAPAN, "tree", 1)
    small, large = (_seconds((side, side), repeats=3) / side**2 for side in (1000, 3163))
    return [
        Result("tree, 512 × 512", _seconds((512, 512)), "s", at_most=0.25),
        Result("tree, 512 × 512, first call of a process", first, "s", at_most=0.25),
        Result("wavelet, 512 × 512", _seconds((512, 512), "wavelet"), "s"),
        Result("tree, 6,240 × 5,120", seconds, "s", at_most=60),
        Result("tree, 6,240 × 5,120, peak memory", memory, "GiB", at_most=4),
        Result("time per cell, 10 million cells against 1 million", large / small, "×"),
    ]
