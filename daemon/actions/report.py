"""Answers `report`: gathers its figures from the transcripts, the journal and the guards. It starts no index."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from pydantic import Field

from ...guards.canary import run_canary
from ...guards.plans.typed import CheckedPlan
from ...guards.preflight import GUARDS, run_guard
from ...guards.replies import Canary
from ...layers.learning.from_transcripts import consent_of
from ...layers.reply import GuardResult
from ...layers.report.count_journal import Privacy, learning_figures, memory_figures, teamwork_figures
from ...layers.report.count_transcripts import Tally
from ...layers.report.figures import LearningFigures, MemoryFigures, ServedFigures, Teamwork, Tokens
from ...layers.report.sections import Report
from ...layers.request import Folder, Name, Request
from ...layers.text.decoding import storable
from ...layers.transcripts.sources import find_transcripts
from ...vaults.errors import RidgelineError
from ...vaults.journal.store import Journal
from ..context import RequestContext, citation_checker_for, receipt_checker_for
from ..health import probes_of
from ..learning import lessons_around
from .table import CHANNELS

_Part = TypeVar("_Part", LearningFigures, MemoryFigures, Teamwork)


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
    """Builds the report. It reads all the project's transcripts again."""
    project, home, zone = context.project, context.pool.home, _zone(request)
    privacy = Privacy(receipt_checker_for(context, public=request.public).visible, home)
    first_day = request.since.isoformat() if request.since else None
    since = datetime.combine(request.since, time(), zone).timestamp() if request.since else 0

    def or_problem(part: type[_Part], count: Callable[[], _Part]) -> _Part:
        """A broken journal does not stop the rest of the report."""
        try:
            return count()
        except (RidgelineError, OSError) as error:
            return part(problem=privacy.screen(str(error), "status"))

    served, canary = project.usage.totals(), run_canary()
    saving = max(served.file_bytes - served.served_bytes, 0)
    probes = replace(
        probes_of(project, context.pool, _load_channels), only_loads=True, silent_gates=lambda: canary.silent
    )
    transcripts = find_transcripts(project.root, request.user_home, request.environment)
    with closing(Tally(project.root, zone)) as tally:
        tally.add_all(transcripts, first_day or "")
        clients = tally.tokens_by("client")
        return Report(
            project="" if request.public else storable(project.root.name),
            made=f"{datetime.now(zone):%Y-%m-%d %H:%M}",
            since=first_day,
            public=request.public,
            transcripts=len(transcripts),
            learning=or_problem(LearningFigures, lambda: _learning(context, since, public=request.public)),
            totals=Tokens.total(clients.values()),
            clients=clients,
            days=tally.tokens_by("day"),
            reading=tally.reading(privacy.visible),
            serving=ServedFigures(**served._asdict(), saving_upper_bound_bytes=saving),
            memories=or_problem(
                MemoryFigures,
                lambda: memory_figures(project.memories.current(), citation_checker_for(context), privacy),
            ),
            teamwork=or_problem(Teamwork, lambda: _teamwork(home, project.journal, since)),
            guards=[privacy.screen_guard(run_guard(name, probes)) for name in GUARDS],
            canary=_as_guard(canary),
            notes=tally.notes(),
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


def _learning(context: RequestContext, since: float, *, public: bool) -> LearningFigures:
    """The figures of this repository and those inside it. A public report quotes no lesson."""
    project, repositories = context.project, lessons_around(context)
    journals = [project.journal, *(project.at(each.visible.root).journal for each in repositories[1:])]
    figures = learning_figures(journals, since, [] if public else repositories)
    return figures.model_copy(update={"reads_transcripts": bool(consent_of(project.journal))})


def _teamwork(home: Path, journal: Journal, since: float) -> Teamwork:
    plans = [entry.record.rules for entry in journal.read(CheckedPlan) if entry.time >= since]
    return teamwork_figures(home, journal, since, plans)


def _as_guard(canary: Canary) -> GuardResult:
    if canary.silent:
        reason = f"not to be trusted: {', '.join(canary.silent)}; see `ridgeline guard canary`"
        return GuardResult(id="canary", name="", result="fail", reason=reason)
    return GuardResult(
        id="canary", name="", result="pass", reason=f"all {len(canary.gates)} checks stop a made-up fault"
    )
