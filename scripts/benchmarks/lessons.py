"""Measures what lessons would have told your agents, on your own transcripts.

    python scripts/benchmarks/lessons.py [PROJECT] [--show]

The project's conversations with Claude Code, Codex and Gemini CLI are played in order, from an empty memory, through
the code that answers hooks. No command is run, and nothing is kept: the state folder is a temporary one.
docs/benchmarks.md defines the figures. `--show` prints each repeated failure whose remedy was not told.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from measuring import argument_parser

from ridgeline.clients.transport import agent_homes
from ridgeline.daemon.context import RequestContext, visible_files_of
from ridgeline.daemon.hooks.event import HookEvent
from ridgeline.daemon.hooks.learning import learn_from
from ridgeline.daemon.service import Service
from ridgeline.layers.learning.recipes import is_about_set_up, recipe_of, short_error, signature
from ridgeline.layers.perimeter.safe_lines import untrusted_line
from ridgeline.layers.shell.attempts import Attempt, read_attempt
from ridgeline.layers.shell.jobs import Step
from ridgeline.layers.transcripts.conversation import Conversation, Conversations
from ridgeline.layers.transcripts.events import Command, FileEdit
from ridgeline.layers.transcripts.taint import PrivateFiles

MOST_CALLS_TO_A_CURE = 10


class Stumble(NamedTuple):
    """A failure of set-up that its conversation got past. Both ends are positions among the steps."""

    failed_at: int
    passed_at: int
    error: str
    cures: list[set[str]]
    """To name all the words of one of these is to name the remedy."""

    def is_told_in(self, texts: Sequence[str]) -> bool:
        """Whether one line of these texts names the remedy."""
        lines = [words_in(line) for text in texts for line in text.split("\n")]
        return any(cure <= line for cure in self.cures for line in lines)


@dataclass
class Totals:
    """Sums over the conversations played so far."""

    conversations: int = 0
    calls: int = 0
    stumbles: int = 0
    repeats: int = 0
    told_before: int = 0
    told_by_then: int = 0
    calls_lost: int = 0
    bytes_at_start: int = 0
    bytes_at_commands: int = 0

    def lines(self) -> Iterator[str]:
        """The figures, one a line."""
        yield f"{self.conversations:,} conversations, {self.calls:,} commands and edits"
        yield f"failures of set-up that were got past: {self.stumbles:,}, of which repeated: {self.repeats:,}"
        if self.repeats:
            yield f"calls that the repeated ones cost: {self.calls_lost:,} ({self.calls_lost / self.calls:.0%})"
            yield f"told before: {self.told_before:,} ({self.told_before / self.repeats:.2f})"
            yield f"told by then: {self.told_by_then:,} ({self.told_by_then / self.repeats:.2f})"
        start, commands = (total / self.conversations for total in (self.bytes_at_start, self.bytes_at_commands))
        yield f"bytes added to a conversation: {start:.0f} at its start, {commands:.0f} at commands"


def words_in(text: str) -> set[str]:
    """Without folders, and with only the name of a variable."""
    return {os.path.basename(word.partition("=")[0].rstrip("/.")) for word in re.split(r"[\s`()&]+", text)} - {""}


def cures_of(failed: Step, passed: Step, between: Sequence[Step], root: Path) -> list[set[str]]:
    """What the command that worked has and the failed one lacked; or else each step that was run between them."""
    before, after = (recipe_of(step._replace(folder="."), (), root) for step in (failed, passed))
    if before.runner != after.runner:  # its options are then a matter of taste
        after = after.model_copy(update={"options": ()})
    if added := words_in(after.text) - words_in(before.text):
        return [added]
    if passed.folder not in (failed.folder, ".") and not os.path.isabs(passed.folder):
        return [words_in(f"cd {passed.folder}")]
    steps = between if before.runner == after.runner else ()
    return [words_in(step.text) for step in steps if not step.job.is_like(failed.job)]


def stumbles_in(steps: Sequence[Command | FileEdit], root: Path) -> Iterator[Stumble]:
    """Finds them by the verdicts alone, so that one from which no lesson is learnt counts as a miss."""
    attempts: list[Attempt | None] = [
        read_attempt(step.text, step.exit_code, step.output) if isinstance(step, Command) else None for step in steps
    ]
    for at, failed in enumerate(attempts):
        if not failed or failed.passed is not False or not is_about_set_up(failed):
            continue
        between: list[Step] = []
        for later, attempt in enumerate(attempts[at + 1 : at + 1 + MOST_CALLS_TO_A_CURE], at + 1):
            if not attempt or not attempt.passed:
                continue
            if attempt.step.job.is_like(failed.step.job):
                is_edited = any(isinstance(step, FileEdit) for step in steps[at:later])
                cures = cures_of(failed.step, attempt.step, [*between, *attempt.steps], root)
                if cures and not (is_edited and attempt.step.runner == failed.step.runner):
                    yield Stumble(at, later, signature(short_error(failed.error)), cures)
                break
            between += attempt.steps


def play(context: RequestContext, conversation: Conversation) -> list[str]:
    """What the hooks add at the start, and after each step."""

    def tell(when: float, **fields: Any) -> str:
        context.project.journal.clock = lambda: when or conversation.ended
        event = HookEvent.model_construct(
            root=context.project.root, conversation=conversation.id, actor=conversation.client, **fields
        )
        return learn_from(context, event)

    told = [tell(conversation.started, kind="start")]
    for step in conversation.steps:
        if isinstance(step, Command):
            call = {"tool": "shell", "command": step.text, "exit_code": step.exit_code, "text": step.output}
            told.append(tell(step.at, kind="after", cwd=Path(step.folder or conversation.cwd), **call))
        else:
            told.append(tell(step.at, kind="after", tool="edit", paths=[step.path], creates=step.whole))
    return told


def measure(context: RequestContext, conversations: Conversations, *, show: bool) -> Totals:
    """Plays the conversations, and compares what each was told with what it then had to find out."""
    totals, solved = Totals(), set[str]()
    for conversation in conversations:
        told, stumbles = play(context, conversation), list(stumbles_in(conversation.steps, context.project.root))
        repeats = [each for each in stumbles if each.error in solved]
        solved.update(each.error for each in stumbles)
        totals.conversations += 1
        totals.calls += len(conversation.steps)
        totals.stumbles += len(stumbles)
        totals.repeats += len(repeats)
        totals.calls_lost += len({call for each in repeats for call in range(each.failed_at, each.passed_at)})
        totals.bytes_at_start += len(told[0].encode())
        totals.bytes_at_commands += len("".join(told[1:]).encode())
        for each in repeats:
            totals.told_before += each.is_told_in(told[: each.failed_at + 1])
            totals.told_by_then += (is_told := each.is_told_in(told[: each.failed_at + 2]))
            if show and not is_told:
                print(untrusted_line(f"not told: {each.error} -> {' '.join(sorted(each.cures[0]))}"))
    return totals


def main() -> None:
    """Measures one project."""
    parser = argument_parser(__doc__)
    parser.add_argument("project", nargs="?", type=Path, default=Path())
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    root, homes = options.project.resolve(), agent_homes()
    if not root.is_dir():
        sys.exit(f"{root} is not a folder")
    with tempfile.TemporaryDirectory(prefix="ridgeline-bench-") as state:
        os.environ["RIDGELINE_HOME"] = state
        with closing(Service()) as service:
            context = RequestContext(service.project(root), service.pool, None)
            found = Conversations(
                PrivateFiles(visible_files_of(context, root)), Path(homes["user_home"]), homes["environment"]
            )
            totals = measure(context, found, show=options.show)
    if not totals.conversations:
        sys.exit(f"no conversation of Claude Code, Codex or Gemini CLI was started in {root}")
    print(*totals.lines(), f"transcripts that could not be read: {found.skipped:,}", sep="\n")


if __name__ == "__main__":
    main()
