"""numba's libraries of LLVM code, made to do no more work than their use needs.

numba emits machine code for every function, even for each `min` and `len` of its own. Most are only ever inlined.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target


class Library(JITCodeLibrary):
    """It is optimised once, as a whole. numba first optimises each function alone, to no gain."""

    parts: "type[Library] | None" = None  # the kind of library for what it calls, if that is not a `LazyLibrary`

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class EntryLibrary(Library):
    """Of a function that Python calls. numba would copy all its code into its wrapper, and optimise it twice."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and function.linkage in ("", "external"):
                function.attributes.discard("alwaysinline")
                function.attributes |= {"noinline", "optnone"} if "cpython" in function.name else {"noinline"}
        super().add_ir_module(module)


class LazyLibrary(Library):
    """Its machine code is emitted only if somebody asks for it."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self._environments: dict[str, Any] | None = {}  # that wait to be set; None once there is machine code

    def _finalize_final_module(self) -> None:
        if self._disable_inspection:  # it comes from a cache, with its machine code
            self._environments = None
            super()._finalize_final_module()
        else:
            self._finalize_dynamic_globals()
            self._finalized = True

    def _emit(self) -> None:
        self._ensure_finalized()
        if (waiting := self._environments) is not None:
            self._get_module_for_linking()  # a copy, since emitting changes the code
            self._environments = None
            super()._finalize_final_module()
            for name, environment in waiting.items():
                self._codegen.set_env(name, environment)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if self._environments is not None and all(function.name != name for function in self.get_defined_functions()):
            return 0
        self._emit()
        return super().get_pointer_to_function(name)

    def serialize_using_object_code(self) -> Any:
        self._emit()
        return super().serialize_using_object_code()

    @property
    def codegen(self) -> Any:
        return self._codegen if self._environments is None else _Postponing(self._codegen, self._environments)


class _Postponing:
    def __init__(self, codegen: Any, environments: dict[str, Any]) -> None:
        self._codegen, self.set_env = codegen, environments.__setitem__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)


class RawLibrary(LazyLibrary):
    """Left for its caller to optimise, unless it needs machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _emit(self) -> None:
        self._ensure_finalized()
        if self._environments is not None:
            self._get_module_for_linking()
            super()._optimize_final_module()
        super()._emit()


@contextmanager
def libraries_of(kind: type[Library]) -> Iterator[None]:
    """Make numba create this kind of library for all that it compiles on the way. Hold the compiler's lock."""
    codegen = cpu_target.target_context.codegen()
    before, codegen._library_class = codegen._library_class, kind
    try:
        yield
    finally:
        codegen._library_class = before
