"""Searches a project's two indexes of messages, of commits and of conversations, once they are up to date."""

import math
import shutil
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import apsw

from ...layers.answers.pointers import Candidate, Offer, Seat
from ...layers.answers.query import CodeQuery
from ...layers.answers.read import Passage
from ...layers.answers.targets import possible_targets
from ...layers.git.worktree import list_worktrees
from ...layers.history.commit_index import read_commit, shown_commits, update_commits
from ...layers.history.conversation_index import read_message, shown_messages, update_conversations
from ...layers.history.messages import KEY_CHARS, FoundMessage, message_quote, rank_messages
from ...layers.history.privacy import CommitGate
from ...layers.retrieval.corpus import Scope
from ...layers.retrieval.question import Asks, read_question
from ...layers.text.display import counted
from ...vaults.database import delete_database, with_rebuild
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.messages import CONVERSATIONS_FILE, HISTORY_FILE, Coverage, MessageIndex
from ...vaults.journal.forgotten import Forgotten
from ...vaults.limits import HISTORY_WAIT_SECONDS, INDEX_WAIT_SECONDS, MAX_POINTERS, MAX_ROUNDS
from ...vaults.registry import (
    CONVERSATIONS,
    HISTORY,
    changing_choice,
    choice_file,
    forgotten_in,
    is_attached,
    load_choice,
)
from ...vaults.state import index_folder, locked
from ..context import RequestContext, visible_files_of

if TYPE_CHECKING:
    from ...layers.memory.forget import TextFinder

_BUSY = "partial: another process is still indexing; ask again shortly"
_NOT_ADDED = "past conversations are not searched here; `ridgeline vault add --conversations` starts that"
_UNTRACED = "partial: some commits are not shown until their files are traced; ask again to go on with that"
_WEAK = "weak match, probably never said there; try other words"
_GOOD_SHARE = 0.55
_SHARE_BESIDE_CODE = 0.7
"""For a question that is not about the past, where the code is likely to be the answer."""
_NEARLY_AS_GOOD = 0.8
_UNVERIFIED_WORTH = 0.9

T = TypeVar("T")


def offer_messages(
    context: RequestContext, query: CodeQuery, vaults: list[str], asks: Asks, *, alone: bool, is_answered: bool
) -> Offer:
    """The messages that hold most of a question, or if their vaults are searched `alone`, any that match.

    Beside a good answer two may lead if the question is about the past, and else one may come last.
    """
    least_share = 0 if alone else _GOOD_SHARE if asks is Asks.THE_PAST else _SHARE_BESIDE_CODE
    try:
        results = [
            _search(context, vault, query, None if alone else HISTORY_WAIT_SECONDS, least_share) for vault in vaults
        ]
    except (RefusedError, OSError, apsw.Error) as error:
        if alone:
            raise
        return Offer(notes=[f"{' and '.join(vaults)} could not be searched: {error}"])
    found = [each for messages, _ in results for each in messages]
    found.sort(key=lambda each: -each.score * (1 if each.vault == HISTORY else _UNVERIFIED_WORTH))
    seat, doubt = Seat.LEADING, ""
    if not alone:
        found = [each for each in found if each.score >= _NEARLY_AS_GOOD * found[0].score][:MAX_POINTERS]
        if is_answered:
            seat, found = (Seat.LEADING, found[:2]) if asks is Asks.THE_PAST else (Seat.TRAILING, found[:1])
    elif all(each.share < _GOOD_SHARE for each in found[:MAX_POINTERS]):
        doubt = _WEAK
    candidates = [Candidate(seat, each.share, partial(message_quote, each), doubt) for each in found]
    return Offer(candidates, [each.note for _, each in results if each.note and (each.unfinished or alone)])


def read_from_history(context: RequestContext, vault: str, written: str, private: bool) -> Passage:
    """The commit or the message that `written` names, perhaps with a range of its lines."""
    visible = visible_files_of(context, context.project.root)
    key, start, end, _ = possible_targets(written)[0]
    if vault == CONVERSATIONS:
        return with_index(context, vault, None, lambda index, _: read_message(index, visible, key, start, end))
    return read_commit(CommitGate(visible, private=private), key, start, end)


def with_index(
    context: RequestContext, vault: str, seconds: float | None, use: Callable[[MessageIndex, Coverage], T]
) -> T:
    """Calls `use` with a vault's index, once that is up to date, and with what it lacks.

    Indexing may take `seconds`, or without them as long as the asker will wait. A damaged index is built again.
    """
    if vault == CONVERSATIONS and not is_attached(context.pool.home, context.project.root):
        raise BadInputError(_NOT_ADDED)
    file = _index_file(context, CONVERSATIONS_FILE if vault == CONVERSATIONS else HISTORY_FILE)
    seconds = _seconds(context, seconds)

    def attempt() -> T:
        with closing(MessageIndex(file)) as index:
            return use(index, _update(context, vault, index, seconds))

    return with_rebuild(attempt, lambda: delete_database(file))


def add_conversations(context: RequestContext, user_home: Path, environment: dict[str, str]) -> list[str]:
    """Makes the project's past conversations searchable, and indexes them. Returns notes on that."""
    if any(each.name == CONVERSATIONS for each in context.project.attached()):
        raise BadInputError(f"a folder is attached as {CONVERSATIONS}; remove it, and add it under another name")
    with changing_choice(context.pool.home, context.project.root) as choice:
        choice.attached, choice.user_home, choice.environment = True, str(user_home), environment
    notes = []
    if context.project.journal.count(Forgotten) > len(forgotten_in(context.project.journal)):
        notes.append("the words of memories that an earlier release forgot may be found in it")

    def summary(index: MessageIndex, coverage: Coverage) -> list[str]:
        counts = f"{counted(index.count(), 'message')} of {counted(len(index.stamps()), 'conversation')} indexed"
        return list(filter(None, [counts, coverage.note, *notes]))

    return with_index(context, CONVERSATIONS, None, summary)


def remove_conversations(context: RequestContext) -> None:
    """Stops searching the conversations, and deletes their index."""
    with changing_choice(context.pool.home, context.project.root) as choice:
        choice.attached = False
    delete_database(index_folder(context.pool.home, context.project.root) / CONVERSATIONS_FILE)


def forget_in_conversations(context: RequestContext) -> list[str]:
    """Deletes each worktree's index of conversations, which is built again without what is forgotten. Returns notes."""
    home = context.pool.home
    roots = [each.root for each in list_worktrees(context.project.root) if choice_file(home, each.root).exists()]
    for root in roots:
        delete_database(index_folder(home, root) / CONVERSATIONS_FILE)
    return ["the vault of conversations leaves the words out; the agents' transcripts are not changed"] if roots else []


def commits_holding(context: RequestContext, words: "TextFinder | None") -> list[str]:
    """The indexed commits whose messages have some forgotten words, as targets of `read`.

    It starts no index, but updates one even without words, so that a commit that was rewritten leaves nothing behind.
    """
    if not (index_folder(context.pool.home, context.project.root) / HISTORY_FILE).exists():
        return []
    query = CodeQuery(read_question(" ".join(words.text.split()) if words else ""), Scope())
    messages = [each.message for each in _search(context, HISTORY, query, HISTORY_WAIT_SECONDS)[0]]
    return [f"commit:{each.key[:KEY_CHARS]}" for each in messages if words and words.found_in(each.text)]


def _search(
    context: RequestContext, vault: str, query: CodeQuery, seconds: float | None, least_share: float = 0
) -> tuple[list[FoundMessage], Coverage]:
    """As many of a vault's best messages as two rounds can show, and what the search missed.

    With a `least_share` they only accompany the code, so those that only ask are left out.
    """
    if vault == HISTORY:  # the daemon may be at it already
        started = time.monotonic()
        context.project.history.wait(min(_seconds(context, seconds), INDEX_WAIT_SECONDS))
        seconds = seconds and max(seconds - (time.monotonic() - started), 0)
    matches, coverage = with_index(
        context, vault, seconds, lambda index, lacks: (rank_messages(vault, index, query.question, query.scope), lacks)
    )
    matches = [each for each in matches if each.share >= least_share]
    gate = CommitGate(visible_files_of(context, context.project.root), private=query.scope.private)
    shown = (
        shown_commits(gate, matches)
        if vault == HISTORY
        else shown_messages(gate.visible, matches, answers_only=least_share > 0)
    )
    found = list(islice(shown, MAX_POINTERS * MAX_ROUNDS))
    return found, Coverage(_UNTRACED, unfinished=True) if gate.undecided and not coverage.unfinished else coverage


def _seconds(context: RequestContext, most: float | None) -> float:
    return min(each for each in (most, context.patience, math.inf) if each is not None)


def _update(context: RequestContext, vault: str, index: MessageIndex, seconds: float) -> Coverage:
    visible, deadline = visible_files_of(context, context.project.root), time.monotonic() + seconds
    with locked(index.file.with_suffix(".lock"), min(seconds, INDEX_WAIT_SECONDS)) as is_ours:
        if not is_ours:
            return Coverage(_BUSY, unfinished=True)
        rules = context.pool.vault(context.project.root).perimeter.tier_rules()
        if vault != CONVERSATIONS:
            index.require_rules(rules)
            return update_commits(index, visible, deadline)
        choice = load_choice(context.pool.home, context.project.root)
        if choice is None:  # purged just now
            raise BadInputError(_NOT_ADDED)
        choice.forgotten += forgotten_in(context.project.journal)
        index.require_rules(" ".join([rules, *(each.digest for each in choice.forgotten)]))
        return update_conversations(index, visible, choice, deadline)


def _index_file(context: RequestContext, name: str) -> Path:
    """It lies beside the index of the files. A temporary one starts from what can be read in the state folder."""
    vault = context.pool.vault(context.project.root)
    file = vault.file.with_name(name)
    if vault.temporary and not file.exists():
        with suppress(OSError):
            shutil.copyfile(index_folder(context.pool.home, vault.root) / name, file)
    return file
