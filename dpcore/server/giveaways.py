"""Warn a team where its own labels or row order hand P to any rival who looks.

The automatic attacks use the data's values, so they do not notice these.
"""

import numpy as np

from dpcore.contest import Entry, Shop

_CHANCE = 5  # a random guess gets more rows than this right under once in a thousand times


def giveaways(original: Shop, entry: Entry) -> list[str]:
    """A sentence for each shortcut that names clearly more rows than chance."""
    released, size = entry.shop, len(original)
    invoices = original.transactions.invoice.tolist()
    buyer = dict(zip(invoices, original.owner.tolist(), strict=True))
    by_invoice = np.full(size, -1)
    by_invoice[released.owner] = released.transactions.invoice.map(buyer).fillna(-1).to_numpy()
    row_of = {customer: row for row, customer in enumerate(original.master.customer)}
    shortcuts = {
        "The order of M′ follows M": np.arange(size),
        "M′ keeps the original customer numbers": released.master.customer.map(row_of).to_numpy(),
        "The pseudonyms sort as the original customers do": _matched(
            original.master.customer.argsort().to_numpy(),
            released.master.customer.argsort().to_numpy(),
        ),
        "T′ keeps the original invoice numbers": by_invoice,
        "T′ lists its customers in the order of T": _matched(
            _appearance(original), _appearance(released)
        ),
    }
    found = {text: int((guess == entry.permutation).sum()) for text, guess in shortcuts.items()}
    return [
        f"{text}, which gives away {right} of {size} customers."
        for text, right in found.items()
        if right > max(_CHANCE, size // 20)
    ]


def _matched(original_order: np.ndarray, released_order: np.ndarray) -> np.ndarray:
    return original_order[np.argsort(released_order)]


def _appearance(shop: Shop) -> np.ndarray:
    """The customers in the order of their first rows in T."""
    first = np.full(len(shop), len(shop.owner))
    np.minimum.at(first, shop.owner, np.arange(len(shop.owner)))
    return np.argsort(first, kind="stable")
