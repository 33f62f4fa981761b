from itertools import product

import numpy as np
import pandas as pd
import pytest

from dpcore import census


@pytest.fixture(scope="session")
def town_policy():
    return census.Policy.from_dict(
        {
            "levels": {"region": "1/3", "town": "1/3", "street": "1/3"},
            "attributes": {"home": ["house", "hostel", "prison"], "age": ["child", "adult"]},
            "tables": {
                "ages": {"by": ["age"], "share": 0.5},
                "detailed": {"by": ["home", "age"], "share": 0.5},
            },
            "invariants": {"total": "town"},
        }
    )


@pytest.fixture
def town_counts():
    """Three towns of four streets, with many empty cells and one empty street."""
    rows = product(
        ["01", "02", "10"],
        ["001", "002", "003", "010"],
        ["house", "hostel", "prison"],
        ["child", "adult"],
    )
    frame = pd.DataFrame(rows, columns=["town", "street", "home", "age"])
    rng = np.random.default_rng(0)
    lived_in = (frame["home"] == "house") | (rng.random(len(frame)) < 0.2)
    frame["count"] = rng.integers(1, 60, len(frame)) * lived_in * (frame.index >= 6)
    return frame


@pytest.fixture
def town_units(town_counts):
    people = town_counts.groupby(["town", "street", "home"])["count"].sum()
    return np.ceil(people / 3).astype(int).reset_index(name="units")


@pytest.fixture(scope="session")
def nation():
    """One county of each synthetic state, and a second in the largest, with its units."""
    return census.synthesize(0.015, seed=3, units=True)
