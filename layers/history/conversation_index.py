"""Indexes what was said in a project's conversations with its agents. Tool output and thinking stay out."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.conversation_vault import CONVERSATIONS, ConversationVault
from ...vaults.errors import BadInputError
from ...vaults.index.messages import Coverage, Message, MessageIndex
from ...vaults.journal.forgotten import without_forgotten
from ...vaults.roots import file_stamp
from ..answers.read import Passage
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import strip_terminal_codes
from ..shell import submits_a_review
from ..text.decoding import storable
from ..text.phrases import counted
from ..text.terms import term_text
from ..tiers import Tier
from ..transcripts.events import AgentMessage, Command, FileEdit, FileRead, Rewind, Transcript, UserMessage
from ..transcripts.records import Records
from ..transcripts.sources import find_transcripts, modified, read_events
from ..visible_files import VisibleFiles
from .commits import clip_message
from .matching import Match
from .present import KEY_CHARS, FoundMessage, message_passage
from .privacy import path_words
from .question_kinds import Asks, what_is_asked

UNVERIFIED = ("unverified",)
_USER = "user to"
_REQUEST_CHARS = 400
_MOST_PATHS = 200
_ANNOUNCEMENT = re.compile(r"(?:let me|let['’]s|I['’]ll|I will|I['’]m going to)\b[^\n]{0,200}", re.IGNORECASE)


class _Said(NamedTuple):
    """A message as the transcript has it."""

    text: str
    user_key: str | None
    """None if the agent said it."""
    opened: tuple[str, ...]
    """The project's files that the agent had opened by then."""


def update_conversations(
    index: MessageIndex, visible: VisibleFiles, choice: ConversationVault, deadline: float
) -> Coverage:
    """Reads the transcripts that are new or have changed, newest first, and drops those that are gone.

    It stops at `deadline`, on the monotonic clock.
    """
    found = find_transcripts(visible.root, Path(choice.user_home), choice.environment)
    transcripts = {storable(str(each.path)): each for each in reversed(found) if not each.subagent}
    known = index.stamps()
    index.remove(known.keys() - transcripts.keys())
    stamps = {name: str(file_stamp(each.path)) for name, each in transcripts.items()}
    changed = [name for name in transcripts if known.get(name) != stamps[name]]
    for done, name in enumerate(changed):
        if done and time.monotonic() > deadline:
            left = counted(len(changed) - done, "older conversation")
            note = f"partial: {left} not indexed yet; query --vault {CONVERSATIONS} goes on with them"
            return Coverage(note, unfinished=True)
        with suppress(OSError):  # clients delete old transcripts as they start
            index.replace({name: stamps[name]}, list(_messages(transcripts[name], name, visible, choice)))
    return Coverage("" if transcripts else "no conversation of this project was found")


def shown_messages(
    visible: VisibleFiles, matches: Sequence[Match], *, answers_only: bool
) -> Iterator[tuple[Match, FoundMessage]]:
    """Those of the matches that today's tiers allow, each once. With `answers_only`, none that only asks."""
    seen: set[str] = set()
    for match in matches:
        message = match.message
        if message.text not in seen and not (answers_only and _only_asks(message)) and _is_shown(visible, message):
            seen.add(message.text)  # a conversation that was resumed repeats its past in a new file
            yield match, FoundMessage(CONVERSATIONS, message, match.weights, UNVERIFIED)


def read_message(index: MessageIndex, visible: VisibleFiles, key: str, start: int, end: int | None) -> Passage:
    """A message, which names the next of its conversation as the target to read on with."""
    message, *following = index.with_key(key) or [None]
    if message is None or not _is_shown(visible, message):
        raise BadInputError(f"there is no message {key[:64]!r}; `query --vault {CONVERSATIONS}` finds messages")
    found = FoundMessage(CONVERSATIONS, message, {}, UNVERIFIED)
    passage = message_passage(found, found.lines, start, end)
    if passage.end == len(found.lines) and following and following[0]:
        passage.next = f"{CONVERSATIONS}:{following[0].key}"
    return passage


def _only_asks(message: Message) -> bool:
    """Whether it is the user's question, or the agent's word that it will look. Those of the live turn match best."""
    if message.author.startswith(_USER):
        return message.text.endswith(("?", "？")) or what_is_asked(message.text) is not Asks.OTHER
    return bool(_ANNOUNCEMENT.fullmatch(message.text)) and "because" not in message.text


def _is_shown(visible: VisibleFiles, message: Message) -> bool:
    """Asked again for each reply, since a note may have made itself private after it was discussed."""
    return not _names_private(visible, message.text) and not any(map(visible.is_private, message.paths))


def _names_private(visible: VisibleFiles, text: str) -> bool:
    return visible.names_private(" ".join(path_words(text)))


def _messages(transcript: Transcript, name: str, visible: VisibleFiles, choice: ConversationVault) -> Iterator[Message]:
    last_changed, key, request = int(modified(transcript.path)), "", ""
    for said in _what_was_said(transcript, visible):
        text = redact(storable(strip_terminal_codes(clip_message(said.text)))).strip()
        text = without_forgotten(text, choice.forgotten, choice.salt)
        key = hashlib.sha256(f"{key}{text}".encode()).hexdigest()[:KEY_CHARS]
        is_users = said.user_key is not None
        is_private = _names_private(visible, text)
        if is_users:
            request = "" if is_private else term_text(text[:_REQUEST_CHARS])
        if text and not is_private:
            author = f"{_USER} {transcript.client}" if is_users else transcript.client
            terms = "", term_text(text), "" if is_users else request
            yield Message(name, key, last_changed, int(Tier.SEMI_PRIVATE), author, text, said.opened, *terms)


def _what_was_said(transcript: Transcript, visible: VisibleFiles) -> list[_Said]:
    """Once the agent has opened a private file its words are left out, since they may repeat it.

    So are those of a turn in which it hands in a blind review.
    """
    said: list[_Said] = []
    opened: dict[str, None] = {}
    checked: set[str] = set()
    saw_private = is_blind = False
    folder = visible.relative(os.path.realpath(transcript.cwd)) or "."
    for event in read_events(transcript, Records(transcript.path)):
        if isinstance(event, Command) and submits_a_review(event.text):
            is_blind = True
            while said and said[-1].user_key is None:
                said.pop()
        match event:
            case UserMessage(key, text):
                said.append(_Said(text, key, ()))
                is_blind = False
            case AgentMessage(text, thinking=False) if not (saw_private or is_blind):
                said.append(_Said(text, None, tuple(opened)[-_MOST_PATHS:]))
            case Rewind(key):
                del said[next((at for at, each in enumerate(said) if each.user_key == key), len(said)) :]
            case FileRead(path=written) | FileEdit(written):
                if (path := visible.relative(written)) and path not in opened:
                    opened[path] = None
                    saw_private = saw_private or visible.is_private(path)
            case Command(text, _, output) if not saw_private:
                printed = {word.partition(":")[0] for word in path_words(output)} - checked  # as grep prints them
                checked |= printed
                saw_private = visible.names_private(" ".join([text, *sorted(printed)]), folder)
    return said
