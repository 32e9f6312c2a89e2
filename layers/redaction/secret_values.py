"""Judges a value by itself: a known kind of token, random characters, a person's password, or ordinary text."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from string import punctuation

MARK = "REDACTED"
"""A bare word, because it must be valid in a string, a URL, a shell line and a YAML scalar alike."""

Span = tuple[int, int]


class Shape(IntEnum):
    """What a value looks like."""

    ORDINARY = 0
    """A stand-in, a path, or a piece of syntax. It is never hidden."""
    LABEL = 1
    """Words that speak of a secret, or a number: `new_password1`."""
    WORD = 2
    NAME = 3
    """Words with a digit or a symbol, or several in a row: `hunter2`, `blue-falcon-42`."""
    CHOSEN = 4
    """As people make passwords, and few names: `Summer2031`."""
    STRONG = 5
    """As hardly anything but a password is: `Summer2031!`."""
    DIGEST = 6
    """Generated, in a form that identifiers share: hexadecimal, a UUID, `price_…`, or short."""
    RANDOM = 7


KNOWN_TOKEN = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])
      | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,}
      | gl(?:pat|rt|dt|ptt|cbt)-[\w-]{20,}
      | xox[abeoprs]-\d[A-Za-z0-9-]{15,} | xapp-\d-[A-Za-z0-9-]{15,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9]{24,}
      | sk-(?=[\w-]{0,60}[A-Z]|(?:[a-z0-9]{1,8}-){0,2}[a-z0-9]{20})[\w-]{20,}
      | AIza[\w-]{35,} | GOCSPX-[\w-]{24,} | ya29\.[\w-]{30,}
      | (?:npm|hf|gsk|r8|lin_api|do[opr]_v1|shp(?:at|ca|pa|ss))_[A-Za-z0-9]{30,}
      | (?:pypi-AgE|dckr_pat_|hvs\.|AGE-SECRET-KEY-1)[\w-]{24,}
      | SG\.[\w-]{20,24}\.[\w-]{40,}
      | (?<!-)eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}                          # a signed JSON web token
    )""",
    re.VERBOSE,
)
"""Published formats, which need no cue."""

_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_BETWEEN_KEY_LINES = rb"""(?:[\s"'`,#*>]|\\[nr\n]|[+.](?=[\s"'])|//\s|\b[bru]["']){0,200}+"""
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_LINE = re.compile(rb"(?:(?<=\\[nr])|(?<![\\A-Za-z0-9+/=]))(%s{32,})" % _BASE64)
_NEXT_KEY_LINE = re.compile(rb"%s(%s{16,})" % (_BETWEEN_KEY_LINES, _BASE64))
_LAST_KEY_LINE = re.compile(
    rb"%s(%s++)%s(?:=%s{4}%s)?-----END" % (_BETWEEN_KEY_LINES, _BASE64, _BETWEEN_KEY_LINES, _BASE64, _BETWEEN_KEY_LINES)
)

_STAND_IN_PART = re.compile(
    rf"{MARK.lower()}|example|change[-_]?(?:me|this|it)(?!\d)|replace[-_]?(?:me|with)|placeholder|dummy|your|xxxx"
    r"|\*\*\*|\.\.\.|…|\$(?:\w+[\[:]|[({])|\{(?:[\w.:\[\]()-]*\}|\{)|%\(\w+\)s|=%s|'%s|\(\?[p:]"
)
_STAND_IN = re.compile(
    r"(?:(?:my|the|auth|api|access|new|old|test|fake|pass(?:word|wd)?|pwd?|secret|token|key)[-_]?)++"
    r"|[$%][a-z_(]+\d?\)?[%s]?|[<\[].*[>\]]|%s.*|\W+|.{,3}"
)
_LOCATION = re.compile(
    r"[a-z+]+:(?://|[a-z]+/)|arn:|sha\d{3}-|[~.]{0,2}/[a-z_.-]+\d*(?:/|$)|/\.[a-z]{3}|[\w/.@-]+\.[a-z]{2,4}$"
)
_RULE = r"!?[a-z_]{2,}+\d{0,2}(?:[:=][^|]{0,80}+)?"
_ELEMENT = r"(?:input|form|div|span|button|label|field)"
_SELECTOR_NAME = r"[a-zA-Z][a-z]++(?:[A-Z][a-z]++|[-_]{1,2}[a-z]++)*+[-_]?\d?"
_SYNTAX = re.compile(
    rf"""{_RULE}(?:\|{_RULE})+\|?                                                # validation rules
      | (?:required|omitempty|nullable|sometimes|(?:min|max|size|len|between|digits)\w*[:=]\d+)(?:[,:][\w=,:]+)?
      | (?:{_ELEMENT}|(?=[#.\[]))(?:(?:>?[#.]|>){_SELECTOR_NAME}|\[[a-z-]+(?:[*^$~]?=[^\]]+)?\]|::?[a-z-]+(?:\(\w+\))?)+
      | \.?//[a-z*]+[\[/].*                                                      # XPath
      | /?\^.*[\[(\\].*\$/?[a-z]? | .*(?:\[a-z|\[A-Z|\[0-9|\(\?[=!]|\{{\d+,\d*\}}).*   # a regular expression
      | (?:[\^~v]|[<>=]=?)?\d+\.\d+\.[\dx]+(?:[-+\w./]+)?|P[\dYMWD]*T[\dHMS.]+                      # a version
      | [a-z_]{{2,}}(?:[./][a-z_-]{{2,}}\d?){{2,}}                               # a translation's key, or a path
      | (?:Base|Utf|Sha|Aes|Rsa|U?[iI]nt|Float|Argon|Ed|X|OAuth|Pbkdf)\d+(?:[A-Z][a-z]{{2,}})+   # a type
      | (?:\\[xu][0-9a-fA-F]{{2,4}}){{1,4}} | \d{{1,2}}-[a-z]{{4,}} | (?:en|dis)abled
      | GHSA(?:-\w{{4}}){{3}} | [A-Z]{{2,6}}-\d{{1,5}} | \#[A-Z]+                     # a ticket, or a comment
      | projects/[\w-]+/secrets/.*""",
    re.VERBOSE,
)
_EVERYDAY = """option options argument arguments parameter parameters switch instead should which string value prompt
    prompts without before after cannot requires specifies flag true false null none boolean varchar text hidden empty
    invalid incorrect missing optional default unknown mismatch stdin when with from that this will must then here
    file same only also never always inherit include"""
_EVERYDAY_WORD = re.compile("|".join([*_EVERYDAY.split(), r"[a-z]{3,9}(?:[^e]ed|tion|able|ment|ally)"]))
_SENTENCE = re.compile(r"\b(?:an?|the|is|are|be|to|of|or|and|not|no|for|in|de|la|le|el|du|es|est|ist|nicht|too)\b")
_MENTION = re.compile(r"pass|pw|secret|token|key|cred|auth|login", re.IGNORECASE)
_RESOURCE = re.compile(r"\b(?:tls|ssl|certs?|creds|credentials|registry)\b")
"""What the name of a secret that is kept elsewhere holds, as in `secret: web-tls-2031`."""
_NUMBER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F_]{1,16}|[\d_.:TZ+-]+(?:[eE][-+]?\d+)?)[a-zA-Z]{0,3}")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
HEX = re.compile(r"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)")
_IDENTIFIER = re.compile(
    r"""(?!.*(?:live|test|[sa]k|key|pat|tok)[-_])(?:
          [a-z]{2,12}[-_][A-Za-z0-9]{1,32}                                            # `price_…`
        | (?:[-_.~^/@]|(?:g?[0-9a-f]++|[a-z0-9]{1,12}+|[A-Z0-9]{1,12}+|[A-Z][a-z]++)(?![A-Za-z0-9]))++
      )                                                                               # `3f9c2ab..HEAD`
      | [a-z0-9]{,19} | .{,15} | [0-7][0-9A-HJKMNP-TV-Z]{25} | Qm\w{44}               # a ULID, a content id""",
    re.VERBOSE,
)
_PHRASE = re.compile(r"[a-z]{3,}(?:[- .][a-z]{3,}){3,}|[A-Z][a-z]{2,}(?:-[A-Za-z][a-z]{2,}){2,}")
_CHOSEN = re.compile(
    r"""(?=.*[A-Za-z][a-z]{2})(?=.*\d.*\d|.*[a-z][03][a-z]{2}|.*\w[!@\#$%^&*]+\w|.*\d!)[^\s_./:=,;()-]{8,40}
      | (?:[A-Z][a-z]{2,}|[a-z]{3,}[-_.][a-z]{3,})[-_.]?[A-Za-z]*[-_.]?\d{2,4}[!@\#$%^&*]*
      | (?!.*[a-z]{4})(?=.*[A-Za-z]\d+[A-Za-z])(?=.*[a-z][A-Z]|.*\d[a-z]+\d)[A-Za-z0-9]{8,11}   # short and generated
    """,
    re.VERBOSE,
)
_PLAIN_WORDS = re.compile(
    r"[a-z]{6,}|[a-z]{2,}(?:-[a-z]{2,}){2,}|(?=.* \d)(?!.*(?:char|digit|least))[a-z][a-z\d ]{11,}"
)
_JUMBLED = re.compile(r"[a-z][A-Z\d]|[A-Z]\d|\d[A-Za-z]|[A-Z][a-z](?![a-z])")
_SPICED = re.compile(r"\d|\w[!@#$%^&*]+\w|^[A-Za-z]+!$")
_SPICED_WELL = re.compile(r"\d\d|\w[!@#$%^&*]|[a-z][03][a-z]")
_STRONG = re.compile(
    r"(?=[^!@#$%^&*]*+.)"  # it has a symbol
    r"(?!.*(?:%[0-9A-F]{2}|[@#](?:[0-9a-f]+|[a-z]+(?:[A-Z][a-z]+)*)$|\$(?:[A-Z][a-z]{2}|\d+$)|![A-Z]+\d+$|!=|@[a-z]+\d*$|\.[a-z]{2}))"
    r"(?=.*[A-Z]|[^_]*![^_]*$)(?=.*\d.*\d|.*[a-z]\d[a-z])(?=.*[a-z]{2})[A-Za-z0-9][^\s/:=,;()]{7,39}"
)

# Names of algorithms, formats and types, which mix letters and digits as a generated value does.
_TECHNICAL = re.compile(
    r"(?:sha3?|aes|rsa|utf|ucs|base|pbkdf|argon|pkcs#?|md|ripemd|blake|crc|oauth|https?|tlsv?|sslv?|ipv|u?int|float|rfc"
    r"|iso|cve|pep|win|python|[ehpr]s(?=256|384|512)|secp|prime|chacha|poly|ed(?=25519|448)|x(?=509|25519|86)|a[mr][dm]"
    r"|aarch|latin|cp(?=\d{3})|issue|ticket|bug)"
    r"[-_]?\d{1,5}(?:[kr]1|id|mb4)?|hmac|ecdsa|ecdhe?|pbkdf|i18n|l10n|k8s|xsrf|csrf|jwt|xml|html|https?|ssl|tls|gcm|cbc",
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
_DIGIT = re.compile(r"\d")
_PART = re.compile(r"[A-Za-z0-9]+")
_NAME_WITH_NUMBERS = re.compile(
    r"""(?: (?:[A-Z]?[a-z]{3,15}+(?![a-z])|[A-Z]{2,12}+(?![A-Za-z]))(?:\d{1,8}+[a-zA-Z]?(?![a-z0-9]))?
          | (?<![A-Za-z0-9])(?:[A-Za-z]{1,2}\d{0,4}|\d{1,8}[a-z]{0,3}|0x[0-9a-fA-F]{1,16})(?![a-z0-9])(?![A-Z][^a-z])
          | [-_./] | ^[$@&*\#!] )++""",
    re.VERBOSE,
)
_SHORT_PARTS = re.compile(r"(?=.*[.*])(?:[A-Za-z0-9]{0,11}+[-_.*/+]){1,200}+[A-Za-z0-9]{0,11}")
_MIXED = re.compile(
    r"""(?=[^./]{7,24}+$)(?![a-z\d]++_[a-z\d_]++$|[0-9a-f]++$)                   # no variable's name or commit
        (?=.*(?:[A-Za-z]{2}\d|[A-Z]\d|\d\d|\d[a-z]))(?=.*[A-Za-z][a-z]{2})   # nor a numbered one: `web-1`, `api-v2`
        [A-Za-z\d]++(?:[-_!#$*][A-Za-z\d]++){0,3}[!@#$%^&*]{0,2}""",
    re.VERBOSE,
)
_RESPELT = re.compile(r"(?=[A-Za-z0-57@$_-]{8,19}+$)(?=.*[A-Za-z][0134][a-z]).*[a-z]{2}.*")
_DIGIT_FOR_LETTER = re.compile(r"(?<=[A-Za-z])[0134@$](?=[a-z])")
_LETTERS_OF_DIGITS = str.maketrans("013457@$", "oieastas")
_ALPHABET = re.compile(r"abcdefgh|mnpqrst|0123456789", re.IGNORECASE)
_FEWEST_ODDITIES, _FEWEST_SYMBOLS = 4, 6
_ODD_SHARE, _WORD_SHARE, _WORD_SHARE_WITH_DIGITS = 0.36, 0.35, 0.6
_LONGEST_NUMBER = 19
_SHORTEST_GENERATED, _LONG_PART, _LONG_VALUE, _LONGEST_JUDGED = 12, 14, 40, 200


def shape_of(value: str) -> Shape:
    """What a value looks like. A long one is judged by its start."""
    return _shape_of(value[:_LONGEST_JUDGED])


@lru_cache(maxsize=4096)
def _shape_of(value: str) -> Shape:
    if len(value) >= _LONGEST_NUMBER and HEX.fullmatch(value):
        return Shape.DIGEST if len(set(value)) > 5 and not value.isdigit() else Shape.LABEL
    if is_jumble(value):
        return Shape.RANDOM
    lower = value.lower()
    if _STAND_IN_PART.search(lower) or _STAND_IN.fullmatch(lower) or _EVERYDAY_WORD.fullmatch(lower):
        return Shape.ORDINARY
    if _SYNTAX.fullmatch(value) or _LOCATION.match(value):
        return Shape.ORDINARY
    if _is_respelt(value):
        return Shape.STRONG if len(_DIGIT_FOR_LETTER.findall(value)) > 1 else Shape.CHOSEN
    if len(value) >= _SHORTEST_GENERATED and " " not in value and _looks_generated(value):
        is_shared_form = HEX.fullmatch(value) or UUID.search(value) or _IDENTIFIER.fullmatch(value)
        return Shape.STRONG if _STRONG.fullmatch(value) else Shape.DIGEST if is_shared_form else Shape.RANDOM
    if _NUMBER.fullmatch(value):
        return Shape.WORD if value.isdigit() and len(value) >= 6 else Shape.LABEL
    plain = _TECHNICAL.sub("", value) if _DIGIT.search(value) else value
    if len(plain) < 3:
        return Shape.ORDINARY
    if _RESOURCE.search(value):
        return Shape.LABEL
    if _DIGIT.search(plain) and not HEX.fullmatch(value):
        if _STRONG.fullmatch(value):
            return Shape.STRONG
        if _CHOSEN.fullmatch(value):
            return Shape.CHOSEN
    is_one_word = re.fullmatch(r"[A-Za-z][a-z]+\d", value) and not _STAND_IN.fullmatch(lower[:-1])  # `monkey7`
    if _MENTION.search(value) and not (is_one_word or _SPICED_WELL.search(plain)):
        return Shape.LABEL
    if (_PHRASE.fullmatch(value) and not _SENTENCE.search(value)) or (" " not in value and _SPICED.search(plain)):
        return Shape.NAME
    is_three_words = re.fullmatch(r"[a-z]{3,}(?: [a-z]{3,}){2}", value) and not _SENTENCE.search(value)
    return Shape.WORD if is_three_words or _PLAIN_WORDS.fullmatch(value) else Shape.LABEL


def private_keys(raw: bytes) -> Iterator[Span]:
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


def is_plain_name(word: str) -> bool:
    """A quick test that spares most names and paths a full judgement: words, with a number here and there."""
    if len(word) < _LONGEST_NUMBER and _NUMBER.fullmatch(word):
        return True
    if "/" not in word and (_CHOSEN.fullmatch(word) or _STRONG.fullmatch(word) or _is_respelt(word)):
        return False
    if len(word) < _SHORTEST_GENERATED or _SHORT_PARTS.fullmatch(word) or _NAME_WITH_NUMBERS.fullmatch(word):
        return True
    return len(word) < _LONG_VALUE and _is_mostly_words(word)


def is_jumble(value: str) -> bool:
    """Whether a value was drawn from all printable characters: it has many kinds of symbol, and no word or range."""
    return (
        len(set(value).intersection(punctuation)) >= _FEWEST_SYMBOLS
        and len(_JUMBLED.findall(value)) >= max(_FEWEST_ODDITIES, len(value) / 10)
        and not re.search(r"[a-z]{6}|a-[zf]|A-Z|0-9|\\[dwsxu]", value)
    )


@lru_cache(maxsize=4096)
def is_doubtful(word: str) -> bool:
    """Whether a word could as well be a name as a person's password: `hunter2-blue`, `orders2`."""
    return bool(_MIXED.fullmatch(word)) and is_plain_name(word)


def is_word(text: str) -> bool:
    """Whether `text` is three or more letters that could be a word."""
    return len(text) >= 3 and text.isalpha() and _rare_pairs(text) == 0


def _is_respelt(value: str) -> bool:
    """Whether a value is words with digits for some of their letters: `s3cr3t-sauce`."""
    if not _RESPELT.fullmatch(value) or HEX.fullmatch(value) or _TECHNICAL.search(value):
        return False
    rare = sum(map(_rare_pairs, _PIECE.findall(value.translate(_LETTERS_OF_DIGITS))))
    return rare < min(len(_DIGIT_FOR_LETTER.findall(value)), 2)


def _looks_generated(value: str) -> bool:
    """Whether a value, or a long part of it, reads as random characters and not as words or a number."""
    if _ALPHABET.search(value) or (_NUMBER.fullmatch(value) and not UUID.search(value)):
        return False
    if UUID.search(value):
        return True
    if _is_mostly_words(value) or not _has_random_part(value):
        return False
    plain = _TECHNICAL.sub("", value) if len(value) < _LONG_VALUE else value
    return plain == value or _has_random_part(plain)


def _has_random_part(value: str) -> bool:
    parts = _PART.findall(value)
    return _are_random(parts) or any(len(value) > len(part) >= _LONG_PART and _are_random([part]) for part in parts)


def _is_mostly_words(name: str) -> bool:
    """As a name with abbreviations is, such as `isHttpMcpTarget`."""
    words = [piece for piece in _PIECE.findall(name) if len(piece) > 3 and not piece.isupper() and is_word(piece)]
    return sum(map(len, words)) >= (_WORD_SHARE if name.isalpha() else _WORD_SHARE_WITH_DIGITS) * len(name)


def _are_random(parts: list[str]) -> bool:
    """Counts what words seldom have: rare pairs of letters, and changes of case or to digits that start no word."""
    length = sum(map(len, parts))
    if len(parts) == 1 and length >= 16 and HEX.fullmatch(parts[0]):
        return not parts[0].isdigit() and len(set(parts[0])) > 5
    oddities, enough = 0, max(_FEWEST_ODDITIES, _ODD_SHARE * (length - len(parts)))
    for part in parts:
        if oddities >= enough:
            break
        pieces = _PIECE.findall(part)
        for index, piece in enumerate(pieces):
            rare = _rare_pairs(piece)
            is_short = len(piece) < 3 and piece.lower() not in _SHORT_WORDS
            oddities += rare + 1 if index and (rare or is_short or piece.isdigit()) else rare
    return oddities >= enough and len(set("".join(parts))) > 5


@lru_cache(maxsize=4096)
def _rare_pairs(letters: str) -> int:
    return len(_RARE_PAIR.findall(letters.lower()))
