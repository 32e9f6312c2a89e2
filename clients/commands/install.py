"""The commands `install` and `uninstall`. They edit the user's own files here, and never through the daemon."""

from functools import partial
from typing import TYPE_CHECKING

import click

from ...layers.text.display import to_json
from ..terminal import Invocation, say, warn
from .common import Command, flag

if TYPE_CHECKING:
    from ..installer.plan import Plan

CLIENTS = ("claude", "codex", "gemini", "opencode", "copilot", "cursor", "vscode")

_clients = click.Choice(CLIENTS, case_sensitive=False)
_scopes = click.Choice(("local", "user", "project"), case_sensitive=False)
_dry_run_option = flag("--dry-run", help="Show the diff, and change nothing.")


@click.command(cls=Command)
@click.argument("client", type=_clients, metavar="[CLIENT]", required=False)
@click.option("--hooks/--no-hooks", default=None, help="Add hooks, or take them out.")
@flag("--resume", help="With hooks that load the checked handoff at the start of a conversation.")
@flag("--enforce", help="With hooks that deny a tool call when a guard refuses it.")
@flag("--ridges", help="With hooks that answer a long file's first whole read with its ridge.")
@click.option(
    "--scope",
    type=_scopes,
    help="local: you, in this project. user: you, in all projects. project: everyone, through files to commit. "
    "Default: local for claude, cursor and vscode, else user.",
)
@flag("--print", "printing", help="Print the server's entry for any MCP client; change nothing.")
@flag("--yes", "-y", help="With no CLIENT: agree without being asked.")
@_dry_run_option
def install(
    invocation: Invocation,
    client: str | None,
    hooks: bool | None,
    resume: bool,
    enforce: bool,
    ridges: bool,
    scope: str | None,
    printing: bool,
    yes: bool,
    dry_run: bool,
) -> int:
    """Connect your agents, and learn from past conversations.

    With no CLIENT it finds your agents, says what it will change, and asks once. Then it gives them tools and hooks,
    indexes the project, and learns from its past conversations, on this machine.

    CLIENT is claude, codex, gemini, opencode, copilot, cursor or vscode. It connects that one alone and reads no
    conversation. Each gets the MCP server. The first five also get a few lines of instructions, and the first three
    get hooks if you ask. Your other settings stay, and by default git sees no change. For any other, use --print.

    With a CLIENT, hooks stay as they are unless you give one of their five options; those that you then leave out are
    turned off. It exits 1 if an agent or a step had to be left out, and 2 if an agent's settings cannot be read.
    Install again after you upgrade or move Ridgeline.

    $ ridgeline install --dry-run
    $ ridgeline install claude --hooks --dry-run
    $ ridgeline install --print
    """
    from ..installer.agents import AGENTS
    from ..installer.plan import carry_out, plan_install

    options = {"--resume": resume, "--enforce": enforce, "--ridges": ridges}
    flags = tuple(name for name, is_given in options.items() if is_given)
    if flags and hooks is False:
        raise click.UsageError(f"{flags[0]} needs hooks, so leave out --no-hooks")
    wanted = True if flags else hooks
    if printing:
        if wanted:
            raise click.UsageError("--print shows the MCP server alone; --dry-run shows hooks too")
        return _print_entry(invocation, client, scope)
    if not client:
        from ..installer.dialogue import set_up

        return set_up(invocation, scope, hooks is not False, flags, agreed=yes, dry_run=dry_run)
    make_plan = partial(plan_install, AGENTS[client], invocation.root, scope, wanted, flags)
    _report(invocation, make_plan() if dry_run else carry_out(make_plan), dry_run)
    return 0


@click.command(cls=Command)
@click.argument("client", type=_clients, metavar="[CLIENT]", required=False)
@click.option("--scope", type=_scopes, help="Only this one. Default: all three, except for files that git tracks.")
@_dry_run_option
def uninstall(invocation: Invocation, client: str | None, scope: str | None, dry_run: bool) -> int:
    """Disconnect your agents, and stop reading their conversations.

    CLIENT is claude, codex, gemini, opencode, copilot, cursor or vscode; without it, all that have Ridgeline. Your
    other settings, your indexes and your memories stay. Run it in each project that has a `local` install.

    $ ridgeline uninstall claude
    """
    from ...vaults.state import state_home
    from ...vaults.switches import withdraw_consent
    from ..installer import dialogue
    from ..installer.agents import AGENTS
    from ..installer.plan import carry_out, plan_uninstall
    from ..installer.survey import installed_agents

    names = [client] if client else [each["name"] for each in installed_agents(invocation.root)]
    planners = [partial(plan_uninstall, AGENTS[name], invocation.root, scope) for name in names]
    # This comes first, so that no refusal below keeps the consent.
    was_learning = not dry_run and withdraw_consent(state_home(), invocation.root)
    plans = [make_plan() if dry_run else carry_out(make_plan) for make_plan in planners]
    if not dry_run and any(each == "user" for plan in plans for each, _ in plan.rewritten):
        was_learning |= withdraw_consent(state_home(), None)
    if invocation.as_json and not client:
        say(to_json({"agents": [dialogue.as_json(plan, dry_run) for plan in plans]}))
        return 0
    for plan in plans:
        _report(invocation, plan, dry_run)
    if not plans:
        say("No agent has Ridgeline here.")
    if was_learning and not invocation.as_json:
        say("Past conversations are no longer read; `ridgeline install` asks again.")
    return 0


def _print_entry(invocation: Invocation, client: str | None, scope: str | None) -> int:
    from ..installer.agents import AGENTS
    from ..installer.entries import INSTRUCTIONS, printed_entry

    pin_root = bool(click.get_current_context().params.get("root"))
    entry = printed_entry(AGENTS[client] if client else None, invocation.root, scope, pin_root=pin_root)
    if invocation.as_json:
        say(to_json(entry.data | {"instructions": "\n".join(INSTRUCTIONS)}))
        return 0
    say(entry.text.rstrip())
    if not client and not pin_root:
        warn(f"if the client starts servers outside the project, print this with --root {invocation.root}")
    return 0


def _report(invocation: Invocation, plan: "Plan", dry_run: bool) -> None:
    from ..installer import dialogue

    if invocation.as_json:
        say(to_json(dialogue.as_json(plan, dry_run)))
        return
    if not dry_run:
        say(dialogue.as_text(plan))
    elif plan.changes:
        say(dialogue.as_diff(plan))
    else:
        warn("nothing would change")
    warn(*plan.warnings)
