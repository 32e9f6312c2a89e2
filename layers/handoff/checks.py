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
_PROJECTS_TEST = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__)/|[._](?:test|spec)\.\w+$")
_PLAIN_OPTION = re.compile(r"--?[a-z][a-z-]{0,20}|\./\.\.\.|\d{1,2}")


class _Run(NamedTuple):
    """A command that was run to some purpose, with what happened to the files since."""

    command: Command
    attempt: Attempt
    is_outdated: bool
    is_own_script: bool
    """It runs a file that the agent wrote, to try something out."""
    is_removed: bool
    is_dismissed: bool
    """It failed, and the agent said or showed that this is not its doing."""


class Checked(NamedTuple):
    """What a conversation's runs tell. None of it is a receipt, since the tree that they ran on is unknown."""

    check: Check | None
    """The command that works here, with how it last ended."""
    failure: Failure | None
    """The last one that no later run supersedes."""
    just_failed: bool
    """That was the agent's last step."""


def check_and_failure(conversation: Conversation, visible: VisibleFiles) -> Checked:
    """Finds the command that checks the work, and the failure that still stands."""
    runs = _runs_of(conversation)
    shown = [(run, runs[at + 1 :]) for at, run in enumerate(runs) if _may_show(run, visible)][::-1]
    standing = [run for run, later in shown if _stands(run, later, finished=conversation.finished)]
    failed = next((run for run in standing if not run.is_dismissed), None)
    working = [run for run, _ in shown if _works(run) and (run.attempt.passed is not False or not failed)]
    working = [
        run for run in working if not (run.is_dismissed or (failed and run.attempt.step.job == failed.attempt.step.job))
    ]
    # A failure that is not the agent's doing is told with the check, and not as work to do.
    others = next((run for run in standing if run.is_dismissed and run.attempt.ran_tests), None)
    best = max(working, key=_worth, default=None)
    if others and not (best and best.attempt.passed and best.attempt.step.job.kind == "test"):
        best = others
    check = best and _check(best, others, runs, conversation, visible)
    return Checked(
        check, failed and _failure(failed, visible), bool(failed and failed.command is conversation.steps[-1])
    )


def _runs_of(conversation: Conversation) -> list[_Run]:
    """The latest runs, without those made while the change was stashed."""
    paths = [edit.path.removeprefix(conversation.cwd) for edit in conversation.edits if edit.whole]
    paths += (name for each in conversation.commands for name in _WRITES.findall(each.text))
    paths = [path for path in paths if not _PROJECTS_TEST.search(path)]
    written, folders = set(map(_stem, paths)), {os.path.basename(os.path.dirname(path)) for path in paths}
    runs: list[_Run] = []
    has_stashed = any(_STASHES.search(command.text) for command in conversation.commands)
    is_stashed = is_dismissed = False
    edited, removed, foreign = set[str](), set[str](), set[tuple[str, ...]]()
    for step in reversed(conversation.steps[-_LATEST_STEPS:]):
        is_dismissed |= step.dismissed
        if isinstance(step, FileEdit):
            edited.add(_stem(step.path))
            continue
        stashes, restores = _STASHES.search(step.text), _RESTORES.search(step.text)
        is_aside = is_stashed or stashes or (restores and restores.start())
        is_stashed = bool(has_stashed and (is_stashed or restores) and not stashes)
        attempt = read_attempt(step.text, step.exit_code, step.output)
        if attempt and not is_aside and (job := attempt.step.job).kind in (*CHECKS, "run", "install"):
            own = written.intersection(_stem(each) for each in job.targets if not _PROJECTS_TEST.search(each))
            own = set[str]() if job.kind == "test" and job.ecosystem in ("go", "rust") else own  # those name packages
            is_in_a_sample = job.kind == "run" and os.path.basename(attempt.step.folder) in folders
            is_own = bool(own) or is_in_a_sample or job.targets[:1] == (INLINE,)
            is_red = attempt.passed is False
            runs.append(
                _Run(
                    step, attempt, bool(edited - (written - own)), is_own, bool(own & removed), is_red and is_dismissed
                )
            )
            foreign.add(_red_tests(attempt) if runs[-1].is_dismissed else ())
            is_dismissed &= not is_red
        removed.update(_stem(word) for removal in _REMOVES.findall(step.text) for word in removal.split())
    foreign.discard(())
    return [run._replace(is_dismissed=True) if _red_tests(run.attempt) in foreign else run for run in reversed(runs)]


def _red_tests(attempt: Attempt) -> tuple[str, ...]:
    """The tests that failed, without their timings, to know the same failure in another run."""
    return tuple(re.sub(r" \([\d.]+ ?m?s\)", "", name) for name in attempt.failed_tests)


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


def _check(
    run: _Run, others: _Run | None, runs: list[_Run], conversation: Conversation, visible: VisibleFiles
) -> Check:
    attempt = run.attempt
    result = attempt.verdict
    if attempt.passed and attempt.step.job.kind == "run" and not attempt.summary:
        result = "exit 0, which says only that it ran"
    elif attempt.summary and attempt.passed is not None and not run.command.tainted:
        result += f": {clip_to_bytes(untrusted_line(attempt.summary), _SUMMARY_BYTES)}"
    if others:
        result += "; " if others is run else f"; `{_command_line(others, visible)}` failed, and "
        result += "the agent put that down to something other than its change"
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
