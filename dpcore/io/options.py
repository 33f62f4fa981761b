"""What a user can say about a file where the file itself does not settle it."""

from dataclasses import dataclass

from dpcore.errors import InputError, unknown
from dpcore.io import limits

_DECIMALS = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
_SEPARATORS = {
    **{mark: mark for mark in ",;\t|"},
    **{"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|"},
}
_DATE_ORDERS = {"dmy": "dmy", "day-first": "dmy", "mdy": "mdy", "month-first": "mdy"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left as None is worked out from the file.

    encoding: any Python codec, such as "cp932".
    decimal: "point" or "comma".
    date_order: "dmy" or "mdy", for dates such as 01/02/2024.
    sheet: a workbook's sheet by name or 1-based number, or a zip's member by name.
    separator: "comma", "semicolon", "tab" or "pipe".
    header_row: the 1-based line that holds the column names.
    max_bytes: a limit on the unpacked size, for a service that wants a lower one.
    """

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | int | None = None
    separator: str | None = None
    header_row: int | None = None
    max_bytes: int = limits.MAX_UNPACKED_BYTES

    def __post_init__(self) -> None:
        spellings = {"decimal": _DECIMALS, "separator": _SEPARATORS, "date_order": _DATE_ORDERS}
        for field, known in spellings.items():
            given = getattr(self, field)
            if given is None:
                continue
            if str(given).lower() not in known:
                raise unknown(field.replace("_", " "), given, [k for k in known if k.isalpha()])
            object.__setattr__(self, field, known[given.lower()])
        if self.header_row is not None and self.header_row < 1:
            raise InputError(f"--header-row counts from 1, so it cannot be {self.header_row}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                common = ["utf-8", "utf-16", "cp932", "cp1252"]
                raise unknown("encoding", self.encoding, common) from None
