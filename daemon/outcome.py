"""What a client gets back from the service. It has only plain types, so a client needs no heavy import."""

from typing import NamedTuple

from ..vaults.errors import BadInputError, RefusedError


class Outcome(NamedTuple):
    """The result of one request: a rendered reply or an error, and the exit code."""

    output: str = ""
    """The reply, in the format that was asked for."""
    code: int = 0
    error: str = ""
    """One line, in place of a reply."""
    notices: tuple[str, ...] = ()
    """For a person, beside the reply."""

    def reply(self) -> str:
        """The output. If there is an error in its place, that is raised."""
        if self.error:
            raise (BadInputError if self.code == BadInputError.exit_code else RefusedError)(self.error)
        return self.output
