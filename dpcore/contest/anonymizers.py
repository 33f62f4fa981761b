"""The anonymisers by name."""

import inspect
from collections.abc import Callable
from typing import Any

from dpcore.contest import classical
from dpcore.contest.crowds import cluster
from dpcore.contest.game import Entry, Shop, check_release
from dpcore.errors import InputError, unknown
from dpcore.privacy import Source

Anonymizer = Callable[..., Entry]
ANONYMIZERS: dict[str, Anonymizer] = {
    "cluster": cluster,
    "pseudonyms": classical.pseudonyms,
    "generalize": classical.generalize,
    "perturb": classical.perturb,
    "suppress": classical.suppress,
    "swap": classical.swap,
    "combine": classical.combine,
    "decoy": classical.decoy,
    "shuffle": classical.shuffle,
}


def anonymize(
    shop: Shop, method: str | Anonymizer = "cluster", *, seed: int | None = None, **settings: Any
) -> Entry:
    """Make an entry with one of `ANONYMIZERS`, or with your own `method(shop, rng) -> Entry`.

    Whoever knows the seed can compute P, so leave it out in a real contest.
    """
    if isinstance(method, str):
        if method not in ANONYMIZERS:
            raise unknown("anonymiser", method, ANONYMIZERS)
        name, method = method, ANONYMIZERS[method]
        known = list(inspect.signature(method).parameters)[2:]
        for setting in settings:
            if setting not in known:
                raise unknown(f"{name} setting", setting, known)
    check_release(shop, shop)
    entry = method(shop, Source(seed).generator(), **settings)
    if not isinstance(entry, Entry):
        raise InputError("An anonymiser must return an Entry. End it with publish(edited, rng).")
    check_release(shop, entry.shop)
    return entry
