"""What the journal keeps of memories, and the days by which they age.

These records are the user's: a field that is added later needs a default.
"""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ...vaults.journal.store import Record, Tombstone
from ..perimeter.safe_lines import Redacted
from ..receipts.verdicts import Admission
from ..reply import PROJECT
from .texts import sameness

Kind = Literal["decision", "constraint", "gotcha", "fact", "lesson"]
KindInAnyCase = Annotated[Kind, BeforeValidator(lambda kind: kind.strip().lower() if isinstance(kind, str) else kind)]
Source = Literal["hook", "claim", "trap"]
Mark = Literal["stale", "merged", "dropped", "grafted", "invariant"]

VAULT = "memory"
LESSON: Kind = "lesson"
NIGHT = "night"
"""The actor of what the night writes."""
ID_PATTERN = r"[mo][0-9a-f]{10}"
MEMORY_ID = r"m[0-9a-f]{10}"
MAX_CITATIONS = 10
VALIDATIONS_NEEDED = 3
WINDOW_DAYS = 30
"""A memory becomes an invariant with so many validations in so many days."""
LATEST_TIME = 253_000_000_000
"""Some months before the last date that Python can print."""
DAY_SECONDS = 86_400
_NIGHT_AT = time(5)
"""A day runs from one night to the next, so work after midnight belongs to the evening before."""


class _FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Citation(_FrozenModel):
    """The code that a memory is about: enough to know it again, wherever it goes, without a copy of it."""

    vault: str = PROJECT
    path: str = Field(min_length=1, max_length=4096)
    form: Literal["symbol", "lines", "file"]
    symbol: str = Field("", max_length=4096)
    """The symbol that is cited, or the one around the cited lines."""
    start: int = Field(ge=1, lt=2**31)
    end: int = Field(ge=1, lt=2**31)
    digest: str
    """Of the code, without blank lines and common indentation."""
    lines: int = Field(ge=1)
    """How many lines the digest covers."""
    first: int
    """A checksum of the first of them."""
    distinctive: bool
    """The code is long enough that a copy elsewhere is no coincidence."""
    clues: tuple[str, ...] = Field((), max_length=8)
    """A few of its terms, by which the index finds the file that it moved to."""
    file: str = ""
    """A digest of the whole file. While that holds, nothing is parsed."""
    committed: bool = True
    line_sums: str = Field("", pattern=r"^(?:[0-9a-f]{0,12}:[0-9a-f]{0,1200}:[0-9a-f]{0,12})?$")
    """A checksum for each of its lines, which tells what an edit changed."""
    folder: str = Field(default="", max_length=4096)
    """The folder of the repository from which `path` is spelt, with `.` for its top. Empty where that was not kept."""

    @property
    def is_own(self) -> bool:
        """Whether it is of the project's files, and not an attached vault's."""
        return self.vault == PROJECT


class Memory(Record):
    """Something that a person or an agent asked to remember. Its id is its key in the journal, as for all notes."""

    KIND = "memory"
    ON_FORGET = "keep"

    id: str
    text: Redacted
    kind: Kind = "fact"
    key: Redacted = ""
    dream: bool = False
    cites: tuple[Citation, ...] = ()
    actor: str
    time: float
    """With `actor`, the original's: an import keeps both."""
    thread: str = ""
    commit: str = ""
    typed: bool = False
    """A person typed it at a terminal."""
    replaces: str = ""
    """The first of a line of memories, each of which replaced the one before."""
    home: str = Field(default="", exclude=True)
    """While it is shown in another project, the way to the one that keeps it, whose `thread` and `commit` it has."""

    @property
    def is_typed_constraint(self) -> bool:
        """Whether a person typed it as a constraint, which makes it an invariant without any validation."""
        return self.typed and self.kind == "constraint"

    @property
    def duplicate_key(self) -> tuple[object, ...]:
        """A value that is equal for duplicates: the same words, of the same kind and trust, about the same code."""
        places = {(each.vault, each.path, each.symbol or (each.start, each.end)) for each in self.cites}
        return sameness(self.text), self.kind, self.key.casefold(), self.dream, frozenset(places)

    def is_young(self, moment: float) -> bool:
        """Whether at that moment it can still be validated."""
        return moment - self.time <= WINDOW_DAYS * DAY_SECONDS


class Observation(Record):
    """What a hook saw. A handoff's claims and traps have entries of their own, and take this form in the view."""

    KIND = "observation"
    TEXT = ("text",)

    id: str
    text: Redacted
    source: Source
    actor: str
    time: float
    thread: str = ""
    commit: str = ""
    conversation: str | None = None


class Sighting(Record):
    """An observation was made again."""

    KIND = "sighting"

    id: str


class Validation(Record):
    """Another actor confirmed a memory, with receipts that held."""

    KIND = "validation"
    TEXT = ("receipts",)

    id: str
    actor: str
    time: float = Field(ge=0, le=LATEST_TIME)
    occasion: str
    """A conversation, or an actor's day. Each counts once."""
    receipts: tuple[Redacted, ...]
    words: str = ""
    """For a stranger's shared file, a digest of the text that was validated, since the file may be edited."""


class Renewal(Record):
    """Someone confirmed a stale memory, which from then on cites the code as it was at that moment."""

    KIND = "renewal"
    TEXT = ()

    id: str
    cites: tuple[Citation, ...]
    thread: str
    commit: str


class Sharing(Record):
    """A memory's file was written, on this thread. A commit that deletes the file withdraws the memory."""

    KIND = "sharing"

    id: str
    thread: str


class Change(_FrozenModel):
    """One mark that is set on a note, or taken off it."""

    id: str
    mark: Mark
    on: bool = True
    into: str = ""
    """The memory that a duplicate was merged into."""
    reason: str = ""
    """Never the memory's words: `forget` does not erase a change."""


class Marking(Record):
    """Changes that a night or its undo made, that an import brought along, or that new evidence made to lessons."""

    KIND = "marking"
    TEXT = ()

    cause: Literal["night", "undo", "import", "evidence"]
    changes: tuple[Change, ...]
    day: str = ""
    erased: int = 0
    """How many observations, dropped by an earlier night, this one erased."""


class SeenStatement(Record):
    """What a handoff's claim or trap has of an observation. The whole records are the handoff layer's."""

    text: Redacted
    thread: str = Field("", alias="branch")
    commit: str = ""
    conversation: str | None = None


class _SeenClaim(SeenStatement):
    KIND = "claim"


class _SeenTrap(SeenStatement):
    KIND = "trap"


class SeenRuling(Record):
    """The verdict on the claim with this number."""

    KIND = "verdict"

    claim: int
    admission: Admission


class _SeenRun(Record):
    KIND = "run"


class _SeenHandoff(Record):
    KIND = "handoff"


NOTE_KINDS = Memory, Renewal, Observation, Sighting, Validation, Marking, Tombstone, _SeenClaim, _SeenTrap, SeenRuling
"""The entries that change a note."""
USE_KINDS = _SeenRun, _SeenHandoff
"""Those of which only the time is read: it makes that day a day of use."""


def day_of(moment: float) -> date:
    """The day that a moment belongs to."""
    local = datetime.fromtimestamp(moment)
    if local.time() < _NIGHT_AT:
        return local.date() - timedelta(days=1)
    return local.date()


def start_of(day: date) -> float:
    """The moment at which a day starts. It goes by the wall clock, so a day may have 23 or 25 hours."""
    return datetime.combine(day, _NIGHT_AT).timestamp()


def next_night(moment: float) -> float:
    """When the first night after this moment is due."""
    return start_of(day_of(moment) + timedelta(days=1))


def date_text(moment: float) -> str:
    """A moment's local calendar date, as YYYY-MM-DD."""
    return datetime.fromtimestamp(moment).date().isoformat()


def time_text(moment: float) -> str:
    """A moment's local date and time, to the minute."""
    return datetime.fromtimestamp(moment).isoformat(" ", "minutes")
