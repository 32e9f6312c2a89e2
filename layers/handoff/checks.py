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
_LATEST_STEPS = 500
_GIT_STASH = r"\bgit (?:-C \S+ )?stash"
_STASHES = re.compile(rf"{_GIT_STASH}(?! +(?:pop|apply|list|show|drop))")
_RESTORES = re.compile(rf"{_GIT_STASH} +(?:pop|apply)")
_WRITES = re.compile(r"\bcat +(?:<<-? ?\S+ +)?> *([\w./-]+)")
_REMOVES = re.compile(r"\brm ([^;&|\n]+)")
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
    shown = [(run, runs[at + 1 :]) for at, run in enumerate(runs) if _may_show(run, visible)][::-1]
    standing = [run for run, later in shown if _stands(run, later, finished=conversation.finished)]
    if failed := next((run for run in standing if not run.command.dismissed), None):
        job = failed.attempt.step.job
        shown = [
            (run, later) for run, later in shown if run.attempt.passed is not False and run.attempt.step.job != job
        ]
    # A failure that the agent put down to something else is told as the check's result, and not as work to do.
    working = [run for run in standing if run.command.dismissed and run.attempt.ran_tests]
    best = max(working or (run for run, _ in shown if _works(run)), key=_worth, default=None)
    return best and _check(best, runs, conversation, visible), failed and _failure(failed, visible)


def _runs_of(conversation: Conversation) -> list[_Run]:
    """The latest runs, without those made while the change was stashed."""
    written = {_stem(edit.path) for edit in conversation.edits if edit.whole}
    written.update(_stem(name) for each in conversation.commands for name in _WRITES.findall(each.text))
    folders = {os.path.basename(os.path.dirname(edit.path)) for edit in conversation.edits if edit.whole}
    folders -= {os.path.basename(conversation.cwd)}
    runs: list[_Run] = []
    has_stashed = any(_STASHES.search(command.text) for command in conversation.commands)
    is_stashed = is_dismissed = False
    edited, removed = set[str](), set[str]()
    for step in reversed(conversation.steps[-_LATEST_STEPS:]):
        if isinstance(step, FileEdit):
            edited.add(_stem(step.path))
            continue
        stashes, restores = _STASHES.search(step.text), _RESTORES.search(step.text)
        is_aside = is_stashed or stashes or (restores and restores.start())
        is_stashed = bool(has_stashed and (is_stashed or restores) and not stashes)
        is_dismissed |= step.dismissed
        attempt = None if is_aside else read_attempt(step.text, step.exit_code, step.output)
        if attempt and attempt.step.job.kind in (*CHECKS, "run", "install"):
            own = written.intersection(map(_stem, attempt.step.job.targets))
            is_in_a_sample = attempt.step.job.kind == "run" and os.path.basename(attempt.step.folder) in folders
            is_own = bool(own) or is_in_a_sample or attempt.step.job.targets[:1] == (INLINE,)
            is_outdated = bool(edited - (written - own))
            runs.append(_Run(step._replace(dismissed=is_dismissed), attempt, is_outdated, is_own, bool(own & removed)))
            is_dismissed = False
        removed.update(_stem(word) for removal in _REMOVES.findall(step.text) for word in removal.split())
    return runs[::-1]


def _stem(target: str) -> str:
    """The name by which a file is known, also as a module: `a/b.py::test` and `b.Case` are both `b`."""
    return os.path.basename(target.partition(":")[0]).partition(".")[0]


def _stands(run: _Run, later: list[_Run], *, finished: bool) -> bool:
    """A failure stands until the same job is run again, unless the agent had moved on from it.

    It has, from a script of its own or an installation, once something else works. When it has finished, it also has
    from tests that would not start here, and from samples that it wrote to fail, if it checked its work otherwise.
    """
    attempt, kind = run.attempt, run.attempt.step.job.kind
    if attempt.passed is not False or run.is_removed or any(each.attempt.supersedes(attempt) for each in later):
        return False
    checked = [each for each in later if _works(each) and each.attempt.step.job.kind in ("test", "run")]
    if kind == "install" or (run.is_own_script and not attempt.ran_tests):
        return not any(map(_works, later)) and not (finished and later)
    return not (finished and checked and (run.is_own_script or (kind == "test" and not attempt.ran_tests)))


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


def _check(run: _Run, runs: list[_Run], conversation: Conversation, visible: VisibleFiles) -> Check:
    result = run.attempt.verdict
    if run.attempt.summary and run.attempt.passed is not None and not run.command.tainted:
        result += f": {clip_to_bytes(untrusted_line(run.attempt.summary), _SUMMARY_BYTES)}"
    result += "; the agent put that down to something other than its change" * (
        run.command.dismissed and run.attempt.passed is False
    )
    result += "; files were edited since" * run.is_outdated
    tests = [each for each in runs if each.attempt.step.job.kind == "test" and not each.is_own_script]
    result += "; the project's own tests would not start" * bool(tests and not any(map(_works, tests)))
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
