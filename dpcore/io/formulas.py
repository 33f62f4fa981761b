"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet.

Such text gets an apostrophe in front, which the reader takes off. Text that already looks escaped
gets one more, so that the two functions are exact inverses.
"""

import pyarrow as pa
import pyarrow.compute as pc

_TRIGGER = r"(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^[+-](([0-9][0-9.,]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?$"


def escape(text: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(text, f"^'*{_TRIGGER}")
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unescape(text: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    escaped = pc.match_substring_regex(text, f"^'+{_TRIGGER}")
    return pc.if_else(escaped, pc.utf8_slice_codeunits(text, 1), text)
