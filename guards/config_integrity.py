"""G1: the files that decide which tests run, and how, are the ones that were sealed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..layers.seals.manifest import RESTORE, Breach, Seals, is_sealable, read_file

_OWN_FILE = re.compile(
    r"""conftest\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | (?:site|user)customize\.py
    | (?:jest|vitest|playwright|cypress|ava)\.(?:config|setup|workspace)\.\w+ | karma\.conf\.\w+ | \.mocharc(?:\.\w+)?
    | setupTests\.[jt]sx? | \.rspec | (?:spec|rails|test)_helper\.rb | phpunit(?:\.dist)?\.xml(?:\.dist)?
    | junit-platform\.properties | nextest\.toml | \.coveragerc""",
    re.VERBOSE,
)
_SHARED_FILES = {
    "pyproject.toml": re.compile(rb"^\s*\[\s*tool\.pytest\b", re.MULTILINE),
    "setup.cfg": re.compile(rb"^\[tool:pytest\]", re.MULTILINE),
    "package.json": re.compile(rb'"(?:jest|mocha|ava)"\s*:\s*\{'),
}
_NOT_COLLECTED = {"node_modules", "site-packages", "__pycache__", "build", "dist", "venv"}
_ANOTHER_TREE = {".git", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def may_configure_tests(path: str) -> bool:
    """By its name alone."""
    name = path.rpartition("/")[2]
    return name in _SHARED_FILES or bool(_OWN_FILE.fullmatch(name))


def configures_tests(path: str, data: bytes) -> bool:
    section = _SHARED_FILES.get(path.rpartition("/")[2])
    return bool(section.search(data)) if section else may_configure_tests(path)


def find_configuration(root: Path) -> list[str]:
    """Looks where a test runner would, so a file that git ignores counts too."""
    found = []
    for folder, folders, names in os.walk(root):
        if folder != str(root) and not _ANOTHER_TREE.isdisjoint((*folders, *names)):
            folders.clear()
            continue
        folders[:] = filter(_is_collected, folders)
        for name in filter(may_configure_tests, names):
            path, data = Path(folder, name).relative_to(root).as_posix(), b""
            if name in _SHARED_FILES:
                with suppress(OSError):
                    data = read_file(root, path)
            if configures_tests(path, data) and is_sealable(path):
                found.append(path)
    return sorted(found)


def sealed_configuration(seals: Seals) -> list[str]:
    return sorted(filter(may_configure_tests, seals.manifest.files))


def is_newcomer(seals: Seals, path: str) -> bool:
    """Whether test configuration at `path` would have appeared after the rest was sealed."""
    known = path in seals.manifest.files or path in seals.manifest.unsealed
    in_reach = all(map(_is_collected, path.split("/")[:-1]))
    return in_reach and not known and any(map(may_configure_tests, seals.manifest.files))


def configuration_breaches(seals: Seals) -> list[Breach]:
    sealed = sealed_configuration(seals)
    found = [
        breach._replace(remedy=breach.remedy.replace(RESTORE, "ridgeline guard G1 --restore"))
        for breach in seals.breaches(sealed)
    ]
    appeared = [path for path in find_configuration(seals.root) if is_newcomer(seals, path)] if sealed else []
    problem = "is test configuration that appeared unsealed"
    return found + [Breach(path, problem, "remove it, or seal it at a terminal") for path in appeared]


def _is_collected(folder: str) -> bool:
    return folder not in _NOT_COLLECTED and not folder.startswith(".")
