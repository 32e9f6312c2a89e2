"""One spelling for a command, so that a receipt finds its run; and which shell lines have an exit code of their own."""

import os
import re
import shlex
import threading
from pathlib import Path
from typing import NamedTuple

from ..shell import has_expansion, read_pipeline

_ASSIGNMENT = re.compile(r"\w+=")
_EVERYDAY_PROGRAMS = """
    ridgeline git gh ls cat head tail sed awk grep rg find fd wc tree pwd which type echo printf stat file less jq
    cd pushd popd export source . set unset exit exec eval ! mkdir touch cp mv rm chmod sleep kill ps apply_patch
"""
_NOT_CHECKS = frozenset(_EVERYDAY_PROGRAMS.split())

_MAX_RUNNING = 100


class Command(NamedTuple):
    """A program with its arguments, and the folder that it runs in."""

    words: tuple[str, ...]
    folder: str = "."
    """Where it ran, relative to the root."""

    @property
    def spelling(self) -> str:
        """The text that its runs are stored under: as a shell would take it, each secret a mark of its own."""
        from ..perimeter.redaction import redact_command  # every project loads this module, and few need the patterns

        words = self.words
        if words[0] == "env" and len(words) > 1 and _ASSIGNMENT.match(words[1]):  # `env A=1 x` is `A=1 x`
            words = words[1:]
        line = redact_command(words)
        return line if self.folder == "." else f"cd {shlex.quote(self.folder)} && {line}"


def folder_in(root: Path, folder: Path) -> str | None:
    """The folder's path relative to the root; None if it lies outside."""
    real = Path(os.path.realpath(folder))
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def read_command(line: str) -> Command | None:
    """A single command, perhaps after `cd FOLDER &&`. None for a pipe, a list or anything else with more parts."""
    match read_pipeline(line):
        case ([words], folder):
            return Command(tuple(words), folder)
    return None


def own_command(line: str, cwd: Path, root: Path) -> Command | None:
    """The check whose exit code is provably that of the shell `line`, run in `cwd`. Looking around is no check."""
    command = read_command(line)
    if command is None or "\0" in line or has_expansion(line) or not os.path.isdir(cwd / command.folder):
        return None
    program = next((word for word in command.words if not _ASSIGNMENT.match(word)), "cd")
    folder = folder_in(root, cwd / command.folder)
    if folder is None or (os.path.basename(program) or program) in _NOT_CHECKS:
        return None
    return Command(command.words, folder)


class RunningCommands:
    """Commands that a hook saw start, each with the fingerprint of that moment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: dict[tuple[str, str], tuple[Command, str]] = {}

    def add(self, key: tuple[str, str], command: Command, tree: str) -> None:
        """Notes a command's start. `key` is the conversation and the shell line; `tree` is the fingerprint."""
        with self._lock:
            self._started[key] = command, tree
            if len(self._started) > _MAX_RUNNING:
                del self._started[next(iter(self._started))]

    def take(self, key: tuple[str, str]) -> tuple[Command, str] | None:
        """Removes and returns what `add` noted."""
        with self._lock:
            return self._started.pop(key, None)

    def close(self) -> None:
        """Forgets them all."""
        self._started.clear()
