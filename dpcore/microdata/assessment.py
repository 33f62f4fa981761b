"""Every measure of risk and loss that applies to one release. The result is confidential."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dpcore.errors import InputError
from dpcore.microdata import loss, risk


@dataclass(frozen=True)
class Roles:
    """Which columns the measures look at.

    `keys` are what an attacker is taken to know. `numeric` are the columns that hold numbers in
    both files; other keys count as categories.
    """

    keys: Sequence[str]
    numeric: Sequence[str]
    sensitive: str | None = None
    response: str | None = None


@dataclass(frozen=True)
class Section:
    """One table of measures with how to read it, or the reason why there is none."""

    title: str
    reading: str
    table: pd.DataFrame | None


def assess_risk(original: pd.DataFrame, released: pd.DataFrame, roles: Roles) -> list[Section]:
    keys = list(roles.keys)
    numeric = [key for key in keys if key in roles.numeric]
    exact = [key for key in keys if key not in numeric]
    files = {"original": original, "released": released}
    rarity = {
        "Rows": [len(f) for f in files.values()],
        "Share of rows that are unique": [risk.uniques(f, keys) for f in files.values()],
        "k-anonymity": [risk.k_anonymity(f, keys) for f in files.values()],
    }
    if roles.sensitive:
        rarity[f"l-diversity of {roles.sensitive}"] = [
            risk.l_diversity(f, keys, roles.sensitive) for f in files.values()
        ]
    sections = [
        Section(
            "Rarity",
            f"Classes are rows that agree on {', '.join(keys)}. k is the smallest class; l is the "
            "fewest different sensitive values in a class. A blank matches only a blank.",
            pd.DataFrame(rarity, list(files)).T,
        )
    ]
    if not numeric or original[numeric].dropna().empty:
        return [*sections, Section("Linkage", "This needs rows complete in numeric keys.", None)]
    found = {
        "Share linked to their own row": [
            risk.linkage(original, f, numeric, strata=exact) for f in files.values()
        ]
    }
    for width in (0.05, 0.25):
        found[f"Share within {width} standard deviations"] = [
            risk.interval_disclosure(original, f, numeric, width=width) for f in files.values()
        ]
    reading = (
        f"An attacker who knows a person's true {', '.join(keys)} takes the nearest row. Interval "
        "disclosure counts people whose released numbers are all that close to the truth."
    )
    return [*sections, Section("Linkage", reading, pd.DataFrame(found, list(files)).T)]


def assess_loss(original: pd.DataFrame, released: pd.DataFrame, roles: Roles) -> list[Section]:
    numeric = list(roles.numeric)
    categories = [key for key in roles.keys if key not in numeric]
    response = roles.response or (numeric[-1] if numeric else "")
    predictors = [name for name in numeric if name != response]

    def overall() -> pd.DataFrame:
        found = {
            "Propensity score": loss.propensity(original, released, numeric, categories=categories)
        }
        if categories:
            found[f"Total variation of {', '.join(categories)}"] = loss.total_variation(
                original, released, categories
            )
        return pd.Series(found, name="released").to_frame()

    planned = [
        (
            "Overall",
            "0 means that the files cannot be told apart by this measure, and 1 that they always "
            "can. The propensity score is a logistic model's mean squared error over its maximum.",
            0,
            overall,
        ),
        (
            "Moments",
            "Kurtosis is the excess over a normal distribution's.",
            1,
            lambda: loss.moments(original, released, numeric),
        ),
        (
            "Correlations",
            "Pearson's, over the rows that have both values.",
            2,
            lambda: loss.correlations(original, released, numeric),
        ),
        (
            "Regression coefficients",
            f"Least squares of {response} on the other numeric columns. The change is also given "
            "in the original's standard errors; an overlap of 1 means equal 95% intervals.",
            2,
            lambda: loss.coefficients(original, released, response, predictors),
        ),
    ]
    sections = []
    for title, reading, needed, compute in planned:
        try:
            if len(numeric) < needed:
                raise InputError(f"This needs {needed} or more numeric columns.")
            with np.errstate(all="ignore"):
                sections.append(Section(title, reading, compute()))
        except InputError as reason:
            sections.append(Section(title, str(reason), None))
    return sections
