"""Checks receipts against the tree as it is now. Each holds, fails or is unknown, whichever side it is on."""

import functools
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.git import GitError, ask_git, run_git
from ...vaults.journal.pending import keep_pending
from ...vaults.journal.store import Journal
from ...vaults.limits import MAX_DOCUMENT_BYTES
from ...vaults.roots import git_folder_of
from ...vaults.tiers import holds_secrets
from ..git.repositories import fields_of, filtered_files
from ..git.worktree import git_position, git_problem, is_own_output, is_work, repository_top, worktree_key
from ..indexing.visible_files import VisibleFiles
from ..parsing.documents import Document
from ..parsing.outline import Symbol
from ..perimeter.file_list import FileList
from ..redaction.redact import MARK
from ..shell.attempts import never_started
from ..text.decoding import split_lines
from .runs import Command, Run, last_lines, latest_run, read_command, recent_runs, run_key
from .verdicts import WEIGHTS, ReceiptResult, RecordedRun, Side, State

# Digests the content of a working tree, so that a recorded run counts only while the files are as they were.

MAX_PLAIN_FILES = 20_000
"""Outside git every file has to be read, so a larger folder gets no fingerprint."""
_FILTERED_BYTES = 64 << 20
"""Files behind a filter are read every time, so each gets an equal share of this."""
_SUBMODULE, _LINK, _EXECUTABLE, _PLAIN = "160000", "120000", "100755", "100644"

IsClosed = Callable[[Path], bool]
"""Whether a file may never be opened."""


def fingerprint(root: Path, is_closed: IsClosed) -> str:
    """Digests every file that git does not ignore. Staging and committing do not change it. Empty if unknown."""
    top = repository_top(root)
    try:
        files = _checkout_digests(top, is_closed) if top else _folder_digests(root, is_closed)
    except (OSError, GitError):
        return ""
    if files is None:
        return ""
    listed = "\0".join(f"{path}\0{files[path]}" for path in sorted(files))
    return hashlib.sha256(os.fsencode(listed)).hexdigest()[:32]


def _checkout_digests(top: Path, is_closed: IsClosed) -> dict[str, str] | None:
    """git's index gives the digest of each file that is unchanged, and git computes the others in the same way."""
    answer = ask_git(top, "ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard", top=top)
    files: dict[str, str] = {}
    doubtful: set[str] = set()
    for row in fields_of(answer):
        if row[0] == "?":
            doubtful.add(row[2:].rstrip("/"))
            continue
        facts, _, path = row.partition("\t")
        tag, mode, digest, _ = facts.split()
        files[path] = f"{mode} {digest}"
        if tag != "H" or mode == _SUBMODULE:  # changed, in conflict, or one that git was told not to look at
            doubtful.add(path)
    filtered = set(filtered_files(top, [*files, *doubtful]))
    doubtful |= filtered
    for path in doubtful:
        files.pop(path, None)
    examined = _digests_from_disk(top, sorted(path for path in doubtful if is_work(top, path)), filtered, is_closed)
    if examined is None:
        return None
    files = {path: digest for path, digest in files.items() if not is_own_output(top, path)} | examined
    if ask_git(top, "config", "--type=bool", "core.fileMode", may_say_no=True).strip() == b"false":
        return {
            path: digest.removeprefix(f"{_EXECUTABLE} ").removeprefix(f"{_PLAIN} ") for path, digest in files.items()
        }
    return files


def _digests_from_disk(top: Path, paths: list[str], filtered: set[str], is_closed: IsClosed) -> dict[str, str] | None:
    """Digests files as git would. One that may not be read is known by its size and times instead.

    No filter is run, so git's digest of a `filtered` file is of no use, and it is digested as it lies on the disk.
    """
    found: dict[str, str] = {}
    modes: dict[str, str] = {}
    for path in paths:
        file = top / path
        try:
            status = file.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        mode = _EXECUTABLE if status.st_mode & stat.S_IXUSR else _PLAIN
        if stat.S_ISLNK(status.st_mode):
            digest = ask_git(top, "hash-object", "--stdin", stdin=os.fsencode(os.readlink(file)))
            found[path] = f"{_LINK} {digest.decode().strip()}"
        elif stat.S_ISDIR(status.st_mode):
            own = git_folder_of(file)
            if own and own.parent.name != "worktrees":
                found[path] = fingerprint(file, is_closed)
        elif not _may_read(file, status, is_closed) or re.search(r'[\r\n]|^"', path):
            found[path] = _size_and_times(status)
        elif path not in filtered:
            modes[path] = mode
        elif len(filtered) * status.st_size <= _FILTERED_BYTES:
            found[path] = f"{mode} {hashlib.sha256(file.read_bytes()).hexdigest()}"
        else:
            found[path] = _size_and_times(status)
    if "" in found.values():
        return None
    names = os.fsencode("".join(f"{path}\n" for path in modes))
    digests = ask_git(top, "hash-object", "--stdin-paths", stdin=names, top=top).decode().split() if modes else []
    return found | {path: f"{modes[path]} {digest}" for path, digest in zip(modes, digests, strict=True)}


def _folder_digests(root: Path, is_closed: IsClosed) -> dict[str, str] | None:
    if root in (root.parent, Path(os.path.realpath(os.path.expanduser("~")))):
        return None
    listed = (entry for entry in FileList(root, lambda _: None) if isinstance(entry, str) and is_work(root, entry))
    paths = list(islice(listed, MAX_PLAIN_FILES + 1))
    if len(paths) > MAX_PLAIN_FILES:
        return None
    found = {}
    for path in filter(lambda path: os.path.lexists(root / path), paths):
        file = root / path
        status = file.lstat()
        found[path] = (
            hashlib.sha256(file.read_bytes()).hexdigest()
            if _may_read(file, status, is_closed)
            else _size_and_times(status)
        )
    return found


def _may_read(file: Path, status: os.stat_result, is_closed: IsClosed) -> bool:
    ordinary = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_DOCUMENT_BYTES and os.access(file, os.R_OK)
    return ordinary and not holds_secrets(file.name) and not is_closed(file)


def _size_and_times(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


# Checks receipts against the tree as it is now. Each holds, fails or is unknown, whichever side it is on.

WITHHELD = "(withheld)"
FORMS = "run:COMMAND, fails:COMMAND, file:PATH, symbol:PATH#NAME, text:PATH:WORDS, commit:SHA or review:ID"
_HIDDEN = "its path is private, ignored, outside the root or our own output"
_WRAPPER = re.compile(r"(?:^|(?<=&& ))ridgeline run (?:-- )?")
_SEPARATORS = {"symbol": "#", "text": ":"}
_QUOTES = "\"'`“”‘’ "
_PLACE_IN_FILE = re.compile(r"[:#][^/\\]{0,200}\Z")
_LINES_FIRST = re.compile(r"^L?\d+(?:-L?\d+)?:")
_SIGNATURE = re.compile(r"^(?:def|class|fn|func|function) |\(.*")
_FILE_KINDS = ("file", *_SEPARATORS)

Finding = tuple[State, str]
CheckReview = Callable[["ReceiptChecker", str], Finding]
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
    lacks_detail = kind in _SEPARATORS and not detail and subject != WITHHELD
    if kind not in WEIGHTS or not subject or lacks_detail:
        return Receipt("", written.strip())
    return Receipt(kind, subject, detail)


class ReceiptChecker:
    """Checks receipts for one request, so that all are judged against the same tree."""

    def __init__(self, visible: VisibleFiles, journal: Journal, check_review: CheckReview | None = None) -> None:
        """Without `check_review`, as within a review, a `review:` receipt is unknown."""
        self.visible = visible
        self.journal = journal
        self._check_review = check_review
        self._place = worktree_key(visible.root)
        self._findings: dict[Receipt, Finding] = {}

    @functools.cached_property
    def tree(self) -> str:
        """The fingerprint of the files, taken once. Empty if there is none."""
        return fingerprint(self.visible.root, self.visible.is_closed)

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
            return WITHHELD if private else str(receipt)
        path, intended = self._path(receipt), self._path(_without_decoration(receipt))
        if (
            path is None
            or intended is None
            or "hidden" in (self.visible.view(path).state, self.visible.view(intended).state)
        ):
            return f"{receipt.kind}:{WITHHELD}"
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
            state, reason = "unknown", f"malformed; write {FORMS}"
        return ReceiptResult(side, normalized, state, reason)

    def _path(self, receipt: Receipt) -> str | None:
        cites_path = receipt.kind in _FILE_KINDS and receipt.subject != WITHHELD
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
            entry = latest_run(self.journal, self._place, self.tree, command)
            others = [] if entry else [each.record for each in recent_runs(self.journal, self._place)]
        except (RefusedError, OSError) as error:
            return "unknown", str(error)
        if entry:
            code = entry.record.exit_code
            if never_started(command.words, code, entry.record.output):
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
        if run_git(self.visible.root, "merge-base", "--is-ancestor", name, "HEAD") is None:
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
    bodies = "\n".join(_body(lines, symbol) for symbol in named)
    return hashlib.sha256(bodies.encode()).hexdigest()[:16]


def _body(lines: list[str], symbol: Symbol) -> str:
    return "\n".join(line.rstrip() for line in lines[symbol.start - 1 : symbol.end] if line.strip())


def _dotted(name: str) -> str:
    return name.removesuffix("()").replace("::", ".")


# Records a finished command in the journal, and decides whether it can serve as a receipt.


class FinishedCommand(NamedTuple):
    """A command that has ended, as `ridgeline run` or a hook reports it."""

    command: Command
    exit_code: int
    output: str
    tree: str
    """The fingerprint of the files when it started."""


def record_run(checker: ReceiptChecker, finished: FinishedCommand, actor: str, conversation: str | None) -> RecordedRun:
    """Adds a run to the journal. It proves something only if the files are as they were when it started."""
    problem = None
    if not checker.tree:
        cause = git_problem(checker.visible.root) or "run it in a project that git can read"
        problem = f"this run proves nothing, since the tree has no fingerprint; {cause}"
    elif checker.tree != finished.tree:
        problem = "this run proves nothing, since files changed while it ran; have git ignore what it writes"
    position = git_position(checker.visible.root)
    run = Run(
        command=finished.command.spelling,
        exit_code=finished.exit_code,
        tree="" if problem else finished.tree,
        output=last_lines(checker.visible, finished.command, finished.output) if finished.exit_code else (),
        conversation=conversation,
        **position._asdict(),
    )
    key = run_key(run.place, run.tree, run.command) if run.tree else ""
    try:
        seq = checker.journal.append(run, actor, key=key).seq
    except OSError:  # the state folder cannot be written, as in a sandbox
        keep_pending(checker.visible.root, run, actor, key, checker.journal.clock())
        seq = 0
    kind = "fails" if run.exit_code else "run"
    return RecordedRun(id=seq, receipt=f"{kind}:{run.command}", code=run.exit_code, problem=problem)
