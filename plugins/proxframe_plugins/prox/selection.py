"""Order statistics: thresholds in expected linear time, and a sort that is O(n log n) at worst."""

import math

import numpy as np

from proxframe.contracts import Indices, Vector, kernel

_HUGE = 1e308
_RUN = 8  # sorted by insertion, before the merging starts


@kernel(inline=True)
def _pivot(values: Vector, count: int) -> float:
    """The median of three entries at scattered places. The places depend on `count` alone, so runs repeat."""
    seed = (count * 2654435761) & 0x7FFFFFFF
    a, b, c = values[seed % count], values[(seed * 48271 >> 7) % count], values[(seed * 69621 >> 13) % count]
    return max(min(a, b), min(max(a, b), c))


@kernel(inline=True)
def _keep_between(values: Vector, count: int, low: float, high: float) -> int:
    """Move the first `count` values that are strictly between the limits to the front. Returns how many."""
    kept = 0
    for j in range(count):
        value = values[j]
        values[np.uint64(kept)] = value
        kept += (value > low) & (value < high)
    return kept


@kernel
def _from(values: Vector, least: float) -> tuple[int, float]:
    """The number and the sum of the values that are at least `least`."""
    count, mass = 0, 0.0
    for j in range(values.size):
        count += values[j] >= least
        mass += values[j] if values[j] >= least else 0.0
    return count, mass


@kernel(allocates=True, reorders=False)
def water_level(x: Vector, total: float, magnitudes: bool) -> tuple[float, float]:
    """The largest entry, and the depth below it at which sum max(x_j - largest + depth, 0) = total.

    With `magnitudes`, of |x|. Measuring from the largest keeps huge entries from swamping the total. The level
    that would be right if every candidate stayed above it is a lower bound, so the candidates below it drop out
    (Michelot). A round that drops few is followed by a pivot, which settles about half.
    """
    candidates, count, largest = np.empty(x.size), 0, -math.inf
    for j in range(x.size):
        value = abs(x[j]) if magnitudes else x[j]
        if value > largest:
            largest = value
        candidates[np.uint64(count)] = value
        count += largest - value < total
    for j in range(count):
        candidates[j] -= largest
    count = _keep_between(candidates, count, -total, math.inf)
    above, mass_above = 0, 0.0  # the entries known to lie above the level
    while True:
        before = count
        level = (mass_above + _from(candidates[:count], -math.inf)[1] - total) / (above + count)
        count = _keep_between(candidates, count, level, math.inf)
        if count == before:
            return largest, -level
        if 4 * count > 3 * before:
            pivot = _pivot(candidates, count)
            higher, mass = _from(candidates[:count], pivot)
            low, high = pivot, math.inf
            if mass_above + mass - (above + higher) * pivot < total:
                above, mass_above, low, high = above + higher, mass_above + mass, -math.inf, pivot
            count = _keep_between(candidates, count, low, high)


@kernel(allocates=True)
def kth_magnitude(x: Vector, k: int) -> tuple[float, int]:
    """The k-th largest |x_j|, and how many of the entries equal to it are among the k. Zeros and NaN count as 0."""
    values, count = np.empty(x.size), 0
    for j in range(x.size):
        values[np.uint64(count)] = min(abs(x[j]), _HUGE)
        count += abs(x[j]) > 0.0
    while count >= k:
        pivot, greater, equal = _pivot(values, count), 0, 0
        for j in range(count):
            greater += values[j] > pivot
            equal += values[j] == pivot
        if greater < k <= greater + equal:
            return pivot, k - greater
        if k <= greater:
            count = _keep_between(values, count, pivot, math.inf)
        else:
            count, k = _keep_between(values, count, 0.0, pivot), k - greater - equal
    return 0.0, 0


@kernel(allocates=True)
def sort_descending(keys: Vector, tags: Indices) -> None:
    """Sort `keys` in place, largest first, and `tags` along with them."""
    n = keys.size
    for j in range(1, n):
        key, tag, i = keys[j], tags[j], j
        while i % _RUN and keys[i - 1] < key:
            keys[i], tags[i] = keys[i - 1], tags[i - 1]
            i -= 1
        keys[i], tags[i] = key, tag
    spare_keys, spare_tags, width = np.empty(n), np.empty(n, np.int64), _RUN
    while width < n:
        _merge_runs(keys, tags, spare_keys, spare_tags, width)
        _merge_runs(spare_keys, spare_tags, keys, tags, 2 * width)
        width *= 4


@kernel
def _merge_runs(keys: Vector, tags: Indices, merged_keys: Vector, merged_tags: Indices, width: int) -> None:
    for start in range(0, keys.size, 2 * width):
        middle, stop = min(start + width, keys.size), min(start + 2 * width, keys.size)
        left, right = start, middle
        for place in range(start, stop):
            # With no branch on the keys, which would be mispredicted half of the time.
            later = keys[np.uint64(min(right, stop - 1))] > keys[np.uint64(min(left, middle - 1))]
            from_right = int((left == middle) | ((right < stop) & later))
            source = np.uint64(left + from_right * (right - left))
            merged_keys[np.uint64(place)], merged_tags[np.uint64(place)] = keys[source], tags[source]
            left, right = left + 1 - from_right, right + from_right
