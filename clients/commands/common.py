"""The options that every command takes, and the way from a command to the service."""

import functools
import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ...daemon.outcome import Outcome
from ...vaults.roots import find_root
from ..door import Door
from ..terminal import at_terminal, progress_bar, say, warn

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

private_option = click.option("--private", is_flag=True, help="Show PRIVATE_SENSITIVE files too (at a terminal only).")


@dataclass(frozen=True)
class Invocation:
    root: Path
    as_json: bool
    door: Door

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """What every request from the command line carries."""
        fields = {"root": str(self.root), "format": "json" if self.as_json else "text", "terminal": at_terminal()}
        with suppress(OSError):
            fields["cwd"] = os.getcwd()
        return fields

    def ask(self, channel: str, **fields: Any) -> Outcome:
        """Shows progress and notices, and leaves the reply to the caller."""
        with progress_bar() as progress:
            outcome = self.door.call(channel, {**self.fields, "notices": True, **fields}, progress)
        for notice in outcome.notices:
            warn(notice)
        return outcome

    def run(self, channel: str, **fields: Any) -> int:
        """Prints the reply, and returns the exit code."""
        return show(self.ask(channel, **fields))


def show(outcome: Outcome) -> int:
    if outcome.error:
        warn(outcome.error)
    elif outcome.output:
        say(outcome.output)
    return outcome.code


def common_options(command: Callable[..., int]) -> Callable[..., int]:
    """Adds `--root`, `--json` and `--no-daemon`, and passes an `Invocation` first."""

    @click.option("--root", metavar="DIR", help="The project. Default: the git top level, else this folder.")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @click.option("--no-daemon", is_flag=True, help="Work in this process. Also RIDGELINE_NO_DAEMON=1.")
    @functools.wraps(command)
    def invoke(root: str | None, as_json: bool, no_daemon: bool, **options: Any) -> int:
        with closing(Door(daemon=not no_daemon)) as door:
            return command(Invocation(find_root(root), as_json, door), **options)

    return invoke
