"""Writing files: whole or not at all."""

import contextlib
import csv
import io
import json
import math
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from typing import IO, Any

from proxframe.errors import InputError
from proxframe.text import printable

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".parquet", ".npy", ".npz", ".gz", ".bz2", ".xz", ".zip"}


@contextlib.contextmanager
def _explained(path: Any) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _open_descriptor(path: Any) -> int | None:
    """Standard output or error, if the path is "-" or is where one of them goes."""
    for descriptor in 1, 2:
        with contextlib.suppress(OSError):
            if path == "-" or os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def _is_special(path: Any) -> bool:
    """A pipe, a device or a redirection is written in place: renaming over it would remove it."""
    return (os.path.exists(path) and not os.path.isfile(path)) or _open_descriptor(path) is not None


def _draft_for(path: Any) -> str:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    return os.path.join(os.path.dirname(os.path.realpath(path)), f".proxframe-{secrets.token_hex(8)}.tmp")


def check_writable(path: Any) -> None:
    """Raise now the error that `replacing(path)` would raise after a long fit."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise InputError(f"cannot write {path}: it is a folder")
    if not _is_special(path):
        draft = _draft_for(path)
        with _explained(path), open(draft, "xb"):
            os.remove(draft)


@contextlib.contextmanager
def replacing(path: Any) -> Iterator[IO[bytes]]:
    """A stream whose content takes the place of `path` if the block ends well. Otherwise the old file stays."""
    with _explained(path):
        if _is_special(path):
            descriptor = _open_descriptor(path)
            with open(descriptor or path, "wb", closefd=descriptor is None) as stream:
                yield stream
            return
        draft = _draft_for(path)
        try:
            with open(draft, "xb") as stream:
                if os.path.exists(path):
                    shutil.copymode(path, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, os.path.realpath(path))
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(draft)


def plain(value: Any) -> Any:
    """`value` in the types of strict JSON. A number that is not finite becomes None."""
    if hasattr(value, "tolist"):
        if value.dtype.kind in "biuU" or (value.dtype.kind == "f" and (abs(value) < math.inf).all()):
            return value.tolist()
        value = value.tolist()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_cell(value: str) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    return value if re.fullmatch(r"[+-][0-9]*\.?[0-9]*", value) else "'" + value


def write_columns(stream: IO[str], columns: Mapping[str, Any], header: bool, tabs: bool, shown: bool) -> None:
    """If they may be `shown` on a terminal, control characters are spelled out."""

    def cell(value: Any) -> Any:
        return _as_cell(printable(value) if shown else value) if isinstance(value, str) else value

    writer = csv.writer(stream, delimiter="\t" if tabs else ",", lineterminator="\n")
    if header:
        writer.writerow(map(cell, columns))
    lists = (values.tolist() if hasattr(values, "tolist") else values for values in columns.values())
    writer.writerows(zip(*(map(cell, values) for values in lists), strict=True))


def check_table_name(path: str) -> None:
    if (suffix := os.path.splitext(path)[1].lower()) in _NOT_TEXT:
        raise InputError(f"cannot write {path}: a table is written as .csv, .tsv or .json, not as {suffix}")


def write_table(path: Any, columns: Mapping[str, Any]) -> None:
    """Named columns of one length, as CSV; as TSV or JSON if the name ends in .tsv or .json."""
    suffix = os.path.splitext(path)[1].lower()
    with replacing(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        if suffix == ".json":
            json.dump(plain(columns), text)
        else:
            write_columns(text, columns, header=True, tabs=suffix == ".tsv", shown=_is_special(path))
        text.detach()
