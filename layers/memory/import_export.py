"""Export and import: JSON Lines, one memory a line, with its history. Observations decay, so they do not travel.

A round trip loses nothing, and a second import adds nothing. An import is trusted like the user's own typing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ...vaults.errors import BadInputError, RefusedError, first_problem
from ...vaults.journal.forgotten import Forgotten
from ..redaction.redact import redact
from ..reply import Reply, note_lines, safe_lines
from ..request import Request, Text
from ..text.display import counted, to_json
from .records import (
    LATEST_TIME,
    MAX_CITATIONS,
    MEMORY_ID,
    Change,
    Citation,
    Kind,
    Marking,
    Memory,
    Validation,
)
from .store import MemoryStore, read_alone
from .texts import clean_key, clean_text, sameness

FORMAT = 1
_SECONDS = re.compile(r"\s*\d+(?:\.\d*)?\s*")
_TIME_FORMS = "write YYYY-MM-DD, as in 2026-01-05 or 2026-01-05T14:30, or seconds since 1970"
_BETWEEN_VALUES = re.compile(r"(?:[\s,\[\]\ufeff\x1a]|(?:#|//|```).*)*+")


class ExportedValidation(BaseModel):
    """A validation, as its memory's line carries it."""

    model_config = ConfigDict(extra="forbid")

    actor: str = Field(max_length=4096)
    time: float = Field(ge=0, le=LATEST_TIME)
    occasion: str = Field(max_length=8192)
    receipts: tuple[str, ...]


class ExportLine(BaseModel):
    """One memory in an export. A person may write one: only `text` is needed."""

    model_config = ConfigDict(extra="forbid")

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    id: str | None = Field(None, pattern=f"^{MEMORY_ID}$")
    text: str
    kind: Kind = "fact"
    key: str = ""
    dream: bool = False
    cites: tuple[Citation, ...] = Field((), max_length=MAX_CITATIONS)
    actor: str | None = Field(None, min_length=1, max_length=4096)
    time: float | None = Field(None, ge=0, le=LATEST_TIME)
    thread: str = Field("", max_length=4096)
    commit: str = Field("", pattern=r"^[0-9a-f]{0,64}$")
    typed: bool = False
    replaces: str = Field("", pattern=rf"^(?:{MEMORY_ID})?$")
    validations: tuple[ExportedValidation, ...] = ()
    invariant: bool | None = None
    stale: bool = False
    merged: str = ""

    @field_validator("kind", "id", mode="before")
    @classmethod
    def _lowercase(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("time", mode="before")
    @classmethod
    def _parse_date(cls, value: Any) -> Any:
        if not isinstance(value, str) or _SECONDS.fullmatch(value):
            return value
        try:
            return datetime.fromisoformat(value.strip()).timestamp()
        except (ValueError, OverflowError):
            raise ValueError(f"{value[:40]!r} is no ISO date; {_TIME_FORMS}") from None


class ImportRequest(Request):
    """The text of an export."""

    lines: Text


class ExportReply(Reply):
    """The JSON Lines of `memory export`."""

    lines: list[str]
    notes: list[str]

    def as_text(self) -> str:
        """The export itself."""
        return "".join(f"{line}\n" for line in self.lines)


class ImportReply(Reply):
    """How many memories `memory import` added, and how many it left out."""

    added: int
    known: int
    forgotten: int
    validations: int
    differing: list[str]
    """Ids that are here with other words. What is here stays."""

    def as_text(self) -> str:
        """The counts, then any warnings."""
        if not (self.added or self.known or self.forgotten or self.differing):
            return "imported 0: the input holds no memory"
        parts = [f"imported {self.added:,}", f"{self.known:,} already here"]
        if self.forgotten:
            parts.append(f"{self.forgotten:,} left out as forgotten")
        if self.validations:
            parts.append(f"{counted(self.validations, 'validation')} added")
        notes = [f"{name} is here with other words, which stay; drop its id to add it" for name in self.differing]
        return safe_lines(", ".join(parts), *note_lines(notes))


def export_memories(store: MemoryStore) -> ExportReply:
    """Every memory, read from the journal itself. If that cannot be read, from what the view last saw of it."""
    journal = store.journal
    try:
        with read_alone(journal) as rebuilt:
            lines = list(_export_lines(rebuilt, [entry.record for entry in journal.read(Validation)]))
    except RefusedError:
        if not store.open_without_journal():
            raise
        lines = list(_export_lines(store, []))
    damage = journal.damage()
    return ExportReply(lines=lines, notes=[f"this export may be incomplete: {damage}"] if damage else [])


def read_lines(text: str) -> list[ExportLine]:
    """Parses an export, or names its first bad line in an error. An editor may have spread one over several."""
    decoder, lines, position = json.JSONDecoder(strict=False), [], 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # pyright: ignore[reportOptionalMemberAccess]
        try:
            value, end = decoder.raw_decode(text, position)
            lines.append(_parse_line(value))
        except (ValueError, RecursionError, BadInputError) as error:
            number = getattr(error, "lineno", None) or text.count("\n", 0, position) + 1
            raise BadInputError(f"line {number}: {_describe_error(error)}; nothing was imported") from error
        position = end
    return lines


def import_lines(store: MemoryStore, lines: list[ExportLine], actor: str) -> ImportReply:
    """Adds the memories and validations that are new, in one transaction. What was forgotten here stays forgotten."""
    if not lines:
        return ImportReply(added=0, known=0, forgotten=0, validations=0, differing=[])
    journal = store.journal
    with journal.transaction():
        store.sync()
        forgotten, now = {entry.key for entry in journal.read(Forgotten)}, journal.clock()
        wanted = [line for line in lines if line.id not in forgotten]
        occasions = {(entry.key, entry.record.occasion) for entry in journal.read(Validation)}
        imported: dict[object, Memory] = {}
        changes: list[Change] = []
        differing: list[str] = []
        added, validations_before = 0, len(occasions)
        for number, line in enumerate(wanted):
            given = {"id": line.id or store.new_id("m"), "actor": line.actor or actor}
            time = now + number * 1e-6 if line.time is None else line.time
            memory = Memory.model_validate({**dict(line), **given, "time": time})
            stored = imported.get(line.id or memory.duplicate_key) or _stored_memory(store, memory, line.id)
            if stored is None:
                stored = journal.append(memory, actor, key=memory.id).record
                imported[memory.id] = imported[memory.duplicate_key] = stored
                changes += _marks(line, memory)
                added += 1
            elif sameness(stored.text) != sameness(memory.text):
                differing.append(stored.id)
                continue
            for each in line.validations:
                if (stored.id, each.occasion) not in occasions:
                    occasions.add((stored.id, each.occasion))
                    fields = {**dict(each), "id": stored.id, "receipts": tuple(map(redact, each.receipts))}
                    journal.append(Validation.model_validate(fields), actor, key=stored.id)
        if changes:
            journal.append(Marking(cause="import", changes=tuple(changes)), actor)
    store.sync()
    known = len(wanted) - added - len(differing)
    return ImportReply(
        added=added,
        known=known,
        forgotten=len(lines) - len(wanted),
        validations=len(occasions) - validations_before,
        differing=differing,
    )


def _export_lines(store: MemoryStore, validations: list[Validation]) -> Iterator[str]:
    by_memory: dict[str, list[ExportedValidation]] = defaultdict(list)
    for each in validations:
        if not each.words:
            by_memory[each.id].append(ExportedValidation(**each.model_dump(exclude={"id", "words"})))
    for note in reversed(store.newest(source="memory")):
        marks = {"invariant": note.invariant, "stale": note.stale, "merged": note.merged}
        line = ExportLine(**note.record.model_dump(), validations=tuple(by_memory.get(note.id, ())), **marks)
        unused: dict[str, Any] = {
            "cites": {
                at: {name for name in ("line_sums", "folder") if getattr(each, name) in ("", ".")}
                for at, each in enumerate(line.cites)
            }
        }
        if not line.replaces:
            unused["replaces"] = True
        yield to_json(line.model_dump(mode="json", exclude=unused))


def _parse_line(value: Any) -> ExportLine:
    if not isinstance(value, dict):
        raise BadInputError('a memory is an object, such as {"text": "..."}')
    given = {name.strip().lower(): item for name, item in value.items() if item is not None}
    if isinstance(given.get("format"), int) and given["format"] > FORMAT:
        raise BadInputError(f"format {given['format']} is from a newer Ridgeline, so upgrade this one")
    line = ExportLine.model_validate_json(json.dumps(given, ensure_ascii=False).encode("utf-8", "replace"))
    line.text, line.key = clean_text(line.text), clean_key(line.key)
    return line


def _describe_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        unknown = [(each["loc"], "no such field") for each in error.errors() if each["type"] == "extra_forbidden"]
        way, problem = unknown[0] if unknown else first_problem(error)
        return f"{'.'.join(map(str, way))}: {problem}".removeprefix(": ")
    if isinstance(error, json.JSONDecodeError):
        return f"not JSON ({error.msg.removesuffix(' position').lower()}), so mend it or take it out"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _stored_memory(store: MemoryStore, memory: Memory, given_id: str | None) -> Memory | None:
    """The memory with the line's id or, if it gives none, a duplicate."""
    notes = store.notes(id=given_id) if given_id else store.notes(sameness=sameness(memory.text))
    memories = (note.memory for note in notes if note.memory)
    return next((each for each in memories if given_id or each.duplicate_key == memory.duplicate_key), None)


def _marks(line: ExportLine, memory: Memory) -> Iterator[Change]:
    if line.invariant is not None and line.invariant != memory.is_typed_constraint:
        yield Change(id=memory.id, mark="invariant", on=line.invariant)
    if line.stale:
        yield Change(id=memory.id, mark="stale")
    if line.merged and line.merged != memory.id:
        yield Change(id=memory.id, mark="merged", into=line.merged)
