"""Judges from its words what a shell line does: which files it prints or changes, and what harm it may do.

Printing is how an agent reads without a read tool.

Harm is asked about in three ways, since each has its own safe side. Advice must be safe to repeat unasked, so any
doubtful word bars it (`is_safe`). A plan's command is risky unless it is known to look, build or test
(`risk_of_command`). And a remedy is not learnt from a run that came after something was destroyed (`destroys`).
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from .jobs import Step
from .lines import Pipeline, parse_script, read_pipeline

_CHANGES_FILES = re.compile(
    r"\b(?:sed|perl) +(?:-\w+ +)*-\w*i|\b(?:apply_)?patch\b|\b(?:mv|tee|touch|ln|cp) |--(?:fix|write|auto-?correct)"
    r"|\bgit (?:-C \S+ )?(?:checkout|switch|stash|apply|restore|reset|revert|pull|merge|rebase|cherry-pick|clean)\b"
    r"|\b(?:cat|echo|printf)\b[^|;&]{0,300}(?<![\d&])>|\.write(?:_text|File\w*)?\(|\bgo (?:get|mod tidy)\b"
)
_KEEPS_A_LOG = re.compile(r"\| *tee (?:-a )?\S+")
_WRITES_A_FILE = re.compile(r"\b(?:cat|tee)\b[^|;&\n]{0,100}?(?<![>\d])> *(?!/dev/)([\w./-]+)")
_REMOVES = re.compile(r"\brm ([^;&|\n]+)")
_REMOVES_PLAIN_FILES = re.compile(r"\brm (?:-f )?([\w./ -]+)(?=$|[;&\n])")
_DESTROYS = re.compile(r"(?:^|[;&|\n]) *(?:sudo|rm|p?kill(?:all)?|xargs (?:kill|rm)|chmod -?R? ?0?777)\b")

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

_LOOKS_OR_TESTS = re.compile(
    r"cat|cd|echo|find|grep|ls|mkdir|rg|touch|add|checkout|ci|commit|describe|diff|fetch|get|install|list|log|plan|pull"
    r"|push|show|status|switch|\w*(?:tests?|spec|lint|check|build|compile|fmt|format)|jest|mypy|phpunit|ruff|tox|tsc|vet"
    r"|clippy|verify"
)
_HARMFUL_WORD = re.compile(
    r"drop|delet|erase|destroy|purge|prune|flush|wipe|truncate|force|hard|deploy|publish|upload|migrate|release|grade"
    r"|\b(?:rm|rb|rmi|del|apply|reset|exec|uninstall)\b|(?<!git )(?<!-)\bpush\b|\bhelm\b"
    r"|\s[+:]\w|\s-[a-z]{0,2}f[a-z]{0,2}\b|\bbranch\s+-d\b|\bcheckout\s.*(?:--\s|\B\.$)",
    re.IGNORECASE,
)
_OVERWRITES = re.compile(r"(?<![\d&=-])>(?![>&]| ?/dev/null)")

_MAX_PRINTING_CHARS = 2000
_PRINTERS = {"bat", "cat", "head", "nl", "sed", "tail"}
_NAMES_A_PRINTER = re.compile(rf"\b(?:{'|'.join(sorted(_PRINTERS))})\s")
_OPTIONS_WITH_VALUE = {
    "head": {"-n", "-c"},
    "tail": {"-n", "-c"},
    "nl": {"-b", "-v", "-w"},
    "bat": {"-r", "--line-range"},
}
_SED_LINE_RANGES = re.compile(r"(?:\d+(?:,(?:\+?\d+|\$))?p;? ?)+")
_EXPANDED_NAME = re.compile(r"[*?$`{]|^~")
_WHOLE_PRINTERS = ("cat", "nl", "bat")
_DEFAULT_COUNT = 10
_COUNT_OPTION = re.compile(r" (?:-n ?|--lines[= ]|-)([+-]?)(\d{1,9})(?= |\Z)")
_BYTES_OPTION = re.compile(r" (?:-c|--bytes)")
_BAT_RANGE = re.compile(r" (?:-r ?|--line-range[= ])(\d{0,9}):(\d{0,9})(?= |\Z)")
_SED_RANGE = re.compile(r"(\d{1,9})(?:,(\+?)(\d{1,9}|\$))?p")


class Risk(IntEnum):
    """How much harm a command or a plan's action may do."""

    HARMLESS = 0
    UNKNOWN = 1
    """It counts as risky, unless the plan says that it is not."""
    RISKY = 2


def is_safe(command: str) -> bool:
    """Whether a command lifts no check, destroys nothing and leaves the machine as it is, as far as its words tell."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=-D)|[\W_]+", " ", re.sub(r"--rm\b", "", command)).lower()
    by_spelling = _LIFTS_BY_A_LETTER.search(command) or _CHANGES_THE_MACHINE.search(command)
    return not (by_spelling or _LIFTS_OR_DESTROYS.search(" ".join(words.split())))


def lifts_a_check(step: Step) -> bool:
    """Whether a step passes only by checking less. The names of its tests do not count, whatever their words."""
    extras = " ".join([*step.variables, *step.options])
    return not is_safe(extras) or bool(_TAKES_AS_RIGHT.search(extras) or _LIFTS_BY_A_LETTER.search(step.text))


def risk_of_command(command: str) -> Risk:
    """Harmless only if the program, or what it is asked to do, is known to look, build or test."""
    operands = [word.rpartition("/")[2] for word in command.strip("`").split() if word[0] != "-" and "=" not in word]
    if _OVERWRITES.search(command.replace(">>", "")):
        return max(Risk.UNKNOWN, risk_of_command(command.partition(">")[0] or "_"))
    if operands and re.fullmatch(r"grep|rg|\w+test|jest|rspec", operands[0]):  # its words only pick lines or tests
        return Risk.HARMLESS
    if _HARMFUL_WORD.search(re.sub(r"\S*test\S*|'[^']*\*[^']*'", "", command)):
        return Risk.RISKY
    is_one_word = len(command.split()) == 1 and command.isalnum()
    return Risk.HARMLESS if is_one_word or any(map(_LOOKS_OR_TESTS.fullmatch, operands[:3])) else Risk.UNKNOWN


def destroys(line: str, own_files: Collection[str]) -> bool:
    """Whether a line removes, kills or takes rights. Tidying up files with these base names does not count."""

    def unless_own(removal: re.Match[str]) -> str:
        return "" if all(os.path.basename(each) in own_files for each in removal[1].split()) else removal[0]

    return bool(_DESTROYS.search(_REMOVES_PLAIN_FILES.sub(unless_own, line)))


def changes_files(line: str) -> bool:
    """Whether a line may edit the project's files, other than by keeping a log."""
    return bool(_CHANGES_FILES.search(_KEEPS_A_LOG.sub("", line)))


def written_files(line: str) -> list[str]:
    """The files that a line writes whole, as with `cat > FILE`."""
    return _WRITES_A_FILE.findall(line)


def removed_files(line: str) -> list[str]:
    """The words that a line gives to `rm`."""
    return [word for removal in _REMOVES.findall(line) for word in removal.split()]


class Printing(NamedTuple):
    """A file that a command prints, and the programs that its lines pass through."""

    path: str
    """Relative to where the command starts, unless it is absolute."""
    programs: list[list[str]]

    @property
    def is_whole(self) -> bool:
        """Whether no range was asked for."""
        return all(
            os.path.basename(words[0]) in _WHOLE_PRINTERS and not _BAT_RANGE.search(" ".join(words))
            for words in self.programs
        )

    def spans(self, line_count: int) -> list[tuple[int, int]]:
        """The first and last line of each stretch that is printed, from a file of so many lines."""
        lines: Sequence[int] = range(1, line_count + 1)
        for words in self.programs:
            lines = _let_through(lines, os.path.basename(words[0]), " ".join(words))
        stretches = groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0])
        numbers = ([number for _, number in stretch] for _, stretch in stretches)
        return [(stretch[0], stretch[-1]) for stretch in numbers]


def printings(script: str) -> Iterator[Printing]:
    """Each file that the script prints with `cat`, `head`, `sed -n` and their like, alone or piped into each other."""
    for pipeline in filter(None, printing_pipelines(script)):
        names, (first, *filters) = _files_of(pipeline), pipeline.commands
        if len(names) > 1 and (filters or os.path.basename(first[0]) == "sed"):
            continue  # the lines are counted through all the files
        for name in names:
            if not _EXPANDED_NAME.search(name):
                yield Printing(os.path.normpath(os.path.join(pipeline.folder, name)), pipeline.commands)


def printed_file(line: str, cwd: str) -> str | None:
    """The one file whose lines are all that the command prints. Output from several cannot be shared out."""
    pipeline = read_pipeline(line) if _may_print_files(line) else None
    if pipeline and len(names := _files_of(pipeline)) == 1 and not _EXPANDED_NAME.search(names[0]):
        return os.path.normpath(os.path.join(cwd, pipeline.folder, names[0]))
    return None


def only_prints(script: str) -> bool:
    """Whether the script prints files and does nothing else, so that nothing is lost if it does not run."""
    steps = list(printing_pipelines(script))
    return bool(steps) and all(step and None not in map(printed_names, step.commands) for step in steps)


def printing_pipelines(script: str) -> Iterator[Pipeline | None]:
    """The steps of a script that may print files, each with the folder that any `cd` before it leads to.

    A step that is no plain pipeline is given as None.
    """
    if not _may_print_files(script):
        return
    try:
        pending = list(reversed(parse_script(script).named_children))
    except TimeoutError:
        return
    folder = "."
    while pending:
        node = pending.pop()
        if node.type == "list":
            pending += reversed(node.named_children)
            continue
        match read_pipeline(script[node.start_byte : node.end_byte]):
            case Pipeline([["cd", target]], _):
                folder = os.path.join(folder, target)
            case Pipeline(commands, target):
                folder = os.path.normpath(os.path.join(folder, target))
                yield Pipeline(commands, folder)
            case None:
                yield None


def printed_names(words: list[str]) -> list[str] | None:
    """The files that one program prints. None if it does something else."""
    program = os.path.basename(words[0])
    if program not in _PRINTERS or not all(words):
        return None
    options_with_value = _OPTIONS_WITH_VALUE.get(program, ())
    operands = [word for before, word in pairwise(words) if word[0] != "-" and before not in options_with_value]
    if program != "sed":
        return operands
    options = [word for word in words if word[0] == "-"]
    only_prints = options == ["-n"] and operands and _SED_LINE_RANGES.fullmatch(operands[0])
    return operands[1:] if only_prints else None


def _may_print_files(line: str) -> bool:
    """Spares the parser the lines that cannot be a plain printing of files, which are most."""
    return len(line) <= _MAX_PRINTING_CHARS and _NAMES_A_PRINTER.search(line) is not None


def _files_of(pipeline: Pipeline) -> list[str]:
    """The files that the first program prints, if the others only pick among its lines."""
    names, *later_names = map(printed_names, pipeline.commands)
    return names if names and all(each == [] for each in later_names) else []


def _let_through(lines: Sequence[int], program: str, command: str) -> Sequence[int]:
    """The line numbers that a program prints of those that it is given."""
    if program == "sed":
        return _in_sed_ranges(lines, command)
    if program == "bat" and (found := _BAT_RANGE.search(command)):
        return lines[max(int(found[1] or 1) - 1, 0) : int(found[2] or len(lines))]
    if program not in ("head", "tail"):
        return lines
    if _BYTES_OPTION.search(command):
        return []
    found = _COUNT_OPTION.search(command)
    sign, count = (found[1], int(found[2])) if found else ("", _DEFAULT_COUNT)
    before_the_last = max(len(lines) - count, 0)
    if program == "head":
        return lines[:before_the_last] if sign == "-" else lines[:count]
    return lines[max(count - 1, 0) :] if sign == "+" else lines[before_the_last:]


def _in_sed_ranges(lines: Sequence[int], command: str) -> list[int]:
    chosen: set[int] = set()
    for start, plus, end in _SED_RANGE.findall(command):
        first = int(start)
        last = len(lines) if end == "$" else int(end or start)
        if plus:
            last += first
        chosen.update(lines[max(first - 1, 0) : max(first, last)])
    return sorted(chosen)
