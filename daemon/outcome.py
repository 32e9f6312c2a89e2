"""What a client gets back from the service. It has only plain types, so a client needs no heavy import."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """The result of one request: a rendered reply or an error, and the exit code."""

    output: str = ""
    """The reply, in the format that was asked for."""
    code: int = 0
    error: str = ""
    """One line, in place of a reply."""
    notices: tuple[str, ...] = ()
    """For a person, beside the reply."""
