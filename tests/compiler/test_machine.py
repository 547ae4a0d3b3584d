"""The disk cache, Ctrl-C and memory, in processes of their own."""

import os
import signal
import subprocess
import sys
import tracemalloc

import pytest

import metaopt
from metaopt.compiler import fast

needs_fast = pytest.mark.skipif(not fast.is_usable(), reason="numba's own cache words its failures in other ways")

CALLEE = "from metaopt.core.jit import kernel\nSCALE = {}\n@kernel\ndef scaled(x):\n    return {} * SCALE * x\n"
CALLER = "import callee\nfrom metaopt.core.jit import kernel\n@kernel\ndef value(x):\n    return callee.scaled(x)\n"
REPORT = (  # the value, and whether its code came from the cache
    "import caller, logging; from metaopt.compiler.caching import log\n"
    "said = []; log.setLevel('INFO'); log.addFilter(lambda record: said.append(record.getMessage()) or True)\n"
    "print(caller.value(1), int('compiling value' not in said))"
)


def run(script, folder, environment=None):
    command = [sys.executable, "-B", "-W", "ignore:metaopt is using only", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)


@pytest.fixture
def value_and_hits(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(2, 1))
    (tmp_path / "caller.py").write_text(CALLER)

    def report(**variables):
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
        done = run(REPORT, tmp_path, environment)
        return *map(int, done.stdout.split()), *done.stderr.splitlines()

    return report


def test_the_cache_is_mended_and_serves_until_a_callee_or_its_constant_changes(value_and_hits, tmp_path):
    assert value_and_hits() == (2, 0)
    if fast.is_usable():  # numba's own cache words its failures in other ways
        for entry in tmp_path.rglob("*.nbc"):
            entry.write_bytes(entry.read_bytes()[:-99])
        value, hits, warning = value_and_hits()
        assert (value, hits) == (2, 0) and "damaged" in warning
    assert value_and_hits() == (2, 1)
    (tmp_path / "callee.py").write_text(CALLEE.format(3, 1))
    assert value_and_hits() == (3, 0)
    (tmp_path / "callee.py").write_text(CALLEE.format(3, 5))
    assert value_and_hits() == (15, 0)


@needs_fast
def test_it_runs_with_nowhere_to_keep_a_cache(value_and_hits, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    value, hits, warning = value_and_hits(HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert (value, hits) == (2, 0) and "NUMBA_CACHE_DIR" in warning


def test_a_caller_of_a_callee_that_is_out_of_date_is_not_cached(value_and_hits, tmp_path):
    (tmp_path / "other.py").write_text(CALLER)
    run("import other, caller, callee; other.value(1); callee.SCALE = 3; caller.value(1)", tmp_path)
    (tmp_path / "callee.py").write_text(CALLEE.format(3, 1))
    assert value_and_hits() == (3, 0)


def test_closures_from_two_processes_keep_their_own_code(tmp_path):
    (tmp_path / "made.py").write_text(
        "from metaopt.core.jit import kernel\n"
        "def make(shift):\n"
        "    inner = kernel(lambda x: x + shift)\n"
        "    return kernel(lambda x: inner(x))\n"
    )
    script = "from made import make; made = [*map(make, {})]; print(*[each(0) for each in made * 2])"
    printed = [run(script.format(shifts), tmp_path).stdout for shifts in ([5], [3], [5, 3, 1])]
    assert printed[-1] == "5 3 1 5 3 1\n"


def test_numba_disable_jit_runs_the_users_code_in_python(tmp_path):
    script = (
        "import metaopt, numba, numpy\n"
        "from metaopt.core.jit import flat, kernel\n"
        "seen = []\n"
        "square = kernel(lambda x: seen.append(x) or flat(x) @ x)\n"
        "result = metaopt.minimize(numba.njit(lambda x: square(x)), [(-1, 2)] * 2, 'de', max_evals=2000, seed=1)\n"
        "print(result.fun < 1e-4, len(seen), metaopt.minimize('sphere', algo='pso', max_evals=99).nfev)"
    )
    assert run(script, tmp_path, os.environ | {"NUMBA_DISABLE_JIT": "1"}).stdout == "True 2000 99\n"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_compiled_run_and_keeps_the_best():
    script = (
        "import metaopt, signal, threading\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "metaopt.minimize('rastrigin', algo='pso', max_evals=999)\n"
        "threading.Timer(0.5, print, ['running'], {'flush': True}).start()\n"
        "try: metaopt.minimize('rastrigin', algo='pso', max_evals=10**14)\n"
        "except KeyboardInterrupt as stop: print(stop.result.success, stop.result.message)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[0] == "True interrupted\n"
        finally:
            process.kill()


def test_memory_stays_flat_over_a_thousand_generations():
    def peak(generations):
        tracemalloc.start()
        result = metaopt.minimize("sphere:dim=500", algo="pso:pop=200", max_evals=200 * generations)
        assert len(result.history) < 1000
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)
    assert peak(1000) < 1.1 * peak(30)


PLUGIN = """
from metaopt.core.jit import jit

@jit
def total(x):
    print(x[:1])
    result = 0.0
    for k in range(len(x)):
        result += x[k] / 7
    return result

@jit
def head(x): return total(x[:37])

@jit
def whole(x): return total(x)
"""


def test_code_rounds_and_prints_alike_when_compiled_and_when_loaded(tmp_path):
    """The second process loads `whole`, and compiles `head` around the callee that it loads."""
    (tmp_path / "plugin.py").write_text(PLUGIN)
    script = "import numpy, plugin; x = numpy.cos(numpy.arange(999)); print(plugin.whole(x)); "
    first = run(script, tmp_path).stdout.split()
    second = run(script + "plugin.head(x)", tmp_path).stdout.split()
    assert first[0] == "[1.]" and second == [*first, "[1.]"]
