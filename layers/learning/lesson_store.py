"""Keeps a project's experiences in its journal, and its lessons among its memories, in step with each other."""

import os
import re
from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from ...vaults.journal.forgotten import Forgotten, without_forgotten
from ...vaults.journal.store import Entry
from ...vaults.registry import forgotten_in
from ...vaults.roots import same_place_in_worktrees
from ..indexing.visible_files import VisibleFiles
from ..memory.records import LESSON, Change, Marking, Memory, day_of
from ..memory.store import MemoryStore
from ..memory.view import WITHDRAWN, Note
from ..redaction.redact import redact
from ..shell.jobs import CHECKS
from .recipes import signature
from .records import LEARNER, Experience, Followed, Revision, digest_of
from .weigh_lessons import Lesson, read_lesson, weigh

_MOST_EXPERIENCES = 5000
_SETTINGS_FILE = re.compile(r"(?<![\w.])\.env(?:\.[\w.]+)?\b")
"""Closed for its name, which every project has, and which gives nothing away."""


class KnownLesson(NamedTuple):
    """A lesson with the memory that holds it."""

    note: Note
    lesson: Lesson | None
    """None for words that a person wrote."""


class RepositoryLessons(NamedTuple):
    """One repository's lessons under the ids that the asker knows, and its files as they are seen from its top."""

    lessons: list[KnownLesson]
    visible: VisibleFiles


class LessonStore:
    """The experiences of one repository, read once and then followed, and the lessons that they add up to."""

    def __init__(self, store: MemoryStore, root: Path) -> None:
        self.store = store
        self._root = root
        self._experiences = Followed(store.journal, Experience, _MOST_EXPERIENCES).entries
        self._weighed: tuple[list[Entry[Experience]], dict[str, Lesson]] = [], {}
        """The entries that were weighed last, and their lessons."""

    def known(self) -> list[KnownLesson]:
        """The live lessons, those with most evidence first. The store must be in step with the journal."""
        weighed, found = self.lessons(), []
        for note in self.store.newest(kind=LESSON, live=True):
            lesson, stated = weighed.get(note.id), read_lesson(note.text)
            is_ours = lesson and stated and not note.is_strangers and stated.command.startswith(lesson.command)
            found.append(KnownLesson(note, lesson if is_ours else stated))
        return sorted(found, key=lambda each: _merit(each.lesson), reverse=True)

    def lessons(self) -> dict[str, Lesson]:
        """What the experiences add up to, by id. Some may no longer hold."""
        entries, (weighed, lessons) = self._experiences(), self._weighed
        if entries is not weighed:
            lessons = weigh(((entry.key, entry.record) for entry in entries), self._exists)
            self._weighed = entries, lessons
        return lessons

    def add(self, experiences: Iterable[Experience], visible: VisibleFiles) -> list[Revision]:
        """Stores the experiences that are news, and revises the lessons. Raises if the journal stays busy."""
        journal = self.store.journal
        if not (fresh := self.news_among(experiences, visible)):
            return []
        with journal.transaction():
            for name, experience in self._news_among(fresh, visible):  # another may have been quicker
                journal.append(experience, experience.actor, key=name)
        return self.revise()

    def news_among(self, experiences: Iterable[Experience], visible: VisibleFiles) -> list[Experience]:
        """Those that `add` would store."""
        return [experience for _, experience in self._news_among(experiences, visible)]

    def has_error(self, error: str) -> bool:
        """Whether this error is stored already, and so has been checked for private words."""
        return any(entry.record.error == error for entry in self._experiences())

    def revise(self, *, dry_run: bool = False) -> list[Revision]:
        """Makes the memories say what the experiences show now. A second call changes nothing."""
        store, journal = self.store, self.store.journal
        self._weighed = [], {}  # files may have gone
        if not self._experiences():
            return []
        with journal.transaction():
            store.sync()
            lessons = self.lessons()
            revisions = list(filter(None, starmap(self._revision_of, lessons.items())))
            if dry_run:
                return revisions
            marks, changes = {"retired": True, "restored": False}, []
            for each in revisions:
                if each.change in marks:
                    changes.append(Change(id=each.id, mark="dropped", on=marks[each.change]))
                else:
                    self._write(each.id, lessons[each.id])
            if changes:
                day = day_of(journal.clock()).isoformat()
                journal.append(Marking(cause="evidence", changes=tuple(changes), day=day), LEARNER)
        store.sync()
        return revisions

    def erase_private(self, visible: VisibleFiles, *, dry_run: bool = False) -> list[Revision]:
        """Erases the experiences and the lessons that name a file which has been made private since."""
        texts = {entry.seq: (_words_of(entry.record), entry.record.recipe.folder) for entry in self._experiences()}
        private = {each for each in set(texts.values()) if names_private(visible, *each)}
        if not private:
            return []
        self.store.sync()
        notes = [note for note in self.store.newest(kind=LESSON) if not note.shared]
        notes = [note for note in notes if note.record.actor == LEARNER and names_private(visible, note.text)]
        seqs = [seq for seq, each in texts.items() if each in private] + [note.seq for note in notes]
        if not dry_run:
            self.store.journal.erase(seqs, LEARNER, "private")
        return [Revision(id=note.id, change="erased", reason="it names a private file") for note in notes]

    def _revision_of(self, name: str, lesson: Lesson) -> Revision | None:
        """What is to become of one lesson's memory. What a person has replaced, withdrawn or shared stays as it is."""
        note = self.store.get(name)
        if note and (note.superseded or note.merged or note.dropped == WITHDRAWN):
            return None
        if lesson.objection:
            return Revision(id=name, change="retired", reason=lesson.objection) if note and note.live else None
        if note and (note.text == _text_of(lesson) or note.shared):
            return Revision(id=name, change="restored", reason="it has worked again") if note.dropped else None
        return Revision(id=name, change="revised" if note else "learnt", reason=lesson.evidence)

    def _write(self, name: str, lesson: Lesson) -> None:
        journal, note = self.store.journal, self.store.get(name)
        if note:
            journal.erase([note.seq], LEARNER, "revised")
        time = note.record.time if note else lesson.last
        memory = Memory(id=name, text=_text_of(lesson), kind=LESSON, actor=LEARNER, time=time)
        journal.append(memory, LEARNER, key=name)

    def _news_among(self, experiences: Iterable[Experience], visible: VisibleFiles) -> list[tuple[str, Experience]]:
        """Those that are not known, private, or older than the forgetting of their lesson; each with that one's id.

        Of commands other than checks, only those count that some lesson speaks of.
        """
        stored = [entry.record for entry in self._experiences()]
        seen = set(map(_identity, stored))
        spoken_of = {command for experience in stored for command in _commands_in(experience)}
        marks, forgotten, fresh = None, [], []
        for experience in experiences:
            matters = experience.instead_of or experience.job in CHECKS or experience.recipe.text in spoken_of
            if not matters or _identity(experience) in seen:
                continue
            if marks is None:
                marks, forgotten = self.store.journal.read(Forgotten), forgotten_in(self.store.journal)
            name, words = _lesson_id(experience, {mark.key: mark.time for mark in marks}), _words_of(experience)
            is_forgotten = without_forgotten(words, forgotten) != words
            if name and not is_forgotten and not names_private(visible, words, experience.recipe.folder):
                seen.add(_identity(experience))
                spoken_of.update(_commands_in(experience))
                fresh.append((name, experience))
        return fresh

    def _exists(self, path: str) -> bool:
        return any(os.path.lexists(root / path) for root in (self._root, *same_place_in_worktrees(self._root)))


def where(note: Note) -> str:
    """What goes before the words of a note that another repository keeps, since its paths and commands start there."""
    return f"In {note.home}/: " if note.home else ""


def names_private(visible: VisibleFiles, text: str, folder: str = ".") -> bool:
    """Whether words that are to be kept or told name a private file, by its path or as an `@` mention."""
    text = _SETTINGS_FILE.sub("", text)
    return any(visible.names_private(each, folder) for each in {text, text.replace("@", " ")})


def _lesson_id(experience: Experience, forgotten_at: dict[str, float]) -> str | None:
    """The id of the lesson that this bears on. None if that was forgotten afterwards; later evidence starts anew.

    It comes from the job, the folder and the runner alone, so that what teammates learn and share is one memory.
    """
    name = f"{experience.job}\0{experience.recipe.folder}\0{experience.recipe.runner}"
    while (name := "m" + digest_of(name)[:10]) in forgotten_at:
        if experience.time <= forgotten_at[name]:
            return None
    return name


def _text_of(lesson: Lesson) -> str:
    return redact(" ".join(lesson.sentences))


def _merit(lesson: Lesson | None) -> tuple[float, float]:
    """What a person wrote comes first. A trap is worth more than a command that nobody got wrong."""
    if lesson is None:
        return float("inf"), 0
    return max(lesson.conversations, 1) + 2 * sum(max(trap.conversations, 1) for trap in lesson.traps), lesson.last


def _identity(experience: Experience) -> tuple[object, ...]:
    """A conversation shows each thing once, whether a hook or its transcript tells of it."""
    shown = experience.recipe, experience.worked, experience.instead_of, signature(experience.error), experience.first
    return experience.conversation, *shown, experience.example if experience.example in ("", "./...") else None


def _commands_in(experience: Experience) -> list[str]:
    return [experience.recipe.text, experience.instead_of.text, *experience.first] if experience.instead_of else []


def _words_of(experience: Experience) -> str:
    return "\n".join(
        [experience.recipe.text, experience.example, experience.error, *experience.first, *_commands_in(experience)]
    )
