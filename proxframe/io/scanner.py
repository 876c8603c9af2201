"""The compiled scanner for LIBSVM text. It reads what is plain, and hands everything else back to Python."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Vector
from proxframe.fusion import Record, kernel

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\t\n #+-.0:e"
_Q, _I, _D = b"qid"
_REACH = 280  # powers of ten beyond this are left to Python
_TEN, _HALF_WORD, _LOW_HALF = np.uint64(10), np.uint64(32), np.uint64(2**32 - 1)
_ROOM, _TOP_BIT, _EXACT = np.uint64(10**18), np.uint64(2**63), np.uint64(2**53)
_ONE, _TWO = np.uint64(1), np.uint64(2)


@functools.cache
def _powers_of_ten() -> tuple[NDArray, Vector]:
    """10^q as its leading 64 bits, rounded down, times a power of two."""
    leading, scales = [], []
    for q in range(-_REACH, _REACH + 1):
        whole = (10**q << 1024) if q >= 0 else (1 << 1024) // 10**-q
        spare = whole.bit_length() - 64
        leading.append(whole >> spare)
        scales.append(math.ldexp(1.0, spare - 1024))
    return np.array(leading, np.uint64), np.array(scales)


@kernel(inline=True)
def _byte(text: NDArray, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@kernel(inline=True)
def _ends_token(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _NEWLINE) | (byte == _TAB) | (byte == _HASH)


class Scanner(Record):
    """The rows of one piece of text. A number that it cannot read for certain is NaN, and listed in `deferred`."""

    labels: Vector
    ends: Indices  # row i holds the entries before ends[i]
    indices: NDArray
    values: Vector
    deferred: Indices  # pairs: the entry (or -1 - row, for a label) and where its text starts
    largest_index: int
    leading: NDArray
    scales: Vector
    exact_powers: Vector
    n_rows: int = 0
    n_entries: int = 0
    n_deferred: int = 0
    n_lines: int = 0

    @classmethod
    def sized_for(cls, length: int, largest_index: int) -> Scanner:
        """Room for the densest text of this length. Only the pages that are written take memory."""
        rows, entries = length // 2 + 1, length // 3 + 1
        leading, scales = _powers_of_ten()
        return cls(
            labels=np.empty(rows),
            ends=np.empty(rows, np.int64),
            indices=np.empty(entries, np.int32),
            values=np.empty(entries),
            deferred=np.empty(2 * (rows + entries), np.int64),
            largest_index=largest_index,
            leading=leading,
            scales=scales,
            exact_powers=np.array([float(10**q) for q in range(23)]),
        )

    @kernel(reorders=False)
    def _scaled(self, digits: np.uint64, power: int, cut: bool) -> float:
        """digits * 10^power, correctly rounded, or NaN if a 64-bit product leaves the last bit in doubt."""
        if abs(power) > _REACH:
            return math.nan
        shift = 2.0**66
        while digits < _TOP_BIT:
            digits, shift = digits << _ONE, 0.5 * shift
        factor = self.leading[power + _REACH]
        a, b, c, d = digits >> _HALF_WORD, digits & _LOW_HALF, factor >> _HALF_WORD, factor & _LOW_HALF
        middle = b * c + (b * d >> _HALF_WORD)
        high = a * c + (middle >> _HALF_WORD) + ((a * d + (middle & _LOW_HALF)) >> _HALF_WORD)
        # The true product is at least `high` and below `high` + 2, or below `high` + 20 if digits were cut off.
        low = np.int64(high >> _TWO)
        if float(low) != float(low + (6 if cut else 2)):
            return math.nan
        return float(low) * shift * self.scales[power + _REACH]

    @kernel(inline=True, reorders=False)
    def _number(self, text: NDArray, at: int) -> tuple[float, int]:
        """The number that starts at `at`, and where its token ends."""
        negative = _byte(text, at) == _MINUS
        at += negative | (_byte(text, at) == _PLUS)
        digits, power, seen, fraction, cut = np.uint64(0), 0, False, False, False
        while True:
            byte = _byte(text, at)
            if _ZERO <= byte <= _ZERO + 9:
                seen = True
                if digits < _ROOM:
                    digits, power = digits * _TEN + np.uint64(byte - _ZERO), power - fraction
                else:
                    cut, power = True, power + (not fraction)
            elif byte == _POINT and not fraction:
                fraction = True
            else:
                break
            at += 1
        if byte | 32 == _E:
            falling = _byte(text, at + 1) == _MINUS
            at += 1 + (falling | (_byte(text, at + 1) == _PLUS))
            exponent, first = 0, at
            while _ZERO <= _byte(text, at) <= _ZERO + 9 and at - first < 6:
                exponent, at = 10 * exponent + _byte(text, at) - _ZERO, at + 1
            seen, power = seen and at > first, power + (-exponent if falling else exponent)
        while not _ends_token(_byte(text, at)):
            seen, at = False, at + 1
        if not seen:
            return math.nan, at
        if digits <= _EXACT and abs(power) <= 22:  # both are exact, so one operation rounds correctly
            whole, factor = float(np.int64(digits)), self.exact_powers[abs(power)]
            value = whole / factor if power < 0 else whole * factor
        else:
            value = self._scaled(digits, power, cut) if digits else 0.0
        return (-value if negative else value), at

    @kernel(reorders=False)
    def scan(self, text: NDArray) -> int:
        """Read `text`, which ends with a line feed. Returns -1, or the start of a token that is no rising index."""
        indices, values, deferred = self.indices, self.values, self.deferred
        at = rows = entries = pending = lines = 0
        previous, in_row = -1, False
        while at < text.size:
            byte = _byte(text, at)
            if _ends_token(byte):
                if byte == _HASH:
                    while _byte(text, at) != _NEWLINE:
                        at += 1
                if _byte(text, at) == _NEWLINE:
                    if in_row:
                        self.ends[rows] = entries
                    rows, lines, previous, in_row = rows + in_row, lines + 1, -1, False
                at += 1
                continue
            start, index = at, 0
            while _ZERO <= byte <= _ZERO + 9 and index <= self.largest_index:
                index, at = 10 * index + byte - _ZERO, at + 1
                byte = _byte(text, at)
            is_entry = byte == _COLON and at > start
            if is_entry and not previous < index <= self.largest_index:
                return start
            if in_row and not is_entry:
                if not (at == start and byte == _Q and _byte(text, at + 1) == _I and _byte(text, at + 2) == _D):
                    return start
                if _byte(text, at + 3) != _COLON:
                    return start
                while not _ends_token(_byte(text, at)):
                    at += 1
                continue
            first = at + 1 if is_entry else start
            value, at = self._number(text, first)
            if not in_row:
                self.labels[rows] = math.nan if is_entry else value
                if is_entry or value != value:
                    deferred[pending], deferred[pending + 1], pending = -1 - rows, start, pending + 2
            if is_entry:
                if value != value:
                    deferred[pending], deferred[pending + 1], pending = entries, first, pending + 2
                indices[entries], values[entries], entries, previous = index, value, entries + 1, index
            in_row = True
        self.n_rows, self.n_entries, self.n_deferred, self.n_lines = rows, entries, pending // 2, lines
        return -1
