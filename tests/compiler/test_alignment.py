from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt import Algorithm, InputError
from metaopt.compiler.alignment import packed
from metaopt.core.jit import kernel
from metaopt.core.random import fill_uniform, make_rng
from metaopt.testing.repeatability import resumes_from_a_checkpoint, resumes_from_a_pickle


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.slices(6), st.slices(5), st.booleans()), min_size=1, max_size=4))
def test_writing_to_a_packed_state_does_what_it_does_to_the_original(cuts):
    whole = np.arange(30.0).reshape(6, 5)
    state = tuple(whole[rows, columns].T if turned else whole[rows, columns] for rows, columns, turned in cuts)
    moved = packed(state)
    for k in range(len(state)):
        state[k][...] += 100
        moved[k][...] += 100
        assert all(map(np.array_equal, state, moved))


def test_separate_arrays_start_on_cache_lines_and_are_packed_once():
    state = packed((*np.zeros((2, 3)), (np.ones(5), 7)))
    assert [array.ctypes.data % 64 for array in (state[0], state[1], state[2][0])] == [0, 0, 0]
    assert packed(state) is state


def test_a_generator_in_a_state_stays_the_runs_generator():
    rng = make_rng(0)
    assert packed((np.zeros(3), rng))[1].words is rng.words


def test_a_dataclass_is_refused_with_what_to_write():
    @dataclass
    class Swarm:
        trial: np.ndarray

    with pytest.raises(InputError, match=r"class Swarm\(NamedTuple\)"):
        packed(Swarm(np.zeros((2, 2))))


class Halves(NamedTuple):
    trial: np.ndarray
    both: np.ndarray


class ThroughAView(Algorithm):
    pop: int = 5

    def start(self, task, points, costs):
        both = np.vstack([points, points])
        return Halves(both[len(points) :], both)

    @staticmethod
    @kernel
    def ask(s, rng, progress):
        fill_uniform(rng, s.both)
        return len(s.trial)

    @staticmethod
    @kernel
    def tell(s, costs):
        pass


@pytest.mark.parametrize("check", [resumes_from_a_checkpoint, resumes_from_a_pickle])
def test_a_compiled_states_views_survive_being_stored(check):
    check(ThroughAView())
