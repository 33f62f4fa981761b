"""Find the fewest baskets of goods that stand for all customers within a given Y2.

This is a p-median problem whose facilities are baskets. There are too many baskets to list, so
a pool of them is grown by column generation. Lagrange multipliers say what each customer is
worth; new baskets are bred from the most profitable ones; and a swap search picks from the pool.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dpcore.contest.classical import require
from dpcore.contest.game import Shop
from dpcore.contest.itemsets import stock_baskets
from dpcore.contest.measures import LIMITS, jaccard

BLOCK = 500  # larger shops are clustered in blocks of customers who pay alike
ROUNDS, POOL, BROOD = 12, 700, 250
# The similarity that a customer gives up to be one mean payment nearer to the cluster's payment.
# Members will show one payment, so U2, U3 and Y1 all need them to have paid alike.
PAYMENT_WEIGHT = 0.16
_GRAIN = 4096  # merits are multiples of 1/4096, so their sums are exact on any machine


@dataclass(frozen=True, eq=False)
class Clusters:
    """`labels[i]` is the cluster of row i of M; `baskets` is clusters by the shop's goods."""

    labels: np.ndarray
    baskets: np.ndarray

    def __len__(self) -> int:
        return len(self.baskets)

    def __repr__(self) -> str:
        alone = int((self.sizes == 1).sum())
        return f"Clusters({len(self)} for {len(self.labels)} customers, {alone} of them alone)"

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self))

    def fit(self, shop: Shop) -> bool:
        """Whether these have the shop's numbers of customers and goods."""
        return (len(self.labels), self.baskets.shape[1]) == (len(shop), len(shop.goods))

    def distances(self, shop: Shop) -> np.ndarray:
        """Each customer's Jaccard distance from their cluster's basket. Y2 is the mean."""
        bought, shown = shop.baskets(shop.goods), sparse.csr_array(self.baskets)[self.labels]
        shared = (bought * shown).sum(axis=1).astype(float)
        return 1 - jaccard(shared, bought.sum(axis=1), shown.sum(axis=1))

    def isolate(self, customers: np.ndarray, shop: Shop) -> "Clusters":
        """The clusters with each of these customers alone. Whoever is alone shows their goods."""
        labels = self.labels.copy()
        labels[customers] = len(self) + np.arange(len(customers))
        used, labels = np.unique(labels, return_inverse=True)
        baskets = self.baskets[used.clip(max=len(self) - 1)]
        alone = np.flatnonzero(np.bincount(labels)[labels] == 1)
        baskets[labels[alone]] = shop.baskets(shop.goods)[alone].toarray() > 0
        return Clusters(labels, baskets)


def find_clusters(shop: Shop, distance: float = LIMITS["Y2"]) -> Clusters:
    """Few clusters whose baskets lie within a mean Jaccard `distance` of their members' goods.

    The result depends on the shop alone, and need not be kept secret.
    """
    require("distance", distance, 0, 1)
    bought, paid = shop.baskets(shop.goods), shop.total(shop.payment).round(6)
    level = PAYMENT_WEIGHT * paid / paid.mean()
    # Those who bought nothing form a cluster of their own, with an empty basket.
    labels, baskets = np.zeros(len(shop), int), [np.zeros((1, len(shop.goods)), bool)]
    buyers = np.flatnonzero(shop.total())
    buyers = buyers[np.argsort(paid[buyers], kind="stable")]
    for block in np.array_split(buyers, -(-len(buyers) // BLOCK)):
        goods = np.flatnonzero(bought[block].sum(axis=0))
        search = _Search(bought[block][:, goods], level[block], 1 - distance)
        members, chosen = search.run()
        labels[block] = members + sum(map(len, baskets))
        baskets.append(np.zeros((len(chosen), len(shop.goods)), bool))
        baskets[-1][:, goods] = chosen
    clusters = Clusters(labels, np.vstack(baskets)).isolate(np.array([], int), shop)
    clusters = Clusters(clusters.labels, stock_baskets(shop, clusters.labels, clusters.baskets))
    # Stocking costs a little Y2, which the worst served customers repay by standing alone.
    distances = clusters.distances(shop)
    order = np.argsort(-distances, kind="stable")
    excess = distances.sum() - max(distance - 1e-7, 0) * len(shop)
    repaid = distances[order].cumsum() - distances[order]
    return clusters.isolate(order[(repaid < excess) & (distances[order] > 0)], shop)


class _Search:
    """The pool of baskets for one block. Its matrices have a row for each basket.

    A basket's merit for a customer is their Jaccard similarity, less the gap between the
    customer's `level` of payment and that of the basket's members.
    """

    def __init__(self, bought: sparse.csr_array, level: np.ndarray, similarity: float) -> None:
        self.bought, self.buyers = bought, bought.T.tocsr()
        self.sizes, self.level = bought.sum(axis=1), level.astype(np.float32)
        self.needed = min(similarity + 1e-6, 1) * len(level)
        self.rng = np.random.default_rng(0)
        # The first rows, each customer's own goods, always stay: with them any Y2 can be met.
        self.own = self.baskets = bought.toarray() > 0
        self.similarity = self._compare(self.baskets.T.astype(np.float32))[0].T.copy()
        self.merit = self._merit(self.similarity, self.level)
        self.worth = np.full(len(level), similarity, np.float32)

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        """Each customer's cluster, and each cluster's basket."""
        count = max(1, int(self.needed * 0.6))
        chosen = np.arange(count)
        for turn in range(1, ROUNDS + 1):
            profit = self._price(count, step=0.03 if turn <= ROUNDS // 3 else 0.01)
            if turn % 3 == 0:
                fresh = self._fewest(np.argsort(-profit, kind="stable")[:count])
                rivals = [fresh, self._fewest(chosen)] if turn > 3 else [fresh]
                chosen = min(rivals, key=lambda rows: (len(rows), -self._reached(rows)))
                count = len(chosen)
            if turn < ROUNDS:
                chosen = self._breed(profit, chosen)
        return self.merit[chosen].argmax(axis=0), self.baskets[chosen]

    def _compare(self, baskets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Similarities and sizes of unions, as customers by the columns of `baskets`."""
        shared, sizes = self.bought @ baskets, baskets.sum(axis=0)
        return jaccard(shared, self.sizes[:, None], sizes), self.sizes[:, None] + sizes - shared

    def _merit(self, similarity: np.ndarray, levels: np.ndarray) -> np.ndarray:
        merit = similarity - np.abs(self.level - levels[:, None])
        return np.rint(merit.clip(min=-4) * _GRAIN) / _GRAIN

    def _price(self, count: int, step: float) -> np.ndarray:
        """Move the multipliers until the best baskets claim each customer once; give profits."""
        for size in np.linspace(step, 0, 20, endpoint=False, dtype=np.float32):
            profit = np.maximum(self.merit, self.worth).sum(axis=1)
            best = np.argsort(-profit, kind="stable")[:count]
            claims = (self.merit[best] > self.worth).sum(axis=0, dtype=np.float32)
            self.worth += np.rint(size * (claims - 1).clip(max=2) * _GRAIN) / _GRAIN
        return profit

    def _breed(self, profit: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Renew the pool, and return where the chosen baskets now stand in it."""
        rng, ranked = self.rng, np.argsort(-profit, kind="stable")[:POOL]
        brood = min(BROOD, 2 * len(self.level))
        parents = ranked[(rng.random(brood) ** 2 * len(ranked)).astype(int)]
        # A child loses a few of its parent's members, and gains one who nearly belonged.
        members = self.merit[parents] > self.worth
        nearness = (self.merit[parents] + 0.02) / (self.worth.clip(min=0) + 0.04)
        newcomer = np.where(members, -np.inf, nearness * rng.uniform(0.3, 1, members.shape))
        newcomer = newcomer.argmax(axis=1)
        members &= rng.random(members.shape) > 0.15
        members[np.arange(brood), newcomer] = True
        # It starts as the goods that one, or two, of them bought; often only those on offer.
        votes = self.buyers @ members.T.astype(np.float32)
        offered = (self.baskets[parents] | self.own[newcomer]).T | (rng.random(brood) < 0.4)
        baskets = offered & (votes >= rng.choice([1, 2], brood, p=[0.35, 0.65]))
        baskets |= self.baskets[parents].T & offered & (votes > 0) & (rng.random(brood) < 0.6)
        similarity, union = self._compare(baskets.astype(np.float32))
        for _ in range(2):
            # A good raises its buyers' similarity, and lowers the others' by growing the union.
            weight = members.T / union
            baskets = self.buyers @ (weight * (1 + similarity)) > (weight * similarity).sum(axis=0)
            similarity, union = self._compare(baskets.astype(np.float32))
            levels = (members * self.level).sum(axis=1) / members.sum(axis=1).clip(min=1)
            merit = self._merit(similarity.T, levels.astype(np.float32))
            members = merit > self.worth * rng.uniform(0.65, 1.15, merit.shape)

        kept = np.union1d(np.arange(len(self.level)), np.union1d(ranked, chosen))
        seen = {row.tobytes() for row in self.merit[kept]}
        new = {row.tobytes(): i for i, row in enumerate(merit) if baskets[:, i].any()}
        born = [i for key, i in new.items() if key not in seen]
        self.baskets = np.vstack([self.baskets[kept], baskets.T[born]])
        self.similarity = np.vstack([self.similarity[kept], similarity.T[born]])
        self.merit = np.vstack([self.merit[kept], merit[born]])
        return np.searchsorted(kept, chosen)

    def _reached(self, chosen: np.ndarray) -> float:
        """The sum of similarities when each customer takes the basket of greatest merit."""
        taken = chosen[self.merit[chosen].argmax(axis=0)]
        return float(self.similarity[taken, np.arange(len(taken))].sum(dtype=float))

    def _fewest(self, chosen: np.ndarray) -> np.ndarray:
        """Add baskets until Y2 is met, or drop them while it is."""
        chosen = self._swap(chosen)
        while self._reached(chosen) < self.needed:
            gain = np.maximum(self.merit, self.merit[chosen].max(axis=0)).sum(axis=1)
            gain[chosen] = -np.inf
            if len(chosen) + 1 >= len(self.level):
                return np.arange(len(self.level))
            chosen = np.append(chosen, gain.argmax())
        chosen = self._swap_if_met(chosen)
        while len(chosen) > 1:
            taken, best, second = self._two_best(chosen)
            fewer = np.delete(chosen, np.bincount(taken, best - second, len(chosen)).argmin())
            if self._reached(fewer) < self.needed:
                fewer = self._swap(fewer)
            if self._reached(fewer) < self.needed:
                break
            chosen = fewer
        return chosen

    def _swap_if_met(self, chosen: np.ndarray) -> np.ndarray:
        swapped = self._swap(chosen)
        return swapped if self._reached(swapped) >= self.needed else chosen

    def _swap(self, chosen: np.ndarray) -> np.ndarray:
        """Exchange a chosen basket for the best in the pool, while that raises the merit."""
        chosen = chosen.copy()
        while True:
            taken, best, second = self._two_best(chosen)
            gain = np.maximum(self.merit, best).sum(axis=1) - best.sum()
            members = np.eye(len(chosen), dtype=np.float32)[taken]
            change = (
                gain[:, None] - (best - np.minimum(np.maximum(self.merit, second), best)) @ members
            )
            new, old = np.unravel_index(change.argmax(), change.shape)
            if change[new, old] < 2 / _GRAIN:
                return chosen
            chosen[old] = new

    def _two_best(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        merit = self.merit[chosen]
        taken, best = merit.argmax(axis=0), merit.max(axis=0)
        merit[taken, np.arange(len(taken))] = -4
        return taken, best, merit.max(axis=0)
