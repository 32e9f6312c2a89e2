"""`report`, on the `status` channel. It starts no index."""

from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from pydantic import Field

from ...guards.canary import run_canary
from ...guards.preflight import GUARDS, run_guard
from ...guards.replies import Canary
from ...layers.learning.from_transcripts import consent_of
from ...layers.reply import GuardResult
from ...layers.report.build import Privacy, Report, build_report, learning_figures, memory_figures, teamwork_figures
from ...layers.report.figures import LearningFigures, MemoryFigures, ServedFigures, Teamwork
from ...layers.request import Folder, Name, Request
from ...layers.transcripts.sources import find_transcripts
from ...vaults.errors import RidgelineError
from ..actions import RequestContext
from ..checkers import citation_checker_for
from ..health import probes_of
from ..learning import lessons_around
from ..receipts import receipt_checker_for
from .table import CHANNELS


class ReportRequest(Request):
    """Where the user's transcripts are, their time zone, and what the report should cover."""

    user_home: Folder
    environment: dict[Name, Name] = Field(default_factory=dict)
    """The variables that move the agents' folders."""
    zone: str = ""
    utc_offset: int = Field(0, gt=-86_400, lt=86_400)
    """In seconds, for a zone that is not known by name."""
    since: date | None = None
    public: bool = False


def report(context: RequestContext, request: ReportRequest) -> Report:
    """Gathers what only the daemon knows (usage, memories and guards), and builds the report with it."""
    project = context.project
    privacy = Privacy(receipt_checker_for(context, public=request.public).visible, request.public, context.pool.home)
    served, canary = project.usage.totals(), run_canary()
    saving = max(served.file_bytes - served.served_bytes, 0)
    probes = replace(
        probes_of(project, context.pool, _load_channels), only_loads=True, silent_gates=lambda: canary.silent
    )
    return build_report(
        find_transcripts(project.root, request.user_home, request.environment),
        privacy,
        zone=_zone(request),
        since=request.since,
        learning=_learning(context, request, privacy),
        serving=ServedFigures(**served._asdict(), saving_upper_bound_bytes=saving),
        memories=_memories(context, privacy),
        teamwork=_teamwork(context, request, privacy),
        guards=[run_guard(name, probes) for name in GUARDS],
        canary=_as_guard(canary),
    )


def _load_channels() -> dict[str, str]:
    """Maps each channel to why it does not load, or to "". Trial requests would cost more than the report itself."""
    faults = {}
    for name, channel in CHANNELS.items():
        try:
            for action in channel.actions:
                channel.load(action)
            faults[name] = ""
        except Exception as error:
            faults[name] = repr(error)
    return faults


def _zone(request: ReportRequest) -> tzinfo:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(request.zone)
    return timezone(timedelta(seconds=request.utc_offset))


def _since(request: ReportRequest) -> float:
    return datetime.combine(request.since, time(), _zone(request)).timestamp() if request.since else 0


def _learning(context: RequestContext, request: ReportRequest, privacy: Privacy) -> LearningFigures:
    """The figures of this repository and those inside it, or why there are none. A public report quotes no lesson."""
    project = context.project
    try:
        shelves = lessons_around(context)
        journals = [project.journal, *(project.at(shelf.visible.root).journal for shelf in shelves[1:])]
        figures = learning_figures(journals, _since(request), [] if request.public else shelves)
    except (RidgelineError, OSError) as error:
        return LearningFigures(problem=privacy.screen(str(error), "status"))
    return figures.model_copy(update={"reads_transcripts": bool(consent_of(project.journal))})


def _memories(context: RequestContext, privacy: Privacy) -> MemoryFigures:
    """The memories' figures, or why there are none: a broken journal does not stop the rest of the report."""
    try:
        return memory_figures(context.project.memories.current(), citation_checker_for(context), privacy)
    except (RidgelineError, OSError) as error:
        return MemoryFigures(problem=privacy.screen(str(error), "status"))


def _teamwork(context: RequestContext, request: ReportRequest, privacy: Privacy) -> Teamwork:
    """The figures of plans, reviews and the room, or why there are none."""
    try:
        return teamwork_figures(context.pool.home, context.project.journal, _since(request))
    except (RidgelineError, OSError) as error:
        return Teamwork(problem=privacy.screen(str(error), "status"))


def _as_guard(canary: Canary) -> GuardResult:
    if canary.silent:
        return GuardResult(id="canary", name="", result="fail", reason=f"silent: {', '.join(canary.silent)}")
    return GuardResult(id="canary", name="", result="pass", reason=f"all {len(canary.gates)} gates fire")
