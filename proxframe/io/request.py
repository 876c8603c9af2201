"""What the caller asked of a reader."""

from dataclasses import dataclass

from proxframe.io.schema import Schema


@dataclass(frozen=True)
class Request:
    """The keywords of `read_data`, with `like` reduced to a schema and a width."""

    target: tuple[str, ...] = ()
    weight: str | None = None
    offset: str | None = None
    drop: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    needs_target: bool = False
    drop_missing: bool = False
    n_features: int | None = None
    index_base: int | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    like: Schema | None = None
    has_text_labels: bool = False  # as `like` has, even where they look like numbers
    is_part: bool = False
    is_array: bool = False  # it holds an option's numbers, so none of its rows or columns can be dropped
