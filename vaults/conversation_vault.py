"""Whether a project's past conversations are searched. This is the user's choice, so it is never rebuilt."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import RefusedError
from .journal.forgotten import ForgottenWords
from .registry import prepare_for_moves
from .roots import key_of
from .state import locked, private_folder, write_atomically

CONVERSATIONS = "conversations"
_FOLDER = "conversation-vaults"
_LOCK_SECONDS = 30


class ConversationVault(BaseModel):
    """The choice, where the agents keep their transcripts, and what must stay out of the index."""

    model_config = ConfigDict(defer_build=True)

    format: int = Field(default=1, le=1)
    attached: bool = False
    user_home: str = ""
    environment: dict[str, str] = Field(default_factory=dict)
    salt: str = Field(default_factory=lambda: os.urandom(16).hex())
    forgotten: list[ForgottenWords] = Field(default_factory=list)
    """Those from before the journal kept them. They outlast `vault remove`."""


def choice_file(home: Path, root: Path) -> Path:
    """The file that holds a project's choice. There is none until the vault is first added."""
    return home / _FOLDER / f"{key_of(root)}.json"


def load_choice(home: Path, root: Path) -> ConversationVault | None:
    """The project's choice, if it ever made one."""
    file = choice_file(home, root)
    try:
        return ConversationVault.model_validate_json(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise RefusedError(f"{file} is damaged or from a newer Ridgeline; upgrade, or move it away") from error


def is_attached(home: Path, root: Path) -> bool:
    """Whether the project's conversations are searched."""
    choice = load_choice(home, root)
    return choice is not None and choice.attached


@contextmanager
def changing_choice(home: Path, root: Path) -> Iterator[ConversationVault]:
    """Yields the project's choice, and saves it when the block ends."""
    with locked(private_folder(home, _FOLDER) / "choices.lock", _LOCK_SECONDS) as is_ours:
        if not is_ours:
            raise RefusedError("another process is changing the vault of conversations; try again")
        choice = load_choice(home, root) or ConversationVault()
        yield choice
        write_atomically(choice_file(home, root), choice.model_dump_json().encode())
    prepare_for_moves(home, root)
