"""Opens a project's two indexes of messages, of commits and of conversations, and brings them up to date."""

import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...layers.answers.read import Passage, possible_targets
from ...layers.history.commit_index import update_commits
from ...layers.history.conversation_index import read_message, shown_messages, update_conversations
from ...layers.history.matching import Match, rank_messages
from ...layers.history.present import KEY_CHARS, FoundMessage
from ...layers.history.privacy import CommitGate
from ...layers.history.question_kinds import HISTORY
from ...layers.history.show import read_commit, shown_commits
from ...layers.memory.erase import TextFinder
from ...layers.perimeter.globs import compile_globs
from ...layers.retrieval.question import Question, read_question
from ...layers.retrieval.scope import Scope
from ...layers.text.phrases import counted
from ...layers.tiers import strictest_shown
from ...layers.worktree import list_worktrees
from ...vaults.conversation_vault import CONVERSATIONS, changing_choice, choice_file, is_attached, load_choice
from ...vaults.errors import BadInputError
from ...vaults.index.messages import CONVERSATIONS_FILE, HISTORY_FILE, Coverage, MessageIndex, delete_index
from ...vaults.index.reader import DAMAGE_ERRORS
from ...vaults.journal.forgotten import Forgotten, forgotten_in
from ...vaults.limits import HISTORY_WAIT_SECONDS, INDEX_WAIT_SECONDS, MAX_POINTERS, MAX_ROUNDS
from ...vaults.state import index_folder, locked
from ..checkers import visible_files_of
from ..context import RequestContext

_BUSY = "partial: another process is still indexing; ask again shortly"
_NOT_ADDED = "past conversations are not searched here; `ridgeline vault add --conversations` starts that"

T = TypeVar("T")


class MessageSearch(NamedTuple):
    """A question for the messages of one vault."""

    question: Question
    scope: Scope
    seconds: float | None
    """How long indexing may take first. Without a limit, the asker's patience counts."""
    least_share: float = 0
    """With one, the messages only accompany the code, so those that only ask are left out."""


class MessageResults(NamedTuple):
    """The best messages that may be shown, and what the search missed."""

    found: list[tuple[Match, FoundMessage]]
    coverage: Coverage


def search_messages(context: RequestContext, vault: str, search: MessageSearch) -> MessageResults:
    """Searches the vault `history` or `conversations`, for as many messages as two rounds can show."""
    visible, scope = visible_files_of(context, context.project.root), search.scope
    in_paths = compile_globs(scope.paths) if scope.paths else None

    def ranked(index: MessageIndex, coverage: Coverage) -> tuple[list[Match], Coverage]:
        return rank_messages(index, search.question, int(strictest_shown(scope.private)), in_paths), coverage

    matches, coverage = with_index(context, vault, search.seconds, ranked)
    matches = [each for each in matches if each.share >= search.least_share]
    shown: Iterator[tuple[Match, FoundMessage]]
    if vault == CONVERSATIONS:
        shown = shown_messages(visible, matches, answers_only=search.least_share > 0)
    else:
        shown = shown_commits(CommitGate(visible, private=scope.private), matches)
    return MessageResults(list(islice(shown, MAX_POINTERS * MAX_ROUNDS)), coverage)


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

    A damaged index is built again.
    """
    if vault == CONVERSATIONS and not is_attached(context.pool.home, context.project.root):
        raise BadInputError(_NOT_ADDED)
    file = _index_file(context, CONVERSATIONS_FILE if vault == CONVERSATIONS else HISTORY_FILE)
    seconds = min(each for each in (seconds, context.patience, math.inf) if each is not None)

    def attempt() -> T:
        with closing(MessageIndex(file)) as index:
            return use(index, _update(context, vault, index, seconds))

    try:
        return attempt()
    except DAMAGE_ERRORS:
        delete_index(file)
    return attempt()


def add_conversations(context: RequestContext, user_home: Path, environment: dict[str, str]) -> list[str]:
    """Makes the project's past conversations searchable, and indexes them. Returns notes on that."""
    if any(each.name == CONVERSATIONS for each in context.project.attached()):
        raise BadInputError(f"a folder is attached as {CONVERSATIONS}; remove it, and add it under another name")
    with changing_choice(context.pool.home, context.project.root) as choice:
        choice.attached, choice.user_home, choice.environment = True, str(user_home), environment
    notes = []
    if context.project.journal.count(Forgotten) > len(choice.forgotten) + len(forgotten_in(context.project.journal)):
        notes.append("the words of memories that an earlier release forgot may be found in it")

    def summary(index: MessageIndex, coverage: Coverage) -> list[str]:
        counts = f"{counted(index.count(), 'message')} of {counted(len(index.stamps()), 'conversation')} indexed"
        return list(filter(None, [counts, coverage.note, *notes]))

    return with_index(context, CONVERSATIONS, None, summary)


def remove_conversations(context: RequestContext) -> None:
    """Stops searching the conversations, and deletes their index."""
    with changing_choice(context.pool.home, context.project.root) as choice:
        choice.attached = False
    delete_index(index_folder(context.pool.home, context.project.root) / CONVERSATIONS_FILE)


def forget_in_conversations(context: RequestContext) -> list[str]:
    """Deletes each worktree's index of conversations, which is built again without what is forgotten. Returns notes."""
    home = context.pool.home
    roots = [each.root for each in list_worktrees(context.project.root) if choice_file(home, each.root).exists()]
    for root in roots:
        delete_index(index_folder(home, root) / CONVERSATIONS_FILE)
    return ["the vault of conversations leaves the words out; the agents' transcripts are not changed"] if roots else []


def commits_holding(context: RequestContext, words: TextFinder | None) -> list[str]:
    """The indexed commits whose messages have some forgotten words, as targets of `read`.

    It starts no index, but updates one even without words, so that a commit that was rewritten leaves nothing behind.
    """
    if not (index_folder(context.pool.home, context.project.root) / HISTORY_FILE).exists():
        return []
    search = MessageSearch(read_question(" ".join(words.text.split()) if words else ""), Scope(), HISTORY_WAIT_SECONDS)
    found = search_messages(context, HISTORY, search).found
    return [
        f"commit:{match.message.key[:KEY_CHARS]}" for match, _ in found if words and words.found_in(match.message.text)
    ]


def _update(context: RequestContext, vault: str, index: MessageIndex, seconds: float) -> Coverage:
    visible, deadline = visible_files_of(context, context.project.root), time.monotonic() + seconds
    with locked(index.file.with_suffix(".lock"), min(seconds, INDEX_WAIT_SECONDS)) as is_ours:
        if not is_ours:
            return Coverage(_BUSY, unfinished=True)
        settings = context.pool.vault(context.project.root).settings
        tier_rules = repr((settings.tiers, settings.outer_tiers))
        if vault != CONVERSATIONS:
            index.require_rules(tier_rules)
            return update_commits(index, visible, deadline)
        choice = load_choice(context.pool.home, context.project.root)
        if choice is None:  # purged just now
            raise BadInputError(_NOT_ADDED)
        choice.forgotten += forgotten_in(context.project.journal)
        index.require_rules(" ".join([tier_rules, *(each.digest for each in choice.forgotten)]))
        return update_conversations(index, visible, choice, deadline)


def _index_file(context: RequestContext, name: str) -> Path:
    """It lies beside the index of the files. A temporary one starts from what can be read in the state folder."""
    vault = context.pool.vault(context.project.root)
    file = vault.file.with_name(name)
    if vault.temporary and not file.exists():
        with suppress(OSError):
            shutil.copyfile(index_folder(context.pool.home, vault.root) / name, file)
    return file
