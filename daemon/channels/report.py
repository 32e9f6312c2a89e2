"""`report`, on the `status` channel. It starts no index."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from itertools import groupby, islice
from operator import attrgetter
from zoneinfo import ZoneInfo

from pydantic import Field

from ...guards.canary import Canary, run_canary
from ...guards.preflight import GUARDS, run_guard
from ...layers.guard_result import GuardResult
from ...layers.perimeter.redaction import redact
from ...layers.reply import PROJECT, Reply
from ...layers.report.figures import Figures, FlaggedMemory, MemoryFigures, ServedFigures, Tokens
from ...layers.report.reads import may_name, name_in, reading_of
from ...layers.report.text import report_text
from ...layers.seals.manifest import read_seals
from ...layers.text.phrases import counted
from ...layers.transcripts.sources import find_transcripts
from ...layers.transcripts.tally import Tally, TokenUse
from ...layers.visible_files import VisibleFiles
from ...vaults.errors import RidgelineError
from ..checkers import receipt_checker_for
from ..context import Action, Actions, RequestContext
from ..guard_probes import probes_of
from ..requests import Folder, Name, Request
from .memory import MemoryListRequest, list_memories
from .night import overview

_CACHED_NAMES = 10_000
_SEARCHED_MEMORIES, _LISTED_MEMORIES = 1000, 10
_STATES = {"stale": "stale", "conflict": "in conflict", "invariant": "promoted"}


class ReportRequest(Request):
    user_home: Folder
    environment: dict[Name, Name] = Field(default_factory=dict)
    """The variables that move the agents' folders."""
    zone: str = ""
    utc_offset: int = Field(0, gt=-86_400, lt=86_400)
    """In seconds, for a zone that is not known by name."""
    since: date | None = None
    public: bool = False


class Report(Figures, Reply):
    def as_text(self) -> str:
        return report_text(self)


def report(context: RequestContext, request: ReportRequest) -> Report:
    root, zone, public = context.project.root, _zone(request), request.public
    visible = receipt_checker_for(context, public=public).visible
    since = request.since.isoformat() if request.since else None
    transcripts = find_transcripts(root, request.user_home, request.environment)
    with closing(Tally(zone, lru_cache(_CACHED_NAMES)(partial(name_in, root)))) as tally:
        tally.add_all(transcripts, since or "")
        spent, reading = tally.spent(), reading_of(tally, visible)
    served, canary = context.project.usage.totals(), run_canary()
    return Report(
        project="" if public else root.name.encode("utf-8", "replace").decode(),
        made=f"{datetime.now(zone):%Y-%m-%d %H:%M}",
        since=since,
        public=public,
        transcripts=len(transcripts),
        totals=Tokens.of(spent),
        clients=_grouped(spent, "client"),
        days=_grouped(spent, "day"),
        reading=reading,
        serving=ServedFigures(
            **served._asdict(), saving_upper_bound_bytes=max(served.file_bytes - served.served_bytes, 0)
        ),
        memories=_memories(context, visible, public),
        guards=_guards(context, visible, public, canary),
        canary=_as_guard(canary),
        notes=_notes(tally),
    )


def _zone(request: ReportRequest) -> tzinfo:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(request.zone)
    return timezone(timedelta(seconds=request.utc_offset))


def _grouped(spent: list[TokenUse], field: str) -> dict[str, Tokens]:
    key = attrgetter(field)
    return {name: Tokens.of(list(rows)) for name, rows in groupby(sorted(spent, key=key), key)}


def _notes(tally: Tally) -> list[str]:
    skipped = f"left out as half written, damaged or too long: {counted(tally.skipped_records, 'record')}"
    unreadable = f"left out as unreadable: {counted(tally.unreadable_files, 'transcript')}"
    return [skipped] * bool(tally.skipped_records) + [unreadable] * bool(tally.unreadable_files)


def _memories(context: RequestContext, visible: VisibleFiles, public: bool) -> MemoryFigures:
    """A broken journal does not stop the rest of the report."""
    try:
        found = overview(context)
        flagged = [] if public else list(islice(_flagged(context, visible), _LISTED_MEMORIES))
    except (RidgelineError, OSError) as error:
        return MemoryFigures(problem=_sayable(context, visible, public, str(error), "status"))
    calibration = [
        each.model_copy(update={"actor": f"actor {number}" if public else redact(each.actor)})
        for number, each in enumerate(found.calibration, 1)
    ]
    last_night = found.last_night and _sayable(context, visible, public, found.last_night, "status")
    return MemoryFigures(counts=dict(found.counts), flagged=flagged, last_night=last_night, calibration=calibration)


def _flagged(context: RequestContext, visible: VisibleFiles) -> Iterator[FlaggedMemory]:
    """Not one that cites or names a file which may not be named, nor one about another vault, with tiers of its own."""
    request = MemoryListRequest.model_validate({"root": str(context.project.root), "limit": _SEARCHED_MEMORIES})
    for memory in list_memories(context, request).memories:
        states = [state for flag, state in _STATES.items() if flag in memory.flags]
        cites_freely = (cite.vault == PROJECT and may_name(visible, cite.path) for cite in memory.cites)
        if states and all(cites_freely) and not visible.names_private(memory.text):
            yield FlaggedMemory(id=memory.id, states=states, text=memory.text)


def _guards(context: RequestContext, visible: VisibleFiles, public: bool, canary: Canary) -> list[GuardResult]:
    probes = replace(probes_of(context.project, context.pool), silent_gates=lambda: canary.silent)
    guards = [run_guard(name, probes) for name in GUARDS]
    for guard in guards:
        quiet = public and guard.result != "fail"
        guard.reason = "" if quiet else _sayable(context, visible, public, guard.reason, f"guard {guard.id}")
    return guards


def _as_guard(canary: Canary) -> GuardResult:
    if canary.silent:
        return GuardResult(id="canary", name="", result="fail", reason=f"silent: {', '.join(canary.silent)}")
    return GuardResult(id="canary", name="", result="pass", reason=f"all {len(canary.gates)} gates fire")


def _sayable(context: RequestContext, visible: VisibleFiles, public: bool, text: str, command: str) -> str:
    """A reason may name files, and the machine's folders. If it must not be shown, the command that shows it is."""
    sealed = read_seals(context.pool.home, context.project.root).manifest.files
    if public or visible.names_private(text) or any(path in text and not may_name(visible, path) for path in sealed):
        return f"see `ridgeline {command}`"
    return redact(text)


ACTIONS: Actions = {"report": Action(ReportRequest, report)}
