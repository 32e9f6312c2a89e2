"""Checks receipts against the tree as it is now. Each holds, fails or is unknown, whichever side it is on."""

import functools
import hashlib
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.git import run_git
from ...vaults.journal.store import Journal
from ..parsing.documents import Document
from ..parsing.outline import Symbol
from ..perimeter.redaction import MARK
from ..text.decoding import split_lines
from ..visible_files import VisibleFiles
from ..worktree import fingerprint, worktree_key
from .commands import read_command
from .runs import latest_run, recent_runs
from .verdicts import WEIGHTS, ReceiptResult, Side, State

WITHHELD = "(withheld)"
FORMS = "run:COMMAND, fails:COMMAND, file:PATH, symbol:PATH#NAME, text:PATH:WORDS or commit:SHA"
_HIDDEN = "its path is private, ignored, outside the root or our own output"
_WRAPPER = re.compile(r"(?:^|(?<=&& ))ridgeline run (?:-- )?")
_SEPARATORS = {"symbol": "#", "text": ":"}
_QUOTES = "\"'`“”‘’ "
_PLACE_IN_FILE = re.compile(r"[:#][^/\\]{0,200}\Z")
_LINES_FIRST = re.compile(r"^L?\d+(?:-L?\d+)?:")
_SIGNATURE = re.compile(r"^(?:def|class|fn|func|function) |\(.*")
_ABOUT_FILES = ("file", *_SEPARATORS)

Finding = tuple[State, str]


class Receipt(NamedTuple):
    kind: str
    """Empty if it is malformed."""
    subject: str
    """A command, a path or a commit."""
    detail: str = ""
    """A symbol's name, or the words."""

    def __str__(self) -> str:
        rest = f"{_SEPARATORS[self.kind]}{self.detail}" if self.detail else ""
        return f"{self.kind}:{self.subject}{rest}" if self.kind else self.subject


def parse(written: str) -> Receipt:
    kind, _, rest = (part.strip() for part in written.partition(":"))
    kind = kind.lower()
    subject, _, detail = map(str.strip, rest.partition(_SEPARATORS[kind]) if kind in _SEPARATORS else (rest, "", ""))
    if kind not in WEIGHTS or not subject or (kind in _SEPARATORS and not detail and subject != WITHHELD):
        return Receipt("", written.strip())
    return Receipt(kind, subject, detail)


class ReceiptChecker:
    """Serves one request, so that all its receipts are judged against the same tree."""

    def __init__(self, visible: VisibleFiles, journal: Journal) -> None:
        self.visible = visible
        self.journal = journal
        self._place = worktree_key(visible.root)
        self._findings: dict[Receipt, Finding] = {}

    @functools.cached_property
    def tree(self) -> str:
        return fingerprint(self.visible.root, self.visible.is_closed)

    def prepare(self, receipts: Iterable[str]) -> None:
        """git takes the tree's fingerprint while the cited files are parsed."""
        parsed = list(map(parse, receipts))
        with ThreadPoolExecutor(1) as pool:
            if any(receipt.kind in ("run", "fails") for receipt in parsed):
                pool.submit(lambda: self.tree)  # if it fails here, it fails again where it is needed
            self.visible.prepare(filter(None, map(self._path, parsed)))

    def shown(self, written: str) -> str:
        """The receipt as it may be stored and shown: nothing of one that points at a private file."""
        receipt = parse(written)
        if receipt.kind not in _ABOUT_FILES:
            private = receipt.kind == "" and self.visible.names_private(receipt.subject)
            return WITHHELD if private else str(receipt)
        path, meant = self._path(receipt), self._path(_undecorated(receipt))
        if path is None or meant is None or "hidden" in (self.visible.look(path).state, self.visible.look(meant).state):
            return f"{receipt.kind}:{WITHHELD}"
        return str(receipt._replace(subject=path))

    def pins(self, receipts: Iterable[str]) -> dict[str, str]:
        """A digest of each cited symbol's body, by which a later check sees that it changed."""
        cited = {written: parse(written) for written in receipts}
        documents = {written: self._document(each) for written, each in cited.items() if each.kind == "symbol"}
        pins = {written: _pin(document, cited[written].detail) for written, document in documents.items() if document}
        return {written: pin for written, pin in pins.items() if pin}

    def cites_unparsed(self, receipts: Iterable[str]) -> bool:
        documents = (self._document(parse(written)) for written in receipts)
        return any(document and document.outline.error_line is not None for document in documents)

    def check(self, side: Side, written: str, pins: Mapping[str, str] | None = None) -> ReceiptResult:
        shown = self.shown(written)
        receipt = parse(shown)
        if receipt.kind in ("run", "fails", "commit"):
            if receipt not in self._findings:
                self._findings[receipt] = (
                    self._commit(receipt.subject) if receipt.kind == "commit" else self._run(receipt)
                )
            state, reason = self._findings[receipt]
        elif receipt.kind:
            state, reason = self._in_file(receipt, (pins or {}).get(written))
            if state == "fails" and self._in_file(meant := _undecorated(receipt), None)[0] != "fails":
                state, reason = "unknown", f"malformed; write {meant}"
        else:
            state, reason = "unknown", f"malformed; write {FORMS}"
        return ReceiptResult(side, shown, state, reason)

    def _path(self, receipt: Receipt) -> str | None:
        cites_path = receipt.kind in _ABOUT_FILES and receipt.subject != WITHHELD
        return self.visible.relative(receipt.subject) if cites_path else None

    def _document(self, receipt: Receipt) -> Document | None:
        return self.visible.look(path).document if (path := self._path(receipt)) else None

    def _run(self, receipt: Receipt) -> Finding:
        command = read_command(_WRAPPER.sub("", receipt.subject, count=1))
        if command is None:
            return "unknown", "not a single command; record the whole line as `sh -c 'LINE'`"
        if not self.tree:
            return "unknown", "this tree has no fingerprint"
        try:
            entry = latest_run(self.journal, self._place, self.tree, command)
            others = [] if entry else [each.record for each in recent_runs(self.journal, self._place)]
        except (RefusedError, OSError) as error:
            return "unknown", str(error)
        if entry:
            code = entry.record.exit_code
            return "holds" if (code == 0) == (receipt.kind == "run") else "fails", f"it exited {code}"
        for run in others:
            if run.command == command.spelling:
                why = "the tree changed since it ran" if run.tree else "the tree changed while it ran"
                return "unknown", f"{why}; repeat it with `ridgeline run`"
        similar = (run.command for run in others if run.tree == self.tree and command.words[0] in run.command)
        hint = next((f"there is one of: {each}" for each in similar), "record one with `ridgeline run`")
        return "unknown", f"no record on this tree; {hint}"

    def _commit(self, name: str) -> Finding:
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}", name):
            return "unknown", "malformed; give a commit's hash"
        if run_git(self.visible.root, "merge-base", "--is-ancestor", name, "HEAD") is None:
            return "unknown", "not an ancestor of HEAD"
        return "holds", ""

    def _in_file(self, receipt: Receipt, pin: str | None) -> Finding:
        path = self._path(receipt)
        seen = self.visible.look(path) if path else None
        if seen is None or seen.state == "hidden":
            return "unknown", _HIDDEN
        if seen.state == "missing":
            return "fails", "no such file"
        if receipt.kind == "file":
            return "holds", ""
        if seen.document is None:
            return "unknown", "not a text file that is read"
        if receipt.kind == "symbol":
            return _symbol(seen.document, receipt.detail, pin)
        if MARK in receipt.detail:
            return "unknown", "its words hold a secret"
        found = " ".join(receipt.detail.split()) in " ".join(seen.document.text.split())
        return ("holds", "") if found else ("fails", "the words are not in the file")


def _undecorated(receipt: Receipt) -> Receipt:
    """Without quotes, line numbers or a signature. A slip of form must neither refute a claim nor clear one."""
    path = _PLACE_IN_FILE.sub("", receipt.subject.strip(_QUOTES)).replace("\\", "/")
    detail = _LINES_FIRST.sub("", receipt.detail).strip(_QUOTES)
    if receipt.kind == "symbol":
        detail = _SIGNATURE.sub("", detail)
    return Receipt(receipt.kind, path or receipt.subject, detail or receipt.detail)


def _symbol(document: Document, name: str, pin: str | None) -> Finding:
    if now := _pin(document, name):
        return ("holds", "") if pin in (None, now) else ("unknown", "its body changed since the claim was made")
    outline = document.outline
    unreliable = outline.error_line is not None or outline.problem or document.kind == "text"
    if unreliable and _dotted(name).rpartition(".")[2] in document.text:
        return "unknown", "the name is there, but the file was not parsed in full"
    return "fails", "the file does not define it"


def _pin(document: Document, name: str) -> str:
    """Empty if nothing has that name. Code that only moved keeps its digest."""
    symbols = document.outline.symbols
    named = [each for each in symbols if each.qualified in (name, _dotted(name))]
    named = named or [each for each in symbols if each.qualified.endswith((f".{_dotted(name)}", f" > {name}"))]
    lines = split_lines(document.text) if named else []
    return hashlib.sha256("\n".join(_body(lines, each) for each in named).encode()).hexdigest()[:16] if named else ""


def _body(lines: list[str], symbol: Symbol) -> str:
    return "\n".join(line.rstrip() for line in lines[symbol.start - 1 : symbol.end] if line.strip())


def _dotted(name: str) -> str:
    return name.removesuffix("()").replace("::", ".")
