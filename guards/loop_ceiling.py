"""G5: a plan has at most ten phases, and an agent submits at most ten plans before it edits something."""

import hashlib
import json
import re
import textwrap
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..layers.text.decoding import normalize
from ..vaults.roots import key_of
from ..vaults.state import locked, private_folder, write_atomically
from .verdict import outside_fences

MAX_PHASES = MAX_PLANS = 10
RECENT_SECONDS = 3600

_KEPT_SECONDS = 7 * 24 * 3600
_LOCK_SECONDS = 1
_LABEL = r"(?:phase|stage|step|milestone|[ée]tape|fase|etapa|paso|schritt|фаза|этап|шаг|阶段|フェーズ)"
_NUMBER = r"(?:\d+|(?:[ivx]+|[a-z]|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen)\b)"
_PHASE = re.compile(rf"\W*+(?:\d+[.)]\W*+)?(?P<label>{_LABEL})(?:[\s#*_-]*+(?<![a-z])(?:{_NUMBER})|\d|\s*+:)", re.I)
_HEADING = re.compile(r" {0,3}(#{1,6})\s*+(.*)")
_UNDERLINE = re.compile(r"(={3,}|-{3,})\s*")
_NUMBERED = re.compile(r"[*_]{0,2}\(?\d{1,4}(?:\\?[.)]|\s*[-–—:]\s)(?!\d)")
_BULLET = re.compile(r"[-*+•]\s")
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_LINE_LEVEL = 7


class Phases(NamedTuple):
    number: int
    counted_by: str


class Streak(NamedTuple):
    """One conversation's plans since its last edit."""

    plans: int = 0
    steps: str = ""
    """Digests of the last plan, without and with what it marks as done."""
    progress: str = ""


def count_phases(plan: str) -> Phases:
    """Its phase headings, else its top-level numbered items. Code in fences is neither."""
    plan = _COLOUR.sub("", re.sub(r"\r\n?", "\n", plan))
    written = textwrap.dedent(normalize(plan).expandtabs(4)).split("\n")
    lines = outside_fences(written)
    lines += written[len(lines) :]  # a fence that never closes hides nothing
    lines = lines if any(map(str.strip, lines)) else written  # nor does one around the whole plan
    labelled: Counter[tuple[int, bool]] = Counter()
    numbered: Counter[int] = Counter()
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        level, title = _heading(line, below)
        if (phase := _PHASE.match(title)) and (level < _LINE_LEVEL or not line.startswith("  ")):
            labelled[level, phase["label"].lower() == "step"] += 1
        elif level < _LINE_LEVEL and _NUMBERED.match(title):
            numbered[level] += 1
    # One heading above many is a title. Steps beside phases are parts of those.
    headings = [count for (level, _), count in sorted(labelled.items()) if level < _LINE_LEVEL]
    in_text = [labelled[_LINE_LEVEL, False], labelled[_LINE_LEVEL, True]]
    levels = [count for count in (*headings, *in_text, *map(numbered.__getitem__, sorted(numbered))) if count > 1]
    if levels or headings:
        return Phases(levels[0] if levels else 1, "phase headings")
    return Phases(_top_level_items(lines) or labelled.total(), "top-level numbered items")


def phases_problem(number: int) -> str:
    if number <= MAX_PHASES:
        return ""
    return f"the plan has {number} phases and the ceiling is {MAX_PHASES}: merge some, or plan only the first part"


def submit_plan(home: Path, root: Path, conversation: str, steps: str = "", progress: str = "") -> str:
    """Counts a plan, and returns why it is one too many, if it is. The same steps with new progress are no new plan."""
    folder = private_folder(home, "plans", key_of(root))
    file = _file(home, root, conversation)
    with locked(folder / "plans.lock", _LOCK_SECONDS):
        before, now = _read(file), Streak(0, _short(steps), _short(progress))
        if before.steps == now.steps and before.progress != now.progress:
            write_atomically(file, json.dumps(now._replace(plans=before.plans)._asdict()).encode())
            return ""
        write_atomically(file, json.dumps(now._replace(plans=before.plans + 1)._asdict()).encode())
    if not before.plans:
        _drop_old(folder)
    if before.plans < MAX_PLANS:
        return ""
    return f"{MAX_PLANS} plans were submitted with no edit between: carry out the last one, or ask the user"


def note_edit(home: Path, root: Path, conversation: str) -> None:
    with suppress(OSError):
        _file(home, root, conversation).unlink()


def recent_streaks(home: Path, root: Path) -> list[int]:
    """For each conversation that planned in the last hour, its plans since its last edit."""
    files = (home / "plans" / key_of(root)).glob("*.json")
    return [_read(file).plans for file in files if _age(file) < RECENT_SECONDS]


def _heading(line: str, below: str) -> tuple[int, str]:
    if found := _HEADING.match(line):
        return len(found[1]), found[2]
    if _UNDERLINE.fullmatch(below) and not _NUMBERED.match(line):
        return (1 if below[0] == "=" else 2), line
    return _LINE_LEVEL, line


def _top_level_items(lines: list[str]) -> int:
    count, margin = 0, None
    for line in filter(str.strip, lines):
        text = line.lstrip()
        indent = len(line) - len(text)
        if margin is None or indent < margin + 2:
            is_numbered = bool(_NUMBERED.match(text))
            count += is_numbered
            margin = indent if is_numbered or _BULLET.match(text) else None
    return count


def _file(home: Path, root: Path, conversation: str) -> Path:
    return home / "plans" / key_of(root) / f"{_short(conversation)}.json"


def _short(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]


def _read(file: Path) -> Streak:
    try:
        streak = Streak(**json.loads(file.read_bytes()))
        return streak._replace(plans=int(streak.plans))
    except (OSError, ValueError, TypeError):
        return Streak()


def _age(file: Path) -> float:
    try:
        return time.time() - file.stat().st_mtime
    except OSError:
        return float("inf")


def _drop_old(folder: Path) -> None:
    for file in folder.glob("*.json"):
        if _age(file) > _KEPT_SECONDS:
            file.unlink(missing_ok=True)
