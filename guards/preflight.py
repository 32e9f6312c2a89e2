"""The six guards. Each is a function of probes, so that the canary can supply its own and nothing recurses.

They stop accidents and an agent's short cuts, not a hostile process of the same user. G3 and G4 are always enforced;
G5, the edit check and the lock on shell commands only by the hook that `install --enforce` adds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..layers.reply import GuardResult, Result
from ..layers.seals.manifest import read_seals
from ..layers.text.display import counted, listed
from ..layers.upkeep.vitals import GB, Condition, Readings, below_floor
from ..vaults.errors import RefusedError, RidgelineError
from ..vaults.settings import GuardSettings
from . import human_lock
from .config_integrity import configuration_breaches, sealed_configuration
from .isolation import TITLE, is_plugin_on, watch_project
from .loop_ceiling import MAX_PLANS, recent_streaks

Outcome = tuple[Result, str]
"""A guard's result, with its reason."""


@dataclass(frozen=True, slots=True)
class Probes:
    """What the guards may ask about a project and its machine."""

    home: Path
    root: Path
    floor: Callable[[], GuardSettings]
    readings: Callable[[], Readings]
    condition: Callable[[], Condition]
    journal_fault: Callable[[], str]
    """Recomputes the chain."""
    silent_gates: Callable[[], list[str]]
    """Runs the canary."""
    pings: Callable[[], dict[str, str]]
    """Each channel, with why it did not answer if it did not."""
    only_loads: bool = False
    """`pings` loads each channel's code, and sends no request."""


class Guard(NamedTuple):
    """A guard's title, and the function that checks it."""

    title: str
    check: Callable[[Probes], Outcome]


def run_guard(name: str, probes: Probes) -> GuardResult:
    """Runs one guard. One that cannot run fails rather than raises, so the others still run."""
    title, check = GUARDS[name]
    try:
        result, reason = check(probes)
    except (RidgelineError, OSError) as error:
        result, reason = "fail", f"it could not run: {error}"
    except Exception as error:
        result, reason = "fail", f"it could not run ({error!r}): reinstall Ridgeline"
    return GuardResult(id=name, name=title, result=result, reason=reason)


def _config_integrity(probes: Probes) -> Outcome:
    """G1: checks that the test configuration is the one that was sealed."""
    seals = read_seals(probes.home, probes.root)
    if breaches := configuration_breaches(seals):
        return "fail", listed(breaches)
    if not (sealed := sealed_configuration(seals)):
        return "skip", "no test configuration is sealed; `ridgeline seal --tests` seals it"
    reason = f"{counted(len(sealed), 'sealed file')} unchanged, and no new one"
    if seals.manifest.unsealed:
        reason += f"; never sealed: {listed(seals.manifest.unsealed, ', ')}"
    return "pass", reason


def _isolation(probes: Probes) -> Outcome:
    """G2: checks that the pytest plugin can watch the protected files. Its real work is done while tests run."""
    if not is_plugin_on(probes.root):
        return "skip", "the pytest plugin is not on; `ridgeline guard G2 -- COMMAND` checks any test command"
    watch = watch_project(probes.home, probes.root)
    if problem := watch.blind_spots():
        return "fail", problem
    return "pass", f"the pytest plugin is on, and can read {counted(len(watch.digests), 'protected file')}"


def _night_sentinel(probes: Probes) -> Outcome:
    """G3: checks that the mode, the journal, the seals and the canary allow a night to run."""
    journal_fault = probes.journal_fault()
    condition = probes.condition()
    faults = []
    if condition.mode != "NOMINAL":
        is_slowed = condition.mode == "DEGRADED"
        faults.append(f"Ridgeline runs at reduced speed: {condition.reason}" if is_slowed else condition.reason)
    if journal_fault and journal_fault not in condition.reason:  # the mode's reason may have said it already
        faults.append(journal_fault)
    faults += map(str, read_seals(probes.home, probes.root).breaches())
    if silent := probes.silent_gates():
        faults.append(f"the self-test fails for {', '.join(silent)}: see `ridgeline guard canary`")
    if faults:
        return "fail", listed(faults)
    return "pass", "Ridgeline runs normally, the journal and the seals are intact, and the self-test passes"


def _hardware_floor(probes: Probes) -> Outcome:
    """G4: checks that the machine has memory and disk to spare."""
    readings = probes.readings()
    if shortfall := below_floor(readings, probes.floor()):
        return "fail", shortfall
    return "pass", f"{readings.ram_percent:.0f}% of RAM in use, {readings.free_disk_bytes / GB:,.0f} GB of disk free"


def _loop_ceiling(probes: Probes) -> Outcome:
    """G5: checks that no agent keeps planning without making an edit."""
    if not (streaks := recent_streaks(probes.home, probes.root)):
        return "skip", "no agent is planning; `ridgeline guard plan FILE` checks a plan"
    if max(streaks) > MAX_PLANS:
        remedy = "have it make an edit, or run `ridgeline grant plan`; after an hour's rest it is no longer reported"
        return "fail", f"an agent has submitted {max(streaks)} plans with no edit between: {remedy}"
    return "pass", f"at most {counted(max(streaks), 'plan')} since an edit; the ceiling is {MAX_PLANS}"


def _wake_up(probes: Probes) -> Outcome:
    """G6: checks that every channel answers and that the human lock holds."""
    pings = probes.pings()
    success, failure = ("load", "cannot load") if probes.only_loads else ("answer", "no answer from")
    if mute := [f"{channel} ({why})" for channel, why in pings.items() if why]:
        return "fail", f"{failure} {listed(mute, ', ')}: run `ridgeline daemon stop`; if it stays, reinstall"
    try:  # in a folder that holds no grant, so that none is used up
        human_lock.require_person(probes.home / "grants" / "none", probes.root, False, "agent")
    except RefusedError:
        return "pass", f"all {len(pings)} parts of Ridgeline {success}, and what needs a person is locked"
    return "fail", "an act that needs a person was allowed without one: reinstall Ridgeline"


GUARDS = {
    "G1": Guard("config integrity", _config_integrity),
    "G2": Guard(TITLE, _isolation),
    "G3": Guard("night sentinel", _night_sentinel),
    "G4": Guard("hardware floor", _hardware_floor),
    "G5": Guard("loop ceiling", _loop_ceiling),
    "G6": Guard("wake-up and lock", _wake_up),
}
