"""Picks the test files that reach some code.

`thing.save()` may mean any class's `save`. A test counts through such a call only if it also reaches code that makes
an object of that class. This is rapid type analysis, done for each test file.
"""

import posixpath
import re
from collections import defaultdict

from ...vaults.index.schema import Role
from ..retrieval.corpus import File
from .code import Code, Node, Step, Users

_TEST_FILE_NAME = re.compile(r"^tests?(?:_|\.)|[._-](?:tests?|spec)\.\w+$|[a-z](?:Tests?|Spec|IT)\.\w+$|^Test[A-Z]")
_SUPPORT_FOLDER = re.compile(r"(?:^|/)(?:_*mocks_*|fixtures?|helpers?|support|utils?|testdata|common)/")
_NAMES_TEST_FILES = ("python", "go", "java", "csharp", "php", "ruby")
"""Their test runners go by a file's name. Others run whatever is in a folder of tests."""


def tests_reaching(changed: list[Node], users: Users) -> set[File]:
    """The test files from which some way leads to the changed code."""
    graph = users.graph
    tests = [code for code in graph if isinstance(code, Code) and is_run_as_test(code)]
    bit_of = {file: 1 << number for number, file in enumerate(dict.fromkeys(code.file for code in tests))}
    reached_by: dict[Node, int] = defaultdict(int, {code: bit_of[code.file] for code in tests})
    class_of = users.class_of if users.is_complete else {}  # an unfinished search has not seen all who make objects
    is_growing = True
    while is_growing:
        is_growing = False
        for code in reversed(list(graph)):  # the farthest first, so that few rounds are needed
            possible = reached_by[class_of[code]] if code in class_of else -1
            files = reached_by[code]
            for user, edge in graph[code].items():
                files |= reached_by[user] if edge["step"] is Step.SURE else reached_by[user] & possible
            is_growing |= files != reached_by[code]
            reached_by[code] = files
    return {file for file, bit in bit_of.items() if any(reached_by[code] & bit for code in changed)}


def is_test_code(code: Code) -> bool:
    """Whether it is a test, or a helper of tests."""
    return code.file.stored.role == Role.TEST or _is_inline_test(code)


def is_run_as_test(code: Code) -> bool:
    """Whether a test runner runs the code's file, rather than a test importing it as a helper."""
    file = code.file
    if file.stored.role != Role.TEST:
        return _is_inline_test(code)
    if file.family == "elixir":  # `config/test.exs` and `test_helper.exs` hold no tests
        return file.path.endswith("_test.exs")
    if _TEST_FILE_NAME.search(posixpath.basename(file.path)):
        return True
    return file.family not in _NAMES_TEST_FILES and not _SUPPORT_FOLDER.search(file.path)


def _is_inline_test(code: Code) -> bool:
    return code.file.family == "rust" and code.symbol.startswith(("tests.", "test."))
