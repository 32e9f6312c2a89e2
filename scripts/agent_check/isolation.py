"""Keeps the agents from every network, and from outliving the check."""

import os
import sys
from typing import NoReturn

import psutil

_OUTER_NETWORK = "AGENT_CHECK_OUTER_NETWORK"
"""Names the network namespace that the check was started in."""


class NotIsolatedError(Exception):
    """An agent was about to be started where it might reach a network."""


def was_restarted() -> bool:
    """Whether this process comes from `restart_isolated`."""
    return _OUTER_NETWORK in os.environ


def restart_isolated(arguments: list[str]) -> NoReturn:
    """Runs Python again with an empty environment and a network of loopback alone.

    It also gets a process namespace, so the kernel ends whatever an agent leaves running.
    """
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    python = [sys.executable, "-B", *arguments]
    if os.getuid():  # be root for long enough to bring loopback up
        unshare.append("--map-root-user")
        python = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}", *python]
    first_process = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]  # it stays, to reap orphans
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", _OUTER_NETWORK: _network()}
    os.execvpe("unshare", [*unshare, *first_process, *python], environment)


def require_isolation() -> None:
    """Raises unless this process is in a network namespace of its own, where only loopback is up."""
    if os.environ.get(_OUTER_NETWORK, _network()) == _network():
        raise NotIsolatedError("no agent is run outside a network namespace of its own; use scripts/check_agents.py")
    if others := [name for name, state in psutil.net_if_stats().items() if state.isup and name != "lo"]:
        raise NotIsolatedError(f"no agent is run while it could reach a network through {', '.join(others)}")


def _network() -> str:
    return os.readlink("/proc/self/ns/net")
