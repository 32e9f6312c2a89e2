"""Makes a citation, which is a fingerprint of some code, and follows that code through an edit of its file.

A citation keeps no copy of the code: only a digest of it, and a short checksum of each line. So removed lines are
quoted if git has them, and are otherwise counted.
"""

import hashlib
import textwrap
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ...vaults.git import Git
from ...vaults.tiers import Tier
from ..answers.read import passages
from ..answers.targets import Target
from ..git.repositories import owner_of
from ..git.worktree import is_committed
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import Admitted, read_admitted
from ..perimeter.injection import injection_lines
from ..perimeter.release import Released
from ..redaction.redact import redact_source
from ..reply import located
from ..retrieval.question import STOP_WORDS
from ..text.decoding import decode, split_lines
from ..text.display import clip_to_bytes, counted, one_line
from ..text.terms import terms
from .records import Citation

_DISTINCTIVE_CHARS = 60
_CLUES = 4
_LINES_WITH_CLUES = 20
_MOST_SUMMED_LINES = 300
"""A longer citation keeps no checksums of its own lines."""
_NEIGHBOURS = 3
_DIGITS = 4
_QUOTED_BYTES = 70
_MOST_COMPARED_LINES = 20_000
_LINES_FOR_ONE = 4
"""A cited line is taken to have become at most so many."""
_LINES_OF_A_SMALL_FILE = 2000
_LINES_OF_A_SMALL_EDIT = 5
_LINES_TO_SPARE_ONE = 6
"""In shorter code, any line may be the one that a memory means."""
_FILLER_TERMS = frozenset(terms(" ".join(STOP_WORDS)))


class LineSums(NamedTuple):
    """A short checksum for each line of some code, and for a few lines around it. Blank lines have none."""

    above: list[str]
    code: list[str]
    below: list[str]

    def packed(self) -> str:
        """The checksums as a citation stores them."""
        return ":".join(map("".join, self)) if len(self.code) <= _MOST_SUMMED_LINES else ""


class Original(NamedTuple):
    """What is known of cited code as it was."""

    sums: LineSums
    lines: list[str] | None
    """Without the blank ones. None if git does not have that version."""


class SmallEdit(NamedTuple):
    """The lines of an edit that leaves most of a cited symbol as it was. Of cited lines, each one counts."""

    kept: list[str]
    changed: list[str]
    """Those that were added and, if git has them, those that were removed."""
    removed: int
    is_whole: bool
    """The removed lines are among the changed ones."""


class Edit(NamedTuple):
    """What became of cited code."""

    start: int
    end: int
    """Where it stands now or, if it was deleted, the gap that it left."""
    summary: str
    deleted: bool = False
    only_grew: bool = False
    small: SmallEdit | None = None

    def bears_on(self, text: str, symbol: str) -> bool:
        """Whether the edit may have made `text` untrue: it is large, or it touches the lines that the text speaks of.

        A line is spoken of as far as it has the text's words, each counting less the more lines have it.
        """
        if self.small is None:
            return True
        kept, changed, removed, is_whole = self.small
        said = set(terms(text)) - _FILLER_TERMS - set(terms(symbol))
        shared = [said.intersection(terms(line)) for line in (*kept, *changed)]
        lines_with = Counter(term for each in shared[: len(kept)] for term in each)
        scores = [sum(1 / (lines_with[term] + (at >= len(kept))) for term in each) for at, each in enumerate(shared)]
        best_kept, best_changed = max(scores[: len(kept)]), max(scores[len(kept) :], default=0)
        if not is_whole and any(term.isdigit() and term not in lines_with for term in said):
            return True  # its number may have stood on a line that is gone
        if best_kept or best_changed:
            return 2 * best_changed >= best_kept
        return bool(removed) and (not is_whole or len(kept) + removed < _LINES_TO_SPARE_ONE * removed)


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
    """The checksum of each of a file's lines, as `Citation.first` has one."""
    return _checksums_of(_file_bytes(visible, path) or b"")


def code_digest(lines: list[str]) -> str:
    """A digest of some code, without its blank lines and common indentation."""
    code = textwrap.dedent("\n".join(line.rstrip() for line in lines if line.strip()))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def spans_with_code(lines: list[str], citation: Citation) -> list[tuple[int, int]]:
    """The first and last line of each place in a file that has exactly the cited code, the nearest first."""
    numbers = [at for at, line in enumerate(lines, 1) if line.strip()]
    spans = [
        (start, end)
        for start, end in zip(numbers, numbers[citation.lines - 1 :], strict=False)
        if _line_checksum(lines[start - 1]) == citation.first and code_digest(lines[start - 1 : end]) == citation.digest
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
        first=_line_checksum(code[0]),
        distinctive=sum(len(line.strip()) for line in code) >= _DISTINCTIVE_CHARS,
        clues=tuple(dict.fromkeys(clues))[:_CLUES],
        line_sums=_sums_of(lines, start, end).packed(),
    )


def committed_lines(root: Path, commit: str, path: str) -> list[str]:
    """A file's lines in a commit, redacted. Empty if git does not have it."""
    if not commit or "\0" in path:
        return []
    owner = owner_of(root, path)
    data = Git(owner.folder).blob(f"{commit}:./{owner.inside(path)}")
    return split_lines(redact_source(decode(data) or "")) if data else []


def original_of(citation: Citation, committed: list[str]) -> Original | None:
    """The cited code, from the lines of its file in the memory's commit, or else from the citation's checksums."""
    for start, end in spans_with_code(committed, citation)[:1]:
        code = [line for line in committed[start - 1 : end] if line.strip()]
        return Original(_sums_of(committed, start, end), code)
    sums = _unpack(citation.line_sums)
    return Original(sums, None) if sums else None


def follow_edit(
    citation: Citation, original: Original, lines: list[str], symbol: tuple[int, int] | None
) -> Edit | None:
    """Finds in a file's `lines` what became of cited code. `symbol` is where its symbol stands, if that is left.

    None if nothing of the code or its neighbours is left to go by.
    """
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    if not numbers or len(numbers) > _MOST_COMPARED_LINES:
        return None
    if citation.form == "file":
        span = 1, len(lines)
    elif citation.form == "symbol" and symbol:
        span = symbol
    else:
        nearby = _around(numbers, symbol, original.sums) if symbol else numbers
        positions = _locate(original.sums, [_line_sum(lines[number - 1]) for number in nearby])
        if positions is None:
            return None
        if not positions:
            before, after = max(positions.start - 1, 0), min(positions.start, len(nearby) - 1)
            summary = _summary([], original, range(len(original.sums.code)))
            return Edit(*_gap(nearby[before], nearby[after]), summary, deleted=True)
        span = nearby[positions[0]], nearby[positions[-1]]
    return _compare(citation, original, span, [line for line in lines[span[0] - 1 : span[1]] if line.strip()])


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


def _line_checksum(line: str) -> int:
    """A cheap checksum of one line, which says where `code_digest` is worth trying."""
    return zlib.crc32(line.strip().encode())


def _line_sum(line: str) -> str:
    """The short checksum of one line, whatever its indentation."""
    return f"{_line_checksum(line):08x}"[:_DIGITS]


def _sums_of(lines: list[str], start: int, end: int) -> LineSums:
    """The checksums of lines `start` to `end` of a file."""
    above = [line for line in lines[: start - 1] if line.strip()][-_NEIGHBOURS:]
    code = [line for line in lines[start - 1 : end] if line.strip()]
    below = [line for line in lines[end:] if line.strip()][:_NEIGHBOURS]
    return LineSums(*(list(map(_line_sum, part)) for part in (above, code, below)))


def _unpack(packed: str) -> LineSums | None:
    """The checksums that a citation stores, if it has any."""
    if not packed:
        return None
    parts = ([part[at : at + _DIGITS] for at in range(0, len(part), _DIGITS)] for part in packed.split(":"))
    return LineSums(*parts)


def _around(numbers: list[int], symbol: tuple[int, int], sums: LineSums) -> list[int]:
    """The lines of a symbol, and as many on each side as a citation has neighbours."""
    above = [number for number in numbers if number < symbol[0]]
    below = [number for number in numbers if number > symbol[1]]
    inside = [number for number in numbers if symbol[0] <= number <= symbol[1]]
    return above[max(len(above) - len(sums.above), 0) :] + inside + below[: len(sums.below)]


def _gap(before: int, after: int) -> tuple[int, int]:
    """The blank lines between two lines, or those two if there are none."""
    return (before + 1, after - 1) if after - before > 1 else (before, after)


def _locate(sums: LineSums, now: list[str]) -> range | None:
    """Which of the checksums `now` stand where the cited lines did. The range is empty if they were deleted."""
    before = sums.above + sums.code + sums.below
    first, past = len(sums.above), len(sums.above) + len(sums.code)
    offset, window = _likeliest_window(before, now)
    matcher = SequenceMatcher(None, before, window, autojunk=False)
    if sum(block.size for block in matcher.get_matching_blocks()) < min(2, len(before)):
        return None
    found: list[int] = []
    for tag, old_first, old_past, new_first, new_past in matcher.get_opcodes():
        if old_past <= first or old_first >= past:
            continue
        count = old_past - old_first
        if tag == "equal":
            shift = new_first - old_first
            found += [max(old_first, first) + shift, min(old_past, past) + shift]
        elif old_first == 0 and sums.above:  # nothing above it matched, so count back from what did
            found += [max(new_first, new_past - (old_past - first)), new_past]
        elif old_past == len(before) and sums.below:
            found += [new_first, min(new_past, new_first + past - old_first)]
        else:
            found += [new_first, min(new_past, new_first + _LINES_FOR_ONE * count + len(before))]
    return range(offset + min(found), offset + max(found)) if found else None


def _likeliest_window(before: list[str], now: list[str]) -> tuple[int, list[str]]:
    """The stretch of `now` around the most lines of `before`, so that a lone `return` far away is no match."""
    wanted = set(before)
    width = _LINES_FOR_ONE * len(before)
    hits = [at for at, each in enumerate(now) if each in wanted]
    if not hits:
        return 0, []
    best = max(hits, key=lambda at: len(wanted.intersection(now[at : at + width])))
    offset = max(best - width, 0)
    return offset, now[offset : best + 2 * width]


def _compare(citation: Citation, original: Original, span: tuple[int, int], code: list[str]) -> Edit:
    large = len(code) > _LINES_OF_A_SMALL_FILE
    matcher = SequenceMatcher(None, original.sums.code, list(map(_line_sum, code)), autojunk=large)
    blocks = matcher.get_matching_blocks()
    kept_old = [block.a + at for block in blocks for at in range(block.size)]
    kept_new = [block.b + at for block in blocks for at in range(block.size)]
    added = [code[at] for at in sorted(set(range(len(code))).difference(kept_new))]
    only_grew = code_digest([code[at] for at in kept_new]) == citation.digest
    removed = sorted(set(range(len(original.sums.code))).difference(kept_old))
    size, small = max(len(added), len(removed)), None
    if 0 < size <= _LINES_OF_A_SMALL_EDIT and 2 * size < len(original.sums.code) and citation.form == "symbol":
        changed = added + [original.lines[at] for at in removed] if original.lines else added
        small = SmallEdit([code[at] for at in kept_new], changed, len(removed), bool(original.lines or not removed))
    return Edit(*span, _summary(added, original, removed), only_grew=only_grew, small=small)


def _summary(added: list[str], original: Original, removed: Sequence[int]) -> str:
    """An edit in a few words, such as ``added `flush()`, removed 2 lines``."""
    parts = []
    if removed and original.lines:
        parts.append(f"removed {_quoted([original.lines[at] for at in removed])}")
    elif removed:
        parts.append(f"removed {counted(len(removed), 'line')}")
    if added:
        parts.append(f"added {_quoted(added)}")
    return ", ".join(parts) or "indented differently"


def _quoted(lines: list[str]) -> str:
    """The first of some lines that is no comment, and how many more there are. Orders to a model are only counted."""
    if injection_lines("\n".join(lines)):
        return counted(len(lines), "line")
    telling = next((line for line in lines if not line.lstrip().startswith(("#", "//", "/*", "*"))), lines[0])
    quote = f"`{clip_to_bytes(one_line(telling.strip()), _QUOTED_BYTES)}`"
    return f"{quote} and {len(lines) - 1} more" if len(lines) > 1 else quote
