"""What a front door gets back from the service. It has only plain types, so a door needs no heavy import."""

from typing import NamedTuple


class Outcome(NamedTuple):
    output: str = ""
    """The reply, in the format that was asked for."""
    code: int = 0
    error: str = ""
    """One line, in place of a reply."""
    notices: tuple[str, ...] = ()
    """For a person, beside the reply."""
