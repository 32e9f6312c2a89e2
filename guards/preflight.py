"""The six guards. Each is a function of probes, so that the canary can supply its own and nothing recurses."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..layers.guard_result import GuardResult, Result
from ..layers.reply import Reply
from ..layers.seals.manifest import read_file, read_seals
from ..layers.text.escapes import one_line
from ..layers.text.phrases import counted, listed
from ..layers.vitals import Condition, Readings
from ..vaults.errors import RefusedError, RidgelineError
from ..vaults.settings import GuardSettings
from . import human_lock
from .config_integrity import configuration_breaches, sealed_configuration
from .hardware import below_floor
from .isolation import PLUGIN, watch_project
from .loop_ceiling import MAX_PLANS, recent_streaks

Judgement = tuple[Result, str]

_PLUGIN_PLACES = (
    *("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg"),
    *("conftest.py", "tests/conftest.py", "test/conftest.py"),
)


@dataclass(frozen=True, slots=True)
class Probes:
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


class Preflight(Reply):
    guards: list[GuardResult]

    def as_text(self) -> str:
        width = max(len(guard.name) for guard in self.guards)
        rows = (
            f"{g.id}  {g.name:{width}}  {'FAIL' if g.result == 'fail' else g.result}  {g.reason}" for g in self.guards
        )
        return "\n".join(map(one_line, rows))

    def exit_code(self) -> int:
        return int(any(guard.result == "fail" for guard in self.guards))


def config_integrity(probes: Probes) -> Judgement:
    seals = read_seals(probes.home, probes.root)
    if breaches := configuration_breaches(seals):
        return "fail", listed(breaches)
    if not (sealed := sealed_configuration(seals)):
        return "skip", "no test configuration is sealed; `ridgeline seal --tests` seals it"
    older = f"; never sealed: {listed(seals.manifest.unsealed, ', ')}" * bool(seals.manifest.unsealed)
    return "pass", f"{counted(len(sealed), 'sealed file')} unchanged, and no new one{older}"


def isolation(probes: Probes) -> Judgement:
    """G2 does its work while tests run. Beforehand it can only tell whether it is able to."""
    if not any(_switches_plugin_on(probes.root, path) for path in _PLUGIN_PLACES):
        return "skip", "the pytest plugin is not on; `ridgeline guard G2 -- COMMAND` checks any test command"
    watch = watch_project(probes.home, probes.root)
    if problem := watch.blind_spots():
        return "fail", problem
    return "pass", f"the pytest plugin is on, and can read {counted(len(watch.digests), 'protected file')}"


def night_sentinel(probes: Probes) -> Judgement:
    journal = probes.journal_fault()
    condition = probes.condition()
    faults = [f"the mode is {condition.mode}: {condition.reason}"] * (condition.mode != "NOMINAL")
    faults += [journal] * (journal not in condition.reason)
    faults += map(str, read_seals(probes.home, probes.root).breaches())
    if silent := probes.silent_gates():
        faults.append(f"the canary fails for {', '.join(silent)}: see `ridgeline guard canary`")
    if faults:
        return "fail", listed(faults)
    return "pass", "the mode is NOMINAL, the journal and the seals verify, and the canary fires"


def hardware_floor(probes: Probes) -> Judgement:
    readings = probes.readings()
    if shortfall := below_floor(readings, probes.floor()):
        return "fail", shortfall
    return "pass", f"{readings.ram_percent:.0f}% of RAM in use, {readings.free_disk_bytes / 1e9:,.0f} GB of disk free"


def loop_ceiling(probes: Probes) -> Judgement:
    if not (streaks := recent_streaks(probes.home, probes.root)):
        return "skip", "no agent is planning; `ridgeline guard plan FILE` checks a plan"
    if max(streaks) > MAX_PLANS:
        remedy = "have it make an edit, or run `ridgeline grant plan`; after an hour's rest it is no longer reported"
        return "fail", f"an agent has submitted {max(streaks)} plans with no edit between: {remedy}"
    return "pass", f"at most {counted(max(streaks), 'plan')} since an edit; the ceiling is {MAX_PLANS}"


def wake_up(probes: Probes) -> Judgement:
    pings = probes.pings()
    if mute := [f"{channel} ({why})" for channel, why in pings.items() if why]:
        return "fail", f"no answer from {listed(mute, ', ')}: run `ridgeline daemon stop`; if it stays, reinstall"
    try:  # in a folder that holds no grant, so that none is used up
        human_lock.require_person(probes.home / "grants" / "none", probes.root, False, "agent")
    except RefusedError:
        return "pass", f"all {len(pings)} channels answer, and the human lock holds"
    return "fail", "the human lock opened with no terminal and no grant: reinstall Ridgeline"


GUARDS: dict[str, tuple[str, Callable[[Probes], Judgement]]] = {
    "G1": ("config integrity", config_integrity),
    "G2": ("test isolation", isolation),
    "G3": ("night sentinel", night_sentinel),
    "G4": ("hardware floor", hardware_floor),
    "G5": ("loop ceiling", loop_ceiling),
    "G6": ("wake-up and lock", wake_up),
}


def run_guard(name: str, probes: Probes) -> GuardResult:
    """A guard that cannot run fails, and the others still run."""
    title, check = GUARDS[name]
    try:
        result, reason = check(probes)
    except (RidgelineError, OSError) as error:
        result, reason = "fail", f"it could not run: {error}"
    except Exception as error:
        result, reason = "fail", f"it could not run ({error!r}): reinstall Ridgeline"
    return GuardResult(id=name, name=title, result=result, reason=reason)


def _switches_plugin_on(root: Path, path: str) -> bool:
    with suppress(OSError):
        lines = (line.partition("#")[0] for line in read_file(root, path).decode("utf-8", "replace").splitlines())
        return any(PLUGIN in line.replace(f"no:{PLUGIN}", "") for line in lines)
    return False
