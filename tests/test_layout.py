"""The order of the layers."""

import ast
import graphlib
import re

import pytest
from helpers import ROOT

from marl_epc.envs.registry import REGISTRY

LAYERS = [
    "_version",
    "_launch",
    "errors",
    "utils",
    "envs",
    "nn",
    "learner",
    "config",
    "trust",
    "migrations",
    "formats",
    "teams",
    "deploy",
    "training",
    "records",
    "workers",
    "epc",
    "study",
    "plots",
    "cli",
    "__init__",
    "__main__",
]


def modules(package):
    """Each module's imports from its own package, those in functions and for types included."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / package).rglob("*.py")
    }
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[name] |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{each.name}" for each in node.names]
                graph[name] |= {each if each in paths else node.module for each in inner}
        graph[name] &= paths.keys()
    return graph


def test_each_layer_imports_only_those_below():
    def height(module):
        return LAYERS.index([*module.split("."), "__init__"][1])

    graph = modules("marl_epc")
    assert [(a, b) for a in graph for b in graph[a] if height(b) > height(a)] == []


def test_there_is_no_import_circle():
    graph = modules("marl_epc")
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph) > 60


@pytest.mark.parametrize("package", ["marl_epc", "mappo_epc", "maddpg_epc", "qmix_epc"])
def test_only_the_registry_names_an_environment(package):
    names = [name.replace("_", ".?") for name in REGISTRY if name != "spread"]  # also a verb
    pattern = re.compile("|".join([*names, '"spread"']), re.IGNORECASE)
    allowed = ROOT / "marl_epc/envs/registry.py", ROOT / "marl_epc/migrations.py"
    for path in (ROOT / package).rglob("*.py"):
        is_own = pattern.search(str(path.relative_to(ROOT))) or "particles" in path.parts
        if path not in allowed and not is_own:
            assert not pattern.search(path.read_text()), path
