"""Numba's compiler, arranged to optimise a call tree once.

Stock Numba optimises and emits machine code for each function together with all that it calls, so a helper
five calls deep is processed five times. Here a helper stops at LLVM IR, and only the entry point that Python
calls is linked, optimised and emitted.
"""

import functools
import itertools
import os
import secrets
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import bytecode, codegen, compiler, compiler_machinery, config, typed_passes, untyped_passes
from numba.core.registry import cpu_target

from proxframe.fusion.lowering import WORD, LeanLower, call_type

_LARGEST_INLINED = 400  # instructions, before any are optimised


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    """Between helpers, calls are only listed. Whatever else calls one gets all that it needs, each linked once."""

    inlined_size = 0  # the instructions that a call to it may turn into
    callees: tuple[Any, ...] = ()

    def add_ir_module(self, module: Any) -> None:
        self.inlined_size += sum(len(block.instructions) for function in module.functions for block in function.blocks)
        super().add_ir_module(module)

    def add_linking_library(self, library: Any) -> None:
        self.inlined_size += getattr(library, "inlined_size", 0)
        self.callees += (library,)

    def _get_module_for_linking(self) -> Any:
        if not self.callees:
            return _own_module(self)
        whole, order = _own_module(self).clone(), dict[Any, None]()
        _list_callees_first(self.callees, order)
        for library in reversed(order):  # the linker takes only what is called already
            whole.link_in(_own_module(library), preserve=True)
        return whole

    def settle_inlining(self, name: str, forced: bool) -> None:
        """LLVM inlines a function of any size that has one caller, and then optimises it all over again."""
        if forced:
            self.get_function(name).add_function_attribute("alwaysinline")
        elif self.inlined_size > _LARGEST_INLINED:
            self.get_function(name).add_function_attribute("noinline")
            self.inlined_size = 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _own_module(library: Any) -> Any:
    return codegen.JITCodeLibrary._get_module_for_linking(library)


def _list_callees_first(libraries: tuple[Any, ...], order: dict[Any, None]) -> None:
    for library in libraries:
        if library not in order:
            _list_callees_first(getattr(library, "callees", ()), order)
            order[library] = None


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        level = int(config.OPT)  # NUMBA_OPT
        if level > 1 and "NRT_incref" in {function.name for function in self._final_module.functions}:
            # Reference counts hinder vectorising, so a first round inlines and prunes them.
            self._run_passes(level=1, vectorise=False)
        self._run_passes(level, vectorise=level > 1)

    def _get_module_for_linking(self) -> Any:
        """Nothing links to an entry point, so the cache needs only its symbols' names, and not all its IR."""
        module, outline = self._final_module, ir.Module()
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.linkage not in (llvm.Linkage.internal, llvm.Linkage.private):
                ir.GlobalVariable(outline, WORD, symbol.name).initializer = WORD(0)
        return llvm.parse_assembly(str(outline))

    def _run_passes(self, level: int, vectorise: bool) -> None:
        options = llvm.create_pipeline_tuning_options(level)
        options.loop_vectorization = options.loop_unrolling = vectorise
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(typed_passes.BaseNativeLowering):
    _name = "proxframe_lowering"
    lowering_class = LeanLower


class _RememberingTyper:
    """Numba's typing context, which would search its templates anew for every `a + b` in every round of inference."""

    def __init__(self, context: Any) -> None:
        self.context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self.context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or getattr(getattr(function, "typing_key", None), "__module__", "") not in (
            "_operator",
            "builtins",
        ):
            return self.context.resolve_function_type(function, arguments, keywords)
        return call_type(self.context, function, tuple(arguments))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _QuickInference(typed_passes.NopythonTypeInference):
    _name = "proxframe_type_inference"

    def run_pass(self, state: Any) -> bool:
        context, state.typingctx = state.typingctx, _RememberingTyper(state.typingctx)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = context


_REPLACED = {typed_passes.NativeLowering: _LeanLowering, typed_passes.NopythonTypeInference: _QuickInference}
# Comprehensions, array expressions and releases, which a kernel that does not allocate cannot have.
_FOR_NEW_ARRAYS = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites, typed_passes.IRLegalization
# Annotations would keep all of Numba's IR alive, for every later collection to trace.
_FOR_INSPECTION = (typed_passes.AnnotateTypes,)


@functools.cache
def _size_of(kind: Any) -> int:
    """Numba has LLVM parse a module to learn it, for every variable."""
    return kind.get_abi_size(cpu_target.target_context.target_data)


class _Pipeline(compiler.Compiler):
    library_class: type

    def define_pipelines(self) -> Any:
        (manager,) = super().define_pipelines()
        skipped = _FOR_INSPECTION if self.state.flags.nrt else _FOR_INSPECTION + _FOR_NEW_ARRAYS
        manager.passes = [(_REPLACED.get(step, step), label) for step, label in manager.passes if step not in skipped]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        self.state.targetctx.get_abi_sizeof = _size_of
        result = super().compile_extra(function)
        result.fndesc.typemap = result.fndesc.calltypes = None  # they hold the IR too
        return result._replace(metadata={})


class HelperPipeline(_Pipeline):
    library_class = _HelperLibrary


class EntryPipeline(_Pipeline):
    library_class = _EntryLibrary


def _randomise_symbol_ids() -> None:
    """Same-named functions cached by different processes would otherwise link to each other's code."""
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


_randomise_symbol_ids()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_randomise_symbol_ids)
