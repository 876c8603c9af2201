"""NumPy's .npy and .npz files. Nothing in them is ever unpickled."""

import contextlib
import io
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.errors import InputError
from proxframe.io.request import Request
from proxframe.io.roles import names_without_header, resolve
from proxframe.io.schema import Dataset, Schema
from proxframe.io.source import Source
from proxframe.text import listing, quote

_DAMAGE = (ValueError, KeyError, TypeError, SyntaxError, OverflowError, EOFError, OSError, RuntimeError)


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[Any]:
    """What `np.load` takes: the path, or the content of a pipe or a compressed file."""
    try:
        with source.binary() as stream, warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            yield source.path if source.is_plain_file else io.BytesIO(stream.read())
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
        raise source.error(f"it is not a readable NumPy file: {error}") from None


def load_npy(source: Source) -> NDArray:
    """A plain file is mapped into memory, not copied."""
    with _opened(source) as file:
        array = np.load(file, mmap_mode="r" if source.is_plain_file else None, allow_pickle=False)
    if not isinstance(array, np.ndarray):
        raise source.error("it is not a .npy file")
    return array


def read_npy(source: Source, request: Request) -> Dataset:
    return _as_dataset(source, load_npy(source), request)


def _as_dataset(source: Source, array: NDArray, request: Request) -> Dataset:
    """The array itself, unless some of its columns have roles."""
    if array.dtype.names and array.ndim == 1:
        columns = {name: array[name] for name in array.dtype.names}
    elif array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise source.error(f"X must be numbers, rows by features, but it is {array.dtype} of shape {array.shape}")
    else:
        has_roles = request.target or request.weight or request.offset or request.drop or request.factors
        by_name = request.like is not None and request.like.columns is not None
        if not (has_roles or by_name or request.drop_missing):
            if request.needs_target:
                raise source.error("give the target as --target @FILE, or as a column number, counted from 1")
            return Dataset(array)
        columns = dict(zip(names_without_header(array.shape[1], request, source.name), array.T, strict=True))
    from proxframe.io.frames import code_columns

    return code_columns(columns, resolve(list(columns), request, source.name), request, source.name)


def read_npz(source: Source, request: Request) -> Dataset:
    """Arrays named X and y, or a matrix from `scipy.sparse.save_npz`. The roles name other arrays in the file."""
    with _opened(source) as file:
        archive = np.load(file, allow_pickle=False)
        if not isinstance(archive, np.lib.npyio.NpzFile):
            raise source.error("it is not a .npz file")
        with archive:
            names = list(archive)
            if not (archive.zip and all(name.endswith(".npy") for name in archive.zip.namelist())):
                raise source.error("it is a ZIP archive or a workbook, not a .npz file; unpack it or save it as CSV")
            if len(names) == 1:
                return _as_dataset(source, archive[names[0]], request)

            def named(name: str | None, *usual: str) -> Any:
                if name and name not in names:
                    raise source.error(f"it has no array {quote(name)}. It has: {listing(names)}")
                return next((archive[key] for key in (name, *usual) if key in names), None)

            X = _sparse(file) if {"format", "shape", "data"} <= set(names) else named(None, "X", "x", "data", "arr_0")
            request, is_elsewhere = _with_roles_of_like(request, names)
            targets = [named(name) for name in request.target] or [named(None, "y", "Y", "target", "arr_1")]
            y = None if is_elsewhere else _as_text(np.column_stack(targets) if targets[1:] else targets[0])
            weights, offset = named(request.weight, "sample_weight"), named(request.offset, "offset")
    if X is None or (y is None and request.needs_target):
        raise source.error(
            f"it needs an array named {'X' if X is None else 'y, or --target'}. It has: {listing(names)}"
        )
    if X.ndim != 2:
        raise source.error(f"X must be rows by features, but its shape is {X.shape}")
    if request.drop or request.factors or request.drop_missing:
        raise source.error("--drop, --factor and --drop-missing apply to tables, not to a .npz file")
    offset_name = None if offset is None else request.offset or "offset"
    return Dataset(X, y, weights, offset, Schema(target=request.target, weight=request.weight, offset=offset_name))


def _with_roles_of_like(request: Request, names: list[str]) -> tuple[Request, bool]:
    """A model that was fitted to named arrays takes the same ones. Also whether its target is not among them."""
    like = request.like
    if like is None or like.columns is not None or like.index_base is not None:
        return request, False
    is_elsewhere = not (request.target or request.needs_target or set(names).issuperset(like.target))
    weight, offset = (name if name in names else None for name in (like.weight, like.offset))
    target = () if is_elsewhere else request.target or like.target
    request = replace(request, target=target, weight=request.weight or weight, offset=request.offset or offset)
    return request, is_elsewhere


def _as_text(y: Any) -> Any:
    return np.strings.decode(y, errors="replace") if y is not None and y.dtype.kind == "S" else y


def _sparse(file: Any) -> Any:
    from scipy import sparse

    from proxframe.matrix import as_matrix

    if isinstance(file, io.BytesIO):
        file = io.BytesIO(file.getvalue())
    return as_matrix(sparse.load_npz(file)).unwrap()  # SciPy does not check the indices that it loads
