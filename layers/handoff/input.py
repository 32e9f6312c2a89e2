"""Reads what an author wrote for a handoff."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..text.decoding import storable
from .records import Brief, Claim

MAX_ITEMS, MAX_ITEM_CHARS, MAX_RECEIPTS = 500, 20_000, 20
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_JSON_LIST = re.compile(r'\s*\[\s*[{"\]]')
_KEYS = "goal, constraints, nextActions, rejected, traps and claims; a claim has text, confidence, for and against"


def _as_list(value: Any) -> Any:
    """Models send one item for a list of one, and at times a list as its JSON text."""
    if isinstance(value, str) and _JSON_LIST.match(value):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    if value is None:
        return []
    return [value] if isinstance(value, str | dict) else value


def _as_text(value: Any) -> Any:
    if value is None:
        return ""
    return storable(value) if isinstance(value, str) else value


_Item = Annotated[str, Field(max_length=MAX_ITEM_CHARS), BeforeValidator(_as_text)]
_Items = Annotated[tuple[_Item, ...], Field(max_length=MAX_ITEMS), BeforeValidator(_as_list)]
_Receipts = Annotated[tuple[_Item, ...], Field(max_length=MAX_RECEIPTS), BeforeValidator(_as_list)]


class _ClaimInput(BaseModel):
    """A claim as its author may write it."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    text: _Item
    confidence: float | None = Field(None, ge=0, le=1)
    supporting: _Receipts = Field((), alias="for")
    opposing: _Receipts = Field((), alias="against")


_Claim = Annotated[_ClaimInput, BeforeValidator(lambda value: {"text": value} if isinstance(value, str) else value)]


class _BriefInput(BaseModel):
    """A brief as its author may write it."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    goal: _Item = ""
    constraints: _Items = ()
    next_actions: _Items = Field((), validation_alias=AliasChoices("nextActions", "next_actions", "next"))
    rejected: _Items = ()
    traps: _Items = ()
    claims: Annotated[tuple[_Claim, ...], Field(max_length=MAX_ITEMS), BeforeValidator(_as_list)] = ()


def brief_from_json(text: str) -> Brief:
    """Reads a brief from JSON text, which may stand in a code fence."""
    text = text.strip()
    if not text:
        raise BadInputError(f"the handoff is empty; give a JSON object with {_KEYS}")
    fenced = _FENCED.fullmatch(text)
    try:
        fields = json.loads(fenced[1] if fenced else text, object_pairs_hook=_refuse_repeated_keys)
    except (ValueError, RecursionError) as error:
        if "{" not in text and not text.startswith("["):
            raise BadInputError(f"the handoff is neither JSON nor has it a `## Constraints`; give {_KEYS}") from error
        raise BadInputError(f"the handoff is not valid JSON ({error}); mend it, and write it again") from error
    return brief_from(fields)


def brief_from(fields: Any) -> Brief:
    """Validates parsed fields and makes a brief of them, without secrets or empty items."""
    if not isinstance(fields, dict):
        raise BadInputError(f"a handoff is one JSON object with {_KEYS}")
    try:
        given = _BriefInput.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise BadInputError(f"the handoff has the unknown key {where}; it takes {_KEYS}") from error
        problem = re.sub(r"^(?:Input|String|Tuple|Value) ", "", first["msg"]).replace("valid tuple", "list")
        raise BadInputError(f"the handoff's {where}: {problem}; mend it, and write it again") from error
    return Brief(
        goal=untrusted_line(given.goal),
        constraints=_distinct_items(map(redacted_line, given.constraints)),
        next_actions=tuple(filter(None, map(redacted_line, given.next_actions))),
        rejected=_distinct_items(map(untrusted_line, given.rejected)),
        traps=_distinct_items(map(untrusted_line, given.traps)),
        claims=tuple(map(_clean_claim, given.claims)),
    )


def join_briefs(first: Brief, second: Brief) -> Brief:
    """Joins two briefs without repeating an item. `first` goes in front, and wins where only one can."""
    first_claims = {claim.text for claim in first.claims}
    return Brief(
        goal=first.goal or second.goal,
        constraints=_distinct_items(first.constraints + second.constraints),
        next_actions=first.next_actions + tuple(each for each in second.next_actions if each not in first.next_actions),
        rejected=_distinct_items(first.rejected + second.rejected),
        traps=_distinct_items(first.traps + second.traps),
        claims=first.claims + tuple(claim for claim in second.claims if claim.text not in first_claims),
        reasoning=first.reasoning or second.reasoning,
        failure=first.failure or second.failure,
    )


def require_complete(brief: Brief) -> None:
    """Refuses a brief that lacks constraints or a next action."""
    if not brief.constraints:
        raise BadInputError('a handoff needs constraints; if there really are none, give "None"')
    if not brief.next_actions:
        raise BadInputError("a handoff needs nextActions; say at least what to do first")


def _clean_claim(given: _ClaimInput) -> Claim:
    text = untrusted_line(given.text)
    if not text:
        raise BadInputError("one of the handoff's claims has no text; say what its receipts show")
    supporting = tuple(map(_clean_receipt, given.supporting))
    opposing = tuple(map(_clean_receipt, given.opposing))
    return Claim(text=text, confidence=given.confidence, supporting=supporting, opposing=opposing)


def _clean_receipt(written: str) -> str:
    """Spaces stay, since they count inside a command's quotes. An empty objection stays too, as a garbled one."""
    return redact(written.strip()) or "(empty)"


def _distinct_items(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of two equal keys, which would lose constraints without a word."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise BadInputError(f"the handoff has the key {storable(key)} twice; join the two")
        fields[key] = value
    return fields
