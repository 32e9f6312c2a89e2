"""The edit check: refuses what an edit adds, never what the file already had."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...layers.parsing.languages import language_of
from ...layers.redaction.secret_values import MARK
from ...layers.seals.manifest import MANIFEST, Seals, digest_of
from ...layers.text.decoding import decode
from ...vaults.limits import MAX_FILE_BYTES
from ..config_integrity import configures_tests, is_new_configuration

if TYPE_CHECKING:
    from .source import Occurrence


Rule = Literal["syntax", "stub", "dangerous-call", "gutted-test", "banned-word", "redacted", "sealed", "unchecked"]

_REASONS = {
    "gutted-test": "{owner} no longer asserts anything; mend the code, or what it asserts",
    "stub": "{owner} has no real body; write it, or mark it abstract",
    "dangerous-call": "`{what}` runs text as code; parse the data, or pass a list of arguments",
    "banned-word": "`{owner}` holds the banned word {what!r}; rename it",
}
_RESTORED = "REDACTED only stands for a value that Ridgeline hides; leave that value in the file as it is"
_TOO_SLOW = "it could not be parsed in time; split it"
_AROUND_CHARS = 48
_AS_A_VALUE = re.compile(rf"""["'=:] ?{MARK}\b""")
"""If a secret is gone, the mark as any value is taken for it: its name may have changed in the same edit."""


class Finding(NamedTuple):
    """One thing that the edit check refuses."""

    path: str
    line: int | None
    rule: Rule
    reason: str
    """With its remedy."""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.rule}: {self.reason}"


def check_content(path: str, old: bytes, new: bytes, banned: Sequence[str] = ()) -> list[Finding]:
    """Finds what an edit adds that the rules refuse.

    `old` is empty for a new file. In a file that is not code in one of our languages, only our mark is sought.
    """
    lines = _restored_marks(decode(old) or "", decode(new) or "")
    return [Finding(path, line, "redacted", _RESTORED) for line in lines] + _check_source(path, old, new, banned)


def check_words(path: str, data: bytes, banned: Sequence[str]) -> list[Finding]:
    """Finds every banned word in a file, old or new."""
    from .refused_code import added_words, may_hold
    from .source import ParsedSource

    if (language := language_of(path)) is None or (text := decode(data)) is None or not may_hold(text, banned):
        return []
    try:
        found = added_words(ParsedSource(language, path, ""), ParsedSource(language, path, text), banned)
    except TimeoutError:
        return [Finding(path, None, "unchecked", _TOO_SLOW)]
    return sorted(_as_findings(path, "banned-word", found))


def check_seal(seals: Seals, path: str, new: bytes | None) -> list[Finding]:
    """Refuses an edit that would break a seal.

    `new` is None for a deletion. Writing the sealed bytes back is no change.
    """
    digest = seals.manifest.files.get(path)
    if path.lower() == MANIFEST:
        reason = "only `ridgeline seal` writes the manifest"
    elif digest and (new is None or digest_of(new) != digest):
        reason = "the file is sealed; leave it as it is, or ask the user to change and reseal it"
    elif new is not None and configures_tests(path, new) and is_new_configuration(seals, path):
        reason = "the test configuration is sealed, and this adds to it; ask the user to add and seal it"
    else:
        return []
    return [Finding(path, None, "sealed", reason)]


def _check_source(path: str, old: bytes, new: bytes, banned: Sequence[str]) -> list[Finding]:
    language = language_of(path)
    if language is None or old == new:
        return []
    before, after = decode(old) or "", decode(new)
    gains_a_nul = b"\0" in new and b"\0" not in old and not new.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    if after is None or (before and gains_a_nul):  # a new one may be a video that ends in .ts
        return [Finding(path, None, "syntax", "it is no longer text; take out the NUL bytes")] if before else []
    if len(new) > MAX_FILE_BYTES:
        return [Finding(path, None, "unchecked", f"it is over {MAX_FILE_BYTES:,} bytes; split it")]
    try:
        return sorted(set(_check_code(language, path, before, after, banned)))
    except TimeoutError:
        return [Finding(path, None, "unchecked", _TOO_SLOW)]


def _check_code(language: str, path: str, before: str, after: str, banned: Sequence[str]) -> list[Finding]:
    # A hook that sees an edit to prose loads no parser.
    from .refused_code import added_calls, added_words
    from .source import ParsedSource, added_syntax_error
    from .unfinished import added_stubs, gutted_tests

    old, new = ParsedSource(language, path, before), ParsedSource(language, path, after)
    if error := added_syntax_error(old, new):  # the tree cannot be trusted for the rest
        return [Finding(path, error.line, "syntax", f"{error.what}; correct it")]
    gutted = gutted_tests(old, new)
    stubs = [stub for stub in added_stubs(old, new) if stub.owner not in {test.owner for test in gutted}]
    return [
        *_as_findings(path, "gutted-test", gutted),
        *_as_findings(path, "stub", stubs),
        *_as_findings(path, "dangerous-call", added_calls(old, new)),
        *_as_findings(path, "banned-word", added_words(old, new, banned)),
    ]


def _as_findings(path: str, rule: Rule, occurrences: list["Occurrence"]) -> list[Finding]:
    reason = _REASONS[rule].format
    return [
        Finding(path, line, rule, reason(owner=owner or "a function", what=what)) for line, owner, what in occurrences
    ]


def _restored_marks(before: str, after: str) -> list[int]:
    """The lines of `after` that have our own `REDACTED` where `before` has a secret. Other uses of the word pass."""
    if MARK not in after:
        return []
    from ...layers.redaction.redact import redact_source  # few edits need it

    known = Counter(line.strip() for line in before.split("\n") if MARK in line)
    hidden = Counter(_places(redact_source(before))) - Counter(_places(before))
    kept = Counter(_places(redact_source(after))) - Counter(_places(after))
    lost = hidden - kept
    found = []
    for number, line in enumerate(after.split("\n"), 1):
        if known[line.strip()]:
            known[line.strip()] -= 1
        elif any(place in hidden or (lost and _AS_A_VALUE.search(line)) for place in _places(line)):
            found.append(number)
    return found


def _places(text: str) -> list[str]:
    """For each mark, the last word before it on its line, which survives a change of quotes or layout."""
    places = []
    for mark in re.finditer(MARK, text):
        lead = text[max(mark.start() - _AROUND_CHARS, 0) : mark.start()].rpartition("\n")[2]
        places.append("".join(re.findall(r"[^\W_]+", lead)[-1:]).lower())
    return places
