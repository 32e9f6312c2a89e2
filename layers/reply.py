"""What every reply has: a text form, a JSON form and an exit code."""

from typing import Literal

from pydantic import BaseModel

from .text.escapes import to_json

Format = Literal["text", "json"]
PROJECT = "project"


class Reply(BaseModel):
    def as_text(self) -> str:
        raise NotImplementedError

    def exit_code(self) -> int:
        return 0

    def render(self, form: Format) -> str:
        return self.as_text() if form == "text" else to_json(self.model_dump(mode="json", exclude_none=True))

    def size(self, form: Format) -> int:
        """Its bytes as printed, with the last line end."""
        return len(self.render(form).encode()) + 1


def located(vault: str, path: str) -> str:
    """A path as `read` takes it."""
    return path if vault == PROJECT else f"{vault}:{path}"


def note_lines(notes: list[str]) -> list[str]:
    return [f"note: {note}" for note in notes]
