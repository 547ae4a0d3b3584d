"""The disk cache, Ctrl-C and memory, in processes of their own."""

import os
import signal
import subprocess
import sys
import tracemalloc

import pytest

import metaopt

CALLEE = "from metaopt.core.jit import kernel\nSCALE = {}\n@kernel\ndef scaled(x):\n    return {} * SCALE * x\n"
CALLER = "import callee\nfrom metaopt.core.jit import kernel\n@kernel\ndef value(x):\n    return callee.scaled(x)\n"
REPORT = "import caller; print(caller.value(1), len(caller.value.stats.cache_hits))"


@pytest.fixture
def value_and_hits(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(2, 1))
    (tmp_path / "caller.py").write_text(CALLER)

    def report(**variables):
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
        output = subprocess.check_output([sys.executable, "-B", "-c", REPORT], cwd=tmp_path, env=environment)
        return tuple(map(int, output.split()))

    return report


def test_the_cache_serves_until_a_callee_or_its_constant_changes(value_and_hits, tmp_path):
    assert [value_and_hits(), value_and_hits()] == [(2, 0), (2, 1)]
    (tmp_path / "callee.py").write_text(CALLEE.format(3, 1))
    assert value_and_hits() == (3, 0)
    (tmp_path / "callee.py").write_text(CALLEE.format(3, 5))
    assert value_and_hits() == (15, 0)


def test_a_damaged_cache_is_mended(value_and_hits, tmp_path):
    value_and_hits()
    for entry in tmp_path.rglob("*.nbc"):
        entry.write_bytes(entry.read_bytes()[:-99])
    assert [value_and_hits(), value_and_hits()] == [(2, 0), (2, 1)]


def test_it_runs_with_nowhere_to_keep_a_cache(value_and_hits, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    assert value_and_hits(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (2, 0)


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


def test_memory_stays_flat_over_thousands_of_generations():
    def peak(generations):
        tracemalloc.start()
        result = metaopt.minimize("sphere:dim=500", algo="pso:pop=200", max_evals=200 * generations)
        assert len(result.history) < 3000
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)
    assert peak(3000) < 1.1 * peak(30)


def test_the_run_that_compiles_equals_the_next(tmp_path):
    script = "import metaopt; print(metaopt.minimize('rosenbrock:dim=40', algo='aco', max_evals=3000, seed=1).fun)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2))
    assert first == second
