"""Parameter types. A plugin's annotations check its values and give each one a single compiled type."""

import dataclasses
import functools
import math
import numbers
import types
import typing
from typing import Annotated, Any, Literal, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True)
class Range:
    """The values that a number, or each entry of an array, may take. `ends` shows which limits are allowed."""

    low: float = -math.inf
    high: float = math.inf
    ends: str = "()"

    def holds(self, value: Any) -> Any:
        above = value >= self.low if self.ends[0] == "[" else value > self.low
        return above & (value <= self.high if self.ends[1] == "]" else value < self.high)

    def __str__(self) -> str:
        return f"{self.ends[0]}{self.low:g}, {self.high:g}{self.ends[1]}"


NonNegative = Annotated[float, Range(0, math.inf, "[)")]
Positive = Annotated[float, Range(0, math.inf, "()")]
Fraction = Annotated[float, Range(0, 1, "()")]
Share = Annotated[float, Range(0, 1, "[]")]
Count = Annotated[int, Range(1, 2**62, "[]")]
Array = NDArray[np.float64]
IntegerArray = NDArray[np.int64]
# One number for all features, or one each. Read it with `proxframe.maths.entry`; its length is checked.
PerFeature = Annotated[float | Array, "per feature"]


def derived(default: Any = None) -> Any:
    """A field that the plugin works out for itself, in `bind`, and that users do not set."""
    return dataclasses.field(default=default, kw_only=True, repr=False, compare=False, metadata={"derived": True})


class Parameter(NamedTuple):
    name: str
    kinds: tuple[Any, ...]
    limits: Range
    per_feature: bool
    default: Any  # dataclasses.MISSING if the user must give it
    public: bool

    def describe(self) -> str:
        """What it accepts, in words."""
        words = {float: "a number", int: "a whole number", bool: "true or false", str: "a word"}
        within = "" if self.limits == Range() else f" in {self.limits}"

        def one(kind: Any) -> str:
            if typing.get_origin(kind) is Literal:
                return "one of " + ", ".join(map(str, typing.get_args(kind)))
            if _element_type(kind):
                return "an array of whole numbers" if _element_type(kind) is np.int64 else "an array"
            return words.get(kind) or f"a {getattr(kind, '__name__', kind)}"

        return " or ".join(one(kind) for kind in self.kinds if kind is not type(None)) + within

    def normalise(self, value: Any) -> Any:
        """`value` in its one compiled form. Raises ValueError if the annotation does not allow it."""
        for kind in self.kinds:
            converted = _convert(value, kind)
            if converted is _MISMATCH:
                continue
            if type(converted) in (float, int) and not self.limits.holds(converted):
                break
            if _element_type(kind) and not (allowed := self.limits.holds(converted)).all():
                place = int(np.argmin(allowed))
                raise ValueError(f"{self.name} must be in {self.limits}, but entry {place} is {converted.flat[place]}")
            return converted
        raise ValueError(f"{self.name} must be {self.describe()}, not {value!r:.60}")


_MISMATCH = object()


@functools.cache
def _element_type(kind: Any) -> Any:
    if (typing.get_origin(kind) or kind) is not np.ndarray and "NDArray" not in str(kind):
        return None
    return np.int64 if "int64" in str(kind) else np.float64


def _convert(value: Any, kind: Any) -> Any:
    if type(value) is kind is float:
        return value
    is_truth = isinstance(value, bool | np.bool_)
    if kind is float or kind is int:
        is_number = isinstance(value, numbers.Real) and not is_truth
        return kind(value) if is_number and (kind is float or float(value).is_integer()) else _MISMATCH
    if kind is bool:
        return bool(value) if is_truth else _MISMATCH
    if kind is type(None):
        return None if value is None else _MISMATCH
    if element := _element_type(kind):
        return _as_array(value, element)
    if typing.get_origin(kind) is Literal:
        return value if isinstance(value, str) and value in typing.get_args(kind) else _MISMATCH
    container = typing.get_origin(kind) or kind
    return value if kind is Any or not isinstance(container, type) or isinstance(value, container) else _MISMATCH


def _as_array(value: Any, element: Any) -> Any:
    try:
        given = np.asarray(value)
    except ValueError:  # ragged
        return _MISMATCH
    if given.ndim == 0 or given.dtype.kind not in "biuf" or (element is np.int64 and np.any(given % 1)):
        return _MISMATCH
    return np.array(given, element, order="C")


def _unwrap(hint: Any, notes: list[Any]) -> list[Any]:
    if typing.get_origin(hint) is Annotated:
        notes.extend(hint.__metadata__)
        return _unwrap(hint.__origin__, notes)
    if typing.get_origin(hint) in (Union, types.UnionType):
        return [kind for option in typing.get_args(hint) for kind in _unwrap(option, notes)]
    return [hint]


def parameters_of(cls: Any) -> dict[str, Parameter]:
    """A plugin's fields, the one that `name:value` sets first."""
    # Kept on the class, to travel with it: a worker cannot resolve the annotations of a class from a script.
    if "_parameters" not in vars(cls):
        cls._parameters = _parameters_of(cls)
    return cls._parameters


def public_parameters(cls: Any) -> dict[str, Parameter]:
    """Those that a user sets, without the `derived` ones."""
    return {name: parameter for name, parameter in parameters_of(cls).items() if parameter.public}


def _parameters_of(cls: type) -> dict[str, Parameter]:
    if not dataclasses.is_dataclass(cls):
        return {}
    hints = typing.get_type_hints(cls, include_extras=True)
    found = {}
    for field in sorted(dataclasses.fields(cls), key=lambda field: bool(field.kw_only)):
        notes: list[Any] = []
        kinds = tuple(_unwrap(hints[field.name], notes))
        limits = next((note for note in reversed(notes) if isinstance(note, Range)), Range())
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        public = field.init and field.name != "name" and "derived" not in field.metadata
        found[field.name] = Parameter(field.name, kinds, limits, "per feature" in notes, default, public)
    return found
