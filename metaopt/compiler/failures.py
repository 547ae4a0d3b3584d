"""What numba cannot compile, as one line: where it is in the user's code, and what to write instead."""

import linecache
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba import config
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from metaopt.compiler.fingerprint import is_installed
from metaopt.errors import InputError
from metaopt.package import is_ours

_OUR_FOLDER = str(Path(__file__).parents[1]) + os.sep
_PLACE = re.compile(r'File "(.+?)", line (\d+)|(?:Raised from|at) (\S.*?) \((\d+)(?::\d+)?\)')
_NOISE = re.compile(r"\x1b\[[0-9;]*m|Failed in nopython mode.*\n")

STATE_IS_FIXED = (
    "a NamedTuple's fields cannot be replaced: write into an array with `state.NAME[:] = ...`, "
    "and keep a number that changes in `metaopt.core.algorithm.scalars`"
)

# The first of numba's messages that is found decides.
_ADVICE = {
    r"NRT required|Only accept returning of array": (
        "a kernel cannot make an array: decorate the function with `jit`, or write into an array of the state"
    ),
    r"Unknown attribute '(\w+)' of type Rng": (
        r"compiled code has no rng.\1: use uniform, normal, below, uniforms or normals from metaopt.core.random"
    ),
    r"Untyped global name 'self'|name 'self' is not defined": (
        "ask and tell have no `self`: put the parameter in the state in `start`, and read it from there"
    ),
    r"No definition for lowering \w+\(.*\)\.(\w+) = ": STATE_IS_FIXED.replace("NAME", r"\1"),
    r"name '(\w+)' is not defined": r"the name \1 is not defined",
    r"yield in a closure|Generator|generator\(": "put the generator in square brackets, or write a loop",
    r"global name '(\w+)':.*numpy\.random": r"\1 is a generator, which cannot be shared: draw from np.random itself",
    r"global name '(\w+)':.*<class '(?:function|numpy.ufunc|builtin_\w+)'>": (
        r"numba does not know the function \1: write it with NumPy or math, and in a plugin decorate it with `jit`"
    ),
    r"global name '(\w+)':.*<class '(.+?)'>": r"\1 is a \2: take the numbers and arrays out of it before the function",
    r"Unknown attribute '(\w+)' of type Module\(<module '(.+?)'": r"numba has no \2.\1: write it with NumPy or math",
    r"unsupported NumPy function '(.+?)'": r"numba has no \1: write it with other functions, or as a loop",
    r"STORE_GLOBAL|setitem\(readonly|Cannot modify readonly|'(?:append|extend)' of type (?:Uni|Tuple|readonly)": (
        "globals are read-only in compiled code: make the array inside the function, or pass it in `args`"
    ),
    r"Unknown attribute '(\w+)' of type ([\w ]+)": r"in compiled code \2 has no .\1",
    r"IMPORT_NAME": "move the import out of the function",
    r"Cannot unify (.+?) and (.+?) for '(\w+)": r"\3 is both \1 and \2: give each its own name",
    r"Can't unify return type from the following types: (.+)": r"it returns both \1: return one type on every path",
    r">>> (?:static_)?getitem\(Fields.*Literal\[str\]\((.*)\)\)": r"there is no key '\1'",
    r">>> (.+)": r"numba has no \1: write it with other functions, or as a loop",
    r"(?s)\s*([^\n]+)": r"\1",
}


@contextmanager
def explained(function: Any) -> Iterator[None]:
    """Turn a failure to compile a user's function into an `InputError`.

    NUMBA_FULL_TRACEBACKS=1 keeps numba's own account with it.
    """
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError, NotImplementedError) as error:
        if is_ours(getattr(function, "__module__", None)):
            raise
        raise InputError(_explain(error, function)) from (error if config.FULL_TRACEBACKS else None)


def _explain(error: Exception, function: Any) -> str:
    text = _NOISE.sub("", str(error))
    found, advice = next((found, advice) for key, advice in _ADVICE.items() if (found := re.search(key, text)))
    place = _place(text) or f" {getattr(function, '__qualname__', 'the function')}"
    return f"cannot compile{place}: {found.expand(advice)[:300]}"


def _place(text: str) -> str:
    """numba names the innermost line first."""
    for found in _PLACE.finditer(text):
        file, number = found[1] or found[3], int(found[2] or found[4])
        if file != "<adapter>" and not is_installed(path := os.path.abspath(file)) and not path.startswith(_OUR_FOLDER):
            line = linecache.getline(file, number).strip()
            return f" {Path(file).name}, line {number}" + (f", `{line[:100]}`" if line else "")
    return ""
