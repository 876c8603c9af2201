"""The errors and warnings that proxframe raises on purpose. Each message names the cause."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from difflib import get_close_matches

# A warning points at the first line outside these, which is the user's.
_OWN_FILES = os.path.dirname(__file__) + os.sep, contextlib.__file__
_held: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)


class ProxframeError(Exception):
    """Base of every error that is the caller's to fix. The command line prints it and exits with 2."""


class InputError(ProxframeError, ValueError):
    """Bad data, a bad file or a bad option."""


class SpecError(InputError):
    """An unknown plugin, a bad parameter, or parts that do not fit together."""


class PluginError(ProxframeError):
    """A plugin breaks its contract, cannot be loaded or does not compile."""


class ProxframeWarning(UserWarning):
    """Base of every warning."""


class ConvergenceWarning(ProxframeWarning):
    """A run ended without a certificate within the tolerance."""


def warn(message: str, kind: type[ProxframeWarning] = ProxframeWarning) -> None:
    if (held := _held.get()) is None:
        warnings.warn(message, kind, skip_file_prefixes=_OWN_FILES)
    else:
        held.append(message)


@contextlib.contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Keep this thread's messages, for a user in another process. `warnings.catch_warnings` would hear every thread."""
    with _held.set(held := list[str]()):
        yield held


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown ...": the nearest known word, or else all of them."""
    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
