"""How well this service is doing: its mode, and the real probes that the guards and the night ask."""

import logging
from collections.abc import Callable
from contextlib import suppress

from ..guards.preflight import Probes, run_guard
from ..layers.seals.manifest import read_seals
from ..layers.seals.update import write_anchor
from ..layers.upkeep.vitals import Condition, decide_mode, read_machine
from ..vaults.errors import RefusedError, RidgelineError
from ..vaults.settings import GuardSettings, load_settings, user_settings_file
from ..vaults.switches import halt_reason
from .project import Project
from .vault_pool import VaultPool

_log = logging.getLogger("ridgeline")


def project_condition(project: Project, pool: VaultPool) -> Condition:
    """The mode and its reason for one project, by its own G4 floor and its journal."""
    return _condition(pool, pool.vault(project.root).settings.guards, project.journal.damage())


def machine_condition(pool: VaultPool) -> Condition:
    """The mode and its reason for the whole daemon, by the G4 floor in the user's settings."""
    floor = GuardSettings()
    with suppress(RidgelineError):  # every command names what is wrong with that file
        if user_settings_file().exists():
            floor = load_settings(user_settings_file().parent).guards
    return _condition(pool, floor, "")


def set_pace(pool: VaultPool) -> None:
    """Takes the pulse, and sets the pace of background work by the mode."""
    pool.vitals.sample()
    mode = machine_condition(pool).mode
    if mode != pool.mode:
        _log.info("the mode is %s", mode)
    pool.mode, pool.workers.lean = mode, mode == "DEGRADED"


def probes_of(project: Project, pool: VaultPool, pings: Callable[[], dict[str, str]] | None = None) -> Probes:
    """Connects the guards to a real project and this machine. G6 fails unless it is given `pings`."""
    return Probes(
        pool.home,
        project.root,
        floor=lambda: load_settings(project.root).guards,
        readings=lambda: read_machine(pool.home),
        condition=lambda: project_condition(project, pool),
        journal_fault=project.journal.verify,
        silent_gates=list if pool.is_trial else _silent_gates,  # G6's night is no reason to run the canary again
        pings=pings or _no_pings,
    )


def night_blocker(project: Project, pool: VaultPool) -> str:
    """Runs G3, and says why the night may not run. Empty if it may."""
    guard = run_guard("G3", probes_of(project, pool))
    return f"G3: {guard.reason}" if guard.result == "fail" else ""


def anchor(project: Project, pool: VaultPool) -> str | None:
    """Anchors the seals and the journal in git.

    The anchor's commit, or None outside git. Raises RefusedError if git cannot write it or a seal is broken.
    """
    seals = read_seals(pool.home, project.root)
    if breaches := seals.breaches():
        raise RefusedError(f"the anchor was not written: {breaches[0]}")
    return write_anchor(project.root, seals.manifest, project.journal)


def _condition(pool: VaultPool, floor: GuardSettings, damage: str) -> Condition:
    halted, failures = halt_reason(pool.home), pool.workers.failures
    return decide_mode(pool.vitals.pulse(), floor, halted=halted, damage=damage, failures=failures)


def _silent_gates() -> list[str]:
    from ..guards.canary import run_canary

    return run_canary().silent


def _no_pings() -> dict[str, str]:
    raise RefusedError("no channel was given to ping")
