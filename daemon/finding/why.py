"""Answers `why`: gathers memories, what is written down, past work, rejected approaches and commits on some code.

What is written down is sought in decision records, instruction files and agents' own memory notes.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

from ...layers.answers.targets import Target
from ...layers.git.repositories import is_outside, respell
from ...layers.git.worktree import WHOLE_FILE, list_worktrees
from ...layers.handoff.rejected import Code, names_code, rejected_for
from ...layers.history.privacy import CommitGate
from ...layers.history.why import Why, Writing, WritingKind, add_commits, shaping_commits
from ...layers.indexing.visible_files import VisibleFiles
from ...layers.learning.from_transcripts import Consent, consent_of
from ...layers.learning.lesson_store import names_private
from ...layers.learning.past_work import as_listed, rests_on_private
from ...layers.learning.records import Work
from ...layers.perimeter.admitted import Admitted, read_admitted
from ...layers.perimeter.injection import injection_lines
from ...layers.perimeter.release import WITHHELD_NAME, Released
from ...layers.redaction.redact import redact
from ...layers.reply import PROJECT, Format
from ...layers.retrieval.superseded import says_superseded
from ...layers.text.decoding import decode, split_lines
from ...layers.text.display import clip_to_bytes, one_line
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git, GitError
from ...vaults.limits import MAX_REPLY_BYTES
from ..context import RequestContext, visible_files_of
from ..learning import known_work, with_commits
from .gaps import SealGate
from .memories import memories_at
from .targets import ReadRequest, TargetFinder

_MEMORY_BYTES = 700
_BYTES_BEFORE_COMMITS = 1300
_TARGET_BYTES = 200
_MOST_WORK = 4
_CONVERTED_KINDS = ("notebook", "pdf")
"""Their lines as we number them are not git's."""
_INSTRUCTION_NAMES = "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"
_WRITING_PATHS: dict[WritingKind, str] = {
    "decision": r"(?:.*/)?(?:(?:adrs?|rfcs?|[\w-]*decisions?(?:[-_](?:records?|log))?)(?:/.*)?|adr[-_]?\d[^/]*)",
    "instructions": r"(?:.*/)?(?:CLAUDE|AGENTS|GEMINI|\.(?:claude|cursor|windsurf)/rules/.*|\.github/.*instructions)",
    "agent's note": r"(?:.*/)?(?:\.claude/agent-memory[\w-]*|\.serena/memories|memory-bank)/.*",
}
_PROSE = r"\.(?:md|mdc|mdx|markdown|rst|adoc|txt)"
_MOST_FILES, _MOST_BYTES, _LINE_BYTES, _LEAD_CHARS = 1000, 200_000, 200, 80


def explain_target(context: RequestContext, request: ReadRequest) -> Why:
    """Answers `why` for the one target of the request."""
    if len(request.targets) > 1:
        raise BadInputError("why takes one target; ask about each in turn")
    return why_of(TargetFinder(context, request, request.vault), request.targets[0], request.format, MAX_REPLY_BYTES)


def why_of(finder: TargetFinder, written: str, form: Format, budget: int) -> Why:
    """All that is known of why a target is as it is, within `budget` bytes."""
    context, (place, target) = finder.context, finder.resolve(written)
    if place.is_folder:
        raise BadInputError(f"{written} is a folder; name a file, some lines or a symbol in it")
    vault, root, seals = place.member.name, place.member.vault.root, SealGate(context)
    seals.require_intact(vault, place.path)
    released, names = finder.symbols_at(place, target)
    spans = _spans(target, names, released)
    lines = ",".join(f"{start}-{end}" for start, end in spans or ())
    heading = f"{place.location}:{lines} {''.join(names[:1])}".rstrip(": ")
    places = [(place.path, *span, vault) for span in spans or [WHOLE_FILE]]
    memories = memories_at(context, places, _MEMORY_BYTES, form)
    heading = clip_to_bytes(one_line(heading), _TARGET_BYTES)
    reply = Why(target=heading, memories=memories, rejected=[], commits=[], notes=list(seals.notes))

    gate = CommitGate(visible_files_of(context, root), private=finder.private)
    converted = released.document.kind in _CONVERTED_KINDS
    commits, notes = shaping_commits(gate, place.path, None if converted else spans)
    reply.notes += notes
    if vault == PROJECT:
        code = Code(place.path, _symbols_at(released, spans), [commit.sha for commit, _ in commits])
        _add_learnt(context, reply, gate.visible, code, form)
    add_commits(reply, gate, commits, form, budget)
    return reply


def _spans(target: Target, names: list[str], released: Released) -> list[tuple[int, int]] | None:
    """The lines of the symbols that a target names, or else its own. None for the whole file."""
    if names:
        return [(each.lead, each.end) for each in released.document.outline.symbols if each.qualified in names]
    count = len(split_lines(released.document.text))
    if not count or (target.start, target.end) == (1, None):
        return None
    return [(target.start, min(target.end or count, count))]


def _symbols_at(released: Released, spans: list[tuple[int, int]] | None) -> list[str] | None:
    """The symbols that lie within the lines, and the innermost that each end of them lies in."""
    if spans is None:
        return None
    symbols, names = released.document.outline.symbols, []
    for start, end in spans:
        names += [each.qualified for each in symbols if start <= each.start and each.end <= end]
        for line in (start, end):
            names += [each.qualified for each in symbols if each.lead <= line <= each.end][-1:]
    return list(dict.fromkeys(names))


def _add_learnt(context: RequestContext, reply: Why, visible: VisibleFiles, code: Code, form: Format) -> None:
    """Adds what is written down, past work and rejected approaches. They take turns, so that each kind gets room."""
    journal, consent, works, rejected = context.project.journal, None, [], []
    try:
        consent, works = consent_of(journal), [work for work in known_work(context) if _was_on(work, code)]
        for each in (context.project, *context.project.neighbours()):
            if not is_outside(path := respell(code.path, context.project.root, each.root)):
                seen = visible_files_of(context, each.root)
                found = rejected_for(each.journal, seen, code._replace(path=path))
                rejected += [one for one in found if one not in rejected]
    except (RefusedError, OSError) as error:  # asking works in every mode
        reply.notes.append(clip_to_bytes(f"handoffs and past work were not searched: {error}", _TARGET_BYTES))
    works = [work for work in works if not rests_on_private(work, visible)]
    written, listed = _writings_on(visible, code, consent), map(as_listed, with_commits(context, works[:_MOST_WORK]))
    reply.omitted = len(written) + len(works) + len(rejected)
    parts: tuple[list[Any], ...] = reply.written, reply.work, reply.rejected
    for turn in zip_longest(written, listed, rejected):
        for part, each in zip(parts, turn, strict=True):
            part += [each] if each else []
            if each and reply.size(form) > _BYTES_BEFORE_COMMITS:
                part.pop()
    reply.omitted -= sum(map(len, parts))


def _was_on(work: Work, code: Code) -> bool:
    """Whether the work changed the code, or tried to and took that back."""
    tried = (word.rstrip(",") for each in work.dead_ends for word in each.split() if word.startswith(code.path))
    symbols = [
        symbol for path, _, symbol in (each.partition("#") for each in (*work.changed, *tried)) if path == code.path
    ]
    return bool(symbols) and (code.symbols is None or "" in symbols or not set(symbols).isdisjoint(code.symbols))


def _writings_on(visible: VisibleFiles, code: Code, consent: Consent | None) -> list[Writing]:
    """For each such file, the first line that names the code. Notes outside the project are read only with consent."""
    names = [code.path.rpartition("/")[2], *(each.rpartition(".")[2] for each in code.symbols or ())]
    found = []
    for kind, path, text in [
        *_project_writings(visible, code.path),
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


def _project_writings(visible: VisibleFiles, target: str) -> Iterator[tuple[WritingKind, str, str]]:
    """Instruction files above the target count even if git ignores them, as it does personal ones."""
    try:
        paths = Git(visible.root).untracked("--cached")
    except GitError:
        paths = visible.perimeter.scan().admitted
    prose = sorted(path for path in set(paths) - {target} if re.search(f"{_PROSE}$", path))
    kinds: dict[str, WritingKind] = {
        path: kind
        for kind, stem in _WRITING_PATHS.items()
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
