"""`compiler/fast/` holds all that is private to numba, and without it numba's public ways serve."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import metaopt
from metaopt.compiler import fast
from metaopt.compiler.fast import reductions

PACKAGE = Path(metaopt.__file__).parent
FAST = PACKAGE / "compiler" / "fast"
PUBLIC_MODULES = {
    "numba",
    "numba.extending",
    "numba.core.cgutils",  # which numba's guide to extensions uses
    "numba.core.errors",
    "numba.core.event",
    "llvmlite",
    "llvmlite.binding",
}
PRIVATE_ATTRIBUTES = re.compile(r"\b(_nrt|_can_compile|_pyfunc|call_conv|fndesc|targetctx|typingctx|codegen)\b")


def imports(file):
    """The pairs of a module and a name that a file imports from numba or llvmlite."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found = [(alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found = [(node.module or "", alias.name) for alias in node.names]
        else:
            continue
        yield from ((module, name) for module, name in found if module.startswith(("numba", "llvmlite")))


def private_imports(file):
    return [
        (module, name)
        for module, name in imports(file)
        if name.startswith("_") or PUBLIC_MODULES.isdisjoint({module, f"{module}.{name}"})
    ]


def test_only_fast_uses_what_is_private():
    outside = [file for file in PACKAGE.rglob("*.py") if FAST not in file.parents]
    found = {file.name: private_imports(file) + PRIVATE_ATTRIBUTES.findall(file.read_text("utf-8")) for file in outside}
    assert {name: parts for name, parts in found.items() if parts} == {}


def test_the_probe_looks_for_all_that_fast_imports():
    used = {pair for file in FAST.glob("*.py") for pair in private_imports(file)}
    probed = {(module, name.split(".")[0]) for module, names in fast.PRIVATE_PARTS.items() for name in names.split()}
    assert used and not used - probed


@pytest.mark.parametrize(
    ("breakage", "reason"),
    [
        ("numba.__version__ = '0.99.0'", "numba 0.99.0"),
        ("del numba.core.codegen.CPUCodeLibrary._finalize_dynamic_globals", "_finalize_dynamic_globals"),
    ],
)
def test_a_new_or_changed_numba_gets_one_warning_and_none_of_fast(breakage, reason):
    if not fast.is_usable():
        pytest.skip("the probe fails here already")
    script = (
        f"import sys, numba\n{breakage}\nimport metaopt.compiler.backend, metaopt.compiler.fingerprint\n"
        "print([name for name in sys.modules if 'compiler.fast.' in name])"
    )
    done = subprocess.run([sys.executable, "-W", "always", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "[]\n"
    assert done.stderr.count("public interface") == 1 and reason in done.stderr


def test_a_compiled_run_by_the_public_ways_alone(tmp_path):
    (tmp_path / "model.py").write_text(
        "import metaopt, numpy as np\n"
        "def cost(x):\n"
        "    return np.sum((x - 1) ** 2) if x[0] > -1.99 else x[2]\n"
        "result = metaopt.minimize(cost, [(-1, 2)] * 2, 'random', max_evals=3000, seed=1, compile=True)\n"
        "print(result.fun < 0.01)\n"
        "try: metaopt.Problem(cost, [(-3, 2)] * 2, compile=True)([-3, 0])\n"
        "except IndexError: print('raised')\n"
    )
    environment = os.environ | {"METAOPT_FAST": "0"}
    done = subprocess.run([sys.executable, "model.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "True\nraised\n", done.stderr


LOOP = """define double @f(ptr %x, double %dt) {{
loop:
  %total = phi double [ 0.0, %entry ], [ %next, %loop ]
  %term = load double, ptr %x
  {}
  br label %loop
}}"""


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("%next = fadd double %total, %term", 1),
        ("%part = fadd double %total, %term\n  %next = fsub double %part, %term", 2),
        ("%next = fadd double %total, %dt", 0),
        ("%part = fmul double %total, %term\n  %next = fadd double %part, %term", 0),
        ("%next = fadd double %total, %term\n  %lost = fsub double %next, %total", 0),
        ("%next = fadd double %total, %term\n  store double %total, ptr %x", 0),
    ],
    ids=["sum", "two terms", "clock", "recurrence", "compensated", "read on the way"],
)
def test_only_the_steps_of_a_reduction_may_be_reordered(body, steps):
    assert reductions.marked(LOOP.format(body)).count("reassoc") == steps
