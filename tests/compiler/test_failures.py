"""The usual slips in an algorithm each get one line that says what to write."""

from typing import Any, NamedTuple

import numpy as np
import pytest

import metaopt
from metaopt.compiler import fast
from metaopt.core.jit import jit, kernel


class State(NamedTuple):
    trial: np.ndarray
    step: Any


def allocates(s, rng, progress):
    s.trial[0] = s.trial[1] + s.step
    return 1


def draws(s, rng, progress):
    s.trial[0] = rng.normal(size=2)
    return 1


def replaces(s, rng, progress):
    s.step *= 0.9
    return 1


def run(ask, step=0.1, **members):
    members = {"ask": ask, "tell": jit(staticmethod(lambda s, costs: None))} | members
    members.setdefault("start", lambda self, task, points, costs: State(points, step))
    kind = type("Mine", (metaopt.Algorithm,), {"pop": 5} | members)
    metaopt.minimize(np.sum, [(0, 1)] * 2, kind(), max_evals=20)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda: run(lambda self, s, rng, progress: 1), r"write `@staticmethod` above `def ask\(state, rng"),
        (lambda: run(kernel(lambda self, s, rng, progress: 1)), "Mine.ask takes no self"),
        (lambda: run(kernel(lambda s, rng, progress: self.pop)), "put the parameter in the state"),  # noqa: F821
        (lambda: run(kernel(allocates)), r"test_failures.py, line 19, `s.trial\[0\] = .*decorate .* with `jit`"),
        (lambda: run(jit(draws)), "no rng.normal: use uniform, normal"),
        (lambda: run(jit(replaces)), r"state.step\[:\] = .*scalars"),
        (lambda: run(replaces), "a number that changes in .*scalars"),
        (lambda: run(jit(draws), step=[1.0]), "State holds a list"),
        (lambda: run(draws, start=lambda self, *_: setattr(self, "best", 1)), "cannot set self.best"),
    ],
)
def test_a_slip_gets_one_line(slip, words):
    if "with `jit`" in words and not fast.is_usable():
        pytest.skip("by numba's public ways, a kernel can make an array")
    with pytest.raises((metaopt.InputError, AttributeError), match=words) as raised:
        slip()
    assert "\n" not in str(raised.value)
