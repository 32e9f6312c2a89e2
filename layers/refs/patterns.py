"""Tests lines for what `refs` seeks: a name as `grep -w` does, a literal as `grep -F`, or a pattern as `grep -E`.

A user's regular expression goes to RE2, which takes linear time. RE2's classes and word edges know only ASCII, so it
gets a wider pattern, and `regex` has the last word on the lines where that matters.
"""

import re
import time
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_MATCH_BYTES, MAX_REGEX_STEPS, REGEX_SECONDS
from ..answers.targets import is_name, last_name

_LIKE_A_PATTERN = re.compile(r"\.[*+]|\\[bswd.(]|\[\w-\w|\w\||\A\^")
_TOKEN = re.compile(
    r"\[\^?\]?(?:\[:\w*:\]|[^\]])*+\]|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{3}|\\.|\(\?[\w-]*[:)]|\(\?P?<\w+>|\{\d*,?\d*\}|.",
    re.DOTALL,
)
_REPEAT = re.compile(r"[*+?]|\{(?:\d+,?\d*|,\d*)\}")
_BEYOND_ASCII = r"\x{80}-\x{10FFFF}"
_WORD_EDGES = {r"\b": r"\b", r"\B": r"\B", r"\<": r"\m", r"\>": r"\M"}
_CLASSES = {r"\w": rf"[\w{_BEYOND_ASCII}]", r"\s": rf"[\s\v{_BEYOND_ASCII}]", r"\W": r"\W", r"\S": r"\S"}
_READ_TWO_WAYS = re.compile(r"(?<!\\)(?:\\\\)*\\[\w-]|.\[[.=]|\A\[:|\[:[<>]:")
_FLAGS = re.compile(r"\(\?[\w-]+[:)]")
_ANCHORS_TO_WHOLE_TEXT = re.compile(r"\\[Az]|\(\?\w*-")
_LONGEST_REASON = 200
_MOST_CLUES = 8
_SHORTEST_CLUE = 2


class Matching(Enum):
    """How the text is meant."""

    NAME = auto()
    LITERAL = auto()
    REGEX = auto()


class Sought(NamedTuple):
    """What to look for."""

    text: str
    matching: Matching = Matching.NAME
    ignore_case: bool = False
    defined_in: tuple[str, str] | None = None
    """The vault and path of the file whose definition of the name is meant."""


class MatchingLine(NamedTuple):
    """A line of a chunk in which the text was found."""

    at: int
    """How many lines of the chunk come before it."""
    text: str
    column: int


class TextPattern:
    """A whole name or an exact text."""

    def __init__(self, sought: Sought) -> None:
        exact = re.escape(sought.text)
        # The literal comes first, since `re` skips ahead to it. `.total` and `total(` have an edge of their own.
        before = "" if sought.text.startswith((".", "->", "::")) else rf"(?<!\w{exact})"
        whole_word = exact + before + ("" if sought.text.endswith(("(", "[", "<", ".", "=")) else r"(?!\w)")
        self._is_name = sought.matching is Matching.NAME
        self._pattern = re.compile(whole_word if self._is_name else exact, re.I if sought.ignore_case else re.NOFLAG)
        self.ignore_case = sought.ignore_case
        self.clues = [sought.text]
        """Every matching chunk holds one of these texts."""

    def may_match(self, text: bytes) -> bool:
        """True: the clue has done what a quick test can."""
        return True

    def lines(self, chunk: str) -> list[MatchingLine]:
        """The lines of a chunk that match."""
        if not self._pattern.search(chunk):
            return []
        numbered = enumerate(chunk.split("\n"))
        return [MatchingLine(at, line, match.start()) for at, line in numbered if (match := self._pattern.search(line))]

    def names(self, chunk: str) -> set[str]:
        """The ways in which a chunk spells the name. An exact text is no name."""
        return set(self._pattern.findall(chunk)) if self._is_name else set()


class RegexPattern:
    """A regular expression, tried on each line alone. It serves one search, for at most `REGEX_SECONDS`."""

    def __init__(self, sought: Sought) -> None:
        tokens = list(_tokens(sought.text))
        wide = "".join(map(_for_re2, tokens))
        self._in_line = _compiled(wide, sought.ignore_case)
        if self._in_line.programsize > MAX_REGEX_STEPS:
            raise BadInputError("the regular expression is too large; use smaller counts in {}, or split it")
        self._in_chunk = None if _ANCHORS_TO_WHOLE_TEXT.search(wide) else _compiled(f"(?m){wide}", sought.ignore_case)
        self._has_edges = any(token in _WORD_EDGES for token in tokens)
        needs_unicode = self._has_edges or any(token in _CLASSES or "[:" in token for token in tokens)
        self._exact = _compiled_exactly(tokens, sought.ignore_case) if needs_unicode else None
        self._deadline = float("inf")
        if any(self._column(blank) is not None for blank in (b"\t", *(b" " * count for count in (0, 1, 2, 4, 8)))):
            raise BadInputError("the pattern matches blank lines, which are not indexed; use grep, or add a \\S")
        self._deadline = time.monotonic() + REGEX_SECONDS
        self.ignore_case = sought.ignore_case or bool(_FLAGS.search(wide))
        self.clues = _clues(iter(tokens))

    def may_match(self, text: bytes) -> bool:
        """A quick test of many lines at once."""
        self._seconds_left()
        return not self._in_chunk or len(text) > 2 * MAX_MATCH_BYTES or bool(self._in_chunk.search(text))

    def lines(self, chunk: str) -> list[MatchingLine]:
        """The lines of a chunk that match. Raises TimeoutError once the time is up."""
        if not self.may_match(encoded := chunk.encode()):
            return []
        columns = ((at, line, self._column(line)) for at, line in enumerate(encoded.split(b"\n")))
        return [MatchingLine(at, line.decode(), column) for at, line, column in columns if column is not None]

    def names(self, chunk: str) -> set[str]:
        """None: what a pattern matches is not taken for a name."""
        return set()

    def _column(self, line: bytes) -> int | None:
        """Where a line matches. RE2 cannot be interrupted, so a very long one is searched in overlapping pieces."""
        for start in range(0, max(len(line) - MAX_MATCH_BYTES, 1), MAX_MATCH_BYTES):
            seconds = self._seconds_left()
            if match := self._in_line.search(line, start, start + 2 * MAX_MATCH_BYTES):
                if self._exact and (self._has_edges or not line.isascii()):
                    exact = self._exact.search(line.decode(), timeout=seconds, concurrent=True)
                    return exact.start() if exact else None
                return len(line[: match.start()].decode(errors="ignore"))
        return None

    def _seconds_left(self) -> float:
        if (seconds := min(self._deadline - time.monotonic(), 60)) < 0:
            raise TimeoutError
        return seconds


def pattern_for(sought: Sought) -> TextPattern | RegexPattern:
    """The test of lines for what is sought."""
    return RegexPattern(sought) if sought.matching is Matching.REGEX else TextPattern(sought)


def could_match(sought: Sought, text: str) -> bool:
    """A quick test of a whole file's text. It is never false for one with a matching line."""
    if sought.matching is Matching.REGEX:
        try:
            return bool(RegexPattern(sought).lines(text))
        except TimeoutError:
            return True
    written = sought.text.removeprefix("#")
    wanted = last_name(written) if sought.matching is Matching.NAME and is_name(written) else sought.text
    return wanted.strip().removesuffix("()").casefold() in text.casefold()


def other_readings(missed: Sought, similar: Iterable[str]) -> list[tuple[str, Sought]]:
    """What a name that was not found may have meant, each also in words: a pattern, several names, or a similar one."""
    if missed.matching is not Matching.NAME:
        return []
    name, words, as_pattern = missed.text, missed.text.split(), missed._replace(matching=Matching.REGEX)
    if _LIKE_A_PATTERN.search(name):
        return [("its matches as a regular expression", as_pattern)]
    if "*" in name and name.replace("*", "").isidentifier():
        return [("the names that it matches", as_pattern._replace(text=r"\b" + name.replace("*", r"\w*") + r"\b"))]
    if len(words) > 1 and all(word.isidentifier() and not (word.isalpha() and word.islower()) for word in words):
        return [("each of its names", as_pattern._replace(text=rf"\b({'|'.join(words)})\b"))]
    return [(spelling, missed._replace(text=spelling)) for spelling in similar]


def _tokens(pattern: str) -> Iterator[str]:
    """The parts of a pattern, respelt where grep reads them otherwise than both engines. Raises where that fails."""
    tokens = _TOKEN.findall(pattern)
    for at, token in enumerate(tokens):
        before, after = tokens[at - 1] if at else "(", tokens[at + 1 : at + 2]
        if token[0] == "[" and len(token) > 1:
            if _READ_TWO_WAYS.search(token) or (token.endswith("\\]") and "]" in tokens[at:]):
                raise BadInputError(
                    f"grep -E and Perl read {token[:40]} differently; within brackets write [:alnum:]_ for \\w, "
                    f"[:space:] for \\s and 0-9 for \\d, and put ] first and - last"
                )
            yield "[" + re.sub(r"\[(?!:\w+:\])|\\", r"\\\g<0>", token[1:])
        elif token in (r"\'", r"\`", r"\Q", r"\C"):
            raise BadInputError(f"grep -E and Perl read {token} differently; leave out the backslash")
        elif token in (r"\n", r"\r"):
            raise BadInputError(f"each line is searched alone, so {token} cannot match; write $ for the end of a line")
        elif not _REPEAT.fullmatch(token):
            yield re.escape(token) if token[0] in "{}" else token
        elif before in ("^", "$", *_WORD_EDGES) or (_REPEAT.fullmatch(before) and (token != "?" or before[0] == "{")):
            raise BadInputError(f"{token} has nothing to repeat after {before}; put that in brackets, or escape it")
        elif not _REPEAT.fullmatch(before):
            yield "*" if (token, after) == ("+", ["?"]) else token.replace("{,", "{0,")


def _for_re2(token: str) -> str:
    """A part that matches all that the token does, in any script, and in ASCII nothing else but for word edges."""
    if token in _WORD_EDGES:
        return "(?:)"
    if token[0] == "[" and "[:" in token and token[1] != "^":
        return f"(?:{token}|[{_BEYOND_ASCII}])"
    return _CLASSES.get(token, token)


def _clues(tokens: Iterator[str]) -> list[str]:
    """Texts of which every match holds one, up to the end of the group. None if there are no such texts."""
    clues: list[str] = []
    choices: list[list[str]] = [[""]]
    """For the branch in hand. The last is the run of plain characters that is being read."""
    last_is_group = False
    for token in tokens:
        if token in ("|", ")"):
            clues += _best(choices) or [""]
            choices = [[""]]
            if token == ")":
                break
        elif _FLAGS.fullmatch(token) and token[-1] == ")":
            choices.append([""])
        elif token[0] == "(":
            choices += [_clues(tokens), [""]]
        elif _REPEAT.fullmatch(token):
            if token != "+" and last_is_group:
                del choices[-2]
            choices[-1:] = [[choices[-1][0][: None if token == "+" else -1]], [""]]
        elif re.fullmatch(r"[^.^$]|\\[^\w<>]", token):
            choices[-1] = [choices[-1][0] + token[-1]]
        else:
            choices.append([""])
        last_is_group = token[0] == "(" and token[-1] != ")"
    else:
        clues += _best(choices) or [""]
    return clues if len(clues) <= _MOST_CLUES and min(map(len, clues)) >= _SHORTEST_CLUE else []


def _best(choices: list[list[str]]) -> list[str]:
    """The set of texts that is quickest to look for: few, and long."""
    return max(choices, key=lambda texts: min(min(map(len, texts)), 6) / len(texts) ** 0.5 if texts else 0)


def _compiled(text: str, ignore_case: bool) -> Any:
    import re2  # slow to load, and a plain `refs` has no use for it

    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.never_capture, options.log_errors = True, False
    try:
        return re2.compile(text.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")[:_LONGEST_REASON]
        raise BadInputError(
            f"not a regular expression without lookaround or backreferences ({reason}); --literal finds exact text"
        ) from error


def _compiled_exactly(tokens: list[str], ignore_case: bool) -> Any:
    import regex

    spelt = _WORD_EDGES | {r"\z": r"\Z", r"\d": "[0-9]", r"\D": "[^0-9]"}
    try:
        return regex.compile("".join(spelt.get(token, token) for token in tokens), regex.I if ignore_case else 0)
    except (regex.error, RecursionError) as error:
        raise BadInputError(f"not a regular expression of grep -E ({error}); --literal finds exact text") from error
