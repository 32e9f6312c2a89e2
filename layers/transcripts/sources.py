"""Finds a project's transcripts where each client keeps them, and reads one with its client's reader.

None of the formats is a stable interface, so unknown records are passed over. Claude Code and Gemini CLI delete their
transcripts after 30 days by default.
"""

import glob
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.journal.location import find_folder, recorded_checkouts
from ...vaults.roots import checkout_of, top_level
from ...vaults.state import state_home
from ...vaults.tiers import holds_secrets, is_source
from .claude import claude_events
from .codex import codex_events
from .events import LINE_NUMBER, Damaged, Event, FileRead, Transcript
from .gemini import gemini_events
from .json_lines import (
    Record,
    Records,
    as_object,
    as_text,
    as_time,
    latest_records_with,
    read_tail,
)

_READERS = {"claude": claude_events, "codex": codex_events, "gemini": gemini_events}
_CODEX_FOLDERS = ("sessions", "archived_sessions")
_HEAD_RECORDS = 200
_TAIL_BYTES = 65_536
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_CLAUDE_NAME_CHARS = 200
_SAMPLED_TRANSCRIPTS, _SAMPLED_EVENTS, _SAMPLED_BYTES = 3, 300, 500_000


def read_events(transcript: Transcript) -> Iterator[Event]:
    """The transcript's events, in order and unjudged. Raises OSError if it cannot be read."""
    records = Records(transcript.path, transcript.renamed)
    yield from _READERS[transcript.client](records, transcript)
    if records.skipped:
        yield Damaged(records.skipped)


def identify(path: Path) -> Transcript | None:
    """What the first records say about a file. None if it is no client's. Raises OSError if it cannot be read."""
    candidate = None
    for record in islice(Records(path), _HEAD_RECORDS):
        kind, started = record.get("type"), as_time(record.get("timestamp") or record.get("startTime"))
        name = as_text(record.get("sessionId")) or path.stem
        if kind in ("session_meta", "turn_context", "response_item", "event_msg") and "payload" in record:
            return replace(_codex_transcript(path, as_object(record["payload"])), started=started)
        if "projectHash" in record or kind == "gemini":
            subagent = record.get("kind") == "subagent"
            return Transcript("gemini", path, _gemini_project(path), subagent, name, started=started)
        if kind in ("user", "assistant") and "message" in record:
            subagent = record.get("isSidechain") is True or "subagents" in path.parts[-4:]
            candidate = Transcript("claude", path, as_text(record.get("cwd")), subagent, path.stem, started=started)
            if candidate.cwd:
                break
    return candidate


def find_transcripts(
    root: Path, home: Path, environment: Mapping[str, str], unknown: list[Path] | None = None
) -> list[Transcript]:
    """The transcripts of agents started in `root` or below it, but not in a nested checkout, by their last messages.

    The root may have had another name or spelling then. `unknown` gets the project's files that are no transcripts.
    """
    found = _transcripts_of(_Project(root, [] if unknown is None else unknown), home, environment)
    unique = {os.path.realpath(transcript.path): transcript for transcript in found}
    return sorted(unique.values(), key=lambda each: (_last_time(each), modified(each.path), each.path))


def checkouts_with_transcripts(root: Path, home: Path, environment: Mapping[str, str]) -> set[Path]:
    """The tops of the checkouts nested in `root` in which agents were started."""
    folders = {each.cwd for each in _transcripts_of(_Project(root, [], with_nested=True), home, environment)}
    tops = (top_level(Path(os.path.realpath(folder))) for folder in folders)
    return {top for top in tops if top and root in top.parents}


def in_project(transcript: Transcript, root: Path) -> Transcript:
    """A transcript that someone named, with its paths under `root` if they lie under an earlier name of that."""
    return next(_Project(root, []).own([transcript]), transcript)


def subagents_of(transcript: Transcript) -> list[Transcript]:
    """The subagents' transcripts that the client keeps in a folder for this conversation, oldest first."""
    folder = transcript.path.with_suffix("") / "subagents"
    if transcript.client == "gemini" and transcript.name:
        folder = transcript.path.parent / os.path.basename(transcript.name)
    found = (_below(transcript, each) for each in _transcripts_in(folder, ["**/*.jsonl", "**/*.json"], []))
    return sorted(found, key=lambda each: each.started)


def named_subagents(transcript: Transcript, name: str) -> list[Transcript]:
    """The transcripts of the subagent with this name; without a name, all of `subagents_of`."""
    if not re.fullmatch(r"[\w-]{1,100}", name):
        return subagents_of(transcript)
    folder = transcript.path.parent
    patterns = [f"agent-{name}.jsonl", f"{glob.escape(transcript.path.stem)}/subagents/**/agent-{name}.jsonl"]
    if transcript.client == "codex":
        folder = next((above.parent for above in transcript.path.parents if above.name in _CODEX_FOLDERS), folder)
        patterns = [f"{below}/**/rollout-*-{name}.jsonl*" for below in _CODEX_FOLDERS]
    return [_below(transcript, each) for each in _transcripts_in(folder, patterns, [])]


def has_called_a_tool(transcript: Path) -> bool:
    """Whether a conversation is under way, as one that was resumed is."""
    return any(any(latest_records_with(transcript, mark)) for mark in ('"tool_use_id"', '"call_id"', '"toolCalls"'))


def modified(path: Path) -> float:
    """When the file last changed; 0 if it is gone."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0


def _transcripts_of(project: "_Project", home: Path, environment: Mapping[str, str]) -> list[Transcript]:
    return [
        *_claude_transcripts(project, home, environment),
        *_codex_transcripts(project, home, environment),
        *_gemini_transcripts(project, home, environment),
    ]


def _last_time(transcript: Transcript) -> float:
    """Copying a file changes its time, so that counts only where the records have none."""
    times = (as_time(each.decode("latin-1")) for each in _TIME.findall(read_tail(transcript.path, _TAIL_BYTES)))
    return max(times, default=0) or transcript.started or modified(transcript.path)


def _below(parent: Transcript, subagent: Transcript) -> Transcript:
    cwd = parent.cwd if parent.renamed or not subagent.cwd else subagent.cwd
    return replace(subagent, subagent=True, cwd=cwd, renamed=parent.renamed)


class _Project:
    """Tells whether a folder in a transcript is the project's: by today's name, another spelling, or an old name."""

    def __init__(self, root: Path, unknown: list[Path], *, with_nested: bool = False) -> None:
        self.root, self.unknown, self._with_nested = root, unknown, with_nested
        self.names = [str(root), *_earlier_names(root)]

    def own(self, transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
        """Those of the transcripts that are the project's."""
        by_folder: dict[str, list[Transcript]] = {}
        for transcript in transcripts:
            if os.path.isabs(transcript.cwd) and "\0" not in transcript.cwd:
                by_folder.setdefault(transcript.cwd, []).append(transcript)
        for cwd, group in by_folder.items():
            if self.holds(cwd):
                yield from group
            elif old := self._name_in(cwd) or _name_by_content(self.root, tuple(group[-_SAMPLED_TRANSCRIPTS:])):
                now = f"{self.root}{cwd.removeprefix(old)}"
                if self.holds(now):
                    yield from (replace(each, cwd=now, renamed=(old, str(self.root))) for each in group)

    def holds(self, cwd: str) -> bool:
        """Whether a folder is in the project as it is spelt, and in no checkout of its own."""
        folder = Path(os.path.realpath(cwd))
        return folder.is_relative_to(self.root) and (self._with_nested or top_level(folder) == top_level(self.root))

    def _name_in(self, cwd: str) -> str:
        """The start of `cwd` that is one of the project's names, in any Unicode form or, on such a disk, any case."""
        names = {unicodedata.normalize("NFC", name) for name in self.names}
        for folder in (Path(cwd), *Path(cwd).parents):
            try:
                if folder.samefile(self.root):
                    return str(folder)
            except OSError:
                if unicodedata.normalize("NFC", str(folder)) in names:
                    return str(folder)
        return ""


def _earlier_names(root: Path) -> Iterator[str]:
    """Where the checkouts of the project's journal have been."""
    with suppress(OSError, RefusedError):
        journal = find_folder(state_home(), root)
        for checkout in recorded_checkouts(journal) if journal else ():
            if not os.path.lexists(checkout):
                yield str(checkout / root.relative_to(checkout_of(root)))


@lru_cache(maxsize=1000)
def _name_by_content(root: Path, transcripts: tuple[Transcript, ...]) -> str:
    """The folder, gone by now, in which these agents read the files that `root` has. Empty if there is none.

    Projects from one template share some files, so nearly all must be here, and a source of some length among them.
    """
    cwd = Path(transcripts[0].cwd)
    gone = [folder for folder in (cwd, *cwd.parents) if not os.path.lexists(folder)]
    reads: dict[Path, str] = {}
    for transcript in transcripts if gone else ():
        with suppress(OSError):
            events = islice(read_events(transcript), _SAMPLED_EVENTS)
            reads |= {Path(each.path): each.text[:_SAMPLED_BYTES] for each in events if isinstance(each, FileRead)}
    for old in gone:
        inside = [(root / path.relative_to(old), text) for path, text in reads.items() if path.is_relative_to(old)]
        alike = [file for file, text in inside if _has_most_lines(file, text)]
        if len(alike) >= 0.75 * len(inside) and any(is_source(file.name) for file in alike):
            return str(old)
    return ""


def _has_most_lines(file: Path, text: str) -> bool:
    lines = set(filter(None, map(str.strip, LINE_NUMBER.sub("", text).split("\n"))))
    with suppress(OSError, ValueError):
        if lines and not holds_secrets(str(file)) and file.is_file():
            with file.open(encoding="utf-8", errors="replace") as opened:
                return len(lines.intersection(map(str.strip, opened.readlines(_SAMPLED_BYTES)))) > len(lines) / 2
    return False


def _transcripts_in(folder: Path, patterns: Iterable[str], unknown: list[Path]) -> Iterator[Transcript]:
    for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
        transcript = None
        with suppress(OSError):  # clients delete old transcripts as they start
            transcript = identify(path)
        if transcript:
            yield transcript
        else:
            unknown.append(path)


def _client_folders(environment: Mapping[str, str], name: str, *defaults: Path) -> list[Path]:
    return [Path(environment[name])] if environment.get(name) else list(defaults)


def _claude_transcripts(project: _Project, home: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
    # A folder's name is a lossy form of the path, so it only narrows the search: the records decide.
    spellings = (unicodedata.normalize(form, name) for name in project.names for form in ("NFC", "NFD"))
    starts = tuple(_letters(name[: _CLAUDE_NAME_CHARS // 2]) for name in spellings)
    for base in _client_folders(environment, "CLAUDE_CONFIG_DIR", home / ".claude", home / ".config" / "claude"):
        for folder in sorted(base.glob("projects/*")):
            if _letters(folder.name).startswith(starts) or _may_be_renamed(project, folder):
                unknown: list[Path] = []
                found = list(_transcripts_in(folder, ["**/*.jsonl"], unknown))
                own = list(project.own(found))
                project.unknown += unknown if own or not found else []
                yield from own


def _may_be_renamed(project: _Project, folder: Path) -> bool:
    return any(project.own(islice(_transcripts_in(folder, ["*.jsonl"], []), _SAMPLED_TRANSCRIPTS)))


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _codex_transcripts(project: _Project, home: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
    (base,) = _client_folders(environment, "CODEX_HOME", home / ".codex")
    patterns = [f"{folder}/**/*.jsonl{ending}" for ending in (".zst", "") for folder in _CODEX_FOLDERS]
    # While a file is being compressed, both are there.
    found = {str(each.path).removesuffix(".zst"): each for each in _transcripts_in(base, patterns, [])}.values()
    parents = {transcript.name: transcript.family for transcript in found if transcript.name}
    for transcript in project.own(found):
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


def _gemini_transcripts(project: _Project, home: Path, environment: Mapping[str, str]) -> Iterator[Transcript]:
    (base,) = _client_folders(environment, "GEMINI_CLI_HOME", home)
    folders = {hashlib.sha256(os.fsencode(name)).hexdigest(): name for name in project.names}  # in older releases
    with suppress(OSError):
        for record in Records(base / ".gemini" / "projects.json"):
            folders |= {as_text(name): as_text(path) for path, name in as_object(record.get("projects")).items()}
    for chats in sorted(base.glob(".gemini/tmp/*/chats")):
        cwd = folders.get(chats.parent.name) or _gemini_project(chats / "any")
        if os.path.isdir(cwd) and not any(project.own([Transcript("gemini", chats, cwd)])):
            continue  # another project, which is still there
        unknown: list[Path] = []
        found = _transcripts_in(chats, ["**/*.jsonl", "**/*.json"], unknown)
        placed = (replace(each, cwd=cwd, subagent=each.subagent or each.path.parent != chats) for each in found)
        if own := list(project.own(placed)):
            project.unknown += unknown
            yield from own


def _gemini_project(path: Path) -> str:
    marks = [folder.parent / ".project_root" for folder in path.parents[:2] if folder.name == "chats"]
    with suppress(OSError):
        return next((mark.read_text("utf-8", "replace").strip() for mark in marks if mark.is_file()), "")
    return ""
