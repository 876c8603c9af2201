"""Text for people: numbers, lists and aligned tables, safe to print whatever a file held."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

TRUTHS = ("false", "true")  # in any case, as files spell 0 and 1


def printable(text: Any) -> str:
    """Control characters are spelled out, so that a name from a file cannot drive the terminal."""
    text = str(text)
    return text if text.isprintable() else "".join(c if _is_harmless(c) else repr(c)[1:-1] for c in text)


def _is_harmless(character: str) -> bool:
    """Other spaces, and the joiners that some scripts spell with, are not printable to Python."""
    return character.isprintable() or unicodedata.category(character) == "Zs" or character in "\u200c\u200d"


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def quote(text: Any) -> str:
    """A name or a value from a file, as a message shows it."""
    return repr(shorten(str(text), 60))


def listing(names: Sequence[Any], most: int = 30) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(printable(shorten(str(name), 60)) for name in names[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label(value: Any) -> str:
    """A class label as its file had it: 1.0 is "1"."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def table(rows: Iterable[Sequence[Any]], header: Sequence[str] | None = None) -> str:
    """Aligned columns. Those that hold numbers are set to the right."""
    body = list(rows)
    numeric = [all(isinstance(value, int | float) for value in column) for column in zip(*body, strict=True)]
    lines = [[cell(value) for value in row] for row in ([header] if header else []) + body]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if right else str.ljust for right in numeric or [False] * len(widths)]
    return "\n".join(
        "  ".join(pad(text, width) for text, width, pad in zip(line, widths, pads, strict=True)).rstrip()
        for line in lines
    )
