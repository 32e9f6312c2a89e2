"""Imports run one way: down the folders, never in a circle, and never from one module of actions to another."""

import ast
from functools import cache
from importlib.util import resolve_name
from itertools import zip_longest
from pathlib import Path

import networkx as nx
import pytest

from ridgeline.daemon.actions import table
from ridgeline.layers.request import Request

TOP = Path(__file__).parent.parent
ORDER = ["clients", "daemon", "guards", "layers", "vaults"]
SOURCES = sorted(path.relative_to(TOP) for folder in ORDER for path in (TOP / folder).rglob("*.py"))
ACTIONS = ("daemon", "actions")


def imports_in(path, text):
    """Each of our names that the file imports, anywhere in it, as a pair: the file's parts and the name's."""
    package = ".".join(["ridgeline", *path.parts[:-1]])
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    importer = path.with_suffix("").parts
    return [(importer, tuple(name.split(".")[1:])) for name in names if name.startswith("ridgeline.")]


def imports_of(files):
    return [pair for path, text in files.items() for pair in imports_in(Path(path), text)]


@cache
def real_imports():
    return imports_of({path: (TOP / path).read_text("utf-8") for path in SOURCES})


def upward(imports):
    return [(user, used) for user, used in imports if ORDER.index(used[0]) < ORDER.index(user[0])]


def cycles(imports):
    """The groups of packages and modules that lie in one folder and lead back to each other."""
    graph = nx.DiGraph()
    for user, used in imports:
        parting = next(depth for depth, (a, b) in enumerate(zip_longest(user, used), 1) if a != b)
        graph.add_edge("/".join(user[:parting]), "/".join(used[:parting]))
    return [sorted(group) for group in nx.strongly_connected_components(graph) if len(group) > 1]


def between_actions(imports):
    inside = [(user, used) for user, used in imports if user[:2] == used[:2] == ACTIONS]
    return [(user, used) for user, used in inside if "table" not in (user[2], used[2])]


def test_no_folder_imports_from_one_above_it():
    assert len(real_imports()) > 500
    assert upward(real_imports()) == []


def test_no_packages_or_modules_form_a_cycle():
    assert cycles(real_imports()) == []


def test_no_module_of_actions_imports_another():
    assert between_actions(real_imports()) == []


def test_every_action_in_the_table_has_its_handler_and_its_request():
    actions = [channel.load(name) for channel in table.CHANNELS.values() for name in channel.actions]
    assert len(actions) > 50
    assert all(issubclass(action.request, Request) for action in actions)


@pytest.mark.parametrize(
    "text", ["from ...daemon.service import Service", "from ... import clients", "def f():\n import ridgeline.daemon"]
)
def test_an_upward_import_is_seen(text):
    assert upward(imports_of({"layers/text/terms.py": text}))


def test_a_cycle_between_packages_is_seen_even_where_no_modules_form_one():
    files = {
        "layers/parsing/notes.py": "from ..perimeter.tiers import Tier",
        "layers/perimeter/release.py": "def release():\n from ..parsing import documents",
    }
    assert cycles(imports_of(files)) == [["layers/parsing", "layers/perimeter"]]


def test_an_import_between_actions_is_seen():
    assert between_actions(imports_of({"daemon/actions/report.py": "from .memory import list_memories"}))


def test_every_package_is_in_the_wheel():
    listed = (TOP / "pyproject.toml").read_text("utf-8")
    packages = {".".join(path.parent.parts) for path in SOURCES}
    assert [name for name in sorted(packages) if f'    "ridgeline.{name}",' not in listed] == []
