"""The Markdown file of one shared memory. It is the user's, and a stranger may have written it.

A block of fields comes first, then the text. Each citation's fingerprint follows in a comment, which a reader of the
rendered file does not see. A citation without one is known only by its place.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import get_args

from pydantic import ValidationError

from ...vaults.errors import BadInputError
from ...vaults.git import FULL_HASH
from ...vaults.tiers import Tier, is_shown, note_tier
from ..answers.targets import possible_targets
from ..parsing.markup import read_front_matter
from ..perimeter.safe_lines import redacted_line
from ..redaction.redact import redact
from ..text.decoding import normalize, storable
from .records import LATEST_TIME, MAX_CITATIONS, MEMORY_ID, Citation, Kind, Memory
from .texts import clean_key, clean_text

FORMAT = 1
_UNKNOWN_ACTOR = "team"
_PARTS = re.compile(r"\s*+---[ \t]*+\n(.*?)^[ \t]*+---[ \t]*+$(.*)", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"([A-Za-z][\w -]{0,40}):(.*)")
_FINGERPRINT = re.compile(r"^[ \t]*+<!-- ridgeline (.*) -->[ \t]*+$", re.MULTILINE)
_FINGERPRINT_LINE = re.compile(rf"{_FINGERPRINT.pattern}\n?", re.MULTILINE)
_FIELDS_ON_ONE_LINE = re.compile(r"\s*--- +\w+:")
_CONFLICT = re.compile(r"^<{7} (?=(?s:.*)^>{7} )", re.MULTILINE)
_PLAIN_VALUE = re.compile(r"\w(?:[\w./#@+-]|:(?=\S)| (?=\w))*")
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*)?$")
_NOT_IN_FINGERPRINT = {"folder", "vault", "path", "committed"}
_ACTOR_CHARS = 200
_CITING = ("cites", "cite")
_KNOWN_FIELDS = {"format", "kind", "by", "date", "key", "replaces", "commit", *_CITING}


def id_of(file_name: str) -> str:
    """The id of the memory in a file: its name or, if a person chose that, a digest of its path in the folder."""
    stem = PurePosixPath(file_name).stem
    if re.fullmatch(MEMORY_ID, stem):
        return stem
    return "m" + hashlib.sha256(file_name.encode("utf-8", "replace")).hexdigest()[:10]


def target_of(citation: Citation) -> str:
    """A citation as `--cite` takes it."""
    if citation.form == "symbol":
        return f"{citation.path}#{citation.symbol}"
    if citation.form == "lines":
        return f"{citation.path}:{citation.start}-{citation.end}"
    return citation.path


def render(memory: Memory) -> str:
    """The text of a memory's file."""
    date = datetime.fromtimestamp(memory.time, UTC).isoformat(timespec="milliseconds")
    fields = {"format": str(FORMAT), "kind": memory.kind, "by": memory.actor, "date": date}
    fields |= {"key": memory.key, "replaces": memory.replaces, "commit": memory.commit if memory.cites else ""}
    if memory.dream:
        fields["trust"] = "dream"
    lines = ["---", *(f"{name}: {_quoted(value)}" for name, value in fields.items() if value)]
    lines += [*_citing_lines(memory.cites), "---", "", redact(memory.text)]
    fingerprints = [_fingerprint_line(each) for each in memory.cites if each.digest]
    if fingerprints:
        lines += ["", *fingerprints]
    return "\n".join(lines) + "\n"


def with_citations(text: str, cites: tuple[Citation, ...], commit: str) -> str:
    """A good file's text with other citations, made on this commit. All else stays as its writer left it."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    mark, text = ("\ufeff" if text.startswith("\ufeff") else ""), text.removeprefix("\ufeff").replace("\r\n", "\n")
    parts = _PARTS.match(text)
    if parts is None:
        raise BadInputError("it has no block of fields")
    fields = _read_fields(parts[1])
    same_places = [target for name in _CITING for target in fields.get(name, [])] == list(map(target_of, cites))
    replacements = {"commit": [f"commit: {commit}"] if commit and cites else []}
    if not same_places:
        replacements |= {"cites": _citing_lines(cites), "cite": []}
    block, waiting = [], dict(replacements)
    for name, line in _lines_by_field(parts[1]):
        block += waiting.pop(name, []) if name in replacements else [line]
    block += [line for lines in waiting.values() for line in lines]
    body = _FINGERPRINT_LINE.sub("", parts[2]).rstrip("\n") + "\n"
    if fingerprints := [_fingerprint_line(each) for each in cites if each.digest]:
        body += "\n".join(["", *fingerprints, ""])
    whole = text[: parts.start(1)] + "".join(f"{line}\n" for line in block) + text[parts.end(1) : parts.start(2)] + body
    return mark + whole.replace("\n", line_end)


def parse(file_name: str, text: str) -> Memory:
    """The memory in a file, redacted. Raises with the cause if the file is bad.

    Fields that it does not know are passed over, so nothing in a file can make its memory an invariant.
    """
    text = normalize(text)
    if _CONFLICT.search(text):
        raise BadInputError("it has an unresolved merge conflict")
    parts = _PARTS.match(text)
    front_matter = read_front_matter(f"---\n{parts[1]}---\n" if parts else text)
    if not parts and (front_matter.end or _FIELDS_ON_ONE_LINE.match(text)):
        raise BadInputError("its block of fields must stand first, a field to a line, between two lines of ---")
    lists, body = (_read_fields(parts[1]), parts[2]) if parts else ({}, text)
    fields = {name: values[0] for name, values in lists.items() if values}
    _check_format(fields.get("format", str(FORMAT)))
    protections = front_matter.fields
    if not is_shown(note_tier(None, Tier.SEMI_PRIVATE, protections)):
        raise BadInputError("its tier makes it private")
    replaces, commit = fields.get("replaces", "").lower(), fields.get("commit", "")
    if replaces and not re.fullmatch(MEMORY_ID, replaces):
        raise BadInputError("`replaces` is not the whole id of a memory")
    return Memory(
        id=id_of(file_name),
        text=clean_text(_FINGERPRINT.sub("", body)),
        kind=_kind(fields.get("kind", "fact")),
        key=clean_key(fields.get("key", "")),
        dream=protections.get("trust") == "dream",
        cites=_citations(lists.get("cites", []) + lists.get("cite", []), _FINGERPRINT.findall(body)),
        actor=redacted_line(fields.get("by", ""))[:_ACTOR_CHARS] or _UNKNOWN_ACTOR,
        time=_time(fields["date"]) if "date" in fields else 0,
        commit=commit if FULL_HASH.fullmatch(commit) else "",
        replaces=replaces,
    )


def _quoted(value: str) -> str:
    return value if _PLAIN_VALUE.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _unquoted(written: str) -> str:
    value = written.strip()
    if value.startswith('"'):
        try:
            return storable(json.JSONDecoder().raw_decode(value)[0])
        except ValueError:
            raise BadInputError("a quoted value does not end, or has a stray backslash") from None
    return _COMMENT.sub("", value).strip().strip("'`“”‘’")


def _citing_lines(cites: tuple[Citation, ...]) -> list[str]:
    return ["cites:", *(f"  - {_quoted(target_of(each))}" for each in cites)] if cites else []


def _lines_by_field(block: str) -> Iterator[tuple[str, str]]:
    """Each line of a block, with the known field that it belongs to. Comments and other fields belong to none."""
    name, indent = None, 0
    for line in block.split("\n")[:-1]:
        bare, depth = line.strip(), len(line) - len(line.lstrip())
        if not bare or bare.startswith("#"):
            yield "", line
            continue
        continues = name is not None and (bare.startswith(("- ", "* ")) or (not name and depth > indent + 1))
        if not continues:
            field = _FIELD.fullmatch(bare)
            if field is None:
                raise BadInputError("a line among its fields is not `name: value`")
            name, indent = field[1].strip().lower(), depth
            name = name if name in _KNOWN_FIELDS else ""
        yield name or "", line


def _read_fields(block: str) -> dict[str, list[str]]:
    """Each known field's values: the one on its line, those in brackets there, or the items of the list below it."""
    fields: dict[str, list[str]] = {}
    for name, line in _lines_by_field(block):
        if not name:
            continue
        if line.lstrip().startswith(("- ", "* ")):
            fields[name].append(_unquoted(line.lstrip()[2:]))
            continue
        if name in fields:
            raise BadInputError(f"it gives `{name}` twice")
        value = line.partition(":")[2].strip()
        written = value[1:-1].split(",") if value.startswith("[") and value.endswith("]") else [value]
        fields[name] = [each for each in map(_unquoted, written) if each]
    return fields


def _check_format(written: str) -> None:
    if written == str(FORMAT):
        return
    if re.fullmatch(r"[1-9][0-9]{0,8}", written):
        raise BadInputError(f"format {written} is from a newer Ridgeline, so upgrade this one")
    raise BadInputError(f"`format` must be {FORMAT}")


def _kind(written: str) -> Kind:
    for kind in get_args(Kind):
        if kind == written.lower():
            return kind
    raise BadInputError(f"`kind` must be one of {', '.join(get_args(Kind))}")


def _time(written: str) -> float:
    """A date without a time zone is taken as UTC, so that every clone puts the memories in one order."""
    try:
        date = datetime.fromisoformat(written)
        moment = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        moment = -1
    if not 0 <= moment <= LATEST_TIME:
        raise BadInputError("`date` must be an ISO date, such as 2026-01-05")
    return moment


def _fingerprint_line(citation: Citation) -> str:
    fields = {"cite": target_of(citation), **citation.model_dump(mode="json", exclude=_NOT_IN_FINGERPRINT)}
    data = json.dumps(fields, separators=(",", ":")).replace(">", r"\u003e")
    return f"<!-- ridgeline {data} -->"


def _citations(targets: list[str], comments: list[str]) -> tuple[Citation, ...]:
    if len(targets) > MAX_CITATIONS:
        raise BadInputError(f"it has more than {MAX_CITATIONS} citations")
    try:
        fingerprints = {each["cite"]: each for each in map(json.loads, comments)}
        citations = [_citation(target, fingerprints.get(target)) for target in dict.fromkeys(targets)]
    except (ValidationError, ValueError, TypeError, KeyError, RecursionError):
        raise BadInputError("a citation or its `<!-- ridgeline` line is damaged; that line can be deleted") from None
    for each in citations:
        if each.path.startswith("/") or ".." in each.path.split("/") or "\0" in each.path:
            raise BadInputError("a citation leaves the project; write its path from the root")
    return tuple(
        each.model_copy(update={"symbol": redact(each.symbol), "path": redact(each.path)}) for each in citations
    )


def _citation(target: str, fingerprint: dict[str, object] | None) -> Citation:
    """Raises ValueError if the target or its fingerprint is unusable."""
    readings = possible_targets(target)
    if fingerprint:
        known = {name: value for name, value in fingerprint.items() if name not in _NOT_IN_FINGERPRINT}
        for reading in readings:
            citation = Citation.model_validate_json(json.dumps({**known, "path": reading.path or target}))
            if target_of(citation) == target:
                return citation
    place = readings[0]
    form = "file"
    if place.symbol:
        form = "symbol"
    elif place.path != target:
        form = "lines"
    return Citation(
        path=place.path.removeprefix("./"),
        form=form,
        symbol=place.symbol,
        start=place.start,
        end=place.end or place.start,
        digest="",
        lines=1,
        first=0,
        distinctive=False,
        clues=(),
        line_sums="",
    )
