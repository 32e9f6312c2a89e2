"""Reads what an author wrote for a handoff."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError
from ..perimeter.redaction import redact
from ..perimeter.safe_lines import cleaned, quoted
from ..text.decoding import storable
from .records import Brief, Claim

MAX_ITEMS, MAX_ITEM_CHARS, MAX_RECEIPTS = 500, 20_000, 20
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_JSON_LIST = re.compile(r'\s*\[\s*[{"\]]')
_KEYS = "goal, constraints, nextActions, rejected, traps and claims; a claim has text, confidence, for and against"


def _listed(value: Any) -> Any:
    """Models send one item for a list of one, and at times a list as its JSON text."""
    if isinstance(value, str) and _JSON_LIST.match(value):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return [] if value is None else [value] if isinstance(value, str | dict) else value


def _text(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else "" if value is None else value


_Item = Annotated[str, Field(max_length=MAX_ITEM_CHARS), BeforeValidator(_text)]
_Items = Annotated[tuple[_Item, ...], Field(max_length=MAX_ITEMS), BeforeValidator(_listed)]
_Receipts = Annotated[tuple[_Item, ...], Field(max_length=MAX_RECEIPTS), BeforeValidator(_listed)]


class _StatedClaim(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    text: _Item
    confidence: float | None = Field(None, ge=0, le=1)
    supporting: _Receipts = Field((), alias="for")
    opposing: _Receipts = Field((), alias="against")


_Claim = Annotated[_StatedClaim, BeforeValidator(lambda value: {"text": value} if isinstance(value, str) else value)]


class _Stated(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    goal: _Item = ""
    constraints: _Items = ()
    next_actions: _Items = Field((), validation_alias=AliasChoices("nextActions", "next_actions", "next"))
    rejected: _Items = ()
    traps: _Items = ()
    claims: Annotated[tuple[_Claim, ...], Field(max_length=MAX_ITEMS), BeforeValidator(_listed)] = ()


def brief_from_json(text: str) -> Brief:
    text = text.strip()
    if not text:
        raise BadInputError(f"the handoff is empty; give a JSON object with {_KEYS}")
    try:
        fields = json.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text, object_pairs_hook=_distinct)
    except (ValueError, RecursionError) as error:
        if "{" not in text and "[" not in text[:1]:
            raise BadInputError(f"the handoff is neither JSON nor has it a `## Constraints`; give {_KEYS}") from error
        raise BadInputError(f"the handoff is not valid JSON ({error}); mend it, and write it again") from error
    return brief_from(fields)


def brief_from(fields: Any) -> Brief:
    if not isinstance(fields, dict):
        raise BadInputError(f"a handoff is one JSON object with {_KEYS}")
    try:
        stated = _Stated.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise BadInputError(f"the handoff has the unknown key {where}; it takes {_KEYS}") from error
        problem = re.sub(r"^(?:Input|String|Tuple|Value) ", "", first["msg"]).replace("valid tuple", "list")
        raise BadInputError(f"the handoff's {where}: {problem}; mend it, and write it again") from error
    return Brief(
        goal=quoted(stated.goal),
        constraints=_distinct_items(map(cleaned, stated.constraints)),
        next_actions=tuple(filter(None, map(cleaned, stated.next_actions))),
        rejected=_distinct_items(map(quoted, stated.rejected)),
        traps=_distinct_items(map(quoted, stated.traps)),
        claims=tuple(map(_claim, stated.claims)),
    )


def joined(first: Brief, second: Brief) -> Brief:
    """Both, with `first` in front."""
    said = {claim.text for claim in first.claims}
    return Brief(
        goal=first.goal or second.goal,
        constraints=_distinct_items(first.constraints + second.constraints),
        next_actions=first.next_actions + tuple(each for each in second.next_actions if each not in first.next_actions),
        rejected=_distinct_items(first.rejected + second.rejected),
        traps=_distinct_items(first.traps + second.traps),
        claims=first.claims + tuple(claim for claim in second.claims if claim.text not in said),
        reasoning=first.reasoning or second.reasoning,
        failure=first.failure or second.failure,
    )


def require_complete(brief: Brief) -> None:
    if not brief.constraints:
        raise BadInputError('a handoff needs constraints; if there really are none, give "None"')
    if not brief.next_actions:
        raise BadInputError("a handoff needs nextActions; say at least what to do first")


def _claim(stated: _StatedClaim) -> Claim:
    if not (text := quoted(stated.text)):
        raise BadInputError("one of the handoff's claims has no text; say what its receipts show")
    supporting, opposing = (tuple(map(_receipt, side)) for side in (stated.supporting, stated.opposing))
    return Claim(text=text, confidence=stated.confidence, supporting=supporting, opposing=opposing)


def _receipt(written: str) -> str:
    """Spaces stay, since they count inside a command's quotes. An empty objection stays too, as a garbled one."""
    return redact(written.strip()) or "(empty)"


def _distinct_items(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of two equal keys, which would lose constraints without a word."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise BadInputError(f"the handoff has the key {storable(key)} twice; join the two")
        fields[key] = value
    return fields
