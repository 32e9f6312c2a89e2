"""What an action's handler is given beside its request, and the requests that search the index."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field

from ..layers.indexing.reindex import Progress
from ..layers.request import Name, Text, TextRequest
from ..vaults.limits import MAX_REPLY_BYTES, MAX_ROUNDS, MIN_REPLY_BYTES
from .project import IndexState, Project
from .vault_pool import VaultPool


class SearchRequest(TextRequest):
    """A request that searches the index, and may be narrowed to some vaults and paths."""

    vaults: list[Name] = Field([])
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
