from ...layers.reply import Reply
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...vaults.errors import RefusedError
from ..context import Action, Actions, RequestContext
from ..requests import Request


class JournalState(Reply):
    entries: int
    head: str
    lost: tuple[int, ...] = ()
    damaged_copy: str | None = None

    def as_text(self) -> str:
        lines = [f"the journal is sound up to entry {self.entries:,} ({self.head[:12]})"]
        if self.lost:
            lines.append(
                f"{counted(len(self.lost), 'record')} could not be saved, the first being entry {self.lost[0]}"
            )
        if self.damaged_copy:
            lines.append(f"the damaged file is kept as {one_line(self.damaged_copy)}; `forget` does not reach into it")
        return "\n".join(lines)


def verify(context: RequestContext, request: Request) -> JournalState:
    journal = context.project.journal
    if fault := journal.verify():
        raise RefusedError(fault)
    head = journal.head()
    return JournalState(entries=head.seq, head=head.hash)


def recover(context: RequestContext, request: Request) -> JournalState:
    """A sound journal is left as it is."""
    journal = context.project.journal
    recovery = journal.recover() if journal.verify() else None
    state = verify(context, request)
    if recovery:
        state.lost, state.damaged_copy = tuple(recovery.lost), recovery.damaged_copy and str(recovery.damaged_copy)
    return state


ACTIONS: Actions = {"verify": Action(Request, verify), "recover": Action(Request, recover)}
