"""[HUMAN_INTENT_LOCK]: some acts need a person. This stops accidents, not a hostile process of the same user."""

import json
import time
from pathlib import Path
from typing import Literal, get_args

from ..vaults.errors import BadInputError, RefusedError
from ..vaults.roots import key_of
from ..vaults.state import private_folder, write_atomically

Purpose = Literal["agent", "seal", "edit", "plan", "any"]
PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
GRANT_MINUTES, _MAX_GRANT_MINUTES = 10, 24 * 60

ACTS: dict[Purpose, str] = {
    "agent": "starting another agent",
    "seal": "changing a seal",
    "edit": "an edit that the check refuses",
    "plan": "a plan past the ceiling",
    "any": "any one act that needs a person",
}
_FORMAT = 1


def require_person(home: Path, root: Path, terminal: bool, purpose: Purpose) -> None:
    """Returns if a person is at a terminal, or left a grant, which is then used up. Else raises RefusedError."""
    # An agent's shell may be a terminal too. The hook let it through on a grant, so that must not outlive the act.
    if not use_grant(home, root, purpose) and not terminal:
        raise RefusedError(refusal(purpose))


def refusal(purpose: Purpose) -> str:
    """Words the refusal of an act that needs a person."""
    return (
        f"[HUMAN_INTENT_LOCK] {ACTS[purpose]} needs a person: ask the user to run this at a terminal, "
        f"or to type `ridgeline grant {purpose}` at one, which allows it once"
    )


def issue_grant(home: Path, root: Path, terminal: bool, purpose: Purpose, minutes: float = GRANT_MINUTES) -> None:
    """Stores a grant for one act.

    Only the `grant` command calls this: no channel does. A new grant replaces the last, so they never add up.
    """
    if not 0 < minutes <= _MAX_GRANT_MINUTES:
        raise BadInputError(
            f"a grant holds for more than 0 and at most {_MAX_GRANT_MINUTES:,} minutes; name such a time"
        )
    if not terminal:
        raise RefusedError("only a person can grant; type `ridgeline grant` at a terminal, without pipes")
    private_folder(home, "grants")
    now = time.time()
    record = {"format": _FORMAT, "issued": now, "expires": now + 60 * minutes}
    write_atomically(_grant_file(home, root, purpose), json.dumps(record).encode())


def use_grant(home: Path, root: Path, purpose: Purpose) -> bool:
    """Uses up a grant for this purpose, and says whether there was one."""
    files = (_grant_file(home, root, purpose), _grant_file(home, root, "any"))
    return any(_is_valid(file) and _use_up(file) for file in files)


def is_granted(home: Path, root: Path, purpose: Purpose) -> bool:
    """Whether there is a grant for this purpose. It is not used up."""
    return _is_valid(_grant_file(home, root, purpose)) or _is_valid(_grant_file(home, root, "any"))


def revoke_grants(home: Path, root: Path) -> int:
    """Deletes a project's grants, and returns how many were still valid."""
    revoked = 0
    for purpose in PURPOSES:
        file = _grant_file(home, root, purpose)
        was_valid = _is_valid(file)
        if _use_up(file) and was_valid:
            revoked += 1
    return revoked


def _is_valid(file: Path) -> bool:
    """Whether a grant is in force.

    A grant that cannot be read is none, and so is one from the future: the clock was set back.
    """
    try:
        record = json.loads(file.read_bytes())
        return record["format"] == _FORMAT and record["issued"] <= time.time() < record["expires"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _grant_file(home: Path, root: Path, purpose: Purpose) -> Path:
    return home / "grants" / f"{key_of(root)}-{purpose}.json"


def _use_up(file: Path) -> bool:
    """Deletes a grant. Of several processes that try at once, only one can delete the file."""
    try:
        file.unlink()
    except OSError:
        return False
    return True
