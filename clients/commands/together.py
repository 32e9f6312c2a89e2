"""The commands for several agents at once: `review` and `room`."""

import time
from typing import Any

import click

from ...layers.text.display import to_json
from ...vaults.limits import MAX_REQUEST_BYTES
from ..terminal import Invocation, say
from .common import FILE, Command, Group, flag, read_input

_POLL_SECONDS = 0.5
_reviewer_option = click.option("--actor", metavar="NAME", required=True, help="The reviewer.")


@click.group(cls=Group)
def review() -> None:
    """Have two other actors review a change, blind.

    $ ridgeline review open --actor claude
    """


@review.command("open")
@click.option("--base", metavar="REF", help="What the change starts from. Default: where the branch began.")
@click.option("--actor", metavar="AUTHOR", required=True, help="Who made the change, and so cannot review it.")
def open_review(invocation: Invocation, **options: Any) -> int:
    """Freeze the change, and print its id and its brief.

    Uncommitted and new files are part of it. Any edit then makes the review out of date, until it is undone.

    $ ridgeline review open --base main --actor claude
    """
    return invocation.run("handoff", action="review_open", **options)


@review.command()
@click.argument("id")
@_reviewer_option
@click.option("--from", "source", metavar="FILE", required=True, type=FILE, help="The claims; - is stdin.")
def submit(invocation: Invocation, source: str, **options: Any) -> int:
    """Hand in a review, which stays hidden until both are in.

    FILE is {"claims": [{"text": "", "for": [RECEIPT]}]}, with up to 50 claims in 100,000 bytes. Each claim is a flaw,
    with receipts as in `handoff write`. No claims says that no flaw was found. Keep FILE outside the worktree, which
    must not change. The author, a second submission and a third reviewer are refused.

    $ echo '{"claims": []}' | ridgeline review submit 3f9a01bc --actor codex --from -
    """
    text = read_input(source, MAX_REQUEST_BYTES, "the review")
    return invocation.run("handoff", action="review_submit", source=text, **options)


@review.command("show")
@click.argument("id", required=False)
def show_review(invocation: Invocation, **options: Any) -> int:
    """Show the brief or, once both are in, the reviews.

    Without ID, it shows the latest.

    $ ridgeline review show 3f9a01bc
    """
    return invocation.run("handoff", action="review_show", **options)


@review.command()
@click.argument("id")
@click.argument("claim", type=int)
@click.argument("stance", type=click.Choice(["concede", "rebut", "carry"]))
@_reviewer_option
@click.option("--receipt", "receipts", metavar="RECEIPT", multiple=True, help="Evidence to rebut. Up to 20 times.")
@click.option("--reason", metavar="TEXT", default="", help="Your position, in words.")
def respond(invocation: Invocation, **options: Any) -> int:
    """Answer one of the other reviewer's claims.

    CLAIM is its number in `review show`. `concede` is final, `rebut` needs a --receipt, and `carry` keeps it in dispute
    without evidence. There are two rounds.

    $ ridgeline review respond 3f9a01bc 2 rebut --actor codex --receipt 'run:pytest -q'
    """
    return invocation.run("handoff", action="review_respond", **options)


class _Room(Command, Group):
    """A command that also has a subcommand."""


@click.group(cls=_Room, invoke_without_command=True)
@flag("--follow", help="Print events as they happen, one a line, until interrupted.")
def room(invocation: Invocation, follow: bool) -> int:
    """Show who is at work in this repository's worktrees.

    It lists each live conversation's actor, branch and goal, and the symbols that it changed and has not merged. A
    conversation is live for 30 minutes after its hooks last ran. With --follow --json, each line has `event`, `time`,
    `actor`, `branch` and `summary`.

    $ ridgeline room
    $ ridgeline room --follow --json
    """
    context = click.get_current_context()
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise click.UsageError("put the options after `say`")
        return 0
    return _follow(invocation) if follow else invocation.run("event", action="room")


@room.command("say")
@click.argument("text")
@click.option("--to", metavar="ACTOR", help="Only for this actor, such as codex.")
@click.option("--actor", "author", metavar="NAME", help="Its author. Default: the agent that runs it, or user.")
def leave_note(invocation: Invocation, **options: Any) -> int:
    """Leave a note that the others get at their next prompt or tool call.

    TEXT has up to 1,000 characters. A conversation that starts within 30 minutes gets it too.

    $ ridgeline room say "I am renaming rotate_token" --to codex
    """
    return invocation.run("event", action="room_say", **options)


def _follow(invocation: Invocation) -> int:
    cursor = {"started": time.time()}
    while True:
        reply = invocation.fetch("event", action="room_follow", cursor=cursor, notices=False)
        for event in reply["events"]:
            say(to_json(event) if invocation.as_json else event["summary"])
        cursor = reply["cursor"]
        time.sleep(_POLL_SECONDS)
