"""Replaces the secrets in a text and nothing around them, so lines, quotes and syntax stay as they were.

Every indexed byte passes through here. Each search of a whole text therefore begins with a literal, which is found ten
times faster than an alternation. The costlier rules see only the lines that those searches pick, and look a bounded
way around each value, so the time stays linear.
"""

import re
import shlex
import string
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from .secret_assignments import assigned_secrets
from .secret_options import secrets_in_options
from .secret_values import (
    LONGEST_VALUE_CHECKED,
    MARK,
    NUMBER,
    PLACEHOLDER,
    STAND_IN,
    WORDS,
    Span,
    is_ordinary,
    looks_generated,
    looks_strong,
    names_a_variable,
)
from .secret_words import RARER_STEMS, STEMS
from .secrets_by_place import secrets_given_to_programs, secrets_under_headings
from .secrets_nearby import secrets_near_words

__all__ = ["MARK", "redact", "redact_command", "redact_output", "redact_source", "secret_spans"]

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
      | AA(?<=\d{8}:AA)[\w-]{33}(?![\w-])                                           # Telegram
      | SG\.[\w-]{20,24}\.[\w-]{40,}                                               # SendGrid
      | (?<!-)eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}                          # a signed JSON web token
    )""",
    re.VERBOSE,
)
_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-.+/").encode()
_TOKEN_MASK = bytes(ord("x" if byte in _TOKEN_BYTES else " ") for byte in range(256))
_PLAIN_NAME = re.compile(rb"(?:[A-Z]?[a-z]{2,15}+(?![a-z])[_./-]?|[A-Z]{2,15}+(?:_|\Z))++|[-_./]++")
_DIGIT = re.compile(rb"[0-9]")
_SHORTEST_TOKEN = b"x" * 20

_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BETWEEN_KEY_LINES = rb"""(?:[\s"'`,#*>]|\\[nr\n]|[+.](?=[\s"'])|//\s|\b[bru]["']){0,200}+"""
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_LINE = re.compile(rb"(?:(?<=\\[nr])|(?<![\\A-Za-z0-9+/=]))(%s{32,})" % _BASE64)
_NEXT_KEY_LINE = re.compile(rb"%s(%s{16,})" % (_BETWEEN_KEY_LINES, _BASE64))
_LAST_KEY_LINE = re.compile(
    rb"%s(%s++)%s(?:=%s{4}%s)?-----END" % (_BETWEEN_KEY_LINES, _BASE64, _BETWEEN_KEY_LINES, _BASE64, _BETWEEN_KEY_LINES)
)

# These read lower-cased text. Group 1 is the secret.
_IN_URL = re.compile(
    rb"""://(?:[^\s/:"'`<>\\]{0,100}+:([^\s/"'`<>\\]{1,300})@[\w\[$%{]
      | (?:hooks\.slack\.com/services/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+
           | hooks\.zapier\.com/hooks/catch/\d+)/([\w-]{20,}))""",
    re.VERBOSE,
)
_IN_DATA_SOURCE = re.compile(rb"""[\w.-]{1,100}+:([^\s:"'`\\]{1,300})\Z""")
_URL_USER = re.compile(rb"://([\w.~%+=-]{12,300}+)(?::[\w-]{0,20})?@")
_DATA_SOURCE_HOST = re.compile(rb"@(?:tcp|unix)\(")
_AUTHORIZATION = re.compile(
    rb"""authorization[\\"'\]]{0,3}[ \t]{0,40}(?:=>|[:=,])[ \t]{0,40}[bf]?\\?["'`]?"""
    rb"(?:(?:basic|bearer|token|bot|apikey|negotiate) )?([\w.~+/-]{8,}+=*+)(?![(\[])"
)
_BEARER = re.compile(rb"bearer ([\w.~+/-]{16,}=*)")
_FOREIGN = "ontraseña asło ösenord chlüssel ароль окен люч 密码 密碼 密钥 金鑰 令牌 パスワード トークン 비밀번호"
_FOREIGN_WORDS = _FOREIGN.split()
"""Words for a password, a key and a token, without a first letter that may be a capital."""
_AFTER_FOREIGN_WORD = r"""[*"']{0,2}(?: ?[:=：是为は] ?| (?:es|lautet) )[*"'`]{0,2}([!#-&(-+\--_a-~]{8,200}+)"""
_REST_OF_LINE = [re.compile(stem + rb"[^\n]*+") for stem in STEMS]
_SHORTEST_ECHO = 6
_LONGEST_LOGIN = 400


def redact(text: str) -> str:
    """`text` with `MARK` in place of each token, private key and literal password. Safe to apply twice."""
    pieces, covered_to = [], 0
    for start, end in secret_spans(text):
        pieces += [text[covered_to:start], MARK]
        covered_to = end
    return "".join([*pieces, text[covered_to:]])


def redact_source(text: str) -> str:
    """A project's own file without its secrets. `redact` is for text that is stored or passed on."""
    return redact(text)


def redact_command(words: Sequence[str]) -> str:
    """A command as a shell would take it, without secrets. Read back and redacted again, it is spelled the same."""
    line = shlex.join(words)
    redacted = redact(line)
    if MARK in redacted:
        with suppress(ValueError):  # the quotes that a secret needed go with it
            return shlex.join(shlex.split(redacted))
    return redacted


def redact_output(output: str, words: Sequence[str]) -> str:
    """A command's output without secrets. Those of its arguments go even where no word says what they are."""
    line = shlex.join(words)
    secrets = {line[start:end].replace("'\"'\"'", "'") for start, end in secret_spans(line)}
    output = redact(output)
    for secret in sorted(secrets, key=lambda secret: (-len(secret), secret)):
        if len(secret) >= _SHORTEST_ECHO:
            output = output.replace(secret, MARK)
    return output


def secret_spans(text: str) -> list[Span]:
    """Where the secrets are, in order and without overlaps."""
    raw = text.encode("ascii", "replace")  # one byte for each character, so offsets carry over
    lower = raw.lower()
    long_words = list(_long_words(raw))
    lines = sorted(_lines_with_stems(lower) | _lines_with_rarer_stems(lower, long_words))
    found = [*_tokens(raw, long_words), *_private_keys(raw), *_in_urls(text, lower), *secrets_in_options(text)]
    found += [*_in_headers(text, lower, lines), *assigned_secrets(text, lower, lines), *secrets_near_words(text, lines)]
    found += [*secrets_under_headings(text, lines), *secrets_given_to_programs(text, long_words)]
    found += _after_foreign_words(text)
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


def _lines_with_stems(lower: bytes) -> set[Span]:
    """The lines that may speak of a secret."""
    rests = (rest for pattern in _REST_OF_LINE for rest in pattern.finditer(lower))
    return {(lower.rfind(b"\n", 0, rest.start()) + 1, rest.end()) for rest in rests}


def _lines_with_rarer_stems(lower: bytes, long_words: list[Span]) -> set[Span]:
    lines, line_end = set(), 0
    for start, end in long_words:
        if start >= line_end and _DIGIT.search(lower, start, end):
            line_start, line_end = lower.rfind(b"\n", 0, start) + 1, _line_end(lower, end)
            if RARER_STEMS.search(lower, line_start, line_end):
                lines.add((line_start, line_end))
    return lines


def _line_end(lower: bytes, position: int) -> int:
    end = lower.find(b"\n", position)
    return len(lower) if end < 0 else end


def _long_words(raw: bytes) -> Iterator[Span]:
    """The long unbroken words, but for plain names. One search for them stands in for a search for each prefix."""
    mask = raw.translate(_TOKEN_MASK) + b" "
    end = 0
    while (start := mask.find(_SHORTEST_TOKEN, end)) >= 0:
        end = mask.find(b" ", start)
        if not _PLAIN_NAME.fullmatch(raw, start, end):
            yield start, end


def _tokens(raw: bytes, long_words: list[Span]) -> Iterator[Span]:
    """Well-known formats."""
    for start, end in long_words:
        for token in _TOKEN.finditer(raw, start, end):
            if not token[0].lower().endswith((b"example", b"xxxxxxxx")):
                yield token.span()


def _private_keys(raw: bytes) -> Iterator[Span]:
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


def _in_urls(text: str, lower: bytes) -> Iterator[Span]:
    """The password in a URL or in `user:password@tcp(host)`, a token in a user's place, and a webhook's last part."""
    hosts = (host.start() for host in _DATA_SOURCE_HOST.finditer(lower))
    logins = (_IN_DATA_SOURCE.search(lower, max(at - _LONGEST_LOGIN, 0), at) for at in hosts)
    for url in chain(_IN_URL.finditer(lower), filter(None, logins)):
        start, end = url.span(1 if url[1] else 2)
        if not PLACEHOLDER.search(text[start:end]) and not STAND_IN.fullmatch(text[start:end]):
            yield start, end
    for user in _URL_USER.finditer(lower) if b"@" in lower else ():
        if looks_generated(text[user.start(1) : user.end(1)]):
            yield user.span(1)


def _after_foreign_words(text: str) -> Iterator[Span]:
    """The value that follows a word for a password or a key in a few languages other than English."""
    present = [] if text.isascii() else [word for word in _FOREIGN_WORDS if word in text]
    for found in chain.from_iterable(re.finditer(word + _AFTER_FOREIGN_WORD, text) for word in present):
        value = found[1].rstrip(".")
        if (looks_strong(value) or looks_generated(value)) and not is_ordinary(value):
            yield found.start(1), found.start(1) + len(value)


def _in_headers(text: str, lower: bytes, lines: list[Span]) -> Iterator[Span]:
    """Secrets known by their place in an HTTP header."""
    authorizations = (_AUTHORIZATION.finditer(lower, *line) for line in lines)
    for header in chain(*authorizations, _BEARER.finditer(lower)):
        value = text[header.start(1) : header.end(1)][:LONGEST_VALUE_CHECKED]
        is_name = WORDS.fullmatch(value) or names_a_variable(value)
        if not (is_name or PLACEHOLDER.search(value) or NUMBER.fullmatch(value)):
            yield header.span(1)
