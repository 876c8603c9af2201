"""Which of a table's columns are features, and which the target, the weight and the offset."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from proxframe.errors import InputError, warn
from proxframe.io.layout import default_names
from proxframe.io.request import Request
from proxframe.text import listing, quote

# What R, pandas and Arrow call the column that holds the names of the rows.
ROW_NAMES = re.compile(r"|row[._ ]?names?|unnamed: 0(\.[0-9]+)?|__index_level_[0-9]+__", re.IGNORECASE)
_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)


class Roles(NamedTuple):
    features: list[str]
    target: list[str]
    weight: str | None
    offset: str | None
    factors: set[str]  # the columns that are categories whatever they hold
    row_names: list[str]
    target_is_optional: bool  # new rows may have a target column that is not filled in yet

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.features, *self.target, *filter(None, [self.weight, self.offset])]))


def names_without_header(width: int, request: Request, origin: str) -> list[str]:
    """With exactly a model's features and no header, the columns are taken to be in the model's order."""
    known = [column.name for column in request.like.columns or ()] if request.like else []
    if len(known) == width:
        return known
    if not all(re.fullmatch("column_[0-9]+", name) for name in known):
        raise InputError(f"{origin} has no header and {width} columns; the model takes {len(known)}: {listing(known)}")
    names = default_names(width)
    if (like := request.like) and known and names[-1] not in (*known, *like.target, like.weight, like.offset):
        message = f"{origin} has no header and {width} columns, of which the model uses only {listing(known)}"
        warn(message)
    return names


def _nearest(word: str, names: list[str]) -> str:
    spellings = {name.lower(): name for name in names[:10_000]}
    return "".join(f"Did you mean {quote(spellings[near])}? " for near in get_close_matches(word.lower(), spellings, 1))


def resolve(names: list[str], request: Request, origin: str) -> Roles:
    present, like = set(names), request.like
    for name in filter(_PATTERN.fullmatch, names):
        raise InputError(f"{origin}: rename the column {quote(name)}, which polars would take for a pattern")

    def find(wanted: Iterable[str | None]) -> list[str]:
        found = []
        for item in map(str, filter(None, wanted)):
            for part in [item] if item in present else map(str.strip, item.split(",")):
                name = part if part in present else f"column_{part}"
                if name not in present:
                    hint = _nearest(part, names)
                    raise InputError(f"{origin} has no column {quote(part)}. {hint}Its columns: {listing(names)}")
                found.append(name)
        return found

    target, weight, offset = find(request.target), find([request.weight]), find([request.offset])
    optional = False
    if like:
        if not target and (request.needs_target or present.issuperset(like.target)):
            target, optional = find(like.target), not request.needs_target
        weight = weight or [name for name in names if target and name == like.weight]
        offset = offset or [name for name in names if name == like.offset]
    if request.needs_target and not target:
        raise InputError(f"{origin} is a table, so name the column to predict with --target. It has: {listing(names)}")
    if len(weight) > 1 or len(offset) > 1:
        raise InputError("the weight and the offset are one column each")
    taken, factors = {*target, *weight, *offset, *find(request.drop)}, set(find(request.factors))
    row_names = [name for name in names if ROW_NAMES.fullmatch(name) and name not in taken | factors]
    if like and like.columns is not None:
        features = [column.name for column in like.columns]
        if absent := [name for name in features if name not in present]:
            raise InputError(f"{origin} lacks columns that the model needs: {listing(absent)}")
        factors, row_names = {column.name for column in like.columns if column.levels is not None}, []
        factors.update(target if request.has_text_labels else ())
    else:
        taken.update(row_names)
        features = [name for name in names if name not in taken]
    if not features:
        raise InputError(f"{origin} has no column left to use as a feature. It has: {listing(names)}")
    return Roles(features, target, next(iter(weight), None), next(iter(offset), None), factors, row_names, optional)
