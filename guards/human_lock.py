"""[HUMAN_INTENT_LOCK]: some acts need a person. This stops accidents, not a hostile process of the same user."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Literal, get_args

from ..vaults.errors import RefusedError
from ..vaults.state import private_folder, write_atomically

Purpose = Literal["agent", "seal"]
PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
GRANT_MINUTES, MAX_GRANT_MINUTES = 10, 24 * 60

ACTS: dict[Purpose, str] = {"agent": "starting another agent", "seal": "changing a seal"}
_FORMAT = 1


def require_person(home: Path, root: Path, terminal: bool, purpose: Purpose) -> None:
    """Returns if a person is at a terminal, or left a grant, which is then used up. Else raises RefusedError."""
    if not terminal and not (is_granted(home, root, purpose) and _use_up(_file(home, root, purpose))):
        raise RefusedError(refusal(purpose))


def refusal(purpose: Purpose) -> str:
    return (
        f"[HUMAN_INTENT_LOCK] {ACTS[purpose]} needs a person: ask the user to run this at a terminal, "
        f"or to type `ridgeline grant {purpose}` at one, which allows it once"
    )


def issue_grant(home: Path, root: Path, terminal: bool, purpose: Purpose, minutes: float = GRANT_MINUTES) -> None:
    """Only the `grant` command calls this: no channel does. A new grant replaces the last, so they never add up."""
    if not terminal:
        raise RefusedError("only a person can grant; type `ridgeline grant` at a terminal, without pipes")
    private_folder(home, "grants")
    now = time.time()
    record = {"format": _FORMAT, "issued": now, "expires": now + 60 * minutes}
    write_atomically(_file(home, root, purpose), json.dumps(record).encode())


def revoke_grant(home: Path, root: Path, purpose: Purpose) -> bool:
    """Whether there was one that still held."""
    held = is_granted(home, root, purpose)
    return _use_up(_file(home, root, purpose)) and held


def is_granted(home: Path, root: Path, purpose: Purpose) -> bool:
    """Uses nothing up. A grant that cannot be read is none, and so is one from the future: the clock was set back."""
    try:
        record = json.loads(_file(home, root, purpose).read_bytes())
        return record["format"] == _FORMAT and record["issued"] <= time.time() < record["expires"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _file(home: Path, root: Path, purpose: Purpose) -> Path:
    project = hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:16]
    return home / "grants" / f"{project}-{purpose}.json"


def _use_up(file: Path) -> bool:
    """Of several processes that try at once, only one can delete the file."""
    try:
        file.unlink()
    except OSError:
        return False
    return True
