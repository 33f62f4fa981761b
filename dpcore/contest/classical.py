"""The classical anonymisers, and the cheat. None is differentially private.

An anonymiser is `method(shop, rng, **settings) -> Entry`. It edits M or T, and ends with
`publish`.
"""

import numpy as np
import pandas as pd

from dpcore.contest.columns import clock
from dpcore.contest.game import Entry, Shop
from dpcore.errors import InputError


def publish(shop: Shop, rng: np.random.Generator) -> Entry:
    """The entry for an edited shop whose M is still in the original's order.

    M is shuffled. Pseudonyms, invoice numbers and the order of T are then made afresh from the
    shuffled order and the published values, so none of them says anything about P.
    """
    order = rng.permutation(len(shop))
    place = np.argsort(order)[shop.owner]
    pseudonyms = _numbered("A", len(shop))
    rows = shop.transactions
    lot = rng.permutation(len(rows))[shop.visit]  # orders a customer's invoices of one minute
    sort = np.lexsort(
        (rows.quantity, rows.unit_price, shop.good, lot, shop.minute, shop.day, place)
    )
    invoice, invoices = pd.factorize(shop.visit[sort])
    transactions = rows.iloc[sort].assign(
        customer=pseudonyms.take(place[sort]), invoice=_numbered("N", len(invoices)).take(invoice)
    )
    return Entry(Shop(shop.master.iloc[order].assign(customer=pseudonyms), transactions), order)


def pseudonyms(shop: Shop, rng: np.random.Generator) -> Entry:
    """Replace the customer and invoice numbers, and change nothing else."""
    return publish(shop, rng)


def generalize(shop: Shop, rng: np.random.Generator, *, years: int = 10, k: int = 5) -> Entry:
    """Round birthdays down to `years`, and pool the countries with under `k` customers."""
    require("years", years, 1, 100, whole=True)
    require("k", k, 1, whole=True)
    master = shop.master
    year = np.maximum(master.birthday.dt.year.to_numpy() // years * years, 1)
    common = master.groupby("country").country.transform("size") >= k
    master = master.assign(
        birthday=(year - 1970).astype("datetime64[Y]").astype("datetime64[s]"),
        country=master.country.where(common, "Other"),
    )
    return publish(Shop(master, shop.transactions), rng)


def perturb(shop: Shop, rng: np.random.Generator, *, days: int = 14, noise: float = 0.2) -> Entry:
    """Move each invoice by up to `days`, and scale each price and quantity by about `noise`.

    A moved invoice stays within the shop's period, and gets the time of day of a random row.
    """
    require("days", days, 0, 36_500, whole=True)
    require("noise", noise, 0, 2)
    rows, size = shop.transactions, len(shop.transactions)
    if days and size:
        day = shop.day + rng.integers(-days, days + 1, size)[shop.visit]
        rows = rows.assign(
            date=day.clip(shop.day.min(), shop.day.max()).astype("datetime64[D]"),
            time=clock(rng.choice(shop.minute, size)[shop.visit]),
        )
    if noise:
        price, quantity = rng.lognormal(-(noise**2) / 2, noise, (2, size))
        rows = rows.assign(
            unit_price=(rows.unit_price * price).round(2).clip(lower=0.01),
            quantity=(rows.quantity * quantity).round().clip(lower=1),
        )
    return publish(Shop(shop.master, rows), rng)


def suppress(shop: Shop, rng: np.random.Generator, *, k: int = 10) -> Entry:
    """Drop the rows of goods that under `k` customers bought."""
    require("k", k, 1, whole=True)
    common = shop.goods[shop.baskets(shop.goods).sum(axis=0) >= k]
    rows = shop.transactions
    return publish(Shop(shop.master, rows[rows.stock_code.isin(common)]), rng)


def swap(shop: Shop, rng: np.random.Generator, *, share: float = 0.3) -> Entry:
    """Shuffle a `share` of the invoices among their customers, and of each column of M."""
    require("share", share, 0, 1)

    def shuffled(size: int) -> np.ndarray:
        order, chosen = np.arange(size), rng.permutation(size)[: round(share * size)]
        order[chosen] = np.roll(chosen, 1)
        return order

    owner = shop.owner[shop.first_rows]
    customer = shop.master.customer.to_numpy()[owner[shuffled(len(owner))]]
    rows = shop.transactions.assign(customer=customer[shop.visit], invoice=shop.visit)
    columns = ("sex", "birthday", "country")
    swapped = {name: shop.master[name].to_numpy()[shuffled(len(shop))] for name in columns}
    return publish(Shop(shop.master.assign(**swapped), rows), rng)


def combine(
    shop: Shop,
    rng: np.random.Generator,
    *,
    k: int = 10,
    share: float = 0.1,
    days: int = 14,
    noise: float = 0.2,
    years: int = 10,
) -> Entry:
    """Suppress, swap, perturb and generalise, in that order."""
    entry = suppress(shop, rng, k=k)
    entry = _then(entry, swap(entry.shop, rng, share=share))
    entry = _then(entry, perturb(entry.shop, rng, days=days, noise=noise))
    return _then(entry, generalize(entry.shop, rng, years=years))


def decoy(shop: Shop, rng: np.random.Generator, *, group: int = 10) -> Entry:
    """Fool the sample attacks and protect nobody: a warning against tuning to known attacks.

    Customers are ranked by their number of goods. Each `group` of them is padded, at a penny a
    good, with the goods of its largest member, to whom a nearest-neighbour attack is then drawn.
    """
    require("group", group, 1, whole=True)
    bought = shop.baskets(shop.goods)
    ranked = np.argsort(-bought.sum(axis=1), kind="stable")
    leader = ranked[np.argsort(ranked) // group * group]
    customer, good = (bought[leader] > bought).nonzero()
    buyers, first_row = np.unique(shop.owner, return_index=True)
    buys = np.isin(customer, buyers)
    padding = shop.transactions.iloc[first_row[np.searchsorted(buyers, customer[buys])]].assign(
        stock_code=shop.goods.take(good[buys]), unit_price=0.01, quantity=1.0
    )
    entry = perturb(Shop(shop.master, pd.concat([shop.transactions, padding])), rng)
    return _then(entry, generalize(entry.shop, rng, k=1))


def shuffle(shop: Shop, rng: np.random.Generator) -> Entry:
    """The cheat: publish everything unchanged, and lie about P. Y1 or Y2 rejects it."""
    honest = publish(shop, rng)
    return Entry(honest.shop, np.roll(honest.permutation, 1))


def require(
    name: str, value: object, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    """Refuse a setting that is not a number from `low` to `high`."""
    kinds = (int, np.integer) if whole else (int, float, np.integer, np.floating)
    if isinstance(value, bool) or not isinstance(value, kinds) or not low <= value <= high:
        span = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a {'whole ' * whole}number, {span}; got {value!r}.")


def _then(first: Entry, second: Entry) -> Entry:
    """The entry for the original, where `second` was made from the shop of `first`."""
    return Entry(second.shop, first.permutation[second.permutation])


def _numbered(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}{i:0{len(str(count))}}" for i in range(1, count + 1)], dtype=str)
