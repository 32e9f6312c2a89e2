"""What the journal keeps of a checked plan, for the report. It holds none of the plan's words."""

from ...vaults.journal.store import Record


class CheckedPlan(Record):
    """A typed plan went through the gates."""

    KIND = "plan"

    rules: tuple[str, ...] = ()
    """The gates that refused it. None if it passed."""
