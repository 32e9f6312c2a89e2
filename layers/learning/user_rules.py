"""Keeps the rules that the user typed to an agent.

One that was to be remembered becomes a memory, which cites the files and symbols that it names. One that only sounds
lasting ("always", "we decided") waits for `memory review`. Pasted text lays down none.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.forgotten import without_forgotten
from ...vaults.registry import forgotten_in
from ..git.worktree import git_position, is_committed
from ..indexing.visible_files import VisibleFiles
from ..memory.citations import file_digest, fingerprint
from ..memory.records import MAX_CITATIONS, Citation, Memory
from ..memory.remember import add_memory, observe
from ..memory.store import MemoryStore
from ..memory.texts import clean_text, sameness
from ..memory.view import Note, respelt
from ..reply import PROJECT
from ..retrieval.question import read_question
from ..transcripts.events import UserMessage
from ..transcripts.places import project_path
from ..transcripts.user_words import Rule, is_handoff, rules_in, sentences, typed_parts
from .lesson_store import names_private
from .repositories import Locate, Repositories

USER = "user"
_DECIDED = re.compile(r"\bwe(?: have|['’]ve)? (?:decided|agreed|chose|settled on)\b|\bdecision:", re.IGNORECASE)
_ASKING = r"(?:please )?(?:remember|keep in mind|bear in mind|don['’]?t forget)(?: (?:that|this))?"
_ASKS_TO_REMEMBER = re.compile(rf"\A(?:(?:and|also),? )?{_ASKING}[:,]? (?!to )|[,;—–-] +(?:and )?{_ASKING}\W*\Z", re.I)
_PATH = re.compile(r"[\w@./-]*\w[./][\w./-]*\w")
_SCANNED_CHARS = 8000


def lasting_rules_in(prompt: str) -> list[Rule]:
    """The rules and decisions in a prompt that were typed, and reach beyond the task in hand."""
    if len(prompt) > _SCANNED_CHARS:  # what was typed stands before a paste or after it
        prompt = f"{prompt[: _SCANNED_CHARS // 2]}\n{prompt[-_SCANNED_CHARS // 2 :]}"
    rules = [rule for rule in rules_in(UserMessage("", prompt)) if rule.lasting]
    decided = sentences(typed_parts(prompt).sure) if _DECIDED.search(prompt) and not is_handoff(prompt) else []
    decided = [each for each in decided if _DECIDED.search(each) and not each.endswith("?")]
    return rules + [Rule(each, lasting=True) for each in decided if all(rule.text != each for rule in rules)]


def learn_rules(repositories: Repositories, rules: Iterable[Rule], actor: str, conversation: str) -> None:
    """Stores the strong rules as memories and the others as observations. A rule without a time was typed just now.

    One from a transcript is stored once. A forgotten one comes back only if the user asks for that again.
    """
    visible, private = repositories.visible, repositories.private
    for rule in (rule for rule in rules if rule.lasting):
        with suppress(BadInputError):  # it has no words
            text = clean_text(_ASKS_TO_REMEMBER.sub("", rule.text))
            cites = _citations(text, visible, repositories.locate) if rule.strong else ()
            tops = {repositories.top_of(each.path) for each in cites}
            store = repositories.stores_at(tops.pop() if len(tops) == 1 else repositories.root).lessons.store
            store.sync()
            since = (rule.at or store.journal.clock()) if rule.strong else 0
            is_forgotten = without_forgotten(text, forgotten_in(store.journal, since)) != text
            is_known = rule.at and any(note.memory or not rule.strong for note in store.notes(sameness=sameness(text)))
            if is_forgotten or is_known or names_private(visible, text) or private.are_quoted_in(text):
                continue
            if rule.strong:
                _remember(store, text, respelt(cites, visible.root, store.journal.root), rule.at)
            else:
                observe(store, visible, text, actor, conversation)


def candidates(store: MemoryStore, visible: VisibleFiles) -> list[Note]:
    """The rules that wait for the user's word, the newest first."""
    notes = {note.sameness: note for note in store.live_observations() if note.kind == "observation"}
    return [note for note in reversed(notes.values()) if not names_private(visible, note.text)]


def keep(store: MemoryStore, visible: VisibleFiles, locate: Locate, note: Note) -> Note:
    """Makes a memory of a rule that waited, at the user's word."""
    if names_private(visible, note.text):
        raise RefusedError(f"{note.id} names a private file; `forget` it")
    return _remember(store, note.text, _citations(note.text, visible, locate), 0)


def _remember(store: MemoryStore, text: str, cites: tuple[Citation, ...], at: float) -> Note:
    """Stores a rule in place of the observations of it. One that cites no code belongs to no branch."""
    memory = Memory(id="", text=text, kind="constraint", actor=USER, time=at, typed=True)
    if cites:
        position = git_position(store.journal.root)
        memory = memory.model_copy(update={"cites": cites, "thread": position.branch, "commit": position.commit})
    if at:  # under its own date, so that of two that conflict the later one holds
        name = store.new_id("m")
        store.journal.append(memory.model_copy(update={"id": name}), USER, key=name)
        store.sync()
    else:
        name = add_memory(store, memory).id
    if waiting := [note.seq for note in store.notes(sameness=sameness(text)) if note.kind == "observation"]:
        store.journal.erase(waiting, USER, "kept")
        store.sync()
    return store.named(name)


def _citations(text: str, visible: VisibleFiles, locate: Locate) -> tuple[Citation, ...]:
    """The files that a rule names, and the symbols that it spells as code, where each can mean only one."""
    paths = [each.lstrip("@") for each in _PATH.findall(text)]
    places = [(path, "") if (path := project_path(each, visible)) else locate(each) for each in paths]
    names = [".".join(each.parts) for each in read_question(f"{text}\n").references] if " " in text else []
    files = {place[0] for place in places if place and not place[1]}
    for path in sorted(files):  # a symbol beside its file needs no index, and may have namesakes elsewhere
        symbols = document.outline.symbols if (document := visible.view(path).document) else []
        places += [(path, each.qualified) for each in symbols if each.qualified in names or each.name in names]
    places += map(locate, names)
    found = list(dict.fromkeys(filter(None, places)))
    citations = []
    for path, symbol in found:
        document = visible.view(path).document
        if document and (symbol or not any(other == path and name for other, name in found)):
            whole = next(
                (each.qualified for each in document.outline.symbols if f".{each.qualified}".endswith(f".{symbol}")), ""
            )
            with suppress(BadInputError):  # an empty file
                facts = {"file": file_digest(visible, path), "committed": is_committed(visible.root, path)}
                citations.append(fingerprint(PROJECT, path, document, whole, None).model_copy(update=facts))
    return tuple(dict.fromkeys(citations))[:MAX_CITATIONS]
