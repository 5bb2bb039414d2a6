"""Compile helper functions only as far as LLVM's intermediate form.

Numba optimises every function together with all that it calls, and makes machine code of it, so a
helper ten calls deep is compiled ten times. Here only the function that Python calls is.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import codegen, compiler, compiler_machinery, registry, typed_passes, types
from numba.core.typing import templates
from numba.extending import lower_builtin

_numba: Any = compiler
_templates: Any = templates
_machinery: Any = compiler_machinery
_target: Any = registry.cpu_target


class _Unfinished(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Inference(typed_passes.NopythonTypeInference):
    """Lets a function return a view. Without its runtime, Numba fears that the memory is freed."""

    _name = "inference_with_views"

    def run_pass(self, state: Any) -> Any:
        context, state.targetctx = state.targetctx, state.targetctx.subtarget(enable_nrt=True)
        changed = super().run_pass(state)  # type: ignore[no-untyped-call]
        state.targetctx = context
        return changed


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = _numba.DefaultPassBuilder.define_nopython_pipeline(self.state)
        usual = typed_passes.NopythonTypeInference
        manager.passes = [(_Inference if p is usual else p, text) for p, text in manager.passes]
        manager.finalize()
        return [manager]


@cache
def _compile(function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool) -> Any:
    flags = _numba.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
    context = _target.target_context
    library = _Unfinished(context.codegen(), function.__name__)  # type: ignore[no-untyped-call]
    return _numba.compile_extra(
        _target.typing_context, context, function, arguments, None, flags, {}, library, _Pipeline
    )


def link(function: Callable[..., Any], *, inline: bool) -> None:
    """Let compiled code call a function, with positional arguments."""

    class Typing(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, _keywords: Any) -> Any:
            return _compile(function, tuple(map(types.unliteral, arguments)), inline).signature

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = _compile(function, signature.args, inline)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    _templates.infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(generate)  # type: ignore[no-untyped-call]
