import os
from pathlib import Path

import pytest
from hypothesis import settings

# The tests make millions of evaluations, so compiling pays. The contract holds plain Python to the same points.
os.environ.setdefault("METAOPT_TIER", "compiled")

# Seeded and quick. No deadline, since a first example may have to compile.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test inputs beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the outside test inputs in ../shared are absent")
    return folder
