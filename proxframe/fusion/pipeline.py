"""Numba's compiler, arranged to optimise a call tree once.

Stock Numba optimises and emits machine code for each function together with all that it calls, so a helper
five calls deep is processed five times. Here a helper stops at LLVM IR, and only the entry point that Python
calls is linked, optimised and emitted.
"""

import itertools
import os
import secrets
from typing import Any

import llvmlite.binding as llvm
from numba.core import bytecode, codegen, compiler


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        if "NRT_incref" in {function.name for function in self._final_module.functions}:
            # Reference counts hinder vectorising, so a first round inlines and prunes them.
            self._run_passes(level=1, vectorise=False)
        self._run_passes(level=3, vectorise=True)

    def _run_passes(self, level: int, vectorise: bool) -> None:
        options = llvm.create_pipeline_tuning_options(level)
        options.loop_vectorization = options.loop_unrolling = vectorise
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _Pipeline(compiler.Compiler):
    library_class: type

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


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
