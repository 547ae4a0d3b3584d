"""The speed of `compile=True` rests on loops that call vector forms of exp and its kin, in place of libm's."""

import re
import secrets

import llvmlite.binding as llvm
import numpy as np
import pytest

import metaopt


def test_a_loop_over_exp_calls_it_for_several_numbers_at_a_time(monkeypatch):
    parse = llvm.parse_assembly
    codes = []

    def recording_parse(code, *arguments, **options):
        codes.append(code)
        return parse(code, *arguments, **options)

    monkeypatch.setattr(llvm, "parse_assembly", recording_parse)
    scale = 1 + secrets.randbelow(10**12) / 10**12  # a new constant, so that the cache cannot answer

    def total(x):
        return np.exp(scale * x).sum()

    points = np.random.default_rng(0).random((3, 200))
    found = metaopt.Problem(total, [(0, 1)] * 200, compile=True).outputs(points)
    assert found.ravel() == pytest.approx([total(point) for point in points])
    assert any(re.search(r"call .*<\d x double> @metaopt\.exp\.", code) for code in codes)
