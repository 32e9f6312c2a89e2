"""How a shell command ended: its verdict, where that comes from, its error line, and which later run supersedes it."""

import os
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..perimeter.safe_lines import strip_terminal_codes
from .failure_lines import error_line, failed_tests
from .jobs import CHECKS, Step, main_step, read_steps
from .lines import program_name

_END_CHARS, _LINE_CHARS = 8000, 400
_INTERRUPTED = (124, 130, 137, 143)
_NO_PROGRAM = (126, 127, 9009)
"""What a shell exits with when it cannot find or start one. The last is that of Windows."""
_LAST_LINES = 6
_SAYS_MISSING = re.compile(
    r"(?i)not found|no such|no (?:module|rule)|missing|(?:can['’]?t|cannot|could not) (?:find|open)"
    r"|(?:not an? [\w ]{0,20}|unknown |unrecognized )(?:sub)?command"
)
_SHELL_LACKS = re.compile(r"command not found|: not found$|^make\S*: \S+: No such file")
_LAUNCHER_LACKS = re.compile(
    r"(?i)command not found|: not found$|not recognized as|missing script|no rule to make|no such command"
    r"|unknown command|command \S+ (?:is )?not (?:found|defined)|don't know how to build|task \S+ not found"
)
_GAVE_UP = re.compile(
    r"(?i)(?:failed|exited) with (?:exit )?(?:code|status) [1-9]|^exit status [1-9]|^make\S*: \*\*\* "
    r"|^npm (?:error|ERR!)|^Node\.js v\d|^Build FAILED"
)
"""How launchers end the output of a program that failed."""


class _Summary(NamedTuple):
    """The patterns of the line with which a runner sums up, and of what in that line means a failure."""

    line: str
    failed: str = r"(?<![\d.])[1-9]\d* (?:failed|failing|failures?|errors?)\b|(?i:(?:failures|errors|failed): +[1-9])"
    is_partial: bool = False
    """There is one for each package, so that one of them does not speak for the run."""


_SUMMARIES = {
    "pytest": _Summary(r"=* ?\d+ (?:passed|failed|errors?|skipped|deselected)\b.* in [\d.]+ ?s"),
    "unittest, PHPUnit": _Summary(r"OK(?: \(.*\))?$|FAILED \(\w.*\)$|(?:FAILURES|ERRORS)!$|OK, but ", "^[FE]"),
    "Jest, Vitest, Pest": _Summary(
        r"\s*(?:Tests:?|Test Suites:|Test Files|Errors) +\d+ (?:passed|failed|skipped|total|errors?$)"
    ),
    "Mocha, Playwright": _Summary(r"\s*\d+ (?:passing \(|failing$|passed \(|failed$)"),
    "Bun, Deno": _Summary(r" \d+ fail$|(?:ok|FAILED) \| \d+ passed", r"(?<!\d)[1-9]\d* fail"),
    "TAP, as from node --test": _Summary(r"[#ℹ] fail \d+$", r"fail [1-9]"),
    "RSpec, Minitest, ExUnit": _Summary(r"\d+ (?:examples?|runs|(?:doc)?tests?), .*\d+ failures?"),
    "Maven, Gradle": _Summary(r"(?:\[\w+\] )?BUILD (?:SUCCESS|FAIL)", "FAIL"),
    "CTest": _Summary(r"\d+% tests passed, \d+ tests failed", r", [1-9]"),
    "nextest": _Summary(r"\s*Summary \[.*\] \d+ tests? run"),
    "go": _Summary(r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))|FAIL(?:\t|$|\s+\S+\s+(?:[\d.]+s|\[))", "^FAIL", is_partial=True),
    "cargo": _Summary(r"test result: |error: (?:test failed|could not compile)", "FAILED|^error", is_partial=True),
    "dotnet": _Summary(r"(?:Passed|Failed)! +- Failed: ", "^Failed", is_partial=True),
    "Ruff, mypy, tsc, ESLint": _Summary(r"All checks passed!|Success: no issues|Found \d+ errors?\b|✖ \d+ problems?"),
    "RuboCop": _Summary(r"\d+ files? inspected, ", r"\d offense"),
}
_ANY_SUMMARY = re.compile("|".join(f"(?:{summary.line})" for summary in _SUMMARIES.values()))
_RAN_NOTHING = re.compile(
    r"^Ran 0 tests|^0 (?:examples|runs|tests)|^\s*0 passing|Tests: +0 total|^No tests (?:executed|were found|to run)"
)
_WATCHES = re.compile(r"(?i)^\W*watch usage|(?:waiting|watching) for file changes")
_MATCHED_NO_TEST = re.compile(r"ok\s.*\[no tests to run\]|test result: ok\. 0 passed;.* [1-9]\d* filtered out")
_FAILED_PLACE = re.compile(
    r"\s*(?:FAIL(?:ED)?\s+|ERROR |rspec '?)([\w@.-]*+/[^\s']+|[\w.-]+(?:\.\w+(?:::\S+)?|(?=\t)))"
)
_COUNTS_TESTS = re.compile(
    r"(?<!Suites: )(?<!Files  )(?<![\d.])[1-9]\d* (?:failed|passed|failing|passing)|^Ran [1-9]|^\s*--- FAIL"
    r"|^[1-9]\d* (?:examples?|runs|tests?),|Tests(?: run)?: [1-9]|^[#ℹ] (?:pass|fail) [1-9]|^Failed! "
    r"|^FAIL\s+\S+\s+[\d.]+s"
)


class Attempt(NamedTuple):
    """A shell line that was run to some purpose. Its text is untrusted, and may hold secrets."""

    line: str
    steps: list[Step]
    step: Step
    """The one that the line was run for."""
    passed: bool | None
    """None if nothing proves either."""
    source: Literal["exit code", "summary", "error line", ""]
    """Where the verdict comes from."""
    summary: str
    """The runner's own last word, such as `3 passed in 0.1s`."""
    error: str
    """The line that best says what went wrong. A run without a verdict may have one too."""
    ran_tests: bool
    """It got as far as running tests, so what failed was not the way it was started."""
    failed_tests: tuple[str, ...] = ()
    ended_quietly: bool = False
    """A pipe hid its verdict, but its last lines were shown, and name no error."""
    misfire: str = ""
    """The line that shows a check to have been started wrongly: it found no tests, or it never ends."""
    failed_places: tuple[str, ...] = ()
    """The files or packages of the tests that failed, if the output was seen whole."""

    @property
    def verdict(self) -> str:
        """How it ended in a few words, with their source unless that is the exit code."""
        if self.passed is None:
            return "no verdict (its exit code was hidden, and no summary shown)"
        word = "passed" if self.passed else "failed"
        return word if self.source == "exit code" else f"{word} (by its {self.source})"

    def supersedes(self, earlier: "Attempt") -> bool:
        """Whether an earlier failure is no longer news, since this later run did the same job, well or badly.

        Tests that failed must have been run again. A run that never reached its tests gives way to any like it.
        """
        old = earlier.step
        if self.passed is None:  # it proves nothing of the tests, but may show that they can be started
            started = not self.error and not earlier.ran_tests and self.step.job.is_like(old.job)
            return started and (self.step.text != old.text or self.ended_quietly)
        for step in self.steps if self.passed else [self.step]:
            if not step.job.is_like(old.job) or _are_apart(step.folder, old.folder):
                continue
            if old.job.kind == "test" and not earlier.ran_tests:
                return True
            if earlier.ran_tests and not self.passed and not self.ran_tests:
                continue
            red = old.job._replace(targets=earlier.failed_places or old.job.targets)
            if step.job.covers(old.job) or step.job.covers(red) or _names_all(step, earlier.failed_tests):
                return True
        return False


def read_attempt(line: str, exit_code: int | None, output: str) -> Attempt | None:
    """Understands a finished shell line. None if it only looked around, or only changed the shell."""
    steps = read_steps(line)
    step = main_step(steps)
    if step is None:
        return None
    lines = _lines_of(output)
    summary, passed = _sum_up(step, lines, output.count("\n") + 1)
    source = "" if passed is None else "summary"
    if exit_code is not None and (exit_code < 0 or exit_code in _INTERRUPTED):
        passed, source = None, ""
    elif exit_code is not None and step.decides and not (exit_code and passed and step is not steps[-1]):
        passed, source = exit_code == 0, "exit code"
    error = "" if passed else error_line(lines, failed=passed is False)
    if passed is None and error and exit_code not in _INTERRUPTED and _ends_with(error, step, lines):
        passed, source = False, "error line"
    ran_tests = any(map(_COUNTS_TESTS.search, lines)) and not any(map(_RAN_NOTHING.search, lines))
    names = () if passed else tuple(failed_tests(lines))
    is_piped = passed is None and exit_code == 0 and bool(step.filters) and not any(map(_RAN_NOTHING.search, lines))
    is_quiet = is_piped and not error and _shows_the_end(step, lines) and not any(map(_GAVE_UP.search, lines))
    misfire, places = _misfire(step, lines), _failed_places(step, lines, output) if ran_tests and not passed else ()
    return Attempt(line, steps, step, passed, source, summary, error, ran_tests, names, is_quiet, misfire, places)


def never_started(words: Sequence[str], exit_code: int, output: Sequence[str]) -> bool:
    """Whether a command failed for want of a program, or of the module, script or target that it was told to run."""
    if exit_code in _NO_PROGRAM:
        return True
    if not exit_code or any(map(_COUNTS_TESTS.search, output)):
        return False
    named = {os.path.basename(word) for word in words[1:] if not word.startswith("-")} - {""}
    lacks = (line for line in output if _SAYS_MISSING.search(line))
    return any(_SHELL_LACKS.search(line) or named.intersection(re.findall(r"[\w.-]+", line)) for line in lacks)


def lacks_the_runner(error: str, runner: str) -> bool:
    """Whether a kept error line says that a runner does not exist here, which no edit to the code would explain."""
    names = {program_name(word) for word in runner.split()} - {"test", "tests", "run", "build", "-m"}
    is_named = re.search(r"(?i)no such file|no module named|not found", error) and error.split()[-1].strip("'") in names
    is_the_program = error.endswith(f"{runner.split()[0].rpartition('/')[2]}: No such file or directory")
    return bool(_LAUNCHER_LACKS.search(error) or is_named or is_the_program)


def drawn_lines(output: str, width: int) -> list[str]:
    """The lines as a terminal would leave them, cut to `width`, without the empty ones. `output` has no colours."""
    drawn = (line.rstrip().rpartition("\r")[2] for line in output.split("\n"))
    return [line[:width] for line in drawn if line]


def _lines_of(output: str) -> list[str]:
    """The start and the end of the output."""
    if len(output) > 2 * _END_CHARS:
        output = output[:_END_CHARS].rpartition("\n")[0] + "\n" + output[-_END_CHARS:].partition("\n")[2]
    return drawn_lines(strip_terminal_codes(output), _LINE_CHARS)


def _sum_up(step: Step, lines: list[str], line_count: int) -> tuple[str, bool | None]:
    """The runner's summary, and whether that proves a pass or a failure."""
    candidates = [line for line in lines if _ANY_SUMMARY.match(line)]
    if not candidates or (step.job.kind == "run" and candidates[-1] == "OK" and "Ran " not in "".join(lines)):
        return "", None
    kind = next(summary for summary in _SUMMARIES.values() if re.match(summary.line, candidates[-1]))
    own = [line for line in candidates if re.match(kind.line, line)]
    own = own if kind.is_partial or own[-1].lstrip().startswith(("Test", "Errors")) else own[-1:]
    if failing := [line for line in own if re.search(kind.failed, line)]:
        return failing[-1].strip("= "), False
    keeps_failures = re.fullmatch(r"(?!.* -\w*v)(?:.*FAIL.*|.*test result:?)", " ".join(map(" ".join, step.filters)))
    keeps_failures = keeps_failures and len(step.filters) == 1
    hides_lines = _is_cut_off(step, line_count) or (_picks_lines(step) and not keeps_failures)
    hides_failures = hides_lines and (kind.is_partial or "passing" in own[-1])
    unmatched = [line for line in own if _MATCHED_NO_TEST.match(line)]
    ran_nothing = (
        any(map(_RAN_NOTHING.search, lines))
        or re.match(r"=* ?\d+ (?:skipped|deselected)", own[-1])
        or (unmatched and all(line in unmatched or " 0 passed" in line for line in own))
    )
    return own[-1].strip("= "), None if hides_failures or ran_nothing else True


def _failed_places(step: Step, lines: list[str], output: str) -> tuple[str, ...]:
    is_clipped = len(output) > 2 * _END_CHARS or "…" in lines or " truncated" in output
    if is_clipped or _picks_lines(step) or _is_cut_off(step, output.count("\n") + 1, by=("head", "tail")):
        return ()
    return tuple(found[1] for found in map(_FAILED_PLACE.match, lines) if found)


def _is_cut_off(step: Step, line_count: int, by: tuple[str, ...] = ("head",)) -> bool:
    """Whether such a filter may have dropped lines. Clients trim the output's empty last lines, hence the margin."""
    for program, *arguments in filter(None, step.filters):
        count = re.search(r"\d{1,9}", " ".join(arguments))
        if program in by and ("-c" in arguments or line_count + 2 >= (int(count[0]) if count else 10)):
            return True
    return False


def _ends_with(error: str, step: Step, lines: list[str]) -> bool:
    """Whether the program's last words were this error, and not merely the last that a filter let through."""
    is_last = any(error in line or _GAVE_UP.search(line) for line in lines[-_LAST_LINES:])
    return is_last and _shows_the_end(step, lines)


def _misfire(step: Step, lines: list[str]) -> str:
    if step.job.kind not in CHECKS or step.in_background or "watch" in step.text:
        return ""
    is_all = not (step.job.targets or step.job.only or any(map(_COUNTS_TESTS.search, lines)))
    shown = (line for line in lines if _WATCHES.search(line) or (is_all and _RAN_NOTHING.search(line)))
    return next(shown, "").strip()


def _shows_the_end(step: Step, lines: list[str]) -> bool:
    return not _picks_lines(step) and not _is_cut_off(step, 2 * len(lines))


def _picks_lines(step: Step) -> bool:
    return any(words[:1] not in (("tail",), ("head",), ("tee",), ("cat",)) for words in step.filters)


def _are_apart(one: str, other: str) -> bool:
    """Whether two folders are different parts of a project, such as two packages, and neither holds the other."""
    if os.path.isabs(one) != os.path.isabs(other) or "." in (one, other) or ".." in f"{one}{other}":
        return False
    return os.path.commonpath([one, other]) not in (one, other)


def _names_all(step: Step, tests: tuple[str, ...]) -> bool:
    """Whether a narrower run picks out each of the tests that failed."""
    ends = [re.split(r"[/:#]|\.(?=\w{4})", word.rstrip("/"))[-1] for word in step.job.only or step.job.targets]
    return bool(tests) and all(any(end and end in test for end in ends) for test in tests)
