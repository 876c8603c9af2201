"""A file or standard input, compressed or not, as bytes or as text."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any

from proxframe.errors import InputError

MAX_LINE = 2**28  # characters
_HEAD_LINES, _HEAD_CHARACTERS = 200, 2**18
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2, rb"\xfd7zXZ\x00": lzma}


class NoRowsError(InputError):
    """The data is empty, which one partition of many may be."""

    def __init__(self, message: str, dropped: int = 0) -> None:
        super().__init__(message)
        self.dropped = dropped  # rows, for their missing values


class Source:
    """It can be opened many times. Every failure to read it is an InputError."""

    def __init__(self, path: Any, encoding: str | None = None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"a data file is given by its path, not as {path!r:.60}")
        self.path = os.fspath(path)
        self.name = "standard input" if self.path == "-" else self.path
        with self._explained():
            codec = codecs.lookup(encoding or "utf-8").name
            self.encoding = "utf-8-sig" if codec == "utf-8" else codec
            self._content = None if self.path != "-" and os.path.isfile(self.path) else self._read_once()
            with self._raw() as raw:
                start = raw.read(10)
        self._compression = next((kind for magic, kind in _COMPRESSIONS.items() if re.match(magic, start)), None)

    def _read_once(self) -> bytes:
        """A pipe cannot be read twice."""
        if self.path == "-":
            return sys.stdin.buffer.read()
        with open(self.path, "rb") as pipe:
            return pipe.read()

    def _raw(self) -> IO[bytes]:
        return open(self.path, "rb") if self._content is None else io.BytesIO(self._content)

    @property
    def is_plain_file(self) -> bool:
        """Whether a library can map `path` into memory."""
        return self._content is None and self._compression is None

    def gzipped(self) -> bytes | None:
        """The bytes as they are stored, if that is by gzip."""
        if self._compression is not gzip:
            return None
        with self._explained(), self._raw() as raw:
            return raw.read()

    def error(self, problem: str, line: int | None = None, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            codec = self.encoding.removesuffix("-sig")
            raise self.error(
                f"it is not {codec} text ({getattr(error, 'reason', error)}); "
                "save it as UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16"
            ) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}") from None
        except LookupError as error:
            if type(error) is not LookupError:  # an IndexError or a KeyError is a fault of ours
                raise
            raise InputError(f"cannot read {self.name}: {error}") from None

    @contextlib.contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self._explained(), self._raw() as raw:
            yield raw if self._compression is None else self._compression.open(raw)

    @contextlib.contextmanager
    def text(self, skipped: int = 0) -> Iterator[io.TextIOWrapper]:
        """The text below the first `skipped` lines. Every kind of line end reads as a line feed."""
        with self.binary() as stream, io.TextIOWrapper(stream, self.encoding) as text:
            while skipped and self.line(text):
                skipped -= 1
            yield text

    def line(self, text: IO[str]) -> str:
        """The rest of the current line."""
        line = text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise self.error(f"a line is longer than the limit of {MAX_LINE:,} characters")
        return line

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format and the layout are told."""
        return self._first_lines(0)

    def head_below(self, skipped: int) -> list[str]:
        return self._first_lines(skipped) if skipped else self.head

    def _first_lines(self, skipped: int) -> list[str]:
        lines: list[str] = []
        size = filled = 0
        with self.text(skipped) as text:
            while filled < _HEAD_LINES and (size < _HEAD_CHARACTERS or filled < 8) and (line := self.line(text)):
                if "\0" in line:
                    raise self.error("it holds NUL bytes, so it is not text; if it is UTF-16, pass --encoding utf-16")
                if len(lines) == _HEAD_CHARACTERS:
                    if all(map(str.isspace, lines[-_HEAD_LINES:])):
                        raise self.error(f"it starts with more than {_HEAD_CHARACTERS:,} blank lines")
                    break  # they start with "#", as numbers of orders may
                lines.append(line)
                size, filled = size + len(line), filled + (not line.isspace() and line[0] != "#")
        return lines
