"""The framework's own kernels. Each has two forms, plain Python and machine code, and makes them on first use.

Nothing here imports numba until machine code is wanted, since that alone takes longer than a short run.
"""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from types import FunctionType
from typing import Any, TypeVar, cast

from metaopt.compiler import tiers
from metaopt.compiler.forms import TwoForms, translated

Function = TypeVar("Function", bound=Callable[..., Any])


class Operation(TwoForms):
    """An intrinsic, which is written in LLVM's code, with the Python that gives the same bits."""

    def __init__(self, plain: Callable[..., Any], home: str) -> None:
        super().__init__(plain)
        self.plain = self.on_arrays = plain
        self._home = home

    @cached_property
    def compiled(self) -> Any:
        return getattr(import_module(f"metaopt.compiler.{self._home}"), self.__qualname__)

    @property
    def _numba_type_(self) -> Any:
        from metaopt.compiler.backend import type_of_intrinsic

        return type_of_intrinsic(self.compiled)


def operation(home: str) -> Callable[[Function], Function]:
    """A decorator for the Python form of the intrinsic that has the same name in the module `home` of this package."""

    def decorate(plain: Function) -> Function:
        return cast(Function, Operation(plain, home))

    return decorate


class Kernel(TwoForms):
    """A function whose two forms come from one source. `tiers` chooses the form that a call from Python gets."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(function)
        self.py_func = function  # numba reads these two to inline a `view`
        self.targetoptions = options

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return tiers.latest.call(self, args, keywords)

    @cached_property
    def plain(self) -> Callable[..., Any]:  # type: ignore[override]
        return translated(self.py_func, on_arrays=False)

    @cached_property
    def on_arrays(self) -> Callable[..., Any]:  # type: ignore[override]
        return translated(self.py_func, on_arrays=True)

    @cached_property
    def compiled(self) -> Any:
        from metaopt.compiler.backend import Dispatcher
        from metaopt.compiler.caching import Source

        return Dispatcher(self.py_func, self.targetoptions, Source(self.py_func))

    @property
    def _numba_type_(self) -> Any:
        import numba

        return numba.typeof(self.compiled)
