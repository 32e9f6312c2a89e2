"""What is known of each agent's conversation: the files in play, and what it has been given already.

It is kept on disk, so that a restart of the daemon repeats nothing. It holds paths, lines and ids, and no words.
"""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from ..layers.text.display import one_line
from ..layers.text.terms import stem, terms
from ..vaults.roots import key_of
from ..vaults.state import private_folder

if TYPE_CHECKING:
    from ..layers.learning.learn_lessons import Trail
    from ..layers.transcripts.taint import LiveTaint

# Notices when an agent's edits leave its plan behind.

PLANNED_STEPS = 3
_SMOOTHING = 0.3
_HIGH, _LOW = 0.7, 0.3
"""Four files in a row off the plan pass `_HIGH`. The notice comes again only after a return below `_LOW`."""
_STEP_CHARS = 2000
_MAX_EDITS = 200
_MAX_SHOWN = 2
_NAME_CHARS = 60
_WORD = re.compile(r"[\w@./\\-]+")
_FILE = re.compile(r".*[\w-]{2}\.[a-z][a-z0-9]{0,5}|.*[a-z]\.[ch]|.+/|.+/.+/.+|(?:.*/)?(?:make|docker)file")
_AFFIXES = re.compile(r"^tests?_|[_.](?:tests?|spec)$")


class Drift:
    """Compares one conversation's edits with its plan. It stays silent while the plan names no file."""

    def __init__(self) -> None:
        self.level = 0.0
        """The smoothed share of edited files that the plan does not name."""
        self._planned_paths: list[str] = []
        self._words: set[str] = set()
        self._unplanned_paths: list[str] = []
        self._last_path = ""
        self._warned = False

    def plan(self, steps: Sequence[str]) -> None:
        """Takes the plan's open steps, the next one first. A plan that names other files starts afresh."""
        self.written_plan(" ".join(step[:_STEP_CHARS] for step in steps[:PLANNED_STEPS]))

    def written_plan(self, text: str) -> None:
        """Takes a plan from plan mode. Nothing says which of its steps are done, so all of it counts."""
        words = [word.replace("\\", "/").removeprefix("./").rstrip(".") for word in _WORD.findall(text)]
        named = list(dict.fromkeys(word for word in words if len(word) < 500 and _FILE.fullmatch(word.lower())))
        if named != self._planned_paths:
            self.level, self._unplanned_paths, self._last_path, self._warned = 0.0, [], "", False
        self._planned_paths, self._words = named, {word.lower() for word in words}

    def edited(self, paths: Iterable[str]) -> str | None:
        """Counts edits, and returns a notice, once, when drift has stayed high. A file's edits in a row are one."""
        if not self._planned_paths:
            return None
        for path in list(paths)[:_MAX_EDITS]:
            if path != self._last_path:
                self._last_path = path
                stray = not self._is_planned(path.lower())
                self.level += _SMOOTHING * (float(stray) - self.level)
                if stray:
                    self._unplanned_paths = [*(each for each in self._unplanned_paths if each != path), path][
                        -_MAX_SHOWN:
                    ]
        if self.level < _LOW:
            self._warned = False
        if self._warned or self.level <= _HIGH:
            return None
        self._warned = True
        planned, unplanned = _short_list(self._planned_paths), _short_list(self._unplanned_paths)
        return f"drift: the plan names {planned}, but the edits go to {unplanned}; return to the plan, or update it"

    def _is_planned(self, path: str) -> bool:
        """Named, inside a named folder, or the test or header of a named file."""
        stem = _stem(path)
        return stem in self._words or any(
            f"/{name.strip('/')}/" in f"/{path}/" or name.endswith(f"/{path}") or _stem(name) == stem
            for name in map(str.lower, self._planned_paths)
        )


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return _AFFIXES.sub("", name.rpartition(".")[0] or name)


def _short_list(paths: list[str]) -> str:
    return ", ".join(one_line(path[-_NAME_CHARS:]) for path in paths[:_MAX_SHOWN])


# What is known of each agent's conversation: the files in play, and what it has been given already.

_MAX_IN_PLAY = 8
_FADE = 0.85
_MAX_SERVED = 5000
_MAX_SEEN_TERMS = 20_000
_MAX_LIVE = 32
_ACTIVE_SECONDS = 1800
_EXPIRY_SECONDS = 30 * 86_400


class SavedConversation(BaseModel):
    """The part of a conversation's state that is stored on disk."""

    model_config = ConfigDict(defer_build=True)

    in_play: dict[str, float] = {}
    served: list[tuple[str, int, int]] = []
    offered: list[str] = []
    """The files that it has had whole or as a ridge, or has edited."""
    memories: dict[str, list[str]] = {}
    """The ids of the memories that came with code, for the main agent (under no name) and for each subagent."""
    has_task: bool = False
    """It has had a request or a handoff, so that "continue" now means its own work."""
    briefed: list[str] = []
    """Those of them that have had their briefing."""
    told: dict[str, list[str]] = {}
    """For each of them, the names of the remedies that it has had."""

    def forget_tellings(self, subagent: str) -> None:
        """Makes the briefing and the remedies due again, as they are after a compaction."""
        self.briefed = [each for each in self.briefed if each != subagent]
        self.told.pop(subagent, None)

    def has_read(self, subagent: str, path: str) -> bool:
        """Whether this subagent, or without one the main agent, knows the file."""
        return _known_to(subagent, path) in self.offered

    def note_read(self, subagent: str, paths: Iterable[str]) -> None:
        """Notes that this subagent, or without one the main agent, knows the files."""
        known = (_known_to(subagent, path) for path in paths)
        self.offered = list(dict.fromkeys([*self.offered, *known]))[-_MAX_SERVED:]

    def touch(self, paths: Iterable[str], weight: float) -> None:
        """Puts files in play with this weight, and fades the earlier ones."""
        if paths := list(paths):
            weights = {path: round(old * _FADE, 3) for path, old in self.in_play.items()}
            weights |= {path: weights.get(path, 0) + weight for path in paths}
            self.in_play = dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_IN_PLAY])

    def was_served(self, path: str, start: int, end: int) -> bool:
        """Whether the agent has had a pointer to any of these lines."""
        return any(path == other and start <= last and first <= end for other, first, last in self.served)

    def serve(self, spans: Iterable[tuple[str, int, int]]) -> None:
        """Notes the pointers that the agent was given."""
        self.served = list(dict.fromkeys([*self.served, *spans]))[-_MAX_SERVED:]


def _known_to(subagent: str, path: str) -> str:
    return f"{subagent}\0{path}" if subagent else path


class LiveConversation:
    """A conversation in memory."""

    def __init__(self, actor: str, saved: SavedConversation) -> None:
        self.actor = actor
        self.saved = saved
        self.active = time.monotonic()
        self.drift = Drift()
        self.lock = threading.RLock()
        self.terminal_is_off: bool | None = None
        """`RIDGELINE_OFF` in the terminal that shows it, where that is not the hook's own environment."""
        self.delegated_to = ""
        """A name for the subagent that is at work, for a client that gives none."""
        self.task_pointers: list[str] = []
        """For each subagent that is about to start, in order, the pointers that could not be put into its task."""
        self.unfinished_commands: list[str] = []
        """The tool calls whose exit codes are still to be found in the transcript."""
        self.memories_ahead: dict[str, tuple[str, list[str]]] = {}
        """For each tool call that has begun, the text and ids of the memories to add when it ends."""
        self.ridges_due: dict[str, str] = {}
        """For the agent and each subagent, the ridge of a read that was cut short, until a hook is in time for it."""
        self.names_looked_up: set[str] = set()
        """The files and symbols that its plans have treated as existing."""
        self.plan_warnings: list[str] = []
        """Those that wait for an event which can carry them."""
        self.trail: Trail | None = None
        """The commands and edits that lessons are learnt from."""
        self.taint: LiveTaint | None = None
        """Whether it was shown a private file, whose words its commands may repeat."""
        self._seen_terms: set[int] = set()

    def count_seen(self, terms: Set[str]) -> int:
        """How many of the terms have come up before."""
        return len(self._seen_terms.intersection(map(hash, terms)))

    def mark_seen(self, terms: Set[str]) -> None:
        """Notes that the terms have come up."""
        if len(self._seen_terms) > _MAX_SEEN_TERMS:
            self._seen_terms.clear()
        self._seen_terms.update(map(hash, terms))


class Conversations:
    """The conversations of one project."""

    def __init__(self, home: Path, root: Path) -> None:
        self._home = home
        self._key = key_of(root)
        self._live: dict[str, LiveConversation] = {}  # in order of use, which `latest` reads
        self._lock = threading.Lock()

    def activate(self, name: str, actor: str) -> LiveConversation:
        """Loads a conversation if need be, and makes it this agent's latest."""
        with self._lock:
            live = self._live.pop(name, None) or LiveConversation(actor, self._load(self._file(name)))
            live.active = time.monotonic()
            self._live[name] = live
            if len(self._live) > _MAX_LIVE:
                del self._live[next(iter(self._live))]
            return live

    @contextmanager
    def using(self, name: str, actor: str) -> Iterator[LiveConversation]:
        """Locks a conversation for the block, and saves what the block changed."""
        file, live = self._file(name), self.activate(name, actor)
        with live.lock:
            before = live.saved.model_dump_json()
            yield live
            if (after := live.saved.model_dump_json()) != before:
                with suppress(OSError):  # it still holds while this process lives
                    private_folder(self._home, "conversations", self._key)
                    # A hook cannot wait for a sync, and a torn file only starts afresh.
                    file.write_bytes(after.encode())

    def latest(self, actor: str) -> str | None:
        """This agent's most recent conversation: the best guess for an MCP server, which is not told its caller's."""
        since = time.monotonic() - _ACTIVE_SECONDS
        with self._lock:
            newest_first = reversed(self._live.items())
            return next((name for name, live in newest_first if live.actor == actor and live.active > since), None)

    def close(self) -> None:
        """Deletes the files of conversations that have been idle for a month."""
        if not self._live:
            return
        for file in self._file("").parent.glob("*.json"):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _EXPIRY_SECONDS:
                    file.unlink()

    def _file(self, name: str) -> Path:
        digest = hashlib.sha256(name.encode("utf-8", "backslashreplace")).hexdigest()
        return self._home / "conversations" / self._key / f"{digest[:32]}.json"

    @staticmethod
    def _load(file: Path) -> SavedConversation:
        try:
            return SavedConversation.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            return SavedConversation()


# Sorts prompts into drivers, which are worth acting on, and modulators, which are not.

_MAX_CHARS = 2000
_MAX_TERMS = 40
_SPECIFIC_AT = 2.0
"""This much rarity, summed over the terms, is wholly specific."""
_PROMPT_THRESHOLD = 0.25

_PLAIN_WORDS = """
    a about again ahead all also am an and any are as at be but by can cannot carry continue cool could did do does
    done dont fine for from get go going good got great had has have he hello here hey hi how i if in is it its just
    keep kind know let lets lgtm like look looks make me more much my need next nice no nope not now of ok okay on one
    or our perfect please proceed really resume right s same see should so some sound sounds step still sure t than
    thank thanks that the their them then there these they thing think this those to too try up us very want was way we
    well were what when where which who why will with work would yeah yep yes you your
    apply commit diff edit file fix implement last open patch plan pr push revert run show sorry test undo wrong
"""
_PLAIN = frozenset(map(stem, _PLAIN_WORDS.split()))
_DECIDED = re.compile(
    r"\b(?:we (?:decided|agreed|chose|settled on|will use|use)|let'?s (?:use|go with|stick)|decision:|from now on"
    r"|always|never|must(?: not)?|do not|don'?t (?!know|understand|see|think|get)|instead of|rather than"
    r"|that'?s (?:wrong|not)|not what i|i said|stop (?:using|doing)|remember that)\b|^\s*(?:no|wrong|actually)[,.:]",
    re.IGNORECASE,
)
_FAILED = re.compile(
    r"\b(?:Traceback|FAIL(?:ED)?|[A-Z]\w*(?:Error|Exception)|error(?:\[\w+\])?(?=:)|fatal|panic(?:ked)?"
    r"|[Ss]egmentation fault|fails|failing|crash(?:es|ed)?|broken|regression)\b"
)


class Salience(NamedTuple):
    """How specific, how new and how charged (by a failure or a decision) a text is, each from 0 to 1."""

    specific: float
    new: float
    charged: float
    terms: frozenset[str]

    @property
    def score(self) -> float:
        """The three as one number. What was seen before counts for nothing, however specific or charged."""
        return self.new * (0.6 * self.specific + 0.4 * self.charged)


def weigh(text: str, rarity: Callable[[str], float], count_seen: Callable[[Set[str]], int]) -> Salience:
    """Measures the salience of a text.

    `rarity` is 0 for a term that the project lacks, and 1 for its rarest. `count_seen` counts the terms met before.
    """
    if len(text) > _MAX_CHARS:  # a pasted report may stand before the request, or after it
        text = f"{text[: _MAX_CHARS // 2]}\n{text[-_MAX_CHARS // 2 :]}"
    content_terms = [term for term in dict.fromkeys(terms(text)) if term not in _PLAIN and not term.isdigit()]
    chosen = frozenset(sorted(content_terms, key=len, reverse=True)[:_MAX_TERMS])
    if not chosen:
        return Salience(0.0, 0.0, 0.0, chosen)
    specific = min(1.0, sum(map(rarity, sorted(chosen))) / _SPECIFIC_AT)
    charged = _DECIDED.search(text) or _FAILED.search(text)
    return Salience(specific, 1 - count_seen(chosen) / len(chosen), float(bool(charged)), chosen)


def prompt_is_driver(signals: Salience, *, is_first: bool = False) -> bool:
    """Whether a prompt deserves pointers. It needs only some novelty: one new word in three is enough.

    Until the first pointers, a prompt sets the task however terse it is, so any word that the project holds will do.
    """
    if is_first and signals.specific and signals.new:
        return True
    return signals._replace(new=min(1.0, 3 * signals.new)).score >= _PROMPT_THRESHOLD
