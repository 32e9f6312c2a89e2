"""Where handoffs are kept: the journal's entries, THINKING_HANDOFF.md, and the drafts that hooks save.

The journal has each handoff in full. The file shows the last one of its worktree, trimmed, and deleting it says that
the work is done. Drafts can be made again, so one that does not load is passed over.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git
from ...vaults.journal.pending import read_pending, remove_pending
from ...vaults.journal.store import Entry, Journal
from ...vaults.roots import common_git_folder
from ...vaults.state import load_model, private_folder, remove_drafts, save_model, write_atomically
from ..git.worktree import HANDOFF_FILE, GitPosition, LineOfWork
from ..perimeter.admitted import Admitted, read_admitted
from ..receipts.runs import Run
from ..text.decoding import decode
from ..transcripts.user_words import HANDOFF_TITLE
from .claims import store_statements
from .records import Brief, Claim, Draft, Handoff, PendingHandoff, Trap
from .render import DIGEST, FOOTER, text_digest, unescape

MAX_DRAFTS = 20
_DRAFTS, _REPLACED = "drafts", "replaced"
_RECENT_HANDOFFS = 50
_REPEAT_SECONDS = 120
_ABANDONED_SECONDS = 60
_EXCLUSION = f"# Ridgeline; `ridgeline handoff write --track` takes this out\n{HANDOFF_FILE}\n".encode()


class HandoffFile(NamedTuple):
    """A handoff file's text, and what its title and footer say. None of it is trusted."""

    text: str
    title: str
    omitted: int
    seq: int
    """The journal entry that it names, or 0."""
    digest: str
    intact: bool
    """It matches the digest that it carries. Line ends, and blank space around the text, do not count."""


def handoffs_of(journal: Journal, place: str | None, last: int | None) -> list[Entry[Handoff]]:
    """The latest handoffs of one worktree, or of all, oldest first. Pending ones come last, and have the number 0."""
    entries = journal.read(Handoff, key=place, last=last)
    for _, entry in read_pending(journal.root, PendingHandoff):
        handoff = entry.record.handoff
        claims = tuple(each.claim for each in entry.record.numbered_claims())
        whole = handoff.model_copy(update={"brief": handoff.brief.model_copy(update={"claims": claims})})
        entries.append(Entry(0, entry.key, entry.actor, entry.time, "", whole))
    return entries[-last:] if last else entries


def latest_of_branch(journal: Journal, position: GitPosition, *, file_deleted: bool) -> Entry[Handoff] | None:
    """Finds the branch's latest handoff from any worktree, unless its file was deleted to say that the work is done."""
    if not position.branch:
        return None
    folder = position.place.partition(":")[2]
    entries = [entry for entry in handoffs_of(journal, None, None) if entry.key.partition(":")[2] == folder]
    finished = {entry.record.follows_finished for entry in entries}
    if file_deleted:
        finished.update([entry.record.digest for entry in entries if entry.key == position.place][-1:])
    line = LineOfWork(journal.root, position.branch)
    for entry in reversed(entries):
        if line.holds(entry.record.branch, entry.record.commit, entry.time):
            return None if entry.record.digest in finished else entry
    return None


def find_entry(journal: Journal, file: HandoffFile, place: str) -> Entry[Handoff] | None:
    """Finds the entry that a file was written from, even if the file has been edited. None in another clone."""
    if not file.seq:  # the journal could not be written then
        for entry in reversed(handoffs_of(journal, place, _RECENT_HANDOFFS)):
            if entry.record.digest == file.digest:
                return entry
        if file.intact:  # an earlier record may have its title
            return None
    named = journal.get(Handoff, file.seq)
    if named and (named.record.digest == file.digest or named.record.title == file.title):
        return named
    recent = handoffs_of(journal, place, _RECENT_HANDOFFS)
    return next((entry for entry in reversed(recent) if entry.record.title == file.title), None)


def find_repeat(journal: Journal, brief: Brief, position: GitPosition, tree: str, actor: str) -> Entry[Handoff] | None:
    """Finds the latest handoff if this one repeats it at once, as from a caller whose daemon died before it replied."""
    origins = {"claims": {"__all__": {"branch", "commit", "conversation"}}}
    for entry in journal.read(Handoff, key=position.place, last=1):
        last = entry.record
        alike = (entry.actor, last.branch, last.commit, last.tree) == (actor, position.branch, position.commit, tree)
        is_recent = alike and abs(journal.clock() - entry.time) < _REPEAT_SECONDS
        if is_recent and load_brief(journal, last).model_dump(exclude=origins) == brief.model_dump(exclude=origins):
            return entry
    return None


def load_brief(journal: Journal, handoff: Handoff) -> Brief:
    """Gives a stored handoff's brief with its claims and traps, less any that were erased."""
    if handoff.brief.claims or handoff.brief.traps:  # a pending one holds them itself
        return handoff.brief
    claims = (journal.get(Claim, seq) for seq in handoff.claims)
    traps = (journal.get(Trap, seq) for seq in handoff.traps)
    return handoff.brief.model_copy(
        update={
            "claims": tuple(entry.record.model_copy(update={"seq": entry.seq}) for entry in claims if entry),
            "traps": tuple(entry.record.text for entry in traps if entry),
        }
    )


def take_in_pending(journal: Journal) -> None:
    """Appends, if it can, the runs and handoffs that a sandboxed agent left, with their times and actors."""
    root = journal.root
    runs, handoffs = read_pending(root, Run), read_pending(root, PendingHandoff)
    if not runs and not handoffs:
        return
    with suppress(RefusedError, OSError):
        with journal.transaction(wait=2):
            for _, run in runs:
                if not journal.has_entry_at(Run, run.time):
                    journal.append(run.record, run.actor, key=run.key, time=run.time)
            for _, entry in handoffs:
                if not journal.has_entry_at(Handoff, entry.time):
                    pending, actor = entry.record, entry.actor
                    handoff = store_statements(
                        journal, pending.handoff, pending.numbered_claims(), actor, pending.conversation
                    )
                    journal.append(handoff, actor, key=entry.key, time=entry.time)
        remove_pending(root, [each.file for each in (*runs, *handoffs)])
        if handoffs:  # git's folder was read-only too
            set_tracking(root, handoffs[-1].entry.record.track)


def read_file(root: Path) -> HandoffFile | None:
    """Reads the handoff file in `root`. None if there is none."""
    try:
        data = read_admitted(root, Admitted(HANDOFF_FILE, None, 0, "", 0))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInputError(f"{HANDOFF_FILE} cannot be read ({error.strerror}); remove it, and write anew") from error
    return parse_handoff_file(decode(data) or "")


def parse_handoff_file(text: str) -> HandoffFile:
    """Reads the title and the footer of a handoff's text, and checks its digest."""
    text = "\n".join(line.rstrip() for line in text.strip().split("\n"))
    footer = next(reversed(list(FOOTER.finditer(text))), None)
    omitted, seq, digest = footer.groups("") if footer else ("", "", "")
    body, _, stated_digest = text.rpartition(DIGEST)
    title = unescape(text.partition("\n")[0].removeprefix(HANDOFF_TITLE))
    return HandoffFile(text, title, int(omitted or 0), int(seq or 0), digest, stated_digest == text_digest(body))


def write_file(root: Path, text: str) -> None:
    """Replaces the handoff file in one step."""
    remove_drafts(root / HANDOFF_FILE, _ABANDONED_SECONDS)
    try:
        write_atomically(root / HANDOFF_FILE, text.encode(), 0o666)
    except OSError as error:
        raise RefusedError(
            f"cannot write {root / HANDOFF_FILE} ({error.strerror}); mend that, and write again"
        ) from error


def set_tracking(root: Path, track: bool) -> str:
    """Lets git see the handoff file, or hides it, and returns anything that the user should know.

    It edits the repository's own list of exclusions, which is never committed.
    """
    common = common_git_folder(root)
    if common is None:
        return ""
    git = Git(root, or_nothing=True)
    if git.output("ls-files", "--", HANDOFF_FILE):
        return "" if track else f"git tracks {HANDOFF_FILE}, so read it before you commit"
    file = common / "info" / "exclude"
    with suppress(OSError):
        old = file.read_bytes() if os.path.lexists(file) else b""
        new = old.replace(_EXCLUSION, b"") if track else _with_exclusion(old)
        if new != old:
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, new, 0o666)
    ignored = git.ignored([HANDOFF_FILE])
    if ignored and track:
        return f"your own rules make git ignore it; `git add -f {HANDOFF_FILE}` adds it"
    return "" if ignored or track else f"{file} could not be changed, so git sees the handoff"


def keep_replaced(folder: Path, data: bytes) -> Path:
    """Keeps a handoff file that is about to be overwritten and that the journal could not give back."""
    copy = private_folder(folder, _REPLACED) / f"{hashlib.sha256(data).hexdigest()[:12]}.md"
    write_atomically(copy, data)
    return copy


def save_draft(folder: Path, place: str, conversation: str, draft: Draft) -> None:
    """Saves a conversation's draft in the journal's `folder`, and removes the oldest beyond the limit."""
    drafts = private_folder(folder, _DRAFTS)
    new = drafts / f"{_hashed(place)}-{_hashed(conversation)}.json"
    save_model(new, draft)
    others = set(drafts.glob("*.json")) - {new}  # after the clock was set back, the new one looks the oldest
    with suppress(FileNotFoundError):  # another hook is tidying too
        for old in sorted(others, key=lambda file: file.stat().st_mtime_ns)[: 1 - MAX_DRAFTS]:
            old.unlink()


def load_draft(
    folder: Path | None, place: str, conversation: str | None = None, belongs: Callable[[float], bool] = lambda _: True
) -> Draft | None:
    """Loads that conversation's draft, or else the newest of this worktree, if by its time it `belongs` here."""
    if folder is None:
        return None
    ending = _hashed(conversation) if conversation else "*"
    found = filter(None, (load_model(file, Draft) for file in folder.glob(f"{_DRAFTS}/{_hashed(place)}-{ending}.json")))
    return next((draft for draft in sorted(found, key=lambda each: -each.time) if belongs(draft.time)), None)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def _with_exclusion(exclusions: bytes) -> bytes:
    if _EXCLUSION in exclusions:
        return exclusions
    if exclusions and not exclusions.endswith(b"\n"):
        exclusions += b"\n"
    return exclusions + _EXCLUSION
