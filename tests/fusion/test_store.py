import os

import pytest

from proxframe.fusion import store


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PROXFRAME_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b + b"x", lambda b: b[::-1]])
def test_a_damaged_file_counts_as_missing(folder, damage):
    store.save("key", b"content")
    assert store.load("key") == b"content"
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert store.load("key") is None


def test_a_file_is_valid_under_its_own_key_only(folder):
    store.save("one", b"content")
    (folder / "one.kernel").rename(folder / "two.kernel")
    assert store.load("one") is None
    assert store.load("two") is None


def test_the_size_bound_evicts_the_least_recently_used(folder, monkeypatch):
    monkeypatch.setattr(store, "SIZE_LIMIT", 3500)
    for age, key in enumerate("abc"):
        store.save(key, bytes(1000))
        os.utime(folder / f"{key}.kernel", (age, age))
    store.load("a")
    store.save("d", bytes(1000))
    assert sorted(path.stem for path, _ in store.entries()) == ["a", "c", "d"]


def test_clearing_leaves_other_files_alone(folder):
    (folder / "notes.txt").write_text("mine")
    store.save("key", b"content")
    store.shrink_to(0)
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_the_folder_follows_numba_unless_one_is_chosen(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "elsewhere")
    assert store.folder() == folder
    monkeypatch.delenv("PROXFRAME_CACHE_DIR")
    assert store.folder().parts == ("elsewhere", "proxframe")
