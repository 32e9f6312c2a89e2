"""One spelling for a command, so that a receipt finds its run; and which shell lines have an exit code of their own."""

import os
import re
import shlex
import threading
from pathlib import Path
from typing import NamedTuple

from ..perimeter.redaction import redact

_TOKEN = re.compile(
    r"""(?P<quiet> 2>&1 | [12&]?>[ ]?/dev/null )(?=\s|\Z)
    | (?P<continued> \\\n )
    | (?P<operator> [|&;<>()\n]+ )
    | (?P<word> (?: [^\s|&;<>()'"\\] | \\[^\n] | '[^']*' | "(?:[^"\\]|\\.)*+" )++ )
    | (?P<stray> \S )""",
    re.VERBOSE | re.DOTALL,
)
_LITERAL = re.compile(r"""\\.|'[^']*'|"((?:[^"\\]|\\.)*+)\"""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=")
_LOOKING = """
    ridgeline git gh ls cat head tail sed awk grep rg find fd wc tree pwd which type echo printf stat file less jq
    cd pushd popd export source . set unset exit exec eval ! mkdir touch cp mv rm chmod sleep kill ps apply_patch
"""
_NOT_CHECKS = frozenset(_LOOKING.split())

_MOST_UNDER_WAY = 100


class Command(NamedTuple):
    words: tuple[str, ...]
    folder: str = "."
    """Where it ran, relative to the root."""

    @property
    def spelling(self) -> str:
        """As a shell would take it, without secrets."""
        wrapped = self.words[0] == "env" and _ASSIGNMENT.match("".join(self.words[1:2]))  # `env A=1 x` is `A=1 x`
        line = redact(shlex.join(self.words[bool(wrapped) :]))
        return line if self.folder == "." else f"cd {shlex.quote(self.folder)} && {line}"


def folder_in(root: Path, folder: Path) -> str | None:
    real = Path(os.path.realpath(folder))
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def read_command(line: str) -> Command | None:
    """A single command, perhaps after `cd FOLDER &&`. None for a pipe, a list or anything else with more parts."""
    parts: list[list[str]] = [[]]
    for token in _TOKEN.finditer(line.strip()):
        if token["word"]:
            parts[-1] += shlex.split(token[0])
        elif token[0] == "&&":
            parts.append([])
        elif not (token["quiet"] or token["continued"]):
            return None
    match parts:
        case [[_, *_] as words]:
            return Command(tuple(words))
        case [["cd", folder], [_, *_] as words]:
            return Command(tuple(words), os.path.normpath(folder))
    return None


def own_command(line: str, cwd: Path, root: Path) -> Command | None:
    """The check whose exit code is provably that of the shell `line`, run in `cwd`. Looking around is no check."""
    command = read_command(line)
    if command is None or "\0" in line or _expands(line) or not os.path.isdir(cwd / command.folder):
        return None
    program = next((word for word in command.words if not _ASSIGNMENT.match(word)), "cd")
    folder = folder_in(root, cwd / command.folder)
    if folder is None or (os.path.basename(program) or program) in _NOT_CHECKS:
        return None
    return Command(command.words, folder)


def _expands(line: str) -> bool:
    """Whether the shell ran something other than the words as they are written."""
    unquoted = _LITERAL.sub(lambda found: "_" + re.sub(r"\\.|#", "", found[1] or ""), line)
    return bool(re.search(r"[$`]|(?:^|\s)#", unquoted))


class RunningCommands:
    """Commands that a hook saw start, each with the fingerprint of that moment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[tuple[str, str], tuple[Command, str]] = {}

    def add(self, key: tuple[str, str], command: Command, tree: str) -> None:
        with self._lock:
            self._started[key] = command, tree
            if len(self._started) > _MOST_UNDER_WAY:
                del self._started[next(iter(self._started))]

    def take(self, key: tuple[str, str]) -> tuple[Command, str] | None:
        with self._lock:
            return self._started.pop(key, None)

    def close(self) -> None:
        self._started.clear()
