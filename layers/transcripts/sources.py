"""Where each client keeps its transcripts, which of them belong to a project, and which reader a file needs."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...vaults.roots import top_level
from .claude import claude_events
from .codex import codex_events
from .events import Event, Transcript
from .gemini import gemini_events
from .records import Record, Records, as_object, as_text

_READERS = {"claude": claude_events, "codex": codex_events, "gemini": gemini_events}
_HEAD_RECORDS = 200
_CLAUDE_NAME_CHARS = 200


def read_events(transcript: Transcript, records: Records | None = None) -> Iterator[Event]:
    """The transcript's events, in order. Raises OSError if it cannot be read."""
    return _READERS[transcript.client](records or Records(transcript.path), transcript)


def identify(path: Path) -> Transcript | None:
    """What the first records say about a file. None if it is no client's. Raises OSError if it cannot be read."""
    candidate = None
    for record in islice(Records(path), _HEAD_RECORDS):
        kind = record.get("type")
        if kind in ("session_meta", "turn_context", "response_item", "event_msg") and "payload" in record:
            return _codex_transcript(path, as_object(record["payload"]))
        if "projectHash" in record or kind == "gemini":
            return Transcript("gemini", path, _gemini_project(path), subagent=record.get("kind") == "subagent")
        if kind in ("user", "assistant") and "message" in record:
            subagent = record.get("isSidechain") is True or "subagents" in path.parts[-4:]
            candidate = Transcript("claude", path, as_text(record.get("cwd")), subagent)
            if candidate.cwd:
                break
    return candidate


def find_transcripts(root: Path, home: Path, environment: Mapping[str, str]) -> list[Transcript]:
    """The transcripts of agents started in `root` or below it, but not in a nested checkout. Oldest first."""
    found = [
        *_claude_transcripts(root, home, environment),
        *_codex_transcripts(home, environment),
        *_gemini_transcripts(root, home, environment),
    ]
    folders = {cwd for cwd in {transcript.cwd for transcript in found} if _is_in_project(cwd, root)}
    unique = {os.path.realpath(transcript.path): transcript for transcript in found if transcript.cwd in folders}
    return sorted(unique.values(), key=lambda transcript: (modified(transcript.path), transcript.path))


def modified(path: Path) -> float:
    """When the file last changed; 0 if it is gone."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0


def _is_in_project(cwd: str, root: Path) -> bool:
    if not os.path.isabs(cwd) or "\0" in cwd:
        return False
    folder = Path(os.path.realpath(cwd))
    return folder.is_relative_to(root) and top_level(folder) == top_level(root)


def _transcripts_in(folder: Path, *patterns: str) -> Iterator[Transcript]:
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            with suppress(OSError):  # clients delete old transcripts as they start
                if transcript := identify(path):
                    yield transcript


def _client_folders(environment: Mapping[str, str], name: str, *defaults: Path) -> list[Path]:
    return [Path(environment[name])] if environment.get(name) else list(defaults)


def _claude_transcripts(root: Path, home: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
    # A folder's name is a lossy form of the path, so it only narrows the search: the records decide.
    start = _letters(str(root)[: _CLAUDE_NAME_CHARS // 2])
    for base in _client_folders(environment, "CLAUDE_CONFIG_DIR", home / ".claude", home / ".config" / "claude"):
        for folder in sorted(base.glob("projects/*")):
            if _letters(folder.name).startswith(start):
                yield from _transcripts_in(folder, "**/*.jsonl")


def _letters(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", text)


def _codex_transcripts(home: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
    (base,) = _client_folders(environment, "CODEX_HOME", home / ".codex")
    found = list(_transcripts_in(base, "sessions/**/*.jsonl", "archived_sessions/**/*.jsonl"))
    parents = {transcript.name: transcript.family for transcript in found if transcript.name}
    for transcript in found:
        ancestors = [transcript.family]
        while (parent := parents.get(ancestors[-1], ancestors[-1])) not in ancestors:
            ancestors.append(parent)
        yield replace(transcript, family=ancestors[-1])


def _codex_transcript(path: Path, meta: Record) -> Transcript:
    source = as_object(meta.get("source"))
    spawned = as_object(as_object(source.get("subagent")).get("thread_spawn"))
    name = as_text(meta.get("id"))
    parent = as_text(meta.get("forked_from_id") or spawned.get("parent_thread_id"))
    return Transcript("codex", path, as_text(meta.get("cwd")), "subagent" in source, name, parent or name)


def _gemini_transcripts(root: Path, home: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
    (base,) = _client_folders(environment, "GEMINI_CLI_HOME", home)
    projects = {hashlib.sha256(os.fsencode(root)).hexdigest(): str(root)}  # how older releases named the folder
    with suppress(OSError):
        for record in Records(base / ".gemini" / "projects.json"):
            projects |= {as_text(name): as_text(path) for path, name in as_object(record.get("projects")).items()}
    for chats in sorted(base.glob(".gemini/tmp/*/chats")):
        cwd = projects.get(chats.parent.name) or _gemini_project(chats / "any")
        if _is_in_project(cwd, root):
            for transcript in _transcripts_in(chats, "**/*.jsonl", "**/*.json"):
                yield replace(transcript, cwd=cwd, subagent=transcript.subagent or transcript.path.parent != chats)


def _gemini_project(path: Path) -> str:
    marks = [folder.parent / ".project_root" for folder in path.parents[:2] if folder.name == "chats"]
    with suppress(OSError):
        return next((mark.read_text("utf-8", "replace").strip() for mark in marks if mark.is_file()), "")
    return ""
