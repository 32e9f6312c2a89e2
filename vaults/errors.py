"""The ways in which a request ends badly. Each message is one line: the cause, then the remedy."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pydantic import ValidationError

_PROBLEMS = {
    "too_short": "none was given; give at least one",
    "too_long": "more than {max_length:,} were given; give fewer",
    "string_too_short": "an empty text was given; give a value",
    "string_too_long": "the limit is {max_length:,} characters; shorten it",
}
"""Our words for the faults that a person can type, where pydantic's speak of types and validation."""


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


def first_problem(error: "ValidationError", remedy: str = "") -> tuple[tuple[int | str, ...], str]:
    """The way to the first bad field of some input, and what is wrong there. `remedy` follows if we know no better."""
    first = error.errors()[0]
    if wording := _PROBLEMS.get(first["type"]):
        return first["loc"], wording.format_map(first.get("ctx", {}))
    said = first["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
    subject, _, rest = said.partition(" ")
    if subject.istitle():
        said = rest if subject in ("Input", "String") else f"{subject.lower()} {rest}"
    return first["loc"], f"{said}; {remedy}" if remedy else said


def describe_fault(error: BaseException) -> str:
    """An exception's type and place, for the log. Its message is left out, since it may quote what a user stored."""
    import traceback  # every client imports this module, and few meet a fault

    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {places}"
