"""Reads what an author wrote: a handoff as JSON or as its own text, or a review's claims, which have the same form."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError, first_problem
from ..perimeter.safe_lines import redacted_line, strip_terminal_codes, untrusted_line
from ..redaction.redact import redact
from ..text.decoding import storable
from . import render
from .records import Brief, Claim
from .render import unescape

MAX_ITEM_CHARS, MAX_RECEIPTS = 20_000, 20
_MAX_ITEMS, _MAX_REVIEW_CLAIMS = 500, 50
_FENCED = re.compile(r"```\w*\r?\n(.*)\n```", re.DOTALL)
_JSON_LIST = re.compile(r'\s*\[\s*[{"\]]')
_CLAIM_KEYS = "a claim has text, confidence, for and against"
_KEYS = {
    "handoff": f"goal, constraints, nextActions, rejected, traps and claims; {_CLAIM_KEYS}",
    "review": f"claims, which is [] if no flaw was found; {_CLAIM_KEYS}",
}
_NO_FLAW = re.compile(r"\W*no flaws? (?:was |were )?found\W*", re.IGNORECASE)

_HEADING = re.compile(r"##+ *|# +")
_GOAL = re.compile(r"\**goal\**:\**", re.IGNORECASE)
_REMARK = re.compile(r"Recheck|Checked now|Record \d")
_BEGINNING = re.compile(r"\A# *handoff|^#+ *constraints", re.IGNORECASE | re.MULTILINE)
_MARKER = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_VERDICT = re.compile(r"^\[(?:verified|cited|unverified|contested|refuted)\]\s*", re.IGNORECASE)
_RECEIPT = re.compile(r" \| (for|against)(?: \(\w+\))?: ")
_SECTIONS = {
    render.CONSTRAINTS: "constraints",
    render.NEXT: "nextActions",
    render.REJECTED: "rejected",
    render.TRAPS: "traps",
    render.CLAIMS: "claims",
    render.REASONING: "reasoning",
    render.FOUND: "diagnosis",
    render.WHERE: "places",
    "## Goal": "goal",
    **dict.fromkeys((render.TREE, render.COMMITS, render.CHECK, render.FAILURE, render.REMEMBERED), "generated"),
}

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
_Items = Annotated[tuple[_Item, ...], Field(max_length=_MAX_ITEMS), BeforeValidator(_as_list)]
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
    claims: Annotated[tuple[_Claim, ...], Field(max_length=_MAX_ITEMS), BeforeValidator(_as_list)] = ()


class _ReviewInput(BaseModel):
    """A review as its reviewer may write it."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    claims: Annotated[tuple[_Claim, ...], Field(max_length=_MAX_REVIEW_CLAIMS), BeforeValidator(_as_list)]


def brief_from(fields: Any) -> Brief:
    """Validates parsed fields and makes a brief of them, without secrets or empty items."""
    given = _validate(_BriefInput, fields, "handoff")
    return Brief(
        goal=untrusted_line(given.goal),
        constraints=distinct_items(map(redacted_line, given.constraints)),
        next_actions=tuple(filter(None, map(redacted_line, given.next_actions))),
        rejected=distinct_items(map(untrusted_line, given.rejected)),
        traps=distinct_items(map(untrusted_line, given.traps)),
        claims=tuple(_clean_claim(claim, "handoff") for claim in given.claims),
    )


def brief_from_json(text: str) -> Brief:
    """Reads a brief from JSON text, which may stand in a code fence."""
    if text.strip() and "{" not in text and not text.lstrip().startswith(("[", "```")):
        raise BadInputError(f"the handoff is neither JSON nor has it a `## Constraints`; give {_KEYS['handoff']}")
    return brief_from(_parse_json(text, "handoff"))


def is_handoff_file(text: str) -> bool:
    """Whether the text looks like a handoff file, by its title or its constraints."""
    return bool(_BEGINNING.search("\n".join(_clean_lines(text))))


def read_brief(text: str) -> tuple[Brief, list[str]]:
    """Reads the author's items and receipts from a handoff's text, and lists the lines that are in no section.

    Verdicts, and what was said of another tree, are left behind.
    """
    lines = _clean_lines(text)
    if len(lines) == 1:
        raise BadInputError("the handoff is all one line; save it with LF or CRLF line ends")
    sections = _items_by_section(lines)
    fields: dict[str, Any] = {"goal": unescape(" ".join(sections["goal"]))}
    for name in ("constraints", "nextActions", "rejected", "traps"):
        fields[name] = list(map(unescape, sections[name]))
    fields["claims"] = list(map(_claim_fields, sections["claims"]))
    drafted = {name: untrusted_line(unescape(" ".join(sections[name]))) for name in ("reasoning", "diagnosis")}
    places = tuple(untrusted_line(unescape(place)) for place in sections["places"])
    return brief_from(fields).model_copy(update={**drafted, "places": places}), sections["stray"]


def review_claims_from_json(text: str) -> tuple[Claim, ...]:
    """Reads a review's claims. "No flaw found", as the whole text or as a claim, is no claim of a flaw."""
    if _NO_FLAW.fullmatch(text):
        return ()
    given = _validate(_ReviewInput, _parse_json(text, "review"), "review")
    return tuple(_clean_claim(claim, "review") for claim in given.claims if not _NO_FLAW.fullmatch(claim.text))


def clean_receipt(written: str) -> str:
    """A receipt without secrets. Spaces stay, since they count in quotes; an empty one stays, as a garbled one."""
    return redact(written.strip()) or "(empty)"


def distinct_items(items: Iterable[str]) -> tuple[str, ...]:
    """The items in their order, without repeats and empty ones."""
    return tuple(dict.fromkeys(filter(None, items)))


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
        way, problem = first_problem(error, "mend it, and write it again")
        where = ".".join(map(str, way))
        if error.errors()[0]["type"] == "extra_forbidden":
            raise BadInputError(f"the {what} has the unknown key {where}; it takes {_KEYS[what]}") from error
        raise BadInputError(f"the {what}'s {where}: {problem}") from error


def _clean_claim(given: _ClaimInput, what: str) -> Claim:
    text = untrusted_line(given.text)
    if not text:
        raise BadInputError(f"one of the {what}'s claims has no text; say what its receipts show")
    supporting = tuple(map(clean_receipt, given.supporting))
    opposing = tuple(map(clean_receipt, given.opposing))
    return Claim(text=text, confidence=given.confidence, supporting=supporting, opposing=opposing)


def _refuse_repeated_keys(what: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of two equal keys, which would lose constraints without a word."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise BadInputError(f"the {what} has the key {storable(key)} twice; join the two")
        fields[key] = value
    return fields


def _items_by_section(lines: list[str]) -> dict[str, list[str]]:
    """A line without a list marker continues the item above it. What is under no known heading is "stray"."""
    sections: dict[str, list[str]] = {name: [] for name in (*_SECTIONS.values(), "stray")}
    section = "stray"
    for line in filter(None, lines):
        if heading := _HEADING.match(line):
            title = f"## {line[heading.end() :].lower()}"
            section = next((name for known, name in _SECTIONS.items() if title.startswith(known.lower())), "stray")
        elif section == "stray" and (goal := _GOAL.match(line)):
            section = "goal"
            sections[section] = [line[goal.end() :]]
        elif render.FOOTER.match(line) or (section == "stray" and _REMARK.match(line)):
            continue
        elif marker := _MARKER.match(line):
            sections[section].append(line[marker.end() :])
        elif section == "stray" or not sections[section]:
            sections[section].append(line)
        else:
            sections[section][-1] += f" {line}"
    return sections


def _clean_lines(text: str) -> list[str]:
    """Without the colours and the unbreakable spaces that copying brings along."""
    return [line.strip() for line in strip_terminal_codes(text).replace("\xa0", " ").strip().split("\n")]


def _claim_fields(line: str) -> dict[str, Any]:
    text, *rest = _RECEIPT.split(_VERDICT.sub("", line))
    claim: dict[str, Any] = {"text": unescape(text), "for": [], "against": []}
    for side, receipt in zip(rest[::2], rest[1::2], strict=True):
        claim[side].append(unescape(receipt))
    return claim
