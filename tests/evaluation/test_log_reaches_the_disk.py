"""A power cut loses no evaluation that was costly."""

import os
import time

import pytest

import metaopt


@pytest.fixture
def synced_rows(tmp_path, monkeypatch):
    """How many rows the log had each time that it was forced to the disk."""
    log = tmp_path / "evals.csv"
    counts = [0]

    def record(descriptor):
        if log.exists() and os.path.samestat(os.fstat(descriptor), log.stat()):
            counts.append(len(log.read_text().splitlines()) - 1)

    monkeypatch.setattr(os, "fsync", record)
    return counts


def test_a_slow_evaluation_is_on_the_disk_before_the_next_begins(tmp_path, synced_rows):
    safe_at_call = []

    def slow(x):
        safe_at_call.append(synced_rows[-1])
        time.sleep(0.11)
        return x @ x

    metaopt.minimize(slow, [(-1, 1)] * 2, "random", max_evals=3, seed=1, log=tmp_path / "evals.csv")
    assert safe_at_call == [0, 1, 2]


def test_quick_evaluations_are_on_the_disk_when_the_run_ends(tmp_path, synced_rows):
    metaopt.minimize(lambda x: x @ x, [(-1, 1)] * 2, "random", max_evals=20, seed=1, log=tmp_path / "evals.csv")
    assert synced_rows[-1] == 20
