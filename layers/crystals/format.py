"""A crystal's text. People type and edit these, so whatever can be understood loads, and the rest is noted."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from pydantic import BaseModel

from ...vaults.errors import BadInputError
from ..parsing.front_matter import read_front_matter
from ..text.decoding import split_lines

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
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_UNDERLINE = re.compile(r"\s*(?:-{3,}|={3,})\s*")
_LIST_ITEM = re.compile(r"\s*[-*+•]\s")
_HEADING_CHARS = 60


class Crystal(BaseModel):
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


def status_named(text: str) -> str:
    """The status in its proper spelling, or nothing."""
    if blocked := _BLOCKED.fullmatch(text.strip()):
        return f"blocked on {blocked[1]}"
    words = _words(text.partition(" #")[0])
    return next((status for status, spelling in _STATUSES.items() if re.fullmatch(spelling, words)), "")


def parse_crystal(text: str, where: str) -> Crystal:
    """`text` is decoded and normalised. Raises BadInputError, naming `where`, if nothing in it is a crystal's."""
    lines = split_lines(text)
    front = read_front_matter(text)
    end = front.end or _bare_fields_end(lines)
    fields = {_key(key): value for key, value in front.fields.items()}
    # The general reader takes "#12" for a comment and trims quotes, which would change a blocker or a command.
    fields |= {key: value for key, value in _written_fields(lines[:end]) if key in _FIELDS and _is_exact(key, value)}
    _check_format(fields.pop("format", ""), where)
    known = {key: _unquoted(fields.pop(key)) for key in _FIELDS if key in fields}
    opening, sections = _sections(lines[end:])
    if len(lines) == 1 and text.startswith("--- "):
        raise BadInputError(f"{where} is all one line; save it with LF or CRLF line ends")
    if not sections and not known.keys() & {"crystal", "status"}:
        raise BadInputError(f"{where} has no `status:` and no section such as `## Built`; see `crystal write --help`")
    crystal = Crystal.model_validate(known | {"other_fields": fields, "opening": opening, "sections": sections})
    written, crystal.status = crystal.status, status_named(crystal.status)
    if _words(crystal.parent_crystal) in _NOTHING:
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
    fields = {key: getattr(crystal, key) for key in _FIELDS} | {"parent_crystal": crystal.parent_crystal or "none"}
    fields |= crystal.other_fields | {"format": str(FORMAT)}
    head = [f"{key}: {_quoted(value)}".rstrip() for key, value in fields.items() if value or key == "scope"]
    return "\n".join(["---", *head, "---", "", render_body(crystal), ""])


def render_body(crystal: Crystal, *, empty_sections: bool = True) -> str:
    parts = [crystal.opening] if crystal.opening else []
    for name, (title, _) in SECTIONS.items():
        if crystal.sections.get(name) or empty_sections:
            parts.append(f"## {title}\n{crystal.sections.get(name) or 'None.'}")
    return "\n\n".join(parts)


def as_items(items: list[str]) -> str:
    """A Markdown list. Later lines of an item are indented, so that none can open a section."""
    return "\n".join("- " + "\n    ".join(item.strip().splitlines()) for item in items if item.strip())


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))


def _key(written: str) -> str:
    key = _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written)).replace(" ", "_")
    return _ALIASES.get(key, key)


def _written_fields(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Last to first, so that in a dictionary the first of two wins."""
    return ((_key(found[1]), found[2]) for line in reversed(lines) if (found := _FIELD_LINE.fullmatch(line[:2000])))


def _is_exact(key: str, value: str) -> bool:
    return bool(value.strip("|>+-")) and (key in ("scope", "status", "tested_by") or " #" not in value)


def _bare_fields_end(lines: list[str]) -> int:
    """Where the fields end if they stand under a title, or without their dashes."""
    end = 0
    for number, line in enumerate(lines[:MAX_LINES], 1):
        if _section_of(line):
            break
        if any(key in (*_FIELDS, "format") for key, _ in _written_fields([line])) or (end and line.strip() == "---"):
            end = number
        elif line.strip() and line.strip() != "---" and (end or number > 1):
            break
    return end


def _check_format(written: str, where: str) -> None:
    if re.fullmatch(r"[0-9]{1,9}", written) and int(written) > FORMAT:
        raise BadInputError(f"{where} has format {written}, which is newer than this release; upgrade Ridgeline")


def _quoted(value: str) -> str:
    return value if not value or _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _unquoted(value: str) -> str:
    if value.startswith('"'):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(value)[0].encode("utf-8", "replace").decode()
    quoted = len(value) > 1 and value[0] + value[-1] in ('""', "''", "“”", "‘’", "``")
    return value[1:-1] if quoted else value


def _section_of(line: str) -> str:
    """A section's title is a heading of any level, bold, or alone on its line. After `##`, more may follow."""
    if len(line) > _HEADING_CHARS or line.startswith(("    ", "\t", ">")) or _LIST_ITEM.match(line):
        return ""
    if line.rstrip().endswith(".") and not line.lstrip().startswith(("#", "*")):
        return ""
    words = _words(line).lstrip("0123456789 ")
    more = "(?: .*)?" if line.startswith("## ") else ""
    return next((name for name, (_, spelling) in SECTIONS.items() if re.fullmatch(f"(?:{spelling}){more}", words)), "")


def _sections(lines: list[str]) -> tuple[str, dict[str, str]]:
    """A heading that is none of ours stays, with its text, in the section above it."""
    found: dict[str, list[str]] = {"": []}
    current, fence, after_title = found[""], "", False
    for line in lines:
        if mark := _FENCE.match(line):
            fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
        name = "" if fence else _section_of(line)
        if name:
            current = found.setdefault(name, [])
        elif not (after_title and _UNDERLINE.fullmatch(line)):
            current.append(line.rstrip())
        after_title = bool(name)
    texts = {name: "\n".join(held).strip("\n") for name, held in found.items()}
    opening = texts.pop("")
    return opening, {name: "" if _words(text) in _NOTHING else text for name, text in texts.items()}
