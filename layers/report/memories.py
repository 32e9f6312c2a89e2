"""What a report says of the memories: their counts, the flagged ones, and each actor's calibration."""

from collections.abc import Iterator
from itertools import islice

from ..handoff.store import statement_histories
from ..memory.present import list_notes
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..night.calibration import calibrations
from ..night.log import night_status
from ..perimeter.redaction import redact
from ..reply import PROJECT
from ..visible_files import VisibleFiles
from .figures import FlaggedMemory, MemoryFigures
from .privacy import Privacy, may_name

_SEARCHED_MEMORIES, _LISTED_MEMORIES = 1000, 10
_STATES = {"stale": "stale", "conflict": "in conflict", "invariant": "promoted"}


def memory_figures(store: MemoryStore, citation_checker: CitationChecker, privacy: Privacy) -> MemoryFigures:
    """The report's section on memories. Citations are checked now, in this worktree."""
    flagged = []
    if not privacy.public:
        flagged = list(islice(_flagged(store, citation_checker, privacy.visible), _LISTED_MEMORIES))
    calibration = [
        each.model_copy(update={"actor": f"actor {number}" if privacy.public else redact(each.actor)})
        for number, each in enumerate(calibrations(statement_histories(store.journal)), 1)
    ]
    last_night = night_status(store.journal, with_entropy=True)
    return MemoryFigures(
        counts=_counts(store, citation_checker),
        flagged=flagged,
        last_night=privacy.screen(last_night, "status") if last_night else "",
        calibration=calibration,
    )


def _counts(store: MemoryStore, citation_checker: CitationChecker) -> dict[str, int]:
    citing = store.live_with_citations()
    citation_checker.prepare(note.memory for note in citing if note.memory)
    stale = {note.id for note in citing if citation_checker.is_stale(note.memory)}
    return {
        "live": store.count_live_memories(),
        "stale": len(stale),
        "in_conflict": store.count_in_conflict(),
        "promoted": sum(note.id not in stale for note in store.live_invariants()),
        "observations": store.count_live_observations(),
    }


def _flagged(store: MemoryStore, citation_checker: CitationChecker, visible: VisibleFiles) -> Iterator[FlaggedMemory]:
    """The memories that are stale, in conflict or promoted, newest first.

    Not one that cites or names a file which may not be named, nor one about another vault, with tiers of its own.
    """
    memories, _ = list_notes(store, citation_checker, limit=_SEARCHED_MEMORIES)
    for memory in memories:
        states = [state for flag, state in _STATES.items() if flag in memory.flags]
        nameable = (cite.vault == PROJECT and may_name(visible, cite.path) for cite in memory.cites)
        if states and all(nameable) and not visible.names_private(memory.text):
            yield FlaggedMemory(id=memory.id, states=states, text=memory.text)
