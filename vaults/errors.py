"""The ways in which a request ends badly. Each message is one line: the cause, then the remedy."""


class RidgelineError(Exception):
    """A request that Ridgeline did not carry out."""

    exit_code = 1


class RefusedError(RidgelineError):
    """The request was understood, but a rule or the machine does not allow it."""


class BadInputError(RidgelineError):
    """The request, or a file that it depends on, cannot be understood."""

    exit_code = 2


class DamagedIndexError(Exception):
    """An index contradicts itself. The service rebuilds it and tries again, so no user sees this."""
