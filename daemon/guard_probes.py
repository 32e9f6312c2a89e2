"""The real probes for the guards, and what the night asks of them: G3 before it, and the anchor after it."""

from collections.abc import Callable

from ..guards.preflight import Probes, run_guard
from ..layers.seals.anchor import write_anchor
from ..layers.seals.manifest import read_seals
from ..layers.vitals import read_machine
from ..vaults.errors import RefusedError
from ..vaults.settings import load_settings
from .mode import project_condition
from .project import Project
from .vault_pool import VaultPool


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


def _silent_gates() -> list[str]:
    from ..guards.canary import run_canary

    return run_canary().silent


def _no_pings() -> dict[str, str]:
    raise RefusedError("no channel was given to ping")
