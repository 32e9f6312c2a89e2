"""The `run` command, which runs a program and records how it ended as a receipt."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ...daemon.outcome import Outcome
from ...vaults.errors import RidgelineError
from ..terminal import warn
from .common import Invocation, actor_option, common_options, complete_file

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument(
    "words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED, shell_complete=complete_file
)
@actor_option
@common_options
def run(invocation: Invocation, words: tuple[str, ...], actor: str) -> int:
    """Run a command, and record how it ended as a receipt.

    Its output, signals and exit code pass through, and it runs even if nothing can be recorded. While the files stay
    as they are, `run:COMMAND` then holds if it exited 0, and `fails:COMMAND` if not. It runs in this folder, or in
    --root if you are outside it. --json prints the record on stderr.

    \b
    Example:
      ridgeline run -- pytest -q
    """
    from .passthrough import end_like, pass_through

    cwd = Path(os.path.realpath(invocation.fields.get("cwd", invocation.root)))
    elsewhere = None if cwd.is_relative_to(invocation.root) else invocation.root
    before = _ask(invocation, action="begin", format="text")
    try:
        finished = pass_through(words, elsewhere)
    except OSError as error:
        warn(f"cannot run {words[0]!r} ({error.strerror}){_remedy(words[0])}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    if not finished.interrupted:
        code = finished.code if finished.code >= 0 else 128 - finished.code
        ended = {"words": list(words), "exit_code": code, "output": finished.output, "cwd": str(elsewhere or cwd)}
        after = _ask(invocation, action="record", format="json", before=before.output, actor=actor, **ended)
        _report(after, invocation.as_json)
    invocation.transport.close()
    return end_like(finished.code)


def _remedy(program: str) -> str:
    """What to write instead, if the name of a program that did not start looks like shell syntax."""
    if " " in program:
        return "; for a shell line, write: run -- sh -c 'LINE'"
    if "=" in program:
        return "; to set a variable, write: run -- env NAME=VALUE COMMAND"
    return ""


def _ask(invocation: Invocation, **fields: Any) -> Outcome:
    try:
        return invocation.transport.call("receipt", invocation.fields | fields)
    except (RidgelineError, OSError) as error:
        return Outcome(code=1, error=str(error))


def _report(outcome: Outcome, as_json: bool) -> None:
    """Says nothing when all is well, unless a person is watching."""
    from ...layers.text.escapes import one_line

    if sys.stderr is None:
        return
    with suppress(OSError):
        if outcome.error:
            warn(f"not recorded: {outcome.error}")
        elif as_json:
            print(outcome.output, file=sys.stderr)
        else:
            recorded = json.loads(outcome.output)
            if recorded.get("problem"):
                warn(recorded["problem"])
            elif os.isatty(2):
                warn(f"recorded {one_line(recorded['receipt'])}")
