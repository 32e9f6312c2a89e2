"""What an action of a channel is, and what its handler is given beside the request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..layers.indexing.reindex import Progress
from ..layers.reply import Reply
from .project import IndexState, Project
from .requests import Request
from .vault_pool import VaultPool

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
