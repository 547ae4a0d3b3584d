"""All that needs a private part of numba or of LLVM, and the probe that says whether it can be used.

Import the modules of this package only if `is_usable()`. Otherwise `public.py` takes their place.
"""

import functools
import multiprocessing
import os
import pkgutil
import re
import warnings

import numba

OLDEST, NEWEST = (0, 66), (0, 68)  # the releases of numba with which this package has been tested

# What this package imports or overrides, by module.
PRIVATE_PARTS = {
    "llvmlite.binding": "create_pass_builder create_pipeline_tuning_options parse_bitcode set_option",
    "numba._dispatcher": "compute_fingerprint",
    "numba.core.bytecode": "FunctionIdentity._unique_ids",
    "numba.core.caching": "CompileResultCacheImpl.locator NullCache.load_overload NullCache.save_overload",
    "numba.core.ccallback": "CFunc",
    "numba.core.codegen": (
        "JITCodeLibrary._ensure_finalized JITCodeLibrary._finalize_dynamic_globals "
        "JITCodeLibrary._finalize_final_module JITCodeLibrary._get_module_for_linking "
        "JITCodeLibrary._optimize_final_module JITCodeLibrary._optimize_functions get_host_cpu_features"
    ),
    "numba.core.compiler": (
        "Compiler.compile_extra CompileResult._find_referenced_environments CompileResult._rebuild "
        "CompileResult._reduce"
    ),
    "numba.core.compiler_lock": "global_compiler_lock",
    "numba.core.dispatcher": "Dispatcher",
    "numba.core.extending": "_Intrinsic",
    "numba.core.registry": (
        "CPUDispatcher._numba_type_ CPUDispatcher.add_overload CPUDispatcher.get_call_template cpu_target "
        "CPUDispatcher._memo CPUDispatcher._reduce_states CPUDispatcher._set_uuid"
    ),
    "numba.core.serialize": "dumps",
    "numba.core.typing.templates": "Signature builtin_registry",
    "numba.experimental.jitclass.base": "JitClassType",
    "numba.np.ufunc.dufunc": "DUFunc",
    "numba.np.ufunc.gufunc": "GUFunc",
}
_OUR_DIALECT = "declare double @function(ptr) memory(none)"  # of the LLVM code that we write and rewrite


@functools.cache
def is_usable() -> bool:
    """Whether this numba has the private parts that we use. If not, the program's main process warns, once."""
    try:
        _probe()
    except Exception as reason:
        if multiprocessing.current_process().name == "MainProcess":
            warnings.warn(
                f"metaopt is using only numba's public interface, which is slower: {reason}. "
                f"It is fastest with numba {NEWEST[0]}.{NEWEST[1]}.",
                RuntimeWarning,
                stacklevel=2,
            )
        return False
    return True


def _probe() -> None:
    """Raise the reason why this package cannot be used, if there is one. It compiles nothing, so it costs no time."""
    if os.environ.get("METAOPT_FAST") == "0":
        raise RuntimeError("METAOPT_FAST is 0")
    release = tuple(int(number) for number in re.findall(r"\d+", numba.__version__)[:2])
    if not OLDEST <= release <= NEWEST:
        raise RuntimeError(f"its shortcuts were not made for numba {numba.__version__}")
    for module, names in PRIVATE_PARTS.items():
        for name in names.split():
            pkgutil.resolve_name(f"{module}:{name}")
    pkgutil.resolve_name("llvmlite.binding:parse_assembly")(_OUR_DIALECT)
