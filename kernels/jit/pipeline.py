"""A shorter way through numba's compiler, which cuts the wait at a first run to under half.

numba optimises each helper and makes machine code of it, and then does both again in each of its callers. A
helper's own code is never run, so here it stays as plain LLVM until a kernel links it in, once. Each call is
typed only once, and the passes for features that no kernel uses are left out. All this leans on private parts
of numba, whose version is therefore capped.
"""

import contextlib
import functools
import gc
import logging
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba.core import compiler, postproc, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """It is optimised once. numba's earlier rounds serve to drop reference counts, and a step has none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def add_ir_module(self, module: Any) -> None:
        """Loops over a scan are short. Unrolled for any length, they would only be more code."""
        # A loop's options must name themselves first, and go on each jump back.
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = loop, module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        for function in module.functions:
            earlier = set()
            for block in function.blocks:
                earlier.add(block)
                if not earlier.isdisjoint(
                    each for each in block.terminator.operands if isinstance(each, ir.Block)
                ):
                    block.terminator.set_metadata("llvm.loop", loop)
        super().add_ir_module(module)


class _StepLibrary(_Library):
    _linking_libraries: list[Any]

    def finalize(self) -> None:
        """Link in each helper that it reaches."""
        self._own = {each.name for each in self._final_module.functions if not each.is_declaration}
        reached = dict.fromkeys(self._linking_libraries)
        waiting = list(reached)
        while waiting:
            library = waiting.pop()
            callees = library._linking_libraries if isinstance(library, _HelperLibrary) else ()
            waiting += [callee for callee in callees if callee not in reached]
            reached |= dict.fromkeys(callees)
        self._linking_libraries = list(reached)
        super().finalize()

    def _optimize_final_module(self) -> None:
        # A private function can lose the arguments that it does not use, which is most parts of an array.
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._own:
                function.linkage = binding.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Once it is finished, numba would store an address in its machine code, and there is none."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


_signatures: dict[Any, Any] = {}
_type_call, _trace_lives = types.BaseFunction.get_call_type, postproc.PostProcessor.run


def _type_call_once(function: Any, typing: Any, given: Any, named: Any) -> Any:
    """numba would try every form of `+` afresh for each `+`, in each round of inference and in lowering."""
    if named:
        return _type_call(function, typing, given, named)
    key = function, *given
    if key not in _signatures:
        _signatures[key] = _type_call(function, typing, given, named)
    return _signatures[key]


def _trace_lives_if_needed(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """numba would work out where each variable lives four times over. Ours need that only to free memory."""
    if emit_dels or not processor.func_ir.func_id.modname.startswith("coilscan."):
        _trace_lives(processor, emit_dels, extend_lifetimes)


@contextlib.contextmanager
def _replaced(owner: type, name: str, method: Any) -> Iterator[None]:
    """numba's lock keeps other threads out of its compiler meanwhile."""
    before = getattr(owner, name)
    setattr(owner, name, method)
    try:
        yield
    finally:
        setattr(owner, name, before)


@functools.cache
def _size_of(kind: Any) -> Any:
    """numba would have LLVM parse a module for each variable, to learn this."""
    return cpu_target.target_context.get_abi_sizeof(kind)


def _resume_collecting() -> None:
    if not gc.get_freeze_count():  # make the new objects old, or all would be looked through at once
        gc.freeze()
        gc.unfreeze()
    gc.enable()


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
        if watched and not self.state.flags.no_cpython_wrapper:
            logging.getLogger(__name__).warning("compiling %s, once for this machine", function.__name__)
        with contextlib.ExitStack() as stack:
            if gc.isenabled():
                gc.disable()  # the compiler makes millions of objects, and keeps most
                stack.callback(_resume_collecting)
            stack.enter_context(_replaced(types.BaseFunction, "get_call_type", _type_call_once))
            stack.enter_context(_replaced(postproc.PostProcessor, "run", _trace_lives_if_needed))
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.targetctx.get_abi_sizeof = _size_of  # it is a copy, made for this function
        library = _HelperLibrary if state.flags.no_cpython_wrapper else _StepLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        # Legalising marks where each variable dies, which matters only if references are counted.
        unused = _UNUSED_PASSES if state.flags.nrt else (*_UNUSED_PASSES, typed_passes.IRLegalization)
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.passes = [each for each in passes.passes if each[0] not in unused]
        passes.finalize()
        return [passes]
