"""Files in and out: one tolerant table reader, mesh files, named data sets and safe outputs.

Names load on first use, so that importing the light modules (`datasets`, `documents`, `limits`,
`output`) does not import NumPy, pandas or xarray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpcore.io.estat import load_mesh, read_mesh
    from dpcore.io.output import write_table
    from dpcore.io.table import read_table

__all__ = ["load_mesh", "read_mesh", "read_table", "write_table"]

_HOMES = {
    "load_mesh": "estat",
    "read_mesh": "estat",
    "read_table": "table",
    "write_table": "output",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"dpcore.io.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dpcore.io' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
