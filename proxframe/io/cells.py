"""What a column of text holds: numbers, with a decimal point or a decimal comma, or the levels of a factor."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import polars as pl
from numpy.typing import NDArray

from proxframe.errors import InputError
from proxframe.io.layout import MISSING, THOUSANDS
from proxframe.text import TRUTHS, quote

_PLAIN_WORDS = re.compile(r"(?!inf|nan)[a-z][a-z_-]*( [a-z_-]+)*", re.IGNORECASE | re.ASCII)
_COMMA_NUMBER = r"^[+-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?$"
_POINT_NUMBER = r"^[+-]?[0-9]*\.[0-9]+([eE][+-]?[0-9]+)?$"
_FEW_LEVELS = 20
_SMALL_WHOLE = r"^[+-]?[0-9]{1,3}$"
_MEASURE = r"^[+-]?[0-9.,]*[0-9]\s?([\p{L}°][\p{L}/²³]{0,5})$"
# A number as people dress it: with a currency, a percent sign, brackets, grouped digits or a typeset minus.
_DRESSED_NUMBER = (
    r"^['(<>=~]?\s*[+\-\x{2212}\x{2013}]?\s*(\p{Sc}|[A-Z]{3} )?\s*"
    r"-?[.,]?\d[\d.,'\x{2019}_\s]*([eEdD][+\-\x{2212}]?\d+)?"
    r"\s*(%|\p{Sc}|[A-Z]{3})?[)\-]?$"
)


class Places(NamedTuple):
    """Says where a cell is."""

    origin: str
    line_of: Callable[[int], int] | None = None  # the line of a file on which a row starts
    rows: NDArray | None = None  # the original number of each row, if some were dropped

    def error(self, row: int, column: str, problem: str) -> InputError:
        row = row if self.rows is None else int(self.rows[row])
        line = f"line {self.line_of(row)} (row {row + 1})" if self.line_of else f"row {row} (counting from 0)"
        return InputError(f"{self.origin}, {line}, column {quote(column)}: {problem}")


def first(mask: pl.Series) -> int:
    return int(mask.arg_true()[0])


def are_plain_words(texts: pl.Series) -> bool:
    """A quick test for the usual factor, whose few levels need no cleaning and cannot be numbers."""
    if texts.head(200).n_unique() > 50:
        return False
    return all(level and _PLAIN_WORDS.fullmatch(level) and level not in MISSING for level in texts.unique())


def are_codes(series: pl.Series) -> bool:
    """Text that is all digits, as postcodes are."""
    return series.dtype == pl.String and series.count() > 0 and bool(series.str.contains("^[0-9]+$").all())


def as_truths(texts: pl.Series) -> pl.Series | None:
    """A column of true and false as 1 and 0, which is how a frame or a Parquet file gives it. None for any other."""
    words = list(TRUTHS)
    if not texts.head(20).str.to_lowercase().is_in([*words, *map(str.lower, MISSING)]).all():
        return None
    lowered = blank_missing(texts).str.to_lowercase()
    if not lowered.count() or not lowered.is_in(words).all():
        return None
    return (lowered == "true").cast(pl.Float64)


def as_known_truths(series: pl.Series, levels: Collection[str]) -> pl.Series | None:
    """However it stores or spells them, as a model has them: as these two `levels`, or as numbers if it has none."""
    spellings = sorted(levels, key=str.lower) if len(levels) == len(TRUTHS) else []
    suits = tuple(map(str.lower, spellings)) == TRUTHS if levels else series.dtype in (pl.Categorical, pl.Enum)
    if not suits or series.dtype.is_numeric() or (truths := as_truths(series.cast(pl.String))) is None:
        return None
    return pl.Series(series.name, spellings).gather(truths.cast(pl.Int64)) if levels else truths


def blank_missing(texts: pl.Series, levels: Collection[str] = ()) -> pl.Series:
    """A word such as NA is no gap if it is among the `levels`."""
    return texts.set(texts.is_in([word for word in MISSING if not (word and word in levels)]).fill_null(False), None)


def decimal_mark(columns: list[pl.Series], separator: str | None, places: Places) -> str:
    """Raises an error if every mark in the numbers might as well group thousands."""
    points, commas = (
        [(texts, found) for texts in columns if (found := texts.str.contains(pattern)).any()]
        for pattern in (_POINT_NUMBER, _COMMA_NUMBER)
    )
    if bool(points) == bool(commas):
        return "."
    marked, mark, name = (points, ".", "point") if points else (commas, ",", "comma")
    may_group = all(texts.filter(found).str.contains(THOUSANDS).all() for texts, found in marked)
    # Points group digits only where commas are decimal marks, and there a semicolon is the usual separator.
    if may_group and points and separator != ";":
        may_group = separator != "," and any(texts.str.contains(_SMALL_WHOLE).any() for texts, _ in marked)
    if may_group:
        texts, found = marked[0]
        raise places.error(
            first(found),
            texts.name,
            f"the {name} in {quote(texts[first(found)])} could be a decimal mark or could group thousands; "
            f"pass --decimal {mark} or save the file without grouping",
        )
    return mark


def is_partly_numbers(texts: pl.Series) -> bool:
    return 0 < texts.str.contains(_DRESSED_NUMBER).sum() < len(texts)


def _share_a_unit(levels: pl.Series) -> bool:
    """As 1 kg, 2 kg and 5 kg do. A few such as 3G, 4G and 5G, or 1 star to 5 star, are levels."""
    units = levels.str.extract(_MEASURE)
    is_symbol = len(levels) > 2 and levels.str.contains(r"\s\S{1,3}$").all()
    return (is_symbol or len(levels) > _FEW_LEVELS) and not units.has_nulls() and units.n_unique() == 1


def as_numbers(texts: pl.Series, decimal: str, required: bool, places: Places) -> pl.Series:
    """The column as numbers, or unchanged if it is a factor. One that is partly numbers is an error."""
    spelled = texts if decimal == "." else texts.str.replace_many([".", ","], ["!", "."])
    numbers = spelled.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers
    if not required:
        counts = texts.drop_nulls().alias("text").value_counts()
        numeric = counts["text"].str.contains(_DRESSED_NUMBER)
        few = 2 * numeric.sum() <= len(counts) and 2 * counts["count"].filter(numeric).sum() <= counts["count"].sum()
        if few and not _share_a_unit(counts["text"]):
            return texts
    row = first(numbers.is_null() & texts.is_not_null())
    mark = "point" if decimal == "." else "comma"
    cure = "" if required else ", or leave the column out with --drop, or treat it as categories with --factor"
    raise places.error(
        row,
        texts.name,
        f"{quote(texts[row])} is not a number. Write plain digits with a decimal {mark} and no grouping or unit{cure}",
    )
