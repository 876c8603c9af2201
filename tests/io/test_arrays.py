import gzip
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import proxframe as pf
from support import regression

X, Y = regression()


def test_npy_is_mapped_and_keeps_its_type(tmp_path):
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    np.save(tmp_path / "y.npy", Y)
    data = pf.read_data(tmp_path / "X.npy", f"@{tmp_path}/y.npy")
    assert isinstance(data.X, np.memmap)
    assert data.X.dtype == np.float32
    assert np.array_equal(data.y, Y)


def test_a_column_of_npy_as_the_target(tmp_path):
    with gzip.open(tmp_path / "all.npy.gz", "wb") as stream:
        np.save(stream, np.column_stack([X, Y]))
    data = pf.read_data(tmp_path / "all.npy.gz", "6")
    assert np.array_equal(data.X, X)
    assert np.array_equal(data.y, Y)


def test_npz(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y, w=Y**2, other=-Y)
    data = pf.read_data(tmp_path / "a.npz", weight="w")
    assert all(map(np.array_equal, (data.X, data.y, data.sample_weight), (X, Y, Y**2), strict=True))
    assert np.array_equal(pf.read_data(tmp_path / "a.npz", "other").y, -Y)
    sparse.save_npz(tmp_path / "s.npz", sparse.csr_array(X))
    assert np.array_equal(pf.read_data(tmp_path / "s.npz").X.toarray(), X)
    with pytest.raises(pf.InputError, match=r"no array 'z'.*X, y, w, other"):
        pf.read_data(tmp_path / "a.npz", "z")


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([[{}, {}]], object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", X=objects, y=Y)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(pf.InputError, match="not a readable NumPy file"):
            pf.read_data(tmp_path / name)


def test_parquet_from_pandas(tmp_path):
    kind = pd.Categorical(["b", "a", "b", "a"])
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "kind": kind, "on": [True, False, True, True], "y": list("uvuv")})
    frame.set_axis([7, 3, 5, 1]).to_parquet(tmp_path / "a.parquet")
    data = pf.read_data(tmp_path / "a.parquet", "y")
    assert data.feature_names == ["n", "kind=a", "kind=b", "on"]
    assert (data.X[0].tolist(), data.y.tolist()) == ([1, 0, 1, 1], list("uvuv"))
    frame.assign(day=pd.Timestamp("2020-01-01")).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(pf.InputError, match="'day' holds Datetime"):
        pf.read_data(tmp_path / "a.parquet", "y")


def test_damaged_binary_files_end_in_a_result_or_a_clear_error(tmp_path):
    np.save(tmp_path / "a.npy", X[:3])
    np.savez_compressed(tmp_path / "a.npz", X=X[:3], y=Y[:3])
    sparse.save_npz(tmp_path / "s.npz", sparse.csr_array(X[:3]), compressed=False)
    pl.DataFrame(X[:3]).write_parquet(tmp_path / "a.parquet")
    rng, refused = random.Random(0), 0
    for file in sorted(tmp_path.iterdir()):
        for attempt in range(60):
            content = bytearray(file.read_bytes())
            at = rng.randrange(len(content))
            content[at:] = b"" if attempt % 3 == 0 else bytes([rng.randrange(256)]) + content[at + 1 :]
            damaged = tmp_path / f"damaged-{attempt}{file.name}"
            damaged.write_bytes(content)
            try:
                assert pf.read_data(damaged).X.ndim == 2
            except pf.InputError:
                refused += 1
    assert refused > 80
