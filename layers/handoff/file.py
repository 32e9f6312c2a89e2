"""THINKING_HANDOFF.md: writing it, keeping it from git, and reading back what it shows."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.journal.location import common_git_folder
from ...vaults.state import remove_drafts, write_atomically
from ..perimeter.admitted import Admitted, read_admitted
from ..perimeter.safe_lines import quoted, without_escapes
from ..text.decoding import decode
from ..worktree import HANDOFF_FILE
from . import render
from .input import brief_from
from .records import Brief
from .render import unescaped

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
    "## Goal": "goal",
    **dict.fromkeys((render.TREE, render.FAILURE, render.REMEMBERED), "ours"),
}
_ABANDONED_SECONDS = 60
_EXCLUSION = f"# Ridgeline; `ridgeline handoff write --track` takes this out\n{HANDOFF_FILE}\n".encode()


class HandoffFile(NamedTuple):
    """What a file says of itself. None of it is trusted."""

    text: str
    title: str
    omitted: int
    record: int
    digest: str
    intact: bool
    """It matches the digest that it carries. Line ends, and blank space around the text, do not count."""


def is_handoff_file(text: str) -> bool:
    return bool(_BEGINNING.search("\n".join(_lines(text))))


def read_file(root: Path) -> HandoffFile | None:
    try:
        data = read_admitted(root, Admitted(HANDOFF_FILE, None, 0, "", 0))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInputError(f"{HANDOFF_FILE} cannot be read ({error.strerror}); remove it, and write anew") from error
    return parse_handoff_file(decode(data) or "")


def parse_handoff_file(text: str) -> HandoffFile:
    text = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    footer = next(reversed(list(_FOOTER.finditer(text))), None)
    omitted, record, digest = footer.groups("") if footer else ("", "", "")
    body, _, carried = text.rpartition(render.DIGEST)
    title = unescaped(text.partition("\n")[0].removeprefix(render.TITLE))
    return HandoffFile(text, title, int(omitted or 0), int(record or 0), digest, carried == render.digest_of(body))


def brief_in(text: str) -> tuple[Brief, list[str]]:
    """The author's items and the claims' receipts, and the lines that belong to no section.

    Verdicts, and what was said of another tree, are left behind.
    """
    lines = _lines(text)
    if len(lines) == 1:
        raise BadInputError("the handoff is all one line; save it with LF or CRLF line ends")
    found: dict[str, list[str]] = {name: [] for name in (*_SECTIONS.values(), "stray")}
    section = "stray"
    for line in filter(None, lines):
        if heading := _HEADING.match(line):
            title = f"## {line[heading.end() :].lower()}"
            section = next((name for known, name in _SECTIONS.items() if title.startswith(known.lower())), "stray")
        elif section == "stray" and (goal := _GOAL.match(line)):
            section, found["goal"] = "goal", [line[goal.end() :]]
        elif not _FOOTER.match(line) and not (section == "stray" and _REMARK.match(line)):
            items, marker = found[section], _MARKER.match(line)
            if marker or not items or section == "stray":
                items.append(line[marker.end() if marker else 0 :])
            else:
                items[-1] += f" {line}"
    del found["ours"]
    stray, goal, reasoning = found.pop("stray"), found.pop("goal"), found.pop("reasoning")
    fields = {name: list(map(_claim if name == "claims" else unescaped, items)) for name, items in found.items()}
    brief = brief_from({"goal": unescaped(" ".join(goal)), **fields})
    return brief.model_copy(update={"reasoning": quoted(unescaped(" ".join(reasoning)))}), stray


def write_file(root: Path, text: str) -> None:
    remove_drafts(root / HANDOFF_FILE, _ABANDONED_SECONDS)
    try:
        write_atomically(root / HANDOFF_FILE, text.encode(), 0o666)
    except OSError as error:
        raise RefusedError(
            f"cannot write {root / HANDOFF_FILE} ({error.strerror}); mend that, and write again"
        ) from error


def set_tracking(root: Path, track: bool) -> str:
    """Through the repository's own list of exclusions, which is never committed. Returns what the user should know."""
    common = common_git_folder(root)
    if common is None:
        return ""
    if run_git(root, "ls-files", "--", HANDOFF_FILE):
        return "" if track else f"git tracks {HANDOFF_FILE}, so read it before you commit"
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


def _lines(text: str) -> list[str]:
    """Without the colours and the unbreakable spaces that copying brings along."""
    return [line.strip() for line in without_escapes(text).replace("\xa0", " ").strip().split("\n")]


def _claim(line: str) -> dict[str, Any]:
    text, *rest = _RECEIPT.split(_VERDICT.sub("", line))
    claim: dict[str, Any] = {"text": unescaped(text), "for": [], "against": []}
    for side, receipt in zip(rest[::2], rest[1::2], strict=True):
        claim[side].append(unescaped(receipt))
    return claim
