"""The commands `install` and `uninstall`. They edit the user's own files, so they never go through the daemon."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ..terminal import say, warn
from .common import Invocation, common_options

if TYPE_CHECKING:
    from ..installer.plan import Plan

CLIENTS = ("claude", "codex", "gemini", "opencode", "copilot", "cursor", "vscode")

_clients = click.Choice(CLIENTS, case_sensitive=False)
_scopes = click.Choice(("local", "user", "project"), case_sensitive=False)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")


@click.command()
@click.argument("client", type=_clients, metavar="CLIENT", required=False)
@click.option("--hooks/--no-hooks", default=None, help="Add hooks, or take them out. Default: leave them as they are.")
@click.option("--resume", is_flag=True, help="With hooks that load the checked handoff at the start of a conversation.")
@click.option("--enforce", is_flag=True, help="With hooks that deny a tool call when a guard refuses it.")
@click.option("--ridges", is_flag=True, help="With hooks that answer a long file's first whole read with its ridge.")
@click.option(
    "--scope",
    type=_scopes,
    help="local: you, in this project. user: you, in all projects. project: everyone, through files to commit. "
    "Default: local for claude, cursor and vscode, else user.",
)
@click.option("--print", "printing", is_flag=True, help="Print the server's entry for any MCP client; change nothing.")
@_dry_run_option
@common_options
def install(
    invocation: Invocation,
    client: str | None,
    hooks: bool | None,
    resume: bool,
    enforce: bool,
    ridges: bool,
    scope: str | None,
    printing: bool,
    dry_run: bool,
) -> int:
    """Connect an agent to Ridgeline.

    CLIENT is claude, codex, gemini, opencode, copilot, cursor or vscode. Each gets the MCP server. The first five
    also get a few lines of instructions, and the first three get hooks if you ask. Your other settings stay, and by
    default git sees no change. For any other MCP client, leave CLIENT out and use --print.

    \b
    Example:
      ridgeline install claude --hooks --dry-run
      ridgeline install --print
    """
    from ..installer.agents import AGENTS
    from ..installer.plan import plan_install

    options = {"--resume": resume, "--enforce": enforce, "--ridges": ridges}
    flags = tuple(flag for flag, given in options.items() if given)
    if flags and hooks is False:
        raise click.UsageError(f"{flags[0]} needs hooks, so leave out --no-hooks")
    wanted = True if flags else hooks
    if printing:
        if wanted:
            raise click.UsageError("--print shows the MCP server alone; --dry-run shows hooks too")
        return _print_entry(invocation, client, scope)
    if not client:
        raise click.UsageError(f"choose a CLIENT from: {', '.join(CLIENTS)}; for any other, use --print")
    return _run(invocation, dry_run, lambda: plan_install(AGENTS[client], invocation.root, scope, wanted, flags))


@click.command()
@click.argument("client", type=_clients, metavar="CLIENT")
@click.option("--scope", type=_scopes, help="Only this one. Default: all three, except for files that git tracks.")
@_dry_run_option
@common_options
def uninstall(invocation: Invocation, client: str, scope: str | None, dry_run: bool) -> int:
    """Take Ridgeline out of an agent's settings, and nothing else.

    CLIENT is claude, codex, gemini, opencode, copilot, cursor or vscode. Your indexes and memories stay.

    \b
    Example:
      ridgeline uninstall claude
    """
    from ..installer.agents import AGENTS
    from ..installer.plan import plan_uninstall

    return _run(invocation, dry_run, lambda: plan_uninstall(AGENTS[client], invocation.root, scope))


def _print_entry(invocation: Invocation, client: str | None, scope: str | None) -> int:
    from ...layers.text.escapes import one_line, to_json
    from ..installer.agents import AGENTS
    from ..installer.entries import INSTRUCTIONS
    from ..installer.printing import printed_entry

    pin_root = bool(click.get_current_context().params.get("root"))
    entry = printed_entry(AGENTS[client] if client else None, invocation.root, scope, pin_root=pin_root)
    if invocation.as_json:
        say(to_json(entry.data | {"instructions": "\n".join(INSTRUCTIONS)}))
        return 0
    say(entry.text.rstrip())
    if not client and not pin_root:
        warn(one_line(f"if the client starts servers outside the project, print this with --root {invocation.root}"))
    return 0


def _run(invocation: Invocation, dry_run: bool, make_plan: Callable[[], "Plan"]) -> int:
    from ...layers.text.escapes import one_line, to_json
    from ..installer import summary
    from ..installer.plan import carry_out

    plan = make_plan() if dry_run else carry_out(make_plan)
    if invocation.as_json:
        say(to_json(summary.as_json(plan, dry_run)))
        return 0
    if not dry_run:
        say(summary.as_text(plan))
    elif plan.changes:
        say(summary.as_diff(plan))
    else:
        warn("nothing would change")
    for warning in plan.warnings:
        warn(one_line(warning))
    return 0
