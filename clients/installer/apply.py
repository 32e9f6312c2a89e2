"""Carries out a plan. Each file is replaced whole, and running the command again finishes an interrupted one."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...vaults.errors import RefusedError
from ...vaults.state import locked, private_folder, remove_drafts, state_home
from .files import is_as_read, require_writable, write_file
from .plan import Plan

_LOCK_SECONDS = 30.0
_TRIES = 3


def carry_out(make_plan: Callable[[], Plan]) -> Plan:
    """Plans again if a running agent rewrites one of its files in the meantime."""
    with locked(private_folder(state_home()) / "install.lock", _LOCK_SECONDS) as held:
        if not held:
            raise RefusedError("another `ridgeline install` or `uninstall` is running; try again when it has ended")
        for _ in range(_TRIES):
            plan = make_plan()
            for file in plan.changes:
                require_writable(file)
            if all(is_as_read(file) for file in plan.changes):
                _write(plan)
                return plan
    raise RefusedError("the agent keeps rewriting its settings; quit it, then run this again")


def _write(plan: Plan) -> None:
    for file in plan.files.values():
        remove_drafts(file.path)
        for folder in _folders(plan, file.path) if file.change == "created" else []:
            plan.empties.note(folder, (), there=folder.is_dir(), empty=_is_empty(folder))
    plan.empties.save()
    for file in plan.changes:
        if not is_as_read(file):
            raise RefusedError(f"{file.path} changed just now; run this again to finish")
        try:
            write_file(file)
        except OSError as error:
            raise RefusedError(
                f"{file.path} cannot be written ({error.strerror}); mend that, then run this again"
            ) from None
        for folder in _folders(plan, file.path) if file.after is None else []:
            if not plan.empties.was_there(folder):
                with suppress(OSError):  # it holds something else
                    folder.rmdir()


def _folders(plan: Plan, path: Path) -> list[Path]:
    """Those above `path` that an install may have made, innermost first."""
    home = Path.home().resolve()
    return [folder for folder in path.parents if not (plan.root.is_relative_to(folder) or home.is_relative_to(folder))]


def _is_empty(folder: Path) -> bool:
    try:
        return not any(folder.iterdir())
    except OSError:
        return False
