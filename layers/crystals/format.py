"""Parses and renders a crystal's Markdown.

People type and edit crystals, so whatever can be understood loads, and the rest is noted.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from pydantic import BaseModel

from ...vaults.errors import BadInputError
from ..parsing.markup import fenced_blocks, read_front_matter
from ..text.decoding import split_lines, storable

FORMAT = 1
MAX_LINES = 150
TESTED = "shipped and tested"
STATUS_CHOICES = f"{TESTED}, shipped untested, mid-build, blocked on X, exploration only"

SECTIONS = {
    "built": ("Built", r"(?:what (?:was|we|i) )?built|done"),
    "decisions": ("Decisions and why", r"(?:key )?decisions?(?: made)?(?: (?:and )?(?:why|reasons?|rationale))?"),
    "pending": ("Pending", r"(?:still )?pending(?: work)?|to ?dos?"),
    "blockers": ("Blockers", r"blockers?"),
    "gotchas": ("Gotchas", r"gotchas?"),
    "first_step": ("First step next time", r"first step(?: next(?: time| session)?)?|next steps?"),
}
_STATUSES = {
    TESTED: r"shipped (?:and )?tested",
    "shipped untested": r"shipped (?:but |and )?(?:un ?tested|not tested)",
    "mid-build": r"mid ?build",
    "exploration only": r"exploration(?: only)?",
}
_BLOCKED = re.compile(r"blocked[\W_]+(?:(?:on|by)[\s_:-]+)?(?!(?:on|by)$)(\S.*)", re.IGNORECASE)
_FIELDS = ("crystal", "thread", "session_date", "parent_crystal", "scope", "status", "tested_by", "author")
_ALIASES = {"parent": "parent_crystal", "date": "session_date"}
_NOTHING = {"", "none", "null", "nil", "nothing", "n a"}
_FIELD_LINE = re.compile(r"\s*(\w[\w -]*?)\s*[:=]\s*(.*?)\s*")
_PLAIN = re.compile(r"(?!.*(?:: | #))[^\W_][^\"'`\\{}]*(?<![:\s])")
_FENCE_AT_MARGIN = re.compile(r" {0,3}(`{3,}|~{3,})")
_UNDERLINE = re.compile(r"\s*(?:-{3,}|={3,})\s*")
_LIST_ITEM = re.compile(r"\s*[-*+•]\s")
_HEADING_CHARS = 60
_FIELD_LINE_CHARS = 2000


class Crystal(BaseModel):
    """Long notes on where a thread of work stands: front matter, an opening and six sections."""

    crystal: str = ""
    thread: str = ""
    session_date: str = ""
    parent_crystal: str = ""
    scope: str = ""
    status: str = ""
    """One of the five, or empty if the file names none of them."""
    tested_by: str = ""
    """The command whose run held when the crystal was written."""
    author: str = ""
    other_fields: dict[str, str] = {}
    """Such as `tier` and `trust`, which are kept."""
    opening: str = ""
    """What stands before the first section."""
    sections: dict[str, str] = {}
    notes: list[str] = []
    """What is missing or was not understood."""

    @property
    def event(self) -> str:
        """Its name without the time."""
        return re.split(r"(?:^|[-_ ])20\d\d-?\d\d-?\d\d", self.crystal)[0]


def normalize_status(text: str) -> str:
    """Gives a status in its proper spelling; empty if the text names none."""
    if blocked := _BLOCKED.fullmatch(text.strip()):
        return f"blocked on {blocked[1]}"
    words = _plain_words(text.partition(" #")[0])
    return next((status for status, spelling in _STATUSES.items() if re.fullmatch(spelling, words)), "")


def parse_crystal(text: str, where: str) -> Crystal:
    """Reads a crystal from decoded, normalised text. Raises BadInputError, naming `where`, if it is none."""
    lines = split_lines(text)
    front = read_front_matter(text)
    end = front.end or _bare_fields_end(lines)
    fields = {_field_name(key): value for key, value in front.fields.items()}
    # The general reader takes "#12" for a comment and trims quotes, which would change a blocker or a command.
    fields |= {
        key: value for key, value in _written_fields(lines[:end]) if key in _FIELDS and _is_literal_value(key, value)
    }
    _check_format(fields.pop("format", ""), where)
    known = {key: _unquote(fields.pop(key)) for key in _FIELDS if key in fields}
    opening, sections = _split_sections(lines[end:])
    if len(lines) == 1 and text.startswith("--- "):
        raise BadInputError(f"{where} is all one line; save it with LF or CRLF line ends")
    if not sections and not known.keys() & {"crystal", "status"}:
        raise BadInputError(f"{where} has no `status:` and no section such as `## Built`; see `crystal write --help`")
    crystal = Crystal.model_validate(known | {"other_fields": fields, "opening": opening, "sections": sections})
    written, crystal.status = crystal.status, normalize_status(crystal.status)
    if _plain_words(crystal.parent_crystal) in _NOTHING:
        crystal.parent_crystal = ""
    if not crystal.status:
        problem = f"the status {written!r} is unknown" if written else "there is no status"
        crystal.notes.append(f"{problem}; use one of: {STATUS_CHOICES}")
    if missing := [title for name, (title, _) in SECTIONS.items() if name not in sections]:
        crystal.notes.append(f"no section for: {', '.join(missing)}")
    if len(lines) > MAX_LINES:
        crystal.notes.append(f"it has {len(lines)} lines; the limit is {MAX_LINES}")
    return crystal


def render_crystal(crystal: Crystal) -> str:
    """Writes a crystal's whole file."""
    fields = {key: getattr(crystal, key) for key in _FIELDS} | {"parent_crystal": crystal.parent_crystal or "none"}
    fields |= crystal.other_fields | {"format": str(FORMAT)}
    head = [f"{key}: {_quote(value)}".rstrip() for key, value in fields.items() if value or key == "scope"]
    return "\n".join(["---", *head, "---", "", render_body(crystal), ""])


def render_body(crystal: Crystal, *, empty_sections: bool = True) -> str:
    """Writes what follows a crystal's front matter."""
    parts = [crystal.opening] if crystal.opening else []
    for name, (title, _) in SECTIONS.items():
        if crystal.sections.get(name) or empty_sections:
            parts.append(f"## {title}\n{crystal.sections.get(name) or 'None.'}")
    return "\n\n".join(parts)


def as_items(items: list[str]) -> str:
    """Writes a Markdown list. Later lines of an item are indented, so that none can open a section."""
    return "\n".join("- " + "\n    ".join(item.strip().splitlines()) for item in items if item.strip())


def _plain_words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))


def _field_name(written: str) -> str:
    key = _plain_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written)).replace(" ", "_")
    return _ALIASES.get(key, key)


def _written_fields(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Last to first, so that in a dictionary the first of two wins."""
    for line in reversed(lines):
        if found := _FIELD_LINE.fullmatch(line[:_FIELD_LINE_CHARS]):
            yield _field_name(found[1]), found[2]


def _is_literal_value(key: str, value: str) -> bool:
    """Whether a field means exactly what its line says: it opens no YAML block, and ends in no comment."""
    return bool(value.strip("|>+-")) and (key in ("scope", "status", "tested_by") or " #" not in value)


def _bare_fields_end(lines: list[str]) -> int:
    """Where the fields end if they stand under a title, or without their dashes."""
    end = 0
    for number, line in enumerate(lines[:MAX_LINES], 1):
        if _section_named(line):
            break
        is_field = any(key in (*_FIELDS, "format") for key, _ in _written_fields([line]))
        if is_field or (end and line.strip() == "---"):
            end = number
        elif line.strip() and line.strip() != "---" and (end or number > 1):
            break
    return end


def _check_format(written: str, where: str) -> None:
    if re.fullmatch(r"[0-9]{1,9}", written) and int(written) > FORMAT:
        raise BadInputError(f"{where} has format {written}, which is newer than this release; upgrade Ridgeline")


def _quote(value: str) -> str:
    return value if not value or _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _unquote(value: str) -> str:
    if value.startswith('"'):
        with suppress(ValueError):
            return storable(json.JSONDecoder().raw_decode(value)[0])
    quoted = len(value) > 1 and value[0] + value[-1] in ('""', "''", "“”", "‘’", "``")
    return value[1:-1] if quoted else value


def _section_named(line: str) -> str:
    """The section that this line opens, if any.

    A title is a heading of any level, bold, or alone on its line. After `##`, more may follow.
    """
    if len(line) > _HEADING_CHARS or line.startswith(("    ", "\t", ">")) or _LIST_ITEM.match(line):
        return ""
    if line.rstrip().endswith(".") and not line.lstrip().startswith(("#", "*")):
        return ""
    words = _plain_words(line).lstrip("0123456789 ")
    more = "(?: .*)?" if line.startswith("## ") else ""
    return next((name for name, (_, spelling) in SECTIONS.items() if re.fullmatch(f"(?:{spelling}){more}", words)), "")


def _code_line_indexes(lines: list[str]) -> set[int]:
    """Only the marks of a fence at the margin count, so that one inside an item cannot hide the sections after it."""
    matches = map(_FENCE_AT_MARGIN.match, lines)
    marks = [match[1] if match else "" for match in matches]
    return {index for block in fenced_blocks(marks) for index in range(block.start, block.end)}


def _split_sections(lines: list[str]) -> tuple[str, dict[str, str]]:
    """The opening and the sections. A heading that is none of ours stays in the section above it."""
    found: dict[str, list[str]] = {"": []}
    current, after_title = found[""], False
    in_code = _code_line_indexes(lines)
    for index, line in enumerate(lines):
        name = "" if index in in_code else _section_named(line)
        if name:
            current = found.setdefault(name, [])
        elif not (after_title and _UNDERLINE.fullmatch(line)):
            current.append(line.rstrip())
        after_title = bool(name)
    texts = {name: "\n".join(body).strip("\n") for name, body in found.items()}
    opening = texts.pop("")
    return opening, {name: "" if _plain_words(text) in _NOTHING else text for name, text in texts.items()}
