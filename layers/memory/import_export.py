"""Export and import: JSON Lines, one memory a line, with its history. Observations decay, so they do not travel."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ...vaults.errors import BadInputError
from ..perimeter.redaction import redact
from ..text.escapes import to_json
from .records import LATEST_TIME, MAX_CITATIONS, Change, Citation, Forgotten, Kind, Marking, Memory, Validation
from .similarity import sameness
from .store import MemoryStore
from .write import clean_key, clean_text, gist, new_id

FORMAT = 1
_BETWEEN_VALUES = re.compile(r"(?:[\s,\[\]\ufeff\x1a]|(?:#|//|```).*)*+")


class ExportedValidation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    actor: str = Field(max_length=4096)
    time: float = Field(ge=0, le=LATEST_TIME)
    occasion: str = Field(max_length=8192)
    receipts: tuple[str, ...]


class ExportLine(BaseModel):
    """A person may write one: only `text` is needed."""

    model_config = ConfigDict(extra="forbid")

    format: int = Field(FORMAT, ge=1, le=FORMAT)
    id: str | None = Field(None, pattern=r"^m[0-9a-f]{10}$")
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
    validations: tuple[ExportedValidation, ...] = ()
    invariant: bool | None = None
    stale: bool = False
    merged: str = ""

    @field_validator("kind", "id", mode="before")
    @classmethod
    def _lowered(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("time", mode="before")
    @classmethod
    def _dated(cls, value: Any) -> Any:
        return datetime.fromisoformat(value).timestamp() if isinstance(value, str) and "-" in value else value


class ImportCounts(NamedTuple):
    added: int = 0
    known: int = 0
    forgotten: int = 0
    validations: int = 0
    differing: tuple[str, ...] = ()
    """Ids that are here with other words. What is here stays."""


def export_lines(store: MemoryStore, validations: list[Validation]) -> Iterator[str]:
    by_memory: dict[str, list[ExportedValidation]] = defaultdict(list)
    for each in validations:
        by_memory[each.id].append(ExportedValidation(**each.model_dump(exclude={"id"})))
    for note in store.select("source = 'memory' ORDER BY time, seq"):
        marks = {"invariant": note.invariant, "stale": note.stale, "merged": note.merged}
        line = ExportLine(**dict(note.record), validations=tuple(by_memory.get(note.id, ())), **marks)
        yield to_json(line.model_dump(mode="json"))


def read_lines(text: str) -> list[ExportLine]:
    """All of them, or an error that names the first bad one. An editor may have spread a line over several."""
    decoder, lines, at = json.JSONDecoder(strict=False), [], 0
    while (at := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # pyright: ignore[reportOptionalMemberAccess]
        try:
            value, end = decoder.raw_decode(text, at)
            lines.append(_line(value))
        except (ValueError, RecursionError, BadInputError) as error:
            number = getattr(error, "lineno", None) or text.count("\n", 0, at) + 1
            raise BadInputError(f"line {number}: {_problem(error)}; nothing was imported") from error
        at = end
    return lines


def import_lines(store: MemoryStore, lines: list[ExportLine], actor: str) -> ImportCounts:
    """One transaction. What was forgotten here stays forgotten."""
    if not lines:
        return ImportCounts()
    journal = store.journal
    with journal.transaction():
        store.sync()
        forgotten, now = {entry.key for entry in journal.read(Forgotten)}, journal.clock()
        wanted = [line for line in lines if line.id not in forgotten]
        occasions = {(entry.key, entry.record.occasion) for entry in journal.read(Validation)}
        seen: dict[object, Memory] = {}
        changes: list[Change] = []
        differing: list[str] = []
        added, confirmed = 0, len(occasions)
        for number, line in enumerate(wanted):
            given = {"id": line.id or new_id(store, "m"), "actor": line.actor or actor}
            time = now + number * 1e-6 if line.time is None else line.time
            memory = Memory.model_validate({**dict(line), **given, "time": time})
            here = seen.get(line.id or gist(memory)) or _here(store, memory, by_id=bool(line.id))
            if here is None:
                here = seen[memory.id] = seen[gist(memory)] = journal.append(memory, actor, key=memory.id).record
                changes += _marks(line, memory)
                added += 1
            elif sameness(here.text) != sameness(memory.text):
                differing.append(here.id)
                continue
            for each in line.validations:
                if (here.id, each.occasion) not in occasions:
                    occasions.add((here.id, each.occasion))
                    fields = {**dict(each), "id": here.id, "receipts": tuple(map(redact, each.receipts))}
                    journal.append(Validation.model_validate(fields), actor, key=here.id)
        if changes:
            journal.append(Marking(cause="import", changes=tuple(changes)), actor)
    store.sync()
    known = len(wanted) - added - len(differing)
    return ImportCounts(added, known, len(lines) - len(wanted), len(occasions) - confirmed, tuple(differing))


def _line(value: Any) -> ExportLine:
    if not isinstance(value, dict):
        raise BadInputError('a memory is an object, such as {"text": "..."}')
    given = {name.strip().lower(): item for name, item in value.items() if item is not None}
    if isinstance(given.get("format"), int) and given["format"] > FORMAT:
        raise BadInputError(f"format {given['format']} is from a newer Ridgeline, so upgrade this one")
    line = ExportLine.model_validate_json(json.dumps(given, ensure_ascii=False).encode("utf-8", "replace"))
    line.text, line.key = clean_text(line.text), clean_key(line.key)
    return line


def _problem(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        message = "no such field" if first["type"] == "extra_forbidden" else first["msg"]
        return f"{'.'.join(map(str, first['loc']))}: {message[0].lower()}{message[1:]}".removeprefix(": ")
    if isinstance(error, json.JSONDecodeError):
        return f"not JSON ({error.msg.removesuffix(' at').lower()}), so mend it or take it out"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _here(store: MemoryStore, memory: Memory, *, by_id: bool) -> Memory | None:
    notes = store.select("id = ?", memory.id) if by_id else store.select("sameness = ?", sameness(memory.text))
    return next((note.memory for note in notes if note.memory and (by_id or gist(note.memory) == gist(memory))), None)


def _marks(line: ExportLine, memory: Memory) -> Iterator[Change]:
    if line.invariant is not None and line.invariant != memory.decreed:
        yield Change(id=memory.id, mark="invariant", on=line.invariant)
    if line.stale:
        yield Change(id=memory.id, mark="stale")
    if line.merged and line.merged != memory.id:
        yield Change(id=memory.id, mark="merged", into=line.merged)
