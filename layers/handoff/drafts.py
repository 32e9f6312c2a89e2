"""The drafts that hooks keep, one for each recent conversation. They can be made again, so a bad one is passed over."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ...vaults.state import private_folder, write_atomically
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import FLAG, cleaned, quoted
from ..receipts.commands import own_command
from ..receipts.runs import last_lines
from ..text.decoding import storable
from ..text.phrases import clip_to_bytes
from ..transcripts.conversation import Conversation, sentences
from ..visible_files import VisibleFiles
from .input import joined
from .records import Brief, Failure
from .render import AGENT_SAID, TITLE, USER_SAID

MAX_DRAFTS = 20
_DRAFTS, _REPLACED = "drafts", "replaced"

OPENING = "Take over this work from the handoff below."
"""What the first prompt of an agent that we start begins with."""

_GOAL_BYTES, _ITEM_BYTES, _REASONING_BYTES = 400, 240, 480
_MOST_ITEMS = 30
_SHORTEST_REQUEST = 20
_SAME_TURN_SECONDS = 120
_RULE = re.compile(
    r"\b(?:do not|don['’]?t|never|must|mustn['’]t|should not|shouldn['’]t|always|avoid|instead|make sure)\b"
    r"|^\W*(?:no|only|keep|use|leave)\b|不要|必须",
    re.IGNORECASE,
)
_EARLIER = "Planned earlier: "


class Draft(BaseModel):
    format: Literal[1] = 1
    brief: Brief
    client: str
    time: float


def save_draft(folder: Path, place: str, conversation: str, draft: Draft) -> None:
    """`folder` is the journal's."""
    drafts = private_folder(folder, _DRAFTS)
    new = drafts / f"{_name(place)}-{_name(conversation)}.json"
    write_atomically(new, draft.model_dump_json().encode())
    others = set(drafts.glob("*.json")) - {new}  # after the clock was set back, the new one looks the oldest
    with suppress(FileNotFoundError):  # another hook is tidying too
        for old in sorted(others, key=lambda file: file.stat().st_mtime_ns)[: 1 - MAX_DRAFTS]:
            old.unlink()


def load_draft(folder: Path | None, place: str, conversation: str | None = None) -> Draft | None:
    """That conversation's; else the newest of this worktree."""
    found = []
    pattern = f"{_DRAFTS}/{_name(place)}-{_name(conversation) if conversation else '*'}.json"
    for file in folder.glob(pattern) if folder else ():
        with suppress(OSError, ValidationError):
            found.append(Draft.model_validate_json(file.read_bytes()))
    return max(found, key=lambda draft: draft.time, default=None)


def keep_replaced(folder: Path, data: bytes) -> Path:
    """Keeps a handoff file that is about to be overwritten and that the journal could not give back."""
    copy = private_folder(folder, _REPLACED) / f"{hashlib.sha256(data).hexdigest()[:12]}.md"
    write_atomically(copy, data)
    return copy


def side_files(folder: Path | None) -> list[Path]:
    """Every file that holds words of handoffs outside the journal."""
    return [file for name in (_DRAFTS, _REPLACED) for file in folder.glob(f"{name}/*")] if folder else []


def _name(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def drafted_from(conversation: Conversation, visible: VisibleFiles) -> Brief:
    """The user's words are kept as they are. The agent's are left out where they may quote a private file."""
    resumed = conversation.goal.startswith((OPENING, TITLE))
    goal = "" if resumed else _short(conversation.goal, _GOAL_BYTES)
    rules = [rule for text in reversed(conversation.corrections) for rule in _corrections(text)]
    rules += [] if resumed else [rule for rule in _rules(conversation.goal) if rule not in goal]
    actions = [_short(todo, _ITEM_BYTES) for todo in conversation.todos if not visible.names_private(todo)]
    requests = [text for text in conversation.messages if len(text.encode()) >= _SHORTEST_REQUEST]
    if requests and requests[-1] not in conversation.corrections:
        actions.append(f"The user last asked: {_short(requests[-1], _ITEM_BYTES)}")
    touched = [*conversation.read, *conversation.edited, conversation.reasoning, *conversation.dead_ends]
    quotable = not visible.names_private("\n".join(touched))
    dead_ends = (AGENT_SAID + _short(text, _GOAL_BYTES) for text in reversed(conversation.dead_ends) if quotable)
    return Brief(
        goal=goal,
        constraints=tuple(USER_SAID + rule for rule in dict.fromkeys(rules))[:_MOST_ITEMS],
        next_actions=tuple(actions[:_MOST_ITEMS]),
        rejected=tuple(dict.fromkeys(dead_ends)),
        reasoning=_ending(conversation.reasoning) if quotable else "",
        failure=_failure(conversation, visible),
    )


def carried_on(drafted: Brief, drafted_at: float, brief: Brief, written_at: float) -> Brief:
    """A draft with what the handoff before it said. Its rules, dead ends and claims stay; its plan may be stale."""
    if drafted_at < written_at + _SAME_TURN_SECONDS * (not brief.automatic):
        return joined(brief, drafted)
    plan = () if drafted.next_actions else brief.next_actions
    plan = tuple(_EARLIER + action.removeprefix(_EARLIER) for action in plan)
    return joined(drafted, brief.model_copy(update={"next_actions": plan, "failure": None}))


def _corrections(message: str) -> list[str]:
    """A short one whole; of a long one, the sentences that lay something down."""
    whole = quoted(message)
    return [whole] if len(whole.encode()) <= _ITEM_BYTES else _rules(message) or [clip_to_bytes(whole, _ITEM_BYTES)]


def _rules(message: str) -> list[str]:
    return [_short(each.lstrip("-* "), _ITEM_BYTES) for each in sentences(redact(message)) if _RULE.search(each)]


def _short(text: str, size: int) -> str:
    return clip_to_bytes(quoted(text), size)


def _ending(text: str) -> str:
    """The last sentences, which say where the agent had got to."""
    kept: list[str] = []
    for sentence in map(cleaned, reversed(sentences(redact(text)))):
        if kept and len(" ".join([sentence, *kept]).encode()) > _REASONING_BYTES:
            kept.insert(0, "…")
            break
        kept.insert(0, sentence)
    ending = clip_to_bytes(" ".join(kept), _REASONING_BYTES + len("… ".encode()))
    return f"{FLAG} {ending}" if quoted(text).startswith(FLAG) else ending


def _failure(conversation: Conversation, visible: VisibleFiles) -> Failure | None:
    """Not a receipt, since nothing says on which tree it ran."""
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
