import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numba import njit

from proxframe.contracts import Indices, Labels, Table, Vector, derived, kernel
from proxframe.contracts.joint_loss import JointLoss
from proxframe.maths import exp, log, log1p, xlogx
from proxframe_plugins.losses.log_link import LogLink

# Hazards are exp(z - shift). The shift rises only when a score passes it by this much, which is seldom.
_HEADROOM = 100.0
_ROUNDING = 1e-12  # in a sum of slopes, whose weights sum to 1


@kernel(inline=True)
def _rebased(value: float, drop: float) -> float:
    """A sum taken under one shift, under another that is higher by -drop."""
    return value if drop == 0.0 else value * math.exp(drop)


@dataclass(frozen=True)
class Cox(JointLoss, LogLink):
    """f(z) = sum over events i of w_i (log sum_{j: t_j >= t_i} r_j exp(z_j) - z_i), minus the log partial likelihood.

    y has two columns: the time t, and 1 for an event or 0 if censored. r_j is a row's weight over the least
    positive one, so 1 without weights. That is Breslow's rule for ties. With `ties=efron`, the l-th of d tied events
    (from 0) counts the tied events' hazards by 1 - l / d, and takes their mean weight. There is no intercept. The
    prediction is the relative hazard exp(z).
    """

    name = "cox"
    target = "survival"
    allows_intercept = False
    absorbs_intercept = True
    attains_minimum = False
    ties: Literal["breslow", "efron"] = "breslow"

    # The rows that count, latest first and with events last among ties, so that each risk set is a prefix.
    order: Indices = derived()
    copies: Vector = derived()
    unit: float = derived(0.0)  # the least weight. Bound again with some weights zeroed, the loss keeps it
    # For each event: its place in that order, and the last places before and among its tied events.
    places: Indices = derived()
    before: Indices = derived()
    through: Indices = derived()
    masses: Vector = derived()
    shares: Vector = derived()  # l / d

    def bind(self, labels: Labels) -> Self:
        (times, happened), weights = labels.targets, labels.weights
        rows = np.flatnonzero(weights > 0)
        order = rows[np.argsort(-times[rows])]
        # A stable sort is slow, unless its keys are all but in order.
        ranks = (np.diff(times[order], prepend=math.inf) != 0).cumsum()
        order = order[np.argsort(2 * ranks + happened[order], kind="stable")]
        places = np.flatnonzero(happened[order])
        firsts = np.flatnonzero(np.diff(times[order[places]], prepend=math.inf))
        counts = np.diff(firsts, append=places.size)
        first, count = np.repeat(places[firsts], counts), np.repeat(counts, counts)
        masses, shares = weights[order[places]], np.zeros(places.size)
        if self.ties == "efron":
            masses, shares = np.repeat(np.add.reduceat(masses, firsts), counts) / count, (places - first) / count
        unit = self.unit or float(weights[order].min())
        events = {"places": places, "before": first - 1, "through": first + count - 1, "masses": masses}
        return self.replace(
            order=order, copies=np.minimum(weights[order] / unit, 1e100), unit=unit, shares=shares, **events
        )

    @kernel(allocates=True)
    def hazards(self, z: Vector) -> Table:
        """In time order: the hazards, their shifts, and a spare row."""
        table = np.empty((3, self.order.size))
        hazards, shifts, shift = table[0], table[1], -math.inf
        for k in range(hazards.size):
            score = z[np.uint64(self.order[k])]
            if score > shift + _HEADROOM:
                shift = score
            hazards[k], shifts[k] = score - shift, shift
        for k in range(hazards.size):
            hazards[k] = self.copies[k] * exp(hazards[k])
        return table

    @kernel(allocates=True)
    def risk_sums(self, values: Vector, shifts: Vector, running: Vector) -> Vector:
        """Each event's sum of `values` over its risk set. `running` is workspace, and may be `values`."""
        total, shift, sums = 0.0, shifts[0], np.empty(self.places.size)
        for k in range(values.size):
            total, shift = _rebased(total, shift - shifts[k]) + values[k], shifts[k]
            running[k] = total
        for e in range(sums.size):
            before, through, share = self.before[e], np.uint64(self.through[e]), self.shares[e]
            sums[e] = (1.0 - share) * running[through]
            if share > 0.0 and before >= 0:
                sums[e] += share * _rebased(running[before], shifts[before] - shifts[through])
        return sums

    @kernel
    def exposures(self, rates: Vector, shifts: Vector, power: int, out: Vector) -> None:
        """Each row's sum of `rates` over the risk sets that hold it, times its part in each to the `power`, 1 or 2."""
        for k in range(out.size):
            out[k] = 0.0
        for e in range(rates.size):
            before, through, share = self.before[e], np.uint64(self.through[e]), self.shares[e]
            part = 1.0 - share if power == 1 else (1.0 - share) * (1.0 - share)
            out[through] += part * rates[e]
            if share > 0.0 and before >= 0:
                out[before] += _rebased((1.0 - part) * rates[e], power * (shifts[before] - shifts[through]))
        total, shift = 0.0, shifts[-1]
        for k in range(out.size - 1, -1, -1):
            total, shift = _rebased(total, power * (shifts[k] - shift)) + out[k], shifts[k]
            out[k] = total

    @kernel
    def likelihood(self, z: Vector, labels: Labels, sums: Vector, shifts: Vector) -> float:
        total = 0.0
        for e in range(sums.size):
            total += self.masses[e] * log(sums[e])
        for e in range(sums.size):
            row = np.uint64(self.order[np.uint64(self.places[e])])
            total += labels.weights[row] * (shifts[np.uint64(self.through[e])] - z[row])
        return total

    @kernel
    def divide(self, sums: Vector, out: Vector) -> None:
        """Each event's mass over its risk sum."""
        for e in range(sums.size):
            out[e] = self.masses[e] / sums[e]

    @kernel
    def unsort(self, first: Vector, second: Vector, out: Vector) -> None:
        """Write the product of two vectors in time order to the rows' own places."""
        for i in range(out.size if out.size > self.order.size else 0):
            out[i] = 0.0
        for k in range(self.order.size):
            out[np.uint64(self.order[k])] = first[k] * second[k]

    @njit
    def joint_value(self, z: Vector, labels: Labels) -> float:
        table = self.hazards(z)
        return self.likelihood(z, labels, self.risk_sums(table[0], table[1], table[2]), table[1])

    @njit
    def joint_gradient(self, z: Vector, labels: Labels, out: Vector) -> float:
        table = self.hazards(z)
        hazards, shifts, exposures = table[0], table[1], table[2]
        sums = self.risk_sums(hazards, shifts, exposures)
        value = self.likelihood(z, labels, sums, shifts)
        self.divide(sums, sums)
        self.exposures(sums, shifts, 1, exposures)
        self.unsort(hazards, exposures, out)
        happened, weights = labels.targets[1], labels.weights
        for i in range(out.size):
            out[i] -= weights[i] * happened[i]
        return value

    @property
    def has_conjugate(self) -> bool:
        """Efron's rule has no closed form, but it is Breslow's where no events are tied."""
        return self.ties == "breslow" or (self.shares is not None and not self.shares.any())

    @kernel(allocates=True)
    def joint_conjugate(self, u: Vector, labels: Labels) -> float:
        """sum_j a_j log(a_j / r_j) - sum over events of h(c + w) - h(c), where h(c) = c log c.

        a is u plus the events' weights, and c is the sum of u over the risk set, plus w for each tied event before.
        Every a and c must be at least 0, and u must vanish outside the largest risk set and sum to 0 inside it.
        """
        happened, weights, count = labels.targets[1], labels.weights, self.order.size
        table, sums = np.empty((2, count)), np.empty(self.places.size)
        amounts, running, total, outside, lowest = table[0], table[1], 0.0, 0.0, 0.0
        last_at_risk = self.through[-1] if sums.size else -1
        for k in range(count):
            row = np.uint64(self.order[k])
            total += u[row]
            amounts[k], running[k] = u[row] + weights[row] * happened[row], total
            outside += abs(u[row]) if k > last_at_risk else 0.0
        for e in range(sums.size):
            tied = self.places[e] > self.before[e] + 1
            sums[e] = sums[e - 1] + self.masses[e - 1] if tied else running[np.uint64(self.through[e])]
            lowest = -math.inf if self.shares[e] > 0.0 else min(lowest, sums[e])
        for i in range(u.size):
            outside += 0.0 if weights[i] > 0.0 else abs(u[i])
        value = 0.0
        for k in range(count):
            value += self.copies[k] * xlogx(amounts[k] / self.copies[k]) if amounts[k] >= 0.0 else math.inf
        for e in range(sums.size):
            mass, below = self.masses[e], max(sums[e], 1e-300)
            value -= mass * log(below + mass) + below * log1p(mass / below)
        return value if outside + abs(total) - lowest <= _ROUNDING else math.inf

    @kernel(allocates=True)
    def joint_curvature(self, z: Vector, labels: Labels, out: Vector) -> None:
        self.hessian(z, out, True)

    @kernel(allocates=True)
    def joint_hessian_product(self, z: Vector, labels: Labels, v: Vector) -> None:
        self.hessian(z, v, False)

    @kernel(allocates=True)
    def hessian(self, z: Vector, v: Vector, diagonal: bool) -> None:
        """Multiply v by the Hessian, a sum of covariances over the risk sets; or overwrite v with its diagonal."""
        table = self.hazards(z)
        hazards, shifts, exposures, overlaps = table[0], table[1], table[2], np.empty(self.order.size)
        sums = self.risk_sums(hazards, shifts, exposures)
        rates = np.empty(sums.size)
        self.divide(sums, rates)
        self.exposures(rates, shifts, 1, exposures)
        if not diagonal:
            for k in range(hazards.size):
                entry = v[np.uint64(self.order[k])]
                overlaps[k], exposures[k] = hazards[k] * entry, exposures[k] * entry
            moments = self.risk_sums(overlaps, shifts, overlaps)
            for e in range(rates.size):
                rates[e] *= moments[e]
        for e in range(rates.size):
            rates[e] /= sums[e]
        self.exposures(rates, shifts, 1 + diagonal, overlaps)
        for k in range(hazards.size):
            exposures[k] = max(exposures[k] - hazards[k] * overlaps[k], 0.0) if diagonal else exposures[k] - overlaps[k]
        self.unsort(hazards, exposures, v)
