"""Says what a change will touch: who uses the changed code, by which way, and the tests to run."""

import posixpath
import re
from itertools import pairwise

import networkx as nx
from pydantic import BaseModel

from ...vaults.index.schema import Role
from ..reply import Format, Reply, located, note_lines
from ..text.escapes import one_line
from ..text.phrases import counted
from .callers import Code, Users

_UNSURE_DISTANCE = 2.5
"""An unsure step counts for this many sure ones, so that a caller is shown by a sure way where it has one."""
_LONGEST_WAY = 4
_MOST_CHANGED = 8
_TEST_FILE_NAME = re.compile(r"^tests?(?:_|\.)|[._-](?:tests?|spec)\.\w+$|[a-z](?:Tests?|Spec|IT)\.\w+$|^Test[A-Z]")
_SUPPORT_FOLDER = re.compile(r"(?:^|/)(?:_*mocks_*|fixtures?|helpers?|support|utils?|testdata|common)/")
_NAMES_TEST_FILES = ("python", "go", "java", "csharp", "php", "ruby")
"""Their test runners go by a file's name. Others run whatever is in a folder of tests."""
_CAVEAT = "code that is reached by reflection, settings or another process is not seen, so this may not be all"


class Caller(BaseModel):
    """Code that uses what changed, directly or through others."""

    target: str
    """As `read` takes it."""
    distance: int
    sure: bool
    via: list[str]
    """The symbols on one way from it to the changed code, which is the last. An unsure step starts with `?`."""

    def as_text(self) -> str:
        """The caller and its way, with the middle of a long one left out."""
        steps = self.via
        if len(steps) > _LONGEST_WAY:
            steps = [*steps[: _LONGEST_WAY - 2], f"({len(steps) - _LONGEST_WAY + 1} more)", steps[-1]]
        return " > ".join([self.target, *steps])


class Impact(Reply):
    """The reply to `impact`."""

    changed: list[str]
    callers: list[Caller]
    tests: list[str]
    omitted_changed: int = 0
    omitted_callers: int = 0
    omitted_tests: int = 0
    notes: list[str]

    def as_text(self) -> str:
        """What changed, then its callers and its tests, each nearest first."""
        if not self.changed and not self.omitted_changed:
            return "\n".join(["no code has changed", *note_lines(self.notes)])
        lines = [f"changed: {', '.join(_with_rest(self.changed, self.omitted_changed))}"]
        if self.callers or self.omitted_callers:
            lines.append("callers, nearest first (? marks a step that is unsure):")
            lines += _with_rest([caller.as_text() for caller in self.callers], self.omitted_callers)
        else:
            lines.append("callers: none found")
        if self.tests or self.omitted_tests:
            lines += ["tests to run, nearest first:", *self.tests]
        else:
            lines.append("tests: none found that reach it")
        if self.omitted_tests:
            lines.append(f"and {self.omitted_tests:,} more; `ridgeline impact --tests` lists all")
        return "\n".join(map(one_line, lines + note_lines(self.notes)))


class TestsToRun(Reply):
    """The reply to `impact --tests`, which has no cap."""

    tests: list[str]
    notes: list[str]

    def as_text(self) -> str:
        """One path a line, and nothing else, so that a test runner can take it."""
        return "\n".join(map(one_line, self.tests))


def describe_impact(changed: list[Code], users: Users, notes: list[str]) -> Impact:
    """Everything that the graph says of the changed code. `within_budget` cuts it down."""
    ways = nx.multi_source_dijkstra_path(users.graph, changed, weight=_length_of_step) if changed else {}
    distances = nx.multi_source_dijkstra_path_length(users.graph, changed, weight=_length_of_step) if changed else {}
    reached = sorted(ways, key=lambda code: (distances[code], code.file.path, code.symbol))
    tests = [_target(Code(code.file)) for code in reached if _is_run_as_test(code)]
    callers = [_caller(users, ways[code]) for code in reached if distances[code] and not _is_test_code(code)]
    notes = list(notes)
    if not users.is_complete:
        notes.append(f"partial: the search stopped after {counted(len(users.graph), 'symbol')}; run all the tests")
    if changed:
        notes.append(_CAVEAT)
    return Impact(changed=list(map(_target, changed)), callers=callers, tests=list(dict.fromkeys(tests)), notes=notes)


def within_budget(whole: Impact, budget: int, form: Format) -> Impact:
    """As much as fits, and a count of the rest. Callers and tests take turns, so that neither crowds the other out."""
    reply = Impact(changed=[], callers=[], tests=[], notes=list(whole.notes))
    reply.omitted_changed = len(whole.changed)
    reply.omitted_callers, reply.omitted_tests = len(whole.callers), len(whole.tests)
    while reply.size(form) > budget and len(reply.notes) > 1:
        del reply.notes[0]

    def add_next(field: str) -> bool:
        shown, everything = getattr(reply, field), getattr(whole, field)
        if len(shown) == len(everything):
            return False
        shown.append(everything[len(shown)])
        fits = reply.size(form) <= budget
        if fits:
            setattr(reply, f"omitted_{field}", len(everything) - len(shown))
        else:
            shown.pop()
        return fits

    while len(reply.changed) < _MOST_CHANGED and reply.size(form) < budget // 2 and add_next("changed"):
        pass
    while any([add_next("callers"), add_next("tests")]):
        pass
    return reply


def _length_of_step(_used: Code, _user: Code, edge: dict[str, bool]) -> float:
    return 1 if edge["sure"] else _UNSURE_DISTANCE


def _caller(users: Users, way: list[Code]) -> Caller:
    steps = [(used, users.graph.edges[used, user]["sure"]) for used, user in pairwise(way)]
    via = [("" if sure else "?") + (used.symbol or used.file.path) for used, sure in reversed(steps)]
    return Caller(target=_target(way[-1]), distance=len(steps), sure=all(sure for _, sure in steps), via=via)


def _target(code: Code) -> str:
    path = located(code.file.source.name, code.file.path)
    return f"{path}#{code.symbol}" if code.symbol else path


def _is_test_code(code: Code) -> bool:
    return code.file.stored.role == Role.TEST or _is_inline_test(code)


def _is_inline_test(code: Code) -> bool:
    return code.file.family == "rust" and code.symbol.startswith(("tests.", "test."))


def _is_run_as_test(code: Code) -> bool:
    """Whether a test runner runs the code's file, rather than a test importing it as a helper."""
    file = code.file
    if file.stored.role != Role.TEST:
        return _is_inline_test(code)
    if _TEST_FILE_NAME.search(posixpath.basename(file.path)):
        return True
    return file.family not in _NAMES_TEST_FILES and not _SUPPORT_FOLDER.search(file.path)


def _with_rest(shown: list[str], omitted: int) -> list[str]:
    return [*shown, f"and {omitted:,} more"] if omitted else shown
