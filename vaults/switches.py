"""The user's switches: hooks off for a project or a conversation, and the halt of everything automatic.

A switch is a file in the state folder, so no project can set one. It may be empty, which a full disk still takes. The
hook and `query` import this, so it keeps to the standard library.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .roots import same_place_in_worktrees
from .state import index_folder, private_folder, write_atomically

CONSENT_FILE = "consent.json"
"""In a journal's folder: the project's transcripts may be read."""
REFUSAL_FILE = "consent-withdrawn"
"""Keeps the consent of a folder above from covering this repository."""
_HOOKS_OFF = "hooks-off"
_HALT = "halt"


def hooks_are_off(home: Path, root: Path) -> bool:
    """Whether a project's hooks are off. This holds in every worktree, since an agent may move into a new one."""
    return (home / _HOOKS_OFF).is_dir() and any(switch.exists() for switch in _project_switches(home, root))


def switch_hooks(home: Path, root: Path, *, off: bool) -> None:
    """Switches a project's hooks off or on, in all its worktrees."""
    for switch in _project_switches(home, root):
        _set_switch(home, switch, off)


def switch_file(home: Path, root: Path) -> Path:
    """The file that is there while the hooks of one checkout are off."""
    return home / _HOOKS_OFF / index_folder(home, root).name


def conversation_is_off(home: Path, conversation: str) -> bool:
    """Whether a conversation's hooks are off. This holds in every project, since an agent changes folders."""
    return _conversation_switch(home, conversation).exists()


def switch_conversation(home: Path, conversation: str, *, off: bool) -> None:
    """Switches one conversation's hooks off or on."""
    _set_switch(home, _conversation_switch(home, conversation), off)


def learning_is_off(home: Path, conversation: str) -> bool:
    """Whether a conversation ran under `RIDGELINE_OFF`, so that nothing is learnt from its transcript later."""
    return conversation_is_off(home, f"learning {conversation}")


def switch_learning_off(home: Path, conversation: str) -> None:
    """Notes that a conversation runs under `RIDGELINE_OFF`."""
    switch_conversation(home, f"learning {conversation}", off=True)


def withdraw_consent(home: Path, root: Path | None) -> bool:
    """Ends the reading of a project's transcripts, or with None of every project's. Says whether any were read.

    What was learnt stays until it is forgotten.
    """
    from .journal.location import find_folder, make_folder  # the hook has no need of them

    folders = [find_folder(home, root)] if root else home.glob("journals/*")
    files = [folder / CONSENT_FILE for folder in folders if folder and (folder / CONSENT_FILE).exists()]
    for file in files:
        file.unlink(missing_ok=True)
    above = (find_folder(home, each) for each in root.parents) if root else ()
    if root and any(folder and (folder / CONSENT_FILE).exists() for folder in above):
        write_atomically(make_folder(home, root) / REFUSAL_FILE, b"")
        return True
    return bool(files)


def halt_reason(home: Path) -> str | None:
    """Why everything automatic is halted, or None if it is not. A switch that cannot be read counts as a halt."""
    try:
        return (home / _HALT).read_text("utf-8", "replace").strip() or "no reason given"
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return f"{home / _HALT} cannot be read ({error.strerror})"


def set_halt(home: Path, reason: str) -> None:
    """Halts everything automatic, even when the disk is too full to store the reason."""
    switch = private_folder(home) / _HALT
    switch.touch(0o600)
    with suppress(OSError):
        write_atomically(switch, reason.encode())


def clear_halt(home: Path) -> None:
    """Ends the halt."""
    (home / _HALT).unlink(missing_ok=True)


def _set_switch(home: Path, switch: Path, off: bool) -> None:
    if off:
        private_folder(home, _HOOKS_OFF)
        switch.touch(0o600)
    else:
        switch.unlink(missing_ok=True)


def _project_switches(home: Path, root: Path) -> Iterator[Path]:
    return (switch_file(home, worktree) for worktree in (root, *same_place_in_worktrees(root)))


def _conversation_switch(home: Path, conversation: str) -> Path:
    return home / _HOOKS_OFF / hashlib.sha256(conversation.encode("utf-8", "replace")).hexdigest()[:32]
