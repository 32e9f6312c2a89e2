"""Tells what a file is to a test runner: a test, a helper of tests, settings, documentation or a program."""

import re

from ..indexing.uses import FileUses
from ..retrieval.corpus import File

_MANIFESTS = {
    "python": r"pyproject\.toml|setup\.(?:py|cfg)|requirements[\w.-]*\.txt|(?:pytest|tox)\.ini"
    r"|Pipfile|(?:uv|poetry)\.lock",
    "javascript": r"package(?:-lock)?\.json|deno\.jsonc?|yarn\.lock|pnpm-lock\.yaml|[tj]sconfig[\w.]*\.json",
    "go": r"go\.(?:mod|sum)",
    "rust": r"Cargo\.(?:toml|lock)",
    "java": r"pom\.xml|build\.gradle(?:\.kts)?",
    "ruby": r"Gemfile(?:\.lock)?|\.rspec",
    "php": r"composer\.(?:json|lock)|phpunit\.xml(?:\.dist)?",
    "elixir": r"mix\.(?:exs|lock)",
    "dart": r"pubspec\.(?:yaml|lock)",
}
_MANIFEST = re.compile("(?:^|/)(?:" + "|".join(f"(?P<{family}>{names})" for family, names in _MANIFESTS.items()) + ")$")
_SETTINGS = re.compile(
    r"(?:^|/)(?:\.[^/]*|[^/]*\.(?:config|conf|workspace)\.[^/]*|Makefile|CMakeLists\.txt|[^/]*proj)$"
)
_DOCUMENTATION = re.compile(
    r"(?:^|/)(?:docs?|\.github)/|^[^/]*\.(?:md|rst)$|(?:^|/)\.git\w+$"
    r"|(?:^|/)(?:README|CHANGE(?:S|LOG)|LICEN[CS]E|CONTRIBUTING|AUTHORS|NOTICE|AGENTS|CLAUDE)\b[^/]*$"
)
_TEST_NAMES = {
    "python": r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$",
    "javascript": r"[._-](?:tests?|spec|cy|e2e)\.[cm]?[jt]sx?$",
    "go": r"_test\.go$",
    "elixir": r"_test\.exs$",
    "ruby": r"_(?:test|spec)\.rb$",
}
_TEST_NAME = {family: re.compile(pattern) for family, pattern in _TEST_NAMES.items()}
_ANY_TEST_NAME = re.compile(
    r"[._-](?:tests?|spec)\.\w+$|[a-z](?:Tests?|Spec|IT)\.\w+$|(?:^|/)test_(?!helper|util)[^/]*$"
)
_MAY_BE_COLLECTED = re.compile(r"(?i)^(?:test|check|spec)|(?:tests?|check|spec)\.py$")
_NOT_PROGRAMS = ("html", "css", "scss", "sql", "graphql", "hcl", "dockerfile", "make", "cmake")
_DATA_FOLDER = re.compile(r"(?:^|/)(?:testdata|_*fixtures_*|__mocks__|__snapshots__|node_modules|vendor)/")
_SUPPORT = re.compile(r"(?i)set_?up|teardown|bootstrap|helper|support|conftest|util|common")


def is_runnable(file: File, uses: FileUses, importers: list[File]) -> bool:
    """Whether a test runner takes the file: it has a test's name, or holds tests. A helper or data is no such file."""
    path, family = file.path, file.family
    if not file.is_test_code:
        return family == "rust" and uses.has_tests
    if file.stored.kind in _NOT_PROGRAMS or _DATA_FOLDER.search(path) or path.endswith("conftest.py"):
        return False
    if family in _TEST_NAME and _TEST_NAME[family].search(path):
        return family != "python" or uses.has_tests or not importers
    if family in ("go", "elixir"):
        return False
    if family == "python":  # `tests.py`, or what the project's settings collect
        return uses.has_tests and bool(_MAY_BE_COLLECTED.search(path.rpartition("/")[2]))
    if family == "javascript":  # a script of plain assertions is a test too
        return uses.has_tests or (not importers and not sets_tests_up(path) and uses.holds("assert"))
    is_named = bool(_ANY_TEST_NAME.search(path)) and not path.rpartition("/")[2].startswith(("Abstract", "Base"))
    if family == "text":
        return is_named and not path.rpartition("/")[2].startswith("test_")
    return is_named or (uses.has_tests and not sets_tests_up(path))


def is_program(file: File) -> bool:
    """Whether it is known to be in a language that tests are written in, unlike a template or a style sheet."""
    return file.stored.kind not in (*_NOT_PROGRAMS, "text")


def has_name_of_test(path: str) -> bool:
    """Whether a file's name alone makes it a test, in some language."""
    return any(pattern.search(path) for pattern in _TEST_NAME.values())


def sets_tests_up(path: str) -> bool:
    """Whether a file among the tests is named as those are that a runner loads for all of them."""
    return bool(_SUPPORT.search(path))


def manifest_family(path: str) -> str | None:
    """The language whose packages this file describes, if it is such a file."""
    found = _MANIFEST.search(path)
    return found.lastgroup if found else None


def is_settings(path: str) -> bool:
    """Whether tools read the file, so that it bears on all the code around it."""
    return bool(manifest_family(path) or _SETTINGS.search(path)) and not is_documentation(path)


def is_documentation(path: str) -> bool:
    """Whether it is written for people or a forge, so that only code that names it reads it."""
    return bool(_DOCUMENTATION.search(path))
