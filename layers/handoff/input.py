"""Reads what an author wrote for a handoff, and a reviewer's claims, which have the same form."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..redaction.redact import redact
from ..text.decoding import storable
from .records import Brief, Claim

MAX_ITEMS, MAX_ITEM_CHARS, MAX_RECEIPTS = 500, 20_000, 20
MAX_REVIEW_CLAIMS = 50
_FENCED = re.compile(r"```\w*\r?\n(.*)\n```", re.DOTALL)
_JSON_LIST = re.compile(r'\s*\[\s*[{"\]]')
_CLAIM_KEYS = "a claim has text, confidence, for and against"
_KEYS = {
    "handoff": f"goal, constraints, nextActions, rejected, traps and claims; {_CLAIM_KEYS}",
    "review": f"claims, which is [] if no flaw was found; {_CLAIM_KEYS}",
}
_NO_FLAW = re.compile(r"\W*no flaws? (?:was |were )?found\W*", re.IGNORECASE)

_Model = TypeVar("_Model", bound=BaseModel)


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


class _ReviewInput(BaseModel):
    """A review as its reviewer may write it."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    claims: Annotated[tuple[_Claim, ...], Field(max_length=MAX_REVIEW_CLAIMS), BeforeValidator(_as_list)]


def brief_from_json(text: str) -> Brief:
    """Reads a brief from JSON text, which may stand in a code fence."""
    if text.strip() and "{" not in text and not text.lstrip().startswith(("[", "```")):
        raise BadInputError(f"the handoff is neither JSON nor has it a `## Constraints`; give {_KEYS['handoff']}")
    return brief_from(_parse_json(text, "handoff"))


def review_claims_from_json(text: str) -> tuple[Claim, ...]:
    """Reads a review's claims. "No flaw found", as the whole text or as a claim, is no claim of a flaw."""
    if _NO_FLAW.fullmatch(text):
        return ()
    given = _validate(_ReviewInput, _parse_json(text, "review"), "review")
    return tuple(_clean_claim(claim, "review") for claim in given.claims if not _NO_FLAW.fullmatch(claim.text))


def brief_from(fields: Any) -> Brief:
    """Validates parsed fields and makes a brief of them, without secrets or empty items."""
    given = _validate(_BriefInput, fields, "handoff")
    return Brief(
        goal=untrusted_line(given.goal),
        constraints=_distinct_items(map(redacted_line, given.constraints)),
        next_actions=tuple(filter(None, map(redacted_line, given.next_actions))),
        rejected=_distinct_items(map(untrusted_line, given.rejected)),
        traps=_distinct_items(map(untrusted_line, given.traps)),
        claims=tuple(_clean_claim(claim, "handoff") for claim in given.claims),
    )


def join_briefs(first: Brief, second: Brief) -> Brief:
    """Joins two briefs without repeating an item. `first` goes in front, and wins where only one can."""
    first_claims = {claim.text for claim in first.claims}
    first_targets = {place.rpartition(" (")[0] for place in first.places}
    return Brief(
        goal=first.goal or second.goal,
        constraints=_distinct_items(first.constraints + second.constraints),
        next_actions=first.next_actions + tuple(each for each in second.next_actions if each not in first.next_actions),
        rejected=_distinct_items(first.rejected + second.rejected),
        traps=_distinct_items(first.traps + second.traps),
        claims=first.claims + tuple(claim for claim in second.claims if claim.text not in first_claims),
        reasoning=first.reasoning or second.reasoning,
        failure=first.failure or second.failure,
        places=first.places + tuple(each for each in second.places if each.rpartition(" (")[0] not in first_targets),
        kept=_distinct_items(first.kept + second.kept),
        check=first.check or second.check,
        diagnosis=first.diagnosis or second.diagnosis,
        finished=first.finished or (second.finished and not first.next_actions),
    )


def require_complete(brief: Brief) -> None:
    """Refuses a brief that lacks constraints or a next action."""
    if not brief.constraints:
        raise BadInputError('a handoff needs constraints; if there really are none, give "None"')
    if not brief.next_actions:
        raise BadInputError("a handoff needs nextActions; say at least what to do first")


def _parse_json(text: str, what: str) -> Any:
    text = text.strip()
    if not text:
        raise BadInputError(f"the {what} is empty; give a JSON object with {_KEYS[what]}")
    fenced = _FENCED.fullmatch(text)
    try:
        return json.loads(fenced[1] if fenced else text, object_pairs_hook=partial(_refuse_repeated_keys, what))
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"the {what} is not valid JSON ({error}); mend it, and write it again") from error


def _validate(model: type[_Model], fields: Any, what: str) -> _Model:
    if not isinstance(fields, dict):
        raise BadInputError(f"a {what} is one JSON object with {_KEYS[what]}")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise BadInputError(f"the {what} has the unknown key {where}; it takes {_KEYS[what]}") from error
        problem = re.sub(r"^(?:Input|String|Tuple|Value) ", "", first["msg"]).replace("valid tuple", "list")
        raise BadInputError(f"the {what}'s {where}: {problem}; mend it, and write it again") from error


def _clean_claim(given: _ClaimInput, what: str) -> Claim:
    text = untrusted_line(given.text)
    if not text:
        raise BadInputError(f"one of the {what}'s claims has no text; say what its receipts show")
    supporting = tuple(map(clean_receipt, given.supporting))
    opposing = tuple(map(clean_receipt, given.opposing))
    return Claim(text=text, confidence=given.confidence, supporting=supporting, opposing=opposing)


def clean_receipt(written: str) -> str:
    """A receipt without secrets. Spaces stay, since they count in quotes; an empty one stays, as a garbled one."""
    return redact(written.strip()) or "(empty)"


def _distinct_items(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))


def _refuse_repeated_keys(what: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of two equal keys, which would lose constraints without a word."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise BadInputError(f"the {what} has the key {storable(key)} twice; join the two")
        fields[key] = value
    return fields
