"""Text tables. polars reads them; a file that it would stumble on is tidied with the csv module first."""

import contextlib
import csv
import io
import os
import re
import warnings
from dataclasses import replace
from itertools import islice

import polars as pl

from proxframe.errors import ProxframeWarning
from proxframe.io.cells import Places
from proxframe.io.coding import code_frame
from proxframe.io.layout import Layout, filled, find_layout, records
from proxframe.io.request import Request
from proxframe.io.roles import names_without_header, resolve
from proxframe.io.schema import Dataset
from proxframe.io.source import Source
from proxframe.text import quote

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def read_table(source: Source, request: Request) -> Dataset:
    layout = find_layout(source, request)
    names = layout.names if layout.has_header else names_without_header(len(layout.names), request, source.name)
    roles = resolve(names, request, source.name)
    text_only = dict.fromkeys(names, pl.String)
    typed = {
        name: pl.Float64 if plain and name not in roles.factors and request.decimal != "," else pl.String
        for name, plain in zip(names, layout.plain, strict=True)
    }
    frame = _read_directly(
        source, layout, [typed, text_only] if typed != text_only else [typed], {*roles.used, names[-1]}
    )
    if frame is None:
        frame = pl.read_csv(_tidied(source, layout), has_header=False, schema=text_only)

    def line_of(row: int) -> int:
        with source.text() as lines:
            return next(islice(records(source, lines, layout.separator, layout.lines_above), row, None), (0,))[0]

    last = frame[-1, 0]
    if isinstance(last, str) and _TOTAL.fullmatch(last):
        message = (
            f"{source.name}: the last row starts with {quote(last)}, and is read as data; remove it if it is a sum"
        )
        warnings.warn(message, ProxframeWarning, stacklevel=3)
    data = code_frame(frame, roles, request, Places(source.name, line_of), from_text=True)
    return replace(data, notes=layout.notes + data.notes)


def _read_directly(source: Source, layout: Layout, schemas: list[dict], used: set[str]) -> pl.DataFrame | None:
    """The rows that are not blank, under the first schema that fits. None if the file needs tidying."""
    separator, above = layout.separator, layout.lines_above
    sample = "".join(source.head[above : above + 8])
    if not sample or separator + ' "' in sample or (separator == " " and _is_aligned(sample)):
        return None
    content: str | bytes
    if source.is_plain_file and source.encoding == "utf-8-sig" and _suits_polars(source, above):
        content = os.path.abspath(source.path)  # polars would fetch a path that looks like an address
    else:
        with source.text(above) as text:
            content, above = text.read().encode(errors="replace"), 0
        content += b"\n" * content.endswith(b'"')
    for schema in schemas[: 1 if separator == " " else None]:
        with contextlib.suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            frame = pl.read_csv(
                content, has_header=False, schema=schema, separator=separator, skip_lines=above, glob=False
            )
            return _if_regular(frame, separator, used)
    return None


def _is_aligned(sample: str) -> bool:
    return any(gap in f"\n{sample}" for gap in ("  ", "\t", "\n ", " \n"))


def _suits_polars(source: Source, above: int) -> bool:
    """It takes no lone carriage return for a line end, and panics if a file ends on an opening quotation mark."""
    with source.binary() as stream:
        start = stream.read(2 * sum(map(len, source.head[: above + 1])) + 8)
        stream.seek(-1, os.SEEK_END)
        return stream.read() != b'"' and b"\r" not in start.replace(b"\r\n", b"")[:-1]


def _if_regular(frame: pl.DataFrame, separator: str, used: set[str]) -> pl.DataFrame | None:
    """polars pads short rows and keeps blank ones, and both leave the last column empty."""
    texts = [series for series in frame.get_columns() if series.dtype == pl.String]
    # polars joins rows at a quotation mark in mid-field, which the csv module takes as it stands.
    if any(series.str.contains(r"[\r\n]").any() for series in texts):
        return None
    if texts:
        frame = frame.with_columns(
            series.str.strip_chars().replace("", None) for series in texts if series.name in used
        )
    if frame[:, -1].has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    ragged = any(frame.null_count().row(0)) if separator == " " else frame[:, -1].has_nulls()
    return None if ragged or frame.is_empty() else frame


def _tidied(source: Source, layout: Layout) -> bytes:
    """The rows as strict CSV. Raises an error for a row with the wrong number of fields."""
    width, tidy = len(layout.names), io.BytesIO()
    with source.text() as lines, io.TextIOWrapper(tidy, "utf-8", errors="replace", newline="") as text:
        writer = csv.writer(text)
        for line, fields in records(source, lines, layout.separator, layout.lines_above):
            if len(fields) < width or filled(fields) > width:
                cause = "; is a decimal comma or a comma in text unquoted?" if layout.separator == "," else ""
                shown = filled(fields) if len(fields) > width else len(fields)
                problem = f"the table has {width} columns, but this row has {shown}{cause * (shown > width)}"
                raise source.error(problem, line)
            writer.writerow(fields[:width])
        text.flush()
        return tidy.getvalue()
