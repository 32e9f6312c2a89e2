"""Says how strongly the words and syntax around a value mark it as a secret. `Surroundings.cue` is the entry."""

import re
from bisect import bisect_left
from enum import Enum, IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from .secret_values import HEX, MARK, UUID, Shape, is_doubtful

QUOTE = r"""'"'"'|'\\''|\"\"\"|\\{0,3}["'`]"""
"""A quotation mark, also as it is written inside a shell's or a program's string."""


class Cue(IntEnum):
    """What a value's surroundings say, from the least to the most."""

    HARMLESS = 0
    """They name it as something else, such as a commit."""
    NONE = 1
    ALONE = 2
    """It is a whole string, setting or argument."""
    PLACE = 3
    """It stands where secrets do: after an account, or in the address of a service."""
    NEAR = 4
    """A word for a secret comes shortly before or after it, or heads its block or column."""
    NAMED = 5
    """Only linking words part it from such a word."""
    ASSIGNED = 6
    """Syntax makes it a password's literal value."""
    SLOT = 7
    """Nothing but a password can stand there: an option, a variable of the environment, a URL's login."""


class _Word(Enum):
    """What a word means, with the pattern of those that do. The first that fits counts."""

    PASSWORD = r""".*(?:passw(?:or)?[dt]|pass(?:phrase|code)|secret|pwd)s?|(?!by|com|sur|over|under|tres|multi).*pass
        |\w{,6}pw|pass(?:in|out)|passe|psk|identified|masterauth|pin
        |.*(?:kennwort|wachtwoord|contrase[nñ]a|senha|has[lł]o|hesl[oa]|jelsz[oó]|l[oö]senord|passord|adgangskode
             |kodeord|salasan|[sş]ifre|parol|lozink|geslo|sandi|kh[aẩ]u|slaptažod|парол|κωδικ|סיסמ|مرور|رمز|पासवर|รห
             |密码|密碼|口令|パスワード|暗証|비밀번호|암호).*|clave"""
    SECRET = r""".*(?:token|(?:api|access|secret|private|auth)key)s?|bearer|authorization|oauth|jwt|hmac|pat|totp|jeton
        |salt|pepper|.*(?:schl[uü]e?ssel|geheim|segredo|secret[oa]|токен|ключ|секрет|密钥|金鑰|令牌|トークン|キー|토큰).*"""
    KEY = r"""keys?|cookie|session(?:id)?|sig(?:nature)?|sign|webhook|(?:en|de)crypt\w*|cipher\w*|appid
        |licen[cs]e|unlock|enc|community|clé|chave|chiave|klucz\w*|sleutel|nyckel|anahtar\w*|키"""
    LOGIN = r"\w*log[io]n|signin|auth(?:enticat\w+)?|cred(?:ential)?s?|zugang\w*|identifiants?|логин|账号"
    ACCOUNT = r"root|\w*admin(?:istrator)?|sa"
    USER = r"\w*user(?:name|add)?|account|register|usu[aá]rio|utilisateur|benutzer|ssid"
    SERVICE = r"\w*(?:connect(?:ion)?|sql\w*|db|ftp|ldap\w*|zip)|conn|dsn|(?:local)?host|smtp|imap|ssh|client"
    HARMLESS = rf"""(?:{MARK.lower()}|id|uuid|guid|sha|md|\w*hash|digest|checksum|commit|rev|revision|ref|etag
        |fingerprint|thumbprint|name|version|nonce|pubkey|serial|arn|blob|tree|gist|image|file|path|class|trace|address
        |kid|cert|certificate|build|label|title|tag|branch|slug|alphabet|char|charset|pattern|format|rule
        |tmp|wallet|verification)s?|assert\w*|hashed|integrity|public|pub|publishable|rsa|ed|expected|decode|algorithm|model|sku|cid|csp|cache"""
    LINK = r"""values?|val|default|is|was|now|to|be|by|with|or|as|set|[bnur]|new|string|str|bytes?|text|equals|return
        |type|cdata|it|s|sensitive|true|prod(?:uction)?|live|staging|dev|base|basic|es|est|ist|lautet|é|è|är|er|jest|on"""
    OTHER = r".*"


_ANY_WORD = "(?x)" + "|".join(f"(?P<{meaning.name}>{meaning.value})" for meaning in _Word)
_TELLING = (_Word.PASSWORD, _Word.SECRET, _Word.KEY, _Word.LOGIN, _Word.SERVICE)
_SILENT = (_Word.OTHER, _Word.LINK, _Word.HARMLESS)
_MAY_HIDE_A_CUE = re.compile(r"[\\(]|://|log|sign|crypt")
"""What makes a cue of silent words: an escape, a call, an address, or the first of one of `_PAIRS`."""
_OTHER_KEYS = """cache public pub primary foreign sort partition idempotency row object gpg pgp host site recv
    publishable socket routing translation lookup unique storage next page starting continuation cancellation"""
_OTHER_PASSES = "first second last next final single multi render shadow compiler forward backward no ask prompt"
_PAIRS = [  # the word before can change a word's meaning
    (re.compile(rf"\b(?:{'|'.join(_OTHER_KEYS.split())}) (?:key|token)s?(?: token)?\b"), "id"),
    (re.compile(rf"\b(?:{'|'.join(_OTHER_PASSES.split())}) pass(?:word)?\b"), "id"),
    (re.compile(r"\b(?:api|access|private|signing|encryption|master|app|client|license) keys?\b"), "apikey"),
    (re.compile(r"(?<=secret) keys?\b|(?<=session) id\b"), ""),
    (re.compile(r"\b(?:log|sign)\w{,4} (?:in|on)\b"), "login"),
    (re.compile(r"\bauth$|crypt hash\w*(?: sync)?$"), " token"),
]
_NO_CUE = re.compile(
    r"""</\w+>|-[ ]PASS:|\$PWD\b|\bPWD=/|(?<=\s-[a-z][ ])auth\b|(?i:send_?keys)|\\[nrt]
      | (?<![\w.-])pass(?=\s++(?!is[ ]|[:=])|\Z)                                       # the verb
      | (?<!\S)(?=[^\s=(]{0,99}?
          (?:/[\w-]+\.\w|\.(?:py|[jt]sx?|rb|go|rs|md|ya?ml|json)\b|/\.\.\.|(?<![a-z])tests?[_./]|Test))
        [^\s=(]++(?<!:)(?=[ ](?![:=]|is[ ])|\Z)(?<!["'/.])  # a file or a test""",
    re.VERBOSE,
)
_NOISE = re.compile(r"(?<![\w+])(?=[A-Za-z+]{0,30}\d)[A-Za-z0-9+]{24,}+|(?<![\w.])[\w.]++@[\w-]++\.[a-z.]++")
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_NESTED_QUOTE = re.compile(r"""'"'"'|'\\''|\\+(?=["'])""")
_OWN_NAME = re.compile(r"""[\w-]["']?[ ]?(?::|=>?)[ ]*["']?\Z""")
_NEXT_FIELD = re.compile(r"""(?=[;&]\w+=)|(?![;&]\w+=)[,;&] ?(?=["']?[\w-]+["']? ?[:=])|=\S+ (?=\S+=)""")
_ASSIGNS = re.compile(r"""(?:[=:>] *|\bby |password )[bnru]?["'`]+\Z|\w: +\Z|\w>\Z""", re.IGNORECASE)
_SLOT = re.compile(
    r"""(?:(?:\b[A-Z][A-Z0-9_]*|[?&;=]\w+|\s-[\w.-]+)=|(?<![\w-])--[\w-]+(?:[ =]+|["'], ?(?=["']))|\spass:)["']?\Z"""
)
_LOGIN_OPTION = re.compile(
    r"""(?<![\w-])(?:-[uUa] ?|--(?:proxy-)?(?:user|auth)[ =])(?:["'], ?)?["']?[^\s:%,]*[:%,]\Z"""
)
_SHORT_OPTION = re.compile(r"""(?<![^\s"'])[-/](?P<letter>[pPaAwXk])(?:[ :]|["'], ?)?["']?\Z""")
_COMMAND_WORD = re.compile(r"""(?:(?<![^\s"'`(\[])|(?<=bin/))[a-z][\w-]*(?=[\s"'])""")
_KIND_LABEL = re.compile(r"\b(?:(?:h1|sha\d+|md5):/*|[au]rn:[\w:/-]*)\Z")
_LABELLED_DIGEST = re.compile(r"(?:v\d+-)?(?:[A-Za-z]{2,12}\d{0,2}-){2,}[0-9a-f]+")
_LATER_ARGUMENT = re.compile(r"""([\w.=]{0,60})(?: ?[(\[]| (?=["']))[^(]*[\w"')\]],\s*[bu]?["']\Z""")
_STARTS_SOMETHING = re.compile(
    r"""(?:(?P<constructor>\bnew[ ][\w.\\]+|(?<![\w.])[A-Z]\w+(?:\.new|::new)?)
        |init\w*|start|begin|load|config\w*|setup)\([^()]*\Z""",
    re.VERBOSE,
)
_AFTER_PORT = re.compile(r"""["'], ?\d{4,5},[^()]*["']\Z|\w:\d{4,5}:[\w*:-]+:\Z""")
_AFTER_OPTION = re.compile(r" -[\w-]+[ =][^\s-]\S* \Z")
_SERVICE_URL = re.compile(r"://\S*(?:\bapi|hook|rpc|\bbot|ping|ingest|trigger|/v\d+/)")
_COLLECTION = re.compile(r"/(?:[a-z_-]+(?<!hook)(?<!key)(?<!token)s|[a-z])/\Z")
_CODE_AFTER = re.compile(r"[(\[{]|[,;)\]](?![\w!@#$%^&*]|\]>)|<(?!/)|::| [-+*/=!<>?]=? ")
_EXPRESSION = re.compile(r"[$@*&!:-]*[A-Za-z_]\w*(?:(?:[.+*/|-]|::|\?\.)[$@]?\w+)*[!?]?")
_IN_PROSE_OR_SETTINGS = re.compile(r"(?<=\w )[^\s,]+, |(?<=\w=)[^\s;]+;|(?<== )[^\s;]+\d\d;|(?<=\w=)[^\s;]+\d\d\]")
_STEMS = [re.compile(stem) for stem in ("p(?:ass|w)", "secret", "token", "key", "cred", "auth")]
_BLOCK_KEY = re.compile(r"""([ \t]*+)(?:\w+ ){0,2}["'$]?[\w-]+["']? ?(?::|=>?) ?[{\[(]?\s*""")
_TABLE_HEADER = re.compile(r"""[\w "*`-]*+([|\t,;])[\w "*`|\t,;-]++\r?""")
_SECRET_KIND = re.compile(r"^ *kind: \W?Secret\b", re.MULTILINE)
_UNDER_DATA = re.compile(r"^( *)(?:data|stringData):\s*\n(?:\1 .*\n)*+\1 .*\Z", re.MULTILINE)
_ONLY_PUNCTUATION = re.compile(r"""[\s"'`,+\\-]{0,160}""")
_SAME_DIGIT = str.maketrans("123456789", "0" * 9)
_QUOTES = ('"', "'", "`")
_NEAR_CHARS, _CONTEXT_CHARS, _MANIFEST_CHARS, _HEADING_CHARS = 60, 160, 2000, 8000
_FARTHEST, _FARTHEST_WEAK = 9, 4
_SHORTEST_KEY, _LONG_KEY, _LONGEST_KEY = 20, 30, 100
_KEY_DIGITS, _COMMIT_DIGITS = 32, 40


class _Place(NamedTuple):
    """A value in its line."""

    before: str
    value: str
    after: str
    shape: Shape

    @property
    def is_quoted(self) -> bool:
        """Whether it is a whole string."""
        return self.before.endswith(_QUOTES) and re.sub(r"^(?:\\[nr]|[=\\])+", "", self.after)[:1] == self.before[-1]


class Surroundings:
    """Reads the cues of one text's values."""

    def __init__(self, text: str, lower: str) -> None:
        self._text = text
        self._lower = lower
        self.last_secret_end = -1
        """A value that only punctuation parts from this place continues a list of secrets."""

    def is_operand(self, start: int, end: int) -> bool:
        """Whether the value is a name that a program passes or computes with."""
        text, value = self._text, self._text[start : min(end, start + _CONTEXT_CHARS)]
        if text.endswith(_QUOTES, 0, start) or not _EXPRESSION.fullmatch(value):
            return False
        if (("." in value or value[0] in "$@*&!:") and not value[-2:].isdigit()) or text.endswith(
            ("::", "->"), 0, start
        ):
            return True
        return bool(_CODE_AFTER.match(text, end)) and not _IN_PROSE_OR_SETTINGS.match(text, start, end + 2)

    def follows_telling_word(self, start: int) -> bool:
        """A quick test that spares most names, and a file of data, the full one."""
        reach = max(start - _NEAR_CHARS, 0)
        words = _WORD.findall(self._text, max(self._text.rfind("\n", reach, start), reach), start)
        return any(_meaning(word) in _TELLING for word in words if len(word) > 1)

    def cue(self, start: int, end: int, shape: Shape) -> Cue:
        """The strongest cue for a value of this shape."""
        text = self._text
        lead = text[max(start - _CONTEXT_CHARS, 0) : start]
        lead = _NESTED_QUOTE.sub(lambda quote: "'" if quote[0][0] == "'" else "", lead)
        before, after = lead.rpartition("\n")[2], text[end : end + _CONTEXT_CHARS].partition("\n")[0]
        place = _Place(before, text[start : min(end, start + _CONTEXT_CHARS)], after, shape)
        if (cue := _cue_of_syntax(place)) is not None:
            return cue
        if shape <= Shape.CHOSEN and self._is_amid_data(start, lead, after):
            return Cue.NONE
        if set(_meanings(before)) <= {_Word.LINK} or re.search(r"[vV]alue\W+\Z", before):
            place = place._replace(before=lead)  # its name is on a line above
        elif shape is not Shape.RANDOM and _OWN_NAME.search(before):
            place = place._replace(before=_NEXT_FIELD.split(before)[-1])
        cue = _cue_of_name(place)
        if shape <= Shape.NAME:
            return _cue_of_plain_value(place, cue)
        if cue is not Cue.NONE:
            return cue
        if self._continues_list(start, shape) or _is_named_after(place) or self._is_in_manifest(start):
            return Cue.NEAR
        cue = self._cue_of_heading(start, before, shape)
        return _cue_of_position(place) if cue is Cue.NONE else cue

    def headings_above(self, start: int) -> list[int]:
        """The last few places before this one where the text speaks of secrets."""
        index = bisect_left(self._stems, start)
        return [at for at in self._stems[max(index - 4, 0) : index] if start - at < _HEADING_CHARS]

    @cached_property
    def _stems(self) -> list[int]:
        return sorted(found.start() for stem in _STEMS for found in stem.finditer(self._lower))

    def _is_amid_data(self, start: int, lead: str, after: str) -> bool:
        """Whether nothing around a value could be a cue. It spares a long list of names the full reading of each."""
        around = f"{lead} {after}"
        if self.headings_above(start) or _MAY_HIDE_A_CUE.search(around.lower()) or _AFTER_PORT.search(lead):
            return False
        return all(_meaning(word) in _SILENT for word in set(_WORD.findall(around))) and not self._is_in_manifest(start)

    def _continues_list(self, start: int, shape: Shape) -> bool:
        last = self.last_secret_end
        return (
            shape >= Shape.DIGEST and 0 <= last <= start and bool(_ONLY_PUNCTUATION.fullmatch(self._text, last, start))
        )

    def _cue_of_heading(self, start: int, before: str, shape: Shape) -> Cue:
        """What the key of the value's block, or the head of its column, says of it."""
        text = self._text
        for at in self.headings_above(start - len(before)):
            heading = text[max(at - _CONTEXT_CHARS, 0) : at].rpartition("\n")[2]
            heading += text[at : at + _CONTEXT_CHARS].partition("\n")[0]
            if block := _BLOCK_KEY.fullmatch(heading):
                indents = tuple(block[1] + each for each in (" ", "\t", "- "))
                governs = all(line.startswith(indents) for line in text[at:start].split("\n")[1:])
            elif table := _TABLE_HEADER.fullmatch(heading):
                governs = {row.count(table[1]) for row in text[at:start].split("\n")[1:-1]} <= {heading.count(table[1])}
                heading = "".join(heading.split(table[1])[before.count(table[1]) :][:1])
            else:
                continue
            meaning = _meanings(heading)[-1:]
            if (
                governs
                and meaning != (_Word.KEY,)
                and (cue := _cue_of_words((*meaning, _Word.OTHER), shape)) != Cue.NONE
            ):
                return cue
        return Cue.NONE

    def _is_in_manifest(self, start: int) -> bool:
        """Whether the value is among the data of a document that declares itself a `kind: Secret`."""
        above = self._text[max(start - _MANIFEST_CHARS, 0) : start].rpartition("\n---")[2]
        document = above + self._text[start : start + _MANIFEST_CHARS].partition("\n---")[0]
        return "kind: " in document and bool(_SECRET_KIND.search(document) and _UNDER_DATA.search(above))


@lru_cache(maxsize=8192)
def _meaning(word: str) -> _Word:
    found = re.fullmatch(_ANY_WORD, word.lower())
    return _Word[found.lastgroup] if found and found.lastgroup else _Word.OTHER


def _meanings(text: str) -> tuple[_Word, ...]:
    """What each word of `text` means. Lines that differ only in their numbers are read once."""
    return _read_meanings(text.translate(_SAME_DIGIT))


@lru_cache(maxsize=64)
def _read_meanings(text: str) -> tuple[_Word, ...]:
    """Encoded data or an address spells `pw` or `key` only by chance, so it is left out."""
    words = " ".join(_WORD.findall(_NOISE.sub(" x ", _NO_CUE.sub(" ", text)))).lower()
    for pair, word in _PAIRS:
        words = pair.sub(word, words)
    return tuple(map(_meaning, words.split()))


def _cue_of_syntax(place: _Place) -> Cue | None:
    """The cue of a label such as `sha256:`, a login, a pipe or a short option. None if there is none of these."""
    before, value, after, shape = place
    if _KIND_LABEL.search(before[-80:]) or (
        len(value) == _COMMIT_DIGITS and HEX.fullmatch(value) and before[-1:] in ("@", "#")
    ):
        return Cue.HARMLESS
    is_key = re.match(r".\s*(?::(?!:)|=>)" if place.is_quoted else r": \w+[;,]", after)
    if is_key and shape < Shape.DIGEST and not before[:-1].rstrip().endswith(("=", "?")):
        return Cue.HARMLESS  # a key, and no value
    if before.endswith((":", "/", "%", ",")):
        word = before.rpartition(" ")[2]
        if after.startswith(("@tcp(", "@unix(")) or (after.startswith("@") and re.search(r"://[^/]*:\Z", word)):
            return Cue.SLOT
        if (
            after.startswith("@")
            and "//" not in word
            and not re.match(r"@(?:sha\d|v?\d+(?:\.\d+){,2}\b(?!\.)|latest)", after)
        ):
            return Cue.PLACE
        if _LOGIN_OPTION.search(before) and not (value.isdigit() and word[-2:-1].isdigit()):
            return Cue.SLOT if shape >= Shape.NAME or re.search("curl|wget|http|ftp", before + after) else None
    if ("echo " in before and re.match(r"""["']? ?\|""", after)) or re.search(r"""<<< ?["']?\Z""", before[-6:]):
        return Cue.SLOT if re.search(r"sudo -S|passw|login|-token", before + after) else None
    option = _SHORT_OPTION.search(before[-8:])
    return (
        _cue_of_option(place, option[0]) if option and not re.fullmatch(r"[\d.:]+(?:/\w+)?|\w+=\w.*", value) else None
    )


def _cue_of_option(place: _Place, option: str) -> Cue | None:
    """What an option of one letter takes depends on the kind of program, which the command's plain words tell."""
    command = re.split(r"[|;&]", place.before)[-1]
    meanings = set(_meanings(" ".join(_COMMAND_WORD.findall(command))))
    logs_in = _Word.PASSWORD in meanings or " login " in command
    connects = logs_in or _Word.SERVICE in meanings or re.search(r" (?:-[uUh] ?|/u:)\w", command)
    if option[1] in "pP" and (logs_in or (connects and option[1:3] != "p ")):
        return Cue.SLOT if place.shape > Shape.LABEL or re.search(r"\d", place.value) else None
    if connects and option[1] in "pPaw" and (place.value.isalnum() or is_doubtful(place.value)):
        return Cue.NAMED
    is_common = option[1:3] in ("p ", "k ") or HEX.fullmatch(place.value)
    return Cue.PLACE if connects or _Word.KEY in meanings or not is_common else None


def _cue_of_name(place: _Place) -> Cue:
    """The cue of the words that lead to a value, or of the function that it is given to."""
    before, value, _, shape = place
    meanings, is_uuid = _meanings(before), UUID.fullmatch(value)
    if meanings[-1:] == (_Word.USER,) and shape <= Shape.CHOSEN and not _OWN_NAME.search(before):
        return Cue.HARMLESS
    if meanings[-1:] == (_Word.KEY,):
        if shape is Shape.CHOSEN and (_SLOT.search(before) or re.search(r"[a-z] \Z|\.key=.?\Z", before)):
            return Cue.NEAR
        if is_uuid and not (_OWN_NAME.search(before) and meanings[1:]):
            return Cue.HARMLESS
        if shape is Shape.DIGEST and _LABELLED_DIGEST.fullmatch(value):
            return Cue.HARMLESS  # its own words say what it is the key of
    is_aside = before.endswith((" (", " [")) and meanings[-1:] == (_Word.OTHER,)
    if is_aside and len(value) == _COMMIT_DIGITS and HEX.fullmatch(value):
        return Cue.HARMLESS  # a commit, after its subject
    cue = _cue_of_words(meanings[-_FARTHEST_WEAK:] if is_uuid else meanings, shape)
    if cue < Cue.NEAR and shape > Shape.NAME and (call := before.endswith(_QUOTES) and _LATER_ARGUMENT.search(before)):
        called = _meanings(call[1])  # what signs or encrypts takes its key after the data
        if _cue_of_words((*called, _Word.OTHER), shape) is Cue.NEAR or not {_Word.SECRET, _Word.KEY}.isdisjoint(called):
            return Cue.NEAR
        if shape is Shape.STRONG or (shape is Shape.CHOSEN and not re.search(r"""\(["'][^,]*,[^,]*\Z""", before)):
            return Cue.NONE  # another argument is no name for it, unless it is the key in a pair
    return cue


def _cue_of_words(meanings: tuple[_Word, ...], shape: Shape) -> Cue:
    """The cue of the nearest telling word. The less a value looks generated, the closer and surer that must be."""
    is_generated, between = shape > Shape.CHOSEN, 0
    for index, meaning in reversed(list(enumerate(meanings))):
        if meaning is _Word.HARMLESS:
            is_its_use = shape < Shape.DIGEST and _Word.PASSWORD in meanings[: max(index - 1, 0)]  # password for a file
            if between < (_FARTHEST_WEAK if shape is Shape.DIGEST else 2) and not is_its_use:
                return Cue.HARMLESS
        elif meaning is _Word.PASSWORD:
            return Cue.NEAR if between else Cue.NAMED
        elif (
            (meaning is _Word.SECRET and (is_generated or not between))
            or (meaning is _Word.KEY and is_generated and between <= _FARTHEST_WEAK)
            or (meaning is _Word.LOGIN and (is_generated or index < len(meanings) - 1) and between <= _FARTHEST_WEAK)
        ):
            return Cue.NEAR
        between += meaning not in (_Word.LINK, _Word.KEY)
        if between > _FARTHEST:
            break
    return Cue.NONE


def _cue_of_plain_value(place: _Place, cue: Cue) -> Cue:
    """How surely a plain value after a telling word is the secret itself, and no variable or label."""
    before, value, after, shape = place
    last = _meanings(before)[-1:]
    is_named = cue is Cue.NAMED or (cue is Cue.NEAR and last == (_Word.SECRET,) and shape is Shape.NAME)
    if is_named and _SLOT.search(before) and not re.fullmatch(r"[-$#].*|[A-Z_]+|[\d.]{,5}|[a-z]+=[a-z].*", value):
        return Cue.SLOT
    if (
        cue is Cue.NEAR
        and last == (_Word.LINK,)
        and (value.isalnum() or is_doubtful(value))
        and re.search(r"[a-z] `?\Z", before)
    ):
        return Cue.NAMED if _Word.PASSWORD in _meanings(before) else cue  # the password for the shop is …
    if cue is not Cue.NAMED:
        return cue
    if place.is_quoted or after.startswith("</"):
        return Cue.ASSIGNED if _ASSIGNS.search(before) else Cue.NAMED
    if re.fullmatch(r"[\w.-]+=", before.rpartition("\n")[2]) and not after.strip() and shape > Shape.LABEL:
        return Cue.ASSIGNED  # a whole line of a settings file
    is_variable = before.endswith(("= ", "=", "(", "return ")) and value.isidentifier() and not value[-2:].isdigit()
    if before.endswith(_QUOTES) or (is_variable and not after.startswith(";")):
        return Cue.NONE
    return Cue.ASSIGNED if not after.strip() and _ASSIGNS.search(before) and not value.isdigit() else Cue.NAMED


def _is_named_after(place: _Place) -> bool:
    """As in `"…" == token`, or in a comment at the line's end. A commit's hash before its subject is not."""
    is_commented = re.search("#|//", place.after)
    if not is_commented and re.match(r"""["'`]?\s*[,;&]""" + "|[ :}]" * (place.shape is Shape.DIGEST), place.after):
        return False
    meanings = _meanings(place.after)[: _FARTHEST_WEAK + 1]
    is_named = _Word.PASSWORD in meanings or (_Word.SECRET in meanings and place.shape > Shape.CHOSEN)
    return is_named and _Word.HARMLESS not in meanings


def _cue_of_position(place: _Place) -> Cue:
    """The cue of a value that no word names."""
    before, value, after, shape = place
    is_id = shape is Shape.DIGEST and (not value.isalnum() or (HEX.fullmatch(value) and len(value) != _KEY_DIGITS))
    if before.endswith(("/", ".", "@", "#")) or re.match(r"[/.]\w", after):
        url = before.rpartition(" ")[2]
        if url.endswith("/") and url[:-1].isalpha() and _meaning(url[:-1]) is _Word.ACCOUNT and shape < Shape.DIGEST:
            return Cue.PLACE
        if "://" not in url or _COLLECTION.search(url) or re.match(r"\.[a-z]{2,4}\b(?!\.)", after):
            return Cue.HARMLESS
        is_login = url.endswith("://") and after.startswith("@")
        if is_login or (_SERVICE_URL.search(url) and not (is_id and len(value) == _COMMIT_DIGITS)):
            return Cue.PLACE
        is_unique = shape is Shape.RANDOM or (url.count("/") == 3 and not is_id)  # all of the path
        return Cue.ALONE if is_unique and _LONG_KEY <= len(value) <= _LONGEST_KEY else Cue.NONE
    if is_id:
        return Cue.NONE
    meanings, is_named = _meanings(before), _OWN_NAME.search(before)
    is_word = before[-1:] in ("", " ", "\t", "\n", "=", ":", ">", ",") and not after[:1].strip(" \r.,;<\"'")
    if not (place.is_quoted or is_word):
        return Cue.NONE
    if meanings[-1:] not in ((_Word.USER,), (_Word.SERVICE,)):  # else it is the name of one
        is_later = place.is_quoted and _LATER_ARGUMENT.search(before)
        if is_later and not {_Word.ACCOUNT, _Word.USER, _Word.SERVICE}.isdisjoint(meanings[-8:]):
            return Cue.PLACE
        if (is_later or shape >= Shape.DIGEST) and place.is_quoted and (call := _STARTS_SOMETHING.search(before)):
            is_label = shape is Shape.CHOSEN and call[0].count(",") < 2 and call["constructor"]
            return Cue.NONE if is_label else Cue.PLACE
        words = [each for each in meanings if each is not _Word.LINK]
        follows_account = words[-1:] == [_Word.ACCOUNT] or (_Word.USER in words[-3:-1] and not is_named)
        is_operand = _AFTER_OPTION.search(before) and after.strip()  # `-u root web2 psql`: the command goes on
        if (follows_account and not is_operand) or _AFTER_PORT.search(before):
            return Cue.PLACE
    if shape >= Shape.DIGEST and re.search(r"""(?:^|\s)[A-Z][A-Z0-9_]+=["']?\Z""", before):
        return Cue.PLACE
    if shape is Shape.STRONG:
        return Cue.ALONE if place.is_quoted or re.search("[!@#$]", value) else Cue.NONE
    is_key = shape >= Shape.DIGEST and _SHORTEST_KEY <= len(value) <= _LONGEST_KEY
    is_data = after.startswith("=") or not before.rpartition("\n")[2].strip() or re.search(r"\bget\(.\Z", before)
    return Cue.ALONE if is_key and not is_data else Cue.NONE
