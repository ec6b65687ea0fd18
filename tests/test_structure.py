"""Imports have no cycle, and each main word means one thing."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import grimp

import plansweep

SOURCE = Path(plansweep.__file__).parent
WORDS = "Folder", "Cell", "Table", "Entry", "Note", "Setup", "Trial", "Kind", "Pool", "Snapshot"


def test_no_import_forms_a_cycle():
    """Those inside functions, and those that only a type checker reads, count too."""
    graph = grimp.build_graph("plansweep", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_each_of_the_main_words_names_one_class():
    trees = (ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py"))
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert {name for name in WORDS if names[name] > 1} == set()
