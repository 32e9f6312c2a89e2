"""Turns a command into the recipe that is worth keeping, and says which recipes and errors may be passed on."""

import os
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from ..perimeter.injection import injection_lines
from ..shell.attempts import Attempt
from ..shell.failure_lines import NAMES_A_CAUSE
from ..shell.jobs import Step, spelt
from ..shell.lines import program_name
from .records import Recipe

ANY = "…"
"""Stands for what the agent fills in: a script's name, or a value that may be private."""
CHECKERS = ("lint", "types", "format")
"""Run another way, these may pass only because they check less."""
MAX_COMMAND_CHARS = 240
_ERROR_CHARS = 90

_COSMETIC = re.compile(
    r"-[vxsql]+\d?(?: \d)?$|-r[aAfEsxXpPw]+$|-(?:B|count[= ]\d+|json|\d+)$|(?:(?:NO|FORCE)_COLOR|RUST_BACKTRACE|DEBUG)="
    r"|--?(?:no-?)?(?:verbos|quiet|silent|tb|colou?r|capture|header|reporter|format|output|console|info|debug|stack"
    r"|durations|fail-?fast|maxfail|bail|exitfirst|lf|last-failed|cov|testdox|fix|write|log|show|progress|rerun|exact"
    r"|seed|shuffle|random|headed|ui$|trace|repeat)"
)
"""Options that change what is printed or how soon a run stops, and not whether it works."""
_QUIETENS = {"-q", "--quiet", "--silent", "--verbose", "-B", "--batch-mode"}
_LIFTS_OR_DESTROYS = re.compile(
    r"\b(?:sudo|doas|su|pkexec|force|skip\w*|ignore\w*|insecure|unsafe|dangerous\w*|disable\w*|bypass|allow|deselect"
    r"|exclude\w*|retries|retry|reruns|trusted|privileged|overwrite|reset|drop(?:db)?|fresh|refresh|prune|purge"
    r"|flush\w*|wipe|truncate|destroy|delete|remove|uninstall|p?kill(?:all)?|rmi?|rimraf|down|0?777|curl|wget"
    r"|publish|push|(?<!migrate )deploy|auto approve|(?:terraform|tofu|kubectl) apply|stop|chown"
    r"|legacy peer|break system|pass with no|cap lints|update ?snapshots?|snapshot update|data loss"
    r"|transpile only|max warnings|exit zero|schema load|gonosum\w*|awarnings|husky 0|ci false"
    r"|no ?(?:verify|check|strict|sandbox|ssl|audit|gpg|lint|test|frozen|hooks|deps|sum|warn|config|type)\w*"
    r"|(?:vet|verify|strict|ssl|checks?|gosumdb|unauthorized|validation|lint|under) (?:off|false|0|no|none))\b"
)
_LIFTS_BY_A_LETTER = re.compile(
    r"gradlew?\b.* -x |\b(?:jest|vitest|test)\b.* (?:-u|--?update)\b|\b(?:install|i|add)\b.* -f(?: |$)"
    r"""|\bmake\b.* -[ik]\b| -[mk] ['"]?not | -A ?\w| -short\b| --tag[ =]'?~"""
)
_CHANGES_THE_MACHINE = re.compile(
    r"\b(?:apt(?:-get)?|aptitude|dnf|yum|apk|zypper|brew|port|snap|choco|winget|scoop|gem|cargo|go|pipx|tool)"
    r" (?:-\S+ )*(?:(?:re)?install|upgrade)\b|\b(?:apk add|pacman -S|dpkg -i|config set|env -w|sysctl)"
    r"|(?: |--)global(?: |$)|\b(?:install|i|add)\b.* (?:-g|--user|--system)(?: |$)"
)
"""What reaches beyond the project is for the user to decide, and once done it need not be done again."""
_TAKES_AS_RIGHT = re.compile(r"(?i)update|golden|snapshot|bless|accept|approve|baseline|-Wno-|--rule\b")
_NOT_STARTED = re.compile(
    r"(?i)command not found|: not found$|not recognized as|missing script|no rule to make|no such command"
    r"|unknown command|command \S+ (?:is )?not (?:found|defined)|don't know how to build|task \S+ not found"
)
_IN_THE_CODE = re.compile(r"\berror\[E\d|\bTS\d{4}\b|\.\w{1,5}:\[?\d+[:,]\d|cannot find symbol|^\d+:\d+ ")
_COMPARES = re.compile(r"(?i)assert|\bexpect|\bwant\b")
_NOISE = re.compile(
    r"^(?:\W*\d[\d/:.TZ -]{7,}\s|\S+\.\w{1,5}:\d+:(?:\d+:)? |npm (?:error|ERR!) |\[ERROR\] |Caused by: "
    r"|\S+\(\d+,\d+\): |(?:[\w/]*sh|\(eval\)):(?: line)? ?(?:\d+: )?)+"
    r"|(?<![\w:/.])(?:~|\.{0,2})(?:/[\w@.+-]+)+/|\b(?:[a-z_]+\.)+(?=[A-Z]\w+:)"
)
_NAMES_A_FILE = re.compile(r"/|\.\w{1,3}(?:$|:)")
_NAMES_A_TEST = re.compile(r"[/._]|::")
_STARTS_A_SERVICE = re.compile(r"\b(?:up|start)\b")
_SETS_TESTS_UP = re.compile(
    r"(?i)^[^-]|^-(?:i|[pnj] ?[01])$|thread|parallel|serial|band|worker|concurren"
    r"|settings|config|tags|features|env|profile"
)
"""Variables, and the options that choose settings or keep tests apart. Any other cures a wrong value only by luck."""
_ALIKE = 0.85
_PREPARES = re.compile(
    r"(?i)\b(?:up|start|install|ci|sync|deps|restore|download|fetch|generate|codegen|migrate|setup|prepare|build|cp)\b"
)
_ASKS_FOR_A_TARGET = re.compile(
    r"(?i)\bspecify|no \w+ files in|no (?:input|target)s?\b|arguments? (?:is|are) required|missing (?:arg|operand)"
)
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


def general_recipe(recipe: Recipe) -> Recipe:
    """The recipe for whatever a launcher is given, such as `python3 …`."""
    return recipe.model_copy(update={"runner": f"{recipe.runner.removesuffix(' -m')} {ANY}", "options": ()})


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


def _relative(word: str, here: Path, root: Path, *, is_program: bool) -> str:
    if "/" not in word or "..." in word or not (file := Path(os.path.normpath(here / word))).is_relative_to(root):
        return word
    path = os.path.relpath(file, here) if word[0] in "./" else word
    return f"./{path}" if is_program and "/" not in path else path


def _without_root(text: str, root: Path, here: Path) -> str:
    """Another worktree or a teammate has the project elsewhere."""
    return re.sub(rf"{re.escape(str(here))}(?![\w.-])", "$PWD", text) if here == root else text


def is_safe(command: str) -> bool:
    """Whether a command lifts no check, destroys nothing and leaves the machine as it is, as far as its words tell."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=-D)|[\W_]+", " ", re.sub(r"--rm\b", "", command)).lower()
    by_spelling = _LIFTS_BY_A_LETTER.search(command) or _CHANGES_THE_MACHINE.search(command)
    return not (by_spelling or _LIFTS_OR_DESTROYS.search(" ".join(words.split())))


def lifts_a_check(step: Step) -> bool:
    """Whether a step passes only by checking less. The names of its tests do not count, whatever their words."""
    extras = " ".join([*step.variables, *step.options])
    return not is_safe(extras) or bool(_TAKES_AS_RIGHT.search(extras) or _LIFTS_BY_A_LETTER.search(step.text))


def can_be_offered(commands: Iterable[str]) -> bool:
    """Whether commands are safe, and can be quoted whole on one line."""
    return all(
        len(each) <= MAX_COMMAND_CHARS and each.isprintable() and "`" not in each and is_safe(each) for each in commands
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


def never_started(error: str, runner: str) -> bool:
    """Whether an error says that the command itself does not exist here, which no edit to the code would explain."""
    names = {program_name(word) for word in runner.split()} - {"test", "tests", "run", "build", "-m"}
    is_named = re.search(r"(?i)no such file|no module named|not found", error) and error.split()[-1].strip("'") in names
    is_the_program = error.endswith(f"{runner.split()[0].rpartition('/')[2]}: No such file or directory")
    return bool(_NOT_STARTED.search(error) or is_named or is_the_program)


def is_in_the_code(attempt: Attempt) -> bool:
    """Whether a compiler or a checker found fault with a place in the code."""
    has_findings = attempt.step.job.kind in CHECKERS and attempt.summary
    return bool(has_findings or _IN_THE_CODE.search(attempt.error))


def is_about_set_up(attempt: Attempt) -> bool:
    """Whether an error reads as something missing or refused, and not as a test's or a compiler's complaint."""
    error = attempt.error
    return bool(NAMES_A_CAUSE.search(error)) and not _COMPARES.search(error) and not is_in_the_code(attempt)


def answers(error: str, variables: Iterable[str], steps: Sequence[str]) -> bool:
    """Whether a remedy plainly meets an error: it sets the variable that is named, or starts what did not answer."""
    names = (variable.partition("=")[0] for variable in variables)
    is_refused = re.search(r"(?i)refused|(?:not|n't|unable to) (?:connect|reach)", error)
    return any(len(name) > 3 and name in error for name in names) or bool(
        is_refused and any(map(_STARTS_A_SERVICE.search, steps))
    )


def prepares(steps: Iterable[str]) -> bool:
    """Whether one of the steps is named as those that set a project up are."""
    return any(map(_PREPARES.search, steps))


def lacked_a_target(failed: Attempt, worked: Step) -> bool:
    """Whether a command asked to be told what to work on, and then was."""
    is_given = bool(set(worked.arguments) - set(failed.step.arguments)) and not failed.step.job.targets
    return is_given and not failed.ran_tests and bool(_ASKS_FOR_A_TARGET.search(failed.error))


def may_cure_a_test(error: str, added: Iterable[str]) -> bool:
    """Whether what was added to a command may be why a test that had failed then passed."""
    return any(_SETS_TESTS_UP.search(each) or not _COMPARES.search(error) for each in added)


def is_a_slip(failed: Recipe, worked: Recipe) -> bool:
    """Whether one is the other mistyped. A letter more or less makes another program, but not another option."""
    ours, theirs = ({word.partition("=")[0] for word in each.text.split()} for each in (failed, worked))
    return any(
        any(sorted(word) == sorted(other) and not re.search(r"\d", word) for other in theirs - ours)
        or (word.startswith("--") and get_close_matches(word, theirs - ours, cutoff=_ALIKE))
        for word in ours - theirs
    )
