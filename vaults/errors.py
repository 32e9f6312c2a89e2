"""The ways in which a request ends badly. Each message is one line: the cause, then the remedy."""

import os


class RidgelineError(Exception):
    """A request that Ridgeline did not carry out."""

    exit_code = 1


class RefusedError(RidgelineError):
    """The request was understood, but a rule or the machine does not allow it."""


class BadInputError(RidgelineError):
    """The request, or a file that it depends on, cannot be understood."""

    exit_code = 2


class DamagedIndexError(Exception):
    """A derived database contradicts itself. It is rebuilt and asked again, so no user sees this."""


def describe_fault(error: BaseException) -> str:
    """An exception's type and place, for the log. Its message is left out, since it may quote what a user stored."""
    import traceback  # every client imports this module, and few meet a fault

    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {places}"
