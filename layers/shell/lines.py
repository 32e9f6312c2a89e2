"""Reads shell command lines without running them, for hooks, receipts, transcripts and guards alike.

The bash grammar finds the structure, and `shlex` takes off the quotes. The parser is loaded on first use.
"""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from ...vaults.limits import PARSE_SECONDS

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_WORD_CHARS = 10_000
_UNUSUAL_CHARACTER = re.compile(r"[^\t\n\r -~]")
_QUOTING = re.compile(r"""['"\\\s]""")
_UNESCAPED_OPERATOR = re.compile(r"\n|(?<!\\)[|&;<>()]")
_SILENCING_REDIRECT = re.compile(r"(?:2>&1|[12&]?> ?/dev/null)(?=\s|\Z)")
_REVIEW_SUBMISSION = re.compile(r"\breview[\s\\]+submit\b")

# Types of node in the grammar.
_NOT_PLAIN = {
    *(";", ";;", "&", "||", "|&", "(", "((", ")", "<", "<<", ">", ">>", "comment", "compound_statement"),
    *("heredoc_redirect", "herestring_redirect", "command_substitution", "process_substitution"),
    "arithmetic_expansion",
}
_CALLS = {"command", "declaration_command", "unset_command", "variable_assignment"}
_JOINERS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_BRANCHING = {"for_statement", "while_statement", "if_statement", "case_statement", "negated_command"}
_QUOTED = {"string", "raw_string", "ansi_c_string"}
_ESCAPED_OR_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:[^"\\]|\\.)*+)\"""", re.DOTALL)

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
EXPANDED_NAME = re.compile(r"[*?$`{]|^~")


class Pipeline(NamedTuple):
    """One command, or several joined by `|`, perhaps after `cd FOLDER &&`."""

    commands: list[list[str]]
    """The words of each, without their quotes."""
    folder: str = "."


class Simple(NamedTuple):
    """One program's call in a script."""

    words: list[str]
    """Without their quotes, and with any assignments that come first."""
    then: str
    """What joins it to the next: `&&`, `||`, `|`, `&` or `;`. Empty for the last."""


def in_order(script: str) -> list[Simple]:
    """The script's commands as they follow one another, without those inside a word, such as `$(pwd)`.

    The end of a loop or a condition counts as a command with no words. Raises TimeoutError like `all_commands`.
    """
    found: list[Simple] = []
    pending: list[Node | None] = [_parse(script)]
    while pending:
        node = pending.pop()
        if node is None or node.type in _CALLS:
            parts = [] if node is None else [node] if node.type == "variable_assignment" else node.children
            if found and not found[-1].then:
                found[-1] = found[-1]._replace(then=";")
            texts = (script[part.start_byte : part.end_byte] for part in parts if not part.type.endswith("redirect"))
            found.append(Simple([_unquote(text) for text in texts], ""))
        elif node.type in _JOINERS and found:
            found[-1] = found[-1]._replace(then=_JOINERS[node.type])
        elif node.type not in ("heredoc_body", "file_redirect", "command_substitution", "function_definition"):
            pending += [None] if node.type in _BRANCHING else []
            pending += reversed(node.children)
    return found


def all_commands(script: str) -> Iterator[list[str]]:
    """The words of every command anywhere in a script. Raises TimeoutError if it takes too long to parse."""
    pending = [_parse(script)]
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            yield [_unquote(script[part.start_byte : part.end_byte]) for part in parts]


def read_pipeline(line: str) -> Pipeline | None:
    """The line as a pipeline. None if it has more to it, save redirections that only silence or merge its output."""
    try:
        steps = _split_steps(line.strip())
    except (TimeoutError, ValueError):
        return None
    match steps:
        case [commands] if all(commands):
            return Pipeline(commands)
        case [[["cd", folder]], commands] if all(commands):
            return Pipeline(commands, os.path.normpath(folder))
    return None


def has_expansion(line: str) -> bool:
    """Whether the shell would put a variable's value or a command's output in place of some of the line."""
    active_text = _ESCAPED_OR_QUOTED.sub(lambda quoted: re.sub(r"\\.", "", quoted[1] or ""), line)
    return "$" in active_text or "`" in active_text


def printing_pipelines(script: str) -> Iterator[Pipeline | None]:
    """The steps of a script that may print files, each with the folder that any `cd` before it leads to.

    A step that is no plain pipeline is given as None.
    """
    if not _may_print_files(script):
        return
    try:
        pending = list(reversed(_parse(script).named_children))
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


def printed_file(line: str, cwd: str) -> str | None:
    """The one file whose lines are all that the command prints. Output from several cannot be shared out."""
    pipeline = read_pipeline(line) if _may_print_files(line) else None
    if pipeline is None:
        return None
    names, *later_names = map(printed_names, pipeline.commands)
    rest_only_filters = all(each == [] for each in later_names)
    if names is None or len(names) != 1 or not rest_only_filters or EXPANDED_NAME.search(names[0]):
        return None
    return os.path.normpath(os.path.join(cwd, pipeline.folder, names[0]))


def _parse(script: str) -> "Node":
    """The tree of an ASCII copy of the script, so that its offsets count characters."""
    from ..parsing.grammars import parse

    source = _UNUSUAL_CHARACTER.sub("_", script).encode()
    return parse("bash", source, time.monotonic() + PARSE_SECONDS).root_node


def _split_steps(line: str) -> list[list[list[str]]]:
    """The line cut at each `&&`, then at each `|`, then into words. Raises ValueError for any other syntax."""
    steps = [[""]]
    position = 0
    for token in _tokens(_parse(line)):
        gap = line[position : token.start_byte].replace("\\\n", " ")
        text = line[token.start_byte : token.end_byte]
        hides_operator = token.type in ("word", "regex") and _UNESCAPED_OPERATOR.search(text)  # as after `==`
        if "\n" in gap or hides_operator:
            raise ValueError("more than one command")
        steps[-1][-1] += gap
        position = token.end_byte
        if token.type == "&&":
            steps.append([""])
        elif token.type == "|":
            steps[-1].append("")
        elif token.type != "file_redirect":
            steps[-1][-1] += text
        elif silencing := _SILENCING_REDIRECT.match(line, token.start_byte):
            position = silencing.end()  # the grammar counts the words after a redirection as part of it
        else:
            raise ValueError("a redirection")
    steps[-1][-1] += line[position:]
    return [[shlex.split(command) for command in step] for step in steps]


def _tokens(root: "Node") -> Iterator["Node"]:
    """The leaves, quoted strings and redirections, in order. Raises ValueError for what no pipeline holds."""
    pending = list(reversed(root.children))
    while pending:
        node = pending.pop()
        if node.type in _NOT_PLAIN:
            raise ValueError("not a plain command")
        if node.type == "file_redirect":
            yield node
            pending += reversed(node.children_by_field_name("destination")[1:])
        elif node.type in _QUOTED or not node.children:
            yield node
        else:
            pending += reversed(node.children)


def _unquote(word: str) -> str:
    if not _QUOTING.search(word):
        return word[:_MAX_WORD_CHARS]
    try:
        return " ".join(shlex.split(word[:_MAX_WORD_CHARS]))
    except ValueError:
        return word


def _may_print_files(line: str) -> bool:
    """Spares the parser the lines that cannot be a plain printing of files, which are most."""
    return len(line) <= _MAX_PRINTING_CHARS and _NAMES_A_PRINTER.search(line) is not None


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


def submits_a_review(line: str) -> bool:
    """Whether a line may hand in a blind review, whose words must then show nowhere else."""
    return bool(_REVIEW_SUBMISSION.search(line))


# Works out which lines of which files a shell command prints, which is how an agent reads without a read tool.

_WHOLE_PRINTERS = ("cat", "nl", "bat")
_DEFAULT_COUNT = 10
_COUNT_OPTION = re.compile(r" (?:-n ?|--lines[= ]|-)([+-]?)(\d{1,9})(?= |\Z)")
_BYTES_OPTION = re.compile(r" (?:-c|--bytes)")
_BAT_RANGE = re.compile(r" (?:-r ?|--line-range[= ])(\d{0,9}):(\d{0,9})(?= |\Z)")
_SED_RANGE = re.compile(r"(\d{1,9})(?:,(\+?)(\d{1,9}|\$))?p")

Lines = Sequence[int]
"""Line numbers of a file, in the order in which they are printed."""


class Printing(NamedTuple):
    """A file that a command prints, and the programs that its lines pass through."""

    path: str
    """Relative to where the command starts, unless it is absolute."""
    programs: list[list[str]]

    @property
    def is_whole(self) -> bool:
        """Whether no range was asked for."""
        return all(_name(words) in _WHOLE_PRINTERS and not _BAT_RANGE.search(_line(words)) for words in self.programs)

    def spans(self, line_count: int) -> list[tuple[int, int]]:
        """The first and last line of each stretch that is printed, from a file of so many lines."""
        lines: Lines = range(1, line_count + 1)
        for words in self.programs:
            if select := _SELECTORS.get(_name(words)):
                lines = select(lines, _line(words))
        stretches = groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0])
        numbers = ([number for _, number in stretch] for _, stretch in stretches)
        return [(stretch[0], stretch[-1]) for stretch in numbers]


def printings(script: str) -> Iterator[Printing]:
    """Each file that the script prints with `cat`, `head`, `sed -n` and their like, alone or piped into each other."""
    for pipeline in filter(None, printing_pipelines(script)):
        names, *later_names = map(printed_names, pipeline.commands)
        if not names or any(each != [] for each in later_names):
            continue
        if len(names) > 1 and (later_names or _name(pipeline.commands[0]) == "sed"):
            continue  # the lines are counted through all the files
        for name in names:
            if not EXPANDED_NAME.search(name):
                yield Printing(os.path.normpath(os.path.join(pipeline.folder, name)), pipeline.commands)


def only_prints(script: str) -> bool:
    """Whether the script prints files and does nothing else, so that nothing is lost if it does not run."""
    steps = list(printing_pipelines(script))
    return bool(steps) and all(step and None not in map(printed_names, step.commands) for step in steps)


def _name(words: list[str]) -> str:
    return os.path.basename(words[0])


def _line(words: list[str]) -> str:
    return " ".join(words)


def _count(command: str) -> tuple[str, int]:
    """The number of lines that `head` or `tail` is asked for, with its sign. Bytes count as no lines."""
    if _BYTES_OPTION.search(command):
        return "", 0
    found = _COUNT_OPTION.search(command)
    return (found[1], int(found[2])) if found else ("", _DEFAULT_COUNT)


def _head(lines: Lines, command: str) -> Lines:
    sign, count = _count(command)
    return lines[: max(len(lines) - count, 0)] if sign == "-" else lines[:count]


def _tail(lines: Lines, command: str) -> Lines:
    sign, count = _count(command)
    return lines[max(count - 1, 0) :] if sign == "+" else lines[max(len(lines) - count, 0) :]


def _sed(lines: Lines, command: str) -> Lines:
    chosen: set[int] = set()
    for start, plus, end in _SED_RANGE.findall(command):
        first = int(start)
        last = len(lines) if end == "$" else int(end or start)
        if plus:
            last += first
        chosen.update(lines[max(first - 1, 0) : max(first, last)])
    return sorted(chosen)


def _bat(lines: Lines, command: str) -> Lines:
    found = _BAT_RANGE.search(command)
    return lines[max(int(found[1] or 1) - 1, 0) : int(found[2] or len(lines))] if found else lines


_SELECTORS: dict[str, Callable[[Lines, str], Lines]] = {"head": _head, "tail": _tail, "sed": _sed, "bat": _bat}
