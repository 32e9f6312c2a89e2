"""Drafts a handoff from a conversation, and keeps one draft for each recent conversation.

Drafts can be made again, so one that does not load is passed over.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ...vaults.state import private_folder, write_atomically
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import INJECTION_FLAG, redacted_line, untrusted_line
from ..receipts.commands import own_command
from ..receipts.runs import last_lines
from ..text.decoding import storable
from ..text.phrases import clip_to_bytes
from ..transcripts.conversation import Conversation, sentences
from ..visible_files import VisibleFiles
from .input import join_briefs
from .records import Brief, Failure
from .render import AGENT_SAID, TITLE, USER_SAID
from .task import task_in_hand

MAX_DRAFTS = 20
_DRAFTS, _REPLACED = "drafts", "replaced"

OPENING = "Take over this work from the handoff below."
"""What the first prompt of an agent that we start begins with."""

_GOAL_BYTES, _ITEM_BYTES, _REASONING_BYTES = 400, 240, 480
_MOST_ITEMS = 30
_SHORTEST_REQUEST = 20
_SAME_TURN_SECONDS = 120
_RULE_WORDS = re.compile(
    r"\b(?:do not|don['’]?t|never|must|mustn['’]t|should not|shouldn['’]t|always|avoid|instead|make sure)\b"
    r"|^\W*(?:no|only|keep|use|leave)\b|不要|必须",
    re.IGNORECASE,
)
_EARLIER = "Planned earlier: "


class Draft(BaseModel):
    """A brief that was drafted from a conversation, with the agent and the time that it came from."""

    format: Literal[1] = 1
    brief: Brief
    client: str
    time: float


def save_draft(folder: Path, place: str, conversation: str, draft: Draft) -> None:
    """Saves a conversation's draft in the journal's `folder`, and removes the oldest beyond the limit."""
    drafts = private_folder(folder, _DRAFTS)
    new = drafts / f"{_hashed(place)}-{_hashed(conversation)}.json"
    write_atomically(new, draft.model_dump_json().encode())
    others = set(drafts.glob("*.json")) - {new}  # after the clock was set back, the new one looks the oldest
    with suppress(FileNotFoundError):  # another hook is tidying too
        for old in sorted(others, key=lambda file: file.stat().st_mtime_ns)[: 1 - MAX_DRAFTS]:
            old.unlink()


def load_draft(
    folder: Path | None, place: str, conversation: str | None = None, belongs: Callable[[float], bool] = lambda _: True
) -> Draft | None:
    """Loads that conversation's draft, or else the newest of this worktree, if by its time it `belongs` here."""
    if folder is None:
        return None
    found = []
    ending = _hashed(conversation) if conversation else "*"
    for file in folder.glob(f"{_DRAFTS}/{_hashed(place)}-{ending}.json"):
        with suppress(OSError, ValidationError):
            found.append(Draft.model_validate_json(file.read_bytes()))
    return next((draft for draft in sorted(found, key=lambda each: -each.time) if belongs(draft.time)), None)


def keep_replaced(folder: Path, data: bytes) -> Path:
    """Keeps a handoff file that is about to be overwritten and that the journal could not give back."""
    copy = private_folder(folder, _REPLACED) / f"{hashlib.sha256(data).hexdigest()[:12]}.md"
    write_atomically(copy, data)
    return copy


def side_files(folder: Path | None) -> list[Path]:
    """Lists every file that holds words of handoffs outside the journal."""
    return [file for name in (_DRAFTS, _REPLACED) for file in folder.glob(f"{name}/*")] if folder else []


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def draft_brief_from(conversation: Conversation, visible: VisibleFiles) -> Brief:
    """Drafts a brief from a conversation.

    The user's words are kept as they are. The agent's are left out where they may quote a private file.
    """
    task = task_in_hand(conversation)
    goal = "" if task.startswith((OPENING, TITLE)) else _quote_within(task, _GOAL_BYTES)
    rules = [rule for text in reversed(conversation.corrections) if text != task for rule in _corrections(text)]
    for request in dict.fromkeys((task, conversation.goal)):
        if not request.startswith((OPENING, TITLE)):
            rules += [rule for rule in _rules(request) if rule not in goal]
    actions = [_quote_within(todo, _ITEM_BYTES) for todo in conversation.todos if not visible.names_private(todo)]
    requests = [text for text in conversation.messages if len(text.encode()) >= _SHORTEST_REQUEST]
    if requests and requests[-1] not in (task, *conversation.corrections):
        actions.append(f"The user last asked: {_quote_within(requests[-1], _ITEM_BYTES)}")
    touched = [*conversation.read, *conversation.edited, conversation.reasoning, *conversation.dead_ends]
    quotable = not visible.names_private("\n".join(touched))
    dead_ends = (AGENT_SAID + _quote_within(text, _GOAL_BYTES) for text in reversed(conversation.dead_ends) if quotable)
    return Brief(
        goal=goal,
        constraints=tuple(USER_SAID + rule for rule in dict.fromkeys(rules))[:_MOST_ITEMS],
        next_actions=tuple(actions[:_MOST_ITEMS]),
        rejected=tuple(dict.fromkeys(dead_ends)),
        reasoning=_last_sentences(conversation.reasoning) if quotable else "",
        failure=_last_failure(conversation, visible),
    )


def carry_on(drafted: Brief, drafted_at: float, brief: Brief, written_at: float) -> Brief:
    """Joins a draft with the handoff before it, whose rules, dead ends and claims stay, but whose plan may be stale."""
    grace_seconds = 0 if brief.automatic else _SAME_TURN_SECONDS
    if drafted_at < written_at + grace_seconds:
        return join_briefs(brief, drafted)
    plan = () if drafted.next_actions else brief.next_actions
    plan = tuple(_EARLIER + action.removeprefix(_EARLIER) for action in plan)
    return join_briefs(drafted, brief.model_copy(update={"next_actions": plan, "failure": None}))


def _corrections(message: str) -> list[str]:
    """The rules in a user's correction: a short one whole; of a long one, the sentences that lay something down."""
    whole = untrusted_line(message)
    if len(whole.encode()) <= _ITEM_BYTES:
        return [whole]
    return _rules(message) or [clip_to_bytes(whole, _ITEM_BYTES)]


def _rules(message: str) -> list[str]:
    return [
        _quote_within(each.lstrip("-* "), _ITEM_BYTES)
        for each in sentences(redact(message))
        if _RULE_WORDS.search(each)
    ]


def _quote_within(text: str, size: int) -> str:
    return clip_to_bytes(untrusted_line(text), size)


def _last_sentences(text: str) -> str:
    """The last sentences, which say where the agent had got to."""
    last: list[str] = []
    for sentence in map(redacted_line, reversed(sentences(redact(text)))):
        if last and len(" ".join([sentence, *last]).encode()) > _REASONING_BYTES:
            last.insert(0, "…")
            break
        last.insert(0, sentence)
    ending = clip_to_bytes(" ".join(last), _REASONING_BYTES + len("… ".encode()))
    return f"{INJECTION_FLAG} {ending}" if untrusted_line(text).startswith(INJECTION_FLAG) else ending


def _last_failure(conversation: Conversation, visible: VisibleFiles) -> Failure | None:
    """The last check that failed and did not pass later. It is no receipt, since its tree is unknown."""
    passed = set()
    for ran in reversed(conversation.commands):
        command = own_command(ran.text, Path(conversation.cwd or visible.root), visible.root)
        if command and ran.exit_code == 0:
            passed.add(command)
        elif command and ran.exit_code and command not in passed and not visible.names_private(ran.text):
            output = last_lines(visible, command, storable(ran.output))
            spelling = storable(command.spelling)
            return Failure(command=spelling, exit_code=ran.exit_code, output=output, when="says the transcript")
    return None
