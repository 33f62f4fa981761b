"""Record-level disclosure control: centroids, the classical methods, and their risk and loss.

None of the masking methods here is differentially private.
"""

from dpcore.microdata.anonymity import delete_rare, suppress_locally
from dpcore.microdata.coarsening import recode, sample, top_bottom_code
from dpcore.microdata.knn import centroid_steps, centroids
from dpcore.microdata.loss import coefficients, correlations, moments, propensity, total_variation
from dpcore.microdata.microaggregation import mdav
from dpcore.microdata.perturbation import add_noise, swap_ranks, swap_records
from dpcore.microdata.postrandomisation import pram, pram_estimate
from dpcore.microdata.risk import (
    class_sizes,
    interval_disclosure,
    k_anonymity,
    l_diversity,
    linkage,
    membership_advantage,
    uniques,
)

__all__ = [
    "add_noise",
    "centroid_steps",
    "centroids",
    "class_sizes",
    "coefficients",
    "correlations",
    "delete_rare",
    "interval_disclosure",
    "k_anonymity",
    "l_diversity",
    "linkage",
    "mdav",
    "membership_advantage",
    "moments",
    "pram",
    "pram_estimate",
    "propensity",
    "recode",
    "sample",
    "suppress_locally",
    "swap_ranks",
    "swap_records",
    "top_bottom_code",
    "total_variation",
    "uniques",
]
