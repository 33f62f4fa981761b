"""A policy: the hierarchy, the tables, each one's share of the budget, and the invariants."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

from dpcore.census.schema import By, Schema
from dpcore.errors import InputError, unknown

VERSION = 1
MAX_CELLS = 4096
_CHOICES: dict[str, tuple[str, ...]] = {
    "noise": ("laplace", "gaussian"),
    "estimator": ("topdown", "pooled"),
    "rounding": ("nearest", "balanced"),
}
_KEYS = ("version", "name", "levels", "attributes", "tables", "invariants", "delta", *_CHOICES)


@dataclass(frozen=True)
class Policy:
    """Every choice that is made before the data is touched. Make one with `from_dict`.

    >>> policy = Policy.from_dict({
    ...     "levels": {"town": 0.5, "street": 0.5},
    ...     "attributes": {"age": ["child", "adult"]},
    ...     "tables": {"ages": {"by": ["age"], "share": 1}},
    ...     "invariants": {"total": "town"},
    ... })
    >>> policy.fractions()["street", "ages"]
    Fraction(1, 2)
    """

    name: str
    levels: Mapping[str, Fraction]
    schema: Schema
    tables: Mapping[str, By]
    shares: Mapping[str, Mapping[str, Fraction]]
    """Level → table → the table's share of that level's budget."""
    invariants: Mapping[str, str]
    """`total`, a table or an attribute → the lowest level at which it is exact."""
    noise: str
    delta: float
    estimator: str
    rounding: str

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], name: str = "custom") -> "Policy":
        """Check the contents of a policy file."""
        _check_keys(document)
        levels = _shares("the levels", _mapping(document, "levels"))
        if len(levels) < 2:
            raise InputError("A policy needs a root and at least one more level under 'levels'.")
        schema = _schema(_mapping(document, "attributes"), tuple(levels))
        tables, shares = _tables(_mapping(document, "tables"), schema, levels)
        exact = _mapping(document, "invariants") if document.get("invariants") else {}
        choices = {key: document.get(key, known[0]) for key, known in _CHOICES.items()}
        for key, choice in choices.items():
            if choice not in _CHOICES[key]:
                raise unknown(key, choice, _CHOICES[key])
        delta = float(_number("delta", document.get("delta", 1e-10)))
        if not 0 < delta < 1:
            raise InputError(f"delta is {delta:g}; give a number between 0 and 1, such as 1e-10.")
        invariants = {key: str(level) for key, level in exact.items()}
        name = str(document.get("name", name))
        policy = cls(name, levels, schema, tables, shares, invariants, delta=delta, **choices)
        policy._check()
        return policy

    def to_dict(self) -> dict[str, Any]:
        """The policy as a file holds it."""
        tables = {}
        for table, by in self.tables.items():
            shares = {level: _plain(row[table]) for level, row in self.shares.items()}
            same = len(set(shares.values())) == 1
            tables[table] = {"by": list(by), "share": shares.popitem()[1] if same else shares}
        return {
            "version": VERSION,
            "name": self.name,
            "levels": {level: _plain(share) for level, share in self.levels.items()},
            "attributes": {name: list(known) for name, known in self.schema.attributes.items()},
            "tables": tables,
            "invariants": dict(self.invariants),
            **{key: getattr(self, key) for key in _CHOICES},
            **({"delta": self.delta} if self.noise == "gaussian" else {}),
        }

    def but(self, **changes: Any) -> "Policy":
        """A copy with some of the file's keys replaced, as in `policy.but(noise="gaussian")`."""
        return Policy.from_dict({**self.to_dict(), "name": f"{self.name} (changed)", **changes})

    @property
    def columns(self) -> tuple[str, ...]:
        """The levels that have a column in the counts: all but the root."""
        return tuple(self.levels)[1:]

    def fractions(self) -> dict[tuple[str, str], Fraction]:
        """The part of the whole budget for each (level, table) that is measured. They sum to 1."""
        return {
            (level, table): self.levels[level] * share
            for level, row in self.shares.items()
            for table, share in row.items()
            if share
        }

    def exact(self) -> list[tuple[int, By]]:
        """The invariants that no other implies, as (depth, table), from the root down."""
        depth = {level: index for index, level in enumerate(self.levels)}
        stated = {(depth[level], self._by(name)) for name, level in self.invariants.items()}
        return sorted(
            (low, by)
            for low, by in stated
            if not any(d >= low and set(b) >= set(by) for d, b in stated - {(low, by)})
        )

    def _by(self, name: str) -> By:
        known = {**{each: (each,) for each in self.schema.attributes}, **self.tables, "total": ()}
        if name not in known:
            raise unknown("invariant", name, known)
        return known[name]

    def _check(self) -> None:
        for level in self.invariants.values():
            if level not in self.levels:
                raise unknown("level", level, self.levels)
        for (_, upper), (_, lower) in pairwise(self.exact()):
            if not set(lower) < set(upper):
                raise InputError(
                    f"The invariants by {list(upper)} and by {list(lower)} cross, so a solution "
                    "cannot be promised. Make the upper one a table that has both attributes."
                )
        for level, share in self.levels.items():
            if not share and level == self.columns[-1]:
                raise InputError(f"The lowest level, {level!r}, needs a share above 0.")
            if not share and self.estimator != "pooled":
                raise InputError(
                    f"Level {level!r} has no budget. Give it a share, or set 'estimator: pooled' "
                    "to estimate it from the levels below."
                )


def _check_keys(document: Mapping[str, Any]) -> None:
    if str(document.get("version", VERSION)) != str(VERSION):
        raise InputError(
            f"The policy has version {document['version']!r}, and this dpcore reads version "
            f"{VERSION}. Upgrade dpcore."
        )
    for key in document:
        if key not in _KEYS:
            raise unknown("policy key", key, _KEYS)


def _mapping(document: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = document.get(key)
    if not isinstance(value, Mapping) or not value:
        raise InputError(
            f"The policy needs '{key}', as 'name: value' pairs. "
            "`dpcore census policy bureau-1940` prints an example."
        )
    return {str(name): item for name, item in value.items()}


def _number(what: str, value: object) -> Fraction:
    try:
        number = Fraction(str(value))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{what} is {value!r}; write a number such as 0.25 or 1/3.") from None
    if not 0 <= number <= 1:
        raise InputError(f"{what} is {value}; it must lie between 0 and 1.")
    return number


def _shares(what: str, values: Mapping[str, Any]) -> dict[str, Fraction]:
    shares = {name: _number(f"The share of {name!r}", value) for name, value in values.items()}
    total = sum(shares.values(), Fraction())
    if abs(total - 1) > 1e-9:
        raise InputError(
            f"The shares of {what} sum to {float(total):.10g}. Change them to sum to 1; "
            "a third may be written 1/3."
        )
    return {name: share / total for name, share in shares.items()}


def _plain(share: Fraction) -> float | str:
    return float(share) if Fraction(str(float(share))) == share else str(share)


def _schema(attributes: Mapping[str, Any], levels: tuple[str, ...]) -> Schema:
    columns = [name.casefold() for name in (*levels[1:], *attributes, "count")]
    for name in columns:
        if columns.count(name) > 1:
            raise InputError(f"{name!r} would name two columns. Rename the level or attribute.")
    for name, known in attributes.items():
        if not isinstance(known, list | tuple) or not known:
            raise InputError(f"Attribute {name!r} needs a list of categories, such as [a, b].")
        if not all(isinstance(each, str) or type(each) is int for each in known):
            raise InputError(f"A category of {name!r} is not read as text. Put each in quotes.")
        if len(set(map(str, known))) < len(known):
            raise InputError(f"Attribute {name!r} lists a category twice. Remove one.")
    schema = Schema({name: tuple(map(str, known)) for name, known in attributes.items()})
    if schema.cells > MAX_CELLS:
        raise InputError(
            f"The attributes cross into {schema.cells:,} cells; the limit is {MAX_CELLS:,}. "
            "Merge categories or drop an attribute."
        )
    return schema


def _tables(
    tables: Mapping[str, Any], schema: Schema, levels: Mapping[str, Fraction]
) -> tuple[dict[str, By], dict[str, dict[str, Fraction]]]:
    crossed: dict[str, By] = {}
    rows: dict[str, dict[str, Any]] = {level: {} for level, share in levels.items() if share}
    for name, table in tables.items():
        complete = isinstance(table, Mapping) and set(table) == {"by", "share"}
        if not complete or not isinstance(table["by"], list | tuple):
            raise InputError(f"Write table {name!r} as {{by: [attribute, …], share: 0.5}}.")
        crossed[name] = schema.order([str(attribute) for attribute in table["by"]])
        implied = {**{each: (each,) for each in schema.attributes}, "total": ()}
        if crossed[name] != implied.get(name, crossed[name]):
            raise InputError(
                f"A table named {name!r} must have 'by: [{''.join(implied[name])}]'. "
                "Give it another name."
            )
        share = table["share"]
        by_level = share if isinstance(share, Mapping) else dict.fromkeys(levels, share)
        for level in by_level:
            if level not in levels:
                raise unknown("level", level, levels)
        for level, row in rows.items():
            row[name] = by_level.get(level, 0)
    return crossed, {level: _shares(f"the tables at {level!r}", row) for level, row in rows.items()}
