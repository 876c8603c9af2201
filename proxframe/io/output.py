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
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from proxframe.errors import InputError


@contextlib.contextmanager
def _explained(path: Any) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _is_special(path: Any) -> bool:
    """A pipe or a device is written in place: renaming over it would remove it."""
    return os.path.exists(path) and not os.path.isfile(path)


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
            with open(path, "wb") as stream:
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
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not (isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return value
    return value if re.fullmatch(r"[+-][0-9]*\.?[0-9]*", value) else "'" + value


def write_rows(stream: IO[str], header: Sequence[str] | None, rows: Iterable[Sequence[Any]], tabs: bool) -> None:
    writer = csv.writer(stream, delimiter="\t" if tabs else ",", lineterminator="\n")
    if header:
        writer.writerow(map(_as_cell, header))
    writer.writerows(map(_as_cell, row) for row in rows)


def write_table(path: Any, columns: Mapping[str, Any]) -> None:
    """Named columns of one length, as CSV; as TSV or JSON if the name ends in .tsv or .json."""
    suffix = os.path.splitext(path)[1].lower()
    with replacing(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        if suffix == ".json":
            json.dump(plain(columns), text)
        else:
            lists = (values.tolist() if hasattr(values, "tolist") else values for values in columns.values())
            write_rows(text, list(columns), zip(*lists, strict=True), tabs=suffix == ".tsv")
        text.detach()
