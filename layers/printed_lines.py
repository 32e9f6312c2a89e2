"""Works out which lines of which files a shell command prints, which is how an agent reads without a read tool."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .shell import EXPANDED_NAME, printed_names, printing_pipelines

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
