"""What an action is: its request, its handler, and what the handler is given beside the request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ..layers.indexing.vault import Progress
from ..layers.reply import Format, Reply
from ..vaults.limits import MAX_READ_TARGETS, MAX_REPLY_BYTES, MAX_ROUNDS, MIN_REPLY_BYTES
from .project import IndexState, Project
from .vault_pool import VaultPool

# The request models and field types that several channels share. Every request is a `Request`.


def _encodable(value: Any) -> Any:
    """Replaces lone surrogates, which SQLite cannot take. Bytes that were not UTF-8 arrive as those."""
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) else value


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


class SearchRequest(TextRequest):
    """A request that searches the index, and may be narrowed to some vaults and paths."""

    vaults: list[Name] = []
    paths: list[Name] = Field([], max_length=100)
    dreams: bool = False


class QueryRequest(SearchRequest):
    """A question to be answered with pointers."""

    text: Text
    budget: int = Field(MAX_REPLY_BYTES, ge=MIN_REPLY_BYTES)
    """More than the cap means the cap."""
    reserve: int = Field(0, ge=0, le=MIN_REPLY_BYTES // 2)
    """Bytes of the budget that the client adds itself."""
    round: int = Field(1, ge=1, le=MAX_ROUNDS)
    in_play: list[Name] = Field([], max_length=50)
    follow: bool = False
    """Take the files in play from this actor's latest conversation, and tell it what was served."""
    sweep: bool = True


# What an action of a channel is, and what its handler is given beside the request.

_Request = TypeVar("_Request", bound=Request)


@dataclass(frozen=True, slots=True)
class RequestContext:
    """What a handler works with: the project, the shared vaults, and how long the asker will wait."""

    project: Project
    pool: VaultPool
    progress: Progress | None
    patience: float | None = None
    try_channels: Callable[[], dict[str, str]] | None = None
    """For G6: maps each channel to why it gave no answer, or to "" if it gave one."""

    def at(self, folder: Path) -> "RequestContext":
        """The same request, in the project that is in a folder inside or around this one."""
        return replace(self, project=self.project.at(folder))

    def refresh(self, *, sweep: bool = True, thorough: bool = False, early: bool = False) -> IndexState:
        """Brings the project's indexes up to date, for as long as the asker will wait."""
        return self.project.refresh(
            sweep=sweep, progress=self.progress, patience=self.patience, thorough=thorough, early=early
        )


@dataclass(frozen=True, slots=True)
class Action(Generic[_Request]):
    """One thing that a channel does: the model that checks its request, and the function that answers it."""

    request: type[_Request]
    handler: Callable[[RequestContext, _Request], Reply]


Actions = dict[str, Action[Any]]
"""A channel module's table of actions, by the names that they have in a request."""
