"""Parquet files."""

import os

import polars as pl

from proxframe.io.cells import Places
from proxframe.io.coding import code_frame
from proxframe.io.request import Request
from proxframe.io.roles import resolve
from proxframe.io.schema import Dataset
from proxframe.io.source import Source


def read_parquet(source: Source, request: Request) -> Dataset:
    try:
        with source.binary() as stream:
            content = os.path.abspath(source.path) if source.is_plain_file else stream.read()
            frame = pl.read_parquet(content, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise source.error(f"it is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    return code_frame(frame, resolve(frame.columns, request, source.name), request, Places(source.name))
