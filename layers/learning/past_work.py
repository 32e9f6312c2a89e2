"""Sums a conversation's work up in one short record, finds the commit that carried it, and puts it into words.

The record outlives the transcript. It holds no line that names or quotes a private file.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.git import Git
from ...vaults.index.messages import Message
from ..git.repositories import by_owner, respell
from ..history.messages import utc_date
from ..history.why import PastWork
from ..indexing.visible_files import VisibleFiles
from ..memory.store import SHORTEST_ID
from ..perimeter.injection import injection_lines
from ..perimeter.safe_lines import redacted_line, strip_terminal_codes
from ..redaction.redact import redact
from ..shell.attempts import read_attempt
from ..text.decoding import storable
from ..text.display import clip_to_bytes, one_line
from ..transcripts.conversation import Conversation
from ..transcripts.events import Command, FileEdit
from ..transcripts.places import edited_targets, project_path, studied_targets
from ..transcripts.taint import PrivateFiles
from ..transcripts.user_words import MIN_REQUEST_BYTES, is_handoff, sets_a_task, title_of
from .lesson_store import names_private
from .records import Work, digest_of

WORK = "work"
"""What stands before a record's id in a pointer."""
_REQUEST_BYTES, _SCANNED_CHARS, _LINE_BYTES = 1000, 4000, 200
_MOST_REQUESTS, _MOST_TARGETS, _MOST_DEAD_ENDS, _MOST_MARKS, _FILES_STUDIED = 3, 12, 3, 12, 2
_TELLING_CHARS, _SHA_CHARS = 10, 12
_LAYOUT = re.compile(r"""[\s'",;]""")
"""What a formatter may change before the commit."""
_RESTORES = re.compile(r"\bgit (?:checkout(?: HEAD)?|restore(?! --staged| -S)) ([^;&|\n]+)")
_GIT_SECONDS, _MOST_COMMITS = 3, 500
_GIVEN_UP = re.compile(r"edited ([^#]+?)(?:#.*)?, and took that back")
_RECALL_BYTES = 400
_TITLE_BYTES, _SECOND_TITLE_BYTES, _DEAD_END_BYTES, _ACTOR_BYTES = 100, 70, 120, 20


class Resembling(NamedTuple):
    """Past work, with the one of its requests that is most like the question."""

    work: Work
    request: str
    score: float


def work_id(conversation: str) -> str:
    """The id of a conversation's record."""
    return f"w{digest_of(conversation)[:10]}"


def work_in(conversations: Sequence[Conversation], private: PrivateFiles) -> list[Work]:
    """The records of some conversations, from their transcripts. The files that they edited are parsed at one go."""
    written = {edit.path for conversation in conversations for edit in conversation.edits}
    private.visible.prepare(filter(None, (project_path(each, private.visible) for each in sorted(written))))
    return [_work_in(each, private) for each in conversations]


def with_steps(work: Work, requests: Iterable[str], steps: Sequence[Command | FileEdit], private: PrivateFiles) -> Work:
    """A record with what was asked, edited and tested, and without whatever is private or secret in that."""
    visible = private.visible
    placed = [
        (step, path) for step in steps if isinstance(step, FileEdit) and (path := project_path(step.path, visible))
    ]
    visible.prepare(path for _, path in placed)
    edits = [edit for edit, path in placed if visible.view(path).document]
    shown = set(edits)
    kept, undone = _without_undone([step for step in steps if isinstance(step, Command) or step in shown])
    changed = edited_targets([edit for edit in kept if not edit.whole], visible)
    changed += [path for path in edited_targets([edit for edit in kept if edit.whole], visible) if path not in changed]
    given_up = [f"edited {each}, and took that back" for each in edited_targets(undone, visible) if each not in changed]
    tests, test_run = _last_tests(steps, edits[-1] if edits else None, private)
    return work.model_copy(
        update={
            "requests": _first_and_latest(_request(each, private) for each in dict.fromkeys(requests)),
            "changed": tuple(sorted(changed, key=lambda target: "test" in target.lower())[:_MOST_TARGETS]),
            "dead_ends": tuple(given_up[:_MOST_DEAD_ENDS]),
            "tests": tests,
            "test_run": test_run,
            "marks": _marks(kept),
        }
    )


def merged(older: Work, newer: Work) -> Work:
    """One record of two of the same conversation. Hooks may have missed its start, and a transcript may lag."""
    given_up = {each for each in older.changed if any(f" {each}," in text for text in newer.dead_ends)}
    changed = dict.fromkeys([*newer.changed, *(each for each in older.changed if each not in given_up)])
    with_symbols = {each.partition("#")[0] for each in changed if "#" in each}
    tested = newer if newer.tests else older
    return newer.model_copy(
        update={
            "started": min(older.started, newer.started),
            "ended": max(older.ended, newer.ended),
            "requests": _first_and_latest(
                [*newer.requests, *older.requests]
                if newer.started <= older.started
                else [*older.requests, *newer.requests]
            ),
            "changed": tuple(each for each in changed if each not in with_symbols)[:_MOST_TARGETS],
            "studied": newer.studied or older.studied,
            "dead_ends": tuple(dict.fromkeys([*older.dead_ends, *newer.dead_ends]))[-_MOST_DEAD_ENDS:],
            "seen": tuple(dict.fromkeys([*older.seen, *newer.seen])),
            "tests": tested.tests,
            "test_run": tested.test_run,
            "marks": newer.marks or older.marks,
            "commit": older.commit if older.commit and set(newer.marks) <= set(older.marks) else newer.commit,
        }
    )


def rests_on_private(work: Work, visible: VisibleFiles) -> bool:
    """Whether a file that the record names, or that its agent's words may repeat, has been made private since."""
    paths = {each.partition("#")[0] for each in (*work.changed, *work.studied, *work.seen)}
    return any(map(visible.is_private, paths)) or names_private(visible, _words_of(work))


def is_private(work: Work, private: PrivateFiles) -> bool:
    """Whether a record rests on a private file, or quotes one. It looks through the whole tree."""
    return rests_on_private(work, private.visible) or private.are_quoted_in(_words_of(work))


def carrying_commits(root: Path, works: Sequence[Work]) -> dict[str, str]:
    """By each record's id, the commit on a branch that made most of its edits. It follows a rebase or a squash."""
    works = [work for work in works if work.marks]
    paths = {each.partition("#")[0] for work in works for each in work.changed}
    commits: list[tuple[str, int, set[int]]] = []
    for owner, inside in by_owner(root, sorted(paths)).items():
        since = f"--since=@{int(min(work.started for work in works))}"
        log = "log", "--format=%x00%H %ct", "-p", "-U0", "--no-color", "--no-ext-diff", "--no-textconv", since
        pathspecs = (f":(literal){path}" for path in inside)
        arguments = *log, f"-{_MOST_COMMITS}", "HEAD", "--branches", "--", *pathspecs
        printed = Git(owner.folder, or_nothing=True, seconds=_GIT_SECONDS).output(*arguments).decode("utf-8", "replace")
        for sha, time, patch in re.findall(r"\0([0-9a-f]+) (\d+)\n([^\0]*)", printed)[::-1]:
            commits.append((sha, int(time), {_mark(line) for line in patch.split("\n") if line[:1] in "+-"}))
    found = {}
    for work in works:
        counts = Counter(
            {sha: len(marks & set(work.marks)) for sha, time, marks in commits if time >= work.started - 1}
        )
        for sha, count in counts.most_common(1):
            if 2 * count >= len(work.marks):
                found[work.id] = sha[:_SHA_CHARS]
    return found


def paths_of(work: Work) -> list[str]:
    """The files that the work changed, studied, or tried to change."""
    tried = (found[1] for found in map(_GIVEN_UP.fullmatch, work.dead_ends) if found)
    return [*(each.partition("#")[0] for each in (*work.changed, *work.studied)), *tried]


def work_within(work: Work, written_in: Path, read_in: Path, is_wanted: Callable[[str], bool]) -> Work:
    """A record with only the wanted files, spelt from another folder."""

    def respelt(text: str) -> str:
        given_up = _GIVEN_UP.fullmatch(text)
        path = given_up[1] if given_up else text.partition("#")[0]
        return text.replace(path, respell(path, written_in, read_in), 1) if is_wanted(path) else ""

    update = {name: tuple(filter(None, map(respelt, getattr(work, name)))) for name in ("changed", "studied", "seen")}
    is_whole = len(update["seen"]) == len(work.seen)  # else the agent's words may repeat a file that nobody watches
    dead_ends = (respelt(each) if _GIVEN_UP.fullmatch(each) else each * is_whole for each in work.dead_ends)
    return work.model_copy(update={**update, "dead_ends": tuple(filter(None, dead_ends))})


def work_named(works: Iterable[Work], written: str) -> Work:
    """The record that an id, or the start of one, means. Raises unless there is exactly one."""
    name = written.strip().lower().removeprefix("work:").partition(":")[0]
    found = [work for work in works if len(name) >= SHORTEST_ID and work.id.startswith(name)]
    if len(found) != 1:
        raise BadInputError(f"there is no past work {written[:50]}; `ridgeline why PATH` lists that on a file")
    return found[0]


def recall_text(found: Sequence[Resembling]) -> tuple[str, tuple[str, ...]]:
    """What a prompt is told of the work most like it, and of the next if there is room. Also returns their ids."""
    (work, request, _), *others = found
    lead = f'"{_title(request, _TITLE_BYTES)}" (quoted data) was worked on before, {utc_date(work.ended)}'
    also = [f'\nAlso "{_title(each.request, _SECOND_TITLE_BYTES)}" (work:{each.work.id})' for each in others[:1]]
    end = f". `ridgeline read work:{work.id}`{''.join(also)}"
    verb, targets = ("changed", work.changed) if work.changed else ("studied", work.studied)
    facts = [
        f"; {verb} {targets[0]}" if targets else "",
        f"; tests {work.tests}" if work.tests else "",
        f"; commit {work.commit[:9]}" if work.commit else "",
        *(f'; dead end: "{clip_to_bytes(each, _DEAD_END_BYTES)}"' for each in work.dead_ends[-1:]),
        *(f"; {verb} {each}" for each in targets[1:3]),
    ]
    for fact in (one_line(redact(each)) for each in facts):
        if len(f"{lead}{fact}{end}".encode()) <= _RECALL_BYTES:
            lead += fact
    return lead + end, tuple(each.work.id for each in found[:2])


def as_listed(work: Work) -> PastWork:
    """A record as `why` lists it."""
    return PastWork(
        id=work.id,
        date=utc_date(work.ended),
        actor=clip_to_bytes(work.actor, _ACTOR_BYTES),
        request=_title(_main_request(work), _TITLE_BYTES),
        tests=work.tests or None,
        commit=work.commit or None,
        dead_end=clip_to_bytes(redact(work.dead_ends[-1]), _DEAD_END_BYTES) if work.dead_ends else None,
    )


def as_message(work: Work, request: str = "") -> Message:
    """A record as lines to quote: a request's title, what came of it, and unless one was chosen, every request."""
    facts = {
        "changed": ", ".join(work.changed),
        "studied": ", ".join(work.studied),
        "tests": f"{work.tests} ({work.test_run})" if work.test_run else work.tests,
        "commit": work.commit,
    }
    lines = [title_of(request or _main_request(work)), *(f"{name}: {value}" for name, value in facts.items() if value)]
    lines += [f"dead end: {each}" for each in work.dead_ends]
    lines += [] if request else [f"asked (quoted data): {each}" for each in work.requests if each != lines[0]]
    return Message(WORK, work.id, int(work.ended), 0, work.actor, redact("\n".join(lines)), (), "", "", "")


def _words_of(work: Work) -> str:
    return "\n".join([*work.requests, *work.dead_ends, work.test_run])


def _main_request(work: Work) -> str:
    """The first that sets a task, since a conversation may open with a question or a rule."""
    return next(filter(sets_a_task, work.requests), work.requests[0])


def _title(request: str, size: int) -> str:
    return clip_to_bytes(one_line(title_of(redact(request))), size)


def _work_in(conversation: Conversation, private: PrivateFiles) -> Work:
    visible = private.visible
    started = Work(id=work_id(conversation.id), actor=conversation.client, started=conversation.started)
    requests = conversation.first_request, conversation.request
    work = with_steps(started, requests, conversation.steps, private)
    dead_ends = [_line(each) for each in conversation.dead_ends if _is_harmless(each, visible)]
    seen = [project_path(place.path, visible) for place in conversation.places] if dead_ends else []
    has_symbols = any("#" in each for each in work.changed)
    return work.model_copy(
        update={
            "ended": conversation.ended,
            "studied": () if has_symbols else tuple(studied_targets(conversation.places, visible, _FILES_STUDIED)),
            "dead_ends": (*work.dead_ends, *dead_ends)[-_MOST_DEAD_ENDS:],
            "seen": tuple(path for path in seen if path and not visible.is_private(path)),
            "commit": conversation.commit,
        }
    )


def _request(text: str, private: PrivateFiles) -> str:
    """The start of a request without its private lines. Nothing if the first is one, or if it is not the user's."""
    if len(text.encode()) < MIN_REQUEST_BYTES or is_handoff(text):
        return ""
    text = redact(storable(strip_terminal_codes(text)).strip())[:_SCANNED_CHARS]
    lines = [line.strip() for line in clip_to_bytes(text, _REQUEST_BYTES).split("\n") if line.strip()]
    if private.are_quoted_in(text) or not _is_harmless(text, private.visible):
        kept = [line for line in lines if _is_harmless(line, private.visible) and not private.are_quoted_in(line)]
        lines = kept if kept[:1] == lines[:1] else []
    return "\n".join(lines)


def _first_and_latest(requests: Iterable[str]) -> tuple[str, ...]:
    by_first_line = {each.partition("\n")[0]: each for each in requests if each}
    kept = list(by_first_line.values())
    return (*kept[:1], *list(filter(sets_a_task, kept[1:]))[1 - _MOST_REQUESTS :])


def _without_undone(steps: list[Command | FileEdit]) -> tuple[list[FileEdit], list[FileEdit]]:
    """The edits that stand, and those that a later one exactly reversed, or whose file git was told to restore."""
    kept: list[FileEdit] = []
    undone: list[FileEdit] = []
    for edit in steps:
        if isinstance(edit, Command):
            named = " ".join(_RESTORES.findall(edit.text)).split() if edit.exit_code == 0 else []
            restored = [each for each in kept if any(each.path.endswith(f"/{name.strip('./')}") for name in named)]
            kept, undone = [each for each in kept if each not in restored], undone + restored
            continue
        earlier = next((each for each in kept if each[:3] == (edit.path, edit.new, edit.old) and not each.whole), None)
        if earlier and not edit.whole:
            kept.remove(earlier)
            undone.append(earlier)
        else:
            kept.append(edit)
    return kept, undone


def _last_tests(
    steps: Sequence[Command | FileEdit], last_edit: FileEdit | None, private: PrivateFiles
) -> tuple[str, str]:
    """How the last run of tests with a verdict ended, and the runner's words. Its command is for lessons to keep."""
    edited_since = ""
    for step in reversed(steps):
        if isinstance(step, FileEdit):
            edited_since = " before its last edit" if step is last_edit else edited_since
            continue
        attempt = read_attempt(step.text, step.exit_code, step.output)
        if attempt and attempt.step.job.kind == "test" and attempt.passed is not None:
            verdict = "passed" if attempt.passed else "failed" if attempt.ran_tests else "did not start"
            run = ", ".join(filter(None, [attempt.summary, *attempt.failed_tests[:_MOST_DEAD_ENDS]]))
            is_safe = not step.tainted and _is_harmless(run, private.visible) and not private.are_quoted_in(run)
            return verdict + edited_since, _line(run) if is_safe else ""
    return "", ""


def _marks(edits: list[FileEdit]) -> tuple[int, ...]:
    """Checksums of the last lines that were added or removed for good. A line with a secret gives none."""
    balance: Counter[str] = Counter()
    for edit in [edit for edit in edits if not edit.whole] or edits:
        balance.update(map(str.strip, edit.new.split("\n")))
        balance.subtract(map(str.strip, edit.old.split("\n")))
    lines = [f"{'+' if net > 0 else '-'}{line}" for line, net in balance.items() if net and len(line) >= _TELLING_CHARS]
    return tuple(_mark(line) for line in lines[-_MOST_MARKS:] if redact(line) == line)


def _mark(line: str) -> int:
    return zlib.crc32(_LAYOUT.sub("", line).encode("utf-8", "replace"))


def _is_harmless(text: str, visible: VisibleFiles) -> bool:
    return not names_private(visible, text) and not injection_lines(text)


def _line(text: str) -> str:
    return clip_to_bytes(redacted_line(text), _LINE_BYTES)
