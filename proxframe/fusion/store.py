"""The folder of compiled kernels: one checksummed file a key, written atomically, within a size bound.

With Numba's shared index, concurrent writers can pair one key with another key's code.
"""

import contextlib
import hashlib
import os
import secrets
from pathlib import Path

from numba.misc.appdirs import user_cache_dir

SIZE_LIMIT = 256 * 2**20
_SUFFIX = ".kernel"


def folder() -> Path:
    if chosen := os.environ.get("PROXFRAME_CACHE_DIR"):
        return Path(chosen)
    if shared := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(shared) / "proxframe"
    return Path(user_cache_dir("proxframe", appauthor=False))


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def load(key: str) -> bytes | None:
    """What was saved under `key`, or None if the file is missing or damaged."""
    path = folder() / (key + _SUFFIX)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        path.touch()  # eviction goes by last use
    checksum, content = stored[:32], stored[32:]
    return content if checksum == _checksum(key, content) else None


def save(key: str, content: bytes) -> None:
    """Keep `content` if the folder can be written: a cache that cannot only costs time."""
    draft = folder() / f"{key}.{secrets.token_hex(8)}{_SUFFIX}"
    with contextlib.suppress(OSError):
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(key, content) + content)
        draft.replace(draft.with_name(key + _SUFFIX))
        shrink_to(SIZE_LIMIT)


def entries() -> list[tuple[Path, int]]:
    """Each file with its size, most recently used first."""
    found = []
    for path in folder().glob("*" + _SUFFIX):
        with contextlib.suppress(OSError):  # another process may have evicted it
            found.append((path.stat(), path))
    return [(path, stat.st_size) for stat, path in sorted(found, key=lambda entry: -entry[0].st_mtime)]


def shrink_to(limit: int) -> None:
    for path, size in entries():
        limit -= size
        if limit < 0:
            path.unlink(missing_ok=True)
