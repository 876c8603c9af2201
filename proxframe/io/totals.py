"""The row of totals that a spreadsheet puts under a table."""

import re

import polars as pl

from proxframe.errors import warn
from proxframe.text import quote

_LABEL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_MARGIN = "All"  # what pandas calls it, but also a likely level
_MOST_FOOTNOTES = 3
_ROUNDING = 1e-3  # of a total, since the cells are saved as they are shown
# In a row that looks like any other, sums might be chance unless they are of this many rows.
_MANY_ROWS = 8


def without_totals(frame: pl.DataFrame, used: list[str], origin: str, needs_label: bool) -> pl.DataFrame:
    """Cut off the last row, and footnotes below it, if it holds the sums of the `used` columns."""
    for row in range(frame.height - 1, max(frame.height - 2 - _MOST_FOOTNOTES, 1), -1):
        cells = dict(zip(frame.columns, frame.row(row), strict=True))
        words = [(name, cell) for name, cell in cells.items() if isinstance(cell, str)]
        labels = [cell for name, cell in words if _LABEL.fullmatch(cell) and cell not in frame[name][:row]]
        is_bare = not (labels or needs_label) and _is_bare_total(frame, row, used)
        if is_bare or (labels and _has_sums(frame, row, used, labelled=True)):
            warn(f"{origin}: row {row + 1:,} holds totals, so the table ends above it")
            return frame[:row]
        if labels:
            warn(f"{origin}: row {row + 1:,} has the label {quote(labels[0])}, but holds no sums, and is read as data")
        if sum(cell is not None for cell in cells.values()) > 1:
            break
    return frame


def _is_bare_total(frame: pl.DataFrame, row: int, used: list[str]) -> bool:
    if not _has_sums(frame, row, used, labelled=False):
        return False
    return row >= _MANY_ROWS or any(cells[row] in (None, _MARGIN) and cells[row - 1] != cells[row] for cells in frame)


def _has_sums(frame: pl.DataFrame, row: int, used: list[str], labelled: bool) -> bool:
    """Under a label, one sum is enough: other columns may hold means. Without one, every number must be a sum."""
    telling = 0
    for name in used:
        if (total := _as_floats(frame[name][row : row + 1])[0]) is None:
            continue
        above = _as_floats(frame[name][:row])
        if abs(above.sum() - total) <= _ROUNDING * abs(total):
            telling += total != 0 and (labelled or ((above != 0).sum() > 2 and (above.abs() < abs(total)).all()))
        elif not labelled:
            return False
    return telling > (0 if labelled else 1)


def _as_floats(cells: pl.Series) -> pl.Series:
    return (cells.str.replace(",", ".") if cells.dtype == pl.String else cells).cast(pl.Float64, strict=False)
