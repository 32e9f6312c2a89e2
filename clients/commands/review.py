"""The `review` commands: open, submit, show and respond."""

from typing import Any

import click

from ...vaults.limits import MAX_REQUEST_BYTES
from ..user_files import read_input
from .common import Invocation, common_options, complete_file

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


@review.command()
@click.argument("review_id", metavar="[ID]", required=False)
@common_options
def show(invocation: Invocation, review_id: str | None) -> int:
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
