"""Opens the stores of what a project and its neighbours have learnt, and brings that to `query`, `read` and `why`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..layers.answers.pointers import Candidate, Offer, Pointer, Seat
from ..layers.answers.query import Findings
from ..layers.answers.read import Passage, find_definition
from ..layers.git.repositories import respell
from ..layers.history.messages import FoundMessage, message_passage, message_quote
from ..layers.learning.from_transcripts import (
    Consent,
    LearnReply,
    consent_of,
    learn_from_transcripts,
    lend_consent,
    sum_up,
)
from ..layers.learning.lesson_store import KnownLesson, RepositoryLessons
from ..layers.learning.past_work import (
    WORK,
    Resembling,
    as_message,
    carrying_commits,
    is_private,
    rests_on_private,
    work_id,
    work_named,
)
from ..layers.learning.records import Work
from ..layers.learning.repositories import Repositories, Stores, work_on, work_resembling
from ..layers.night.log import update_log
from ..layers.reply import PROJECT
from ..layers.retrieval.corpus import Scope
from ..layers.retrieval.question import Question
from ..layers.transcripts.sources import checkouts_with_transcripts
from ..layers.transcripts.taint import PrivateFiles
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from ..vaults.roots import checkout_of
from ..vaults.switches import hooks_are_off
from .context import RequestContext, visible_files_of

_MOST_RECALLED = 2
_TO_UNSEAT_GOOD_CODE = 0.5
_UNVERIFIED = ("unverified",)


def stores_at(context: RequestContext, folder: Path) -> Stores:
    """What the repository around a folder has learnt."""
    top = checkout_of(folder)
    memories = (context.project if top == checkout_of(context.project.root) else context.project.at(top)).memories
    return Stores(memories.lessons, memories.work, visible_files_of(context, top))


def stores_around(context: RequestContext) -> list[Stores]:
    """Those of the project's own repository, then its neighbours'. One whose journal cannot be read is left out."""
    stores = {checkout_of(context.project.root): stores_at(context, context.project.root)}
    for each in context.project.neighbours():
        with suppress(RidgelineError, OSError):  # `memory list` names it
            each.memories.store.sync()
            stores.setdefault(checkout_of(each.root), stores_at(context, each.root))
    return list(stores.values())


def repositories_of(context: RequestContext) -> Repositories:
    """Where what is learnt goes. A repository that is private, left out or switched off is given nothing."""
    project, home = context.project, context.pool.home
    return Repositories(
        PrivateFiles(visible_files_of(context, project.root)),
        partial(stores_at, context),
        lambda top: project.around.is_open(top) and not hooks_are_off(home, top),
        partial(locate, context),
    )


def lessons_around(context: RequestContext) -> list[RepositoryLessons]:
    """The lessons of the project's own repository, then of those inside it."""
    root, memories, found = context.project.root, context.project.memories, []
    memories.synced()
    for store, _, visible in stores_around(context):
        if not found or visible.root.is_relative_to(root):
            home = respell(".", visible.root, root) if visible.root != root else ""
            lessons = []
            for note, lesson in store.known():
                record = note.record.model_copy(update={"id": memories.id_here(visible.root, note.id)})
                lessons.append(KnownLesson(replace(note, record=record, home=home), lesson))
            found.append(RepositoryLessons(lessons, visible))
    return found


def known_work(context: RequestContext) -> list[Work]:
    """The past work on the project's files, whichever repository keeps it, the newest first."""
    return work_on(context.project.root, stores_around(context))


def work_like(
    context: RequestContext, question: Question, pointers: Sequence[Pointer], conversation: str | None
) -> list[Resembling]:
    """The past work that most resembles a question which points at this code. Never the conversation's own."""
    code = [(each.path, each.symbol) for each in pointers[:3] if each.vault == PROJECT]
    found = work_resembling(context.project.root, stores_around(context), question, code, partial(_rarities, context))
    visible, own = visible_files_of(context, context.project.root), work_id(conversation or "")
    others = [each for each in found if each.work.id != own][: 2 * _MOST_RECALLED]
    return [each for each in others if not rests_on_private(each.work, visible)][:_MOST_RECALLED]


def offer_work(context: RequestContext, question: Question, code: Findings, conversation: str | None) -> Offer:
    """The past work that is most like a query. It takes the last pointer only from weak code, or if it is very like."""
    with suppress(RefusedError, OSError):  # the memories' offer says what is wrong with the journal
        for work, request, score in work_like(context, question, [hit.pointer for hit in code.hits], conversation):
            found = FoundMessage(WORK, as_message(work, request), dict.fromkeys(question.title, 1.0), _UNVERIFIED)
            seat = Seat.TRAILING if code.doubt or score >= _TO_UNSEAT_GOOD_CODE else Seat.SPARE
            quote = message_quote(found)
            return Offer([Candidate(seat, min(score, 1), partial(quote._replace, facts=range(2, 5)))])
    return Offer()


def read_work(context: RequestContext, written: str) -> Passage:
    """The whole record that `written` names."""
    work = work_named(known_work(context), written)
    if is_private(work, PrivateFiles(visible_files_of(context, context.project.root))):
        raise RefusedError(f"{work.id} rests on a file that is private now; the next night erases it")
    found = FoundMessage(WORK, as_message(with_commits(context, [work])[0]), {}, _UNVERIFIED)
    return message_passage(found, found.lines)


def with_commits(context: RequestContext, works: list[Work]) -> list[Work]:
    """The records, each with the commit that carries its edits as the branches are now."""
    found = carrying_commits(context.project.root, works)
    return [work.model_copy(update={"commit": found.get(work.id, work.commit)}) for work in works]


def read_transcripts(context: RequestContext) -> LearnReply:
    """Learns lessons, past work and rules from the transcripts that are new.

    One that was started in a repository inside is read as that one's, with its consent or else with the project's.
    """
    project, root, home = context.project, context.project.root, context.pool.home
    consent, talked_in = consent_of(project.journal), set()
    if consent and project.around.holds_checkouts():
        talked_in = checkouts_with_transcripts(root, Path(consent.user_home), consent.environment)
    known = (each.root for each in project.neighbours() if root in each.root.parents)
    inner = {*talked_in, *(folder for folder in known if checkout_of(folder) == folder)}

    def read_in(folder: Path, lent: Consent | None = None) -> LearnReply:
        return learn_from_transcripts(repositories_of(context.at(folder)), home, context.progress, lent)

    reply = read_in(root)
    for folder in filter(repositories_of(context).takes, sorted(inner)):
        with suppress(RidgelineError, OSError):  # it is told so when it is started there
            theirs = read_in(folder, consent if folder in talked_in and lend_consent(home, root, folder) else None)
            if theirs.conversations:
                update_log(project.at(folder).journal)  # so that it has its nights
            reply.conversations += theirs.conversations
            reply.revisions += theirs.revisions
    if reply.consent:
        reply.work = len(known_work(context))
        lessons = [each for repository in lessons_around(context) for each in repository.lessons]
        sum_up(reply, context.project.memories.current(), lessons, visible_files_of(context, root))
    return reply


def locate(context: RequestContext, name: str) -> tuple[str, str] | None:
    """The project's one file with this name, or one definition of it. It starts no first index."""
    if not context.project.is_indexed():
        return None
    context.refresh()
    with context.project.searching() as searcher, suppress(BadInputError):
        paths = [path for path in searcher.corpus.sources[0].files if f"/{path}".endswith(f"/{name}")]
        if len(paths) == 1:
            return paths[0], ""
        file, symbol = find_definition(searcher.corpus, Scope([PROJECT]), name)
        return file.path, symbol
    return None


def _rarities(context: RequestContext, terms: list[str]) -> list[float]:
    if not terms or not context.project.is_indexed():
        return [1.0] * len(terms)
    with context.project.searching() as searcher:
        scale = math.log(searcher.corpus.count + 2)
        return [max(1 - math.log(count + 1) / scale, 0) for count in searcher.corpus.lexicon.counts(terms)]
