"""The drafts that hooks keep, one for each recent conversation. They can be made again, so a bad one is passed over."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ...vaults.state import private_folder, write_atomically
from .records import Brief

MAX_DRAFTS = 20
_DRAFTS, _REPLACED = "drafts", "replaced"


class Draft(BaseModel):
    format: Literal[1] = 1
    brief: Brief
    client: str
    time: float


def save_draft(folder: Path, place: str, conversation: str, draft: Draft) -> None:
    """`folder` is the journal's."""
    drafts = private_folder(folder, _DRAFTS)
    new = drafts / f"{_name(place)}-{_name(conversation)}.json"
    write_atomically(new, draft.model_dump_json().encode())
    others = set(drafts.glob("*.json")) - {new}  # after the clock was set back, the new one looks the oldest
    with suppress(FileNotFoundError):  # another hook is tidying too
        for old in sorted(others, key=lambda file: file.stat().st_mtime_ns)[: 1 - MAX_DRAFTS]:
            old.unlink()


def load_draft(folder: Path | None, place: str, conversation: str | None = None) -> Draft | None:
    """That conversation's; else the newest of this worktree."""
    found = []
    pattern = f"{_DRAFTS}/{_name(place)}-{_name(conversation) if conversation else '*'}.json"
    for file in folder.glob(pattern) if folder else ():
        with suppress(OSError, ValidationError):
            found.append(Draft.model_validate_json(file.read_bytes()))
    return max(found, key=lambda draft: draft.time, default=None)


def keep_replaced(folder: Path, data: bytes) -> Path:
    """Keeps a handoff file that is about to be overwritten and that the journal could not give back."""
    copy = private_folder(folder, _REPLACED) / f"{hashlib.sha256(data).hexdigest()[:12]}.md"
    write_atomically(copy, data)
    return copy


def side_files(folder: Path | None) -> list[Path]:
    """Every file that holds words of handoffs outside the journal."""
    return [file for name in (_DRAFTS, _REPLACED) for file in folder.glob(f"{name}/*")] if folder else []


def _name(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]
