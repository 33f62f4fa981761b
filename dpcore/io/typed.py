"""Formats whose values have types (xlsx, Parquet, Stata), spelt out as a clean CSV would be."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dpcore.errors import InputError, unknown
from dpcore.io import layout, limits
from dpcore.io.layout import Cells, Record
from dpcore.io.options import ReadOptions
from dpcore.io.packing import damaged

_STATA = re.compile(rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00")
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def read_typed(data: bytes, name: str, expect: Sequence[str], options: ReadOptions) -> Cells | None:
    """The table in `data`, if its first bytes are those of one of these formats."""
    if data.startswith(b"PK\x03\x04"):
        with damaged(name, "xlsx"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # styles that it does not know
            cells = _read_xlsx(data, name, expect, options)
    elif data.startswith(b"PAR1") and b"\0" in data[:4096]:
        with damaged(name, "Parquet"):
            cells = _from_arrow(_read_parquet(data, name, options), options)
    elif _STATA.match(data):
        with damaged(name, "Stata"):
            cells = _from_arrow(_read_stata(data, name), options)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{name} is an old Excel file, or is locked with a password. Save it as xlsx or CSV."
        )
    else:
        return None
    return layout.tidy(cells, name)


def as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Values as text that reads back as the same values; missing ones are empty."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_timestamp(values.type) and values.type.tz is None:
        for unit, coarser in (("day", pa.date32()), ("second", pa.timestamp("s"))):
            if pc.all(pc.equal(pc.floor_temporal(values, unit=unit), values)).as_py():
                values = values.cast(coarser)
                break
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        if pc.all(whole).as_py():  # long ids would otherwise get an exponent
            values = values.cast(pa.int64())
    if pa.types.is_boolean(values.type):
        values = pc.if_else(values, "True", "False")
    if pa.types.is_nested(values.type) or pa.types.is_time(values.type):
        values = pa.array([_spell(value, ".") for value in values.to_pylist()], pa.string())
    return values.cast(pa.string()).fill_null("")


def _from_arrow(table: pa.Table, options: ReadOptions) -> Cells:
    columns = []
    for values in table.columns:
        text = as_text(values)
        fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
        if fractional and options.decimal == ",":
            text = pc.replace_substring(text, ".", ",")
        columns.append(text)
    return Cells(table.column_names, columns, np.arange(1, table.num_rows + 1))


def _read_parquet(data: bytes, name: str, options: ReadOptions) -> pa.Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    limits.check_table(file.metadata.num_rows, file.metadata.num_columns, name)
    # Runs of equal values take no room in the file, so the size is watched as it unfolds.
    names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
    batches, size = [], 0
    for batch in file.iter_batches(batch_size=8192, columns=names):
        size += batch.nbytes
        limits.check(size, options.max_bytes, "unpacked bytes", name, "Split the file.")
        batches.append(batch)
    return pa.Table.from_batches(batches) if batches else file.read(names)


def _read_stata(data: bytes, name: str) -> pa.Table:
    try:
        frame = pd.read_stata(io.BytesIO(data))
    except ValueError:
        frame = pd.read_stata(io.BytesIO(data), convert_categoricals=False)
        warnings.warn(f"{name}: some value labels repeat, so the codes are used.", stacklevel=2)
    limits.check_table(len(frame), len(frame.columns), name)
    for title, column in frame.select_dtypes("category").items():
        frame[title] = column.astype(object).map(lambda v: _spell(v, "."), na_action="ignore")
    return pa.Table.from_pandas(frame, preserve_index=False)


def _read_xlsx(data: bytes, name: str, expect: Sequence[str], options: ReadOptions) -> Cells:
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        limits.check(size, options.max_bytes, "unpacked bytes", name, "Save it as CSV.")
        sheets = [n for n in archive.namelist() if re.fullmatch(r"xl/worksheets/.*\.xml", n)]
        if not sheets:
            raise InputError(f"{name} is a document, but not xlsx. Save it as xlsx or CSV.")
        uncalculated = any(
            b"<f>" in xml and _UNCALCULATED.search(xml) for xml in map(archive.read, sheets)
        )
    with ExitStack() as stack:
        book, *formulas = (
            stack.enter_context(closing(load_workbook(io.BytesIO(data), True, data_only=values)))
            for values in ((True, False) if uncalculated else (True,))
        )

        def records(title: str) -> Iterator[Record]:
            versions = [each[title] for each in (book, *formulas)]
            return _sheet_records(versions, name, options)

        samples = {
            sheet.title: list(islice(records(sheet.title), layout.SAMPLE))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible" or options.sheet is not None
        }
        title = _choose_sheet(samples, name, expect, options.sheet)
        header = layout.find_header(samples[title], name, expect, options.header_row)
        return layout.gather(header, (r for r in records(title) if r[0] > header[0]), name, None)


def _sheet_records(versions: list[Any], name: str, options: ReadOptions) -> Iterator[Record]:
    """A sheet's rows. A formula that was never calculated is given as it was typed."""
    for sheet in versions:
        sheet.reset_dimensions()  # the stored size is often wrong
    point, seen = options.decimal or ".", 0
    streams = [sheet.iter_rows(values_only=True) for sheet in versions]
    for line, (row, *typed) in enumerate(zip(*streams, strict=False), 1):
        seen += max(len(row), 1)
        limits.check(seen, options.max_bytes // 8, "cells", name, "Delete the unused ones.")
        if typed:
            row = [f if value is None else value for value, f in zip(row, typed[0], strict=False)]
        fields = [_spell(value, point) for value in row]
        if line >= (options.header_row or 1) and any(map(str.strip, fields)):
            yield line, fields


def _choose_sheet(
    samples: dict[str, list[Record]], name: str, expect: Sequence[str], wanted: str | int | None
) -> str:
    if wanted is not None:
        by_number = {str(number): title for number, title in enumerate(samples, 1)}
        titles = by_number | {layout.fold(t): t for t in samples} | {t: t for t in samples}
        if found := titles.get(str(wanted)) or titles.get(layout.fold(wanted)):
            return found
        raise InputError(f"{name}: {unknown('sheet', wanted, samples)}")
    ranks = {
        title: (
            max((layout.matches(fields, expect) for _, fields in sample), default=0),
            sum(layout.filled(fields) > 1 for _, fields in sample) > 1,
            bool(sample),
        )
        for title, sample in samples.items()
    }
    best = [title for title, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and samples[best[0]]:
        listed = ", ".join(map(repr, best))
        raise InputError(f"{name} has several sheets with data: {listed}. Choose with --sheet.")
    return best[0]


def _spell(value: Any, point: str) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 2**53
        return str(int(value)) if whole else str(value).replace(".", point)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
