"""What a value looks like by itself: generated, chosen by a person, a stand-in, or a piece of ordinary code."""

import re

MARK = "REDACTED"
"""A bare word, because it must be valid in a string, a URL, a shell line and a YAML scalar alike."""

LONGEST_VALUE_CHECKED = 200

Span = tuple[int, int]

PLACEHOLDER = re.compile(
    rf"{MARK}|example|change[-_]?(?:me|this|it)|placeholder|dummy|your|xxxx|\*\*\*|\.\.\.|…"
    r"|^[$%][a-z_(]+\d?\)?[%s]?$|\$\(|[$#]?\{[\w.:\[\]()-]*\}|\{\{|\$\{|%\(\w+\)s|^[<\[].*[>\]]$|^%s|[=']%s|\(\?[P:]"
    r"|^(?:sha|aes|utf|rsa|base|pbkdf|argon)-?\d{1,4}(?:-[a-z]+)?$",
    re.IGNORECASE,
)
STAND_IN = re.compile(
    r"(?:my|the|auth|api|access)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token|key)|\W+|\$\w+|.", re.IGNORECASE
)
MENTION = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F_]{1,16}|[\d_.:-]+(?:[eE][-+]?\d+)?)[a-zA-Z]{0,3}")
LOCATION = re.compile(r"[a-z+]+://|arn:|[~.]{0,2}/[a-z_.-]+\d*(?:/|$)|/\.[a-z]{3}|[\w/.-]+\.[a-z]{2,4}$")
PHRASE = re.compile(r"[a-z]{3,}(?:-[a-z]{3,}){3,}")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
HEX = re.compile(r"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)")
_WORD = r"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|To|Of|On|Or|I[dfns]|By|A[st]|[vV](?=\d)|[-_.:/$@])*+"
WORDS = re.compile(rf"[A-Z]??{_WORD}(?:\d{{1,3}}+{_WORD})?(?:(?<=\D)\d{{1,2}})?")

# Names of algorithms, formats and types, which mix letters and digits as a generated value does.
_TECHNICAL = re.compile(
    r"(?:sha3?|aes|rsa|utf|ucs|base|pbkdf|argon|pkcs|md|ripemd|blake|crc|oauth|https?|tlsv?|sslv?|ipv|u?int|float|rfc"
    r"|iso|cve|pep|win|python|[ehpr]s(?=256|384|512)|secp|prime|chacha|poly|ed(?=25519|448)|x(?=509|25519|86))"
    r"[-_]?\d{1,5}(?:[kr]1|id)?|hmac|ecdsa|ecdhe?|pbkdf|i18n|l10n|k8s|xsrf|csrf|jwt|xml|html|https?|ssl|tls|gcm|cbc",
    re.IGNORECASE,
)
# For each letter, the letters that often follow it in words.
_FOLLOWERS = """
    a:bcdfgiklmnprstuvwxy b:aeijlorsuy c:acehiklorstuy d:adeilorsuy e:abcdefgilmnpqrstvwxy f:aefilortuy g:aeghilnorsu
    h:aeiortuy i:abcdefgklmnoprstvxz j:aeosu k:aeinsu l:adefilostuvy m:abeimopsuy n:acdefgiknostuvy
    o:abcdfgiklmnoprstuvwxy p:adehiloprstuy q:lu r:acdefgiklmnoprstuvy s:acehiklmopstuwy t:acehilmoprstuwy
    u:abcdefgilmnprst v:aeio w:aehinors x:aceipt y:eilmnopst z:aeio
"""
_RARE_PAIR = re.compile("|".join(f"{entry[0]}(?=[^{entry[2:]}])" for entry in _FOLLOWERS.split()))
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_SHORT_WORDS = frozenset({"to", "of", "on", "or", "id", "if", "in", "is", "by", "as", "at", "no", "db", "up"})
_PART = re.compile(r"[A-Za-z0-9]+")
_PLAIN_NAME = re.compile(r"(?:[A-Z]?[a-z]{3,11}+(?![a-z])|[A-Z]{2,11}+(?![A-Za-z])|[-_./])++\d{0,3}")
_DOTTED_NAME = re.compile(r"(?:[A-Za-z_]++(?:\d{1,2}(?=\.))?\.?)++")
_THREE_KINDS = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z!@#$%^&*]).{8}")
_ALPHABET = re.compile(r"abcdefg|0123456|1234567", re.IGNORECASE)
_FEWEST_ODDITIES = 4
_ODD_SHARE, _WORD_SHARE = 0.36, 0.35
_LONG_PART = 14

_RULE = r"!?[a-z_]{2,}+\d{0,2}(?:[:=][^|]{0,80}+)?"
_ELEMENT = r"(?:input|form|div|span|button|label|field)"
_SELECTOR_NAME = r"[a-zA-Z][a-z]++(?:[A-Z][a-z]++|[-_]{1,2}[a-z]++)*+[-_]?\d?"
_SYNTAX = re.compile(
    rf"""{_RULE}(?:\|{_RULE})+\|?                                                # validation rules
      | (?:required|omitempty|nullable|sometimes|(?:min|max|size|len|between|digits)\w*[:=]\d+)(?:[,:][\w=,:]+)?
      | (?:{_ELEMENT}|(?=[#.\[]))(?:(?:>?[#.]|>){_SELECTOR_NAME}|\[[a-z-]+(?:[*^$~]?=[^\]]+)?\]|::?[a-z-]+(?:\(\w+\))?)+
      | \.?//[a-z*]+[\[/].*                                                      # XPath
      | /?\^.*[\[(\\].*\$/?[a-z]? | .*(?:\[a-z|\[A-Z|\[0-9|\(\?[=!]|\{{\d+,\d*\}}).*   # a regular expression
      | (?:[\^~v]|[<>=]=?)?\d+\.\d+\.[\dx]+(?:[-+][\w.]+)?                       # a version
      | [a-z_]{{2,}}(?:[./][a-z_-]{{2,}}\d?){{2,}}                               # a translation's key, or a path
      | (?:Base|Utf|Sha|Aes|Rsa|U?[iI]nt|Float|Argon|Ed|X|OAuth|Pbkdf)\d+(?:[A-Z][a-z]{{2,}})+   # a type
      | (?:\\[xu][0-9a-fA-F]{{2,4}}){{1,4}} | \d{{1,2}}-[a-z]{{4,}} | (?:en|dis)abled
      | GHSA(?:-\w{{4}}){{3}} | [A-Z]{{2,6}}-\d{{1,5}} | \#[A-Z]+                     # a ticket, or a comment
      | projects/[\w-]+/secrets/.*""",
    re.VERBOSE,
)


def is_ordinary(value: str) -> bool:
    """Whether a value is a stand-in, a path or a piece of syntax, such as a validation rule or a CSS selector."""
    return bool(PLACEHOLDER.search(value) or LOCATION.match(value) or _SYNTAX.fullmatch(value))


def looks_generated(value: str) -> bool:
    """Whether a value, or a long part of it, reads as random characters and not as words or a number."""
    value = value[:LONGEST_VALUE_CHECKED]
    if _PLAIN_NAME.fullmatch(value):
        return False
    if NUMBER.fullmatch(value) and not HEX.fullmatch(value.removeprefix("0x") if len(value) > 18 else ""):
        return False
    if UUID.search(value):
        return True
    if value.isalpha() and _is_mostly_words(value):
        return False
    parts = _PART.findall(value)
    return _are_random(parts) or any(len(part) >= _LONG_PART and _are_random([part]) for part in parts)


def looks_chosen(value: str) -> bool:
    """Whether a value may be a person's password: letters with a digit or a symbol, or a phrase of four words."""
    if PHRASE.fullmatch(value):
        return not MENTION.search(value)
    if NUMBER.fullmatch(value) or not value.isascii():
        return False
    if MENTION.search(value) and WORDS.fullmatch(value) and not value[-2:].isdigit():
        return False  # the name of a field, such as `password2`
    plain = _TECHNICAL.sub("", value)
    return bool(re.search(r"[0-9]|\w[!@#$%^&*]+\w", plain) and re.search("[A-Za-z].*[A-Za-z]", plain))


def looks_strong(value: str) -> bool:
    """Whether a value is what a form would accept as a password: eight characters of three kinds, and no name."""
    return bool(_THREE_KINDS.match(value)) and "_" not in value and looks_chosen(value)


def names_a_variable(value: str) -> bool:
    """Whether a value reads as the name under which a program holds a secret, such as `c.apiToken`."""
    return bool(_DOTTED_NAME.fullmatch(value) and MENTION.search(value)) and not looks_generated(value)


def is_word(text: str) -> bool:
    """Whether `text` is three or more letters that could be a word."""
    return len(text) >= 3 and text.isalpha() and _rare_pairs(text) == 0


def _is_mostly_words(name: str) -> bool:
    """As a name with abbreviations is, such as `isHttpMcpTarget`."""
    words = [piece for piece in _PIECE.findall(name) if len(piece) > 3 and not piece.isupper() and is_word(piece)]
    return sum(map(len, words)) >= _WORD_SHARE * len(name)


def _are_random(parts: list[str]) -> bool:
    """Counts what words seldom have: rare pairs of letters, and changes of case or to digits that start no word."""
    length = sum(map(len, parts))
    if len(parts) == 1 and length >= 16 and HEX.fullmatch(parts[0]):
        return not parts[0].isdigit() and len(set(parts[0])) > 5
    oddities = 0
    for part in parts:
        pieces = _PIECE.findall(_TECHNICAL.sub("", part))
        for index, piece in enumerate(pieces):
            rare = _rare_pairs(piece)
            is_short = len(piece) < 3 and piece.lower() not in _SHORT_WORDS
            oddities += rare + 1 if index and (rare or is_short or piece.isdigit()) else rare
    is_odd = oddities >= max(_FEWEST_ODDITIES, _ODD_SHARE * (length - len(parts)))
    return is_odd and len(set("".join(parts))) > 5 and len(_ALPHABET.findall("".join(parts))) < 2


def _rare_pairs(letters: str) -> int:
    return len(_RARE_PAIR.findall(letters.lower()))
