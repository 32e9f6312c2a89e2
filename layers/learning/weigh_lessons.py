"""Weighs experiences into lessons, and puts a lesson into words and reads it back.

There is one lesson for each runner that works, with the ways that failed in its place. Its words say all of that, so a
lesson that was shared or imported serves without its experiences. Time orders the evidence, and never wears it out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..memory.records import date_text
from ..shell.attempts import lacks_the_runner
from ..shell.jobs import CHECKS
from ..shell.lines import program_name
from ..text.display import counted
from .recipes import signature
from .records import ANY, Experience, Recipe

_LEADS = {
    "test": "Tests run with",
    "build": "The build runs with",
    "lint": "The linter runs with",
    "types": "Types are checked with",
    "format": "The formatter runs with",
    "install": "Packages are installed with",
    "run": "What works here is",
}
_TRAPS_IN_WORDS = 3
_WELL_TRIED = 5
"""What so many conversations showed is not given up for one that shows otherwise."""
_LEAD = re.compile(rf"({'|'.join(_LEADS.values())}) `([^`]+)`\.")
_TRAP = re.compile(r' `([^`]+)` fails: "([^"]*)"\.| On "([^"]*)", first run `([^`]+)`\.')


class Trap(NamedTuple):
    """A way that failed, and what got past its error."""

    failed: str
    error: str
    works: str
    first: str = ""
    """What to run beforehand. With this, `failed` is no wrong way: it only came too soon."""
    conversations: int = 0

    @property
    def words(self) -> str:
        """The sentence that a lesson has for it."""
        return (
            f'On "{self.error}", first run `{self.first}`.' if self.first else f'`{self.failed}` fails: "{self.error}".'
        )


@dataclass
class Lesson:
    """A command that works in the project, with its traps and its evidence."""

    job: str
    command: str
    traps: list[Trap]
    """Those worth a warning, the commonest first."""
    remedies: list[Trap]
    """Every error that it got past. One that comes again has its remedy, however seldom it was seen."""
    example: str = ""
    ecosystem: str = ""
    folder: str = "."
    tool: str = ""
    """The last word of its runner, such as `pytest` or `test:unit`."""
    needs: tuple[str, ...] = ()
    conversations: int = 0
    calls_lost: int = 0
    last: float = 0
    agents: list[str] = field(default_factory=list)
    objection: str = ""
    """Why it no longer holds."""

    @property
    def sentences(self) -> list[str]:
        """The command first, then its traps."""
        command = f"{self.command} {self.example}".strip()
        return [f"{_LEADS[self.job]} `{command}`.", *(trap.words for trap in self.traps[:_TRAPS_IN_WORDS])]

    @property
    def evidence(self) -> str:
        """What it rests on, in one line."""
        parts = [f"worked in {counted(self.conversations, 'conversation')} ({', '.join(self.agents)})"]
        parts.append(f"last on {date_text(self.last)}")
        if self.calls_lost:
            parts.append(f"{counted(self.calls_lost, 'call')} went on finding it")
        return ", ".join(parts) + (f"; retired, since {self.objection}" if self.objection else "")


def read_lesson(text: str) -> Lesson | None:
    """The lesson that these words state. None if a person has put it otherwise."""
    lead = _LEAD.match(text)
    if lead is None or _TRAP.sub("", text[lead.end() :]):
        return None
    traps = [
        Trap(failed or lead[2], error or symptom, lead[2], first)
        for failed, error, symptom, first in _TRAP.findall(text)
    ]
    return Lesson(next(job for job, words in _LEADS.items() if words == lead[1]), lead[2], traps, traps)


def weigh(experiences: Iterable[tuple[str, Experience]], exists: Callable[[str], bool]) -> dict[str, Lesson]:
    """The lessons that experiences add up to, by the ids that those come with. `exists` looks for a path."""
    by_lesson: dict[str, list[Experience]] = defaultdict(list)
    by_command: dict[str, list[Experience]] = defaultdict(list)
    trapped: dict[str, list[Experience]] = defaultdict(list)
    for name, experience in sorted(experiences, key=lambda pair: pair[1].time):
        by_lesson[name].append(experience)
        by_command[experience.recipe.text].append(experience)
        if experience.instead_of and experience.instead_of != experience.recipe:
            trapped[experience.instead_of.text].append(experience)
    failing = {command for command, seen in trapped.items() if _still_fails(seen, by_command.get(command, []))}
    lessons = {}
    for name, own in by_lesson.items():
        if any(each.instead_of or (each.worked and each.job in CHECKS) for each in own):
            lessons[name] = lesson = _lesson_of(own, failing, by_command)
            if gone := [path for path in lesson.needs if not exists(path)]:
                lesson.objection = f"{gone[0]} is gone"
    return lessons


def _conversations(experiences: Iterable[Experience]) -> set[str]:
    return {experience.conversation for experience in experiences}


def _outweighs(against: Sequence[Experience], support: Sequence[Experience]) -> bool:
    """Whether enough conversations have shown otherwise since the last support."""
    later = _conversations(each for each in against if each.time > support[-1].time)
    return len(later) >= (2 if len(_conversations(support)) >= _WELL_TRIED else 1)


def _still_fails(seen: list[Experience], tries: list[Experience]) -> bool:
    """Whether a way that had to be replaced has not worked since.

    If it only lacked an option, other tests may not need that: they count only if they are by far the usual case.
    """
    last = seen[-1]
    only_for_some = last.instead_of and last.instead_of.bare == last.recipe.bare
    passes = [each for each in tries if each.worked]
    is_usual = len(_conversations(passes)) > _WELL_TRIED * len(_conversations(seen))
    alike = [each for each in passes if is_usual or not only_for_some or each.example in ("", last.example)]
    return not _outweighs(alike, seen)


def _has_stopped(tries: list[Experience], cured: set[str]) -> bool:
    """Whether a command is now unknown, or meets the errors that it once cured, in conversations where it never ran."""
    passes = [each for each in tries if each.worked]
    ran_in = _conversations(passes)
    failures = [
        each
        for each in tries
        if each.conversation not in ran_in
        and (lacks_the_runner(each.error, each.recipe.runner) or signature(each.error) in cured)
    ]
    return _outweighs(failures, passes)


def _lesson_of(own: list[Experience], failing: set[str], by_command: dict[str, list[Experience]]) -> Lesson:
    worked = [each for each in own if each.worked]
    overcome = [each for each in worked if each.instead_of]
    cured = {signature(each.error) for each in overcome if not each.first}
    tried = Counter(recipe for recipe, _ in {(each.recipe, each.conversation): 0 for each in worked})
    holding = [each for each in tried if each.text not in failing and not _has_stopped(by_command[each.text], cured)]
    recipe = _best_recipe(holding or list(tried), tried, overcome)
    remedies = _remedies([each for each in overcome if each.recipe in holding], by_command)
    warnings = {
        trap.first or trap.failed: trap
        for trap in reversed(remedies)
        if trap.first or (trap.failed in failing and _is_cured_by(recipe, trap, overcome))
    }
    traps = sorted(warnings.values(), key=lambda trap: (-trap.conversations, trap.failed))
    best = [each for each in worked if each.recipe == recipe]
    lost = {each.conversation: each.calls for each in sorted(overcome, key=lambda each: each.calls)}
    lesson = Lesson(
        job=own[0].job,
        command=recipe.text,
        traps=traps,
        remedies=remedies,
        example=_example_among([each.example for each in best]),
        ecosystem=own[0].ecosystem,
        folder=recipe.folder,
        tool=program_name(recipe.runner.rpartition(" ")[2]),
        needs=best[-1].needs,
        conversations=len(_conversations(worked)),
        calls_lost=sum(lost.values()),
        last=worked[-1].time,
        agents=sorted({each.actor for each in worked}),
    )
    if not holding:
        lesson.objection = "it has failed since"
    elif lesson.job not in CHECKS and not traps:
        lesson.objection = "the usual way works again"
    return lesson


def _best_recipe(recipes: list[Recipe], tried: Counter[Recipe], overcome: list[Experience]) -> Recipe:
    """The recipe that most conversations bear out. Options that were added to it bear it out too."""
    needed = [
        each.recipe for each in overcome if each.instead_of and each.instead_of.bare == each.recipe.bare != each.recipe
    ]

    def merit(recipe: Recipe) -> tuple[bool, int, int]:
        support = sum(count for other, count in tried.items() if set(recipe.extras) <= set(other.extras))
        return recipe in needed and recipe.bare not in recipes, support, -len(recipe.text)

    return max(recipes, key=merit)


def _is_cured_by(recipe: Recipe, trap: Trap, overcome: list[Experience]) -> bool:
    """Whether the lesson's own command avoids the trap. Else naming the trap beside it would mislead."""
    found = next(each for each in reversed(overcome) if each.instead_of and each.instead_of.text == trap.failed)
    return trap.failed != recipe.text and (
        trap.works == recipe.text or (found.instead_of is not None and found.instead_of.bare != recipe.bare)
    )


def _remedies(overcome: list[Experience], by_command: dict[str, list[Experience]]) -> list[Trap]:
    """One remedy for each failed way and error, the commonest first. Of several, it is the usual one of late."""
    alike: dict[tuple[str, str], list[Experience]] = defaultdict(list)
    for experience in overcome:
        if experience.instead_of and _steps_still_help(experience, by_command):
            alike[experience.instead_of.text, signature(experience.error)].append(experience)
    remedies = []
    for (failed, _), seen in alike.items():
        (recipe, first), _ = Counter((each.recipe, each.first) for each in reversed(seen[-3:])).most_common(1)[0]
        steps = " && ".join(f"({step})" if step.startswith("cd ") else step for step in first)
        remedies.append(Trap(failed, seen[0].error, recipe.text, steps, len(_conversations(seen))))
    return sorted(remedies, key=lambda trap: -trap.conversations)


def _steps_still_help(cure: Experience, by_command: dict[str, list[Experience]]) -> bool:
    """Whether, when they were last tried, the steps ran and the error went."""
    if not cure.first:
        return True
    with_steps = [each for each in by_command[cure.recipe.text] if each.first == cure.first]
    tries = [with_steps[-1], *(by_command[step][-1] for step in cure.first if by_command.get(step))]
    return all(each.worked or each.time < cure.time for each in tries)


def _example_among(examples: list[str]) -> str:
    """Nothing if the command has worked without a target; else the shortest that it was given."""
    return min(examples, key=lambda example: (example == ANY, example not in ("", "./...", "."), len(example)))
