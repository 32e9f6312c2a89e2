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

from ..layers.parsing.markup import without_fenced_code
from ..layers.text.decoding import normalize
from ..layers.text.display import counted
from ..vaults.roots import key_of
from ..vaults.state import locked, private_folder, remove_expired, write_atomically

MAX_PHASES = MAX_PLANS = 10

_RECENT_SECONDS = 3600
_EXPIRY_SECONDS = 7 * 24 * 3600
_LOCK_SECONDS = 1
_LABEL = r"(?:phase|stage|step|milestone|[ée]tape|fase|etapa|paso|schritt|фаза|этап|шаг|阶段|フェーズ)"
_NUMBER = r"(?:\d+|(?:[ivx]+|[a-z]|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen)\b)"
_PHASE = re.compile(rf"\W*+(?:\d+[.)]\W*+)?(?P<label>{_LABEL})(?:[\s#*_-]*+(?<![a-z])(?:{_NUMBER})|\d|\s*+:)", re.I)
_HEADING = re.compile(r" {0,3}(#{1,6})\s*+(.*)")
_UNDERLINE = re.compile(r"(={3,}|-{3,})\s*")
_NUMBERED = re.compile(r"[*_]{0,2}\(?\d{1,4}(?:\\?[.)]|\s*[-–—:]\s)(?!\d)")
_BULLET = re.compile(r"[-*+•]\s")
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_BODY_LEVEL = 7  # that of a line which is no heading: below all six of those


class Phases(NamedTuple):
    """How many phases a plan has, and what was counted."""

    number: int
    counted_by: str = "steps"

    @property
    def problem(self) -> str:
        """Why they are too many. Empty if they are not."""
        if self.number <= MAX_PHASES:
            return ""
        remedy = "merge some, or plan only the first part"
        return f"the plan has {self.number} phases and the ceiling is {MAX_PHASES}: {remedy}"

    def __str__(self) -> str:
        if self.problem:
            return f"by its {self.counted_by}, {self.problem}"
        if not self.number:
            return "it has no phase heading or numbered item"
        return f"{counted(self.number, 'phase')}, by its {self.counted_by}; the ceiling is {MAX_PHASES}"


class _Streak(NamedTuple):
    """One conversation's plans since its last edit."""

    plans: int = 0
    steps: str = ""
    """Digests of the last plan, without and with what it marks as done."""
    progress: str = ""


def count_phases(plan: str) -> Phases:
    """Counts a plan's phase headings, else its top-level numbered items. Code in fences is neither."""
    lines = _prose_lines(plan)
    labelled: Counter[tuple[int, bool]] = Counter()  # by level, and by whether the label is "step"
    numbered: Counter[int] = Counter()  # by level
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        level, title = _level_and_title(line, next_line)
        is_heading = level < _BODY_LEVEL
        phase = _PHASE.match(title)
        if phase and (is_heading or not line.startswith("  ")):
            labelled[level, phase["label"].lower() == "step"] += 1
        elif is_heading and _NUMBERED.match(title):
            numbered[level] += 1
    # The outermost kind that repeats gives the count: a lone heading is a title, and steps are parts of phases.
    for _, count in [*sorted(labelled.items()), *sorted(numbered.items())]:
        if count > 1:
            return Phases(count, "phase headings")
    if any(level < _BODY_LEVEL for level, _ in labelled):
        return Phases(1, "phase headings")
    return Phases(_count_top_level_items(lines) or labelled.total(), "top-level numbered items")


def submit_plan(home: Path, root: Path, conversation: str, steps: str = "", progress: str = "") -> str:
    """Counts a plan, and returns why it is one too many, if it is. The same steps with new progress are no new plan."""
    folder = private_folder(home, "plans", key_of(root))
    file = _streak_file(home, root, conversation)
    with locked(folder / "plans.lock", _LOCK_SECONDS):
        before = _read_streak(file)
        now = _Streak(before.plans, _short_digest(steps), _short_digest(progress))
        only_progressed = before.steps == now.steps and before.progress != now.progress
        if not only_progressed:
            now = now._replace(plans=before.plans + 1)
        write_atomically(file, json.dumps(now._asdict()).encode())
    if only_progressed:
        return ""
    if not before.plans:
        remove_expired(folder.glob("*.json"), _EXPIRY_SECONDS)
    if before.plans < MAX_PLANS:
        return ""
    return f"{MAX_PLANS} plans were submitted with no edit between: carry out the last one, or ask the user"


def note_edit(home: Path, root: Path, conversation: str) -> None:
    """Starts a conversation's count of plans again."""
    with suppress(OSError):
        _streak_file(home, root, conversation).unlink()


def recent_streaks(home: Path, root: Path) -> list[int]:
    """Lists, for each conversation that planned in the last hour, its plans since its last edit."""
    files = (home / "plans" / key_of(root)).glob("*.json")
    return [_read_streak(file).plans for file in files if _age_seconds(file) < _RECENT_SECONDS]


def _prose_lines(plan: str) -> list[str]:
    """Splits a plan into lines, with colours removed and fenced code blanked out."""
    plan = _COLOUR.sub("", re.sub(r"\r\n?", "\n", plan))
    lines = textwrap.dedent(normalize(plan).expandtabs(4)).split("\n")
    prose = without_fenced_code(lines)
    return prose if any(map(str.strip, prose)) else lines  # a fence around the whole plan hides nothing


def _level_and_title(line: str, next_line: str) -> tuple[int, str]:
    if found := _HEADING.match(line):
        return len(found[1]), found[2]
    if _UNDERLINE.fullmatch(next_line) and not _NUMBERED.match(line):
        return (1 if next_line[0] == "=" else 2), line
    return _BODY_LEVEL, line


def _count_top_level_items(lines: list[str]) -> int:
    count, margin = 0, None
    for line in filter(str.strip, lines):
        text = line.lstrip()
        indent = len(line) - len(text)
        if margin is None or indent < margin + 2:
            is_numbered = bool(_NUMBERED.match(text))
            if is_numbered:
                count += 1
            margin = indent if is_numbered or _BULLET.match(text) else None
    return count


def _streak_file(home: Path, root: Path, conversation: str) -> Path:
    return home / "plans" / key_of(root) / f"{_short_digest(conversation)}.json"


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]


def _read_streak(file: Path) -> _Streak:
    try:
        streak = _Streak(**json.loads(file.read_bytes()))
        return streak._replace(plans=int(streak.plans))
    except (OSError, ValueError, TypeError):
        return _Streak()


def _age_seconds(file: Path) -> float:
    try:
        return time.time() - file.stat().st_mtime
    except OSError:
        return float("inf")
