"""G1: the files that decide which tests run, and how, are the ones that were sealed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..layers.seals.manifest import RESTORE, Breach, Seals, is_sealable, read_file

_CONFIGURATION_NAME = re.compile(
    r"""conftest\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | (?:site|user)customize\.py
    | (?:jest|vitest|playwright|cypress|ava)\.(?:config|setup|workspace)\.\w+ | karma\.conf\.\w+ | \.mocharc(?:\.\w+)?
    | setupTests\.[jt]sx? | \.rspec | (?:spec|rails|test)_helper\.rb | phpunit(?:\.dist)?\.xml(?:\.dist)?
    | junit-platform\.properties | nextest\.toml | \.coveragerc""",
    re.VERBOSE,
)
# Files that serve other purposes too, each with the section that makes it test configuration.
_TEST_SECTIONS = {
    "pyproject.toml": re.compile(rb"^\s*\[\s*tool\.pytest\b", re.MULTILINE),
    "setup.cfg": re.compile(rb"^\[tool:pytest\]", re.MULTILINE),
    "package.json": re.compile(rb'"(?:jest|mocha|ava)"\s*:\s*\{'),
}
_NOT_COLLECTED = {"node_modules", "site-packages", "__pycache__", "build", "dist", "venv"}
_OTHER_TREE_MARKERS = {".git", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def may_configure_tests(path: str) -> bool:
    """Whether a file could be test configuration, by its name alone."""
    name = path.rpartition("/")[2]
    return name in _TEST_SECTIONS or bool(_CONFIGURATION_NAME.fullmatch(name))


def configures_tests(path: str, data: bytes) -> bool:
    """Whether a file with this content is test configuration."""
    section = _TEST_SECTIONS.get(path.rpartition("/")[2])
    return bool(section.search(data)) if section else may_configure_tests(path)


def find_configuration(root: Path) -> list[str]:
    """Lists a project's test configuration. Looks where a test runner would, so a file that git ignores counts too."""
    found = []
    for folder, folders, names in os.walk(root):
        if folder != str(root) and not _OTHER_TREE_MARKERS.isdisjoint((*folders, *names)):
            folders.clear()
            continue
        folders[:] = filter(_is_collected, folders)
        for name in filter(may_configure_tests, names):
            path, data = Path(folder, name).relative_to(root).as_posix(), b""
            if name in _TEST_SECTIONS:
                with suppress(OSError):
                    data = read_file(root, path)
            if configures_tests(path, data) and is_sealable(path):
                found.append(path)
    return sorted(found)


def sealed_configuration(seals: Seals) -> list[str]:
    """Lists the sealed files that may be test configuration."""
    return sorted(filter(may_configure_tests, seals.manifest.files))


def is_new_configuration(seals: Seals, path: str) -> bool:
    """Whether test configuration at `path` would have appeared after the rest was sealed."""
    known = path in seals.manifest.files or path in seals.manifest.unsealed
    in_reach = all(map(_is_collected, path.split("/")[:-1]))
    return in_reach and not known and any(map(may_configure_tests, seals.manifest.files))


def configuration_breaches(seals: Seals) -> list[Breach]:
    """Finds sealed test configuration that changed, and any that appeared unsealed."""
    sealed = sealed_configuration(seals)
    found = [
        breach._replace(remedy=breach.remedy.replace(RESTORE, "ridgeline guard G1 --restore"))
        for breach in seals.breaches(sealed)
    ]
    appeared = [path for path in find_configuration(seals.root) if is_new_configuration(seals, path)] if sealed else []
    problem = "is test configuration that appeared unsealed"
    return found + [Breach(path, problem, "remove it, or seal it at a terminal") for path in appeared]


def _is_collected(folder: str) -> bool:
    """Whether a test runner looks into a folder of this name."""
    return folder not in _NOT_COLLECTED and not folder.startswith(".")
