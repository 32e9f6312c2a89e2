"""Puts a command and its error into the forms that are kept, and says what kind of error it is."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..perimeter.injection import injection_lines
from ..shell.attempts import Attempt
from ..shell.effects import is_safe
from ..shell.failure_lines import NAMES_A_CAUSE
from ..shell.jobs import Step, spelt
from .records import ANY, Recipe

CHECKERS = ("lint", "types", "format")
"""Run another way, these may pass only because they check less."""
_MAX_COMMAND_CHARS = 240
_ERROR_CHARS = 90

_COSMETIC = re.compile(
    r"-[vxsql]+\d?(?: \d)?$|-r[aAfEsxXpPw]+$|-(?:B|count[= ]\d+|json|\d+)$|(?:(?:NO|FORCE)_COLOR|RUST_BACKTRACE|DEBUG)="
    r"|--?(?:no-?)?(?:verbos|quiet|silent|tb|colou?r|capture|header|reporter|format|output|console|info|debug|stack"
    r"|durations|fail-?fast|maxfail|bail|exitfirst|lf|last-failed|cov|testdox|fix|write|log|show|progress|rerun|exact"
    r"|seed|shuffle|random|headed|ui$|trace|repeat)"
)
"""Options that change what is printed or how soon a run stops, and not whether it works."""
_QUIETENS = {"-q", "--quiet", "--silent", "--verbose", "-B", "--batch-mode"}
_IN_THE_CODE = re.compile(r"\berror\[E\d|\bTS\d{4}\b|\.\w{1,5}:\[?\d+[:,]\d|cannot find symbol|^\d+:\d+ ")
COMPARES = re.compile(r"(?i)assert|\bexpect|\bwant\b")
"""An error in which a test finds a wrong value."""
_NOISE = re.compile(
    r"^(?:\W*\d[\d/:.TZ -]{7,}\s|\S+\.\w{1,5}:\d+:(?:\d+:)? |npm (?:error|ERR!) |\[ERROR\] |Caused by: "
    r"|\S+\(\d+,\d+\): |(?:[\w/]*sh|\(eval\)):(?: line)? ?(?:\d+: )?)+"
    r"|(?<![\w:/.])(?:~|\.{0,2})(?:/[\w@.+-]+)+/|\b(?:[a-z_]+\.)+(?=[A-Z]\w+:)"
)
_NAMES_A_FILE = re.compile(r"/|\.\w{1,3}(?:$|:)")
_NAMES_A_TEST = re.compile(r"[/._]|::")
_VARYING = re.compile(r"(?<![:\d])(?<!port )\d+|\S+\.(?:py|[jt]sx?|rb|php|go|rs|java)\b\S*|[^\w\s]")


def recipe_of(step: Step, shell: Sequence[Step], root: Path) -> Recipe:
    """How a step was started, without what it was run on. `shell` has the steps that set the shell up for it."""
    exports = [each for each in shell if each.runner[0] == "export" and "$(" not in each.runner[-1][:2]]
    exported = [word for each in exports for word in each.runner[1:] if "=" in word]
    options = [option for option in step.options if not _COSMETIC.match(option)]
    variables = {word.partition("=")[0]: word for word in (*exported, *step.variables) if not _COSMETIC.match(word)}
    here = root / step.folder
    runner = [
        _relative(word, here, root, is_program=at == 0) for at, word in enumerate(step.runner) if word not in _QUIETENS
    ]
    return Recipe(
        folder=step.folder,
        shell=tuple(dict.fromkeys(_without_root(each.text, root, here) for each in shell if each not in exports)),
        variables=tuple(_without_root(spelt([word]), root, here) for word in sorted(variables.values())),
        runner=spelt(runner),
        options=tuple(
            _without_root(each, root, here) for each in (options[:-1] if options[-1:] == ["--"] else options)
        ),
    )


def whole_recipe(step: Step, shell: Sequence[Step], root: Path) -> Recipe:
    """The recipe for this very script or task, such as `npm run dev`."""
    return recipe_of(step._replace(runner=(*step.runner, *step.arguments), options=()), shell, root)


def example_of(step: Step, root: Path) -> str:
    """What a check was run on: `./...`, one of its tests, or all its operands. `ANY` if those are not here."""
    if "./..." in step.arguments:
        return "./..."
    here, targets = root / step.folder, step.job.targets
    operands = [word for word in step.arguments if word in targets or word == "."]
    before = dict(zip(step.arguments[1:], step.arguments, strict=False))
    if any(before.get(word) == "-s" for word in operands):  # a switch to some runners, and a place to others
        operands = [word for word in step.arguments if word in operands or word == "-s"]
    elif step.job.kind == "test" and all(map(_NAMES_A_TEST.search, operands)):
        operands = operands[:1]
    if not targets and any(each in " ".join(step.arguments) for each in step.job.only):
        return ANY
    paths = (re.split(r"::|:\d|/\.\.\.", word)[0] for word in operands if _NAMES_A_FILE.search(word))
    if not all("\0" not in path and os.path.lexists(here / path) for path in paths):
        return ANY
    return spelt([_relative(word, here, root, is_program=False) for word in operands])


def can_be_offered(commands: Iterable[str]) -> bool:
    """Whether commands are safe, and can be quoted whole on one line."""
    return all(
        len(each) <= _MAX_COMMAND_CHARS and each.isprintable() and "`" not in each and is_safe(each)
        for each in commands
    )


def short_error(line: str) -> str:
    """An error line as it is kept: without its time and its folders, and cut to the part with the cause."""
    text = " ".join(_NOISE.sub("", line).replace("`", "'").replace('"', "'").split())
    if injection_lines(line) or not text.isprintable():
        return ""
    cause = NAMES_A_CAUSE.search(text)
    if cause and cause.end() > _ERROR_CHARS - 10:
        name = found[0] if (found := re.match(r"\w{1,30}: ", text)) else ""
        text = name + ANY + text[cause.end() - _ERROR_CHARS // 2 :].partition(" ")[2]
    return text if len(text) <= _ERROR_CHARS else text[:_ERROR_CHARS].rsplit(" ", 1)[0] + ANY


def signature(error: str) -> str:
    """What is equal for two short errors that differ only in a file's name or a number. A port's number counts."""
    return " ".join(_VARYING.sub(" ", error).casefold().split()[:12])


def is_in_the_code(attempt: Attempt) -> bool:
    """Whether a compiler or a checker found fault with a place in the code."""
    has_findings = attempt.step.job.kind in CHECKERS and attempt.summary
    return bool(has_findings or _IN_THE_CODE.search(attempt.error))


def is_about_set_up(attempt: Attempt) -> bool:
    """Whether an error reads as something missing or refused, and not as a test's or a compiler's complaint."""
    error = attempt.error
    return bool(NAMES_A_CAUSE.search(error)) and not COMPARES.search(error) and not is_in_the_code(attempt)


def _relative(word: str, here: Path, root: Path, *, is_program: bool) -> str:
    if "/" not in word or "..." in word or not (file := Path(os.path.normpath(here / word))).is_relative_to(root):
        return word
    path = os.path.relpath(file, here) if word[0] in "./" else word
    return f"./{path}" if is_program and "/" not in path else path


def _without_root(text: str, root: Path, here: Path) -> str:
    """Another worktree or a teammate has the project elsewhere."""
    return re.sub(rf"{re.escape(str(here))}(?![\w.-])", "$PWD", text) if here == root else text
