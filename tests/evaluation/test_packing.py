"""Workers get the function as it is now, with the state of the user's own modules."""

import importlib
import multiprocessing
import sys
import textwrap
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from types import ModuleType

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt.evaluation.pools import open_pool, packing
from metaopt.evaluation.pools.packing import NotPortable

BOX = [(-5, 5)] * 2
SIM = "TARGET = 0.0\ndef cost(x): return float(((x - TARGET) ** 2).sum())"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes modules, imports the first, and forgets them all afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    packages = set()

    def modules(files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(f"{name}.py").write_text(textwrap.dedent(text))
            packages.add(name.partition("/")[0])
        importlib.invalidate_caches()
        return importlib.import_module(next(iter(files)).replace("/", "."))

    yield modules
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]


def on_a_worker(function, workers=1):
    with closing(open_pool(function, workers)) as pool:
        return pool.submit().result()


# Each has modules, and a change after which the first one's `f` returns 3.
CHANGES = {
    "a second module": ({"sim": "import cfg\ndef f(): return cfg.T", "cfg": "T = 0"}, "cfg.T = 3"),
    "a dict of another": ({"sim": "from cfg import D\ndef f(): return D[0]", "cfg": "D = {0: 0}"}, "D[0] = 3"),
    "an import inside": ({"sim": "def f():\n import cfg\n return cfg.T", "cfg": "T = 0"}, "import cfg as c; c.T = 3"),
    "an import by name": (
        {"sim": "import importlib\ndef f(): return importlib.import_module('cfg').T", "cfg": "T = 0"},
        "import cfg; cfg.T = 3; del cfg",
    ),
    "a package": (
        {"pkg/sim": "def f():\n from .late import g\n return g()", "pkg/__init__": "", "pkg/cfg": "T = 0"}
        | {"pkg/late": "from . import cfg\ndef g(): return cfg.T"},
        "import pkg.cfg; pkg.cfg.T = 3; del pkg",
    ),
    "a folder": ({"pkg/sim": "from . import cfg\ndef f(): return cfg.T", "pkg/cfg": "T = 0"}, "cfg.T = 3"),
    "a write in the call": (
        {"sim": "import cfg\ndef f():\n cfg.T = 3\n return cfg.get()", "cfg": "T = 0\ndef get(): return T"},
        "",
    ),
    "a computed name": ({"sim": "T = 0\ndef f(): return globals()['t'.upper()]"}, "T = 3"),
    "a default": ({"sim": "def f(d=[0]): return d[0]"}, "f.__defaults__[0][0] = 3"),
    "a closure": (
        {
            "sim": """
                def counter():
                    count = 0
                    def add(): nonlocal count; count += 1
                    return add, lambda: count
                s, get = counter()
                def f(): return s() or get()
            """
        },
        "s(); s()",
    ),
    "a new function": ({"sim": "def g(): return 0\ndef f(): return g()"}, "g = lambda: 3"),
    "a class": (
        {
            "sim": """
                import abc, dataclasses, enum, functools, typing
                class Base(abc.ABC):
                    T = 0
                    def get(self): return self.T
                class Pair(typing.NamedTuple):
                    a: int = 1
                class Kind(enum.Enum):
                    ONE = 1
                @dataclasses.dataclass(frozen=True)
                class Model(Base):
                    items: list = dataclasses.field(default_factory=list)
                    @functools.cached_property
                    def value(self): return super().get() * self.one() * Kind.ONE.value
                    @staticmethod
                    def one(): return Pair().a
                def f(): return Model().value
            """
        },
        "Base.T = 3",
    ),
    "decorators": (
        {
            "sim": """
                import contextlib, functools
                T = 0
                @functools.singledispatch
                def get(x): return 0
                @get.register
                def _(x: int): return T
                @contextlib.contextmanager
                def given(): yield get(1)
                @functools.cache
                def f():
                    with given() as t: return t
            """
        },
        "T = 3",
    ),
    "numba": (
        {
            "sim": """
                import numba
                from numba.extending import register_jitable
                T = 0
                @register_jitable
                def get(): return T
                @numba.njit
                def f(): return get()
            """
        },
        "T = 3",
    ),
    "handles": (
        {
            "sim": """
                import ctypes, threading
                LOCK, LOG, LIBC = threading.Lock(), open("log", "a"), ctypes.CDLL(None)
                class Model:
                    def __init__(self): self.lock, self.t = threading.RLock(), 0
                MODEL = Model()
                def f():
                    with LOCK, MODEL.lock, LOG:
                        print("called", file=LOG)
                        return LIBC.abs(MODEL.t)
            """
        },
        "MODEL.t = -3",
    ),
    "what the import does": (
        {"sim": "import decimal\ndecimal.DefaultContext.Emax = 3\ndef f(): return decimal.Context().Emax"},
        "decimal.DefaultContext.Emax = 999999",
    ),
    "an edited file": ({"sim": "def f(): return 3"}, "open(__file__, 'w').write('def f(): return 0')"),
    "a deleted file": ({"sim": "class C: T = 3\ndef f(): return C.T"}, "import os; os.remove(__file__)"),
    "an unused connection": ({"sim": "import sqlite3\nDB = sqlite3.connect('')\ndef f(): return T"}, "T = 3"),
}


@pytest.mark.skipif(sys.platform == "win32", reason="loads the C library")
@pytest.mark.parametrize(("files", "change"), CHANGES.values(), ids=CHANGES)
def test_a_worker_gives_what_the_function_gives_here(write, files, change):
    sim = write(files)
    exec(change, vars(sim))
    assert on_a_worker(sim.f) == 3


@pytest.mark.parametrize("options", [{"workers": 2}, {"timeout": 60}, {"on_error": "skip"}])
def test_minimize_finds_the_optimum_of_the_changed_module(write, options):
    sim = write({"sim": SIM})
    sim.TARGET = 3.0
    result = metaopt.minimize(sim.cost, BOX, "de", max_evals=40, seed=1, **options)
    assert result.fun == sim.cost(result.x)


def test_bench_gives_the_same_rows_on_workers_for_objects_and_for_files(write):
    sim = write({"sim": SIM, "drawn": "import os, sim\nSHIFT = os.getpid()\ndef cost(x): return sim.cost(x) + SHIFT"})
    sim.TARGET = 3.0
    problems = [metaopt.Problem(sim.cost, BOX), "drawn.py:cost:bounds=-5:5,dim=2"]
    one, two = (metaopt.bench("pso", problems, runs=2, max_evals=50, workers=n, progress=False) for n in (1, 2))
    assert list(one["best_value"]) == list(two["best_value"])


def test_files_of_one_name_each_keep_their_own_neighbours(write):
    model = "import helper\ndef cost(x): return helper.get()"
    write({"sim": "", "model": "", "helper": ""})
    for value in 1, 2:
        Path(f"v{value}").mkdir()
        Path(f"v{value}/model.py").write_text(model)
        Path(f"v{value}/helper.py").write_text(f"T = {value}\ndef get(): return T")
    specs = [f"v{value}/model.py:cost:bounds=0:1,dim=2" for value in (1, 2)]
    assert list(metaopt.bench("pso", specs, runs=1, max_evals=5, workers=2, progress=False)["best_value"]) == [1, 2]


def test_an_executor_gets_each_state_and_keeps_its_own_modules(write):
    sim = write({"sim": "T = 0\ndef f(): return T"})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        for sim.T in 1, 2:
            assert executor.submit(sim.f).result() == 0
            assert on_a_worker(sim.f, executor) == sim.T


def test_the_registry_of_cloudpickle_is_left_as_it_was(write):
    sim = write({"sim": "import cfg\ndef f(): return cfg.T", "cfg": "T = 3"})
    cloudpickle.register_pickle_by_value(sim.cfg)
    before = cloudpickle.list_registry_pickle_by_value()
    try:
        assert on_a_worker(sim.f) == 3 and cloudpickle.list_registry_pickle_by_value() == before
    finally:
        cloudpickle.unregister_pickle_by_value(sim.cfg)


def test_a_module_without_a_file_travels(monkeypatch):
    monkeypatch.setitem(sys.modules, "made_up", module := ModuleType("made_up"))
    exec("T = 3\ndef f(): return T", vars(module))
    assert on_a_worker(module.f) == 3


def test_an_error_comes_back_with_its_class_and_its_file(write):
    sim = write({"sim": "class Diverged(Exception): pass\ndef f(): raise Diverged"})
    with pytest.raises(sim.Diverged) as raised:
        on_a_worker(sim.f)
    assert Path(raised.traceback[-1].path).name == "sim.py"


@pytest.mark.parametrize("change", ["HELD = sqlite3.connect('')", "HELD = open('other', 'w')"])
def test_what_cannot_travel_is_refused_by_name_even_if_the_function_catches_everything(write, change):
    source = "import sqlite3\nHELD = open('log', 'w')\ndef cost(x):\n try: HELD.close()\n finally: return 0.0"
    sim = write({"sim": source})
    exec(change, vars(sim))
    with pytest.raises(NotPortable, match=r"uses sim\.HELD"):
        metaopt.minimize(sim.cost, BOX, "de", max_evals=5, on_error="skip")


def test_a_file_that_is_named_in_a_spec_may_hold_anything(write):
    write({"sim": "", "db": "import sqlite3\nDB = sqlite3.connect('')\ncost = lambda x: DB.total_changes + 3"})
    assert metaopt.minimize("db.py:cost:bounds=0:1,dim=2", algo="de", max_evals=2, timeout=60).fun == 3


def test_a_generator_that_is_imported_late_draws_the_same_with_any_workers_and_never_twice(write):
    late = "import numpy as np\nnp.random.seed(1)\nrng = np.random.default_rng(0)"
    cost = "from numpy.random import random\ndef cost(x):\n import late\n return late.rng.random() + random()"
    sim = write({"sim": cost, "late": late})

    def draws(workers):
        metaopt.minimize(sim.cost, BOX, "de", max_evals=40, seed=1, batch=2, workers=workers, log=f"{workers}.csv")
        return np.sort(pd.read_csv(f"{workers}.csv")["value"])

    two = draws(2)
    assert len(set(two)) == 40 and np.array_equal(two, draws(3))


def test_a_generator_that_is_made_on_first_use_is_seeded_from_then_on(write):
    source = """
        import functools, time, numpy
        @functools.cache
        def rng(): return numpy.random.default_rng(0)
        def cost(x): return time.sleep(0.02) or rng().random()
    """
    metaopt.minimize(write({"sim": source}).cost, BOX, "de", max_evals=40, workers=2, noisy=False, log="evals.csv")
    assert pd.read_csv("evals.csv")["value"].nunique() >= 39


def test_the_workers_of_a_bench_draw_different_noise(write):
    source = "import time, numpy\nrng = numpy.random.default_rng()\ncost = lambda x: time.sleep(0.1) or rng.random()"
    problem = metaopt.Problem(write({"sim": source}).cost, BOX, noisy=False)
    assert metaopt.bench("random", problem, runs=4, max_evals=1, workers=2, progress=False)["best_value"].is_unique


def test_a_chain_of_modules_that_only_values_link_takes_few_passes(write, monkeypatch):
    chain = {f"link{k}": f"import importlib\nNEXT = importlib.import_module('link%d' % {k + 1})" for k in range(8)}
    first = write(chain | {"link8": "T = 0"})
    sys.modules["link8"].T = 3
    visits = []
    members = packing._members
    monkeypatch.setattr(packing, "_members", lambda owner: visits.append(owner) or members(owner))
    assert on_a_worker(lambda: first and sys.modules["link8"].T) == 3
    assert visits.count(first) <= 4
