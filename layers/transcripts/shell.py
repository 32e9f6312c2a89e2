"""Tells when a shell command only prints a file, which is how Codex reads, and how the others sometimes do."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from .events import Command, Event, FileRead
from .records import located

_MAX_COMMAND_CHARS = 2000
_PRINTERS = {"bat", "cat", "head", "nl", "sed", "tail"}
_PRINTS = re.compile(rf"\b(?:{'|'.join(sorted(_PRINTERS))}) ")
_TAKES_A_VALUE = {"head": {"-n", "-c"}, "tail": {"-n", "-c"}, "nl": {"-b", "-v", "-w"}, "bat": {"-r"}}
_LINE_RANGES = re.compile(r"(?:\d+(?:,(?:\+?\d+|\$))?p;? ?)+")
_EXPANDED = re.compile(r"[*?$`{]|^~")


def command_events(command: Command, key: str, at: str, cwd: str) -> Iterator[Event]:
    if command.text:
        yield command
    if not command.exit_code and command.output and (path := printed_file(command.text, cwd)):
        yield FileRead(key, at, path, command.output)


def printed_file(command: str, cwd: str) -> str | None:
    """The one file whose lines are all that the command prints. Output from several cannot be shared out."""
    if len(command) > _MAX_COMMAND_CHARS or "\n" in command.strip() or not _PRINTS.search(command):
        return None
    lexer = shlex.shlex(command.replace("2>/dev/null", "").replace("2>&1", ""), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    if len(words) > 3 and words[0] == "cd" and words[2] == "&&":
        cwd, words = located(cwd, words[1]), words[3:]
    stages: list[list[str]] = [[]]
    for word in words:
        if word == "|":
            stages.append([])
        elif not word.strip("();<>|&"):
            return None
        else:
            stages[-1].append(word)
    first, *later = (_operands(stage) for stage in stages)
    if first is None or len(first) != 1 or any(operands != [] for operands in later) or _EXPANDED.search(first[0]):
        return None
    return located(cwd, first[0])


def _operands(words: list[str]) -> list[str] | None:
    """The files that one program prints. None if it does something else."""
    program = os.path.basename(words[0]) if words else ""
    if program not in _PRINTERS:
        return None
    valued = _TAKES_A_VALUE.get(program, ())
    found = [word for before, word in pairwise(words) if word[0] != "-" and before not in valued]
    if program != "sed":
        return found
    only_prints = [word for word in words if word[0] == "-"] == ["-n"] and found and _LINE_RANGES.fullmatch(found[0])
    return found[1:] if only_prints else None
