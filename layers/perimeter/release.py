"""The one way from a file's bytes to text that may be stored or shown. The index, `read` and `fold` all take it."""

import marshal
import zlib
from bisect import bisect_left
from typing import NamedTuple

from ...vaults.index.skip_causes import SkipCause
from ...vaults.tiers import Tier, note_tier
from ..parsing.outline import Alias, Document, Import, Outline, Symbol
from .admitted import Admitted, Skipped
from .injection import injection_lines, injections_in_file

WITHHELD_NAME = "(withheld)"
_MARSHAL_VERSION = 4


class Released(NamedTuple):
    """A file's text and structure, fit to be stored or shown."""

    document: Document
    """Its secrets are redacted."""
    tier: Tier
    injections: list[int]
    """The lines that give orders to a model, fake a marker or hide characters."""

    def is_injected(self, start: int, end: int) -> bool:
        """Whether any line from `start` to `end` is flagged as an injection."""
        return _any_between(self.injections, start, end)

    def stored(self) -> bytes:
        """The file as the index stores a large one. The names that it mentions are left out: only search uses them."""
        kind, text, outline, dreams, front_matter = self.document
        rows = [list(map(tuple, each)) for each in (outline.symbols, outline.imports, outline.aliases)]
        remarks = outline.error_line, outline.problem, outline.approximate
        values = kind, text, rows, remarks, dreams, front_matter, int(self.tier), self.injections
        return zlib.compress(marshal.dumps(values, _MARSHAL_VERSION), 1)

    @classmethod
    def from_stored(cls, stored: bytes) -> "Released":
        """The reverse of `stored`."""
        kind, text, rows, remarks, dreams, front_matter, tier, injections = marshal.loads(zlib.decompress(stored))
        symbols, imports, aliases = rows
        error_line, problem, approximate = remarks
        outline = Outline(
            symbols=list(map(Symbol._make, symbols)),
            imports=list(map(Import._make, imports)),
            aliases=list(map(Alias._make, aliases)),
            error_line=error_line,
            problem=problem,
            approximate=approximate,
        )
        return cls(Document(kind, text, outline, dreams, front_matter), Tier(tier), injections)


def release(admitted: Admitted, data: bytes, default: Tier, *, structure: bool = True) -> Released | Skipped:
    """Reads a file's bytes, redacts its secrets, settles its tier and flags injections."""
    # These compile many patterns, which a process that only reads the index never needs.
    from ..parsing.documents import UnreadableError, read_document
    from ..redaction.redact import redact_source

    try:
        document = read_document(
            admitted.path, data, clean=redact_source, structure=structure, language=admitted.language
        )
    except UnreadableError as error:
        return Skipped(admitted.path, error.cause, error.details)
    tier = note_tier(admitted.rule_tier, default, document.front_matter)
    if tier is Tier.DO_NOT_EXTRACT:
        return Skipped(admitted.path, SkipCause.TIER_FRONT_MATTER)
    if not structure:
        document.outline.problem = "its parser crashed or hung"
    injections = [] if admitted.may_give_orders else injections_in_file(admitted.path, document.text)
    if injections:
        document.outline.symbols = _without_orders(document.outline.symbols, injections)
    return Released(document, tier, injections)


def suspect_lines(lines: list[str]) -> set[int]:
    """Which lines of a flagged passage to withhold, by their indexes.

    It is judged as prose even in a program, since it may begin inside a comment.
    """
    return {number - 1 for number in injection_lines("\n".join(lines))}


def _without_orders(symbols: list[Symbol], injections: list[int]) -> list[Symbol]:
    """Headings and signatures are shown where their text is not, so they must not carry an order out."""
    safe_symbols: list[Symbol] = []
    hidden: list[Symbol] = []
    for symbol in symbols:
        hidden = [outer for outer in hidden if outer.end >= symbol.start]
        if hidden:
            symbol = symbol._replace(scope=WITHHELD_NAME)
        if _any_between(injections, symbol.start, symbol.line):
            if symbol.kind == "heading" or not symbol.name.isidentifier():
                hidden.append(symbol)
                symbol = symbol._replace(name=WITHHELD_NAME, signature=WITHHELD_NAME)
            else:
                symbol = symbol._replace(signature=f"{symbol.name} {WITHHELD_NAME}")
        safe_symbols.append(symbol)
    return safe_symbols


def _any_between(lines: list[int], start: int, end: int) -> bool:
    index = bisect_left(lines, start)
    return index < len(lines) and lines[index] <= end
