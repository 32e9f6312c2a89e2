"""Learns from a project's past conversations, with the user's consent. Each transcript is read once for each change.

To learn something else from them, add it to `_Harvest`, and raise `_PASS` so that all are read again.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ...vaults.errors import RefusedError
from ...vaults.git import run_git
from ...vaults.journal.location import find_folder, make_folder
from ...vaults.journal.store import Journal
from ...vaults.state import locked, write_atomically
from ...vaults.switches import CONSENT_FILE, REFUSAL_FILE, conversation_is_off, learning_is_off
from ..indexing.visible_files import VisibleFiles
from ..memory.replies import safe_lines
from ..memory.store import MemoryStore
from ..reply import Reply, note_lines
from ..text.display import counted
from ..transcripts.conversation import Conversation, Conversations
from ..transcripts.events import Command, Transcript
from ..transcripts.taint import PrivateFiles
from .learn_lessons import Trail
from .lesson_store import Known, digest_of, names_private, where
from .past_work import work_in
from .records import Experience, Revision
from .repositories import Keeper
from .user_rules import USER, Locate, candidates, learn_rules

_STAMPS_FILE, _LOCK_FILE = "transcripts-read.json", "learning.lock"
_PASS = 2
_BATCH = 200
"""What so many conversations showed is stored at once."""
_STEPS_HELD = 1500
_LOCK_SECONDS = 120
_LESSONS_SHOWN = 8
_STAMPS = TypeAdapter(dict[str, str], config=ConfigDict(defer_build=True))


class Consent(BaseModel):
    """The user lets the transcripts of a project and of the repositories in it be read. This is where they are."""

    model_config = ConfigDict(defer_build=True)

    format: int = Field(default=1, le=1)
    user_home: str
    environment: dict[str, str] = Field(default_factory=dict)


class LearntLesson(BaseModel):
    """A lesson that holds now."""

    id: str
    text: str
    evidence: str


class LearnReply(Reply):
    """What a pass over the transcripts did, and all the lessons that hold after it."""

    consent: bool
    conversations: int = 0
    """How many were read this time. The others have not changed since they were."""
    skipped: int = 0
    """Transcripts that are damaged, or in no known form."""
    revisions: list[Revision] = Field(default_factory=list)
    lessons: list[LearntLesson] = Field(default_factory=list)
    work: int = 0
    """How many records of past work there are."""
    rules: list[str] = Field(default_factory=list)
    """The latest that the user laid down."""
    to_review: int = 0
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """The counts, then the lessons with the most evidence."""
        if not self.consent:
            return "past conversations are not read here; `ridgeline install` asks whether they may be"
        head = f"read {counted(self.conversations, 'conversation')}"
        if self.skipped:
            head += f", and skipped {counted(self.skipped, 'transcript')} that could not be read"
        lines = [f"{head}; {counted(len(self.lessons), 'lesson') if self.lessons else 'no lesson yet'}"]
        for lesson in self.lessons[:_LESSONS_SHOWN]:
            lines += [f"  {lesson.text}", f"    {lesson.id}: {lesson.evidence or 'shared or imported'}"]
        if len(self.lessons) > _LESSONS_SHOWN:
            lines.append(f"  and {len(self.lessons) - _LESSONS_SHOWN:,} more; `ridgeline memory list` has them all")
        lines += [f'  Rule: "{each}"' for each in self.rules]
        if self.work:
            lines.append(f"{counted(self.work, 'record')} of past work, to be recalled when a prompt resembles one")
        if self.to_review:
            lines.append(f"{counted(self.to_review, 'possible rule')} to keep or drop with `ridgeline memory review`")
        return safe_lines(*lines, *note_lines(self.notes))


def consent_of(journal: Journal) -> Consent | None:
    """The consent, which holds for every worktree. A file that cannot be understood gives none."""
    with suppress(OSError, ValidationError):
        return Consent.model_validate_json((folder / CONSENT_FILE).read_bytes()) if (folder := journal.folder) else None
    return None


def lend_consent(home: Path, outer: Path, inner: Path) -> bool:
    """Whether the consent of `outer` covers a repository inside it, which then has a journal to learn into."""
    between = (find_folder(home, each) for each in (inner, *inner.parents) if outer in each.parents)
    if any(folder and (folder / REFUSAL_FILE).exists() for folder in between):
        return False
    return bool(make_folder(home, inner))


def give_consent(home: Path, root: Path, user_home: Path, environment: Mapping[str, str]) -> None:
    """Stores the consent beside the journal."""
    consent = Consent(user_home=str(user_home), environment=dict(environment))
    write_atomically((folder := make_folder(home, root)) / CONSENT_FILE, consent.model_dump_json().encode())
    (folder / REFUSAL_FILE).unlink(missing_ok=True)


def learn_from_past(
    keeper: Keeper,
    visible: VisibleFiles,
    locate: Locate,
    home: Path,
    progress: Callable[[int, int], None] | None = None,
    lent: Consent | None = None,
) -> LearnReply:
    """Reads the transcripts that are new or have grown, with its own consent or one `lent`. Again, it adds nothing."""
    book, work, _ = keeper.books_at(keeper.root)
    journal = book.store.journal
    consent, folder = consent_of(journal) or lent, journal.folder
    if consent is None or folder is None:
        return LearnReply(consent=False)
    reply = LearnReply(consent=True)
    with locked(folder / _LOCK_FILE, _LOCK_SECONDS) as is_ours:
        if not is_ours:
            raise RefusedError("another process is still reading the conversations; try again")
        conversations = Conversations(visible, Path(consent.user_home), consent.environment)
        stamps = _read_stamps(folder)
        due = _unread(conversations, stamps)
        harvest = _Harvest(keeper, conversations.private, locate)
        for start in range(0, len(due), _BATCH):
            for done, (transcript, name, stamp) in enumerate(due[start : start + _BATCH], start + 1):
                if conversation := conversations.read(transcript):
                    stamps[name] = stamp
                    if not (conversation_is_off(home, conversation.id) or learning_is_off(home, conversation.id)):
                        harvest.take(conversation)
                        reply.conversations += 1
                if progress:
                    progress(done, len(due))
            reply.revisions += harvest.store()
            write_atomically(folder / _STAMPS_FILE, _STAMPS.dump_json(stamps))
    reply.skipped = conversations.skipped
    if due:
        work.note_commits()
    return reply


def count_unread(journal: Journal, visible: VisibleFiles) -> int:
    """How many transcripts the next pass would read."""
    consent, folder = consent_of(journal), journal.folder
    if consent is None or folder is None:
        return 0
    return len(_unread(Conversations(visible, Path(consent.user_home), consent.environment), _read_stamps(folder)))


def sum_up(reply: LearnReply, store: MemoryStore, lessons: Iterable[Known], visible: VisibleFiles) -> None:
    """Adds to a reply the rules and the lessons that hold now."""
    reply.rules = [note.text for note in store.trusted_invariants(_LESSONS_SHOWN) if note.record.actor == USER]
    reply.to_review = len(candidates(store, visible))
    reply.lessons = [
        LearntLesson(id=note.id, text=where(note) + note.text, evidence=lesson.evidence if lesson else "")
        for note, lesson in lessons
        if not note.injection
    ]


class _Harvest:
    """What some conversations have shown, until it is stored. A conversation that grows is taken again."""

    def __init__(self, keeper: Keeper, private: PrivateFiles, locate: Locate) -> None:
        self._keeper = keeper
        self._locate = locate
        self._taken: list[Conversation] = []
        self._private = private
        self._visible = visible = private.visible
        self._experiences: list[Experience] = []
        self._was_committed = cache(lambda path: bool(run_git(visible.root, "rev-list", "-1", "HEAD", "--", path)))

    def take(self, conversation: Conversation) -> None:
        """Keeps what is to be learnt from one conversation."""
        self._experiences += self._experiences_in(conversation)
        self._taken.append(conversation)
        if sum(len(each.steps) + 1 for each in self._taken) >= _STEPS_HELD:
            self._store_work()
        rules = (rule._replace(at=rule.at or conversation.ended) for rule in conversation.rules)
        learn_rules(self._keeper, rules, self._private, self._locate, conversation.client, conversation.id)

    def store(self) -> list[Revision]:
        """Stores what is news, and lets go of it."""
        experiences, self._experiences = self._experiences, []
        self._store_work()
        self._visible.forget_views()
        return self._keeper.add_experiences(experiences)

    def _store_work(self) -> None:
        taken, self._taken = self._taken, []
        self._keeper.add_work(work_in(taken, self._private))

    def _experiences_in(self, conversation: Conversation) -> list[Experience]:
        trail = Trail(self._visible.root, digest_of(conversation.id), conversation.client, self._was_committed)
        experiences: list[Experience] = []
        for step in conversation.steps:
            if isinstance(step, Command):
                dated = step._replace(at=step.at or conversation.ended, folder=step.folder or conversation.cwd)
                experiences += trail.ran(dated, partial(names_private, self._visible))
            else:
                trail.edited(step.path, whole=step.whole)
        return trail.without_quotes(experiences, lambda line: self._private.are_quoted_in(line))


def _unread(conversations: Conversations, stamps: dict[str, str]) -> list[tuple[Transcript, str, str]]:
    """The transcripts that are new or have changed, each with its name among the stamps and its stamp now."""
    stamped = [(each, digest_of(str(each.path)), _stamp(each.path)) for each in conversations.transcripts]
    return [(transcript, name, stamp) for transcript, name, stamp in stamped if stamps.get(name) != stamp]


def _stamp(path: Path) -> str:
    with suppress(OSError):
        status = os.stat(path)
        return f"{_PASS} {status.st_size} {status.st_mtime_ns}"
    return ""


def _read_stamps(folder: Path) -> dict[str, str]:
    """Without them every transcript is read again, which adds nothing twice."""
    with suppress(OSError, ValidationError):
        return _STAMPS.validate_json((folder / _STAMPS_FILE).read_bytes())
    return {}
