"""Finds in a conversation's commands how its work is checked, and the failure that still stands."""

import os
import re
import shlex
from typing import NamedTuple

from ..jobs import CHECKS, INLINE
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..receipts import commands
from ..receipts.attempts import Attempt, read_attempt
from ..receipts.runs import last_lines
from ..text.decoding import storable
from ..text.phrases import clip_to_bytes
from ..transcripts.conversation import Conversation
from ..transcripts.events import Command, FileEdit
from ..visible_files import VisibleFiles
from .records import Check, Failure

_COMMAND_BYTES, _SUMMARY_BYTES = 240, 100
_LATEST_COMMANDS = 300
_PLAIN_OPTION = re.compile(r"--?[a-z][a-z-]{0,20}|\./\.\.\.|\d{1,2}")


class _Run(NamedTuple):
    """A command that was run to some purpose, with what happened to the files since."""

    command: Command
    attempt: Attempt
    is_outdated: bool
    is_own_script: bool
    """It runs a file that the agent wrote, to try something out."""
    is_removed: bool


def check_and_failure(conversation: Conversation, visible: VisibleFiles) -> tuple[Check | None, Failure | None]:
    """The command that works here with how it last ended, and the last failure that no later run supersedes.

    Neither is a receipt, since the tree that it ran on is unknown.
    """
    runs = _runs_of(conversation)
    shown = [at for at, run in enumerate(runs) if _may_show(run, visible)]
    failed = next((runs[at] for at in reversed(shown) if _stands(runs[at], runs[at + 1 :])), None)
    working = (runs[at] for at in reversed(shown) if _works(runs[at]))
    best = max(working, key=_worth, default=None)
    if best and (best.attempt.passed is False or (failed and best.attempt.step.job == failed.attempt.step.job)):
        best = best if best.attempt.passed is False and not failed else None
    return best and _check(best, conversation, visible), failed and _failure(failed, visible)


def _runs_of(conversation: Conversation) -> list[_Run]:
    written = {os.path.basename(edit.path) for edit in conversation.edits if edit.whole}
    runs: list[_Run] = []
    is_outdated, removals = False, ""
    for step in reversed(conversation.steps):
        if isinstance(step, FileEdit):
            is_outdated |= not step.whole
            continue
        attempt = read_attempt(step.text, step.exit_code, step.output)
        if attempt and attempt.step.job.kind in (*CHECKS, "run", "install") and len(runs) < _LATEST_COMMANDS:
            own = written.intersection(os.path.basename(each.partition(":")[0]) for each in attempt.step.job.targets)
            is_inline = attempt.step.job.targets[:1] == (INLINE,)
            runs.append(_Run(step, attempt, is_outdated, is_inline or bool(own), any(name in removals for name in own)))
        removals += " ".join(re.findall(r"\brm [^;&|\n]+", step.text))
    return runs[::-1]


def _stands(run: _Run, later: list[_Run]) -> bool:
    """What only tried something out, or set something up, also gives way to any later run that worked."""
    attempt = run.attempt
    if attempt.passed is not False or run.is_removed or any(each.attempt.supersedes(attempt) for each in later):
        return False
    is_aside = (run.is_own_script and not attempt.ran_tests) or attempt.step.job.kind == "install"
    return not (is_aside and any(map(_works, later)))


def _works(run: _Run) -> bool:
    attempt = run.attempt
    started = attempt.passed or attempt.ran_tests or (attempt.passed is None and not attempt.error)
    return bool(started) and attempt.step.job.kind != "install"


def _worth(run: _Run) -> tuple[bool, ...]:
    """The project's own tests before its other checks, those before a script; one with a verdict before one without."""
    kind = run.attempt.step.job.kind
    has_verdict = run.attempt.passed is not None
    return not run.is_removed, kind in CHECKS, not run.is_own_script, kind == "test", has_verdict or not run.is_outdated


def _may_show(run: _Run, visible: VisibleFiles) -> bool:
    """Of a tainted conversation, only a check that has no words but options and the project's paths."""
    step = run.attempt.step
    if step.job.targets[:1] == (INLINE,) or visible.names_private(_spelling(run, visible)):
        return False
    folder = os.path.join(run.command.folder, step.folder)
    is_plain = all(
        _PLAIN_OPTION.fullmatch(word) or os.path.exists(os.path.join(folder, word)) for word in step.arguments
    )
    return not run.command.tainted or (step.job.kind in CHECKS and is_plain and not step.variables)


def _spelling(run: _Run, visible: VisibleFiles) -> str:
    """The command as it is typed in the root, with what it needs before it and without the filters after it."""
    step, steps = run.attempt.step, run.attempt.steps
    folder = os.path.normpath(os.path.join(run.command.folder or visible.root, step.folder))
    folder = visible.relative(folder) or folder
    parts = [each.text for each in steps[: steps.index(step)] if each.job.kind == "shell" and not run.command.tainted]
    parts = [*([] if folder == "." else [f"cd {shlex.quote(folder)}"]), *parts, step.text]
    return " && ".join(parts).replace(f"{visible.root}/", "") if folder == "." else " && ".join(parts)


def _command_line(run: _Run, visible: VisibleFiles) -> str:
    return clip_to_bytes(redacted_line(_spelling(run, visible)), _COMMAND_BYTES)


def _check(run: _Run, conversation: Conversation, visible: VisibleFiles) -> Check:
    result = run.attempt.verdict
    if run.attempt.summary and run.attempt.passed is not None and not run.command.tainted:
        result += f": {clip_to_bytes(untrusted_line(run.attempt.summary), _SUMMARY_BYTES)}"
    result += "; files were edited since" * run.is_outdated
    return Check(
        command=_command_line(run, visible), result=result, conversation=conversation.id, until=conversation.ended
    )


def _failure(run: _Run, visible: VisibleFiles) -> Failure:
    attempt, command = run.attempt, run.command
    words = [*attempt.step.variables, *attempt.step.runner, *attempt.step.arguments]
    output = "" if command.tainted else storable(command.output).replace(f"{visible.root}/", "")
    return Failure(
        command=_command_line(run, visible),
        exit_code=command.exit_code or 0,
        verdict="" if attempt.source == "exit code" else attempt.verdict,
        output=last_lines(visible, commands.Command(tuple(words)), output),
        when="says the transcript" + ", before the last edit" * run.is_outdated,
    )
