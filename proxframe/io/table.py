"""Text tables. polars reads them; a file that it would stumble on is tidied with the csv module first."""

import contextlib
import csv
import gzip
import io
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import IO

import polars as pl

from proxframe.io.cells import Places, are_plain_words
from proxframe.io.coding import code_frame
from proxframe.io.layout import Layout, filled, find_layout, records
from proxframe.io.request import Request
from proxframe.io.roles import Roles, names_without_header, resolve
from proxframe.io.schema import Dataset
from proxframe.io.source import Source
from proxframe.io.totals import without_totals

_PIECE = 2**18  # bytes
_POINT, _POINT_BEFORE_THREE = re.compile(rb"\."), re.compile(rb"\.(?<=[0-9]\.)[0-9]{3}(?![\w.])")


def read_table(source: Source, request: Request) -> Dataset:
    layout = find_layout(source, request)
    if not layout.has_header:
        layout = replace(layout, names=names_without_header(len(layout.names), request, source.name))
    roles = resolve(layout.names, request, source.name)
    table = _Table(source, layout, roles)
    frame = table.read_directly()
    if frame is None:
        frame = table.read_tidied()
    elif layout.decimal == "," and pl.Float64 in frame.dtypes:
        request = replace(request, decimal=",")
    frame = without_totals(frame, roles.used, source.name, needs_label=bool(request.like and not request.needs_target))
    request = replace(request, separator=layout.separator)
    data = code_frame(frame, roles, request, Places(source.name, table.line_of), from_text=True)
    return replace(data, notes=layout.notes + data.notes)


class _Table:
    """Both ways of reading give the rows that are not blank, so `line_of` serves either."""

    def __init__(self, source: Source, layout: Layout, roles: Roles) -> None:
        self.source, self.layout, self.roles = source, layout, roles
        self.as_text = dict.fromkeys(layout.names, pl.String)

    def line_of(self, row: int) -> int:
        with self.source.text() as lines:
            rows = records(self.source, lines, self.layout.separator, self.layout.lines_above)
            return next(islice(rows, row, None), (0,))[0]

    @cached_property
    def _body(self) -> bytes:
        """The rows of data, in UTF-8."""
        if self._is_native:
            with self._below_header() as stream:
                body = stream.read()
        else:
            with self.source.text(self.layout.lines_above) as text:
                body = text.read().encode(errors="replace")
        return body + b"\n" if body.endswith(b'"') else body  # polars panics if the last byte opens a quotation

    @cached_property
    def _is_native(self) -> bool:
        """Whether polars takes the bytes as they are. To it, a lone carriage return is no line end."""
        with self.source.binary() as stream:
            start = stream.read(4 * sum(map(len, self.source.head[: self.layout.lines_above + 1])) + 8)
        return self.source.encoding == "utf-8-sig" and b"\r" not in start.replace(b"\r\n", b"")[:-1]

    @cached_property
    def _can_map(self) -> bool:
        if not (self.source.is_plain_file and self._is_native):
            return False
        with self.source.binary() as stream:
            stream.seek(-1, os.SEEK_END)
            return stream.read() != b'"'

    def _content(self) -> tuple[str | bytes, int]:
        """What polars reads soonest, and the number of lines in it above the rows."""
        if self._can_map:  # an absolute path, because polars would fetch one that looks like an address
            return os.path.abspath(self.source.path), self.layout.lines_above
        if self._is_native and self.layout.decimal != "," and (packed := self.source.gzipped()):
            return packed + gzip.compress(b"\n"), self.layout.lines_above  # it unpacks four times as fast as Python
        return self._body, 0

    def _pieces(self) -> Iterator[bytes]:
        """The body, without a whole copy of a file that polars maps."""
        if not self._can_map:
            yield self._body
            return
        with self._below_header() as stream:
            yield from iter(lambda: stream.read(_PIECE) + stream.readline(), b"")

    @contextlib.contextmanager
    def _below_header(self) -> Iterator[IO[bytes]]:
        with self.source.binary() as stream:
            for _ in range(self.layout.lines_above):
                stream.readline()
            yield stream

    def read_directly(self) -> pl.DataFrame | None:
        """With numbers where the first rows have them, or else all as text. None if the file needs tidying."""
        layout, separator = self.layout, self.layout.separator
        sample = "\n" + "".join(self.source.head[layout.lines_above :][:8])
        aligned = separator == " " and any(gap in sample for gap in ("  ", "\t", "\xa0", "\n ", " \n"))
        if sample == "\n" or aligned or separator + ' "' in sample:
            return None
        numeric = {name for name, plain in zip(layout.names, layout.plain, strict=True) if plain} - self.roles.factors
        commas = layout.decimal == ","
        doubtful = _POINT if commas else _POINT_BEFORE_THREE
        if layout.decimal != "." and (separator == "," or any(map(doubtful.search, self._pieces()))):
            numeric = set()  # polars would take any point for a decimal mark
        # The last column tells of blank and short rows, so only an empty cell may be null there.
        gaps = dict.fromkeys(numeric - {layout.names[-1]}, layout.missing or "NA")
        attempts: list[tuple[set[str], dict[str, str]]] = [(numeric, {})] if numeric and not layout.missing else []
        attempts += [(set(gaps), gaps)] if gaps else []
        content, above = self._content()
        for numbers, nulls in [*attempts, (set(), {})][: 1 if separator == " " else None]:
            # An OSError is from damaged compression, which tidying explains.
            with contextlib.suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
                frame = pl.read_csv(
                    content,
                    has_header=False,
                    schema=self.as_text | dict.fromkeys(numbers, pl.Float64),
                    null_values=nulls or None,
                    separator=separator,
                    skip_lines=above,
                    decimal_comma=commas and bool(numbers),
                    glob=False,
                )
                return self._if_regular(frame)
        return None

    def _if_regular(self, frame: pl.DataFrame) -> pl.DataFrame | None:
        texts = [series for series in frame.get_columns() if series.dtype == pl.String]
        texts = [series for series in texts if not are_plain_words(series)]
        # polars joins rows at a quotation mark in mid-field, which the csv module takes as it stands.
        if any(series.str.contains(r"[\r\n]").any() for series in texts):
            return None
        if texts:
            used = {*self.roles.used, self.layout.names[-1]}
            frame = frame.with_columns(one.str.strip_chars().replace("", None) for one in texts if one.name in used)
        # It keeps blank rows and pads short ones, and both leave the last column empty.
        if frame.height and frame[-1, -1] is None and not any(cell is not None for cell in frame.row(-1)):
            frame = frame[:-1]  # the usual blank row, which needs no copy
        if frame[:, -1].has_nulls():
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        if self.layout.separator == " ":
            regular = not any(frame.null_count().row(0))
        else:
            regular = not frame[:, -1].has_nulls() or self._has_every_separator(frame)
        return frame if regular and frame.height else None

    def _has_every_separator(self, frame: pl.DataFrame) -> bool:
        separator = self.layout.separator.encode()
        separators = sum(math.inf if b'"' in piece else piece.count(separator) for piece in self._pieces())
        return separators == frame.height * (frame.width - 1)

    def read_tidied(self) -> pl.DataFrame:
        """All as text, by way of strict CSV. Raises an error for a row with the wrong number of fields."""
        source, layout = self.source, self.layout
        width, tidy = len(layout.names), io.BytesIO()
        with source.text() as lines, io.TextIOWrapper(tidy, "utf-8", errors="replace", newline="") as text:
            writer = csv.writer(text)
            for line, fields in records(source, lines, layout.separator, layout.lines_above):
                if len(fields) < width:
                    raise source.error(f"the table has {width} columns, but this row has {len(fields)}", line)
                if filled(fields) > width:
                    cause = "; is a decimal comma or a comma in text unquoted?" * (layout.separator == ",")
                    raise source.error(f"the table has {width} columns, but this row has {filled(fields)}{cause}", line)
                writer.writerow(fields[:width])
            text.flush()
            return pl.read_csv(tidy.getvalue(), has_header=False, schema=self.as_text)
