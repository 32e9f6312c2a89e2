"""Says what a change will touch: who uses the changed code, by which way, and the tests to run."""

from itertools import pairwise
from typing import cast

import networkx as nx
from pydantic import BaseModel

from ..reply import Format, Reply, note_lines
from ..text.escapes import one_line
from .code import Code, Node, Step, Users
from .tests import is_run_as_test, is_test_code, tests_reaching

_LENGTHS = {Step.SURE: 1, Step.UNSURE: 2.5, Step.IMPLIED: 4}
"""A doubtful step counts for several sure ones, so that a caller is shown by a sure way where it has one."""
_LONGEST_WAY = 4
_MOST_CHANGED = 8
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
            return "\n".join(["no changed code to follow", *note_lines(self.notes)])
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


def describe_impact(changed: list[Node], users: Users, notes: list[str]) -> Impact:
    """Everything that the graph says of the changed code. `within_budget` cuts it down."""
    graph, selected, starts = users.graph, tests_reaching(changed, users), set(changed)
    tested = [code for code in _shortest_ways(graph, changed) if code.file in selected and is_run_as_test(code)]
    tests = [Code(code.file).target for code in tested]
    # Whoever imports a caller's file, or makes its object, is not a caller.
    calls = nx.subgraph_view(graph, filter_edge=lambda used, user: used in starts or _is_call(graph[used][user]))
    ways = _shortest_ways(calls, changed)
    callers = [_caller(users, way) for code, way in ways.items() if len(way) > 1 and not is_test_code(code)]
    notes = list(notes)
    if not users.is_complete:
        notes.append("partial: it is used too widely to follow every way, so only the surest were; run all the tests")
    if changed:
        notes.append(_CAVEAT)
    targets = [code.target for code in changed]
    return Impact(changed=targets, callers=callers, tests=list(dict.fromkeys(tests)), notes=notes)


def within_budget(whole: Impact, budget: int, form: Format) -> Impact:
    """As much as fits, and a count of the rest. Callers and tests take turns, so that neither crowds the other out."""
    notes = list(whole.notes)

    def first(changed: int, callers: int, tests: int) -> Impact:
        return Impact(
            changed=whole.changed[:changed],
            callers=whole.callers[:callers],
            tests=whole.tests[:tests],
            omitted_changed=len(whole.changed) - changed,
            omitted_callers=len(whole.callers) - callers,
            omitted_tests=len(whole.tests) - tests,
            notes=notes,
        )

    while first(0, 0, 0).size(form) > budget and len(notes) > 1:
        del notes[0]
    changed = callers = tests = 0
    while changed < min(len(whole.changed), _MOST_CHANGED):
        if first(changed, 0, 0).size(form) >= budget // 2 or first(changed + 1, 0, 0).size(form) > budget:
            break
        changed += 1
    while True:
        before = callers, tests
        if callers < len(whole.callers) and first(changed, callers + 1, tests).size(form) <= budget:
            callers += 1
        if tests < len(whole.tests) and first(changed, callers, tests + 1).size(form) <= budget:
            tests += 1
        if (callers, tests) == before:
            return first(changed, callers, tests)


def _length_of_step(_used: Node, _user: Node, edge: dict[str, Step]) -> float:
    return _LENGTHS[edge["step"]]


def _is_call(edge: dict[str, Step]) -> bool:
    return edge["step"] is not Step.IMPLIED


def _shortest_ways(graph: "nx.DiGraph[Node]", changed: list[Node]) -> dict[Code, list[Node]]:
    """A way from the changed code to each piece that it leads to, the shortest first."""
    if not changed:
        return {}
    found = nx.multi_source_dijkstra(graph, changed, weight=_length_of_step)
    lengths, ways = cast(tuple[dict[Node, float], dict[Node, list[Node]]], found)
    reached = [code for code in ways if isinstance(code, Code)]
    reached.sort(key=lambda code: (lengths[code], code.file.path, code.symbol))
    return {code: ways[code] for code in reached}


def _caller(users: Users, way: list[Node]) -> Caller:
    steps = [(used, users.graph.edges[used, user]["step"] is Step.SURE) for used, user in pairwise(way)]
    via = [("" if sure else "?") + (used.symbol or used.target) for used, sure in reversed(steps)]
    return Caller(target=way[-1].target, distance=len(steps), sure=all(sure for _, sure in steps), via=via)


def _with_rest(shown: list[str], omitted: int) -> list[str]:
    return [*shown, f"and {omitted:,} more"] if omitted else shown
