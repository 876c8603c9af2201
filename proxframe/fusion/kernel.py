"""Kernels: functions that compiled code inlines and that Python calls through the disk cache."""

import functools
import inspect
import pickle
import re
import sys
import threading
import time
from collections.abc import Callable
from types import MethodType
from typing import Any, cast, overload

import numba
import numpy as np
from numba.core import compiler, config, errors, imputils, serialize, types
from numba.core.caching import NullCache
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import fold_arguments
from numba.extending import models, register_model

from proxframe.errors import PluginError
from proxframe.fusion import store
from proxframe.fusion.fingerprint import digest, digests_hold, fingerprint, fusion_source
from proxframe.fusion.garbage import rare_collections
from proxframe.fusion.pipeline import EntryPipeline, HelperPipeline

# Each is called, with no arguments, when a kernel is not in the cache and has to be compiled.
compile_listeners: list[Callable[[], None]] = []

# Numba lets the AttributeError of a misspelt `np.something` through as it is.
_COMPILE_ERRORS = errors.NumbaError, errors.UnsupportedBytecodeError, AttributeError
_PLAINER = {
    r"Unknown attribute ('\w+') of type (\w+)@\w+": r"\2 has no field, constant trait or @njit method \1",
    r"Untyped global name ('\w+'): .*<class 'function'>": r"\1 is a plain function; decorate it with @njit",
    r".*(name 'super'|LOAD_SUPER_ATTR).*": "super() does not compile; move the shared code to an @njit function",
    r"No implementation of function .* found for signature:": "Numba has no version of",
    r"(?<=\w)@[0-9a-f]{24}": "",
}


class _Compiling(threading.local):
    seconds = 0.0


_compiling = _Compiling()


def clock() -> float:
    """Seconds on a clock that stands still while this thread compiles or loads kernels."""
    return time.perf_counter() - _compiling.seconds


class Kernel:
    """A function with one compiled form for compiled callers and another for Python."""

    owner = ""  # how messages refer to the plugin that it belongs to
    in_place = False  # its caller takes no result, so one that it returned would be lost

    def __init__(self, function: Any, *, inline: bool, allocates: bool, fastmath: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self.inline = inline
        self.targetoptions = {"_nrt": allocates, "fastmath": fastmath}
        self._helpers: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.entry(*args, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self.entry, instance)

    def __reduce__(self) -> Any:
        # By value, so that a plugin from a script can travel to a worker process.
        allocates, fastmath = self.targetoptions.values()
        build = functools.partial(Kernel, inline=self.inline, allocates=allocates, fastmath=fastmath)
        return build, (self.py_func,), {"owner": self.owner, "in_place": self.in_place}

    @functools.cached_property
    def _numba_type_(self) -> KernelType:
        return KernelType(self)

    @functools.cached_property
    def entry(self) -> _Entry:
        return _Entry(self)

    def options(self) -> dict[str, Any]:
        fixed = {"nopython": True, "error_model": "numpy", "forceinline": False, "no_cfunc_wrapper": True}
        return self.targetoptions | fixed

    def helper(self, arguments: tuple[Any, ...]) -> Any:
        """The signature of the form that compiled callers link to."""
        if arguments not in self._helpers:
            flags = compiler.Flags()
            cpu_target.options.parse_as_flags(flags, {**self.options(), "no_cpython_wrapper": True})
            flags.no_compile = True
            contexts = cpu_target.typing_context, cpu_target.target_context
            try:
                result = compiler.compile_extra(
                    *contexts, self.py_func, arguments, None, flags, {}, pipeline_class=HelperPipeline
                )
                self._check_result(result.signature)
            except _COMPILE_ERRORS as error:
                raise self.explain(error) from error
            result.library.settle_inlining(result.fndesc.llvm_func_name, self.inline)
            self._register(arguments, result)
            self._helpers[arguments] = result.signature
        return self._helpers[arguments]

    def _register(self, arguments: tuple[Any, ...], result: Any) -> None:
        call = imputils.user_function(result.fndesc, [result.library])

        @functools.wraps(call)
        def counted(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            """A caller that counts references releases the view that it is given, so it must first take one."""
            return imputils.impl_ret_borrowed(
                context, builder, signature.return_type, call(context, builder, signature, args)
            )

        cpu_target.target_context._defns[self, arguments].append(
            call if self.targetoptions["_nrt"] else counted, call.signature
        )

    def _check_result(self, signature: Any) -> None:
        if self.in_place and signature.return_type != types.none:
            raise errors.TypingError("it must write its result in place, as in x[j] = ..., and return nothing")
        if isinstance(signature.return_type, types.Optional):
            raise errors.TypingError("one of its branches ends without returning a value; is an `else` missing?")

    def explain(self, error: Exception) -> PluginError:
        """Numba's report, which can run to pages, cut to the kernel, the line and the reason."""
        code, place = self.py_func.__code__, getattr(error, "loc", None)
        file, line = (place.filename, place.line) if place else (code.co_filename, code.co_firstlineno)
        if raised := re.search(r"Raised from .* \((\d+)\)", str(error)):  # unsupported bytecode has no `loc`
            line = int(raised[1])
        lines = [text.strip().removeprefix(">>> ") for text in str(error).splitlines() if text.strip()]
        reasons = [text for text in lines if not text.startswith("Failed in nopython mode")]
        reason = " ".join(reasons[:2]) if reasons[0].endswith(":") else reasons[0]
        for pattern, plainer in _PLAINER.items():
            reason = re.sub(pattern, plainer, reason)
        subject = " of ".join(filter(None, [self.py_func.__qualname__, self.owner]))
        return PluginError(f"{subject} does not compile ({file}, line {line}): {reason}")


class _DiskCache(NullCache):
    def __init__(self, source: Kernel) -> None:
        self.code = fingerprint(source)

    def _key(self, signature: Any) -> str | None:
        if not (self.code.persistent and all(getattr(part, "persistent", True) for part in signature)):
            return None
        versions = sys.version, numba.__version__, np.__version__, fusion_source()
        machine = cpu_target.target_context.codegen().magic_tuple(), config.BOUNDSCHECK, repr(config.OPT)
        return digest((self.code.digest, [str(part) for part in signature], versions, machine))

    def load_overload(self, signature: Any, context: Any) -> Any:
        key = self._key(signature)
        if key and (content := store.load(key)):
            # Loading needs Numba's runtime alone. Its compiler's tables take 0.2 s more to set up.
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        for listener in compile_listeners:
            listener()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if (key := self._key(signature)) and not result.library.has_dynamic_globals and digests_hold():
            store.save(key, serialize.dumps(result._reduce()))


class _Entry(CPUDispatcher):
    def __init__(self, source: Kernel) -> None:
        options = {**source.options(), "nogil": True}
        super().__init__(source.py_func, targetoptions=options, pipeline_class=EntryPipeline)
        self._source = source

    def compile(self, signature: Any) -> Any:
        started = time.perf_counter()
        try:
            with rare_collections():
                if type(self._cache) is NullCache:  # type: ignore[has-type]
                    self._cache = _DiskCache(self._source)
                return super().compile(signature)
        except _COMPILE_ERRORS as error:
            raise self._source.explain(error) from error
        finally:
            _compiling.seconds += time.perf_counter() - started


class KernelType(types.Callable):
    """The Numba type of a kernel, or of a kernel bound to an object of type `this`."""

    def __init__(self, source: Kernel, this: Any = None) -> None:
        self.source, self.this = source, this
        super().__init__(f"kernel {source.py_func.__qualname__} of {this}")

    @property
    def key(self) -> Any:
        return self.source, self.this

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        receiver = () if self.this is None else (self.this,)
        parameters = inspect.signature(self.source.py_func)
        try:
            folded = fold_arguments(
                parameters,
                (*receiver, *args),
                dict(keywords),
                lambda index, parameter, given: types.unliteral(given),
                lambda index, parameter, default: types.Omitted(default),
                None,
            )
        except errors.TypingError as error:
            raise self.source.explain(error) from error
        signature = self.source.helper(folded).replace(pysig=parameters)
        return signature.as_method() if receiver else signature

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.source, tuple(signature.args)


@register_model(KernelType)
def _model(manager: Any, kernel_type: KernelType) -> Any:
    return models.OpaqueModel(manager, kernel_type) if kernel_type.this is None else manager[kernel_type.this]


@imputils.lower_constant(KernelType)
def _constant(context: Any, builder: Any, kernel_type: KernelType, value: Any) -> Any:
    return context.get_dummy_value()


@overload
def kernel[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def kernel[F: Callable[..., Any]](
    *, inline: bool = ..., allocates: bool = ..., reorders: bool = ...
) -> Callable[[F], F]: ...
def kernel(function: Any = None, *, inline: bool = False, allocates: bool = False, reorders: bool = True) -> Any:
    """Compile a function or a method, in place of `@njit`.

    `inline` forces inlining, which a scalar function needs for its caller's loop to vectorise. Only a kernel
    that `allocates` may create arrays; the others carry no reference counts. One that `reorders` lets the
    compiler regroup sums, so that reductions vectorise. NaN and infinity always keep their meaning.
    """
    fastmath = {"reassoc", "contract"} if reorders else {"contract"}
    build = functools.partial(Kernel, inline=inline, allocates=allocates, fastmath=fastmath)
    return build if function is None else build(function)


def interleaved[F: Callable[..., Any]](function: F) -> F:
    """Under `@kernel`: have its loops work on two vectors at once.

    LLVM does that only for short loops. But a long chain of dependent steps, such as an exponential and then a
    logarithm, leaves the processor waiting on each.
    """
    vars(function)["interleaved"] = True
    return function


def portable[F: Callable[..., Any]](function: F) -> F:
    """Mark a function that runs compiled under a compiled caller, and as plain Python under Python.

    The loops that touch the objective are portable, so they also run around a callable or a cluster.
    """
    compiled = cast(Kernel, kernel(function))
    vars(function).update(kernel=compiled, _numba_type_=compiled._numba_type_)
    return function
