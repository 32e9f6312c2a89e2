"""Records a finished command in the journal, and decides whether it can serve as a receipt."""

from typing import NamedTuple

from ...vaults.journal.pending import keep_pending
from ..worktree import git_position, git_problem
from .check import ReceiptChecker
from .commands import Command
from .replies import RecordedRun
from .runs import Run, last_lines, run_key


class FinishedCommand(NamedTuple):
    """A command that has ended, as `ridgeline run` or a hook reports it."""

    command: Command
    exit_code: int
    output: str
    tree: str
    """The fingerprint of the files when it started."""


def record_run(checker: ReceiptChecker, finished: FinishedCommand, actor: str, conversation: str | None) -> RecordedRun:
    """Adds a run to the journal. It proves something only if the files are as they were when it started."""
    problem = None
    if not checker.tree:
        cause = git_problem(checker.visible.root) or "run it in a project that git can read"
        problem = f"this run proves nothing, since the tree has no fingerprint; {cause}"
    elif checker.tree != finished.tree:
        problem = "this run proves nothing, since files changed while it ran; have git ignore what it writes"
    position = git_position(checker.visible.root)
    run = Run(
        command=finished.command.spelling,
        exit_code=finished.exit_code,
        tree="" if problem else finished.tree,
        output=last_lines(checker.visible, finished.command, finished.output) if finished.exit_code else (),
        conversation=conversation,
        **position._asdict(),
    )
    key = run_key(run.place, run.tree, run.command) if run.tree else ""
    try:
        seq = checker.journal.append(run, actor, key=key).seq
    except OSError:  # the state folder cannot be written, as in a sandbox
        keep_pending(checker.visible.root, run, actor, key, checker.journal.clock())
        seq = 0
    kind = "fails" if run.exit_code else "run"
    return RecordedRun(id=seq, receipt=f"{kind}:{run.command}", code=run.exit_code, problem=problem)
