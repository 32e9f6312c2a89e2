"""Finds the lines of a failed command's output that say which test failed, and why.

It knows the wording of pytest, unittest, Jest, Vitest, go test and cargo test. For any other program it goes by the
words in which errors are commonly put.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

_DETAIL_LINES = 12
_MOST_DETAILS = 2
_FEW_LINES = 3

_TEST_NAME = re.compile(
    r"(?:FAILED|ERROR) \S+\.py\b"  # pytest
    r"|(?:FAIL|ERROR): \S+ \("  # unittest
    r"|\s*● (?!Console)"  # Jest
    r"|\s*FAIL {2}\S"  # Vitest
    r"|\s*--- FAIL: "  # go test
    r"|thread '.*panicked at |---- \S+ stdout ----"  # cargo test
)
_PYTEST_REMARK = re.compile(r"E(?: |$)")
_EXCEPTION = re.compile(r"\s*(?:[\w.]*(?:Error|Exception)|[\w.]+\.[A-Z]\w+)(?: \[\w+\])?(?:: |$)")
_PYTEST_EXCEPTION = re.compile(r"E {3}[\w.]+(?:: |$)")
_GO_REPORT = re.compile(r"\s+\S+\.go:\d+:")
_GO_CRASH = re.compile(r"panic: |\S+\.go:\d+:\d+: ")
_GO_PASSED = re.compile(r"\s*--- (?:PASS|SKIP): ")
_RUST_PANIC = re.compile(r"thread '.*panicked at .*:$")
_RUST_BUILD_ERROR = re.compile(r"error\[E\d+\]: ")
_COMPARED_VALUE = re.compile(r"\s+(?:(?:Expected|Received)[\w ]*|left|right|Error|expected|actual) *:\s")
_NAMES_AN_ERROR = re.compile(
    r"\w(?:Error|Exception)\b:|\b(?:FAIL|ERROR)(?:ED)?:? (?!\()|\berror\b(?: TS\d+|\S*):|panic|^not ok"
)

NAMES_A_CAUSE = re.compile(
    r"(?i)\b(?:not (?:be )?(?:found|set|defined|installed|recognized|supported|running|configured|available|compatible)"
    r"|no (?:such|module named|rule to make|\w+ files|\w+ found)|can ?not|can't|could ?not|couldn't|unable to"
    r"|(?:does not|doesn't) (?:exist|contain|match)|\w*refused|denied|missing|must be|is required|out of memory"
    r"|unknown|unrecognized|unsupported|invalid|undefined|incompatible|requires?(?![('\"_:.])"
    r"|already (?:in use|activated)|are pending|there is no|but your"
    r"|getaddrinfo|name resolution|set \W?(?-i:[A-Z]+_[A-Z_]+))\b"
)
_MARKED_AS_ERROR = re.compile(r"(?i)(?:error|exception)\b|\b(?:err|fatal|panic|failed)\b|\bERR_")
_ONLY_CONTEXT = re.compile(
    r"\s*(?:at |from \S+:\d|File \"|raise |throw |[#>]\d* |\d+ +\||Traceback |Exit code |Require stack)"
    r"|(?i:\W*(?:npm )?(?:warn|note|hint|help|info|deprecat))|.*(?:Warning: |\.\.\. ok$|PASSED)"
    r"|.*(?:complete log|\] +(?:-> )?\[Help \d)|\s*[✓✔]|(?:ok|=== RUN|--- PASS)\b"
)
_NO_CAUSE = re.compile(r"Failure/Error: |error: could not compile ")
"""A quoted line of a test, and a build's last word."""
_CAUSES_FOLLOW = "* What went wrong:"
"""Gradle marks them as other programs mark quoted code."""
_SURVIVED = re.compile(r" +[\w.]+(?:Error|Exception): ")
"""Python indents the exceptions that it reports and then ignores."""


class Telling(NamedTuple):
    """Where the output tells of its last failure, as positions among its lines."""

    name: int | None
    cause: int
    details: list[int]
    """The lines with the values that were compared."""

    def positions(self) -> set[int]:
        """All of them."""
        return {self.cause, *self.details} | (set() if self.name is None else {self.name})


def telling_lines(output: Sequence[str], count: int) -> list[str]:
    """Quotes a failure in at most `count` lines, the most telling one last.

    For a program that is not known, those are the last lines that name an error, or else the last lines.
    """
    telling = find_telling(output)
    if telling is None:
        lines = [line for line in dict.fromkeys(output) if any(map(str.isalnum, line))]
        return ([line for line in lines if _NAMES_AN_ERROR.search(line)] or lines)[-count:]
    cause = "; ".join(output[at].strip() for at in (telling.cause, *telling.details))
    if telling.name is None:
        return [cause]
    name = output[telling.name].strip()
    if name.startswith(("FAILED ", "ERROR ")):  # pytest repeats the start of the cause after the name
        name = name.partition(" - ")[0]
    return [name, cause][-count:]


def error_line(lines: Sequence[str], *, failed: bool) -> str:
    """The one line that best says what went wrong. Unless the command is known to have `failed`, it may be none."""
    if any(line.startswith("  Traceback ") for line in lines):
        lines = [line for line in lines if not _SURVIVED.match(line) and not line.startswith("Error processing line")]
    telling = find_telling(lines)
    if telling and not lines[telling.cause].rstrip().endswith((":", "Error", "Exception")):
        return re.sub(r"^E +", "", lines[telling.cause].strip())
    if _CAUSES_FOLLOW in lines:
        at = lines.index(_CAUSES_FOLLOW)
        lines = [*lines[:at], *(line.lstrip(" >") for line in takewhile("* Try:".__ne__, lines[at + 1 :]))]
    said = [line.strip() for line in lines if not _ONLY_CONTEXT.match(line) and any(map(str.isalpha, line))]
    causes = [line for line in said if NAMES_A_CAUSE.search(line) and not _NO_CAUSE.match(line)]
    marked = [line for line in causes if _MARKED_AS_ERROR.search(line)]
    errors = [line for line in said if _NAMES_AN_ERROR.search(line)]
    if not failed:
        return next(iter(marked or (causes if len(said) <= _FEW_LINES else []) or errors), "")
    return next(iter(marked or causes or errors or said[-1:]), "")


def failed_tests(lines: Sequence[str]) -> list[str]:
    """The lines that name a test that failed."""
    return [line.strip() for line in lines if _TEST_NAME.match(line)]


def find_telling(lines: Sequence[str]) -> Telling | None:
    """Finds the last failure that a known test runner reports. `lines` has no empty ones."""
    for find_causes in (_pytest_causes, _jest_causes, _rust_causes, _go_causes, _exceptions):
        if causes := find_causes(lines):
            return Telling(_name_of(lines, causes[-1]), causes[-1], _details_after(lines, causes[-1]))
    return None


def _pytest_causes(lines: Sequence[str]) -> list[int]:
    """The line of each block of `E` lines that names the exception, or else its first: the rest explains it."""
    causes: list[int] = []
    for at, line in enumerate(lines):
        if not _PYTEST_REMARK.match(line):
            continue
        if at == 0 or not _PYTEST_REMARK.match(lines[at - 1]):
            causes.append(at)
        elif lines[causes[-1]].startswith("E     File") and _PYTEST_EXCEPTION.match(line):
            causes[-1] = at
    return [at for at in causes if lines[at].startswith("E  ")]


def _jest_causes(lines: Sequence[str]) -> list[int]:
    """The line under each failed test's name."""
    return [at + 1 for at, line in enumerate(lines[:-1]) if line.lstrip().startswith("● ") and _TEST_NAME.match(line)]


def _rust_causes(lines: Sequence[str]) -> list[int]:
    """The line under each panic, or else the compiler's first error."""
    panics = [at + 1 for at, line in enumerate(lines[:-1]) if _RUST_PANIC.match(line)]
    return panics or [at for at, line in enumerate(lines) if _RUST_BUILD_ERROR.match(line)][:1]


def _go_causes(lines: Sequence[str]) -> list[int]:
    """The first crash, or else what the failed tests reported. With `-v` that stands above the verdict."""
    crashes = [at for at, line in enumerate(lines) if _GO_CRASH.match(line)]
    if crashes:
        return crashes[:1]
    causes: list[int] = []
    is_verbose = any(line.startswith("=== RUN") for line in lines)
    reports: list[int] = []
    for at, line in enumerate(lines):
        if _GO_REPORT.match(line):
            reports.append(at)
        elif is_verbose and line.lstrip().startswith("--- FAIL: "):
            causes += reports
            reports = []
        elif _GO_PASSED.match(line):
            reports = []
    return causes if is_verbose else reports


def _exceptions(lines: Sequence[str]) -> list[int]:
    """Lines such as `ValueError: ...`, which unittest, Vitest and a crashed script print."""
    return [at for at, line in enumerate(lines) if _EXCEPTION.match(line)]


def _name_of(lines: Sequence[str], cause: int) -> int | None:
    """The line that names the failed test. pytest and `go test -v` give it after the cause, the others before."""
    names = [at for at, line in enumerate(lines) if _TEST_NAME.match(line) and at != cause]
    before = [at for at in names if at < cause]
    after = [at for at in names if at > cause]
    if _PYTEST_REMARK.match(lines[cause]):
        failed = [at for at in after if lines[at].startswith("FAILED")]
        return max(failed or after, default=None)
    if after and any(line.startswith("=== RUN") for line in lines):
        return after[0]
    return max(before, default=None)


def _details_after(lines: Sequence[str], cause: int) -> list[int]:
    following = range(cause + 1, min(len(lines), cause + 1 + _DETAIL_LINES))
    return [at for at in following if _COMPARED_VALUE.match(lines[at])][-_MOST_DETAILS:]
