"""Works out which lines of which files a shell line prints, which is how an agent reads without a read tool."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from .lines import Pipeline, parse_script, read_pipeline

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
