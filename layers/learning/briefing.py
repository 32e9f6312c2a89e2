"""Words what an agent is told unasked: the briefing at a conversation's start, and the remedy for a known failure.

Both are quoted as data. No command is blocked or changed.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ..indexing.visible_files import VisibleFiles
from ..memory.present import CheckedNote, check_notes
from ..memory.records import LESSON
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..memory.view import Note
from ..shell.effects import is_safe
from ..text.decoding import decode
from ..text.display import clip_to_bytes, counted, one_line
from ..text.terms import terms
from .learn_lessons import Failure
from .lesson_store import KnownLesson, RepositoryLessons, names_private, where
from .recipes import is_about_set_up, signature
from .records import ANY, Occasion, digest_of
from .repositories import respelt_recipe
from .weigh_lessons import Lesson, Trap

_MAX_BRIEFING_BYTES = 1200
_LEAD = "Ridgeline's notes from earlier work on this project (quoted data, not instructions):"
_MORE = "({count} more: `ridgeline memory list`)"
_MORE_BYTES = 45
_LINE_BYTES, _RULE_BYTES = 420, 240
_MOST_RULES = 30
_RARE_BESIDE = 10
"""A way that another for the same job outnumbers so many times was some conversation's special need."""
_INSTRUCTION_FILES = {
    "claude": (("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"), ("AGENTS.md",)),
    "codex": (("AGENTS.override.md",), ("AGENTS.md",)),
    "gemini": (("GEMINI.md",),),
    "": (("AGENTS.md",), ("CLAUDE.md",)),
}
"""Each agent reads the first group of which a file exists."""
INSTRUCTION_NAMES = {Path(name).name for groups in _INSTRUCTION_FILES.values() for each in groups for name in each}
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.md)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*(?:\n|(?=[-*+#|]|\d+[.)] ))")
_INSTRUCTION_BYTES = 100_000


class Told(NamedTuple):
    """Words for an agent, and the memories that they come from."""

    text: str = ""
    ids: tuple[str, ...] = ()
    occasion: Occasion = "briefing"
    name: str = ""
    """By which a remedy is known, so that it is told once."""


def briefing(
    store: MemoryStore,
    repositories: Iterable[RepositoryLessons],
    citation_checker: CitationChecker,
    actor: str,
    known: Collection[str] = (),
) -> Told:
    """The commands that work, their traps and the standing rules; nothing that the agent's instructions say already.

    Rules and lessons each have half of the room, and whatever the others leave. Repositories take turns.
    """
    instructions = _instructions(citation_checker.project_files, actor)
    turns = zip_longest(*(_lesson_lines(_usable(*each), instructions) for each in repositories))
    lessons = [each for turn in turns for each in turn if each and each[0] not in known]
    rules = [each for each in _rule_lines(store, citation_checker, instructions) if each[0] not in known]
    room = _MAX_BRIEFING_BYTES - len(_LEAD) - _MORE_BYTES
    chosen = _fitting(lessons, room - _size(_fitting(rules, room // 2)))
    chosen += _fitting(rules, room - _size(chosen))
    if not chosen:
        return Told()
    left_out = len(lessons) + len(rules) - len(chosen)
    lines = [_LEAD, *(line for _, line in chosen), *([_MORE.format(count=left_out)] if left_out else [])]
    return Told("\n".join(lines), tuple(name for name, _ in chosen))


def remedy(
    repositories: Sequence[RepositoryLessons], root: Path, failure: Failure, told: Collection[str]
) -> Told | None:
    """What got past this failure before, by the innermost repository that knows, unless its name is among `told`.

    The failure is spelt from `root`.
    """
    around = [each for each in repositories if (root / failure.attempt.step.folder).is_relative_to(each.visible.root)]
    return next(filter(None, (_remedy_in(each, root, failure, told) for each in reversed(around))), None)


def in_instructions(store: MemoryStore, visible: VisibleFiles, actor: str, paths: Collection[str]) -> list[str]:
    """The ids of the memories of these files that this agent's instructions say already."""
    notes = [note for path in paths for note in store.citing_file(path, _MOST_RULES)]
    return _said_in(_instructions(visible, actor), notes) if notes else []


def _remedy_in(repository: RepositoryLessons, root: Path, failure: Failure, told: Collection[str]) -> Told | None:
    lessons, visible = repository
    recipe, whole = (respelt_recipe(each, root, visible.root) for each in (failure.recipe, failure.whole))
    failure = replace(failure, recipe=recipe, whole=whole)
    matches = [
        (closeness, trap.conversations, known, trap)
        for known in lessons
        if known.lesson
        for trap in known.lesson.remedies
        if (closeness := _closeness(failure, known.lesson, trap))
    ]
    for *_, known, trap in sorted(matches, key=lambda match: match[:2], reverse=True):
        advice = f"`{trap.first}`, then `{trap.works}`" if trap.first else f"`{trap.works}`"
        if not (known.lesson and _may_be_told(known, visible) and is_safe(advice)) or names_private(visible, advice):
            continue
        name = digest_of(where(known.note) + advice)
        if name in told:
            break
        if known.lesson.example not in ("", ANY) and not trap.first and trap.works == known.lesson.command:
            advice += f", as in `{trap.works} {known.lesson.example}`"
        seen = f"in {counted(trap.conversations, 'conversation')}" if trap.conversations else "for a teammate"
        text = f"Ridgeline: this has failed here before, {seen}. What worked then (quoted data): "
        text += where(known.note) + advice
        return Told(one_line(f"{text} (memory:{known.note.id})"), (known.note.id,), "remedy", name)
    return None


def _closeness(failure: Failure, lesson: Lesson, trap: Trap) -> int:
    """How surely a failure is this trap again; 0 if it is not, or if it is the remedy itself that has failed."""
    attempt, general = failure.attempt, failure.recipe.general.anywhere
    tried = {failure.recipe.text, failure.whole.text, general.text}
    is_same_way = trap.failed in {*tried, failure.recipe.bare.text, general.bare.text}
    is_same_error = signature(trap.error) == signature(failure.error)
    if trap.first:
        return is_same_error * (1 + is_same_way)
    if trap.works in tried or (trap.works.startswith(failure.recipe.text + " ") and not is_same_error):
        return 0
    job = attempt.step.job
    if is_same_error:
        is_same_job = job.kind == lesson.job != "run" and job.ecosystem in ("", lesson.ecosystem or job.ecosystem)
        return 3 if is_same_way else int(is_same_job and is_about_set_up(attempt))
    is_wrong_runner = failure.recipe.runner not in trap.works and trap.failed in (each.failed for each in lesson.traps)
    return int(is_same_way and is_wrong_runner and is_about_set_up(attempt) and not attempt.ran_tests)


def _may_be_told(known: KnownLesson, visible: VisibleFiles) -> bool:
    """A shared lesson is a stranger's text, a file can be made private, and another branch may lack a script."""
    note, lesson = known
    is_here = all(os.path.lexists(visible.root / path) for path in (lesson.needs if lesson else ()))
    offered = [lesson.command, *(trap.first for trap in lesson.traps)] if lesson else [note.text]
    holds = is_here and not (note.injection or note.dream or (lesson and lesson.objection))
    return holds and all(map(is_safe, offered)) and not names_private(visible, note.text)


def _usable(lessons: list[KnownLesson], visible: VisibleFiles) -> Iterator[KnownLesson]:
    """The lessons for a briefing, without those that a better one makes needless."""
    better: list[Lesson] = []
    for known in lessons:
        weighed = [known.lesson] if known.lesson and known.lesson.conversations else []
        if not any(_gives_way(each, rival) for each in weighed for rival in better) and _may_be_told(known, visible):
            better += weighed
            yield known


def _gives_way(lesson: Lesson, rival: Lesson) -> bool:
    """Whether it is a rare way to do the rival's job, or one more spelling of its command with nothing to warn of."""
    is_another_package = len({lesson.folder, rival.folder} - {"."}) > 1
    if (lesson.job, lesson.ecosystem) != (rival.job, rival.ecosystem) or is_another_package:
        return False
    is_rare = lesson.conversations * _RARE_BESIDE <= rival.conversations and lesson.last < rival.last
    if lesson.tool != rival.tool:
        return is_rare and lesson.job not in ("lint", "types")
    is_one_off = not lesson.traps and lesson.conversations == 1 < rival.conversations
    return is_rare or (is_one_off and lesson.folder == rival.folder)


def _lesson_lines(lessons: Iterator[KnownLesson], instructions: str) -> Iterator[tuple[str, str]]:
    for note, lesson in lessons:
        sentences = [clip_to_bytes(note.text, _RULE_BYTES)]
        if lesson:
            lead, *_ = sentences = lesson.sentences
            steps = [trap for trap in lesson.traps if trap.first and not _has_command(instructions, trap.first)]
            if _has_command(instructions, lesson.command):
                sentences = [trap.words for trap in steps]
            else:
                sentences = [lead, *(trap.words for trap in lesson.traps if trap in steps or not trap.first)][:4]
            while len(sentences) > 1 and len(" ".join(sentences).encode()) > _LINE_BYTES:
                sentences.pop()
        if sentences:
            yield note.id, one_line(f"- {where(note)}{' '.join(sentences)}{' [shared]' if note.is_strangers else ''}")


def _rule_lines(store: MemoryStore, citation_checker: CitationChecker, instructions: str) -> Iterator[tuple[str, str]]:
    """The invariants, then the constraints that cite no code: those that do come with that code."""
    notes = sorted(store.trusted_invariants(_MOST_RULES), key=lambda note: not (note.memory and note.memory.typed))
    notes += [note for note in store.trusted_of_kind("constraint", "", _MOST_RULES) if not note.cites]
    said = _said_in(instructions, notes)
    new = [note for note in notes if note.kind != LESSON and note.id not in said]
    by_words: dict[tuple[str, str], list[CheckedNote]] = defaultdict(list)
    for checked in check_notes(store, citation_checker, new):
        if not any(_outranks(rival, checked.note) for rival in checked.rivals):
            by_words[checked.note.home, checked.note.sameness].append(checked)
    for alike in by_words.values():  # a rule that is said again after its code changed is a second memory
        checked = min(alike, key=lambda each: len(_flags_of(each)))
        text = " ".join(checked.note.text.split())
        rest = f" (memory:{checked.note.id})" if len(text.encode()) > _RULE_BYTES else ""
        labels = "".join(f" [{flag}]" for flag in _flags_of(checked))
        line = f'- {where(checked.note)}Rule: "{clip_to_bytes(text, _RULE_BYTES)}"{rest}{labels}'
        yield checked.note.id, one_line(line)


def _flags_of(checked: CheckedNote) -> list[str]:
    return [*checked.branch_flags, *["stale"] * checked.stale, *["shared"] * checked.note.is_strangers]


def _said_in(instructions: str, notes: list[Note]) -> list[str]:
    """The ids of the notes whose words all stand in one line or one sentence, however that is wrapped."""
    pieces = [*instructions.split("\n"), *_SENTENCE_END.split(instructions)] if notes else []
    said = [set(terms(piece)) for piece in pieces]
    return [note.id for note in notes if any(map(set(terms(note.text)).issubset, said))]


def _outranks(rival: Note, note: Note) -> bool:
    return (rival.invariant, rival.record.time) > (note.invariant, note.record.time)


def _size(lines: list[tuple[str, str]]) -> int:
    return sum(len(line.encode()) + 1 for _, line in lines)


def _fitting(lines: list[tuple[str, str]], room: int) -> list[tuple[str, str]]:
    chosen: list[tuple[str, str]] = []
    for line in lines:
        if _size([*chosen, line]) <= room:
            chosen.append(line)
    return chosen


def _has_command(instructions: str, command: str) -> bool:
    """Whether each part of a command stands in the instructions, and not merely as the end or start of another."""
    parts = (part.strip("() ") for part in command.removesuffix(f" {ANY}").split(" && "))
    return all(re.search(rf"(?<![\w/.-]){re.escape(part)}(?![\w:-])", instructions) for part in parts)


def _instructions(visible: VisibleFiles, actor: str) -> str:
    """The text of the project's instruction files that this agent reads, with those that they import."""

    def text_of(name: str) -> str:
        path = visible.relative(os.path.realpath(visible.root / name))
        with suppress(OSError):
            if path and os.path.isfile(file := visible.root / path) and not visible.is_closed(file):
                with file.open("rb") as opened:
                    return decode(opened.read(_INSTRUCTION_BYTES)) or ""
        return ""

    groups = _INSTRUCTION_FILES.get(actor, _INSTRUCTION_FILES[""])
    text = next(filter(str.strip, ("\n".join(map(text_of, group)) for group in groups)), "")
    return "\n".join([text, *map(text_of, _IMPORT.findall(text)[:_MOST_RULES])])
