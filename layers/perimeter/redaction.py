"""Replaces the secrets in a text and nothing around them, so lines, quotes and syntax stay as they were.

Every indexed byte passes through here. Each pattern that scans a whole text therefore begins with a literal,
which `re` finds ten times faster than an alternation, and no pattern reads the same stretch over and over.
"""

import functools
import re
import string
from collections.abc import Iterator
from typing import Literal

MARK = "REDACTED"
"""A bare word, because it must be valid in a string, a URL, a shell line and a YAML scalar alike."""

_Span = tuple[int, int]
_Place = Literal["string", "setting", "text", "code", "call"]

_TOKEN = re.compile(
    rb"""(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt]))(?:
        (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])                         # AWS
      | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,}
      | gl(?:pat|rt|dt|ptt|cbt)-[\w-]{20,}                                         # GitLab
      | xox[abeoprs]-\d[A-Za-z0-9-]{15,} | xapp-\d-[A-Za-z0-9-]{15,}               # Slack
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9]{24,}              # Stripe
      | sk-(?=[\w-]{0,60}[A-Z]|(?:[a-z0-9]{1,8}-){0,2}[a-z0-9]{20})[\w-]{20,}      # OpenAI, Anthropic
      | AIza[\w-]{35,} | GOCSPX-[\w-]{24,} | ya29\.[\w-]{30,}                      # Google
      | (?:npm|hf|gsk|r8|lin_api|do[opr]_v1|shp(?:at|ca|pa|ss))_[A-Za-z0-9]{30,}
      | (?:pypi-AgE|dckr_pat_|hvs\.|AGE-SECRET-KEY-1)[\w-]{24,}
      | SG\.[\w-]{20,24}\.[\w-]{40,}                                               # SendGrid
      | (?<!-)eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}                          # a signed JSON web token
    )""",
    re.VERBOSE,
)
_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-.").encode()
_TOKEN_MASK = bytes(ord("x" if byte in _TOKEN_BYTES else " ") for byte in range(256))
_SHORTEST_TOKEN = b"x" * 20

_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BETWEEN_KEY_LINES = rb"""(?:[\s"'`,#*>]|\\[nr\n]|[+.](?=[\s"'])|//\s|\b[bru]["']){0,200}+"""
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_LINE = re.compile(rb"(?:(?<=\\[nr])|(?<![\\A-Za-z0-9+/=]))(%s{32,})" % _BASE64)
_NEXT_KEY_LINE = re.compile(rb"%s(%s{16,})" % (_BETWEEN_KEY_LINES, _BASE64))
_LAST_KEY_LINE = re.compile(
    rb"%s(%s++)%s(?:=%s{4}%s)?-----END" % (_BETWEEN_KEY_LINES, _BASE64, _BETWEEN_KEY_LINES, _BASE64, _BETWEEN_KEY_LINES)
)

# These three read lower-cased text. Group 1 is the secret.
_IN_URL = re.compile(
    rb"""://(?:[^\s/:"'`<>\\]{0,100}+:([^\s/"'`<>\\]{1,300})@[\w\[$%{]
      | (?:hooks\.slack\.com/services/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+)/([\w-]{20,}))""",
    re.VERBOSE,
)
_AUTHORIZATION = re.compile(
    rb"""authorization[\\"'\]]{0,3}[ \t]{0,40}(?:=>|[:=,])[ \t]{0,40}[bf]?\\?["'`]?"""
    rb"(?:(?:basic|bearer|token|bot|apikey|negotiate) )?([\w.~+/-]{8,}+=*+)(?![(\[])"
)
_BEARER = re.compile(rb"bearer ([\w.~+/-]{16,}=*)")

# What follows a secret-like word: a suffix, the sign or verb that links it to a value, and the value.
_ASSIGNED = rb"""(?:_?(?:\d|base|prod|production|live|staging|dev|test|value))?
    (?P<link> (?:\\?["'`]\]?|\*\*)? [ \t]{0,40}
              (?: (?::[ ]?[&\w\[\]| ]{1,24}?|string)[ ]=[ ] | := | => | =(?!=) | :(?!:)(?:\*\*(?=[ ]))? ) [ \t]{0,40}
            | [ ](?:for[ ](?:[\w.-]{1,30}[ ]){1,4})?(?:is[ ]now|is|was):?[ ] | > | [ ](?=["'`])
            | ["'],[ ]?(?=["']) )
    (?: [bru]?(?P<quote>\"\"\"|\*\*|\\?["'`])
        (?P<quoted>(?:(?!(?P=quote))[^\s\\]|(?!(?P=quote))\\\S)*+) (?P<end>(?P=quote))?
      | (?P<bare>[^\s"'`\\,;()\[\]{}<>&]*+(?:&(?!\w{1,40}=)[^\s"'`\\,;()\[\]{}<>&]*+)*+) )"""
_CUES = (b"pass(?:word|wd|phrase)?", b"pwd", b"secret", b"token", b"key", b"credentials?", b"auth")
_SECRET_NAME = re.compile(
    r"(?:(?P<password>passw(?:or)?d|passphrase|(?:db|user|admin|root|mail|smtp|mysql|redis|ftp)_?(?:pass|pwd)|\bpwd"
    r"|(?<!:)secret(?:_?key)?)|(?<!next)(?<!page)(?<!next[-_])(?<!page[-_])token|credentials?|(?:\b|_)auth"
    r"|(?:api|access|private|auth|signing|encryption|master|licen[cs]e|account|app|client|subscription)[-_ ]?key)"
    r"[a-z0-9_]{0,11}\Z",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(r"(?:\b[A-Z][A-Z0-9_]*|--[\w-]+|[?&;]\w+)\Z")
_ENV_NAME = re.compile(r"(?:^|export )[A-Z][A-Z0-9_]*\Z", re.MULTILINE)
_REST_OF_LINE = re.compile(r"""(?![\w.]{0,99}[(\[{]\S{0,200}[)\]}](?!\S))[^\s"'`\\]{16,200}+(?<![,;])(?=[\r\n]|\Z)""")
_NAME_LOOK_BEHIND = 48

_PLACEHOLDER = re.compile(
    rf"{MARK}|example|change[-_]?(?:me|this|it)|placeholder|dummy|your|xxxx|\*\*\*|\.\.\.|…"
    r"|^[$%][a-z_(]+\d?\)?[%s]?$|\$\(|[$#]?\{[\w.:\[\]()-]*\}|\{\{|\$\{|%\(\w+\)s|^[<\[].*[>\]]$|^%s|[=']%s|\(\?[P:]"
    r"|^(?:sha|aes|utf|rsa|base|pbkdf|argon)-?\d{1,4}(?:-[a-z]+)?$",
    re.IGNORECASE,
)
_STAND_IN = re.compile(r"(?:my|the)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token)|\W+|\$\w+|.", re.IGNORECASE)
_MENTION = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F_]{1,16}|[\d_.:-]+(?:[eE][-+]?\d+)?)[a-zA-Z]{0,2}")
_LOCATION = re.compile(r"[a-z+]+://|arn:|[~.]{0,2}/[a-z_.-]+\d*(?:/|$)|[\w/.-]+\.[a-z]{2,4}$")
_EXPRESSION = re.compile(r"[$@*&!:-]*[A-Za-z_]\w*(?:(?:[.+*/|-]|::|\?\.)[$@]?\w+)*[!?:]?|[+.,;)\]].*")
_WORD = r"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|To|Of|On|Or|I[dfns]|By|A[st]|[vV](?=\d)|[-_.:/$@])*+"
_WORDS = re.compile(rf"[A-Z]??{_WORD}(?:\d{{1,3}}+{_WORD})?(?:(?<=\D)\d{{1,2}})?")
_PHRASE = re.compile(r"[a-z]{3,}(?:-[a-z]{3,}){3,}")
_KIND_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9]|[A-Z][a-z])|[0-9](?=[A-Za-z])")
_JOINED_WORD = re.compile(r"[a-z]{4}[._]|[._][a-z]{4}")
_NOT_A_WORD = re.compile(r"[0-9!@#$%^&*+]")
_LONGEST_VALUE_CHECKED = 200


def redact(text: str) -> str:
    """`text` with `MARK` in place of each token, private key and literal password. Safe to apply twice."""
    raw = text.encode("ascii", "replace")  # one byte for each character, so offsets carry over
    lower = raw.lower()
    spans = [*_tokens(raw), *_private_keys(raw), *_credentials(text, lower), *_named_values(text, lower)]
    pieces, covered_to = [], 0
    for start, end in sorted(spans):
        if start >= covered_to:
            pieces += [text[covered_to:start], MARK]
        covered_to = max(covered_to, end)
    return "".join([*pieces, text[covered_to:]])


def _tokens(raw: bytes) -> Iterator[_Span]:
    """Well-known formats. One search for long unbroken words stands in for a search for each prefix."""
    mask = raw.translate(_TOKEN_MASK) + b" "
    end = 0
    while (start := mask.find(_SHORTEST_TOKEN, end)) >= 0:
        end = mask.find(b" ", start)
        for token in _TOKEN.finditer(raw, start, end):
            if not token[0].lower().endswith((b"example", b"xxxxxxxx")):
                yield token.span()


def _private_keys(raw: bytes) -> Iterator[_Span]:
    """Each line of a key on its own, which keeps the quotes and escapes between them."""
    for header in _KEY_HEADER.finditer(raw):
        covered_to = header.end()
        footer = raw.find(b"-----", covered_to)
        if footer >= 0 and raw.startswith(b"-----END", footer):
            for line in _KEY_LINE.finditer(raw, covered_to, footer):
                is_key_data = not line[1].isalpha() or line.start() - covered_to < 8
                if is_key_data:  # else a long name, in code that handles keys
                    yield line.span(1)
                    covered_to = line.end()
        while line := _NEXT_KEY_LINE.match(raw, covered_to):  # a key that was cut off has no footer
            yield line.span(1)
            covered_to = line.end()
        if covered_to > header.end() and (line := _LAST_KEY_LINE.match(raw, covered_to)):
            yield line.span(1)


def _credentials(text: str, lower: bytes) -> Iterator[_Span]:
    """Secrets known by their place in a URL or an HTTP header."""
    for url in _IN_URL.finditer(lower):
        start, end = url.span(1 if url[1] else 2)
        if not _PLACEHOLDER.search(text[start:end]) and not _STAND_IN.fullmatch(text[start:end]):
            yield start, end
    for header in (*_AUTHORIZATION.finditer(lower), *_BEARER.finditer(lower)):
        value = text[header.start(1) : header.end(1)][:_LONGEST_VALUE_CHECKED]
        if not (_PLACEHOLDER.search(value) or _NUMBER.fullmatch(value) or _WORDS.fullmatch(value)):
            yield header.span(1)


def _named_values(text: str, lower: bytes) -> Iterator[_Span]:
    """Literals given to a name such as `password` or `api_key`."""
    for pattern in _assignment_patterns():
        for found in pattern.finditer(lower):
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
            if name and _is_secret(text[start:end][:_LONGEST_VALUE_CHECKED], bool(name["password"]), place):
                yield start, end


@functools.cache
def _assignment_patterns() -> list[re.Pattern[bytes]]:
    """Compiled on first use, which keeps the import cheap."""
    return [re.compile(cue + _ASSIGNED, re.VERBOSE) for cue in _CUES]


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
    if place == "call" or _PLACEHOLDER.search(value) or _LOCATION.match(value):
        return False
    if _NUMBER.fullmatch(value):
        return is_password and place == "string" and value.isdigit()
    if not value.isascii() and not any(map(str.isdigit, value)):
        return False
    if len(value) >= 10 and len(_KIND_CHANGE.findall(value)) >= 3 and not _WORDS.fullmatch(value):
        return not (place == "code" and _EXPRESSION.fullmatch(value) and _JOINED_WORD.search(value))
    if is_password:
        return _is_like_a_password(value, place)
    return place != "code" and len(value) >= 12 and bool(re.search(r"\d{4}", value))


def _is_like_a_password(value: str, place: _Place) -> bool:
    """Tells a person's password from a label, the name of a field, or a variable."""
    if _MENTION.search(value) and _WORDS.fullmatch(value) and not value[-2:].isdigit():
        return False
    if place == "setting":
        return not value.startswith("$")
    if _EXPRESSION.fullmatch(value) and (place == "code" or not value[0].isalpha()):
        return place == "string" and value[0] in "$@*&!" and any(map(str.isdigit, value))
    if place == "text" and _WORDS.fullmatch(value) and ("." in value or "_" in value):
        return False
    return bool(_PHRASE.fullmatch(value) or (_NOT_A_WORD.search(value.rstrip("!*")) and re.search("[A-Za-z]", value)))
