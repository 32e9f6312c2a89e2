"""THINKING_HANDOFF.md: writing it, keeping it from git, and reading back what it shows."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.roots import common_git_folder
from ...vaults.state import remove_drafts, write_atomically
from ..git.worktree import HANDOFF_FILE
from ..perimeter.admitted import Admitted, read_admitted
from ..perimeter.safe_lines import strip_terminal_codes, untrusted_line
from ..text.decoding import decode
from . import render
from .input import brief_from
from .records import Brief
from .render import text_digest, unescape

_FOOTER = re.compile(r"^Omitted (\d{1,9})\b.*?(?: handoff show (\d{1,15})\.)?(?: Digest (\d{12}))?$", re.MULTILINE)
_HEADING = re.compile(r"##+ *|# +")
_GOAL = re.compile(r"\**goal\**:\**", re.IGNORECASE)
_REMARK = re.compile(r"Recheck|Checked now|Record \d")
_BEGINNING = re.compile(r"\A# *handoff|^#+ *constraints", re.IGNORECASE | re.MULTILINE)
_MARKER = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_VERDICT = re.compile(r"^\[(?:verified|cited|unverified|contested|refuted)\]\s*", re.IGNORECASE)
_RECEIPT = re.compile(r" \| (for|against)(?: \(\w+\))?: ")
_SECTIONS = {
    render.CONSTRAINTS: "constraints",
    render.NEXT: "nextActions",
    render.REJECTED: "rejected",
    render.TRAPS: "traps",
    render.CLAIMS: "claims",
    render.REASONING: "reasoning",
    render.FOUND: "diagnosis",
    render.WHERE: "places",
    "## Goal": "goal",
    **dict.fromkeys((render.TREE, render.COMMITS, render.CHECK, render.FAILURE, render.REMEMBERED), "generated"),
}
_ABANDONED_SECONDS = 60
_EXCLUSION = f"# Ridgeline; `ridgeline handoff write --track` takes this out\n{HANDOFF_FILE}\n".encode()


class HandoffFile(NamedTuple):
    """A handoff file's text, and what its title and footer say. None of it is trusted."""

    text: str
    title: str
    omitted: int
    seq: int
    """The journal entry that it names, or 0."""
    digest: str
    intact: bool
    """It matches the digest that it carries. Line ends, and blank space around the text, do not count."""


def is_handoff_file(text: str) -> bool:
    """Whether the text looks like a handoff file, by its title or its constraints."""
    return bool(_BEGINNING.search("\n".join(_clean_lines(text))))


def read_file(root: Path) -> HandoffFile | None:
    """Reads the handoff file in `root`. None if there is none."""
    try:
        data = read_admitted(root, Admitted(HANDOFF_FILE, None, 0, "", 0))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInputError(f"{HANDOFF_FILE} cannot be read ({error.strerror}); remove it, and write anew") from error
    return parse_handoff_file(decode(data) or "")


def parse_handoff_file(text: str) -> HandoffFile:
    """Reads the title and the footer of a handoff's text, and checks its digest."""
    text = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    footer = next(reversed(list(_FOOTER.finditer(text))), None)
    omitted, seq, digest = footer.groups("") if footer else ("", "", "")
    body, _, stated_digest = text.rpartition(render.DIGEST)
    title = unescape(text.partition("\n")[0].removeprefix(render.TITLE))
    return HandoffFile(text, title, int(omitted or 0), int(seq or 0), digest, stated_digest == text_digest(body))


def read_brief(text: str) -> tuple[Brief, list[str]]:
    """Reads the author's items and receipts from a handoff's text, and lists the lines that are in no section.

    Verdicts, and what was said of another tree, are left behind.
    """
    lines = _clean_lines(text)
    if len(lines) == 1:
        raise BadInputError("the handoff is all one line; save it with LF or CRLF line ends")
    sections = _items_by_section(lines)
    fields: dict[str, Any] = {"goal": unescape(" ".join(sections["goal"]))}
    for name in ("constraints", "nextActions", "rejected", "traps"):
        fields[name] = list(map(unescape, sections[name]))
    fields["claims"] = list(map(_claim_fields, sections["claims"]))
    drafted = {name: untrusted_line(unescape(" ".join(sections[name]))) for name in ("reasoning", "diagnosis")}
    places = tuple(untrusted_line(unescape(place)) for place in sections["places"])
    return brief_from(fields).model_copy(update={**drafted, "places": places}), sections["stray"]


def write_file(root: Path, text: str) -> None:
    """Replaces the handoff file in one step."""
    remove_drafts(root / HANDOFF_FILE, _ABANDONED_SECONDS)
    try:
        write_atomically(root / HANDOFF_FILE, text.encode(), 0o666)
    except OSError as error:
        raise RefusedError(
            f"cannot write {root / HANDOFF_FILE} ({error.strerror}); mend that, and write again"
        ) from error


def set_tracking(root: Path, track: bool) -> str:
    """Lets git see the handoff file, or hides it, and returns anything that the user should know.

    It edits the repository's own list of exclusions, which is never committed.
    """
    common = common_git_folder(root)
    if common is None:
        return ""
    if run_git(root, "ls-files", "--", HANDOFF_FILE):
        return "" if track else f"git tracks {HANDOFF_FILE}, so read it before you commit"
    file = common / "info" / "exclude"
    with suppress(OSError):
        old = file.read_bytes() if os.path.lexists(file) else b""
        new = old.replace(_EXCLUSION, b"") if track else _with_exclusion(old)
        if new != old:
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, new, 0o666)
    ignored = run_git(root, "check-ignore", "-q", HANDOFF_FILE) is not None
    if ignored and track:
        return f"your own rules make git ignore it; `git add -f {HANDOFF_FILE}` adds it"
    return "" if ignored or track else f"{file} could not be changed, so git sees the handoff"


def _items_by_section(lines: list[str]) -> dict[str, list[str]]:
    """A line without a list marker continues the item above it. What is under no known heading is "stray"."""
    sections: dict[str, list[str]] = {name: [] for name in (*_SECTIONS.values(), "stray")}
    section = "stray"
    for line in filter(None, lines):
        if heading := _HEADING.match(line):
            title = f"## {line[heading.end() :].lower()}"
            section = next((name for known, name in _SECTIONS.items() if title.startswith(known.lower())), "stray")
        elif section == "stray" and (goal := _GOAL.match(line)):
            section = "goal"
            sections[section] = [line[goal.end() :]]
        elif _FOOTER.match(line) or (section == "stray" and _REMARK.match(line)):
            continue
        elif marker := _MARKER.match(line):
            sections[section].append(line[marker.end() :])
        elif section == "stray" or not sections[section]:
            sections[section].append(line)
        else:
            sections[section][-1] += f" {line}"
    return sections


def _with_exclusion(exclusions: bytes) -> bytes:
    if _EXCLUSION in exclusions:
        return exclusions
    if exclusions and not exclusions.endswith(b"\n"):
        exclusions += b"\n"
    return exclusions + _EXCLUSION


def _clean_lines(text: str) -> list[str]:
    """Without the colours and the unbreakable spaces that copying brings along."""
    return [line.strip() for line in strip_terminal_codes(text).replace("\xa0", " ").strip().split("\n")]


def _claim_fields(line: str) -> dict[str, Any]:
    text, *rest = _RECEIPT.split(_VERDICT.sub("", line))
    claim: dict[str, Any] = {"text": unescape(text), "for": [], "against": []}
    for side, receipt in zip(rest[::2], rest[1::2], strict=True):
        claim[side].append(unescape(receipt))
    return claim
