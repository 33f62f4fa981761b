"""The masking methods by name, as `dpcore anonymize` offers them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, signature
from typing import Any

import pandas as pd

from dpcore.errors import unknown
from dpcore.microdata.anonymity import delete_rare, suppress_locally
from dpcore.microdata.coarsening import recode, sample, top_bottom_code
from dpcore.microdata.knn import centroids
from dpcore.microdata.microaggregation import mdav
from dpcore.microdata.perturbation import add_noise, swap_ranks, swap_records
from dpcore.microdata.postrandomisation import pram


@dataclass(frozen=True)
class Method:
    """A masking function, what it leaves exposed, and how it treats the chosen columns."""

    function: Callable[..., pd.DataFrame]
    caveat: str
    numeric: bool = False
    changes_values: bool = True

    @property
    def defaults(self) -> dict[str, Any]:
        """The options that it takes, with their defaults."""
        parameters = signature(self.function).parameters.values()
        return {p.name: p.default for p in parameters if p.kind is Parameter.KEYWORD_ONLY}

    def apply(
        self, frame: pd.DataFrame, columns: list[str], options: Mapping[str, Any]
    ) -> pd.DataFrame:
        if self.function is sample:
            return sample(frame, **options)
        return self.function(frame, columns, **options)


_NEAR = "Each released row stays near its true values, so many can be linked back."
METHODS = {
    "centroids": Method(centroids, f"Centroids are not k-anonymous. {_NEAR}", numeric=True),
    "mdav": Method(
        mdav, "Complete rows are k-anonymous in the treated columns only.", numeric=True
    ),
    "noise": Method(add_noise, _NEAR, numeric=True),
    "correlated-noise": Method(partial(add_noise, correlated=True), _NEAR, numeric=True),
    "record-swap": Method(swap_records, "Rows that were not swapped keep their true values."),
    "rank-swap": Method(
        swap_ranks, "Every true value is still published, the extremes too.", numeric=True
    ),
    "pram": Method(pram, "Counts in the output are biased; correct them with pram_estimate."),
    "top-bottom": Method(top_bottom_code, "Values between the caps are true.", numeric=True),
    "recode": Method(recode, "Coarser categories can still be unique in combination."),
    "sample": Method(sample, "Rows that remain are true.", changes_values=False),
    "delete": Method(
        delete_rare,
        "Rows that remain are true, and k-anonymous in the chosen columns only.",
        changes_values=False,
    ),
    "local-suppression": Method(
        suppress_locally, "The result is k-anonymous in the treated columns only."
    ),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
