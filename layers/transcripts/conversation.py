"""The one reading of a conversation, from which handoffs, lessons, past work and the user's rules are all drawn."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...vaults.errors import BadInputError
from ..indexing.visible_files import VisibleFiles
from ..shell.effects import printed_names, printing_pipelines
from ..shell.jobs import main_step, read_steps
from ..shell.lines import submits_a_review
from .agent_words import (
    Finding,
    dead_end_in,
    diagnosis_in,
    dismisses_a_failure,
    last_remark,
    outlasts,
    says_done,
    step_in,
)
from .events import (
    AgentMessage,
    Client,
    Command,
    Damaged,
    Event,
    FileEdit,
    FileRead,
    Rewind,
    Search,
    Shown,
    Tainted,
    Todos,
    Transcript,
    UserMessage,
    resolve_path,
)
from .places import Attention, Place
from .sources import find_transcripts, identify, in_project, modified
from .taint import PrivateFiles, safe_events
from .user_words import MIN_REQUEST_BYTES, Rule, only_thanks, rules_in, sets_a_task, title_of

MAX_TURNS = 500
_MAX_STEPS = 2000
_TEXT_CHARS, _HEAD_CHARS, _TAIL_CHARS, _EDIT_CHARS = 8000, 2000, 4000, 2000
_MOST_DEAD_ENDS = 10
_OPENING_TURNS = 10
_LATER_IS_BETTER = 0.6
_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] ", re.MULTILINE)
_SEARCH_IN_A_FILE = re.compile(
    r"""\b(?:grep|rg) [^|;&"']{0,100}["']([^"'\n]{1,200})["'] +(?:-\w+ \d* *)*([\w./-]+\.\w+)"""
)


@dataclass(frozen=True)
class Conversation:
    """What was asked, said and done in one conversation. Nothing here is redacted or checked.

    Whatever the agent said after it was shown something private is left out. Lists run from oldest to newest, a path
    is absolute where `cwd` is known, and the agent's findings are those since the `request`.
    """

    id: str
    """The client's own, as its hooks report it."""
    client: Client
    path: Path
    cwd: str
    started: float
    ended: float
    """By the messages; by the file's time only if they have none."""
    first_request: str
    request: str
    """The task in hand: the latest message that sets one of its own, else the first with some substance."""
    follow_ups: tuple[str, ...]
    """What the user wrote after that."""
    rules: tuple[Rule, ...]
    """Those that the user typed, in any message."""
    steps: tuple[Command | FileEdit, ...]
    """The latest commands, with the head and tail of their output, and edits."""
    places: tuple[Place, ...]
    """The files that held the agent's attention, the weightiest first. `places.py` makes targets of them."""
    commit: str
    """The last that the agent made, as git reported it."""
    diagnosis: str
    dead_ends: tuple[str, ...]
    last_words: str
    """The end of what it last said or thought, without greetings and announcements."""
    todos: tuple[str, ...]
    """Still open, with what is in progress first."""
    next_step: str
    """What it last said that it would do, unless its calls since have done that."""
    step_begun: bool
    """It has called a tool since."""
    answered: bool
    """The agent has said or done something since the user's last message."""
    finished: bool
    """It ended its turn by saying that the work is done, with no to-do open."""
    tainted: bool
    skipped: int
    """How many records were half written, damaged or too long."""

    @property
    def title(self) -> str:
        """The request in one line."""
        return title_of(self.request)

    @property
    def commands(self) -> list[Command]:
        """The commands among the steps."""
        return [step for step in self.steps if isinstance(step, Command)]

    @property
    def edits(self) -> list[FileEdit]:
        """The edits among the steps."""
        return [step for step in self.steps if isinstance(step, FileEdit)]


class Conversations:
    """A project's conversations, oldest first, one at a time. Those that cannot be read are skipped and counted."""

    def __init__(self, private: PrivateFiles, home: Path, environment: Mapping[str, str]) -> None:
        unknown: list[Path] = []
        found = find_transcripts(private.visible.root, home, environment, unknown)
        self.transcripts = [each for each in found if not each.subagent]
        self.skipped = len(unknown)
        self._private = private

    def __iter__(self) -> Iterator[Conversation]:
        return filter(None, map(self.read, self.transcripts))

    def read(self, transcript: Transcript) -> Conversation | None:
        """Reads one of `transcripts`. None if it cannot be read."""
        with suppress(OSError):
            return _read(transcript, self._private)
        self.skipped += 1
        return None

    def newest_first(self) -> Iterator[Conversation]:
        """Those in which something was asked for or edited, from the last one back."""
        return (each for each in map(self.read, reversed(self.transcripts)) if each and (each.request or each.edits))


def read_conversation(path: Path, visible: VisibleFiles) -> Conversation:
    """Reads one transcript of any client, under the project's tiers. Raises BadInputError if the file is none."""
    try:
        if transcript := identify(path):
            return _read(in_project(transcript, visible.root), PrivateFiles(visible))
    except OSError as error:
        raise BadInputError(f"{path} cannot be read ({error.strerror}); name a transcript file") from error
    raise BadInputError(f"{path} holds no conversation; name a transcript of Claude Code, Codex or Gemini CLI")


def head_and_tail(output: str) -> str:
    """The first and last whole lines of a long output, around a line that holds only an ellipsis."""
    if len(output) <= _HEAD_CHARS + _TAIL_CHARS:
        return output
    head, tail = output[:_HEAD_CHARS].rpartition("\n")[0], output[-_TAIL_CHARS:].partition("\n")[2]
    return f"{head}\n…\n{tail}"


@dataclass
class _Turn:
    """One message of the user's, and where the agent stood after it."""

    prompt: UserMessage
    todos: tuple[str, ...] = ()
    rules: list[Rule] = field(default_factory=list)
    said: str = ""
    latest: deque[str] = field(default_factory=lambda: deque(maxlen=2))
    """The last things that the agent said or thought."""
    diagnosis: Finding = field(default_factory=Finding)
    dead_ends: deque[str] = field(default_factory=lambda: deque(maxlen=_MOST_DEAD_ENDS))
    next_step: str = ""
    step_begun: bool = False
    answered: bool = False
    acted: bool = False
    ended: bool = False
    """The last thing in it is something that the agent said."""
    is_blind: bool = False
    """It hands in a blind review, which the agent's words may repeat."""


class _Notes:
    """What has been gathered from a transcript so far, in bounded memory."""

    def __init__(self, cwd: str) -> None:
        self.turns = [_Turn(UserMessage("", ""))]
        self.steps: deque[Command | FileEdit] = deque(maxlen=_MAX_STEPS)
        self.commit = ""
        self.attention = Attention(cwd)
        self.has_looked = self.tainted = False
        self.ended = 0.0
        self.skipped = 0

    def add(self, event: Event) -> None:
        """Takes in the next event."""
        turn = self.turns[-1]
        self.ended = max(self.ended, getattr(event, "at", 0))
        if isinstance(event, Command | FileEdit | FileRead | Search) or (isinstance(event, Shown) and event.asked):
            turn.step_begun, turn.answered, turn.acted, turn.ended = True, True, True, False
            a_run = bool(turn.next_step and isinstance(event, Command) and main_step(read_steps(event.text)))
            turn.next_step = turn.next_step if outlasts(turn.next_step, a_run=a_run) else ""
        match event:
            case UserMessage():
                self._prompt(event)
            case Rewind(key):
                keys = [turn.prompt.key for turn in self.turns]
                if key in keys[1:]:
                    del self.turns[keys.index(key, 1) :]
            case AgentMessage(text, thinking) if text.strip() and not turn.is_blind:
                self._words(turn, _clip(text, _TEXT_CHARS), thinking=thinking)
            case Todos(items):
                turn.todos, turn.ended = tuple(_clip(item, _EDIT_CHARS) for item in items), False
            case Command():
                self.has_looked = True
                self._command(event)
            case FileEdit(_, old, new):
                self.steps.append(event._replace(old=_lines_within(old), new=_lines_within(new)))
            case FileRead():
                self.has_looked = True
                self.attention.read(event)
            case Search(pattern, path):
                self.has_looked = True
                self.attention.searched(path, pattern)
            case Shown(_, given, folder, is_document=False):
                self.attention.saw(given, folder)
            case Tainted():  # what it does from here on is not known, so its plan may be out of date
                self.tainted, turn.next_step, turn.todos = True, "", ()
            case Damaged(records):
                self.skipped = records

    def _prompt(self, message: UserMessage) -> None:
        is_reply = any(turn.answered or turn.prompt.text for turn in self.turns[-2:])
        text = message.text.strip()
        if len(text) > _TEXT_CHARS:  # what was typed stands before a paste or after it
            text = f"{_clip(text, _TEXT_CHARS - _HEAD_CHARS)}\n" + text[-_HEAD_CHARS:].partition("\n")[2]
        message = message._replace(text=text)
        self.turns.append(_Turn(message, self.turns[-1].todos, rules_in(message, is_reply=is_reply)))
        if len(self.turns) > MAX_TURNS:
            dispensable = (at for at in range(_OPENING_TURNS, MAX_TURNS // 2) if not self.turns[at].rules)
            del self.turns[next(dispensable, _OPENING_TURNS)]

    def _words(self, turn: _Turn, text: str, *, thinking: bool) -> None:
        self.attention.spoke(text)
        if dead_end := dead_end_in(text, "" if thinking else turn.said, thinking=thinking):
            turn.dead_ends.append(dead_end)
        if self.steps and dismisses_a_failure(text):
            self.steps[-1] = self.steps[-1]._replace(dismissed=True)
        only_retells = thinking and not self.has_looked and not any(each.answered for each in self.turns[-2:-1])
        found = Finding() if only_retells else diagnosis_in(text)
        if found.weight > 0 and found.weight + _LATER_IS_BETTER > turn.diagnosis.weight:
            turn.diagnosis = found
        if (step := step_in(text)) or turn.step_begun:
            turn.next_step, turn.step_begun = step, False
        turn.answered, turn.ended = True, not thinking
        turn.latest.append("" if only_retells else text)
        turn.said = turn.said if thinking else text

    def _command(self, command: Command) -> None:
        if submits_a_review(command.text):
            turn = self.turns[-1]
            self.turns[-1] = _Turn(turn.prompt, turn.todos, turn.rules, answered=True, is_blind=True)
        self.steps.append(command._replace(text=_clip(command.text, _TEXT_CHARS), output=head_and_tail(command.output)))
        if "commit" in command.text and (made := _COMMITTED.findall(command.output)):
            self.commit = made[-1]
        if not command.tainted and (search := _SEARCH_IN_A_FILE.search(command.text)):
            self.add(Search(search[1], resolve_path(command.folder, search[2])))
        if not command.tainted and len(printed := _printed_files(command)) > 1:  # one alone comes as a read
            for path in printed:
                self.attention.read(FileRead("", command.at, path, command.output))


def _read(transcript: Transcript, private: PrivateFiles) -> Conversation:
    notes = _Notes(transcript.cwd)
    for event in safe_events(transcript, private):
        notes.add(event)
    texts = [turn.prompt.text for turn in notes.turns]
    first = next(
        (at for at, text in enumerate(texts) if len(text.encode()) >= MIN_REQUEST_BYTES), min(len(texts) - 1, 1)
    )
    current = next((at for at in range(len(texts) - 1, first, -1) if sets_a_task(texts[at])), first)
    turns, last = notes.turns[current:], notes.turns[-1]
    # After thanks, or a question that was simply answered, the work stands as the turn before left it.
    closing = next((turn for turn in reversed(turns) if not _is_an_aside(turn)), turns[0])
    remarks = (last_remark(text, texts[current]) for turn in turns[::-1] for text in reversed(turn.latest))
    ended = notes.ended or transcript.started or modified(transcript.path)
    return Conversation(
        id=transcript.name or transcript.path.stem,
        client=transcript.client,
        path=transcript.path,
        cwd=transcript.cwd,
        started=transcript.started or ended,
        ended=ended,
        first_request=texts[first],
        request=texts[current],
        follow_ups=tuple(texts[current + 1 :]),
        rules=tuple(rule for turn in notes.turns for rule in turn.rules),
        steps=tuple(notes.steps),
        places=notes.attention.places(),
        commit=notes.commit,
        diagnosis=max((turn.diagnosis for turn in reversed(turns)), key=lambda found: found.weight).text,
        dead_ends=tuple(dict.fromkeys(text for turn in turns for text in turn.dead_ends))[-_MOST_DEAD_ENDS:],
        last_words=next(filter(None, remarks), ""),
        todos=last.todos,
        next_step=last.next_step,
        step_begun=last.step_begun,
        answered=last.answered,
        finished=closing.ended and not last.todos and says_done(closing.said),
        tainted=notes.tainted,
        skipped=notes.skipped,
    )


def _is_an_aside(turn: _Turn) -> bool:
    is_answered = (
        turn.ended and turn.prompt.text.endswith("?") and not turn.next_step and not sets_a_task(turn.prompt.text)
    )
    return not turn.acted and (is_answered or only_thanks(turn.prompt.text))


def _printed_files(command: Command) -> list[str]:
    pipelines = filter(None, printing_pipelines(command.text)) if command.text.count(".") > 1 else ()
    names = ((each.folder, name) for each in pipelines for name in printed_names(each.commands[0]) or ())
    return [resolve_path(os.path.join(command.folder, folder), name) for folder, name in names]


def _clip(text: str, most: int) -> str:
    """Cut between words, so that no secret is left too short for redaction to know it."""
    text = text.strip()
    return text if len(text) <= most else f"{text[:most].rsplit(maxsplit=1)[0]} …"


def _lines_within(text: str) -> str:
    return text if len(text) <= _EDIT_CHARS else text[:_EDIT_CHARS].rpartition("\n")[0]
