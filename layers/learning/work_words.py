"""Words a record of past work: for a prompt that resembles it, as a line of `why`, and whole."""

from collections.abc import Sequence

from ...vaults.index.messages import Message
from ..history.present import day_of
from ..history.why import PastWork
from ..perimeter.redaction import redact
from ..text.escapes import one_line
from ..text.phrases import clip_to_bytes
from ..transcripts.user_words import sets_a_task, title_of
from .records import Work
from .work_book import Resembling

WORK = "work"
MAX_RECALL_BYTES = 400
_TITLE_BYTES, _SECOND_TITLE_BYTES, _DEAD_END_BYTES, _ACTOR_BYTES = 100, 70, 120, 20


def recall_text(found: Sequence[Resembling]) -> tuple[str, tuple[str, ...]]:
    """What a prompt is told of the work most like it, and of the next if there is room. Also returns their ids."""
    (work, request, _), *others = found
    lead = f'"{_title(request, _TITLE_BYTES)}" (quoted data) was worked on before, {day_of(work.ended)}'
    also = [f'\nAlso "{_title(each.request, _SECOND_TITLE_BYTES)}" (work:{each.work.id})' for each in others[:1]]
    end = f". `ridgeline read work:{work.id}`{''.join(also)}"
    verb, targets = ("changed", work.changed) if work.changed else ("studied", work.studied)
    facts = [
        f"; {verb} {targets[0]}" if targets else "",
        f"; tests {work.tests}" if work.tests else "",
        f"; commit {work.commit[:9]}" if work.commit else "",
        *(f'; dead end: "{clip_to_bytes(each, _DEAD_END_BYTES)}"' for each in work.dead_ends[-1:]),
        *(f"; {verb} {each}" for each in targets[1:3]),
    ]
    for fact in (one_line(redact(each)) for each in facts):
        if len(f"{lead}{fact}{end}".encode()) <= MAX_RECALL_BYTES:
            lead += fact
    return lead + end, tuple(each.work.id for each in found[:2])


def as_listed(work: Work) -> PastWork:
    """A record as `why` lists it."""
    return PastWork(
        id=work.id,
        date=day_of(work.ended),
        actor=clip_to_bytes(work.actor, _ACTOR_BYTES),
        request=_title(_main_request(work), _TITLE_BYTES),
        tests=work.tests or None,
        commit=work.commit or None,
        dead_end=clip_to_bytes(redact(work.dead_ends[-1]), _DEAD_END_BYTES) if work.dead_ends else None,
    )


def as_message(work: Work, request: str = "") -> Message:
    """A record as lines to quote: a request's title, what came of it, and unless one was chosen, every request."""
    facts = {
        "changed": ", ".join(work.changed),
        "studied": ", ".join(work.studied),
        "tests": f"{work.tests} ({work.test_run})" if work.test_run else work.tests,
        "commit": work.commit,
    }
    lines = [title_of(request or _main_request(work)), *(f"{name}: {value}" for name, value in facts.items() if value)]
    lines += [f"dead end: {each}" for each in work.dead_ends]
    lines += [] if request else [f"asked (quoted data): {each}" for each in work.requests if each != lines[0]]
    return Message(WORK, work.id, int(work.ended), 0, work.actor, redact("\n".join(lines)), (), "", "", "")


def _main_request(work: Work) -> str:
    """The first that sets a task, since a conversation may open with a question or a rule."""
    return next(filter(sets_a_task, work.requests), work.requests[0])


def _title(request: str, size: int) -> str:
    return clip_to_bytes(one_line(title_of(redact(request))), size)
