"""How an agent starts our programs."""

import os
import shutil
import sysconfig
from dataclasses import dataclass

from ...vaults.errors import RefusedError
from ...vaults.state import state_home

SERVER_PROGRAM = "ridgeline"
HOOK_PROGRAM = "ridgeline-hook"


@dataclass(frozen=True)
class Programs:
    """The server's program and the hook's, and the variables that both are given."""

    server: str
    hook: str
    environment: dict[str, str]


def programs_for(scope: str) -> Programs:
    """Our programs by bare name for files that teammates share, and else by absolute path.

    An editor's PATH is not a shell's. Links stay unresolved, to outlast upgrades.
    """
    if scope == "project":
        return Programs(SERVER_PROGRAM, HOOK_PROGRAM, {})
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = os.pathsep.join([*(sysconfig.get_path("scripts", each) for each in schemes), *os.get_exec_path()])
    server, hook = (shutil.which(name, path=folders) for name in (SERVER_PROGRAM, HOOK_PROGRAM))
    if not server or not hook:
        raise RefusedError("the programs ridgeline and ridgeline-hook are not both installed; install Ridgeline again")
    moved = {"RIDGELINE_HOME": str(state_home())} if os.environ.get("RIDGELINE_HOME") else {}
    return Programs(os.path.abspath(server), os.path.abspath(hook), moved)
