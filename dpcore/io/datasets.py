"""The named data sets: what they are, whom to credit, and where their files lie."""

import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from dpcore.errors import InputError, unknown


@dataclass(frozen=True)
class Dataset:
    """A named data set. One with no `files` is generated, or ships with a dependency.

    `files` are relative to a data root. `other_files` are the same data in another arrangement.
    `downloads` pairs each of `files` with the address that `dpcore data fetch` takes it from.
    """

    name: str
    study: str
    credit: str
    synthetic: bool = False
    files: tuple[str, ...] = ()
    other_files: tuple[str, ...] = ()
    downloads: tuple[str, ...] = ()

    @property
    def how(self) -> str:
        """How to get it."""
        if not self.files:
            return "It is built in."
        folder = self.files[0].rpartition("/")[0]
        what = (
            self.files[0] if len(self.files) == 1 else f"its {len(self.files)} files in {folder}/"
        )
        by_hand = f"set DPCORE_DATA to a folder that holds {what} (see data/README.md)."
        if self.downloads:
            return f"Run `dpcore data fetch {self.name}`, or {by_hand}"
        return f"To use it, {by_hand}"


def _estat(name: str, table: str, meshes: list[int], joined: bool = False) -> Dataset:
    place, year = name.split("-")
    address = "https://www.e-stat.go.jp/gis/statmap-search/data?statsId={}&code={}&downloadType=2"
    return Dataset(
        name,
        "mesh",
        f"{place.title()}, {year} Population Census of Japan, 500 m mesh; "
        "Statistics Bureau of Japan, e-Stat",
        files=tuple(f"estat-mesh/{name}/tbl{table}H{mesh}.txt" for mesh in meshes),
        other_files=(f"estat-mesh/{name}/merged_tbl{table}H.csv",) if joined else (),
        downloads=tuple(address.format(table, mesh) for mesh in meshes),
    )


_PL_PARTS = ("rigeo", "ri00001", "ri00002", "ri00003")
# The primary meshes under the Tokyo window; those further east are open sea, and have no file.
_TOKYO = [100 * north + east for north, east in product(range(52, 56), range(38, 41))]

DATASETS: dict[str, Dataset] = {
    dataset.name: dataset
    for dataset in (
        Dataset("synthetic-metropolis", "mesh", "A synthetic metropolis, 500 m cells", True),
        _estat("hiroshima-2010", "T000609", [5132, 5133, 5232, 5233], joined=True),
        _estat("kyushu-2020", "T001101", [4930, 5030, 5031, 5130]),
        _estat("tokyo-2010", "T000609", _TOKYO),
        Dataset("synthetic-1940", "census", "A synthetic population like the 1940 census", True),
        Dataset(
            "synthetic-1940-counties",
            "census",
            "Synthetic people on the 1940 county totals of the U.S. Census Bureau",
            synthetic=True,
            files=("us-census/counties-1940.csv",),
        ),
        Dataset(
            "rhode-island-2010",
            "census",
            "Rhode Island, 2010; U.S. Census Bureau, tidied by the ALARM Project "
            "(Kenny and McCartan), CC BY-SA 4.0",
            files=("us-census/rhode-island-2010-blocks.csv.gz",),
        ),
        Dataset(
            "providence-2018",
            "census",
            "Providence, 2018 prototype P.L. 94-171 file; U.S. Census Bureau",
            files=tuple(
                f"us-census/pl94171-providence-2018/{part}2018_2020Style.pl" for part in _PL_PARTS
            ),
        ),
        Dataset("synthetic-shop", "contest", "A synthetic online shop", True),
        Dataset(
            "online-retail",
            "contest",
            "UCI Online Retail (Chen, Sain and Guo, 2012), CC BY 4.0; "
            "sex and birthday are synthetic",
            files=("online-retail/online_retail.csv.gz",),
            downloads=("https://archive.ics.uci.edu/static/public/352/online+retail.zip",),
        ),
        Dataset(
            "travel-modes",
            "centroids",
            "210 travellers between Sydney and Melbourne; Greene and Hensher (1997), "
            "public domain, shipped with statsmodels",
        ),
        Dataset("slides-21", "centroids", "The 21 example rows of Avraam's DataSHIELD slides"),
        Dataset(
            "cnsim",
            "centroids",
            "DataSHIELD's synthetic cohort CNSIM1, from dsBase 6.3.3, GPL-3",
            synthetic=True,
            files=("datashield/CNSIM1.csv",),
        ),
    )
}


def lookup(name: str) -> Dataset:
    if name not in DATASETS:
        raise unknown("data set", name, DATASETS)
    return DATASETS[name]


def caption(name: str) -> str:
    """The line that credits a data set under a figure. It says so if the data is synthetic."""
    return f"{name}: {lookup(name).credit}"


def cache_folder() -> Path:
    """Where downloads go: DPCORE_CACHE, else the workbook's data/, else the user's cache."""
    if chosen := os.environ.get("DPCORE_CACHE"):
        return Path(chosen).expanduser().absolute()
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "papermill_runs").is_dir():
            return folder / "data"
    from platformdirs import user_cache_path

    return user_cache_path("dpcore", appauthor=False)


def named_files(name: str) -> list[tuple[str, Path]]:
    """Each of a data set's files, as (its name relative to the data root, its path here)."""
    dataset = lookup(name)
    if not dataset.files:
        return []
    given = os.environ.get("DPCORE_DATA")
    roots = [Path(given).expanduser().absolute()] if given else []
    for root in (*roots, cache_folder()):
        for files in (dataset.files, dataset.other_files):
            if files and all((root / file).is_file() for file in files):
                return [(file, root / file) for file in files]
    note = ""
    if roots and not roots[0].is_dir():
        note = f" (DPCORE_DATA is {given}, which is not a folder)"
    elif roots:
        lacking = next(file for file in dataset.files if not (roots[0] / file).is_file())
        note = f" (DPCORE_DATA has no {lacking})"
    raise InputError(f"The data set {name} is not on this machine{note}. {dataset.how}")


def locate(name: str) -> list[Path]:
    """The paths of a data set's files: none for a built-in one, an InputError for an absent one."""
    return [path for _, path in named_files(name)]


def is_present(name: str) -> bool:
    lookup(name)
    try:
        named_files(name)
    except InputError:
        return False
    return True
