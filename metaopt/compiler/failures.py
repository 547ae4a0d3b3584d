"""What numba cannot compile, as one line: where it is in the user's code, and what to write instead."""

import linecache
import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numba
from numba import config
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from metaopt.compiler.fingerprint import is_installed
from metaopt.errors import InputError, was_interrupted
from metaopt.package import is_ours

_OUR_FOLDER = str(Path(__file__).parents[1]) + os.sep
_NUMBAS_FOLDER = Path(numba.__file__).parent
_PLACE = re.compile(r'File "(.+?)", line (\d+)|(?:Raised from|at) (\S.*?) \((\d+)(?::\d+)?\)')
_NOISE = re.compile(r"\x1b\[[0-9;]*m|Failed in nopython mode.*\n")

STATE_IS_FIXED = (
    "a NamedTuple's fields cannot be replaced: write into an array with `state.NAME[:] = ...`, "
    "and keep a number that changes in `metaopt.core.algorithm.scalars`"
)

GLOBALS_ARE_FIXED = (
    "globals are read-only in compiled code, under any name: make the array inside the function, or pass it in `args`"
)
STARTS_AS_ZERO = "a name keeps one type in compiled code: start a total as np.zeros(n), and a list of floats with 0.0"
OUR_ADVICE = "advice: "  # marks a message of our own inside numba's

# The first of numba's messages that is found decides.
_ADVICE = {
    OUR_ADVICE + r"(.+)": r"\1",
    r"NRT required|Only accept returning of array": (
        "a kernel cannot make an array: decorate the function with `jit`, or write into an array of the state"
    ),
    r"Unknown attribute '(\w+)' of type Rng": (
        r"compiled code has no rng.\1: use uniform, normal, below, uniforms or normals from metaopt.core.random"
    ),
    r"Untyped global name 'self'|name 'self' is not defined": (
        "ask and tell have no `self`: put the parameter in the state in `start`, and read it from there"
    ),
    r"No definition for lowering Frozen.*\.(\w+) = ": (
        r"an object is a constant in compiled code, so its \1 cannot be set: use a local variable"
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
    r"STORE_GLOBAL|setitem\(readonly|Cannot modify readonly": GLOBALS_ARE_FIXED,
    r"'(?:append|extend)' of type (?:Uni|Tuple|readonly)": GLOBALS_ARE_FIXED,
    r"Invalid use of Frozen_?(\w+)": r"\1 cannot be called in compiled code: make objects before the function",
    r"Unknown attribute '(\w+)' of type Frozen_?(\w+)": r"\2.\1 cannot be compiled: write it with NumPy or math",
    r"Unknown attribute '(\w+)' of type ([\w ]+)": r"in compiled code \2 has no .\1",
    r"IMPORT_NAME": "move the import out of the function",
    r"(?:>>> i(?:add|sub)\(|Cannot unify )(?:Literal\[int\]\(0\)|int64|float64)(?:,| and) array": STARTS_AS_ZERO,
    r"Cannot unify (.+?) and (.+?) for '(\w+)": r"\3 is both \1 and \2: give each its own name",
    r"Can't unify return type from the following types: (.+)": r"it returns both \1: return one type on every path",
    r">>> (?:static_)?getitem\(Fields.*Literal\[str\]\((.*)\)\)": r"there is no key '\1'",
    r">>> (.+)": r"numba has no \1: write it with other functions, or as a loop",
    r"(?s)\s*([^\n]+)": r"\1",
}


@contextmanager
def explained(function: object) -> Iterator[None]:
    """Turn a failure to compile a user's function into an `InputError`.

    NUMBA_FULL_TRACEBACKS=1 keeps numba's own account with it.
    """
    try:
        yield
    except Exception as error:
        is_numbas = (
            isinstance(error, NumbaError | UnsupportedBytecodeError) or _NUMBAS_FOLDER in _raised_in(error).parents
        )
        if not is_numbas or was_interrupted(error) or is_ours(getattr(function, "__module__", None)):
            raise
        raise InputError(_explain(error, function)) from (error if config.FULL_TRACEBACKS else None)


def _raised_in(error: Exception) -> Path:
    return Path(traceback.extract_tb(error.__traceback__)[-1].filename)


def _name(function: object) -> str:
    return getattr(function, "__qualname__", "the function")


def _explain(error: Exception, function: object) -> str:
    text = _NOISE.sub("", str(error)).strip() or f"numba failed with an {type(error).__name__}"
    if isinstance(error, AttributeError) and _raised_in(error).name == "npydecl.py":  # at `y += 1`, if y is read-only
        text = OUR_ADVICE + GLOBALS_ARE_FIXED
    found, advice = next((found, advice) for key, advice in _ADVICE.items() if (found := re.search(key, text)))
    place = _place(text) or f" {_name(function)}"
    return f"cannot compile{place}: {found.expand(advice)[:300]}"


def _place(text: str) -> str:
    """Return the first line of the user's own code that a message names. numba names the innermost first."""
    for found in _PLACE.finditer(text):
        file = found[1] or found[3]
        number = int(found[2] or found[4])
        if file != "<adapter>" and not is_installed(path := os.path.abspath(file)) and not path.startswith(_OUR_FOLDER):
            line = linecache.getline(file, number).strip()
            return f" {Path(file).name}, line {number}" + (f", `{line[:100]}`" if line else "")
    return ""
