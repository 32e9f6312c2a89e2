"""The `report` command, which shows its figures in the terminal or writes them as a page."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ..agents import agent_homes
from ..terminal import say, warn
from .common import Invocation, common_options, show


@click.command()
@click.option("--html", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE", help="Write one page.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Count from this day on.")
@click.option("--public", is_flag=True, help="Name only PUBLIC files, and no project or actor: for sharing.")
@common_options
def report(invocation: Invocation, html: Path | None, since: datetime | None, public: bool) -> int:
    """Show what repeated failures and reading cost your agents.

    It leads with the calls lost to errors that an earlier conversation had got past, and what agents were told. Then
    come the tokens in this project's Claude Code, Codex and Gemini CLI transcripts, what Ridgeline served, the state of
    the memories, and the guards. Nothing leaves this machine.

    \b
    Example:
      ridgeline report --html ~/report.html
    """
    fields = {"public": public, "since": since and since.date().isoformat(), **agent_homes(), **_time_zone()}
    if html:
        fields["format"] = "json"
    with _spinner():
        outcome = invocation.ask("status", action="report", **fields)
    if outcome.error or not html:
        return show(outcome)
    from ...layers.text.escapes import one_line
    from ..report.page import page_of
    from ..user_files import write_output

    write_output(html, page_of(outcome.output).encode())
    warn(one_line(f"wrote {html}"))
    if invocation.as_json:
        say(outcome.output)
    return 0


def _time_zone() -> dict[str, Any]:
    """Days begin where the user is. Today's offset serves where the zone has no name."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    offset = datetime.now().astimezone().utcoffset()
    return {"zone": name.rpartition("zoneinfo/")[2], "utc_offset": int(offset.total_seconds()) if offset else 0}


def _spinner() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("Reading transcripts")
