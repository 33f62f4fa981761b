"""What a noisy count says of the true one, given how its surroundings look (empirical Bayes).

A reading of 40 under noise of scale 40 is most likely an empty cell in the mountains, and an
inhabited one in a suburb. So blocks are grouped by their surroundings, each group's distribution of
true counts is recovered from its noisy ones by deconvolution, and each block gets the quantiles of
its posterior. Only noisy values go in: this is post-processing.
"""

import numpy as np

from dpcore.mesh.grid import Floats, Ints

QUANTILES = np.array([0.002, 0.03, 0.15, 0.33, 0.5, 0.67, 0.85, 0.97, 0.998])

_REACH = 20  # in noise scales: a larger count is taken as it reads
_MARGIN = 6  # in noise scales: how far below 0, and above the reach, the classes go
_ITERATIONS = 40
_PRIOR_WEIGHT = 3.0  # in blocks: a group much smaller than this is hardly shrunk


class Posterior:
    """Posterior quantiles for counts under Laplace noise of `scale`, in each of `groups`."""

    def __init__(self, scale: float, groups: int) -> None:
        self._scale = scale = max(scale, 0.05)
        self._width = max(1, round(scale / 4))
        self._low = -int(np.ceil(_MARGIN * scale / self._width))
        self._high = int(np.ceil(_REACH * scale / self._width)) + 1
        self._seen = np.zeros((groups, self._high - self._low + 1))
        self._table = np.empty((0, len(QUANTILES)))

    def _keys(self, noisy: Floats, groups: Ints) -> Ints:
        bins = np.clip(np.rint(noisy / self._width), self._low, self._high).astype(np.int64)
        return groups * self._seen.shape[1] + (bins - self._low)

    def observe(self, noisy: Floats, groups: Ints) -> None:
        keys = self._keys(noisy, groups)
        self._seen += np.bincount(keys, minlength=self._seen.size).reshape(self._seen.shape)

    def fit(self) -> None:
        """Deconvolve each group by EM, stopped early so that its distribution stays smooth."""
        scale, width = self._scale, self._width
        readings = np.arange(self._low, self._high + 1) * float(width)
        # True counts fall in classes: 0 alone, then doubling in width up to half a noise scale.
        step = max(1.0, float(round(scale / 2)))
        top = readings[-1] + _MARGIN * scale + 2
        narrow = np.rint(step / 2.0 ** np.arange(1, 6))
        edges = np.unique(np.concatenate([[0, 1], narrow, np.arange(step, top + step, step)]))
        widths = np.diff(edges)
        kernel = np.exp(-np.abs(readings[:, None] - (edges[:-1] + (widths - 1) / 2)) / scale)
        likelihood = kernel.copy()
        # The end bins hold the tails.
        ratio = np.exp(-width / scale)
        likelihood[0] /= 1 - ratio
        likelihood[-1] += np.maximum((1 + ratio) / (1 - ratio) - likelihood.sum(axis=0), 0)
        likelihood /= likelihood.sum(axis=0)

        flat = widths / widths.sum()
        used = np.flatnonzero(self._seen.any(axis=1))
        seen = self._seen[used]
        prior = np.tile(flat + 0.5 * (edges[:-1] == 0), (len(used), 1))
        for _ in range(_ITERATIONS):
            prior = prior * ((seen / (prior @ likelihood.T)) @ likelihood) + _PRIOR_WEIGHT * flat
            prior /= prior.sum(axis=1, keepdims=True)

        mass = prior[:, None, :] * kernel
        mass[:, -1] = flat * kernel[-1]
        below = np.cumsum(mass, axis=2)
        levels = below[:, :, -1:] * QUANTILES
        classes = (below[:, :, None, :] < levels[..., None]).sum(axis=3)
        short = (np.take_along_axis(below, classes, 2) - levels) / np.take_along_axis(
            mass, classes, 2
        )
        table = np.zeros((*self._seen.shape, len(QUANTILES)))
        table[used] = np.where(classes > 0, edges[classes + 1] - 0.5 - short * widths[classes], 0)
        self._table = table.reshape(-1, len(QUANTILES))

    def quantiles(self, noisy: Floats, groups: Ints) -> Floats:
        """The QUANTILES of each count, along a new last axis."""
        beyond = np.maximum(noisy - float(self._high * self._width), 0)
        return self._table[self._keys(noisy, groups)] + beyond[..., None]
