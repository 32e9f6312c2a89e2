"""THINKING_HANDOFF.md: writing it, keeping it from git, and reading back what it shows."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.journal_place import common_git_folder
from ...vaults.state import write_atomically
from ..perimeter.opening import Admitted, read_admitted
from ..text.decoding import decode
from . import sheet
from .items import quoted, unescaped
from .records import Brief
from .stated import brief_from
from .tree import HANDOFF_FILE

_FOOTER = re.compile(r"^Omitted (\d{1,9})\b.*?(?: handoff show (\d{1,15})\.)?(?: Digest (\d{12}))?$", re.MULTILINE)
_MARKER = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_VERDICT = re.compile(r"^\[(?:verified|cited|unverified|contested|refuted)\]\s*", re.IGNORECASE)
_RECEIPT = re.compile(r" \| (for|against)(?: \(\w+\))?: ")
_SECTIONS = {
    sheet.CONSTRAINTS: "constraints",
    sheet.NEXT: "nextActions",
    sheet.REJECTED: "rejected",
    sheet.TRAPS: "traps",
    sheet.CLAIMS: "claims",
}
_EXCLUSION = f"# Ridgeline; `ridgeline handoff write --track` takes this out\n{HANDOFF_FILE}\n".encode()


class Shown(NamedTuple):
    """What a file says of itself. None of it is trusted."""

    text: str
    title: str
    omitted: int
    record: int
    digest: str
    intact: bool
    """It matches the digest that it carries. Line ends, and blank space around the text, do not count."""


def is_sheet(text: str) -> bool:
    return text.lstrip().lower().startswith(sheet.TITLE.lower().rstrip(": "))


def read_file(root: Path) -> Shown | None:
    try:
        data = read_admitted(root, Admitted(HANDOFF_FILE, None, 0, "", 0))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInputError(f"{HANDOFF_FILE} cannot be read ({error.strerror}); remove it, and write anew") from error
    return shown_by(decode(data) or "")


def shown_by(text: str) -> Shown:
    text = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    footer = next(reversed(list(_FOOTER.finditer(text))), None)
    omitted, record, digest = footer.groups("") if footer else ("", "", "")
    body, _, carried = text.rpartition(sheet.DIGEST)
    title = unescaped(text.partition("\n")[0].removeprefix(sheet.TITLE))
    return Shown(text, title, int(omitted or 0), int(record or 0), digest, carried == sheet.digest_of(body))


def brief_in(text: str) -> Brief:
    """The author's items and the claims' receipts. Verdicts, and what was said of another tree, are left behind."""
    fields: dict[str, Any] = {name: [] for name in _SECTIONS.values()}
    section, reasoning = "", []
    for line in map(str.strip, text.split("\n")):
        if re.match(r"#+ ", line):
            heading = f"## {line.lstrip('# ').lower()}"
            known = {**_SECTIONS, sheet.REASONING: "reasoning"}
            section = next((name for title, name in known.items() if heading.startswith(title.lower())), "")
        elif not section and line.lower().startswith(sheet.GOAL.lower()):
            fields["goal"] = unescaped(line[len(sheet.GOAL) :])
        elif section and line and not _FOOTER.match(line):
            items, marker = fields.get(section, reasoning), _MARKER.match(line)
            if marker or not items:
                items.append(line[marker.end() if marker else 0 :])
            else:
                items[-1] += f" {line}"
    for name in _SECTIONS.values():
        fields[name] = list(map(_claim if name == "claims" else unescaped, fields[name]))
    return brief_from(fields).model_copy(update={"reasoning": quoted(unescaped(" ".join(reasoning)))})


def write_file(root: Path, text: str) -> None:
    try:
        write_atomically(root / HANDOFF_FILE, text.encode(), 0o666)
    except OSError as error:
        raise RefusedError(
            f"cannot write {root / HANDOFF_FILE} ({error.strerror}); mend that, and write again"
        ) from error


def set_tracking(root: Path, track: bool) -> str:
    """Through the repository's own list of exclusions, which is never committed. Returns what the user should know."""
    common = common_git_folder(root)
    if common is None or run_git(root, "ls-files", "--", HANDOFF_FILE):
        return ""
    file = common / "info" / "exclude"
    with suppress(OSError):
        old = file.read_bytes() if os.path.lexists(file) else b""
        ended = old + b"\n" * (old != b"" and not old.endswith(b"\n"))
        new = old.replace(_EXCLUSION, b"") if track else old if _EXCLUSION in old else ended + _EXCLUSION
        if new != old:
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, new, 0o666)
    ignored = run_git(root, "check-ignore", "-q", HANDOFF_FILE) is not None
    if ignored and track:
        return f"your own rules make git ignore it; `git add -f {HANDOFF_FILE}` adds it"
    return "" if ignored or track else f"{file} could not be changed, so git sees the handoff"


def _claim(line: str) -> dict[str, Any]:
    text, *rest = _RECEIPT.split(_VERDICT.sub("", line))
    claim: dict[str, Any] = {"text": unescaped(text), "for": [], "against": []}
    for side, receipt in zip(rest[::2], rest[1::2], strict=True):
        claim[side].append(unescaped(receipt))
    return claim
