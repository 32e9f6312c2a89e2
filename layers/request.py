"""What every request has, and the types of the fields that requests share. A feature declares its own from these."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ..vaults.limits import MAX_READ_TARGETS
from .reply import Format
from .text.decoding import storable


def _encodable(value: Any) -> Any:
    """Replaces lone surrogates, which SQLite cannot take. Bytes that were not UTF-8 arrive as those."""
    return storable(value) if isinstance(value, str) else value


def _absolute_path(value: Any) -> Any:
    if isinstance(value, str) and "\0" not in value and Path(value).is_absolute():
        return Path(value)
    raise ValueError("must be an absolute path")


Text = Annotated[str, BeforeValidator(_encodable)]
Name = Annotated[str, Field(min_length=1, max_length=4096), BeforeValidator(_encodable)]
Names = Annotated[
    list[Name],
    Field(min_length=1, max_length=MAX_READ_TARGETS),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]
Folder = Annotated[Path, BeforeValidator(_absolute_path)]


class Request(BaseModel):
    """The fields that every request has."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    root: Folder
    format: Format = "json"
    cwd: Folder | None = None
    """Where the asker is, for paths that are not relative to the root."""
    terminal: bool = False
    """A person is at a terminal. Only the command line says so."""
    actor: Name = "user"
    """Who asks, as the client names it. It is never taken from the text."""
    conversation: Name | None = None
    patience: float | None = Field(None, ge=0, le=60)
    """Seconds to wait for indexing before answering from a partial index. Without it, indexing is awaited."""
    notices: bool = False
    """Whether anyone would read remarks on the settings."""


class TextRequest(Request):
    """A request for text, which the tiers limit."""

    private: bool = False


class TranscriptRequest(Request):
    """A request that may read the user's past conversations, and so says where the agents keep them."""

    user_home: Folder | None = None
    environment: dict[str, str] = Field(default_factory=dict)
    """The variables that move the agents' folders."""
