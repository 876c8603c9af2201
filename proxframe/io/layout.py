"""The layout of a text table, told from its first lines: the separator, the header and what lies above it."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile, zip_longest

from proxframe.errors import InputError
from proxframe.io.request import Request
from proxframe.io.source import NoRowsError, Source
from proxframe.text import counted, quote

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>")
THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # a mark that may group digits
_SEPARATORS = "\t;|, "  # of two that fit equally well, the first is taken
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_DECIMAL_FIELD = re.compile(r"^[+-]?[0-9]+,[0-9]+ *[\t;|]|[\t;|] *[+-]?[0-9]+,[0-9]+ *([\t;|]|$)")
_SAMPLED = 32  # fields of a row that are enough to judge a separator

Record = tuple[int, list[str]]  # the line on which a row starts, and its fields


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of spaces and tabs
    lines_above: int  # above the first row of data, the header included
    names: list[str]
    has_header: bool
    decimal: str | None  # the decimal mark of the first rows, unless they leave it open
    plain: list[bool]  # for each column, whether its first rows hold only numbers with that mark, or gaps
    missing: str | None  # the word for a gap in the first rows, if there is one
    notes: tuple[str, ...] = ()


def records(source: Source, lines: Iterable[str], separator: str, above: int = 0) -> Iterator[Record]:
    """The rows that are not blank, without the spaces around their fields."""
    lines = islice(lines, above, None)
    if separator == " ":
        lines = (line.strip().replace("\t", " ").replace("\xa0", " ") + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), above + 1
    try:
        for row in reader:
            fields = [field.strip() for field in row]
            if any(fields):
                yield line, fields
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise source.error(f"{error}; is a quotation mark left open?", line) from None


def filled(fields: list[str]) -> int:
    """The number of fields, not counting empty ones at the end."""
    count = len(fields)
    while count and not fields[count - 1]:
        count -= 1
    return count


def default_names(width: int) -> list[str]:
    return [f"column_{position}" for position in range(1, width + 1)]


def find_layout(source: Source, request: Request) -> Layout:
    above = request.skip_rows
    lines = source.head_below(above)
    separator = request.separator or _separator_of(source, lines, request.decimal)
    rows = [(above + line, fields) for line, fields in records(source, lines, separator)]
    if not rows:
        raise source.error("it has no rows", kind=NoRowsError)
    rows = _with_header_uncommented(rows, request)
    usual = _usual_length([fields for _, fields in rows])
    width = max(filled(fields) for _, fields in rows if len(fields) == usual)
    later = [fields for _, fields in rows[len(rows) // 2 :][:16] if len(fields) == usual]
    numeric = [j for j, cells in enumerate(zip(*later, strict=True)) if _mostly_numbers(cells)]

    def is_data(fields: list[str]) -> bool:
        return 2 * sum(_is_number(fields[j]) for j in numeric if j < len(fields)) > len(numeric)

    def is_title(fields: list[str]) -> bool:
        if is_data(fields) or (len(fields) == usual and all(_is_number(text) or text in MISSING for text in fields)):
            return False
        few = sum(map(bool, fields)) < max(min(2, width), width - 1) and (width > 2 or filled(fields) < width)
        return few or len(fields) < width or (filled(fields) > width and separator == " ")

    start = next((k for k, (_, fields) in enumerate(rows) if not is_title(fields)), 0)
    if numeric and request.header is not False:  # a title may have as many fields as the table
        wanted, above_data = _wanted_names(request), takewhile(lambda row: not is_data(row[1]), rows[start:])
        start += next((k for k, (_, fields) in enumerate(above_data) if wanted.intersection(fields)), 0)
    first = rows[start][1]
    header = request.header
    if header is None:
        header = _is_header(first[:width], numeric, request) or _numbers_columns(first[:width], rows[start + 1 :])
    names = first[:width] if header else None
    if start and request.header is not False and is_data(first) and not (header and request.header is None):
        line, previous = rows[start - 1]
        count = 0 if previous[0].startswith("#") else filled(previous)
        # Between commas, an extra field is as likely to be half of a number with a decimal comma.
        may_be_halves = separator == "," and not lines[rows[start][0] - above - 1].startswith('"')
        if count == width - 1 > 0 and _are_row_names([fields[0] for _, fields in rows[start:]], may_be_halves):
            names, start = ["", *previous[:count]], start - 1  # R gives the column of row names no name
        elif count == width - 1 > 0 or (2 * count > width and separator != " "):
            cure = "if it is a title, pass --skip-rows; a decimal comma between commas needs quotation marks"
            raise source.error(f"the header has {count} names, but the rows have {width} fields; {cure}", line)
    if names is not None and filled(rows[start][1]) > width:  # a named column may be empty at the top
        names = rows[start][1][: filled(rows[start][1])]
    body = rows[start + (names is not None) :]
    if not body:
        raise source.error("it has a header but no rows", kind=NoRowsError)
    cells = list(zip_longest(*(fields for _, fields in body[:16]), fillvalue=""))
    columns = _checked_names(source, names, rows[start][0]) if names else default_names(width)
    decimal = request.decimal or _decimal_mark(cells, separator)
    missing = _word_for_missing(body) if separator != " " else None
    plain = [j < len(cells) and _all_plain(cells[j], decimal or ".", missing) for j in range(len(columns))]
    notes = []
    if start:
        notes.append(f"skipped {counted(start, 'line')} above the table, from {quote(' '.join(rows[0][1]).strip())}")
    if names and request.header is None and is_data(names):
        notes.append(f"line {rows[start][0]} is read as the header, though it holds numbers; else pass --no-header")
    return Layout(separator, body[0][0] - 1, columns, names is not None, decimal, plain, missing, tuple(notes))


def _wanted_names(request: Request) -> set[str]:
    """A number may mean a column's place, and would match a cell."""
    names = [*request.target, *(column.name for column in (request.like and request.like.columns) or ())]
    return {name for name in names if not _is_number(name)}


def _with_header_uncommented(rows: list[Record], request: Request) -> list[Record]:
    """NumPy writes the header as a comment. Between spaces, only the name of a wanted column tells it from a title."""
    last = next((k for k, (_, fields) in enumerate(rows) if not fields[0].startswith("#")), 0) - 1
    if last < 0 or request.header is False or not any(map(_is_number, rows[last + 1][1])):
        return rows
    line, (start, *rest) = rows[last]
    if start == "#" and (request.header or _wanted_names(request).intersection(rest)):
        names = rest
    elif start.startswith("# "):
        names = [start[1:].strip(), *rest]
    else:
        return rows
    return [(line, names), *rows[last + 1 :]] if len(names) == len(rows[last + 1][1]) > 1 else rows


def _is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def _decimal_mark(columns: list[tuple[str, ...]], separator: str) -> str | None:
    def is_shown(mark: str) -> bool:
        marked = (text for column in columns for text in column if mark in text)
        return any(_is_number(text) and not re.match(THOUSANDS, text) for text in marked)

    if is_shown(","):
        return ","
    if separator == "," or is_shown("."):
        return "."
    # A fixed three decimals would look like groups, but then no whole numbers come between.
    pointed = [column for column in columns if any("." in text and _is_number(text) for text in column)]
    is_fixed = separator != ";" and pointed and not any(text.isdecimal() for column in pointed for text in column)
    return "." if is_fixed else None


def _mostly_numbers(cells: Iterable[str]) -> bool:
    known = [_is_number(text) for text in cells if text not in MISSING]
    return 2 * sum(known) > len(known)


def _word_for_missing(rows: list[Record]) -> str | None:
    words = set(MISSING[1:])
    return next((min(found) for _, fields in rows if (found := words.intersection(fields))), None)


def _all_plain(cells: Iterable[str], decimal: str, missing: str | None) -> bool:
    known = [text for text in cells if text and text != missing]
    return bool(known) and ("," if decimal == "." else ".") not in "".join(known) and all(map(_NUMBER.fullmatch, known))


def _usual_length(rows: list[list[str]]) -> int:
    """The commonest number of fields. A tie goes to the later rows, which are less likely to be titles."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _separator_of(source: Source, lines: list[str], decimal: str | None) -> str:
    one_column = decimal == "," and all(_is_number(line.strip()) for line in lines if "," in line)
    return max(
        _SEPARATORS.replace(",", "") if one_column else _SEPARATORS,
        key=lambda candidate: _fitness(source, lines, candidate),
    )


def _fitness(source: Source, lines: list[str], separator: str) -> float:
    """Higher if the separator cuts the lines into equally many fields, and if those are numbers."""
    rows = []
    if any(separator in line for line in lines):
        with contextlib.suppress(InputError):
            rows = [fields for _, fields in records(source, lines, separator) if not fields[0].startswith("#")]
    if not rows or (usual := _usual_length(rows)) == 1:
        return 0.01 * (separator == ",")
    alike = [fields[:_SAMPLED] for fields in rows if len(fields) == usual]
    if separator == "," and all(_DECIMAL_FIELD.search(",".join(fields)) for fields in alike):
        return 0.0  # its numbers are the halves of decimals that another separator sets apart
    cells = [text for fields in alike[-16:] for text in fields if text not in MISSING]
    # Words are cut by spaces in any table, so spaces need numbers between them to count for much.
    floor = 0.1 if separator == " " else 0.5
    return len(alike) / len(rows) * (floor + sum(map(_is_number, cells)) / max(len(cells), 1))


def _are_row_names(cells: list[str], may_be_halves: bool) -> bool:
    if may_be_halves and all(map(_is_number, cells)):
        return cells in ([str(k + base) for k in range(len(cells))] for base in (0, 1))
    return len(set(cells)) == len(cells)


def _numbers_columns(fields: list[str], below: list[Record]) -> bool:
    """pandas heads the columns that have no names 0, 1, 2 and so on. Among a few whole numbers, that may be data."""
    named = [text for text in fields if text]
    if len(named) < 3 or not below or named != [str(k) for k in range(len(named))]:
        return False
    wholes = all(text.lstrip("+-").isdecimal() for _, row in below[:16] for text in row if text not in MISSING)
    return len(named) < len(fields) or len(named) > 7 or not wholes


def _is_header(fields: list[str], numeric: list[int], request: Request) -> bool:
    if not numeric or any(name in fields for name in request.target if not _is_number(name)):
        return True
    cells = [fields[j] for j in numeric if j < len(fields) and fields[j] not in MISSING]
    words = sum(not _is_number(text) and text.lower().lstrip("+-") not in ("inf", "infinity") for text in cells)
    # Years can name columns, but fractions do not: one word among those is a fault in the first row.
    return words > sum(_is_number(text) and not text.isdecimal() for text in cells)


def _checked_names(source: Source, names: list[str], line: int) -> list[str]:
    names = [name or (f"column_{j + 1}" if j else "") for j, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise source.error(f"{count} columns are named {quote(name)}; rename them, or pass --no-header", line)
    return names
