"""What `refs` looks for in a line, and what a line that holds a name does with it."""

import io
import re
import time
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, cached_property
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.index.schema import FIELD_MARK, LineKind, Mark
from ...vaults.limits import MAX_MATCH_BYTES, MAX_REGEX_STEPS, REGEX_SECONDS
from ..retrieval.corpus import Corpus, File
from ..retrieval.graph import Graph
from .names import is_name, last_name, letters

# What `refs` looks for, and how a line is tested for it.
#
# A user's regular expression is read as `grep -E` reads it, and goes to RE2, which takes linear time. RE2's classes and
# word edges know only ASCII, so it gets a wider pattern, and `regex` has the last word on the lines where that matters.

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


# Tells what a line that holds a name does with it, and which of the name's definitions it means.

_IMPORT = re.compile(
    r"\s*(?:(?:pub(?:\(\w+\))? |static )?(?:import|use|alias) (?!=)|using [\w. =]+;|from \S+ import\b|# ?include\b"
    r"|export (?:type )?[{*]|__all__\b|(?:const|let|var) [^(]*= *require\(|\} *(?:from\b|= *require\())"
)
_NAMES_ALONE = re.compile(r"""\s*+(?:(?:type )?["']?[\w$:.]++["']?(?: as [\w$]++)?\s*+(?:,\s*+|\Z))*+(?:(?:#|//).*)?""")
_TRAILING_COMMENT = re.compile(r"""(?:[^"'`#/]++|"[^"]*+"|'[^']*+'|`[^`]*+`|(?<!\s)[#/]|[#/](?![\s/]))*+(?:#|//)\s""")
_ACCESS = r"(?:\??\.|::?|->|#)"
_SELF = frozenset({"self", "this", "cls", "Self", "static"})
_LONGEST_LINE = 1000
_SHORT_NAME = 4
_MOST_DECLARING_FILES = 100
_BUILT_IN = (dict, list, set, str, io.TextIOBase)


class Use(Enum):
    """What a line of code does with a name."""

    CALL = auto()
    OTHER = auto()
    IMPORT = auto()
    COMMENT = auto()


class Verdict(Enum):
    """Whether a line means one definition of a name."""

    YES = auto()
    MAYBE = auto()
    NO = auto()


class FileLines:
    """The indexed lines of files, each file read once."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.of = cache(self._read)

    def _read(self, file: File) -> dict[int, tuple[str, int]]:
        """Each line's text and its chunk's marks, by number. Blank lines between chunks are missing."""
        corpus = self._corpus
        return {
            number: (line, corpus.marks.item(position))
            for position, text in corpus.texts(file.positions).items()
            for number, line in enumerate(text.split("\n"), corpus.start.item(position))
        }


def use_of(corpus: Corpus, lines: FileLines, position: int, at: int, line: str, span: tuple[int, int]) -> Use:
    """What the line with index `at` in a chunk does with the name that lies at `span`."""
    if corpus.line_kinds[corpus.first_line[position] + at] == LineKind.COMMENT:
        return Use.COMMENT
    line = line[:_LONGEST_LINE]
    if _IMPORT.match(line):
        return Use.IMPORT
    if _TRAILING_COMMENT.match(line, 0, span[0]):
        return Use.COMMENT
    if line.startswith(("(", "!(", "<", "?.("), span[1]) or line.endswith(("<", "@"), 0, span[0]):
        return Use.CALL
    if not corpus.marks.item(position) & Mark.FUNCTION and _NAMES_ALONE.fullmatch(line):  # perhaps of a long import
        numbered, number = lines.of(corpus.file(position)), corpus.start.item(position) + at
        while number in numbered and _NAMES_ALONE.fullmatch(numbered[number][0][:_LONGEST_LINE]):
            number -= 1
        if number in numbered and _IMPORT.match(numbered[number][0]) and numbered[number][0].rstrip()[-1] in "({[,\\":
            return Use.IMPORT
    return Use.OTHER


class Meaning:
    """One meaning of a name: the member of a class or a module, or what one file defines."""

    def __init__(
        self, corpus: Corpus, graph: Graph, lines: FileLines, owner: str, name: str, defined_in: tuple[str, str] | None
    ) -> None:
        self._corpus, self._graph, self._lines, self._name = corpus, graph, lines, name
        definitions = [*corpus.definitions(name).items(), *corpus.definitions(FIELD_MARK + name).items()]
        self._all = {position for _, positions in definitions for position in positions}
        here = {at for file, each in definitions for at in each if defined_in in (None, (file.source.name, file.path))}
        members = {at for at in here if not owner or self._class_at(at) == owner}
        self.own = members or {at for at in here if self._is_of(at, owner)}
        """The chunks that define it. A class comes before the module that is named after it."""
        self._files = {corpus.file(position) for position in self.own}
        self._classes = {self._class_at(position) for position in self.own} - {""}
        self._is_member = bool(self.own) and all(map(self._class_at, self.own))
        modules = [] if self._is_member else [file.module[-1] for file in self._files]
        self._owners = {letters(each) for each in (owner, *self._classes, *modules) if each}
        self._has_rivals = any(position not in self.own for position in self._all)
        self.is_common = len(name) <= _SHORT_NAME or any(hasattr(kind, name.lower()) for kind in _BUILT_IN)
        """Whether the name is likely to be a member of the language's own types too."""
        self._written = re.compile(
            rf"(?:(?P<receiver>(?<![\w$])[\w$]++)?(?P<call>\([^()]*+\)|\{{[^{{}}]*+\}})?!?(?P<access>{_ACCESS}))?"
            rf"(?<!\w){re.escape(name)}(?!\w)"
        )
        self._declared = cache(self._declared_as_owner)

    def verdict(self, position: int, line: str, *, defines: bool) -> Verdict:
        """Whether a line means it. It is NO only where the line provably means something else."""
        if defines:
            return Verdict.YES if position in self.own else Verdict.NO
        verdicts = [self._verdict(position, found) for found in self._written.finditer(line)]
        return min(verdicts, key=lambda verdict: verdict.value, default=Verdict.NO)

    def is_known_to(self, file: File) -> bool:
        """Whether a file holds the definition, or imports one that does."""
        return not self._files.isdisjoint([file, *self._graph.imports.files_of(file)])

    def _verdict(self, position: int, found: re.Match[str]) -> Verdict:
        file, receiver = self._corpus.file(position), (found["receiver"] or "").lstrip("$")
        if letters(receiver) in self._owners:
            return Verdict.YES
        if not self.own:
            return Verdict.NO
        if found["access"] and self._is_member:
            subject = self._class_at(position) if receiver in _SELF or receiver == "super" else receiver
            if subject in self._classes or subject in self._declared(file):
                overridden = receiver in _SELF and subject not in self._classes and self._has_own(file, subject)
                return Verdict.NO if overridden else Verdict.YES
            if receiver in _SELF and self._has_own(file, subject):
                return Verdict.NO
            if found.string.endswith((".", "->"), 0, found.start()) and receiver in self._fields:
                return Verdict.YES
        how = "self" if receiver in _SELF else "?" if found["call"] and not receiver[:1].isupper() else receiver
        targets, is_sure = self._graph.meaning(position, self._name, (how or "?") if found["access"] else "")
        if is_sure and targets and self.own.issuperset(targets):
            return Verdict.YES
        if is_sure and self.own.isdisjoint(targets):
            named = any(self._graph.belongs(target, self._name, receiver.lower()) for target in targets)
            if named or (not found["access"] and targets) or (found["access"] and not targets):
                return Verdict.NO
        if found["access"]:
            return Verdict.MAYBE
        if self._is_member:  # a bare name means a member only where `self` goes unsaid, which the graph knows
            return Verdict.MAYBE if self.own.intersection(targets) else Verdict.NO
        return Verdict.YES if file in self._files or not self._has_rivals else Verdict.MAYBE

    @cached_property
    def _fields(self) -> set[str]:
        """The names declared to be of the class in any file. A field is often used far from where it is declared."""
        positions = (position for name in sorted(self._classes) for position in self._graph.mentioning(name))
        files = sorted(set(map(self._corpus.file, positions)), key=lambda file: (file.stored.role, file.path))
        return {name for file in files[:_MOST_DECLARING_FILES] for name in self._declared(file)}

    def _is_of(self, position: int, owner: str) -> bool:
        is_class = self._class_at(position).lower() == owner.lower()
        return is_class or self._graph.belongs(position, self._name, owner.lower())

    def _class_at(self, position: int) -> str:
        """The class that a chunk belongs to, if any. A field lies in the chunk of its class."""
        *scopes, last = self._corpus.symbol(position).split(".")
        if self._corpus.marks.item(position) & Mark.CLASS and last != self._name:
            return last
        return next((scope for scope in reversed(scopes) if not scope.islower()), "") or (
            scopes[-1] if scopes and self._corpus.file(position).family == "go" else ""
        )

    def _has_own(self, file: File, class_name: str) -> bool:
        return any(self._class_at(each) == class_name for each in file.callables(self._name) if each not in self.own)

    def _declared_as_owner(self, file: File) -> set[str]:
        """The names that a file declares to be of the class, by a type, a constructor or inheritance."""
        owner = "|".join(map(re.escape, self._classes))
        module = "|".join(re.escape(part) for each in self._files for part in each.module)
        lines = [line[:_LONGEST_LINE] for line, _ in self._lines.of(file).values()]
        declaration = re.compile(
            rf"\b(\w+)\??(?: *:?=|:)? *(?:new |await )?[&*\"]*(?:(?:{module})\.)*(?:New)?(?<![a-vx-z_])(?:{owner})\b"
            rf"|(?<![\w.])(?:{owner})[ &*?]+\$?(\w+) ?[=;,)]|\bclass (\w+)[^=]*\b(?:{owner})\b"
        )
        holding = (line for line in lines if any(name in line for name in self._classes))
        return {name for line in holding for names in declaration.findall(line) for name in names if name}
