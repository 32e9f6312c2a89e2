"""The commands for several agents at once: `review` and `room`."""

import json
import time
from typing import Any

import click

from ...layers.text.display import to_json
from ...vaults.limits import MAX_REQUEST_BYTES
from .. import terminal
from ..user_files import read_input
from .common import Invocation, common_options, complete_file, show

# The `review` commands: open, submit, show and respond.

_reviewer_option = click.option("--actor", metavar="NAME", required=True, help="The reviewer.")


@click.group()
def review() -> None:
    """Have two other actors review a change, blind.

    \b
    Example:
      ridgeline review open --actor claude
    """


@review.command("open")
@click.option("--base", metavar="REF", help="What the change starts from. Default: where the branch began.")
@click.option("--actor", metavar="AUTHOR", required=True, help="Who made the change, and so cannot review it.")
@common_options
def open_review(invocation: Invocation, **options: Any) -> int:
    """Freeze the change, and print its id and its brief.

    \b
    Example:
      ridgeline review open --base main --actor claude
    """
    return invocation.run("handoff", action="review_open", **options)


@review.command()
@click.argument("review_id", metavar="ID")
@_reviewer_option
@click.option(
    "--from", "source", metavar="FILE", required=True, shell_complete=complete_file, help="The claims; - is stdin."
)
@common_options
def submit(invocation: Invocation, review_id: str, actor: str, source: str) -> int:
    """Hand in a review, which stays hidden until both are in.

    Each claim is a flaw, with receipts as in a handoff. No claims says that no flaw was found.

    \b
    Example:
      echo '{"claims": []}' | ridgeline review submit 3f9a01bc --actor codex --from -
    """
    text = read_input(source, MAX_REQUEST_BYTES, "the review")
    return invocation.run("handoff", action="review_submit", id=review_id, actor=actor, source=text)


@review.command("show")
@click.argument("review_id", metavar="[ID]", required=False)
@common_options
def show_review(invocation: Invocation, review_id: str | None) -> int:
    """Show the brief or, once both are in, the reviews.

    Without ID, it shows the latest.

    \b
    Example:
      ridgeline review show 3f9a01bc
    """
    return invocation.run("handoff", action="review_show", id=review_id)


@review.command()
@click.argument("review_id", metavar="ID")
@click.argument("claim", type=int)
@click.argument("stance", type=click.Choice(["concede", "rebut", "carry"]))
@_reviewer_option
@click.option("--receipt", "receipts", metavar="RECEIPT", multiple=True, help="Evidence for a rebuttal. Repeatable.")
@click.option("--reason", metavar="TEXT", default="", help="Your position, in words.")
@common_options
def respond(invocation: Invocation, review_id: str, receipts: tuple[str, ...], **options: Any) -> int:
    """Answer one of the other reviewer's claims.

    CLAIM is its number in `review show`. `carry` keeps it in dispute without evidence.

    \b
    Example:
      ridgeline review respond 3f9a01bc 2 rebut --actor codex --receipt 'run:pytest -q'
    """
    return invocation.run("handoff", action="review_respond", id=review_id, receipts=list(receipts), **options)


# The `room` command: who is at work, a stream of its events, and `room say`.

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
