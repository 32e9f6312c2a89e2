"""Checks receipts against the tree as it is now. Each holds, fails or is unknown, whichever side it is on.

A receipt proves only itself: `run:true` verifies any sentence, which is why it is always shown beside its claim.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.git import Git
from ...vaults.journal.store import Journal
from ..git.worktree import git_problem
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..redaction.redact import MARK
from ..shell.attempts import never_started
from ..text.decoding import split_lines
from .runs import RunLog, read_command
from .verdicts import WEIGHTS, ReceiptResult, Side, State

_WITHHELD = "(withheld)"
_FORMS = "run:COMMAND, fails:COMMAND, file:PATH, symbol:PATH#NAME, text:PATH:WORDS, commit:SHA or review:ID"
_HIDDEN = "its path is private, ignored, outside the root or our own output"
_WRAPPER = re.compile(r"(?:^|(?<=&& ))ridgeline run (?:-- )?")
_SEPARATORS = {"symbol": "#", "text": ":"}
_QUOTES = "\"'`“”‘’ "
_PLACE_IN_FILE = re.compile(r"[:#][^/\\]{0,200}\Z")
_LINES_FIRST = re.compile(r"^L?\d+(?:-L?\d+)?:")
_SIGNATURE = re.compile(r"^(?:def|class|fn|func|function) |\(.*")
_FILE_KINDS = ("file", *_SEPARATORS)

Finding = tuple[State, str]
_CheckReview = Callable[["ReceiptChecker", str], Finding]
"""Says what the review of that id proves. The daemon supplies it, since the review layer imports this one."""


class Receipt(NamedTuple):
    """A receipt, split into its parts."""

    kind: str
    """Empty if it is malformed."""
    subject: str
    """A command, a path or a commit."""
    detail: str = ""
    """A symbol's name, or the words."""

    def __str__(self) -> str:
        rest = f"{_SEPARATORS[self.kind]}{self.detail}" if self.detail else ""
        return f"{self.kind}:{self.subject}{rest}" if self.kind else self.subject


def parse_receipt(written: str) -> Receipt:
    """Splits a receipt such as `symbol:PATH#NAME` into its parts."""
    kind, _, rest = (part.strip() for part in written.partition(":"))
    kind = kind.lower()
    subject, detail = rest, ""
    if kind in _SEPARATORS:
        subject, _, detail = map(str.strip, rest.partition(_SEPARATORS[kind]))
    lacks_detail = kind in _SEPARATORS and not detail and subject != _WITHHELD
    if kind not in WEIGHTS or not subject or lacks_detail:
        return Receipt("", written.strip())
    return Receipt(kind, subject, detail)


class ReceiptChecker:
    """Checks receipts for one request, so that all are judged against the same tree."""

    def __init__(self, visible: VisibleFiles, journal: Journal, check_review: _CheckReview | None = None) -> None:
        """Without `check_review`, as within a review, a `review:` receipt is unknown."""
        self.visible = visible
        self.journal = journal
        self.runs = RunLog(visible, journal)
        self._check_review = check_review
        self._findings: dict[Receipt, Finding] = {}

    @property
    def tree(self) -> str:
        """The fingerprint of the files, taken once. Empty if there is none."""
        return self.runs.tree

    def prepare(self, receipts: Iterable[str]) -> None:
        """Does the slow work for many receipts at once: git takes the fingerprint while the cited files are parsed."""
        parsed = list(map(parse_receipt, receipts))
        with ThreadPoolExecutor(1) as pool:
            if any(receipt.kind in ("run", "fails", "review") for receipt in parsed):
                pool.submit(lambda: self.tree)  # if it fails here, it fails again where it is needed
            self.visible.prepare(filter(None, map(self._path, parsed)))

    def normalize(self, written: str) -> str:
        """Spells a receipt as it may be stored and shown, withholding one that points at a private file."""
        receipt = parse_receipt(written)
        if receipt.kind not in _FILE_KINDS:
            private = receipt.kind == "" and self.visible.names_private(receipt.subject)
            return _WITHHELD if private else str(receipt)
        path, intended = self._path(receipt), self._path(_without_decoration(receipt))
        if not path or not intended or any(self.visible.view(each).state == "hidden" for each in (path, intended)):
            return f"{receipt.kind}:{_WITHHELD}"
        return str(receipt._replace(subject=path))

    def pins(self, receipts: Iterable[str]) -> dict[str, str]:
        """Digests each cited symbol's body, so that a later check sees whether it changed."""
        pins = {}
        for written in receipts:
            receipt = parse_receipt(written)
            document = self._document(receipt) if receipt.kind == "symbol" else None
            if document and (digest := _body_digest(document, receipt.detail)):
                pins[written] = digest
        return pins

    def cites_unparsed(self, receipts: Iterable[str]) -> bool:
        """Whether any of the receipts cites a file with a syntax error."""
        documents = (self._document(parse_receipt(written)) for written in receipts)
        return any(document and document.outline.error_line is not None for document in documents)

    def check(self, side: Side, written: str, pins: Mapping[str, str] | None = None) -> ReceiptResult:
        """Finds out whether one receipt holds. `pins` has the digests from when its claim was made."""
        normalized = self.normalize(written)
        receipt = parse_receipt(normalized)
        if receipt.kind in ("run", "fails", "commit", "review"):
            if receipt not in self._findings:
                self._findings[receipt] = self._look_up(receipt)
            state, reason = self._findings[receipt]
        elif receipt.kind:
            state, reason = self._check_in_file(receipt, (pins or {}).get(written))
            if state == "fails":
                intended = _without_decoration(receipt)
                intended_state, _ = self._check_in_file(intended, None)
                if intended_state != "fails":
                    state, reason = "unknown", f"malformed; write {intended}"
        else:
            state, reason = "unknown", f"malformed; write {_FORMS}"
        return ReceiptResult(side, normalized, state, reason)

    def _path(self, receipt: Receipt) -> str | None:
        cites_path = receipt.kind in _FILE_KINDS and receipt.subject != _WITHHELD
        return self.visible.relative(receipt.subject) if cites_path else None

    def _document(self, receipt: Receipt) -> Document | None:
        path = self._path(receipt)
        return self.visible.view(path).document if path else None

    def _look_up(self, receipt: Receipt) -> Finding:
        if receipt.kind == "commit":
            return self._check_commit(receipt.subject)
        if receipt.kind != "review":
            return self._check_run(receipt)
        if self._check_review is None:
            return "unknown", "one review is no evidence in another"
        return self._check_review(self, receipt.subject)

    def _check_run(self, receipt: Receipt) -> Finding:
        command = read_command(_WRAPPER.sub("", receipt.subject, count=1))
        if command is None:
            return "unknown", "not a single command; record the whole line as `sh -c 'LINE'`"
        if not self.tree:
            return "unknown", "; ".join(filter(None, ["this tree has no fingerprint", git_problem(self.visible.root)]))
        try:
            latest = self.runs.latest(command)
            others = [] if latest else [each.record for each in self.runs.recent()]
        except (RefusedError, OSError) as error:
            return "unknown", str(error)
        if latest:
            code = latest.exit_code
            if never_started(command.words, code, latest.output):
                return "unknown", f"it exited {code} because what it runs is missing, which proves nothing"
            as_claimed = code == 0 if receipt.kind == "run" else code != 0
            return ("holds" if as_claimed else "fails"), f"it exited {code}"
        for run in others:
            if run.command == command.spelling:
                why = "the tree changed since it ran" if run.tree else "the tree changed while it ran"
                return "unknown", f"{why}; repeat it with `ridgeline run`"
        similar = (run.command for run in others if run.tree == self.tree and command.words[0] in run.command)
        hint = next((f"there is one of: {each}" for each in similar), "record one with `ridgeline run`")
        return "unknown", f"no record on this tree; {hint}"

    def _check_commit(self, name: str) -> Finding:
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}", name):
            return "unknown", "malformed; give a commit's hash"
        if not Git(self.visible.root, or_nothing=True).says_yes("merge-base", "--is-ancestor", name, "HEAD"):
            return "unknown", "not an ancestor of HEAD"
        return "holds", ""

    def _check_in_file(self, receipt: Receipt, pin: str | None) -> Finding:
        path = self._path(receipt)
        view = self.visible.view(path) if path else None
        if view is None or view.state == "hidden":
            return "unknown", _HIDDEN
        if view.state == "missing":
            return "fails", "no such file"
        if receipt.kind == "file":
            return "holds", ""
        if view.document is None:
            return "unknown", "not a text file that is read"
        if receipt.kind == "symbol":
            return _check_symbol(view.document, receipt.detail, pin)
        if MARK in receipt.detail:
            return "unknown", "its words hold a secret"
        found = " ".join(receipt.detail.split()) in " ".join(view.document.text.split())
        return ("holds", "") if found else ("fails", "the words are not in the file")


def _without_decoration(receipt: Receipt) -> Receipt:
    """Strips quotes, line numbers and a signature. A slip of form must neither refute a claim nor clear one."""
    path = _PLACE_IN_FILE.sub("", receipt.subject.strip(_QUOTES)).replace("\\", "/")
    detail = _LINES_FIRST.sub("", receipt.detail).strip(_QUOTES)
    if receipt.kind == "symbol":
        detail = _SIGNATURE.sub("", detail)
    return Receipt(receipt.kind, path or receipt.subject, detail or receipt.detail)


def _check_symbol(document: Document, name: str, pin: str | None) -> Finding:
    if digest := _body_digest(document, name):
        return ("holds", "") if pin in (None, digest) else ("unknown", "its body changed since the claim was made")
    outline = document.outline
    unreliable = outline.error_line is not None or outline.problem or document.kind == "text"
    if unreliable and _dotted(name).rpartition(".")[2] in document.text:
        return "unknown", "the name is there, but the file was not parsed in full"
    return "fails", "the file does not define it"


def _body_digest(document: Document, name: str) -> str:
    """Digests the symbols of that name; empty if there is none. Code that only moved keeps its digest."""
    symbols = document.outline.symbols
    named = [each for each in symbols if each.qualified in (name, _dotted(name))]
    named = named or [each for each in symbols if each.qualified.endswith((f".{_dotted(name)}", f" > {name}"))]
    if not named:
        return ""
    lines = split_lines(document.text)
    bodies = ("\n".join(filter(None, map(str.rstrip, lines[each.start - 1 : each.end]))) for each in named)
    return hashlib.sha256("\n".join(bodies).encode()).hexdigest()[:16]


def _dotted(name: str) -> str:
    return name.removesuffix("()").replace("::", ".")
