"""Indexes what was said in a project's conversations with its agents. Tool output and thinking stay out."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.index.messages import Coverage, Message, MessageIndex
from ...vaults.journal.forgotten import without_forgotten
from ...vaults.registry import CONVERSATIONS, ConversationVault
from ...vaults.roots import file_stamp
from ...vaults.tiers import Tier, is_source
from ..answers.read import Passage
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import strip_terminal_codes
from ..redaction.redact import redact
from ..retrieval.question import Asks, what_is_asked
from ..shell.lines import submits_a_review
from ..text.decoding import storable
from ..text.display import counted
from ..text.terms import term_text
from ..transcripts.events import AgentMessage, Command, Rewind, Shown, Transcript, UserMessage
from ..transcripts.sources import find_transcripts, modified
from ..transcripts.taint import PrivateFiles, safe_events
from .commits import clip_message
from .messages import KEY_CHARS, FoundMessage, index_in_steps, message_passage
from .privacy import path_words

_UNVERIFIED = ("unverified",)
_USER = "user to"
_JUDGED = "2:"
"""Begins each stamp. Raise it when more counts as tainted, so that what was indexed before is read again."""
_REQUEST_CHARS = 400
_MOST_PATHS = 200
_ANNOUNCEMENT = re.compile(r"(?:let me|let['’]s|I['’]ll|I will|I['’]m going to)\b[^\n]{0,200}", re.IGNORECASE)


class _Said(NamedTuple):
    """A message as the transcript has it."""

    text: str
    user_key: str | None
    """None if the agent said it."""
    opened: tuple[str, ...]
    """The project's files that the agent had been shown by then."""
    at: float


def update_conversations(
    index: MessageIndex, visible: VisibleFiles, choice: ConversationVault, deadline: float
) -> Coverage:
    """Reads the transcripts that are new or have changed, newest first, and drops those that their agent deleted."""
    found = find_transcripts(visible.root, Path(choice.user_home), choice.environment)
    transcripts = {storable(str(each.path)): each for each in reversed(found) if not each.subagent}
    known, private = index.stamps(), PrivateFiles(visible)
    index.remove({name for name, stamp in known.items() if name not in transcripts or not stamp.startswith(_JUDGED)})
    stamps = {name: _JUDGED + str(file_stamp(each.path)) for name, each in transcripts.items()}

    def read(names: list[str]) -> list[Message] | None:
        with suppress(OSError):  # clients delete old transcripts as they start
            return [message for name in names for message in _messages(transcripts[name], name, private, choice)]

    if unread := index_in_steps(index, stamps, read, deadline):
        left = counted(unread, "older conversation")
        return Coverage(
            f"partial: {left} not indexed yet; query --vault {CONVERSATIONS} goes on with them", unfinished=True
        )
    return Coverage("" if transcripts else "no conversation of this project was found")


def shown_messages(
    visible: VisibleFiles, matches: Sequence[FoundMessage], *, answers_only: bool
) -> Iterator[FoundMessage]:
    """Those of the matches that today's tiers allow, each once. With `answers_only`, none that only asks."""
    seen: set[str] = set()
    for match in matches:
        message = match.message
        if message.text not in seen and not (answers_only and _only_asks(message)) and _is_shown(visible, message):
            seen.add(message.text)  # a conversation that was resumed repeats its past in a new file
            yield match._replace(flags=_UNVERIFIED)


def read_message(index: MessageIndex, visible: VisibleFiles, key: str, start: int, end: int | None) -> Passage:
    """A message, which names the next of its conversation as the target to read on with."""
    message, *following = index.with_key(key) or [None]
    if message is None or not _is_shown(visible, message):
        raise BadInputError(f"there is no message {key[:64]!r}; `query --vault {CONVERSATIONS}` finds messages")
    found = FoundMessage(CONVERSATIONS, message, {}, _UNVERIFIED)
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


def _messages(transcript: Transcript, name: str, private: PrivateFiles, choice: ConversationVault) -> Iterator[Message]:
    key, request = "", ""
    for said in _what_was_said(transcript, private):
        text = redact(storable(strip_terminal_codes(clip_message(said.text)))).strip()
        text = without_forgotten(text, choice.forgotten, choice.salt)
        key = hashlib.sha256(f"{key}{text}".encode()).hexdigest()[:KEY_CHARS]
        is_users = said.user_key is not None
        is_private = _names_private(private.visible, text)
        if is_users:
            request = "" if is_private else term_text(text[:_REQUEST_CHARS])
        if text and not is_private:
            author = f"{_USER} {transcript.client}" if is_users else transcript.client
            terms = "", term_text(text), "" if is_users else request
            yield Message(name, key, int(said.at), int(Tier.SEMI_PRIVATE), author, text, said.opened, *terms)


def _what_was_said(transcript: Transcript, private: PrivateFiles) -> list[_Said]:
    """Without the agent's words once it is tainted, or in a turn in which it hands in a blind review."""
    said: list[_Said] = []
    opened: dict[str, None] = {}
    is_blind, at = False, transcript.started or modified(transcript.path)
    for event in safe_events(transcript, private):
        at = getattr(event, "at", 0) or at
        match event:
            case UserMessage(key, text):
                said.append(_Said(text, key, (), at))
                is_blind = False
            case AgentMessage(text, thinking=False) if not is_blind:
                said.append(_Said(text, None, _thinned(opened), at))
            case Rewind(key):
                del said[next((number for number, each in enumerate(said) if each.user_key == key), len(said)) :]
            case Command(text) if submits_a_review(text):
                is_blind = True
                while said and said[-1].user_key is None:
                    said.pop()
            case Shown():
                opened |= dict.fromkeys(private.public_files_in(event))
    return said


def _thinned(paths: Collection[str]) -> tuple[str, ...]:
    """Of very many files, one source stands for the others in its folder. A note can make itself private alone."""
    if len(paths) <= _MOST_PATHS:
        return tuple(paths)
    return tuple({os.path.dirname(path) if is_source(path) else path: path for path in paths}.values())
