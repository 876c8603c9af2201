"""Checks on the keywords that the public functions share."""

import math
import numbers
from typing import Any

import numpy as np

from proxframe.contracts import Loss
from proxframe.engine.driver import Stopping
from proxframe.engine.parts import Method
from proxframe.errors import InputError, SpecError

_REAL = float, int, numbers.Real  # the abstract class is slow to test for, so it comes last


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, _REAL) or not _is_amount(value):
        raise InputError(f"{name} must be a finite number that is not negative, not {value!r:.60}")
    return float(value)


def _is_amount(value: Any) -> bool:
    return value >= 0 and (value.bit_length() < 1024 if isinstance(value, int) else math.isfinite(value))


def whole(name: str, value: Any, least: int = 0) -> int:
    if number(name, value) % 1 or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def time_limit(max_time: Any) -> float:
    endless = max_time is None or (isinstance(max_time, float) and max_time == math.inf)
    return math.inf if endless else number("max_time", max_time)


def truth(name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def listener(name: str, function: Any) -> Any:
    if not (function is None or callable(function)):
        raise InputError(f"{name} must be a function of one argument, not {function!r:.60}")
    return function


def wants_intercept(intercept: Any, loss: Loss) -> bool:
    if intercept is None:
        return loss.allows_intercept
    if truth("intercept", intercept) and not loss.allows_intercept:
        raise SpecError(f"{loss.label} takes no intercept; leave it out")
    return bool(intercept)


def stopping_rule(
    method: Method, tol: Any, max_iter: Any, max_time: Any, callback: Any, progress: Any = None
) -> Stopping:
    return Stopping(
        number("tol", tol),
        method.max_iter if max_iter is None else whole("max_iter", max_iter),
        time_limit(max_time),
        listener("callback", callback),
        listener("progress", progress),
    )
