"""What every reply has: a text form, a JSON form and an exit code."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from .text.display import one_line, to_json

Format = Literal["text", "json"]
PROJECT = "project"

Result = Literal["pass", "fail", "skip"]


class Reply(BaseModel):
    """The base of every channel's reply."""

    model_config = ConfigDict(defer_build=True)  # a command uses few of the models that it imports

    def as_text(self) -> str:
        """The reply as a person or an agent reads it."""
        raise NotImplementedError

    def exit_code(self) -> int:
        """What the command line exits with."""
        return 0

    def render(self, form: Format) -> str:
        """The reply in the format that was asked for."""
        return self.as_text() if form == "text" else to_json(self.model_dump(mode="json", exclude_none=True))

    def size(self, form: Format) -> int:
        """The reply's bytes as printed, with the last line end."""
        return len(self.render(form).encode()) + 1


def located(vault: str, path: str) -> str:
    """Writes a path as `read` takes it: after its vault's name, unless it is the project's."""
    return path if vault == PROJECT else f"{vault}:{path}"


def note_lines(notes: list[str]) -> list[str]:
    """The lines that show a reply's notes in the text form."""
    return [f"note: {note}" for note in notes]


def safe_lines(*lines: str) -> str:
    """Joins the lines that are not empty, each made safe for a terminal."""
    return "\n".join(one_line(line) for line in lines if line)


class GuardResult(BaseModel):
    """One row of the preflight."""

    id: str
    name: str
    result: Result
    reason: str
