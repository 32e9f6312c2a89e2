"""Drafts a handoff from a conversation, with no model: the request, the user's rules, the places, and the runs.

A failure stands until its job is run again, however that is spelt. Runs on a stashed tree do not count, and none is a
receipt, since the tree that it ran on is unknown. Rules, causes and steps are picked by their wording.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...vaults.journal.forgotten import model_without_forgotten
from ...vaults.journal.store import Journal
from ...vaults.registry import forgotten_in
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..receipts import runs as recorded
from ..shell.attempts import Attempt, read_attempt
from ..shell.effects import removed_files, written_files
from ..shell.jobs import CHECKS, INLINE
from ..text.decoding import storable
from ..text.display import clip_to_bytes
from ..transcripts.conversation import Conversation
from ..transcripts.events import Command, FileEdit
from ..transcripts.places import edited_targets, project_path, studied_targets
from ..transcripts.user_words import MIN_REQUEST_BYTES, only_thanks, takes_over
from .records import Brief, Check, Draft, Failure
from .render import AGENT_SAID, USER_SAID, WRITTEN

_ITEM_BYTES, _PASSAGE_BYTES, _SUMMARY_BYTES = 240, 400, 100
_MOST_ITEMS, _LATEST_EDITS, _LATEST_STEPS, _STUDIED_FILES = 30, 100, 500, 3
_OVERLAP_CHARS, _FEWEST_WORDS = 60, 5
_BEGUN = "Agent, already begun: "
_GIT_STASH = r"\bgit (?:-C \S+ )?stash"
_STASHES = re.compile(rf"{_GIT_STASH}(?! +(?:pop|apply|list|show|drop))")
_RESTORES = re.compile(rf"{_GIT_STASH} +(?:pop|apply)")
_PROJECTS_TEST = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__)/|[._](?:test|spec)\.\w+$")
"""Narrower than the index's notion of a test: a loose `test_x.py` that an agent wrote is mostly a scratch script."""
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


def draft_from(conversation: Conversation, visible: VisibleFiles, journal: Journal) -> Draft:
    """Drafts a handoff, without forgotten words. One that only took over some work leaves the goal to the last."""

    def quoted(text: str, size: int = _ITEM_BYTES) -> str:
        """The agent's words, with paths from the root. Empty if they name a private file."""
        text = text.replace(f"{visible.root}/", "")
        return "" if visible.names_private(text) else _quote_within(text, size)

    goal = "" if takes_over(conversation.request) else _quote_within(conversation.title, _ITEM_BYTES)
    rules = (_quote_within(rule.text, _ITEM_BYTES) for rule in reversed(conversation.rules))
    rules = [rule for rule in dict.fromkeys(rules) if rule != goal]
    check, failed = _check_and_failed_run(conversation, visible)
    just_failed = bool(failed and failed.command is conversation.steps[-1])
    diagnosis = quoted(conversation.diagnosis, _PASSAGE_BYTES)
    places = _places(conversation, visible)
    has_begun = places or check or failed or conversation.follow_ups  # until then, it only retells the request
    is_under_way = has_begun and conversation.answered and not conversation.finished
    remark = quoted(conversation.last_words, _PASSAGE_BYTES) if is_under_way else ""
    repeats = remark[-_OVERLAP_CHARS:] in diagnosis or (diagnosis and diagnosis[:_OVERLAP_CHARS] in remark)
    brief = Brief(
        goal=goal,
        constraints=tuple(USER_SAID + rule for rule in rules[:_MOST_ITEMS]),
        next_actions=tuple(filter(None, _next_actions(conversation, quoted, just_failed=just_failed)))[:_MOST_ITEMS],
        places=places,
        check=check,
        failure=failed and _failure(failed, visible),
        diagnosis=diagnosis,
        rejected=tuple(
            AGENT_SAID + text for each in reversed(conversation.dead_ends) if (text := quoted(each, _PASSAGE_BYTES))
        ),
        reasoning=remark if len(remark.split()) >= _FEWEST_WORDS and not repeats else "",
        finished=conversation.finished,
    )
    draft = Draft(brief=brief, client=conversation.client, time=conversation.ended)
    return model_without_forgotten(draft, forgotten_in(journal))


def _next_actions(conversation: Conversation, quoted: Callable[[str], str], *, just_failed: bool) -> Iterator[str]:
    """What the user asked and has not got, the step that the agent announced, and its open to-dos."""
    if conversation.finished:
        return
    requests = (text for text in reversed(conversation.follow_ups) if not only_thanks(text) and not takes_over(text))
    request = next((text for text in requests if len(text.encode()) >= MIN_REQUEST_BYTES), "")
    is_rule = any(rule.text == " ".join(request.split()) for rule in conversation.rules)
    asked = f"The user last asked: {_quote_within(request, _ITEM_BYTES)}" if request and not is_rule else ""
    if not conversation.answered:
        yield asked
    elif just_failed and conversation.step_begun:
        yield "Look into the failing run below, which had just ended."
    if step := quoted(conversation.next_step):
        yield (_BEGUN if conversation.step_begun else AGENT_SAID) + step
    yield from map(quoted, conversation.todos)
    if conversation.answered:
        yield asked


def _places(conversation: Conversation, visible: VisibleFiles) -> tuple[str, ...]:
    """The code that was changed, then the files that were written whole, then what was only studied."""
    edits = conversation.edits[-_LATEST_EDITS:]
    written = {edit.path for edit in edits if edit.whole}
    changed = edited_targets([edit for edit in edits if edit.path not in written], visible)
    created = edited_targets([edit._replace(whole=True) for edit in edits if edit.path in written], visible)
    files = {target.partition("#")[0] for target in (*changed, *created)}
    unedited = [place for place in conversation.places if project_path(place.path, visible) not in files]
    most_files = 0 if conversation.finished and files else _STUDIED_FILES - bool(changed)
    studied = studied_targets(unedited, visible, most_files)
    found = [
        *(f"{each} (edited)" for each in changed),
        *(f"{each} (read)" for each in studied),
        *(each + WRITTEN for each in created),
    ]
    return tuple(_quote_within(place, _ITEM_BYTES) for place in found[:_MOST_ITEMS])


def _check_and_failed_run(conversation: Conversation, visible: VisibleFiles) -> tuple[Check | None, _Run | None]:
    """Finds the command that works here to check the work, and the last failure that still stands."""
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
    return best and _check(best, others, runs, conversation, visible), failed


def _runs_of(conversation: Conversation) -> list[_Run]:
    """The latest runs, without those made while the change was stashed."""
    paths = [edit.path.removeprefix(conversation.cwd) for edit in conversation.edits if edit.whole]
    paths += (name for each in conversation.commands for name in written_files(each.text))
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
            is_outdated = bool(edited - (written - own))
            runs.append(_Run(step, attempt, is_outdated, is_own, bool(own & removed), is_red and is_dismissed))
            foreign.add(_red_tests(attempt) if runs[-1].is_dismissed else ())
            is_dismissed &= not is_red
        removed.update(map(_stem, removed_files(step.text)))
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
    return clip_to_bytes(redacted_line(_spelling(run, visible)), _ITEM_BYTES)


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
        output=recorded.last_lines(visible, recorded.Command(tuple(words)), output),
        when="says the transcript" + ", before the last edit" * run.is_outdated,
    )


def _quote_within(text: str, size: int) -> str:
    return clip_to_bytes(untrusted_line(text), size)
