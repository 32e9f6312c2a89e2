"""Finds the secrets that no word beside them names, by where they stand.

A block's key or a table's header speaks for the values under it. A call that connects to a service, a variable of the
environment and a pipe into a program that reads a password each speak for the value that they are given.
"""

import re
from collections.abc import Iterator
from itertools import islice

from .secret_values import HEX, UUID, Span, is_ordinary, looks_generated, looks_strong
from .secret_words import Cue, cue_of, nearest_cue, words_of

_MOST_LINES_BELOW = 200
_SHORTEST_GENERATED = 16
_LONGEST_LINE = 400
_DIGEST_LENGTHS = (40, 64)

_NEXT_LINE = re.compile(r"\n([^\r\n]*+)\r?")
_BLOCK_KEY = re.compile(r"""(?P<indent>[ \t]*+)(?:\w+ ){0,2}["'$]?(?P<name>[\w-]+)["']? ?(?::|=>?) ?[{\[(]?\s*""")
_ENTRY = re.compile(
    r"""[ \t-]*+(?:["']?(?P<name>[\w.-]+)["']? ?(?::|=>?) *)?["']?(?P<value>[\w+/=.~!@#$%^&*-]++)["']?,?\s*"""
)
_MANIFEST = re.compile(r"""[ \t]*kind: ["']?Secret["']?\s*""")
_MANIFEST_DATA = re.compile(r"^([ \t]*)(?:data|stringData):[ \t]*(?=\r?$)", re.MULTILINE)
_MANIFEST_CHARS = 2000
_HEADER = re.compile(r"""[\w "*`-]*+(?P<separator>[|\t,;])[\w "*`|\t,;-]++\r?""")
_CELL_PADDING = " \"`'"

_CONNECTING_CALL = re.compile(
    r"(?:[cC]onnect(?:ion)?|Client|Bot|bot\.run|A[pP][iI]|PDO|Fernet|Cipher(?:iv)?|Hmac|require\([^()]+\))"
    r"""\((?:[^()]*, ?)?(?:b|\[\]byte\()?["']\Z"""
)
_ENVIRONMENT_NAME = re.compile(r"""(?:export |ENV | *- )?(?P<name>[A-Z][A-Z0-9_]+)=["']?""")
_NAMED_ID = re.compile(r"[a-z]{3,12}[-_]")
_AFTER_ACCOUNT = [
    re.compile(rf"""{name}(?<=["']{name})["'], ?["']([^\s"'\\]{{8,100}})["']""") for name in ("root", "admin")
]
_PIPED = re.compile(
    r"""echo (?:-n )?["']?(?:\w+:)?([^\s"'|$]{6,100})["']? ?\| ?"""
    r"(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{0,200}--(?:password-stdin|with-token))"
)


def secrets_under_headings(text: str, lines: list[Span]) -> Iterator[Span]:
    """The secrets in the blocks, tables and Kubernetes manifests that these lines open."""
    covered_to = 0
    for start, end in lines:
        if end - start > _LONGEST_LINE or start < covered_to:
            continue
        line, found = text[start:end], []
        if _MANIFEST.fullmatch(line):
            found = list(_in_manifest(text, start, end))
        elif key := _BLOCK_KEY.fullmatch(line):
            if cue := _telling_cue(key["name"]):
                found = list(_in_block(text, end, key["indent"], cue))
        elif (header := _HEADER.fullmatch(line)) and not _continues_table(text, start, line, header["separator"]):
            found = list(_in_columns(text, line, end, header["separator"]))
        yield from found
        covered_to = found[-1][1] if found else covered_to


def secrets_given_to_programs(text: str, long_words: list[Span]) -> Iterator[Span]:
    """The secrets among a connecting call's arguments, in the environment, and in a pipe."""
    for start, end in long_words:
        line_start = text.rfind("\n", max(start - _LONGEST_LINE, 0), start) + 1
        if start - line_start < _LONGEST_LINE and _is_given(
            text[line_start:start], text[start:end], text[end : end + 3]
        ):
            yield start, end
    for pattern in _AFTER_ACCOUNT:
        for found in pattern.finditer(text):
            if (looks_strong(found[1]) or _is_generated(found[1])) and not is_ordinary(found[1]):
                yield found.span(1)
    for found in _PIPED.finditer(text):
        if not is_ordinary(found[1]):
            yield found.span(1)


def _is_given(before: str, value: str, after: str) -> bool:
    """Whether a long word is all of a connecting call's argument, or of a variable not named as harmless."""
    if not before.endswith(("'", '"', "=")) or after.lstrip("=")[:1] not in ("", "'", '"', "\r", "\n"):
        return False
    if variable := _ENVIRONMENT_NAME.fullmatch(before):
        is_id = _NAMED_ID.match(value) or (HEX.fullmatch(value) and len(value) in _DIGEST_LENGTHS)
        is_given = not is_id and nearest_cue(words_of(variable["name"]))[0] is not Cue.HARMLESS
    else:
        is_given = "(" in before and bool(_CONNECTING_CALL.search(before))
    return is_given and _is_generated(value) and not UUID.search(value)


def _telling_cue(name: str) -> Cue | None:
    """What a key or a column's name says of its values, if it ends in a word for a secret."""
    words = words_of(name)
    cue = cue_of(words) if words else None
    return cue if cue in (Cue.PASSWORD, Cue.SECRET, Cue.LOGIN) else None


def _lines_below(text: str, position: int) -> Iterator[re.Match[str]]:
    return islice(_NEXT_LINE.finditer(text, position), _MOST_LINES_BELOW)


def _entries(text: str, position: int, indent: str) -> Iterator[re.Match[str]]:
    """Each `name: value` or lone value on the lines that are indented under a key."""
    for line in _lines_below(text, position):
        if not line[1].startswith((f"{indent} ", f"{indent}\t", f"{indent}- ")):
            return
        if entry := _ENTRY.fullmatch(text, *line.span(1)):
            yield entry


def _in_block(text: str, position: int, indent: str, cue: Cue) -> Iterator[Span]:
    for entry in _entries(text, position, indent):
        is_named_harmless = nearest_cue(words_of(entry["name"] or ""))[0] is Cue.HARMLESS
        if not is_named_harmless and not UUID.search(entry["value"]) and _is_secret(entry["value"], cue):
            yield entry.span("value")


def _in_manifest(text: str, start: int, end: int) -> Iterator[Span]:
    """Every value of a Kubernetes Secret. Tools print its data above its kind, and people below."""
    indent = text[start : text.index("kind", start)]
    first, last = max(start - _MANIFEST_CHARS, 0), end + _MANIFEST_CHARS
    for border in ("\n---", f"\n{indent}kind:"):
        first = max(first, text.rfind(border, first, start))
        if (below := text.find(border, end, last)) >= 0:
            last = below
    for data in _MANIFEST_DATA.finditer(text, first, last):
        for entry in _entries(text, data.end(), data[1]) if data[1] == indent else ():
            value = entry["value"]
            if len(value) >= 8 and not is_ordinary(value) and (looks_generated(value) or looks_strong(value)):
                yield entry.span("value")


def _continues_table(text: str, start: int, line: str, separator: str) -> bool:
    """Whether the line above has as many cells, so that this one is a row and no header."""
    above = text[max(start - _LONGEST_LINE, 0) : start].removesuffix("\n").rpartition("\n")[2]
    return above.count(separator) == line.count(separator)


def _in_columns(text: str, header: str, position: int, separator: str) -> Iterator[Span]:
    """The secrets in the rows of a Markdown table or a CSV file, where the header names their column."""
    names = header.split(separator)
    cues = [_telling_cue(name) for name in names]
    for row in _lines_below(text, position) if any(cues) else ():
        cells, start = row[1].split(separator), row.start(1)
        if len(cells) != len(names):
            return
        for cell, cue in zip(cells, cues, strict=True):
            value = cell.strip(_CELL_PADDING)
            if cue and " " not in value and _is_secret(value, cue):
                yield start + cell.index(value), start + cell.index(value) + len(value)
            start += len(cell) + len(separator)


def _is_secret(value: str, cue: Cue) -> bool:
    is_password = cue is Cue.PASSWORD and looks_strong(value) and not is_ordinary(value)
    return is_password or _is_generated(value)


def _is_generated(value: str) -> bool:
    return len(value) >= _SHORTEST_GENERATED and looks_generated(value) and not is_ordinary(value)
