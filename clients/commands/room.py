"""The `room` command: who is at work, a stream of its events, and `room say`."""

import json
import time

import click

from ...layers.text.escapes import to_json
from .. import terminal
from .common import Invocation, common_options, show

_POLL_SECONDS = 0.5


@click.group(invoke_without_command=True)
@click.option("--follow", is_flag=True, help="Print events as they happen, one a line, until interrupted.")
@common_options
def room(invocation: Invocation, follow: bool) -> int:
    """Show who is at work in this repository's worktrees.

    It lists each live conversation's actor, branch and goal, and the symbols that it changed and has not merged.

    \b
    Example:
      ridgeline room
      ridgeline room --follow --json
    """
    context = click.get_current_context()
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise click.UsageError("put the options after `say`")
        return 0
    return _follow(invocation) if follow else invocation.run("event", action="room")


@room.command()
@click.argument("text")
@click.option("--to", metavar="ACTOR", help="Only for this actor, such as codex.")
@click.option("--actor", "author", metavar="NAME", help="Its author. Default: the agent that runs it, or user.")
@common_options
def say(invocation: Invocation, text: str, to: str | None, author: str | None) -> int:
    """Leave a note that the others get at their next event.

    \b
    Example:
      ridgeline room say "I am renaming rotate_token" --to codex
    """
    return invocation.run("event", action="room_say", text=text, to=to, author=author)


def _follow(invocation: Invocation) -> int:
    cursor = {"started": time.time()}
    while True:
        outcome = invocation.ask("event", action="room_follow", cursor=cursor, format="json", notices=False)
        if outcome.error:
            return show(outcome)
        reply = json.loads(outcome.output)
        for event in reply["events"]:
            terminal.say(to_json(event) if invocation.as_json else event["summary"])
        cursor = reply["cursor"]
        time.sleep(_POLL_SECONDS)
