"""Tells what a line that holds a name does with it, and which of the name's definitions it means."""

import io
import re
from enum import Enum, auto
from functools import cache, cached_property

from ...vaults.index.schema import FIELD_MARK, LineKind, Mark
from ..answers.targets import letters
from ..retrieval.corpus import Corpus, File
from ..retrieval.graph import Graph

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
