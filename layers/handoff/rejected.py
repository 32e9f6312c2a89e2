"""Finds, in all the handoffs of a repository, the approaches that were rejected for some code."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ...vaults.journal.store import Journal
from ..history.messages import utc_date
from ..history.why import RejectedApproach
from ..indexing.visible_files import VisibleFiles
from ..perimeter.safe_lines import untrusted_line
from ..text.display import clip_to_bytes
from ..text.terms import word_parts
from . import store
from .records import Brief, Handoff

_MOST_HANDOFFS = 1000
_TEXT_BYTES = 240
_ACTOR_BYTES = 40


class Code(NamedTuple):
    """The code that is asked about."""

    path: str
    symbols: Collection[str] | None
    """The qualified names of those that the lines lie in. None for the whole file."""
    commits: Collection[str]
    """The full hashes of the commits that changed the lines."""


def rejected_for(journal: Journal, visible: VisibleFiles, code: Code) -> list[RejectedApproach]:
    """First those that name the code, then those of handoffs whose work was on it; within each, the newest first.

    One that later handoffs carried on belongs to the first that gave it, and to that one's work.
    """
    naming: list[RejectedApproach] = []
    of_its_work: list[RejectedApproach] = []
    seen: set[str] = set()
    for entry in store.handoffs_of(journal, None, _MOST_HANDOFFS):
        handoff = entry.record
        if not (texts := [text for text in handoff.brief.rejected if text not in seen]):
            continue
        seen.update(texts)
        worked_on = _changed(handoff, code) or any(
            names_code(text, code) for text in _texts_on_the_work(store.load_brief(journal, handoff))
        )
        for text in reversed(texts):
            found = naming if names_code(text, code) else of_its_work
            if (found is naming or worked_on) and not visible.names_private(text):
                found.append(
                    RejectedApproach(
                        text=clip_to_bytes(untrusted_line(text), _TEXT_BYTES),
                        handoff=entry.seq,
                        actor=clip_to_bytes(entry.actor, _ACTOR_BYTES),
                        date=utc_date(entry.time),
                    )
                )
    return [*reversed(naming), *reversed(of_its_work)]


def names_code(text: str, code: Code) -> bool:
    """Whether a text names one of the symbols, or the file without naming another symbol in it."""
    file_name = re.escape(code.path.rpartition("/")[2])
    for found in re.finditer(rf"(?<![\w./-])([\w./-]*/)?{file_name}(?!\w)(?:(?:#|::)([\w.]*\w))?", text):
        if f"/{code.path}".endswith(f"/{found[1] or ''}{code.path.rpartition('/')[2]}"):
            symbol = found[2]
            if not symbol or code.symbols is None or any(f".{symbol}." in f".{own}." for own in code.symbols):
                return True
    return any(_names_symbol(text, symbol) for symbol in code.symbols or ())


def _texts_on_the_work(brief: Brief) -> Iterator[str]:
    yield brief.goal
    yield from brief.next_actions
    for claim in brief.claims:
        yield from (claim.text, *claim.supporting, *claim.opposing)


def _changed(handoff: Handoff, code: Code) -> bool:
    """Whether the work that was handed over had changed the code, in a commit or not yet."""
    if any(sha.startswith(commit.sha) for commit in handoff.situation.commits for sha in code.commits):
        return True
    for change in handoff.situation.changes:
        if change.path == code.path:
            if not code.symbols:  # the whole file, or lines outside any symbol
                return code.symbols is None or not change.symbols
            changed = [name.lstrip("+-") for name in change.symbols]
            return any(own == name or own.startswith(f"{name}.") for name in changed for own in code.symbols)
    return False


def _names_symbol(text: str, qualified: str) -> bool:
    """A name that is an ordinary word counts only if it is written as code. `Other.name` is another's."""
    name = qualified.rpartition(".")[2]
    spellings = [f"`{re.escape(name)}`", rf"(?<![\w.#]){re.escape(name)}\("]
    if len(word_parts(name)) > 1 or name.startswith("_"):
        spellings.append(rf"(?<![\w.#]){re.escape(name)}(?!\w)")
    if name != qualified:
        spellings.append(rf"(?<!\w){re.escape(qualified)}(?!\w)")
    return bool(re.search("|".join(spellings), text))
