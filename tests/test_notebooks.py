import os
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebooks")


@pytest.fixture(scope="module")
def kernel(folder):
    """One kernel for all notebooks, since importing the libraries costs more than most of them do."""
    manager = AsyncKernelManager()
    environment = {name: value for name, value in os.environ.items() if name != "METAOPT_DATA"}
    run_sync(manager.start_kernel)(cwd=folder, env=environment)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_on_bundled_data(path, kernel, folder):
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    client = NotebookClient(notebook, kernel)
    client.execute()
    client.kc.stop_channels()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("text/html" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    for cell in notebook.cells:
        if cell.source.endswith(".plot()") and path.stem == "looking-at-a-result":
            assert ["image/png" in output.data for output in cell.outputs] == [True]
    assert not any(folder.iterdir())
