"""Reading a counter that another thread writes."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload


def read_counter(counter: Any) -> int:
    """`counter[0]`, read anew each time. The compiler would otherwise move the read out of a loop."""
    return counter[0]


@overload(read_counter, jit_options={"_nrt": False, "forceinline": True})
def _compiled_read(counter):  # type: ignore[no-untyped-def]
    return lambda counter: _load_atomic(counter)


@intrinsic
def _load_atomic(typing: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(context.make_array(counter)(context, builder, args[0]).data, "monotonic", 8)

    return types.int64(counter), generate
