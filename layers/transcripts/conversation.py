"""What a successor needs from a conversation: the goal, the corrections, open to-dos, dead ends, the last reasoning."""

import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...vaults.errors import BadInputError
from ..shell import submits_a_review
from ..text.fences import fenced_blocks
from .events import (
    AgentMessage,
    Client,
    Command,
    Event,
    FileEdit,
    FileRead,
    Rewind,
    Todos,
    Transcript,
    UserMessage,
)
from .records import Records
from .sources import find_transcripts, identify, modified, read_events

MAX_TEXT_CHARS = 8000
MAX_TURNS = 500
MAX_COMMANDS = 50
MAX_STEPS = 2000
_HEAD_CHARS, _TAIL_CHARS, _EDIT_CHARS = 2000, 4000, 2000
MAX_FILES = 200
MAX_DEAD_ENDS = 10
_OPENING_TURNS = 10
_GOAL_LETTERS = 12

_CORRECTION = re.compile(
    r"(?:^|[.!?\n] ?)(?:no|nope|non|nein|stop|wait|wrong|actually|undo|revert|only|keep|use|leave)\b"
    r"(?! (?:problem|worr|go))"
    r"|\b(?:do not|don['’]?t)\b(?! (?:know|understand|see|mind|care|worry|get))"
    r"|\b(?:never(?! mind)|must|mustn['’]t|should not|shouldn['’]t|always|avoid|instead|rather than|make sure"
    r"|i (?:said|told you|meant)|not what i|(?:that['’]?s|that is|this is) (?:wrong|not)|jamais|nunca|niemals)\b"
    r"|不要|别|不能|必须|しないで",
    re.IGNORECASE,
)
_GIVING_UP = re.compile(
    r"\b(?:(?:did not|didn['’]t|won['’]t|will not) (?:work|help|fix)|made (?:it|things) worse|a dead end"
    r"|(?:that|this|the|my) (?:approach|attempt|change|fix|idea) (?:broke|breaks|failed|fails|(?:is|was) wrong)"
    r"|(?:I['’]ll|I will|let me|I['’]ve|I) (?:revert|undo|undid|roll(?:ed)? back))",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(r"(?:\w+, )?(?:that|this|it|let me|I['’]ll)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


@dataclass(frozen=True)
class Conversation:
    """What was asked, said and done in one conversation. Nothing here is redacted or checked.

    Lists run from oldest to newest; a path is absolute where `cwd` is known.
    """

    client: Client
    path: Path
    cwd: str
    modified: float
    goal: str
    """The first request with some substance."""
    messages: tuple[str, ...]
    """What the user typed after it."""
    corrections: tuple[str, ...]
    """Those of `messages` that forbid or redirect, or that the user stopped the agent to say."""
    todos: tuple[str, ...]
    """Still open, with what is in progress first."""
    reasoning: str
    """The last thing that the agent said; or thought, if it said nothing after the user's last message."""
    dead_ends: tuple[str, ...]
    """What the agent said had not worked, or that it took back."""
    commands: tuple[Command, ...]
    """The latest, with the end of their output. An exit code is the shell's, and None when it was not recorded."""
    steps: tuple[Command | FileEdit, ...]
    """The latest commands, with the head and tail of their output, and edits, in order."""
    edited: tuple[str, ...]
    read: tuple[str, ...]
    skipped: int
    """How many records were half written, damaged or too long."""


def latest_conversation(root: Path, home: Path, environment: Mapping[str, str]) -> Conversation | None:
    """The project's newest conversation of any client, in which something was asked for or edited."""
    for transcript in reversed(find_transcripts(root, home, environment)):
        with suppress(OSError):
            if not transcript.subagent and ((found := _read(transcript)).goal or found.edited):
                return found
    return None


def read_conversation(path: Path) -> Conversation:
    """Reads a transcript of any client. Raises BadInputError if the file is none."""
    try:
        if transcript := identify(path):
            return _read(transcript)
    except OSError as error:
        raise BadInputError(f"{path} cannot be read ({error.strerror}); name a transcript file") from error
    raise BadInputError(f"{path} holds no conversation; name a transcript of Claude Code, Codex or Gemini CLI")


@dataclass
class _Turn:
    """One message of the user's, and where the agent stood after it."""

    prompt: UserMessage
    todos: tuple[str, ...] = ()
    said: str = ""
    thought: str = ""
    dead_ends: deque[str] = field(default_factory=lambda: deque(maxlen=MAX_DEAD_ENDS))
    is_blind: bool = False
    """It hands in a blind review, which the agent's words may repeat."""


@dataclass
class _Notes:
    """What has been gathered from a transcript so far, in bounded memory."""

    turns: list[_Turn] = field(default_factory=lambda: [_Turn(UserMessage("", ""))])
    commands: deque[Command] = field(default_factory=lambda: deque(maxlen=MAX_COMMANDS))
    steps: deque[Command | FileEdit] = field(default_factory=lambda: deque(maxlen=MAX_STEPS))
    edited: dict[str, None] = field(default_factory=dict)
    read: dict[str, None] = field(default_factory=dict)

    def add(self, event: Event) -> None:
        """Takes in the next event."""
        turn = self.turns[-1]
        match event:
            case UserMessage():
                self.turns.append(_Turn(event._replace(text=_clip_to_start(event.text)), turn.todos))
                if len(self.turns) > MAX_TURNS:
                    self._drop_a_turn()
            case Rewind(key):
                keys = [turn.prompt.key for turn in self.turns]
                if key in keys[1:]:
                    del self.turns[keys.index(key, 1) :]
            case Command(text) if submits_a_review(text):
                self.turns[-1] = _Turn(turn.prompt, turn.todos, is_blind=True)
            case AgentMessage() if turn.is_blind:
                pass
            case AgentMessage(text, thinking=True) if text.strip():
                turn.thought = _clip_to_start(text)
            case AgentMessage(text) if text.strip():
                said = _clip_to_start(text)
                turn.dead_ends += _dead_end(turn.said, said)
                turn.said = said
            case Todos(items):
                turn.todos = tuple(map(_clip_to_start, items))
            case Command(text, _, output):
                self.commands.append(event._replace(text=_clip_to_start(text), output=_clip_to_end(output)))
                self.steps.append(event._replace(text=_clip_to_start(text), output=head_and_tail(output)))
            case FileEdit(path, old, new):
                self.steps.append(event._replace(old=old[:_EDIT_CHARS], new=new[:_EDIT_CHARS]))
                _add_recent(self.edited, path)
            case FileRead(path=path):
                _add_recent(self.read, path)

    def _drop_a_turn(self) -> None:
        middle = range(_OPENING_TURNS, MAX_TURNS // 2)
        dispensable = (number for number in middle if not _is_correction(self.turns[number].prompt))
        del self.turns[next(dispensable, _OPENING_TURNS)]


def _read(transcript: Transcript) -> Conversation:
    records, notes = Records(transcript.path), _Notes()
    for event in read_events(transcript, records):
        notes.add(event)
    prompts = [turn.prompt for turn in notes.turns[1:]]
    first = next((n for n, prompt in enumerate(prompts) if len(prompt.text.encode()) >= _GOAL_LETTERS), 0)
    later = prompts[first + 1 :]
    return Conversation(
        client=transcript.client,
        path=transcript.path,
        cwd=transcript.cwd,
        modified=modified(transcript.path),
        goal=prompts[first].text if prompts else "",
        messages=tuple(prompt.text for prompt in later),
        corrections=tuple(prompt.text for prompt in later if _is_correction(prompt)),
        todos=notes.turns[-1].todos,
        reasoning=next(filter(None, (turn.said or turn.thought for turn in reversed(notes.turns))), ""),
        dead_ends=tuple(text for turn in notes.turns for text in turn.dead_ends)[-MAX_DEAD_ENDS:],
        commands=tuple(notes.commands),
        steps=tuple(notes.steps),
        edited=tuple(notes.edited),
        read=tuple(notes.read),
        skipped=records.skipped,
    )


def sentences(text: str) -> list[str]:
    """The sentences of a text, outside its code fences."""
    lines = text.split("\n")
    for block in reversed(list(fenced_blocks(lines))):
        del lines[block.start : block.end]
    return list(filter(None, map(str.strip, _SENTENCE_END.split("\n".join(lines)))))


def _dead_end(before: str, text: str) -> list[str]:
    """The sentence of `text` that gives up on something; with the one before, if it only says "that"."""
    if not _GIVING_UP.search(text):
        return []
    earlier = sentences(before)[-1:]
    said = earlier + sentences(text)
    for at in range(len(earlier), len(said)):
        if _GIVING_UP.search(said[at]):
            if at > 0 and _POINTS_BACK.match(said[at]):
                return [f"{said[at - 1]} {said[at]}"]
            return [said[at]]
    return []


def _is_correction(prompt: UserMessage) -> bool:
    return (prompt.objects and len(prompt.text.encode()) >= _GOAL_LETTERS) or bool(_CORRECTION.search(prompt.text))


def _add_recent(paths: dict[str, None], path: str) -> None:
    paths.pop(path, None)
    paths[path] = None
    if len(paths) > MAX_FILES:
        del paths[next(iter(paths))]


def _clip_to_start(text: str) -> str:
    """Cut between words, so that no secret is left too short for redaction to know it."""
    text = text.strip()
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[:MAX_TEXT_CHARS].rsplit(maxsplit=1)[0]} …"


def head_and_tail(output: str) -> str:
    """The first and last whole lines of a long output, around a line that holds only an ellipsis."""
    if len(output) <= _HEAD_CHARS + _TAIL_CHARS:
        return output
    head, tail = output[:_HEAD_CHARS].rpartition("\n")[0], output[-_TAIL_CHARS:].partition("\n")[2]
    return f"{head}\n…\n{tail}"


def _clip_to_end(text: str) -> str:
    return text if len(text) <= MAX_TEXT_CHARS else text[-MAX_TEXT_CHARS:].partition("\n")[2]
