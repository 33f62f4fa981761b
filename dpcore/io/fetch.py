"""Downloading a named data set into the cache. Nothing else in dpcore uses the network."""

import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import pooch
import requests

from dpcore.errors import InputError
from dpcore.io import datasets
from dpcore.io.estat import read_mesh
from dpcore.io.options import ReadOptions
from dpcore.io.output import atomic, write_table
from dpcore.io.packing import ZIP, read_bytes, unpack
from dpcore.io.table import load_table

_TIMEOUT = 120
_MAX_BYTES = 2**29
_RETAIL_COLUMNS = (
    *("InvoiceNo", "StockCode", "Description", "Quantity"),
    *("InvoiceDate", "UnitPrice", "CustomerID", "Country"),
)


def fetch(name: str, *, force: bool = False, report: Callable[[str], None] = print) -> list[Path]:
    """Download the files of a data set that the cache lacks, and return the data set's paths.

    The publishers give no checksums, so each file is checked by reading it. Only a file that
    passes is kept, and a call that was interrupted goes on from the next one.
    DPCORE_MIRROR, if set, replaces the scheme and host of each address.
    """
    dataset = datasets.lookup(name)
    if not dataset.files or (datasets.is_present(name) and not force):
        return datasets.locate(name)
    if not dataset.downloads:
        raise InputError(f"{name} cannot be downloaded. {dataset.how}")
    keep = _keep_mesh if dataset.study == "mesh" else _keep_retail
    targets = [datasets.cache_folder() / file for file in dataset.files]
    for number, (target, address) in enumerate(zip(targets, dataset.downloads, strict=True), 1):
        if force or not target.is_file():
            address = _mirrored(address)
            report(f"[{number}/{len(targets)}] {address}")
            try:
                keep(_download(address), address, target)
            except (InputError, requests.RequestException) as error:
                raise InputError(
                    f"{name} could not be fetched: {_reason(error, address)} Try again later, "
                    f"or download it yourself and save it as {target}."
                ) from None
    return targets


def _mirrored(address: str) -> str:
    mirror = os.environ.get("DPCORE_MIRROR")
    if not mirror:
        return address
    if not mirror.startswith(("http://", "https://")):
        raise InputError(f"DPCORE_MIRROR is {mirror!r}. It should begin with http:// or https://.")
    return mirror.rstrip("/") + urlsplit(address)._replace(scheme="", netloc="").geturl()


def _download(address: str) -> bytes:
    pooch.get_logger().setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT, chunk_size=2**16)
        data = read_bytes(
            pooch.retrieve(address, None, "zip", folder, None, downloader), _MAX_BYTES
        )
    if not data.startswith(ZIP):
        raise InputError(f"{address} did not answer with a zip file; it may be an error page.")
    return data


def _reason(error: Exception, address: str) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"{address} answered with status {error.response.status_code}."
    if isinstance(error, requests.RequestException):
        return f"{address} could not be reached, or broke off ({type(error).__name__})."
    return str(error)


def _keep_mesh(data: bytes, address: str, target: Path) -> None:
    members = unpack(data, address, _MAX_BYTES)
    found = [text for label, text in members if label.lower().endswith(target.name.lower())]
    if not found:
        raise InputError(f"the zip from {address} does not hold {target.name}.")
    with atomic(target) as temporary:
        temporary.write_bytes(found[0])
        try:
            read_mesh(temporary, meshes=[int(target.stem[-4:])])
        except InputError as error:
            raise InputError(str(error).replace(str(temporary), target.name)) from None


def _keep_retail(data: bytes, address: str, target: Path) -> None:
    """UCI's workbook takes a minute to read, so it is kept as CSV."""
    table = load_table(data, name=address, options=ReadOptions(max_bytes=_MAX_BYTES))
    write_table(table.frame[[table.column(title) for title in _RETAIL_COLUMNS]], target)
