"""Makes a citation: a fingerprint of some code, by which `staleness` finds that code again."""

import hashlib
import textwrap
import zlib
from collections.abc import Callable
from functools import lru_cache

from ...vaults.errors import BadInputError
from ..answers.read import Target, passages
from ..parsing.outline import Document
from ..perimeter.admitted import Admitted, read_admitted
from ..perimeter.release import Released
from ..reply import located
from ..text.decoding import split_lines
from ..text.terms import terms
from ..tiers import Tier
from ..visible_files import VisibleFiles
from ..worktree import is_committed
from .line_sums import sums_of
from .records import Citation

_DISTINCTIVE_CHARS = 60
_CLUES = 4
_LINES_WITH_CLUES = 20


def cite(vault: str, visible: VisibleFiles, target: Target, read_file: Callable[[], Released]) -> Citation:
    """The citation of a symbol, some lines or a whole file. `read_file` reads that file, as its tier allows."""
    path = target.path
    digest = file_digest(visible, path)
    released = read_file()
    found, _ = passages(vault, False, target, released)
    names = list(dict.fromkeys(passage.symbol for passage in found))
    if len(names) > 1:
        raise BadInputError(f"{located(vault, path)} has several of that name; cite one of {', '.join(names)}")
    whole_file = target.end is None and target.start == 1
    span = None if whole_file else (target.start, target.end or len(split_lines(released.document.text)))
    citation = fingerprint(vault, path, released.document, "".join(names), span)
    if file_digest(visible, path) != digest:  # it was saved meanwhile, so the digest may not be of what was read
        digest = ""
    return citation.model_copy(update={"file": digest, "committed": is_committed(visible.root, path)})


def file_digest(visible: VisibleFiles, path: str) -> str:
    """A digest of a whole file. Empty for one that is missing, or private by its name."""
    data = _file_bytes(visible, path)
    return "" if data is None else hashlib.sha256(data).hexdigest()[:16]


def line_checksums(visible: VisibleFiles, path: str) -> frozenset[int]:
    """The `line_checksum` of each of a file's lines."""
    return _checksums_of(_file_bytes(visible, path) or b"")


@lru_cache(maxsize=16)  # answers keep pointing into the same few files, and those are often the longest
def _checksums_of(data: bytes) -> frozenset[int]:
    lines = set(map(str.strip, data.decode("utf-8-sig", "replace").split("\n")))
    return frozenset(map(zlib.crc32, map(str.encode, lines)))


def _file_bytes(visible: VisibleFiles, path: str) -> bytes | None:
    admitted = visible.perimeter.admit(path)
    if not isinstance(admitted, Admitted):
        return None
    tier = visible.perimeter.default_tier if admitted.rule_tier is None else admitted.rule_tier
    if tier > Tier.SEMI_PRIVATE:
        return None
    try:
        return read_admitted(visible.root, admitted)
    except OSError:
        return None


def code_digest(lines: list[str]) -> str:
    """A digest of some code, without its blank lines and common indentation."""
    code = textwrap.dedent("\n".join(line.rstrip() for line in lines if line.strip()))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def line_checksum(line: str) -> int:
    """A cheap checksum of one line, which says where `code_digest` is worth trying."""
    return zlib.crc32(line.strip().encode())


def spans_with_code(lines: list[str], citation: Citation) -> list[tuple[int, int]]:
    """The first and last line of each place in a file that has exactly the cited code, the nearest first."""
    numbers = [at for at, line in enumerate(lines, 1) if line.strip()]
    spans = [
        (start, end)
        for start, end in zip(numbers, numbers[citation.lines - 1 :], strict=False)
        if line_checksum(lines[start - 1]) == citation.first and code_digest(lines[start - 1 : end]) == citation.digest
    ]
    return sorted(spans, key=lambda span: abs(span[0] - citation.start))


def symbol_span(document: Document, qualified: str) -> tuple[int, int] | None:
    """The first and last line of the symbol with this whole name. Overloads count as one."""
    symbols = [symbol for symbol in document.outline.symbols if symbol.qualified == qualified]
    if not qualified or not symbols:
        return None
    return min(symbol.start for symbol in symbols), max(symbol.end for symbol in symbols)


def enclosing_symbol(document: Document, start: int, end: int) -> str:
    """The whole name of the innermost symbol around these lines. Empty if there is none."""
    around = [each for each in document.outline.symbols if each.lead <= start and end <= each.end]
    return around[-1].qualified if around else ""


def fingerprint(vault: str, path: str, document: Document, symbol: str, span: tuple[int, int] | None) -> Citation:
    """The citation of a symbol, else of a `span` of lines, else of the whole document."""
    lines = split_lines(document.text)
    if symbol:
        form = "symbol"
    elif span:
        form = "lines"
    else:
        form = "file"
    start, end = symbol_span(document, symbol) or span or (1, len(lines))
    not_blank = [number for number in range(start, min(end, len(lines)) + 1) if lines[number - 1].strip()]
    if not not_blank:
        raise BadInputError(f"{located(vault, path)} has no text there; cite lines that say something")
    start, end = not_blank[0], not_blank[-1]
    code = lines[start - 1 : end]
    clues = sorted(dict.fromkeys(terms("\n".join(code[:_LINES_WITH_CLUES]))), key=len, reverse=True)
    if form == "symbol":
        clues = terms(symbol.rpartition(".")[2])[:1] + clues
    elif form == "lines":
        symbol = enclosing_symbol(document, start, end)
    return Citation(
        vault=vault,
        path=path,
        form=form,
        symbol=symbol[:4096],
        start=start,
        end=end,
        digest=code_digest(code),
        lines=len(not_blank),
        first=line_checksum(code[0]),
        distinctive=sum(len(line.strip()) for line in code) >= _DISTINCTIVE_CHARS,
        clues=tuple(dict.fromkeys(clues))[:_CLUES],
        line_sums=sums_of(lines, start, end).packed(),
    )
