"""The words that tell whether a value near them is a secret, and how a line is split into them."""

import re
from enum import Enum, auto

from .secret_values import MARK, looks_generated

STEMS = (
    rb"p(?:ass|w)",
    rb"ke(?:y|(?<=toke)n)",
    rb"cre(?:d|(?<=secre)t)",
    rb"uth(?!or\b)",
    rb"gin(?<=login)",
    rb"fied by",
)
"""The lines that hold one of these are examined. Each costs a pass over the text, so words share their letters."""
RARER_STEMS = re.compile(
    rb"bearer|cookie|session|sig(?:nature|=)|salt|pepper|hmac|jwt|psk|pat(?<=[_ ]pat)\b|webhook|encrypt|totp|appid="
)
"""These are sought only on the lines that hold a long word with a digit."""


class Cue(Enum):
    """What a word says of the value near it."""

    PASSWORD = auto()
    LOGIN = auto()
    """A user's name and a password often follow."""
    SECRET = auto()
    WEAK = auto()
    """It has other uses, so the value must be long and close."""
    HARMLESS = auto()


_WORDS_OF = {
    Cue.PASSWORD: "pass pw pwd passwd password passwort passe passphrase passcode identified psk",
    Cue.LOGIN: "login auth authenticate authentication credential cred",
    Cue.SECRET: "secret token bearer authorization oauth jwt hmac pat apikey totp",
    Cue.WEAK: "key cookie session sessionid signature sig salt pepper webhook encrypt encryption appid",
    Cue.HARMLESS: f"""{MARK.lower()} id uuid guid sha md hash hashed digest checksum integrity commit rev revision
        ref etag fingerprint thumbprint name version nonce public pub pubkey serial arn blob tree gist image file path
        class trace address kid cert certificate""",
}
_CUES = {word + ending: cue for cue, words in _WORDS_OF.items() for word in words.split() for ending in ("", "s")}
_JOINED_CUE = re.compile(
    r"(?P<password>passw(?:or)?d|(?:db|store|key|user|admin|root|bind|require|ssh)(?:pass|pwd?)|masterauth)$"
    r"|(?:secret|token|(?:api|access)key)$"
)
_NOT_SECRET_KINDS = """cache public pub primary foreign sort partition idempotency row object gpg pgp host site recv
    publishable socket routing translation lookup unique storage next page starting continuation cancellation"""
_HARMLESS_QUALIFIERS = frozenset(_NOT_SECRET_KINDS.split())
_NOT_PASSWORD_KINDS = "first second last next final single multi render shadow compiler forward backward"
_OTHER_PASSES = frozenset(_NOT_PASSWORD_KINDS.split())
_SECRET_KINDS = "api access secret private signing encryption master app client license"
_SECRET_QUALIFIERS = frozenset(_SECRET_KINDS.split())
_FARTHEST_BEFORE = 8
_NAME_WORD = re.compile(r"</\w+>|\$PWD\b|([A-Z]?[a-z]+|[A-Z]+(?![a-z]))")
_LONG_WORD = re.compile(r"(?<![\w+/-])[\w+/-]{32,}+")
_PLAIN_WORD = re.compile(r"(?i:token|secret|passw)|[-_/]keys?\b")
_VERB_PASS = re.compile(r"""pass(?<=[a-z] pass)(?=[ "'](?!is |[:=]))""")


def words_of(text: str) -> list[str]:
    """The words in lower case. The verb `pass` says no more than `key` does."""
    text = _LONG_WORD.sub(lambda long: MARK if _is_noise(long[0]) else long[0], text)
    return [word.lower() for word in _NAME_WORD.findall(_VERB_PASS.sub("key", text)) if word]


def _is_noise(word: str) -> bool:
    """Whether a long word is encoded data, whose letters spell `pw` or `key` only by chance."""
    return not _PLAIN_WORD.search(word) and looks_generated(word)


def nearest_cue(words: list[str]) -> tuple[Cue | None, list[str]]:
    """The last telling word's meaning, and the words that come after it."""
    for count in range(len(words), max(len(words) - _FARTHEST_BEFORE - 1, 0), -1):
        if cue := cue_of(words[:count]):
            return cue, words[count:]
    return None, []


def cue_of(words: list[str]) -> Cue | None:
    """What the last of the words says, given the one before it."""
    word, qualifier = words[-1], words[-2] if len(words) > 1 else ""
    cue = _CUES.get(word)
    if cue is None:
        if joined := _JOINED_CUE.search(word):
            return Cue.PASSWORD if joined["password"] else Cue.SECRET
        return None
    if word in ("key", "keys", "token") and qualifier in _HARMLESS_QUALIFIERS:
        return Cue.HARMLESS
    if (word == "pass" and qualifier in _OTHER_PASSES) or (qualifier, word) == ("send", "keys"):
        return None
    if word in ("key", "keys") and qualifier in _SECRET_QUALIFIERS:
        return Cue.SECRET
    if word == "id" and qualifier in ("session", "secret"):
        return Cue.WEAK
    return cue
