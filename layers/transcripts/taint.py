"""Judges whether an agent was shown something private, and holds back whatever may repeat it from then on.

No tool is trusted for its name. Whatever reached the model taints it if the call named a private file, the answer names
one, or the answer holds one of its lines. What a subagent was shown counts for the agent that started it.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from ...vaults.errors import RidgelineError
from ...vaults.tiers import Tier, is_source
from ..indexing.visible_files import VisibleFiles
from ..parsing.languages import PACKED_ENDINGS
from ..perimeter.admitted import Admitted, read_admitted
from ..text.decoding import decode
from .events import (
    AgentMessage,
    Command,
    Delegated,
    Event,
    FileEdit,
    FileRead,
    Search,
    Shown,
    Tainted,
    Todos,
    Transcript,
    UserMessage,
)
from .sources import identify, named_subagents, read_events, subagents_of

_WORD = re.compile(r"[^\0\s'\"`:;,=()<>\[\]{}|&@#\\]++")
_MENTION = re.compile(r"(?<!\w)@(\"[^\"\n]+\"|\S+)")
_SOURCE_OF_LINES = re.compile(r"^(?:diff --git a/|==> |File: |--- )?([^\s:]++)(?=:| b/| <==| ---|\n\d+[:-])", re.M)
_CONTEXT_LINE = re.compile(r"-\d+-.*")
_WIDE_SEARCH = re.compile(
    r"(?:^|[;&(] *)(?:e?grep [^|;&\n]*?(?<!\S)-(?:\w*[rR]|-recursive)|(?:git grep|rg|ag|find) )|\| *xargs "
)
_BEGINS_WITH_A_PATH = re.compile(r"^[\w./-]*[./][a-zA-Z][\w-]*(?::|-\d+-|/?$)", re.MULTILINE)
_PIECE_END = re.compile(r'\n|\\n|\\?"')
_TELLING_CHARS, _TELLING_CHARS_WITH_A_DIGIT = 12, 8
_FRONT_MATTER_BYTES = 4096
_MOST_PRIVATE_BYTES = 20_000_000
_DEEPEST_SUBAGENT = 5
_MOST_LIVE_EVENTS = 200
_REMEMBERED_WORDS, _LONGEST_PATH = 50_000, 1000
_ANY_FILE = "*"


class PrivateFiles:
    """A project's private files, and whether some text shows one. It looks at the disk once, so it serves one request.

    Files that are closed only for their names, such as `.env`, lie in every listing. They count once they are opened.
    A PDF's front matter is read only when a call names it or a glob, since unpacking them all would take too long.
    """

    def __init__(self, visible: VisibleFiles) -> None:
        self.visible = visible
        self._named = lru_cache(_REMEMBERED_WORDS)(self._named_by)
        self._reads_private = lru_cache(_REMEMBERED_WORDS)(self._is_script_on_private)
        self._base = os.path.join(visible.root, "")
        self._public: dict[str, Admitted] = {}
        self._secret: set[str] = set()
        self._private: set[str] = set()
        self._closed: set[str] = set()
        """Those of both kinds whose lines are not known."""
        self._lines: dict[str, set[str]] = defaultdict(set)
        """The telling lines of the others, by their last characters."""
        self._is_listed = False

    @property
    def exist(self) -> bool:
        """Whether the settings or a note's own front matter make any file private."""
        self._list_files()
        return bool(self._private)

    @property
    def may_taint(self) -> bool:
        """Whether there are any, counting those that are closed for their names and those not yet unpacked."""
        return self.exist or bool(self._secret or self._packed)

    def are_in(self, shown: Shown) -> bool:
        """Whether the model may have learnt something of a private file from this."""
        self._list_files()
        folder, given = shown.folder, shown.given
        for word in _words(shown.asked):
            if (path := self._named(word, folder)) and (given.strip() or not self._is_secret(path)):
                return True
        if self._has_odd_name(shown.asked) or self.are_quoted_in(given):
            return True
        if shown.is_document or not given.strip():
            return False
        if self._private and any(map(self._reads_private, self._public_files(_words(shown.asked), folder))):
            return True
        if self._secret and any(self._named(word, folder) for word in _SOURCE_OF_LINES.findall(given)):
            return True
        return self._are_named_in(given, folder) or self._may_be_searched_unnamed(shown)

    def are_quoted_in(self, text: str) -> bool:
        """Whether the text holds a line of a private file, whatever stands before it, that no public file has too."""
        self._list_files()
        if not self._lines:
            return False
        return any(
            piece.endswith(line) and line not in self._public_lines
            for piece in _pieces(text)
            for line in self._lines.get(piece[-_TELLING_CHARS_WITH_A_DIGIT:], ())
        )

    def are_told_of(self, text: str) -> bool:
        """Whether someone's own words quote a private file or give its path. One such as `.env` may be named."""
        return self.are_quoted_in(text) or self._are_named_in(text, "")

    def public_files_in(self, shown: Shown) -> list[str]:
        """The files that it shows, for whoever keeps the agent's words: they may be made private later."""
        self._list_files()
        words = _words(shown.asked).union([] if shown.is_document else _SOURCE_OF_LINES.findall(shown.given))
        return self._public_files(words, shown.folder)

    def _public_files(self, words: set[str], folder: str) -> list[str]:
        paths = (self.visible.relative(os.path.join(folder, word)) for word in words if "." in word or "/" in word)
        return sorted(path for path in paths if path in self._public)

    def _is_script_on_private(self, path: str) -> bool:
        """Whether a program names a private file, so that what it prints may come from there."""
        return is_source(path) and self._are_named_in(self._text_of(self._public[path]), os.path.dirname(path))

    def _are_named_in(self, given: str, folder: str) -> bool:
        words = (word for word in _words(given) if "." in word or "/" in word[:-1]) if self._private else ()
        paths = (self._named(_CONTEXT_LINE.sub("", word), folder) for word in words)
        return any(path and not self._is_secret(path) for path in paths) or self._has_odd_name(given)

    def _has_odd_name(self, text: str) -> bool:
        return any(name in text or name.replace(" ", "\\ ") in text for name in self._odd_names)

    def _may_be_searched_unnamed(self, shown: Shown) -> bool:
        """A search that covers a closed file and does not say where its lines are from."""
        if not self._closed or not _WIDE_SEARCH.search(shown.asked) or _BEGINS_WITH_A_PATH.search(shown.given):
            return False
        named = [path for word in _words(shown.asked) if os.path.lexists(path := os.path.join(shown.folder, word))]
        folders = [self.visible.relative(path) for path in named or [shown.folder]]
        return any(folder == "." or path.startswith(f"{folder}/") for folder in folders for path in self._closed)

    def _named_by(self, word: str, folder: str) -> str:
        """The private file or folder that a word names, as a path, a link or a glob. It may be gone by now."""
        is_public = False
        for base in dict.fromkeys((folder, "")):
            file = os.path.join(self._base, base, os.path.expanduser(word))
            exists = os.path.lexists(file)
            before, inside, path = (os.path.realpath if exists else os.path.normpath)(file).partition(self._base)
            if before or not inside or not path:
                continue
            path = path.replace(os.sep, "/")
            if path in self._public and path not in self._packed:
                is_public = True
                continue
            tier = self.visible.rule_tier(path)
            if path in self._private or (tier is not None and not self.visible.shows(tier)):
                return path
            if exists and os.path.isfile(file) and self.visible.is_private(path):
                return path
            if ("*" in word or "?" in word) and (found := self._matching(path, word)):
                return found
            is_public |= exists
        # From a folder that is not known: after a `cd`, in a diff, or in another worktree.
        ending = "/" + word.lstrip("./")
        alike = () if is_public else self._by_name.get(word.rpartition("/")[2], ())
        return next((path for path in alike if f"/{path}".endswith(ending) or ending.endswith(f"/{path}")), "")

    def _matching(self, pattern: str, word: str) -> str:
        candidates = self._private
        if any(map(str.isalpha, word)):
            candidates = candidates | self._secret | self._packed
        matches = (path for path in sorted(candidates) if PurePosixPath("/", path).match(f"/{pattern}"))
        return next((path for path in matches if path not in self._packed or self.visible.is_private(path)), "")

    def _is_secret(self, path: str) -> bool:
        return path not in self._private and self.visible.perimeter.has_secret_name(path)

    @cached_property
    def _packed(self) -> set[str]:
        """The PDFs and notebooks that passed for public at a glance."""
        return {path for path in self._public if path.lower().endswith(PACKED_ENDINGS)}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self._private | self._secret):
            found[path.rpartition("/")[2]].append(path)
        return found

    @cached_property
    def _odd_names(self) -> list[str]:
        """Those that are more than one word, such as `my diary.md`."""
        return [name for path in self._private if not _WORD.fullmatch(name := path.rpartition("/")[2])]

    @cached_property
    def _public_lines(self) -> set[str]:
        """The private files' lines that public files of the same kinds have too, such as imports."""
        kinds = {os.path.splitext(path)[1] for path in self._private}
        private = set[str]().union(*self._lines.values())
        alike = (each for path, each in self._public.items() if os.path.splitext(path)[1] in kinds)
        return {piece for each in alike for piece in _pieces(self._text_of(each)) if piece in private}

    def _list_files(self) -> None:
        """Looks through the tree, the first time that it is needed."""
        if self._is_listed:
            return
        self._is_listed = True
        try:
            scan = self.visible.perimeter.scan()
        except RidgelineError:  # too large to list, so anything may be in it
            self._private.add(_ANY_FILE)
            self._closed.add(_ANY_FILE)
            return
        perimeter = self.visible.perimeter
        for path, admitted in scan.admitted.items():
            if self._is_private(path, perimeter.default_tier if admitted.rule_tier is None else admitted.rule_tier):
                self._private.add(path)
            else:
                self._public[path] = admitted
        unindexed = [skipped.path.rstrip("/") for skipped in scan.skipped]
        for path, tier in zip(unindexed, perimeter.tiers_by_name(unindexed), strict=True):
            self._note_unindexed(path, tier)
        room = _MOST_PRIVATE_BYTES
        for path in sorted(self._private):
            admitted = self.visible.perimeter.admit(path)
            if isinstance(admitted, Admitted) and admitted.size <= room:
                room -= admitted.size
                for piece in filter(_is_telling, _pieces(self._text_of(admitted))):
                    self._lines[piece[-_TELLING_CHARS_WITH_A_DIGIT:]].add(piece)
            else:
                self._closed.add(path)
        self._closed |= self._secret

    def _note_unindexed(self, path: str, tier_by_name: Tier) -> None:
        """What git ignores is often the most private."""
        if tier_by_name is Tier.DO_NOT_EXTRACT and self.visible.perimeter.has_secret_name(path):
            self._secret.add(path)
        elif not os.path.isdir(self._base + path):
            self._private.update([path] if self._is_private(path, tier_by_name) else [])
        elif not self.visible.shows(self.visible.tier_by_name(path)):
            for folder, _, names in os.walk(self._base + path):
                self._private.update(os.path.relpath(os.path.join(folder, name), self._base) for name in names)

    def _is_private(self, path: str, tier_by_name: Tier) -> bool:
        if not self.visible.shows(tier_by_name):
            return True
        with suppress(OSError):
            if not is_source(path) and os.path.isfile(self._base + path):
                with open(self._base + path, "rb", buffering=0) as opened:
                    start = opened.read(_FRONT_MATTER_BYTES).translate(None, b"\0").lower()
                return b"tier" in start and self.visible.is_private(path)
        return False

    def _text_of(self, admitted: Admitted) -> str:
        try:
            return decode(read_admitted(self.visible.root, admitted)) or ""
        except OSError:
            return ""


class LiveTaint:
    """The same judgement for a conversation under way. It is slow, so it is made only when words are to be stored."""

    def __init__(self) -> None:
        self.is_known = False
        """The agent is already known to have been shown something private."""
        self.transcript: Path | None = None
        """It has the calls that no hook is told of."""
        self.latest = deque[UserMessage | Shown](maxlen=_MOST_LIVE_EVENTS)

    def holds(self, private: PrivateFiles) -> bool:
        """Whether the agent has been shown something private so far."""
        if self.is_known or not private.may_taint:
            return self.is_known
        with suppress(OSError):
            if any(_taints(each, private, "") for each in self.latest.copy()) or (
                (transcript := self.transcript and identify(self.transcript))
                and any(isinstance(each, Tainted) for each in safe_events(transcript, private))
            ):
                self.is_known = True
        return self.is_known


def safe_events(transcript: Transcript, private: PrivateFiles) -> Iterator[Event]:
    """A transcript's events and its subagents' edits, with one `Tainted` where the agent was first shown too much.

    From there on its words, to-dos and searches are left out, and its commands and edits are marked. Raises OSError.
    """
    is_tainted = False
    for event in _with_subagents(transcript, private, 0):
        taints = not is_tainted and _taints(event, private, transcript.cwd)
        is_tainted |= taints
        match event:
            case UserMessage(text=text) if private.are_quoted_in(text):
                yield event._replace(text="\n".join(filterfalse(private.are_quoted_in, text.split("\n"))))
            case Command() | FileEdit() if is_tainted:
                yield event._replace(tainted=True)
            case FileRead() if is_tainted:
                yield event._replace(text="")
            case AgentMessage() | Todos() | Search() | Shown() | Tainted() if is_tainted:
                pass
            case _:
                yield event
        if taints:
            yield Tainted()


def _taints(event: Event, private: PrivateFiles, folder: str) -> bool:
    if isinstance(event, UserMessage):  # clients put a file that is mentioned into the prompt
        return private.are_in(Shown(" ".join(_MENTION.findall(event.text)), event.text, folder, is_document=True))
    return private.are_in(event) if isinstance(event, Shown) else isinstance(event, Tainted)


def _with_subagents(transcript: Transcript, private: PrivateFiles, depth: int) -> Iterator[Event]:
    """The events, with what each subagent was shown and changed at the point where it began."""
    waiting = subagents_of(transcript) if depth == 0 else []
    taken, own_edits = {transcript.path}, set[int]()
    for event in read_events(transcript):
        started = []
        if isinstance(event, Delegated):
            started = named_subagents(transcript, event.name) if depth < _DEEPEST_SUBAGENT else []
            if not started and private.exist:  # nobody knows what it saw
                yield Tainted()
        elif isinstance(event, AgentMessage | Command | FileEdit):
            while waiting and (waiting[0].started <= event.at or not event.at):
                started.append(waiting.pop(0))
        for subagent in started:
            if subagent.path not in taken:
                taken.add(subagent.path)
                try:
                    for each in _with_subagents(subagent, private, depth + 1):
                        is_new = isinstance(each, FileEdit) and hash(each[:3]) not in own_edits  # a fork repeats them
                        if is_new or isinstance(each, Shown | Tainted):
                            yield each
                except OSError:
                    yield Tainted()
        if isinstance(event, FileEdit):
            own_edits.add(hash(event[:3]))
        yield event


def _words(text: str) -> set[str]:
    return {
        word.rstrip(".!") or word for word in _WORD.findall(text.replace("\\n", "\n")) if len(word) <= _LONGEST_PATH
    }


def _pieces(text: str) -> Iterator[str]:
    """The lines of a text, cut at double quotes too, so that they are the same inside JSON."""
    return map(str.strip, _PIECE_END.split(text))


def _is_telling(piece: str) -> bool:
    shortest = _TELLING_CHARS_WITH_A_DIGIT if any(map(str.isdigit, piece)) else _TELLING_CHARS
    return len(piece.encode()) >= shortest and len(piece) >= _TELLING_CHARS_WITH_A_DIGIT and len(set(piece)) > 4
