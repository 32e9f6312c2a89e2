"""A folder imports only from those below it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

TOP = Path(__file__).parent.parent
ORDER = ["clients", "daemon", "guards", "layers", "vaults"]
SOURCES = sorted(path for folder in ORDER for path in (TOP / folder).rglob("*.py"))


def upward_imports(relative, text):
    package = ".".join(["ridgeline", *relative.parts[:-1]])
    imported = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imported += [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
    above = tuple(f"ridgeline.{folder}" for folder in ORDER[: ORDER.index(relative.parts[0])])
    return [name for name in imported if name.startswith(above)]


def test_no_folder_imports_from_one_above_it():
    assert len(SOURCES) > 50
    found = {str(path): upward_imports(path.relative_to(TOP), path.read_text("utf-8")) for path in SOURCES}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "text", ["from ...daemon.service import Service", "from ... import clients", "def f():\n import ridgeline.daemon"]
)
def test_an_upward_import_is_seen(text):
    assert upward_imports(Path("layers/text/terms.py"), text)


def test_every_package_is_in_the_wheel():
    listed = (TOP / "pyproject.toml").read_text("utf-8")
    packages = {".".join(path.parent.relative_to(TOP).parts) for path in SOURCES}
    assert [name for name in sorted(packages) if f'    "ridgeline.{name}",' not in listed] == []
