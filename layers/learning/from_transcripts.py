"""Learns from a project's past conversations, with the user's consent. Each transcript is read once for each change.

To learn something else from them, add it to `_learn_from`, and raise `_PASS` so that all are read again.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, RootModel

from ...vaults.git import Git
from ...vaults.journal.location import find_folder, make_folder
from ...vaults.journal.store import Journal
from ...vaults.state import load_model, save_model, taking_turns
from ...vaults.switches import CONSENT_FILE, REFUSAL_FILE, conversation_is_off, learning_is_off
from ..indexing.visible_files import VisibleFiles
from ..memory.store import MemoryStore
from ..reply import Reply, note_lines, safe_lines
from ..text.display import counted
from ..transcripts.conversation import Conversation, Conversations
from ..transcripts.events import Command, Transcript
from ..transcripts.taint import PrivateFiles
from .learn_lessons import LessonLearner
from .lesson_store import KnownLesson, names_private, where
from .past_work import work_in
from .records import Experience, Revision, digest_of
from .repositories import Repositories
from .user_rules import USER, candidates, learn_rules

_STAMPS_FILE, _LOCK_FILE = "transcripts-read.json", "learning.lock"
_PASS = 2
_BATCH = 200
"""What so many conversations showed is stored at once."""
_STEPS_HELD = 1500
"""The files that so many steps edited are parsed at one go."""
_LOCK_SECONDS = 120
_LESSONS_SHOWN = 8


class Consent(BaseModel):
    """The user lets the transcripts of a project and of the repositories in it be read. This is where they are."""

    model_config = ConfigDict(defer_build=True)

    format: int = Field(default=1, le=1)
    user_home: str
    environment: dict[str, str] = Field(default_factory=dict)


class _Stamps(RootModel[dict[str, str]]):
    """How each transcript was when it was read. Without them all are read again, which adds nothing twice."""

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def load(cls, folder: Path) -> dict[str, str]:
        """Those beside a journal."""
        return (load_model(folder / _STAMPS_FILE, cls) or cls({})).root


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


def learn_from_transcripts(
    repositories: Repositories, home: Path, progress: Callable[[int, int], None] | None, lent: Consent | None = None
) -> LearnReply:
    """Reads the transcripts that are new or have grown, with its own consent or one `lent`. Again, it adds nothing."""
    lessons, work, _ = repositories.stores_at(repositories.root)
    journal = lessons.store.journal
    consent, folder = consent_of(journal) or lent, journal.folder
    if consent is None or folder is None:
        return LearnReply(consent=False)
    reply = LearnReply(consent=True)

    def read_from(start: int) -> Iterator[Conversation]:
        """One batch, without the conversations in which hooks were switched off."""
        for done, (transcript, name, stamp) in enumerate(due[start : start + _BATCH], start + 1):
            if conversation := conversations.read(transcript):
                stamps[name] = stamp
                if not (conversation_is_off(home, conversation.id) or learning_is_off(home, conversation.id)):
                    reply.conversations += 1
                    yield conversation
            if progress:
                progress(done, len(due))

    with taking_turns(folder / _LOCK_FILE, "reading the conversations", _LOCK_SECONDS):
        conversations = Conversations(repositories.private, Path(consent.user_home), consent.environment)
        stamps = _Stamps.load(folder)
        due = _unread(conversations, stamps)
        for start in range(0, len(due), _BATCH):
            reply.revisions += _learn_from(read_from(start), repositories)
            save_model(folder / _STAMPS_FILE, _Stamps(stamps))
    reply.skipped = conversations.skipped
    if due:
        work.note_commits()
    return reply


def count_unread(journal: Journal, visible: VisibleFiles) -> int:
    """How many transcripts the next pass would read."""
    consent, folder = consent_of(journal), journal.folder
    if consent is None or folder is None:
        return 0
    conversations = Conversations(PrivateFiles(visible), Path(consent.user_home), consent.environment)
    return len(_unread(conversations, _Stamps.load(folder)))


def sum_up(reply: LearnReply, store: MemoryStore, lessons: Iterable[KnownLesson], visible: VisibleFiles) -> None:
    """Adds to a reply the rules and the lessons that hold now."""
    reply.rules = [note.text for note in store.trusted_invariants(_LESSONS_SHOWN) if note.record.actor == USER]
    reply.to_review = len(candidates(store, visible))
    reply.lessons = [
        LearntLesson(id=note.id, text=where(note) + note.text, evidence=lesson.evidence if lesson else "")
        for note, lesson in lessons
        if not note.injection
    ]


def consent_of(journal: Journal) -> Consent | None:
    """The consent, which holds for every worktree. A file that cannot be understood gives none."""
    return load_model(folder / CONSENT_FILE, Consent) if (folder := journal.folder) else None


def lend_consent(home: Path, outer: Path, inner: Path) -> bool:
    """Whether the consent of `outer` covers a repository inside it, which then has a journal to learn into."""
    between = (find_folder(home, each) for each in (inner, *inner.parents) if outer in each.parents)
    if any(folder and (folder / REFUSAL_FILE).exists() for folder in between):
        return False
    return bool(make_folder(home, inner))


def give_consent(home: Path, root: Path, user_home: Path, environment: Mapping[str, str]) -> None:
    """Stores the consent beside the journal."""
    consent = Consent(user_home=str(user_home), environment=dict(environment))
    save_model((folder := make_folder(home, root)) / CONSENT_FILE, consent)
    (folder / REFUSAL_FILE).unlink(missing_ok=True)


def _learn_from(conversations: Iterable[Conversation], repositories: Repositories) -> list[Revision]:
    """Stores the lessons, the past work and the rules in some conversations."""
    visible, private = repositories.visible, repositories.private
    git = Git(visible.root, or_nothing=True)
    was_committed = cache(lambda path: bool(git.text("rev-list", "-1", "HEAD", "--", path)))
    experiences: list[Experience] = []
    held: list[Conversation] = []
    for conversation in conversations:
        learner = LessonLearner(visible.root, conversation.id, conversation.client, was_committed)
        experiences += learner.without_quotes(list(_followed(conversation, learner, visible)), private.are_quoted_in)
        held.append(conversation)
        if sum(len(each.steps) + 1 for each in held) >= _STEPS_HELD:
            repositories.add_work(work_in(held, private))
            held.clear()
        rules = (rule._replace(at=rule.at or conversation.ended) for rule in conversation.rules)
        learn_rules(repositories, rules, conversation.client, conversation.id)
    repositories.add_work(work_in(held, private))
    visible.forget_views()
    return repositories.add_experiences(experiences)


def _followed(conversation: Conversation, learner: LessonLearner, visible: VisibleFiles) -> Iterator[Experience]:
    for step in conversation.steps:
        if isinstance(step, Command):
            dated = step._replace(at=step.at or conversation.ended, folder=step.folder or conversation.cwd)
            yield from learner.ran(dated, partial(names_private, visible))
        else:
            learner.edited(step)


def _unread(conversations: Conversations, stamps: dict[str, str]) -> list[tuple[Transcript, str, str]]:
    """The transcripts that are new or have changed, each with its name among the stamps and its stamp now."""
    stamped = [(each, digest_of(str(each.path)), _stamp(each.path)) for each in conversations.transcripts]
    return [(transcript, name, stamp) for transcript, name, stamp in stamped if stamps.get(name) != stamp]


def _stamp(path: Path) -> str:
    with suppress(OSError):
        status = os.stat(path)
        return f"{_PASS} {status.st_size} {status.st_mtime_ns}"
    return ""
