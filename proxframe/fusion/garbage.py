"""The compiler makes millions of objects, and Python's collector would take a fifth of its time to trace them."""

import contextlib
import gc
import time
from collections.abc import Iterator

_UNCOLLECTED = 30.0  # seconds of compiling, which leave about 100 MB of garbage

_compiled = 0.0


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Nothing is collected meanwhile. A process's first garbage then counts as old, and the rest is freed at once."""
    global _compiled
    if not gc.isenabled():
        yield
        return
    started = time.perf_counter()
    gc.disable()
    try:
        yield
    finally:
        _compiled += time.perf_counter() - started
        if _compiled > _UNCOLLECTED:
            gc.collect(0)
        elif not gc.get_freeze_count():  # or the program has frozen objects of its own
            gc.freeze()
            gc.unfreeze()  # into the oldest generation
        gc.enable()
