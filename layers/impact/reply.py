"""Says what a change will touch: who uses the changed code, by which way, and the tests to run."""

from pydantic import BaseModel

from ..reply import Format, Reply, note_lines
from ..text.display import one_line

_LONGEST_WAY = 4
_MOST_CHANGED = 8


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
        """What changed, then its callers and its tests, each in order."""
        if not self.changed and not self.omitted_changed:
            lines = ["no changed code to follow"]
            if not self.tests and not self.omitted_tests:
                return "\n".join(lines + note_lines(self.notes))
        else:
            lines = [f"changed: {', '.join(_with_rest(self.changed, self.omitted_changed))}"]
        if self.callers or self.omitted_callers:
            lines.append("callers, nearest first (? marks a step that is unsure):")
            lines += _with_rest([caller.as_text() for caller in self.callers], self.omitted_callers)
        else:
            lines.append("callers: none found")
        if self.tests or self.omitted_tests:
            lines += ["tests to run, likeliest first:", *self.tests]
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


def within_budget(whole: Impact, budget: int, form: Format) -> Impact:
    """As much as fits, and a count of the rest. Callers and tests take turns, so that neither crowds the other out."""
    notes = list(whole.notes)

    def first(changed: int, callers: int, tests: int) -> Impact:
        return Impact(
            changed=whole.changed[:changed],
            callers=whole.callers[:callers],
            tests=whole.tests[:tests],
            omitted_changed=len(whole.changed) - changed,
            omitted_callers=whole.omitted_callers + len(whole.callers) - callers,
            omitted_tests=len(whole.tests) - tests,
            notes=notes,
        )

    while first(0, 0, 0).size(form) > budget // 2 and len(notes) > 1:
        del notes[-2]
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


def _with_rest(shown: list[str], omitted: int) -> list[str]:
    return [*shown, f"and {omitted:,} more"] if omitted else shown
