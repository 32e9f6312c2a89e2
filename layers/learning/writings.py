"""Finds what is written down about some code: in decision records, instruction files and agents' own memory notes."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ...vaults.git import Git, GitError
from ..git.worktree import list_worktrees
from ..handoff.rejected import Code, names_code
from ..history.why import Writing, WritingKind
from ..indexing.visible_files import VisibleFiles
from ..perimeter.admitted import Admitted, read_admitted
from ..perimeter.injection import injection_lines
from ..perimeter.release import WITHHELD_NAME
from ..redaction.redact import redact
from ..retrieval.superseded import says_superseded
from ..text.decoding import decode, split_lines
from ..text.display import clip_to_bytes
from .from_transcripts import Consent
from .lesson_store import names_private

_INSTRUCTION_NAMES = "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"
_KINDS: dict[WritingKind, str] = {
    "decision": r"(?:.*/)?(?:(?:adrs?|rfcs?|[\w-]*decisions?(?:[-_](?:records?|log))?)(?:/.*)?|adr[-_]?\d[^/]*)",
    "instructions": r"(?:.*/)?(?:CLAUDE|AGENTS|GEMINI|\.(?:claude|cursor|windsurf)/rules/.*|\.github/.*instructions)",
    "agent's note": r"(?:.*/)?(?:\.claude/agent-memory[\w-]*|\.serena/memories|memory-bank)/.*",
}
_PROSE = r"\.(?:md|mdc|mdx|markdown|rst|adoc|txt)"
_MOST_FILES, _MOST_BYTES, _LINE_BYTES, _LEAD_CHARS = 1000, 200_000, 200, 80


def writings_on(visible: VisibleFiles, code: Code, consent: Consent | None) -> list[Writing]:
    """For each such file, the first line that names the code. Notes outside the project are read only with consent."""
    names = [code.path.rpartition("/")[2], *(each.rpartition(".")[2] for each in code.symbols or ())]
    found = []
    for kind, path, text in [
        *_in_project(visible, code.path),
        *(_agents_notes(visible.root, consent) if consent else ()),
    ]:
        if not any(name in text for name in names) or (not os.path.isabs(path) and visible.is_private(path)):
            continue
        lines = split_lines(redact(text))
        naming = (at for at, line in enumerate(lines) if any(name in line for name in names) and names_code(line, code))
        if (at := next((at for at in naming if not names_private(visible, lines[at])), None)) is not None:
            line = " ".join(lines[at].split()).lstrip("-*#> ")
            start = line.rfind(" ", 0, max(min(line.find(name) for name in names if name in line) - _LEAD_CHARS, 0)) + 1
            quoted = clip_to_bytes(f"… {line[start:]}" if start else line, _LINE_BYTES)
            flags = ["injection"] if at + 1 in injection_lines("\n".join(lines)) else []
            quoted = WITHHELD_NAME if flags else quoted
            flags += ["superseded"] * (kind == "decision" and says_superseded(text))
            found.append(Writing(kind=kind, path=path, line=at + 1, text=quoted, flags=flags))
    return sorted(found, key=lambda each: bool(each.flags))


def _in_project(visible: VisibleFiles, target: str) -> Iterator[tuple[WritingKind, str, str]]:
    """Instruction files above the target count even if git ignores them, as it does personal ones."""
    try:
        paths = Git(visible.root).untracked("--cached")
    except GitError:
        paths = visible.perimeter.scan().admitted
    prose = sorted(path for path in set(paths) - {target} if re.search(f"{_PROSE}$", path))
    kinds: dict[str, WritingKind] = {
        path: kind
        for kind, stem in _KINDS.items()
        for path in prose
        if re.fullmatch(stem + _PROSE, path, re.IGNORECASE)
    }
    above = (str(folder / name) for folder in PurePosixPath(target).parents for name in _INSTRUCTION_NAMES)
    kinds |= {path: "instructions" for path in (*above, ".cursorrules") if path != target}
    for path, kind in list(kinds.items())[-_MOST_FILES:]:
        admitted = visible.perimeter.admit(path)
        if (
            isinstance(admitted, Admitted)
            and visible.shows(visible.tier_by_name(path))
            and admitted.size <= _MOST_BYTES
        ):
            with suppress(OSError):
                yield kind, path, decode(read_admitted(visible.root, admitted)) or ""


def _agents_notes(root: Path, consent: Consent) -> Iterator[tuple[WritingKind, str, str]]:
    """Claude Code and Gemini CLI keep notes for each project. Of Codex's, those count that speak of this one."""
    home, moved = Path(consent.user_home), consent.environment
    roots = [str(each.root) for each in list_worktrees(root)]
    claude = Path(moved.get("CLAUDE_CONFIG_DIR", home / ".claude")) / "projects"
    folders = [claude / re.sub(r"[^A-Za-z0-9]", "-", each) / "memory" for each in roots]
    marks = Path(moved.get("GEMINI_CLI_HOME", home)).glob(".gemini/tmp/*/.project_root")
    folders += [mark.with_name("memory") for mark in marks if _text_of(mark).strip() in roots]
    for_all = Path(moved.get("CODEX_HOME", home / ".codex")) / "memories"
    for folder in [*folders, for_all]:
        for file in sorted(folder.rglob("*.md"))[:_MOST_FILES]:
            text = _text_of(file)
            if folder != for_all or any(re.search(rf"{re.escape(each)}(?![\w.-])", text) for each in roots):
                yield "agent's note", str(file), text


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= _MOST_BYTES:
            return decode(file.read_bytes()) or ""
    return ""
