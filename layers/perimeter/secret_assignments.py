"""Finds the literals that are given to a name such as `password`, where the syntax says that they are its value."""

import functools
import re
from collections.abc import Iterator
from typing import Literal

from .secret_values import (
    LONGEST_VALUE_CHECKED,
    MENTION,
    NUMBER,
    PHRASE,
    WORDS,
    Span,
    is_ordinary,
    looks_generated,
    names_a_variable,
)

_Place = Literal["string", "setting", "text", "code", "call"]

# What follows a secret-like word: a suffix, the sign or verb that links it to a value, and the value.
_ASSIGNED = rb"""(?:_?(?:\d|base|prod|production|live|staging|dev|test|value))?
    (?P<link> (?:\\?["'`]\]?|\*\*)? [ \t]{0,40}
              (?: (?::(?![ ]?redacted)[ ]?[&\w\[\]| ]{1,24}?|string)[ ]=[ ]
                | := | => | =(?!=) | :(?!:)(?:-|\*\*(?=[ ]))? ) [ \t]{0,40}
            | [ ](?:for[ ](?:[\w.-]{1,30}[ ]){1,4})?(?:is[ ]now|is|was):?[ ] | > | [ ](?=["'`])
            | ["'],[ ]?(?=["']) )
    (?: [bru]?(?P<quote>\"\"\"|\*\*|\\?["'`])
        (?P<quoted>(?:(?!(?P=quote))[^\s\\]|(?!(?P=quote))\\\S)*+) (?P<end>(?P=quote))?
      | (?P<bare>[^\s"'`\\,;()\[\]{}<>&]*+(?:&(?!\w{1,40}=)[^\s"'`\\,;()\[\]{}<>&]*+)*+) )"""
_CUES = (b"pass(?:wor[dt]|wd|phrase)?", b"pwd?", b"secret", b"token", b"key", b"credentials?", b"auth")
_SECRET_NAME = re.compile(
    r"(?:(?P<password>passw(?:or)?d|passwort|passphrase|\b(?<!\$(?=(?-i:PWD)))pwd|(?<![\w -])pass\b|(?-i:_PASS)\b"
    r"|(?:db|user|admin|root|mail|smtp|mysql|redis|ftp|ssh|sudo|become|bind|proxy|wifi|auth)_?(?:pass|pwd?)"
    r"|(?<!:)secret(?:_?key)?)|(?<!next)(?<!page)(?<!next[-_])(?<!page[-_])token|credentials?|(?:\b|_)auth"
    r"|(?:api|access|private|auth|signing|encryption|master|licen[cs]e|account|app|client|subscription)[-_ ]?key)"
    r"[a-z0-9_]{0,11}\Z",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(r"(?:\b[A-Z][A-Z0-9_]*|--[\w-]+|[?&;]\w+)\Z")
_ENV_NAME = re.compile(r"(?:^|export )[A-Z][A-Z0-9_]*\Z", re.MULTILINE)
_REST_OF_LINE = re.compile(r"""(?![\w.]{0,99}[(\[{]\S{0,200}[)\]}](?!\S))[^\s"'`\\]{16,200}+(?<![,;])(?=[\r\n]|\Z)""")
_NAME_LOOK_BEHIND = 48

_EXPRESSION = re.compile(r"[$@*&!:-]*[A-Za-z_]\w*(?:(?:[.+*/|-]|::|\?\.)[$@]?\w+)*[!?:]?|[+.,;)\]].*")
_KIND_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9]|[A-Z][a-z])|[0-9](?=[A-Za-z])")
_JOINED_WORD = re.compile(r"[a-z]{4}[._]|[._][a-z]{4}")
_NOT_A_WORD = re.compile(r"[0-9!@#$%^&*+]")
_RESOURCE_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-./][a-z0-9]+)+")
_RESOURCE_WORD = re.compile(r"\b(?:tls|ssl|certs?|creds|credentials|regcred|registry|pull)\b")
_NAMES_A_RESOURCE = re.compile(r"(?:(?<![\w-])|existing\w*|tls_?|pull_?|cert_?)(?:secret|credentials|auth)\W*\Z", re.I)


def assigned_secrets(text: str, lower: bytes, lines: list[Span]) -> Iterator[Span]:
    """The secrets that these lines assign. `lower` is the text in lower case, one byte for each character."""
    for line in lines:
        for found in _assignments(lower, *line):
            start, end = found.span("quoted" if found["end"] else "bare")
            rest = _REST_OF_LINE.match(text, found.end("link")) if found["link"] == b"=" else None
            if end - start < 6 and not rest:
                continue
            before = text[max(found.start() - _NAME_LOOK_BEHIND, 0) : found.start("link")]
            place = _place_of_value(found, before)
            if rest and _ENV_NAME.search(before):  # an env file does not quote brackets and commas
                end, place = rest.end(), "setting"
            elif not found["end"]:
                end = start + len(text[start:end].rstrip(".:"))
            name = _SECRET_NAME.search(before, max(len(before) - 30, 0))
            value = text[start:end][:LONGEST_VALUE_CHECKED]
            if name and _is_secret(value, bool(name["password"]), place) and not _is_resource(value, before, place):
                yield start, end


def _assignments(lower: bytes, start: int, end: int) -> Iterator[re.Match[bytes]]:
    """Each name with its value. A value is searched too, since it may be a URL or a line of settings."""
    for found in _assignment_pattern().finditer(lower, start, end):
        yield found
        yield from _assignment_pattern().finditer(lower, found.end("link"), found.end())


@functools.cache
def _assignment_pattern() -> re.Pattern[bytes]:
    """Compiled on first use, which keeps the import cheap."""
    return re.compile(b"(?:%s)%s" % (b"|".join(_CUES), _ASSIGNED), re.VERBOSE)


def _is_resource(value: str, before: str, place: _Place) -> bool:
    """Whether the value only names a secret that is kept elsewhere, as Kubernetes' `secret: web-tls` does."""
    if place == "setting" or not _RESOURCE_NAME.fullmatch(value) or looks_generated(value):
        return False
    if "pass" in before[-12:].lower():
        return False
    return bool(_RESOURCE_WORD.search(value) or (place == "text" and _NAMES_A_RESOURCE.search(before)))


def _place_of_value(found: re.Match[bytes], before: str) -> _Place:
    """Where a value stands: in a `string`, an env-style `setting`, other `text`, what may be `code`, or a `call`."""
    link, after = found["link"], found.string[found.end() : found.end() + 2]
    if found["end"]:
        return "code" if b"," in link else "string"  # after a comma may come a default, or just the next of a list
    if link == b">":
        return "text" if after == b"</" else "call"
    if after[:1] in (b"(", b"[", b"{", b"<", b">"):
        return "call"
    if link == b"=" and after[:1] not in (b",", b")") and _SETTING_NAME.search(before):
        return "setting"
    if link[:2] in (b" i", b" w", b" f"):
        return "text"
    # `password = hunter2` may be an INI file or an assignment. Few variables end in two digits.
    is_data = b"=" not in link or found[0].rstrip(b"!")[-2:].isdigit()
    return "text" if is_data and not after[:1].strip() else "code"


def _is_secret(value: str, is_password: bool, place: _Place) -> bool:
    """People choose passwords, so one digit or symbol is enough. Other secrets are generated, and must look it."""
    if place == "call" or is_ordinary(value) or _is_variable(value, place):
        return False
    if NUMBER.fullmatch(value):
        return is_password and place == "string" and value.isdigit()
    if not value.isascii() and not any(map(str.isdigit, value)):
        return False
    if len(value) >= 10 and len(_KIND_CHANGE.findall(value)) >= 3 and not WORDS.fullmatch(value):
        return not (place == "code" and _EXPRESSION.fullmatch(value) and _JOINED_WORD.search(value))
    if is_password:
        return _is_like_a_password(value, place)
    return place != "code" and len(value) >= 12 and bool(re.search(r"\d{4}", value))


def _is_variable(value: str, place: _Place) -> bool:
    return (place == "code" or (place == "text" and "." in value)) and names_a_variable(value)


def _is_like_a_password(value: str, place: _Place) -> bool:
    """Tells a person's password from a label, the name of a field, or a variable."""
    if MENTION.search(value) and WORDS.fullmatch(value) and not value[-2:].isdigit():
        return False
    if place == "setting":
        return not value.startswith("$")
    if _EXPRESSION.fullmatch(value) and (place == "code" or not value[0].isalpha()):
        return place == "string" and value[0] in "$@*&!" and any(map(str.isdigit, value))
    if place == "text" and WORDS.fullmatch(value) and ("." in value or "_" in value):
        return False
    return bool(PHRASE.fullmatch(value) or (_NOT_A_WORD.search(value.rstrip("!*")) and re.search("[A-Za-z]", value)))
