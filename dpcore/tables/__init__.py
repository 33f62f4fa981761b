"""Safe frequency tables: suppression, its audit, and cell-key perturbation.

None of these methods is differentially private.
"""

from dpcore.tables.cellkey import perturb, perturbation_table, record_keys
from dpcore.tables.counts import crosstab, with_margins
from dpcore.tables.intervals import audit
from dpcore.tables.suppression import suppress

__all__ = [
    "audit",
    "crosstab",
    "perturb",
    "perturbation_table",
    "record_keys",
    "suppress",
    "with_margins",
]
