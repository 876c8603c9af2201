"""The compiler makes millions of objects, and Python's collector would take a fifth of its time to trace them."""

import contextlib
import gc
import time
from collections.abc import Iterator

_BETWEEN_COLLECTIONS = 30.0  # seconds of compiling, which leave about 100 MB of garbage

_uncollected = 0.0


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Nothing is collected meanwhile. What was made then counts as old, and waits for a full collection."""
    global _uncollected
    if not gc.isenabled():
        yield
        return
    started = time.perf_counter()
    gc.disable()
    try:
        yield
    finally:
        _uncollected += time.perf_counter() - started
        if _uncollected > _BETWEEN_COLLECTIONS:
            _uncollected = 0.0
            gc.collect()
        elif not gc.get_freeze_count():  # or the program has frozen objects of its own
            gc.freeze()
            gc.unfreeze()  # into the oldest generation
        gc.enable()
