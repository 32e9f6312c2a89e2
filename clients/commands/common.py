"""The options that every command takes."""

import functools
from collections.abc import Callable
from contextlib import closing
from typing import Any

import click
from click.shell_completion import CompletionItem

from ...vaults.roots import find_root
from ..terminal import Invocation, show
from ..transport import ServiceClient

__all__ = [
    "Decorator",
    "Invocation",
    "actor_option",
    "common_options",
    "complete_file",
    "complete_folder",
    "private_option",
    "show",
]

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

private_option = click.option("--private", is_flag=True, help="Show PRIVATE_SENSITIVE files too (at a terminal only).")
actor_option = click.option("--actor", metavar="NAME", default="user", help="Whom to record. Default: user.")


def complete_file(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Has the shell complete a path. `click.Path` would too, but it looks for the path from the current folder only."""
    return [CompletionItem(typed, type="file")]


def complete_folder(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Has the shell complete the path of a folder."""
    return [CompletionItem(typed, type="dir")]


def common_options(command: Callable[..., int]) -> Callable[..., int]:
    """Adds `--root`, `--json` and `--no-daemon`, and passes an `Invocation` first."""

    @click.option(
        "--root",
        metavar="DIR",
        shell_complete=complete_folder,
        help="The project. Default: the git top level, else this folder.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @click.option("--no-daemon", is_flag=True, help="Work in this process. Also RIDGELINE_NO_DAEMON=1.")
    @functools.wraps(command)
    def invoke(root: str | None, as_json: bool, no_daemon: bool, **options: Any) -> int:
        with closing(ServiceClient(daemon=not no_daemon)) as transport:
            return command(Invocation(find_root(root), as_json, transport), **options)

    return invoke
