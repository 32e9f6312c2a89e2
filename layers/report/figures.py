"""What a report holds. This is also its JSON.

It never holds a prompt, a reply or a file's content. A public one names no project, actor, memory or error.
"""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from ..night.claims import Calibration
from ..reply import GuardResult


class Tokens(BaseModel):
    """What agents read and wrote in some responses."""

    responses: int
    read: int
    """Cached and uncached together. Writing to the cache counts as uncached."""
    cached: int
    uncached: int
    written: int
    """With reasoning. Claude Code can record less than was billed."""
    tax: float | None = None
    """Tokens read for each one written."""
    uncached_tax: float | None = None

    @classmethod
    def counted(cls, responses: int, uncached: int, cached: int, written: int) -> Self:
        """These counts, with what follows from them."""
        return cls(
            responses=responses,
            read=cached + uncached,
            cached=cached,
            uncached=uncached,
            written=written,
            tax=round((cached + uncached) / written, 2) if written else None,
            uncached_tax=round(uncached / written, 2) if written else None,
        )

    @classmethod
    def total(cls, parts: Iterable["Tokens"]) -> Self:
        """The sum of the parts."""
        rows = [(each.responses, each.uncached, each.cached, each.written) for each in parts]
        return cls.counted(*map(sum, zip((0, 0, 0, 0), *rows, strict=True)))


class FileReads(BaseModel):
    """How often one file was read, and what that cost."""

    path: str
    reads: int
    conversations: int
    tokens: int
    largest: int
    ridge: int | None = None
    """The tokens of its ridge as the file is today, if it has one."""
    as_ridges: int
    """`tokens`, had each read that was longer than the ridge been the ridge."""


class ReadFigures(BaseModel):
    """All the reads of files, with the largest and the most repeated."""

    reads: int
    tokens: int
    largest: list[FileReads]
    repeated: list[FileReads]
    unnamed: int
    """How many files were passed over for those lists: private, ignored, or outside the project."""


class ServedFigures(BaseModel):
    """The bytes that Ridgeline's answers took, against those of the files that they pointed into."""

    answers: int
    served_bytes: int
    file_bytes: int
    saving_upper_bound_bytes: int
    since: str


class FlaggedMemory(BaseModel):
    """A memory that is stale, in conflict or promoted."""

    id: str
    states: list[str]
    text: str


class MemoryFigures(BaseModel):
    """The state of the memories and of the night."""

    counts: dict[str, int] = {}
    flagged: list[FlaggedMemory] = []
    """The newest that are stale, in conflict or promoted."""
    last_night: str = ""
    calibration: list[Calibration] = []
    problem: str | None = None
    """Why they could not be read."""


class PlanFigures(BaseModel):
    """The typed plans that went through the gates."""

    checked: int = 0
    refused: int = 0
    rules: dict[str, int] = {}
    """How many plans each rule refused."""


class ReviewFigures(BaseModel):
    """The blind reviews. The claims of one that still lacks a reviewer are not counted."""

    opened: int = 0
    blind: int = 0
    finished: int = 0
    claims: dict[str, int] = {}
    """By how they stood at their last check."""
    disputed: int = 0
    conceded: int = 0
    capitulations: int = 0


class RoomFigures(BaseModel):
    """Who is at work now, and what passed between conversations."""

    at_work: int = 0
    notes: int = 0
    collisions: int = 0


class Teamwork(BaseModel):
    """Plans, reviews and the room, in all the repository's worktrees."""

    plans: PlanFigures = PlanFigures()
    reviews: ReviewFigures = ReviewFigures()
    room: RoomFigures = RoomFigures()
    problem: str | None = None
    """Why they could not be read."""


class RepeatedFailure(BaseModel):
    """An error that conversations met after another had got past it."""

    error: str
    remedy: str
    conversations: int
    calls: int


class LearningFigures(BaseModel):
    """What repeated failures cost, and what agents were told unasked."""

    repeats: int = 0
    """A lower bound: an error counts once in a conversation, and only if it became a lesson."""
    conversations: int = 0
    calls: int = 0
    """The commands and edits from each failure to the command that worked."""
    calls_when_briefed: int = 0
    failures: list[RepeatedFailure] = []
    """The costliest."""
    briefings: int = 0
    remedies: int = 0
    recalls: int = 0
    """Of past work."""
    told_bytes: int = 0
    reads_transcripts: bool = False
    problem: str | None = None
    """Why they could not be read."""


class Figures(BaseModel):
    """A whole report."""

    project: str
    made: str
    since: str | None = None
    public: bool
    transcripts: int
    learning: LearningFigures = LearningFigures()
    totals: Tokens
    clients: dict[str, Tokens]
    days: dict[str, Tokens]
    reading: ReadFigures
    serving: ServedFigures
    memories: MemoryFigures
    teamwork: Teamwork = Teamwork()
    guards: list[GuardResult]
    canary: GuardResult
    notes: list[str]
