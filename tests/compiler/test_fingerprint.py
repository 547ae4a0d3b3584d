"""A fingerprint changes with all that code calls and reads, and with nothing else."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

import metaopt
from metaopt.compiler import fast
from metaopt.compiler.fingerprint import fingerprint, source_files
from metaopt.core.entry_points import ALGORITHMS, PROBLEMS, registered
from metaopt.plugins import registry

IMPORTS = "import functools, numba, numba.experimental, numba.extending, numpy as np, pandas as pd\n"
CALLS_G = "\ndef f(x): return g(x)"
EDITS = {
    "constant": "def f(x): return x + N",
    "default": "def f(x, a=N): return x + a",
    "keyword default": "def f(x, *, a=N): return x + a",
    "global array": "a = np.full(3000, 7.0); a[1500] = N\ndef f(x): return a @ x",
    "global table": "a = {'k': [pd.DataFrame({'b': [N]})]}\ndef f(x): return a",
    "closure": "f = (lambda a: lambda x: x + a)(N)",
    "partial": "f = functools.partial(max, N)",
    "cached callee": "@functools.cache\ndef g(x): return N" + CALLS_G,
    "numpy's vectorize": "g = np.vectorize(lambda x: N)" + CALLS_G,
    "comprehension": "a = N\ndef f(x): return [a for _ in x]",
    "instance": "class A:\n def __call__(self, x): return self.a\nf = A(); f.a = N",
    "bound method": "class A:\n def g(self, x): return self.h\n @property\n def h(self): return N\nf = A().g",
    "base class": "class A:\n a = N\nclass f(A): pass",
    "njit": "@numba.njit\ndef g(x): return N" + CALLS_G,
    "njit's options": "g = numba.njit(lambda x: x, fastmath=N == 1)" + CALLS_G,
    "vectorize": "@numba.vectorize\ndef g(x): return N" + CALLS_G,
    "guvectorize": "@numba.guvectorize('()->()')\ndef g(x, out): out[0] = N" + CALLS_G,
    "cfunc": "@numba.cfunc('f8(f8)')\ndef g(x): return N" + CALLS_G,
    "overload": "def g(x): pass\n@numba.extending.overload(g)\ndef _(x): return lambda x: N" + CALLS_G,
    "jitclass": "@numba.experimental.jitclass([])\nclass g:\n def __init__(s): pass\n def h(s): return N" + CALLS_G,
}


def defined(source):
    module = ModuleType("made")
    exec(compile(IMPORTS + source, "made.py", "exec"), vars(module))
    return module.f


@pytest.mark.parametrize("source", EDITS.values(), ids=EDITS)
def test_an_edit_shows_and_a_second_reading_does_not(source):
    if "overload" in source and not fast.is_usable():
        pytest.skip("numba has no public list of overloads")
    first, again, edited = (fingerprint(defined(source.replace("N", number))) for number in "112")
    assert first == again != edited


def test_comments_docstrings_and_unread_globals_do_not_count():
    plain = defined("def f(x):\n 'One.'\n return x")
    assert fingerprint(plain) == fingerprint(defined("a = 1\n\ndef f(x):\n 'Two.'\n return x  # why"))


@pytest.mark.parametrize("source", ["import far\ndef f(x): return far.A", "def f(x):\n import far\n return far.A"])
def test_a_module_in_another_folder_counts(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    found = set()
    for value in 1, 2:
        (tmp_path / "far.py").write_text(f"A = {value}")
        function = defined(source)
        found.add(fingerprint(function))
        assert source_files(function) == [tmp_path / "far.py"]
        sys.modules.pop("far", None)
    assert len(found) == 2


def of_all_plugins():
    groups = ALGORITHMS, PROBLEMS
    return {name: fingerprint(registry.load(group, name)) for group in groups for name in registered(group)}


def test_a_plugin_has_one_fingerprint_after_a_run_and_in_another_process():
    metaopt.minimize("sphere", max_evals=2000)
    metaopt.minimize("cocomo2", max_evals=50)
    script = f"import runpy; print(runpy.run_path({__file__!r})['of_all_plugins']())"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert eval(printed) == of_all_plugins()


def test_an_algorithm_covers_its_parameters_and_the_constants_of_its_kernels(monkeypatch):
    before = fingerprint(registry.algorithm("pso"))
    assert before != fingerprint(registry.algorithm("pso:pop=7"))
    monkeypatch.setattr("metaopt.core.random._REFILL", 256)
    assert before != fingerprint(registry.algorithm("pso"))
