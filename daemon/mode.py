"""Works out the mode (NOMINAL, DEGRADED or halted) from the pulse, the halt switch, G4, the workers and the journal."""

import logging
from contextlib import suppress

from ..guards.hardware import below_floor
from ..layers.vitals import Condition, decide_mode
from ..vaults.errors import RidgelineError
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


def _condition(pool: VaultPool, floor: GuardSettings, damage: str) -> Condition:
    pulse = pool.vitals.pulse()
    shortfall = below_floor(pulse.readings, floor)
    halted = halt_reason(pool.home)
    return decide_mode(pulse, halted=halted, damage=damage, shortfall=shortfall, failures=pool.workers.failures)
