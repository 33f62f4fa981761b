"""The parameters that a notebook declares, and the values that a grid gives them."""

import ast
import json
import re
from pathlib import Path
from typing import Any

from dpcore.errors import InputError
from dpcore.io.packing import read_bytes

_EPSILON = re.compile(r"(.*_)?epsilons?")


def read_cells(notebook: Path) -> list[dict[str, Any]]:
    """A notebook's cells as their kind, text and tags: what it says, without its outputs."""
    content = read_bytes(notebook)
    try:
        return [
            {
                "kind": cell["cell_type"],
                "text": "".join(cell["source"]),
                "tags": cell.get("metadata", {}).get("tags", []),
            }
            for cell in json.loads(content)["cells"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{notebook} is not a Jupyter notebook ({error}).") from None


def declared(notebook: Path) -> dict[str, Any]:
    """The names that the `parameters` cell assigns, with their defaults where those are literal."""
    defaults: dict[str, Any] = {}
    for cell in read_cells(notebook):
        if cell["kind"] != "code" or "parameters" not in cell["tags"]:
            continue
        try:
            statements = ast.parse(re.sub(r"(?m)^[%!].*", "", cell["text"])).body
        except SyntaxError as error:
            raise InputError(f"{notebook}: the parameters cell is not Python: {error}.") from None
        for statement in statements:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                try:
                    value = ast.literal_eval(statement.value)
                except ValueError:
                    value = None
                one = isinstance(statement, ast.AnnAssign)
                for target in [statement.target] if one else statement.targets:  # type: ignore[union-attr]
                    if isinstance(target, ast.Name):
                        defaults[target.id] = value
    return defaults


def convert(name: str, value: Any, default: Any) -> Any:
    """The value as the notebook expects it. ε is a float however it was spelt.

    YAML reads `1e-1` as text, so text also becomes a number where the default is one.
    """
    if value is None and default is not None:
        raise InputError(f"{name} has no value. Give it one, or leave it out to get {default!r}.")
    if isinstance(value, list):
        sample = default[0] if isinstance(default, list | tuple) and default else None
        return [convert(name, item, sample) for item in value]
    if _EPSILON.fullmatch(name):
        from dpcore.privacy import parse_epsilon

        return float(parse_epsilon(value, name=name))
    if isinstance(value, str) and type(default) in (int, float):
        try:
            number = float(value)
        except ValueError:
            raise InputError(f"{name} must be a number, not {value!r}.") from None
        return int(number) if isinstance(default, int) and number.is_integer() else number
    if isinstance(default, float) and type(value) is int:
        return float(value)
    return json.loads(json.dumps(value, default=str))  # YAML's dates become text
