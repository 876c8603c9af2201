"""From whatever a user gives as f to a function plugin."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted
from numpy.typing import NDArray

from proxframe.arrays import Table, Vector
from proxframe.contracts import Function, Labels, Loss, Plugin, derived, kernel
from proxframe.data.sample import check_weights
from proxframe.data.targets import code_targets
from proxframe.errors import InputError, PluginError
from proxframe.matrix.products import written_out
from proxframe.matrix.vectors import copy, fill
from proxframe.registry import Spec, catalogue, plugin

_LARGEST_MATRIX = 2**24  # entries
_NO_ADJOINT = "the operator needs rmatvec, its transposed product, for the gradient"


def as_function(f: Any, x0: NDArray, y: Any, loss: Spec | None) -> Function:
    if hasattr(f, "rmatvec"):
        return _OfOperator(f, plugin(loss or catalogue().defaults["least-squares loss"], "loss"), y, x0.size)
    if y is not None or loss is not None:
        raise InputError("y and loss go with a LinearOperator only; for a matrix of data, use solve")
    if f is None:
        return Zero()
    if isinstance(f, str | Plugin | type):
        return plugin(f, "function").bind(x0.size)
    if not callable(f):
        raise InputError(f"f must be a function plugin, a callable or a LinearOperator, not {f!r:.60}")
    return _Called(f, x0.shape)


def matrix_behind(function: Function, x0: NDArray) -> Table | None:
    """Of an operator under a loss with a kink, unless it is too large. An exact method needs the rows."""
    if not isinstance(function, _OfOperator) or function.smooth or x0.ndim > 1:
        return None
    if math.prod(function.operator.shape) > _LARGEST_MATRIX:
        return None
    try:
        return written_out(function.operator)
    except NotImplementedError:
        raise InputError(_NO_ADJOINT) from None


def compiled(function: Function, x: Vector) -> Function:
    """A plugin in the place of an @njit callable, once a call at x has shown that it keeps the contract."""
    if not (isinstance(function, _Called) and is_jitted(function.f)):
        return function
    try:
        function.value_and_gradient(x, np.empty_like(x))
    except NumbaError as error:
        raise PluginError(f"{function.label} does not compile: {error}") from None
    return _plugin_class(function.f, function.in_place)(template=np.empty(function.shape))


@dataclass(frozen=True)
class Zero(Function):
    """f = 0."""

    convex = True

    @kernel
    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        fill(gradient, 0.0)
        return 0.0


class _Called(Function):
    """f(x) returns the value and the gradient, or f(x, gradient) returns the one and writes the other."""

    def __init__(self, f: Callable[..., Any], shape: tuple[int, ...]) -> None:
        self.f, self.shape = f, shape
        vars(self)["name"] = getattr(f, "__name__", type(f).__name__)
        try:
            parameters = inspect.signature(getattr(f, "py_func", f)).parameters.values()
        except ValueError:  # a built-in with no signature
            parameters = {}.values()
        self.in_place = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2

    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        point = x.reshape(self.shape).copy()  # f may keep it or change it
        returned = (self.f(point, gradient.reshape(self.shape)), gradient) if self.in_place else self.f(point)
        try:
            value, slopes = (returned, None) if isinstance(returned, float) else returned
            outside = slopes is None and not math.isfinite(value)
            gradient[:] = math.nan if outside else np.asarray(slopes).reshape(x.shape)
            return float(np.reshape(value, ()))
        except TypeError, ValueError:
            wanted = "its value" if self.in_place else f"its value and a gradient of shape {self.shape}"
            raise InputError(f"{self.label} must return {wanted}, not {returned!r:.80}") from None


@functools.cache
def _plugin_class(f: Any, in_place: bool) -> Any:
    def writing(self: Any, x: Vector, gradient: Vector) -> float:
        return float(f(x.copy().reshape(self.template.shape), gradient.reshape(self.template.shape)))

    def returning(self: Any, x: Vector, gradient: Vector) -> float:
        value, returned = f(x.copy().reshape(self.template.shape))
        if returned is None:  # outside the domain
            return math.inf
        slopes = np.asarray(returned)
        if slopes.size != x.size:
            raise InputError("f returned a gradient that differs from x in size")
        copy(slopes.ravel(), gradient)
        return np.asarray(value).sum()

    @dataclass(frozen=True)
    class Compiled(Function):
        name = f.__name__
        template: Any = derived()  # an array of x's shape
        value_and_gradient = kernel(allocates=True)(writing if in_place else returning)

    return Compiled


class _OfOperator(Function):
    """The mean of loss((A x)_i, y_i), where A is known only by its products."""

    def __init__(self, operator: Any, loss: Loss, y: Any, size: int) -> None:
        rows, columns = operator.shape
        if columns != size:
            raise InputError(f"the operator has {columns} columns, but x0 has {size} entries")
        weights = check_weights(None, rows)
        self.labels = Labels(targets=code_targets(loss, y, weights)[0], weights=weights)
        if loss.several_scores:
            raise InputError(f"an operator gives one score a row, and {loss.label} needs several")
        self.operator, self.loss, self.convex, self.smooth = operator, loss.bind(self.labels), loss.convex, loss.smooth
        vars(self)["name"] = f"{loss.spec} of an operator"

    def value_and_gradient(self, x: Vector, gradient: Vector) -> float:
        scores = np.array(self.operator.matvec(x), np.float64).reshape(1, -1)
        derivatives = np.empty_like(scores)
        value = self.loss.block_gradient(self.labels, scores, derivatives, 0, scores.size)
        try:
            gradient[:] = self.operator.rmatvec(derivatives[0])
        except NotImplementedError:
            raise InputError(_NO_ADJOINT) from None
        return value
