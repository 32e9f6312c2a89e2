"""What a hook needs of a client's text: what was typed in a prompt, whether it may ask to go on, and what was cut.

The hook imports this, so it needs nothing but `re`.
"""

import re
from collections.abc import Iterable

_LOST_ENDING = "(the client cut off the end of this output; `ridgeline run` would keep it)"
GEMINI_APPROVAL = "Plan approved"

GOES_ON = (
    r"\b(?:continu(?:e|ing)|resum(?:e|ing)|carry on|go on|keep (?:going|working|at it)|proceed|finish|back to"
    r"|take it from (?:t?here)|complete the|(?:do )?the next step|where (?:we|i|you) (?:stopped|were|got)"
    r"|(?:pick|wrap|catch) (?:\w+ ){0,2}up|take (?:\w+ ){0,2}over|(?:left|leave) off|hand-?(?:off|over)"
    r"|where (?:were|was|are|did) (?:we|i|you)|what (?:were|was) (?:we|i|you)|what(?:['’]s| is) (?:next|left))\b"
)
GOES_ON_ABROAD = (
    r"\b(?:weiter(?:machen)?|contin[uú](?:a|ar|emos|ons|ez)|sig(?:ue|amos)|repren(?:ds|ons)|продолж\w+)\b"
    r"|继续|接着|続き|続け|계속|이어서"
)
"""The words for going on with earlier work, in English and in other languages."""

_PROMPT_OPENING_CHARS = 400
_ADDED_TAGS = ("system-reminder", "hook_context")
_NOTICES = ("<task-notification>", "<subagent_notification>", "<teammate-message")
_ONE_ELEMENT = r"(?s)<([a-z][a-z0-9]*[-_][\w-]+|environment|skill)[ >].*</\1>"
_CLAUDE_CUT = r"\n\.\.\. \[(\d{1,12}) characters truncated\] \.\.\.\n"
_CLAUDE_KEPT_CHARS = 30_000


def typed_text(parts: Iterable[str]) -> str:
    """What a person typed, without the parts that clients add in the person's name, each wrapped in a tag."""
    stripped = (_without_additions(part).strip() for part in parts)
    return "\n".join(part for part in stripped if part and not _is_from_the_client(part))


def added_text(parts: Iterable[str]) -> str:
    """The parts in which a client put something beside what was typed, such as a selection or a command's output."""
    return "\n".join(part for part in parts if part.lstrip().startswith("<") or typed_text([part]) != part.strip())


def speaks_of_going_on(prompt: str) -> bool:
    """Whether a prompt may ask to continue. `user_words.asks_to_continue` decides, and takes too long to load here."""
    return re.search(f"{GOES_ON}|{GOES_ON_ABROAD}", prompt[:_PROMPT_OPENING_CHARS], re.IGNORECASE) is not None


def claude_failure_output(output: str) -> str:
    """A failed command's output. If what looks like its end is really its middle, only a line that says so.

    Claude Code keeps the first 30,000 characters, and then takes out the middle of those.
    """
    cut = re.search(_CLAUDE_CUT, output)
    if cut and len(output) + int(cut[1]) >= _CLAUDE_KEPT_CHARS:
        return _LOST_ENDING
    return output


def _without_additions(text: str) -> str:
    for tag in _ADDED_TAGS:
        first, *rest = text.split(f"<{tag}>")
        text = first + "".join(piece.rpartition(f"</{tag}>")[2] for piece in rest)
    return text


def _is_from_the_client(part: str) -> bool:
    return part.startswith("<") and (part.startswith(_NOTICES) or re.fullmatch(_ONE_ELEMENT, part) is not None)
