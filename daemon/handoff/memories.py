"""Where the project's memory enters a handoff."""

from ...layers.handoff.items import cleaned
from ...layers.handoff.records import Brief, Recalled
from ...layers.memory.briefing import invariants, relevant
from ..call import Call
from ..memory.citing import rechecker_for, synced


def recalled_for(call: Call, brief: Brief) -> Recalled:
    """Invariants join the constraints of every handoff, and other memories join an automatic one.

    It is asked each time that a handoff is written or resumed, unless that is `--public`. What does not fit is dropped.
    """
    store = synced(call.project)
    if store is None:
        return Recalled()
    rechecker = rechecker_for(call)
    about = " ".join([brief.goal, *brief.next_actions])
    others = relevant(store, rechecker, call.project.root, about) if brief.automatic else []
    return Recalled(
        invariants=tuple(cleaned(note.text) for note in invariants(store, rechecker)),
        memories=tuple(cleaned(f"{note.kind}: {note.text}") for note in others),
    )
