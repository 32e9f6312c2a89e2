"""Finds secrets by the words near them, whatever the syntax between.

A value that looks generated is a secret if the nearest telling word is one such as `token`, and not one such as
`commit`. A value that a person may have chosen is one only just after a word for a password.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .secret_values import (
    HEX,
    LONGEST_VALUE_CHECKED,
    UUID,
    Span,
    is_ordinary,
    is_word,
    looks_chosen,
    looks_generated,
    looks_strong,
)
from .secret_words import RARER_STEMS, STEMS, Cue, cue_of, nearest_cue, words_of

_LINK_WORDS = "value val default is was now to be by with or as set b u r new string str byte bytes text equals return"
_LINKS = frozenset(_LINK_WORDS.split())
"""Words that only join a name to its value."""
_BEFORE_A_COMMIT = frozenset(["in", "at", "since", "see", "from", "of", "after", "before"])

_FARTHEST_WEAK, _FARTHEST_LOGIN, _FARTHEST_AFTER = 4, 3, 4
_CONTEXT_CHARS, _COMMIT_CHARS = 120, 40
_SHORTEST_NEAR_PASSWORD, _SHORTEST_GENERATED, _SHORTEST_IF_UNSURE = 8, 12, 16

# It begins with one class of characters, which `re` finds fast. What follows tells which of them it was.
_MIXED = r"[0-9A-Z!@#$%^&*](?:(?<=[0-9])(?:(?<=[A-Za-z].)|[A-Za-z])|(?<=[a-z][A-Z])[a-z]?[A-Z]|(?<=\w[!@#$%^&*])\w)"
_HAS_MIXED_WORD = re.compile(_MIXED)
_MAY_BE_VALUE = re.compile(rf"{_MIXED}|[A-Za-z][-_.][0-9]|[a-z]{{16}}|[A-Z]{{16}}|(?:-[a-z]{{3,20}}){{3}}")
_SPEAKS_PLAINLY = re.compile("assw|ASSW|ecret|ECRET|TOKEN|_KEY")
_BARE = r"\\[nrt]|(?P<bare>[A-Za-z0-9+/_.~!@#$%^&*?-]{6,}+(?:={1,2}(?![\w\"'`$({\[=]))?)"
_BARE_VALUE = re.compile(_BARE)
_VALUE = re.compile(rf"""(?P<quote>["'`])(?P<quoted>[^\s"'`\\]{{6,}}+)(?=\\?(?P=quote))|{_BARE}""")
_HAS_PARTS = re.compile(r"://|[A-Za-z]{3}[=:].|^[,:)\]}+]")
_URL_PART = re.compile(r"[^/.&?@#]+")
_FILE_ENDING = re.compile(r"\.[a-z]{2,4}(?![\w.(-])")
_REST_OF_VALUE = re.compile(r"""[^\s"'`=<>\\]{0,100}[^\s"'`=<>\\,;.:)\]}](?=\r?\n|\Z)""")
_PUNCTUATION = re.compile(r"""[\s"'`,+\\-]*""")
_ATTRIBUTE = r"[ \t]*+(?:(?:type|description|sensitive|required|```|~~~)[^\n]{0,200}+)?\r?\n"
_NEXT_LINE = re.compile(rf"\n(?:{_ATTRIBUTE}){{0,3}}([^\n]*)")
_LEADS_ON = re.compile(r"^\s*+(?:#|//|/?\*|--|<!--)|[(\[:=\\]\s*+$")
_OPENS_WITH_VALUE = re.compile(r"""\W*+(?:(?i:(?:\w{1,20}:?)?val|default|string|return)|(?<=["'`>])|\S++\s*+\Z)""")
_CHOSEN_GAP = re.compile(r"""(?:[ \t]|(?:value|default)["']?:[ \t]|\|[ \t]|>)[ \t]*\Z""", re.IGNORECASE)
_AFTER_USER = re.compile(r"""[\s`][a-z][\w.@]++(?::| / )\Z""")
_AFTER_ITS_USE = re.compile(r"(?:\bpw|word) (?:for|of|on|to) (?:[\w.@-]++ ){0,3}[\w.@-]++(?::| is| is now| to) `?\Z")
_OF_A_PASSWORD = re.compile("pass|pw|psk|identified|login|auth|cred")
_ANY_STEM = re.compile(b"|".join([*STEMS, RARER_STEMS.pattern]).decode())


class _Line(NamedTuple):
    """A line in which values are sought."""

    start: int
    end: int
    above: str = ""
    """The end of the line above, if that may name this one's value."""


def secrets_near_words(text: str, lines: list[Span]) -> Iterator[Span]:
    """The secrets on these lines, each of which holds one of `STEMS`, and on the lines that carry on from them."""
    starts = {start for start, _ in lines}
    for start, end in lines:
        if _HAS_MIXED_WORD.search(text, start, end) or _SPEAKS_PLAINLY.search(text, start, end):
            yield from _secrets_in(text, _Line(start, end))
        below = _NEXT_LINE.match(text, end)
        if not below or not (_HAS_MIXED_WORD.search(below[1]) or "value" in below[1]):
            continue
        above = text[max(start, end - _CONTEXT_CHARS) : end]
        if _LEADS_ON.search(above) or _OPENS_WITH_VALUE.match(below[1]):
            found = list(_secrets_in(text, _Line(*below.span(1), above)))
            yield from found
            if found and below.start(1) not in starts:
                yield from _listed_below(text, below.end())


def _secrets_in(text: str, line: _Line) -> Iterator[Span]:
    last_end = None
    for start, end in _candidates(text, line):
        is_listed = last_end is not None and _PUNCTUATION.fullmatch(text, last_end, start)
        if (is_listed and _is_long_and_generated(text[start:end])) or _is_secret(text, line, start, end):
            rest = _REST_OF_VALUE.match(text, end) if text[start - 1] == " " else None
            last_end = rest.end() if rest else end  # an unquoted value may hold brackets and commas
            yield start, last_end
        else:
            last_end = None


def _listed_below(text: str, position: int) -> Iterator[Span]:
    """Further lines that hold one generated value each: a list of keys, or one key that wraps."""
    while text.startswith("\n", position):
        gap = _PUNCTUATION.match(text, position, position + _CONTEXT_CHARS)
        value = _BARE_VALUE.match(text, gap.end()) if gap else None
        if not (value and value["bare"] and _is_long_and_generated(value[0])):
            return
        yield value.span()
        position = text.find("\n", value.end(), value.end() + 5)


def _candidates(text: str, line: _Line) -> Iterator[Span]:
    """Each string without spaces, and each bare word. A URL, a path or a dotted name is taken part by part."""
    for found in _VALUE.finditer(text, line.start, line.end):
        if not _MAY_BE_VALUE.search(found[0]):
            continue
        if found["bare"]:
            yield from _parts(text, *found.span())
        elif found["quoted"] and not is_ordinary(found["quoted"][:LONGEST_VALUE_CHECKED]):
            if _HAS_PARTS.search(found["quoted"]):
                yield from _bare_candidates(text, *found.span("quoted"))
            else:
                yield found.span("quoted")
        elif found["quoted"]:
            yield from (span for span in _bare_candidates(text, *found.span("quoted")) if _is_long(span))


def _bare_candidates(text: str, start: int, end: int) -> Iterator[Span]:
    for found in _BARE_VALUE.finditer(text, start, end):
        if found["bare"]:
            yield from _parts(text, *found.span())


def _parts(text: str, start: int, end: int) -> Iterator[Span]:
    value = text[start:end].rstrip(".?")
    if value.startswith("-") and text[start - 1 : start] == ":":  # a shell's default, as in ${NAME:-value}
        start, value = start + 1, value[1:]
    parts = list(_URL_PART.finditer(value))
    if len(parts) > 1 and any(part[0].islower() and is_word(part[0][:20]) for part in parts):
        spans = ((start + part.start(), start + part.end()) for part in parts)
        yield from (span for span in spans if _is_long(span) and not _FILE_ENDING.match(text, span[1]))
    elif not value.startswith("--"):
        yield start, start + len(value)


def _is_long(span: Span) -> bool:
    return span[1] - span[0] >= _SHORTEST_IF_UNSURE


def _is_long_and_generated(value: str) -> bool:
    return len(value) >= _SHORTEST_IF_UNSURE and looks_generated(value)


def _is_secret(text: str, line: _Line, start: int, end: int) -> bool:
    value = text[start : min(end, start + LONGEST_VALUE_CHECKED)]
    before = text[max(line.start, start - _CONTEXT_CHARS) : start]
    after = text[end : min(line.end, end + _CONTEXT_CHARS)]
    around = f"{line.above} {before} {after}".lower()
    if not (_ANY_STEM if len(value) >= _SHORTEST_GENERATED else _OF_A_PASSWORD).search(around):
        return False
    words = words_of(before)
    if line.above:
        if words[-1:] == ["value"] and len(words) == 2:  # such as `ParameterValue`
            words = ["value"]
        if len(before) == _CONTEXT_CHARS or not (_LINKS.issuperset(words) or _LEADS_ON.search(line.above)):
            return False
        words = words_of(line.above) + words
    cue, between = nearest_cue(words)
    if cue is Cue.HARMLESS or value.startswith(("sha256-", "sha384-", "sha512-")) or before.endswith(" h1:"):
        return False
    if len(value) == _COMMIT_CHARS and before.endswith(("@", "#", "/")) and HEX.fullmatch(value):
        return False  # a pinned version of a package that has such a word in its name
    is_quoted = before.endswith(("'", '"', "`"))
    if is_quoted and after[:1] == " ":  # the first word of a sentence
        is_quoted = False
    if cue is None:
        found = _is_named_after(value, after)
    elif after.startswith("(") and not is_quoted:
        found = False
    else:
        found = _is_generated_secret(value, cue, between, words)
        if not found and cue is Cue.PASSWORD and _LINKS.issuperset(between):
            stands_alone = bool(_CHOSEN_GAP.search(before)) and not after[:1].strip(" \t\r.<")
            is_assigned = before.rstrip().endswith(("=", "return")) or (before.rstrip().endswith(":") and not between)
            is_named = bool(between) or not line.above or line.above.rstrip().endswith((":", "=", "(", "|", ">"))
            found = is_named and (is_quoted or (stands_alone and not is_assigned)) and looks_chosen(value)
        if not found and cue in (Cue.PASSWORD, Cue.LOGIN) and len(between) <= _FARTHEST_LOGIN:
            is_value = is_quoted and not after[1:].lstrip().startswith((":", "=>"))
            is_value = is_value or bool(between and _AFTER_USER.search(before) and _ends_a_word(after))
            found = is_value and looks_strong(value)
        if not found and cue is Cue.PASSWORD and _AFTER_ITS_USE.search(before):
            found = _ends_a_word(after) and looks_strong(value)
    return found and not is_ordinary(value)


def _ends_a_word(after: str) -> bool:
    return not after[:1].strip(" \r.,)`")


def _is_generated_secret(value: str, cue: Cue, between: list[str], words: list[str]) -> bool:
    is_close = _LINKS.issuperset(between)
    if between and HEX.fullmatch(value) and between[-1] in _BEFORE_A_COMMIT:
        return False
    if cue is Cue.WEAK:
        is_bare_name = len(words) == len(between) + 1
        if len(between) > _FARTHEST_WEAK or (UUID.search(value) and (is_bare_name or not is_close)):
            return False
        shortest = _SHORTEST_GENERATED if is_close and not is_bare_name else _SHORTEST_IF_UNSURE
    elif is_close:
        shortest = _SHORTEST_NEAR_PASSWORD if cue is Cue.PASSWORD else _SHORTEST_GENERATED
    else:
        shortest = _SHORTEST_IF_UNSURE if HEX.fullmatch(value) else _SHORTEST_GENERATED
    return len(value) >= shortest and looks_generated(value)


def _is_named_after(value: str, after: str) -> bool:
    """As in `"…" == token`, or in a comment at the line's end. A commit's hash before its subject is not."""
    if len(value) < _SHORTEST_GENERATED or (
        HEX.fullmatch(value) and len(value) in (12, _COMMIT_CHARS) and after[:1] in " :"
    ):
        return False
    words = words_of(after)
    for count in range(1, min(len(words), _FARTHEST_AFTER + 1) + 1):
        if cue := cue_of(words[:count]):
            is_label = count < len(words) and cue_of([words[count]]) is Cue.HARMLESS
            is_next_field = bool(re.match(r"""["'`]?\s*[,;&]""", after)) and not re.search("#|//", after)
            is_telling = cue not in (Cue.HARMLESS, Cue.WEAK) and not is_label and not is_next_field
            return is_telling and looks_generated(value)
    return False
