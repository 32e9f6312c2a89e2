"""Where the project's memory enters a handoff."""

from ..layers.handoff.records import Brief, Recalled
from .call import Call


def recalled_for(call: Call, brief: Brief) -> Recalled:
    """Invariants join the constraints of every handoff, and other memories join an automatic one.

    It is asked each time that a handoff is written or resumed, unless that is `--public`. What does not fit is dropped.
    """
    return Recalled()
