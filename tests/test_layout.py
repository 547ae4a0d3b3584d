"""Rules of the source's layout that import-linter does not hold."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [path for folder in ("metaopt", "problems") for path in (ROOT / folder).rglob("*.py")]


def test_no_imports_form_a_cycle():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("metaopt", "metaopt_problems", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in SOURCES)
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    shared = {name for name, count in names.items() if count > 1}
    assert shared == {"Archive", "Dispatcher"}  # a run's and a population's; the fast backend's and the public one's


def test_only_the_compiler_touches_numbas_internals():
    internal = (
        "numba.core",
        "numba._",
        "numba.extending",
        "numba.np",
        "numba.cpython",
        "import llvmlite",
        "from llvmlite",
    )
    outside = (path for path in SOURCES if path.parent.relative_to(ROOT).parts[:2] != ("metaopt", "compiler"))
    assert [path.name for path in outside if any(name in path.read_text(encoding="utf-8") for name in internal)] == []
