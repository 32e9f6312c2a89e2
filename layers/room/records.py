"""What the journal keeps of the room: the notes that were left, and the collisions that were found."""

from ...vaults.journal.store import Record


class RoomNote(Record):
    """A note for the others who are at work. The entry's actor is its author."""

    KIND = "room-note"
    TEXT = ("text",)

    text: str
    to: str | None = None
    branch: str
    seat: str = ""
    """The conversation that left it, if a hook saw that."""


class Collision(Record):
    """The entry's actor edited symbols that another conversation has changed and not merged."""

    KIND = "collision"

    symbols: tuple[str, ...]
    """Each as `PATH#NAME`."""
    branch: str
    other: str
    other_branch: str
