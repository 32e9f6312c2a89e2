"""Drafts a handoff from a conversation, and keeps one draft for each recent conversation.

Drafts can be made again, so one that does not load is passed over.
"""

import hashlib
import math
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from ...vaults.state import private_folder, write_atomically
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..receipts import runs as commands
from ..receipts.runs import last_lines
from ..shell.attempts import Attempt, read_attempt
from ..shell.jobs import CHECKS, INLINE
from ..text.decoding import storable
from ..text.display import clip_to_bytes
from ..text.terms import terms
from ..transcripts.conversation import Conversation
from ..transcripts.events import Command, FileEdit
from ..transcripts.places import edited_targets, project_path, studied_targets
from ..transcripts.user_words import MIN_REQUEST_BYTES, asks_to_continue, only_thanks, takes_over
from .input import join_briefs
from .records import Brief, Check, Failure
from .render import AGENT_SAID, USER_SAID, WRITTEN, says_none

# Finds in a conversation's commands how its work is checked, and the failure that still stands.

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


# Drafts a handoff from a conversation, and keeps one draft for each recent conversation.

MAX_DRAFTS = 20
_DRAFTS, _REPLACED = "drafts", "replaced"

_ITEM_BYTES, _PASSAGE_BYTES = 240, 400
_MOST_ITEMS, _LATEST_EDITS, _STUDIED_FILES = 30, 100, 3
_OVERLAP_CHARS, _FEWEST_WORDS = 60, 5
_SAME_TURN_SECONDS = 120
_EARLIER, _KEPT, _BEGUN = "Planned earlier: ", "Earlier: ", "Agent, already begun: "
_ANY_WORK = (
    "the and for with that this from then not fix add make run test update work agent read edited let now please"
)


class Draft(BaseModel):
    """A brief that was drafted from a conversation, with the agent and the time that it came from."""

    format: Literal[1] = 1
    brief: Brief
    client: str
    time: float

    @property
    def may_take_over(self) -> bool:
        """Whether its conversation set no task of its own, or one that may be to go on with some other's."""
        return not self.brief.goal or asks_to_continue(self.brief.goal, about=self.brief.goal)

    def after(self, earlier: "Draft | None") -> "Draft":
        """This draft, carrying on from an earlier conversation's if it took over that one's work."""
        if earlier and _takes_over(self.brief, earlier.brief):
            return self.model_copy(update={"brief": carry_on(self.brief, math.inf, earlier.brief, earlier.time)})
        return self


def save_draft(folder: Path, place: str, conversation: str, draft: Draft) -> None:
    """Saves a conversation's draft in the journal's `folder`, and removes the oldest beyond the limit."""
    drafts = private_folder(folder, _DRAFTS)
    new = drafts / f"{_hashed(place)}-{_hashed(conversation)}.json"
    write_atomically(new, draft.model_dump_json().encode())
    others = set(drafts.glob("*.json")) - {new}  # after the clock was set back, the new one looks the oldest
    with suppress(FileNotFoundError):  # another hook is tidying too
        for old in sorted(others, key=lambda file: file.stat().st_mtime_ns)[: 1 - MAX_DRAFTS]:
            old.unlink()


def load_draft(
    folder: Path | None, place: str, conversation: str | None = None, belongs: Callable[[float], bool] = lambda _: True
) -> Draft | None:
    """Loads that conversation's draft, or else the newest of this worktree, if by its time it `belongs` here."""
    if folder is None:
        return None
    found = []
    ending = _hashed(conversation) if conversation else "*"
    for file in folder.glob(f"{_DRAFTS}/{_hashed(place)}-{ending}.json"):
        with suppress(OSError, ValidationError):
            found.append(Draft.model_validate_json(file.read_bytes()))
    return next((draft for draft in sorted(found, key=lambda each: -each.time) if belongs(draft.time)), None)


def keep_replaced(folder: Path, data: bytes) -> Path:
    """Keeps a handoff file that is about to be overwritten and that the journal could not give back."""
    copy = private_folder(folder, _REPLACED) / f"{hashlib.sha256(data).hexdigest()[:12]}.md"
    write_atomically(copy, data)
    return copy


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def draft_from(conversation: Conversation, visible: VisibleFiles) -> Draft:
    """Drafts a handoff from a conversation. One that only took over some work leaves the goal to the handoff before."""

    def quoted(text: str, size: int = _ITEM_BYTES) -> str:
        """The agent's words, with paths from the root. Empty if they name a private file."""
        text = text.replace(f"{visible.root}/", "")
        return "" if visible.names_private(text) else _quote_within(text, size)

    goal = "" if takes_over(conversation.request) else _quote_within(conversation.title, _ITEM_BYTES)
    rules = (_quote_within(rule.text, _ITEM_BYTES) for rule in reversed(conversation.rules))
    rules = [rule for rule in dict.fromkeys(rules) if rule != goal]
    check, failure, just_failed = check_and_failure(conversation, visible)
    diagnosis = quoted(conversation.diagnosis, _PASSAGE_BYTES)
    places = _places(conversation, visible)
    has_begun = places or check or failure or conversation.follow_ups  # until then, it only retells the request
    is_under_way = has_begun and conversation.answered and not conversation.finished
    remark = quoted(conversation.last_words, _PASSAGE_BYTES) if is_under_way else ""
    repeats = remark[-_OVERLAP_CHARS:] in diagnosis or (diagnosis and diagnosis[:_OVERLAP_CHARS] in remark)
    brief = Brief(
        goal=goal,
        constraints=tuple(USER_SAID + rule for rule in rules[:_MOST_ITEMS]),
        next_actions=tuple(filter(None, _next_actions(conversation, quoted, just_failed=just_failed)))[:_MOST_ITEMS],
        places=places,
        check=check,
        failure=failure,
        diagnosis=diagnosis,
        rejected=tuple(
            AGENT_SAID + text for each in reversed(conversation.dead_ends) if (text := quoted(each, _PASSAGE_BYTES))
        ),
        reasoning=remark if len(remark.split()) >= _FEWEST_WORDS and not repeats else "",
        finished=conversation.finished,
    )
    return Draft(brief=brief, client=conversation.client, time=conversation.ended)


def without_private(brief: Brief, visible: VisibleFiles) -> Brief:
    """Takes out of what was drafted whatever names a file that has been made private since."""
    places = tuple(place for place in brief.places if not visible.names_private(place))
    hidden: dict[str, object] = {"places": places}
    if len(places) < len(brief.places) or visible.names_private(f"{brief.diagnosis} {brief.reasoning}"):
        hidden |= {"diagnosis": "", "reasoning": ""}
    if brief.check and visible.names_private(brief.check.command):
        hidden["check"] = None
    return brief.model_copy(update=hidden)


def carry_on(drafted: Brief, drafted_at: float, brief: Brief, written_at: float) -> Brief:
    """Joins a draft with the handoff before it, whose rules, dead ends and claims stay, but whose plan may be stale."""
    grace_seconds = 0 if brief.automatic else _SAME_TURN_SECONDS
    if drafted_at < written_at + grace_seconds:
        return join_briefs(brief, drafted)
    if brief.goal and _takes_over(drafted, brief):
        drafted = drafted.model_copy(update={"goal": ""})
    plan = () if drafted.next_actions or drafted.finished else brief.next_actions
    outdated = {"next_actions": tuple(_EARLIER + action.removeprefix(_EARLIER) for action in plan)}
    if drafted.goal and not is_same_work(drafted, brief):
        outdated |= {"places": (), "diagnosis": "", "check": None, "failure": None}
    elif drafted.check:
        outdated |= {"failure": None}
    return join_briefs(drafted, brief.model_copy(update={**outdated, "reasoning": "", "finished": False}))


def keep_rules(brief: Brief, earlier: Brief) -> Brief:
    """Adds to an author's brief the constraints and rejected approaches of an earlier one that it does not repeat."""
    said = {_gist(each) for each in (*brief.constraints, *brief.kept, *brief.rejected)}
    rules = [each for each in (*earlier.constraints, *earlier.kept) if _gist(each) not in said and not says_none(each)]
    rejected = [each for each in earlier.rejected if _gist(each) not in said]
    kept = dict.fromkeys(each if each.startswith((USER_SAID, _KEPT)) else _KEPT + each for each in rules)
    return brief.model_copy(update={"kept": (*brief.kept, *kept), "rejected": (*brief.rejected, *rejected)})


def is_same_work(one: Brief, other: Brief) -> bool:
    """False only if both have a goal, and their goals, steps and places have no telling word in common."""
    ours, theirs = (set(terms(" ".join([each.goal, *each.next_actions, *each.places]))) for each in (one, other))
    return not (one.goal and other.goal) or any(len(term) > 2 for term in (ours & theirs) - set(terms(_ANY_WORK)))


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


def _takes_over(drafted: Brief, earlier: Brief) -> bool:
    return not drafted.goal or asks_to_continue(drafted.goal, about=earlier.goal)


def _gist(item: str) -> tuple[str, ...]:
    return tuple(terms(item.removeprefix(_KEPT).removeprefix(USER_SAID).removeprefix(AGENT_SAID)))


def _quote_within(text: str, size: int) -> str:
    return clip_to_bytes(untrusted_line(text), size)
