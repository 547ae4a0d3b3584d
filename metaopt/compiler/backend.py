"""The way in which this process compiles: through numba's private parts if they are usable, or its public ones."""

from metaopt.compiler import fast
from metaopt.compiler.stopwatch import watch_numba

if fast.is_usable():
    from metaopt.compiler.fast.dispatchers import (
        Dispatcher,
        address_of,
        call_address,
        callee,
        type_key,
        type_of_intrinsic,
    )
    from metaopt.compiler.fast.vectorising import Vectorised
else:
    from metaopt.compiler.public import (  # type: ignore[assignment]
        Dispatcher,
        address_of,
        call_address,
        callee,
        type_key,
        type_of_intrinsic,
    )

    Vectorised = Dispatcher  # type: ignore[misc]

watch_numba()

__all__ = ["Dispatcher", "Vectorised", "address_of", "call_address", "callee", "type_key", "type_of_intrinsic"]
