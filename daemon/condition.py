"""The mode, from the pulse, the halt switch, G4, the workers and the journal."""

from contextlib import suppress

from ..guards.hardware import below_floor
from ..layers.vitals import Condition, condition_of
from ..vaults.errors import RidgelineError
from ..vaults.halt import halt_reason
from ..vaults.journal import Journal
from ..vaults.settings import GuardSettings, load_settings, user_settings_file
from .project import Project
from .shelf import Shelf


def condition(project: Project, shelf: Shelf) -> Condition:
    """As one project sees it."""
    return _condition(shelf, shelf.vault(project.root).settings.guards, project.kept(Journal).damage())


def machine_condition(shelf: Shelf) -> Condition:
    """As all projects see it: by the user's own floor."""
    floor = GuardSettings()
    with suppress(RidgelineError):  # every command names what is wrong with that file
        if user_settings_file().exists():
            floor = load_settings(user_settings_file().parent).guards
    return _condition(shelf, floor, "")


def _condition(shelf: Shelf, floor: GuardSettings, damage: str) -> Condition:
    pulse = shelf.vitals.pulse()
    shortfall = below_floor(pulse.readings, floor)
    halted = halt_reason(shelf.home)
    return condition_of(pulse, halted=halted, damage=damage, shortfall=shortfall, failures=shelf.workers.failures)
