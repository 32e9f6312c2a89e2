"""The way from a command to the service, and from its reply to the terminal."""

import functools
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..daemon.outcome import Outcome
from .terminal import at_terminal, progress_bar, say, warn
from .transport import ServiceClient


class Invocation:
    """One run of a command: its project, its output format and its connection to the service."""

    def __init__(self, root: Path, as_json: bool, transport: ServiceClient) -> None:
        self.root = root
        self.as_json = as_json
        self.transport = transport

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """What every request from the command line carries."""
        fields = {"root": str(self.root), "format": "json" if self.as_json else "text", "terminal": at_terminal()}
        with suppress(OSError):
            fields["cwd"] = os.getcwd()
        return fields

    def ask(self, channel: str, bar: tuple[str, ...] = (), /, **fields: Any) -> Outcome:
        """Sends a request, showing notices, and progress under the words in `bar`. The caller prints the reply."""
        with progress_bar(*bar) as progress:
            outcome = self.transport.call(channel, {**self.fields, "notices": True, **fields}, progress)
        for notice in outcome.notices:
            warn(notice)
        return outcome

    def run(self, channel: str, **fields: Any) -> int:
        """Sends a request, prints the reply, and returns the exit code."""
        return show(self.ask(channel, **fields))

    def find(self, command: str, words: Sequence[str], **options: Any) -> int:
        """Runs `query`, `read`, `why`, `fold` or `refs`. Text gives the nearest answer to a miss; JSON is exact."""
        if command == "query":
            return self.run("query", text=" ".join(words), **options)
        action = command if self.as_json else "look"
        if command == "fold":
            return self.run("fold", action=action, path=words[0], **options)
        if command == "refs":
            literal, regex = options.pop("literal", ()), options.pop("regex", ())
            names = [*words, *literal, *regex]
            return self.run("refs", action=action, name=names, literal=bool(literal), regex=bool(regex), **options)
        if not self.as_json:
            options["view"] = "why" if command == "why" else "lines"
        return self.run("read", action=action, targets=words, **options)


def show(outcome: Outcome) -> int:
    """Prints a reply or its error, and returns the exit code."""
    if outcome.error:
        warn(outcome.error)
    elif outcome.output:
        say(outcome.output)
    return outcome.code
