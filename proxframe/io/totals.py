"""The row of totals that a spreadsheet puts under a table."""

import re

import polars as pl

TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_LABEL = re.compile(TOTAL.pattern + "|all", re.IGNORECASE)  # as pandas calls its margins
_MOST_FOOTNOTES = 3
_ROUNDING = 1e-3  # of a total, since the cells are saved as they are shown
# With neither a label nor an empty cell, a sum might be chance unless it is of this many rows.
_MANY_ROWS = 8


def find_totals(frame: pl.DataFrame, used: list[str]) -> int | None:
    """The position of the last row, but for footnotes, if it holds the sums of the `used` columns."""
    for row in range(frame.height - 1, max(frame.height - 2 - _MOST_FOOTNOTES, 1), -1):
        cells = dict(zip(frame.columns, frame.row(row), strict=True))
        if _is_totals(frame, row, cells, used):
            return row
        if sum(cell is not None for cell in cells.values()) > 1:
            break
    return None


def _is_totals(frame: pl.DataFrame, row: int, cells: dict[str, object], used: list[str]) -> bool:
    """Under a label, one sum is enough: other columns may hold means. Without one, every number must be a sum."""
    labelled = any(
        isinstance(cell, str) and _LABEL.fullmatch(cell) and cell not in frame[name][:row]
        for name, cell in cells.items()
    )
    sums = 0
    for name in used:
        if (total := _as_floats(frame[name][row : row + 1])[0]) is None:
            continue
        above = _as_floats(frame[name][:row])
        if abs(above.sum() - total) <= _ROUNDING * abs(total):
            sums += total != 0 and (above != 0).sum() > (1 if labelled else 2)
        elif not labelled:
            return False
    return sums > 0 if labelled else sums > 1 and (row >= _MANY_ROWS or None in cells.values())


def _as_floats(cells: pl.Series) -> pl.Series:
    return (cells.str.replace(",", ".") if cells.dtype == pl.String else cells).cast(pl.Float64, strict=False)
