import pandas as pd
import pytest

from metaopt_problems.effort import load
from metaopt_problems.effort.tables.public import BUNDLED_FOLDER


@pytest.fixture(scope="session")
def bundled():
    """A bundled table as pandas reads it."""
    return lambda name: pd.read_csv(BUNDLED_FOLDER / f"{name}.csv")


@pytest.fixture
def small(bundled):
    return bundled("kemerer")[["id", "kloc", "months", "effort"]]


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save bytes, text or a DataFrame, and give the path."""

    def save(content, name="projects.csv"):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path = tmp_path_factory.mktemp("table") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(saved):
    return lambda content, **settings: load(saved(content), **settings)
