"""Reading data files, beside scikit-learn's LIBSVM loader and bare polars."""

import bz2
import functools
import gzip
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import proxframe as pf
from benchmarks import Contest, Figure, Race, Solver, best_time
from benchmarks.datasets import data_file

_FOLDER = tempfile.TemporaryDirectory()
_COMMAS = {"separator": ";", "decimal_comma": True}


@functools.cache
def unpacked(name: str, copies: int = 1) -> Path:
    """A public set, uncompressed, with its rows repeated."""
    content = bz2.decompress(data_file(f"{name}.bz2").read_bytes())
    header, newline, rows = content.partition(b"\n") if name.endswith(".csv") else (b"", b"", content)
    file = Path(_FOLDER.name, f"{copies}-{name}")
    file.write_bytes(header + newline + rows * copies)
    return file


@functools.cache
def generated_table(suffix: str, rows: int) -> Path:
    import polars as pl

    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 20)), schema=["y", *(f"x{j}" for j in range(19))])
    file = Path(_FOLDER.name, f"{rows}.{suffix}")
    getattr(frame, f"write_{suffix}")(file)
    return file


@functools.cache
def awkward_table(kind: str) -> Path:
    """Gzipped, with decimal commas, or with NA in one cell of 200."""
    import polars as pl

    frame = pl.read_csv(generated_table("csv", 200_000)).select(pl.all().round(6))
    file, rng = Path(_FOLDER.name, f"{kind}.csv"), np.random.default_rng(0)
    if kind == "NA":
        frame = pl.DataFrame([column.set(pl.Series(rng.random(frame.height) < 0.005), None) for column in frame])
    content = frame.write_csv(null_value="NA", **(_COMMAS if kind == "commas" else {})).encode()
    file.write_bytes(gzip.compress(content, 1) if kind == "gzip" else content)
    return file


def timing(name: str, work) -> Solver:
    return Solver(name, lambda _: work(), [None])


def libsvm_contest(name: str) -> Contest:
    from sklearn.datasets import load_svmlight_file

    file = unpacked(name)
    return Contest(
        timing("proxframe", lambda: pf.read_data(file)), [timing("sklearn", lambda: load_svmlight_file(file))]
    )


def table_contest(file: Path, target: str, *drop: str, **told) -> Contest:
    """The peer does the least that gives arrays: it reads, drops the target and converts. It is `told` the format."""
    import polars as pl

    gaps = "null_values" in told

    def bare():
        frame = pl.read_parquet(file) if file.suffix == ".parquet" else pl.read_csv(file, **told)
        frame = frame.drop_nulls() if gaps else frame
        return frame.drop(target, *drop).to_numpy(), frame[target].to_numpy()

    ours = timing("proxframe", lambda: pf.read_data(file, target, drop=drop, drop_missing=gaps))
    return Contest(ours, [timing("polars", bare)])


def memory_over_matrix(name: str) -> float:
    """The peak of all that Python and NumPy allocate, pages never touched included."""
    file = unpacked(name, 4)
    pf.read_data(file)
    tracemalloc.start()
    X, _ = pf.read_data(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)


def growth(small: Path, large: Path, **keywords) -> float:
    return best_time(lambda: pf.read_data(large, **keywords)) / best_time(lambda: pf.read_data(small, **keywords))


def cases():
    for name in ("w8a", "ijcnn1", "reuters-moneyfx", "leu"):
        yield Race(f"libsvm {name}", functools.partial(libsvm_contest, name), 5)
    tables = {
        "csv 200,000 x 20": lambda: table_contest(generated_table("csv", 200_000), "y"),
        "csv riboflavin": lambda: table_contest(unpacked("riboflavin.csv"), "y"),
        "csv bike-hour x 10": lambda: table_contest(unpacked("bike-hour.csv", 10), "cnt", "instant", "dteday"),
        "csv 200,000 x 20, gzipped": lambda: table_contest(awkward_table("gzip"), "y"),
        "csv 200,000 x 20, decimal commas": lambda: table_contest(awkward_table("commas"), "y", **_COMMAS),
        "csv 200,000 x 20, with NA": lambda: table_contest(awkward_table("NA"), "y", null_values="NA"),
        "parquet 200,000 x 20": lambda: table_contest(generated_table("parquet", 200_000), "y"),
    }
    for name, build in tables.items():
        yield Race(name, build, 1 / 1.5)
    for name in ("w8a", "reuters-moneyfx"):
        yield Figure(f"libsvm {name}: peak memory", functools.partial(memory_over_matrix, name), "x matrix", at_most=3)
    # Linear growth gives 10. The margin is for the larger file falling out of cache.
    yield Figure("libsvm: ten times the rows", lambda: growth(unpacked("w8a"), unpacked("w8a", 10)), "x", at_most=13)
    yield Figure(
        "csv: ten times the rows",
        lambda: growth(generated_table("csv", 20_000), generated_table("csv", 200_000), target="y"),
        "x",
        at_most=13,
    )
