"""The built-in anonymisers as players. They enter each round, and make no guesses."""

import itertools
from collections.abc import Iterator

from dpcore.contest import ANONYMIZERS, Entry, Score, Shop, anonymize, score
from dpcore.errors import unknown
from dpcore.server.rules import Refused

OPPONENTS = [name for name in ANONYMIZERS if name != "shuffle"]  # which is the cheat
_DRAWS = 3  # a random method can fail a cheat check by bad luck


class Opponents:
    """Makes entries for `original`. With no seed, each P comes from the operating system's bits."""

    def __init__(self, original: Shop, seed: int | None = None) -> None:
        self._original = original
        self._seeds: Iterator[int | None] = (
            itertools.repeat(None) if seed is None else itertools.count(seed)
        )

    def play(self, method: str) -> tuple[Entry, Score]:
        """A fresh entry that passes the cheat checks, and its score."""
        if method not in OPPONENTS:
            raise unknown("opponent", method, OPPONENTS)
        for seed in itertools.islice(self._seeds, _DRAWS):
            entry = anonymize(self._original, method, seed=seed)
            result = score(self._original, entry)
            if result.accepted:
                return entry, result
        failed = " and ".join(result.failed)
        raise Refused(f"On this data {method!r} fails {failed}. Choose another opponent.")
