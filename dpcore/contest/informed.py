"""What an attacker who knows the default anonymiser can work out, without P."""

import numpy as np
import pandas as pd
from scipy import sparse

from dpcore.contest.clustering import Clusters, find_clusters
from dpcore.contest.game import Shop
from dpcore.contest.measures import jaccard
from dpcore.contest.sample_attacks import overlap
from dpcore.contest.strong_attacks import assign, likeness


def crowd_sizes(released: Shop) -> np.ndarray:
    """The sizes of the groups that show one row of M, one set of goods and one total payment.

    For an entry by `cluster` these are its final clusters, after Y1 has set its misfits apart,
    and their number over the customers' bounds every attack's expected rate. For other entries
    they bound nothing.
    """
    return np.bincount(_crowds(released))


def informed_attack(original: Shop, released: Shop, clusters: Clusters | None = None) -> np.ndarray:
    """Repeat the anonymiser's search, and look for each stand-in among its cluster's members.

    Within a cluster it assigns on everything that S5 uses. `clusters` saves the search, and is
    needed where the entry was made with a `distance` of its own.
    """
    clusters = find_clusters(original) if clusters is None else clusters
    shown, baskets = released.baskets(original.goods), sparse.csr_array(clusters.baskets)
    shared = (shown @ baskets.T).toarray()
    member = jaccard(shared, shown.sum(axis=1)[:, None], baskets.sum(axis=1)) == 1
    # A misfit whom Y1 set apart has left the cluster, and shows their own goods.
    crowds = _crowds(released)
    alone = np.bincount(crowds)[crowds] == 1
    known = (jaccard(*overlap(original, released)) == 1) & alone[:, None]
    return assign(likeness(original, released) + 2 * member[:, clusters.labels] + 4 * known)


def _crowds(released: Shop) -> np.ndarray:
    """Each customer's group, counted from 0."""
    bought = released.baskets(released.goods)
    goods = [row.tobytes() for row in np.split(bought.indices, bought.indptr[1:-1])]
    shown = released.master.drop(columns="customer").assign(
        goods=pd.factorize(np.array(goods, object))[0]
    )
    kind, paid = shown.groupby(list(shown)).ngroup().to_numpy(), released.total(released.payment)
    order = np.lexsort((paid, kind))
    # Stand-ins' totals differ in the ninth digit, where their prices were rounded.
    new = (np.diff(kind[order]) != 0) | (np.diff(paid[order]) > 1e-7 * paid[order][1:])
    return np.append(0, new.cumsum())[np.argsort(order)]
