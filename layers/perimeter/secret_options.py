"""Finds the secrets among a command line's options, where even a plain word may be a password."""

import re
from collections.abc import Iterator

from .secret_values import (
    HEX,
    LONGEST_VALUE_CHECKED,
    MENTION,
    STAND_IN,
    WORDS,
    Span,
    is_ordinary,
    looks_chosen,
    looks_generated,
)

_OPTION = re.compile(
    r"""-(?<![^\s"'`\[]-)(?:
        (?P<long>-?[\w.-]{0,30}?(?:(?P<password>pass(?:word|wd|phrase|in|out)?|pwd?)|secret|token|(?:api|access)-?key))
        (?:=|[ ]++|["'],[ ]?)
      | (?P<user>[uU][ ]?|-(?:proxy-)?user[ =]|-auth[ =]|a[ ](?=[\w.@-]{1,60}:))
        (?:["'],[ ]?)?(?P<quote>["']?)(?P<name>[^\s:%"'`]{0,100}+)[:%]
      | (?P<short>[pPawkt])(?:[ ]|["'],[ ]?)?)""",
    re.VERBOSE,
)
_ARGUMENT = re.compile(r"""'((?:[^'\n]|'"'"'){1,300}+)'|\\?"([^"\n\\]{1,300}+)\\?"|([^\s"'`\\;|<>()]{1,300}+)""")
_UP_TO_QUOTE = {"'": re.compile(r"""((?:[^'\n]|'"'"'){1,300}+)'"""), '"': re.compile(r'([^"\n]{1,300}+)"')}
# The programs whose short option takes a password. With "-p " a space may come before it.
_PROGRAMS = {
    "-p": r"mysql\w*|mariadb[\w-]*|7z[az]?|rar|unrar|sshpass",
    "-p ": r"sshpass|login|twine|mongo\w*|cqlsh|cypher-shell",
    "-P ": r"sqlcmd|bcp|zip|unzip|mosquitto_\w+|ipmitool",
    "-a ": r"redis-cli|valkey-cli",
    "-w ": r"ldap\w+|add-\w+-password",
}
_TAKES_PASSWORD = {option: rf"\b(?:{names})\b(?:(?! -p)[^\n|;&])*\Z" for option, names in _PROGRAMS.items()}
_TAKES_LOGIN = r"\b(?:curl|wget|https?|xh|smbclient|lftp)\b"
_PROSE = """option options argument arguments parameter parameters switch instead should which string value prompt
    prompts without before after cannot requires specifies provided command"""
_PROSE_WORDS = frozenset(_PROSE.split())
_HARMLESS_OPTION = re.compile(r"-(?:no|ask|prompt|starting|next|page)-|bypass")
_LOOK_BEHIND = 160
_SHORTEST_PASSWORD, _SHORTEST_GENERATED = 4, 12


def secrets_in_options(text: str) -> Iterator[Span]:
    """The values of options such as `--password X`, `mysql -pX` and `curl -u name:X`."""
    for option in _OPTION.finditer(text):
        if option["user"] and _is_generated(option["name"]):
            yield option.span("name")
        argument = _UP_TO_QUOTE.get(_open_quote(option), _ARGUMENT).match(text, option.end())
        if argument is None:
            continue
        start, end = argument.span(argument.lastindex or 0)
        if end == argument.end():
            end = start + len(text[start:end].rstrip(".,:]"))
        if text.startswith("pass:", start):  # as OpenSSL takes it
            start += len("pass:")
        value = text[start:end][:LONGEST_VALUE_CHECKED]
        if len(value) >= _SHORTEST_PASSWORD and _is_secret(option, value) and not _is_stand_in(value):
            yield start, end


def _open_quote(option: re.Match[str]) -> str:
    """The character before the word that holds the value. If it is a quote, the value runs to its partner."""
    is_one_word = not re.search(r"[ ,]", option[0])
    return option["quote"] or (option.string[option.start() - 1 : option.start()] if is_one_word else "")


def _is_secret(option: re.Match[str], value: str) -> bool:
    if option["long"]:
        if _HARMLESS_OPTION.search(option[0]):
            return False
        if option["password"] and option["long"].startswith("-") and value.isalnum():
            return value not in _PROSE_WORDS and (len(value) >= 6 or not value.isalpha())
        return looks_chosen(value) or _is_generated(value)
    before = option.string[max(option.start() - _LOOK_BEHIND, 0) : option.start()]
    if option["user"]:
        is_ids = value.isdigit() and option["name"].isdigit()
        return not is_ids and bool(re.search(_TAKES_LOGIN, before) or looks_chosen(value) or _is_generated(value))
    programs = _TAKES_PASSWORD.get(option[0] if len(option[0]) == 2 else f"-{option['short']} ")
    if programs and re.search(programs, before) and not re.fullmatch(r"[\d.]*:[\d:]+|\d{1,5}", value):
        return True
    return not HEX.fullmatch(value) and value.isalnum() and _is_generated(value)


def _is_generated(value: str) -> bool:
    return len(value) >= _SHORTEST_GENERATED and looks_generated(value)


def _is_stand_in(value: str) -> bool:
    """Another option, a variable, or what a usage line has in a value's place."""
    is_label = bool(MENTION.search(value) and WORDS.fullmatch(value)) and not value[-1].isdigit()
    is_usage = is_label and not (value.isalpha() and value.islower())
    is_variable = bool(re.fullmatch(r"[-\[{].*|\$[A-Za-z_]+\d?|[A-Z_]+", value)) and not _is_generated(value)
    return is_usage or is_variable or is_ordinary(value) or bool(STAND_IN.fullmatch(value))
