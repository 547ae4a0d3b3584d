"""Seeded snapshots, which tell a refactor from a change of behaviour. `METAOPT_SNAPSHOTS=write pytest` renews them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def snapshot():
    """Compare named lists of numbers with the stored ones. The runs are short, so that rounding cannot grow."""

    def compare(name, found):
        path = STORED / f"{name}.json"
        found = {key: [float(f"{value:.9g}") for value in np.ravel(values)] for key, values in found.items()}
        if os.environ.get("METAOPT_SNAPSHOTS") == "write":
            lines = (f"{json.dumps(key)}: {json.dumps(values)}" for key, values in found.items())
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        stored = json.loads(path.read_text())
        assert list(found) == list(stored)
        for key, values in stored.items():
            assert found[key] == pytest.approx(values, rel=1e-4, abs=1e-5), key

    return compare
