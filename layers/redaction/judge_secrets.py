"""Judges which values in a text are secrets.

Each candidate is judged by its shape (`secret_values.py`), then by its cue, which is what stands around it
(`secret_cues.py`), and last by whether the text's own words explain it. `_CUE_NEEDED` is the one decision.
These are patterns, so they can miss: `scripts/benchmarks/redaction.py` measures leaks and false alarms.

Every indexed byte passes through here. Each search of a whole text therefore begins with a literal, which is found ten
times faster than an alternation, and all else looks a bounded way around a value, so the time stays linear.
"""

import re
import string
from collections.abc import Iterator
from functools import cached_property, lru_cache

from .secret_cues import QUOTE, Cue, Surroundings
from .secret_values import (
    KNOWN_TOKEN,
    Shape,
    Span,
    is_doubtful,
    is_jumble,
    is_plain_name,
    is_word,
    private_keys,
    shape_of,
)

_CUE_NEEDED = {  # in a project's own files, and in text that is stored or passed on
    Shape.LABEL: (Cue.SLOT, Cue.SLOT),
    Shape.WORD: (Cue.ASSIGNED, Cue.ASSIGNED),
    Shape.NAME: (Cue.NAMED, Cue.NAMED),
    Shape.CHOSEN: (Cue.PLACE, Cue.PLACE),
    Shape.DIGEST: (Cue.ALONE, Cue.ALONE),
    Shape.STRONG: (Cue.ALONE, Cue.NONE),
    Shape.RANDOM: (Cue.ALONE, Cue.NONE),
}
_MOST_WITHOUT_CUE = 5
"""A file with more values that only their shape speaks against holds data."""

# A text's mask has `a` for a letter, `0` for a digit, `-` for a symbol that a value may hold, and else a space.
_KINDS = {"a": string.ascii_letters + "ÄÅÉÖØÜßàáâãäåæçèéêëìíîïñòóôõöøùúûüý", "0": string.digits, "-": "_-+/.~!@#$%^&*"}
_MASK = bytes(ord(next((kind for kind, each in _KINDS.items() if chr(byte) in each), " ")) for byte in range(256))
_MIXED_WORD = re.compile(rb"0(?:(?<=a0)|(?<=a-0)|-?a)[^ ]*+(?<=[^ ]{7})")
_LONG_RUN = b"a" * 14
_WORDS_ONLY = re.compile(
    rb"(?:[A-Z]?[a-z]{1,15}+(?![a-z])(?<=[A-Za-z]{2}[a-z])|[A-Z][a-z](?=[A-Z][a-z]{3})|[A-Z]{2,5}(?=[A-Z][a-z]{3})|[-_./@$])++"
)
_USER_AND_PASSWORD = re.compile(r"[a-z]{2,12}/([A-Za-z]{4,20}\d{2,4}[!@#$%^&*]?|[A-Z][a-z]+[!@#$%]\d\w+)")
_NUMBERED_NAME = re.compile(r"[a-z-]+\d")
_SEGMENT = re.compile(r"[^/.&@#]+")
_LEAD = re.compile(r"(?<=\\)[nrt]|(?<=:)-|(?<![^\s\"'])-[pPaw](?=\w)|\*\*")
_TRAIL = re.compile(r"(?:\.+|\*\*|&\w+=)\Z")
_PADDING = re.compile(r"={1,2}(?![\w$({\[=]|[\"'`][\w$])")
_REST_OF_VALUE = re.compile(r"""(?:[?(\[{)\]},;<>|]{1,2}[\w!@#$%^&*+~-]{1,40}+){1,9}+(?=["'`\r\n]|\Z)""")
_LINE_BREAK = re.compile(r"""(?:\\n)?["']?[ +\\]{0,3}\r?\n[ \t+]{0,80}["']?""")
_BLOCK_LINE, _SHORTEST_SEGMENT, _LONGEST_LOGIN = 48, 16, 300

# These read lower-cased text, and find where syntax marks out a value that may have any shape.
_QUOTED = rf"""[bnru]?(?:'(?P<single>(?!"'")(?:[^\n'\\]|\\.|'"'"'(?=\w)){{1,200}}+)'
    |(?P<quote>{QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n\\])){{1,200}}+)(?P=quote))"""
_BARE = r"""(?P<bare>(?:[^\s"'`\\,;()\[\]{}<>&|?]|&(?![\w-]{1,40}=|&)){1,200}+)"""
_VALUE = rf"(?:{_QUOTED}|(?:(?<==)[(\[{{)\]}},;<>&|?])?+{_BARE})"
_LINKED = rf"""(?:(?:{QUOTE})?\]?[ \t]{{0,40}}(?::[ ]?[\w&]{{1,20}}[ ]=|:=|=>|=(?!=)|:(?!:))[ \t]{{0,40}}
    |(?:["']|</\w{{1,9}}>)?[,\s]{{1,40}}["'<]?(?:value|string)["']?[ ]?[:=>][ ]?   # a name and its value, as two fields
    |>(?=[^<\n]{{1,200}}</)|\(|[ ](?:is[ ]|by[ ])?(?=["'`\\])|["'],[ ]?(?=["'])){_VALUE}"""
_NAMED_VALUES = [
    re.compile(stem + _LINKED, re.VERBOSE) for stem in (r"p(?:ass(?:wor[dt]|wd|phrase)?|wd?|sk)", r"secret(?:_?key)?")
]
_NAMED_STRINGS = {  # a generated key may hold any symbol, so only its quotes tell where it ends
    stem: re.compile(rf"""{stem}["']?[ ]?(?:=>?|[:,])[ ]*(["'])((?:(?!\1).){{20,200}}+)\1""")
    for stem in ("key", "salt")
}
_SETTING = re.compile(  # a settings file does not quote brackets, commas and spaces
    r"""(?: (?:export[ ])?[A-Z][A-Z0-9_]{0,80}=(?![\w.]{0,99}[(\[{]\S{0,200}[)\]}](?!\S))([^\s"'`\\]{8,200}+)(?<![,;])
          | [a-z][\w.-]{0,80}=(\w{1,40}+(?:[ ]\w{1,40}+){2,9}+) )(?=[\r\n]|\Z)""",
    re.VERBOSE,
)
_OPTION = re.compile(
    rf"""-(?<![^\s"'`\[]-)(?:
        (?:-?[\w.-]{{0,30}}?(?:pass(?:word|wd|phrase|in|out)?|pwd?|secret|token|api-?key)(?:=|[ ]++|["'],[ ]?)(?:pass:)?
          | [paw](?:[ ]|["'],[ ]?)?+){_VALUE}
      | (?:u[ ]?|-(?:proxy-)?user[ =]|-auth[ =]|a[ ])(?:["'],[ ]?)?(?P<open>{QUOTE})?[^\s:%"'`]{{0,100}}+[:%]
        (?P<login>(?(open)(?:[^\n"'\\]|'"'"'(?=\w)){{1,200}}+|[^\s"'`\\;|<>()]{{1,200}}+)))""",
    re.VERBOSE,
)
_WHOLE_ARGUMENT = re.compile(r"""'(?:-p|--[\w-]+=)((?:[^\n']|'"'"'(?=\w)){1,200}+)'""")
_PIPED = re.compile(r"""ho (?<=echo )(?:-n )?["']?(?:\w+:)?(?P<login>[^\s"'|]{6,100})["']? ?\|(?!\|)""")
_LOGIN_HOST = re.compile(rb"@(?<=[^\s(\[{'\"]@)[\w\[$%{(/]")
_BEFORE_HOST = re.compile(
    r"""(?:://[^\s/:"'`<>\\]{0,100}+:|(?<![^\s"'=:])[\w.-]{1,60}+[:/](?!/))([^\s/"'`<>\\]{1,200})\Z"""
)
_DECLARED = re.compile(r"\b(\w++)(?:\(|\.[a-z]| :?= |: [A-Za-z]+ = )|\b(?:import|as|class|def|let|var|const) (\w+)")


def secret_spans(text: str, *, stored: bool) -> list[Span]:
    """Where the secrets are, in order and without overlaps."""
    spans: list[Span] = []
    for start, end in sorted(_Search(text, stored).secrets()):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


class _Search:
    """One pass over a text."""

    def __init__(self, text: str, stored: bool) -> None:
        self._text = text
        self._stored = stored
        self._raw = text.encode("latin-1", "replace")  # one byte for each character, so offsets carry over
        self._lower = self._raw.lower().decode("latin-1")
        self._around = Surroundings(text, self._lower)

    def secrets(self) -> list[Span]:
        """The spans to hide, in any order."""
        found = list(private_keys(self._raw))
        found += [span for span in self._marked_out() if self._cue_against(*span, marked_out=True)]
        mask = bytearray(self._raw.translate(_MASK) + b" ")
        for start, end in found:
            mask[start:end] = b" " * (end - start)
        by_shape_alone: list[Span] = []
        for start, end, is_known in self._values(_unusual_words(self._raw, mask)):
            if is_known:
                found.append((start, end))
            elif len(by_shape_alone) > _MOST_WITHOUT_CUE and not self._around.headings_above(start):
                continue
            elif cue := self._cue_against(start, end):
                rest = _PADDING.match(self._text, end) or (cue >= Cue.NAMED and _REST_OF_VALUE.match(self._text, end))
                end = rest.end() if rest else end
                (found if cue > Cue.ALONE or self._stored else by_shape_alone).append((start, end))
                if cue >= Cue.NEAR:
                    self._around.last_secret_end = end
        return found if len(by_shape_alone) > _MOST_WITHOUT_CUE else found + by_shape_alone

    def _values(self, words: list[Span]) -> Iterator[tuple[int, int, bool]]:
        """The possible secrets in these words, and whether each has a known format."""
        text = self._text
        block_end = -1
        for start, end in words:
            if end - start >= _BLOCK_LINE and not self._stored:
                follows_data = self._around.last_secret_end < block_end and _LINE_BREAK.fullmatch(
                    text, block_end, start
                )
                block_end = end
                if follows_data and not KNOWN_TOKEN.match(text, start):
                    continue  # the next line of a certificate or an image
            if text[end - 1] in ".*" or text.startswith("=", end):
                trail = _TRAIL.search(text, max(end - 40, start), end + text.startswith("=", end))
                end = trail.start() if trail else end
            if text[start] in "nrt-*" and (lead := _LEAD.match(text, start)):
                start = lead.end()
            for first, last, is_known in _values_in(text[start:end]):
                yield start + first, start + last, is_known

    def _cue_against(self, start: int, end: int, *, marked_out: bool = False) -> Cue | None:
        """The cue that makes this value a secret, if it is one."""
        value = self._text[start:end]
        if self._text.startswith("(", end) and value.isidentifier() and not self._text.endswith(("'", '"'), 0, start):
            return None  # a call
        is_in_doubt = not marked_out and is_doubtful(value)
        if is_in_doubt and not (self._stored or self._around.follows_telling_word(start)):
            return None
        shape = shape_of(value)
        if is_in_doubt and shape is Shape.NAME and self._counts_as_chosen(start, end):
            shape = Shape.CHOSEN
        if shape is Shape.ORDINARY or (shape < Shape.NAME and not marked_out):
            return None
        if shape < Shape.STRONG and self._around.is_operand(start, end):
            return None
        cue = self._around.cue(start, end, shape)
        if cue < _CUE_NEEDED[shape][self._stored]:
            return None
        is_explained = cue < Cue.SLOT and shape <= Shape.CHOSEN and value in self._own_names
        return None if is_explained else cue

    def _counts_as_chosen(self, start: int, end: int) -> bool:
        """Whether a name is judged as a password: as a string, after a colon, or as a word of stored text.

        A bare `worker1` is not, since commands are full of those.
        """
        opening = self._raw[start - 1 : start]
        if opening in (b"'", b'"'):
            return self._text.startswith(("'", '"', "\\"), end)
        is_argument = opening.isalpha() or _NUMBERED_NAME.fullmatch(self._text, start, end)
        return self._text.endswith((":", ":=", ":-"), 0, start) or (self._stored and not is_argument)

    @cached_property
    def _own_names(self) -> set[str]:
        """What the text itself defines, imports or calls."""
        return {name for names in _DECLARED.findall(self._text) for name in names}

    def _marked_out(self) -> Iterator[Span]:
        """The values of settings, options and logins, whose ends the syntax gives."""
        text, lower = self._text, self._lower
        for pattern in (*_NAMED_VALUES, _OPTION, _PIPED):
            position = 0
            while found := pattern.search(lower, position):
                start, end = found.span(found.lastgroup or 0)
                position = start
                if whole := pattern is _OPTION and _WHOLE_ARGUMENT.match(text, found.start() - 1):
                    start, end = whole.span(1)
                elif found.lastgroup in ("bare", "login"):
                    end = start + len(text[start:end].rstrip(".:,"))
                    line = "=" in found[0] and _SETTING.match(text, text.rfind("\n", max(start - 80, 0), start) + 1)
                    if line and start - line.start(line.lastindex or 0) in (0, 1):
                        start, end = line.span(line.lastindex or 0)
                yield start, end
        for found in (
            each for stem, named in _NAMED_STRINGS.items() if stem in lower for each in named.finditer(lower)
        ):
            if is_jumble(text[found.start(2) : found.end(2)]):
                yield found.span(2)
        for host in _LOGIN_HOST.finditer(self._raw) if "@" in text else ():
            at = host.start()
            word = text[max(at - _LONGEST_LOGIN, 0) : at].rsplit(None, 1)[-1:]
            if word and (login := _BEFORE_HOST.search(word[0])):
                yield at - len(login[1]), at


def _unusual_words(raw: bytes, mask: bytearray) -> list[Span]:
    """The words that mix letters with digits, and those with a long run of letters that are not plainly words."""
    words = {(mask.rfind(b" ", 0, found.start()) + 1, found.end()) for found in _MIXED_WORD.finditer(mask)}
    end = 0
    while (start := mask.find(_LONG_RUN, end)) >= 0:
        end = mask.find(b" ", start)
        if not _WORDS_ONLY.fullmatch(raw, start, end):
            words.add((mask.rfind(b" ", 0, start) + 1, end))
    return sorted(words)


@lru_cache(maxsize=4096)
def _values_in(word: str) -> tuple[tuple[int, int, bool], ...]:
    """Where a word's possible secrets are, and whether each has a known format. A path is taken part by part."""
    if pair := _USER_AND_PASSWORD.fullmatch(word):
        return ((*pair.span(1), False),)
    if is_doubtful(word):
        return ((0, len(word), False),)
    if is_plain_name(word):
        return ()
    if len(word) >= _SHORTEST_SEGMENT and (tokens := list(KNOWN_TOKEN.finditer(word))):
        return tuple((*each.span(), True) for each in tokens if not each[0].lower().endswith(("example", "xxxxxxxx")))
    segments = list(_SEGMENT.finditer(word))
    names = (each[0] for each in segments[:20] if each[0].islower() and each[0].isalpha())
    is_path = len(segments) > 1 and any(is_word(name[:20]) or "." in word for name in names)
    if word.startswith("//") or (is_path and ("/" in word or shape_of(word) not in (Shape.CHOSEN, Shape.STRONG))):
        long = (each for each in segments if len(each[0]) >= _SHORTEST_SEGMENT and not is_plain_name(each[0]))
        return tuple((*each.span(), False) for each in long if shape_of(each[0]) >= Shape.DIGEST)
    return () if word.startswith("--") else ((0, len(word), False),)
