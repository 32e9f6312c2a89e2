"""Learns lessons: follows one conversation's commands and edits, and finds what they show of how things are run here.

It goes by the shape of the events: a command failed, and then the same job worked in another way or after another
step. Nothing is learnt where an edit, a rerun, fewer tests or a lifted check may explain the pass. Hooks and
transcripts feed it alike, and `weigh_lessons.py` adds up the experiences that it gives.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from ..redaction.redact import redact, redact_output
from ..shell.attempts import Attempt, lacks_the_runner, read_attempt
from ..shell.effects import changes_files, destroys, is_safe, lifts_a_check, written_files
from ..shell.jobs import CHECKS, INLINE, Job, Step, read_steps, spelt
from ..shell.lines import in_order
from ..transcripts.events import Command, FileEdit
from ..transcripts.json_lines import all_text
from .recipes import (
    CHECKERS,
    COMPARES,
    can_be_offered,
    example_of,
    is_about_set_up,
    is_in_the_code,
    recipe_of,
    short_error,
    signature,
    whole_recipe,
)
from .records import ANY, Experience, Recipe, digest_of

_MOST_CALLS_TO_A_REMEDY = 25
_MOST_OPEN, _MOST_STEPS, _MOST_REMEMBERED = 8, 3, 500
_MAX_LINE_CHARS, _MAX_CHORE_CHARS = 20_000, 500

_CHORE = re.compile(r"cp \S+[.-](?:example|sample|dist|template) \S+|mkdir .*|chmod \+x .*|git (?:submodule|lfs) .*")
"""Everyday commands that set a checkout up."""
_ONLY_PROBES = re.compile(r"ready|ping\b|\b(?:ps|status|logs|inspect|images|nc|ss|netstat)\b|(?i:\bselect\b)| -l$")
_WRONG_PLACE = re.compile(r"\bcd:|can't cd")
_NO_SUCH_TARGET = re.compile(r"(?i)not found|no such|no tests|can't open|cannot open|could not open|does not exist")
_LETTERS = re.compile(r"\w+")
_PLAIN_WORD = re.compile(
    r"-[\w-]+|(?:db|up|start|run|exec|test|dev|app|web|database|postgres(?:ql)?|mysql|redis|mongo(?:db)?|migrate|:)+"
)
_STARTS_A_SERVICE = re.compile(r"\b(?:up|start)\b")
_SETS_TESTS_UP = re.compile(
    r"(?i)^[^-]|^-(?:i|[pnj] ?[01])$|thread|parallel|serial|band|worker|concurren"
    r"|settings|config|tags|features|env|profile"
)
"""Variables, and the options that choose settings or keep tests apart. Any other cures a wrong value only by luck."""
_ALIKE = 0.85
_PREPARES = re.compile(
    r"(?i)\b(?:up|start|install|ci|sync|deps|restore|download|fetch|generate|codegen|migrate|setup|prepare|build|cp)\b"
)
_ASKS_FOR_A_TARGET = re.compile(
    r"(?i)\bspecify|no \w+ files in|no (?:input|target)s?\b|arguments? (?:is|are) required|missing (?:arg|operand)"
)


@dataclass
class Failure:
    """A command that failed, and what has happened since."""

    attempt: Attempt
    recipe: Recipe
    whole: Recipe
    error: str
    call: int
    steps: list[str] = field(default_factory=list)
    """The commands that may have prepared the way."""
    earlier_steps: list[str] = field(default_factory=list)
    """Those before a try that failed alike, which may have come too soon after them."""
    is_edited: bool = False
    got_further: Recipe | None = None
    """The recipe with which, before any edit, the error gave way to another."""


class LessonLearner:
    """What one conversation has run so far, in bounded memory. Everything that it gives out is redacted."""

    def __init__(
        self, root: Path, conversation: str, actor: str, was_here: Callable[[str], bool] | None = None
    ) -> None:
        """`was_here` knows the files that the project had when an old conversation took place, and has lost since."""
        self._root = root
        self._was_here = was_here or (lambda _: False)
        self._conversation, self._actor = digest_of(conversation), actor
        self._calls = 0
        self._open: list[Failure] = []
        self._shell: list[Step] = []
        self._worked: deque[Recipe] = deque(maxlen=_MOST_REMEMBERED)
        self._written: deque[str] = deque(maxlen=_MOST_REMEMBERED)
        self._printed = deque[tuple[str, str]](maxlen=_MOST_REMEMBERED)
        self._values = deque[frozenset[str]](maxlen=_MOST_REMEMBERED)
        self.failure: Failure | None = None
        """The last command, if it failed."""

    def edited(self, edit: FileEdit) -> None:
        """Notes an edit. One outside the project, such as to a plan, explains nothing unless that file is then run."""
        self._calls += 1
        name = os.path.basename(edit.path)
        self._written += [name] if edit.whole else []
        is_inside = Path(self._root, edit.path).is_relative_to(self._root)
        for failure in self._open:
            failure.is_edited |= is_inside or name in failure.attempt.line

    def ran(self, command: Command, is_private: Callable[[str], bool]) -> list[Experience]:
        """Takes in a finished command, and returns what it shows."""
        self._calls += 1
        self.failure = None
        self._open = [each for each in self._open if self._calls - each.call <= _MOST_CALLS_TO_A_REMEDY]
        attempt = self._understand(command, is_private)
        self._note_side_effects(command, attempt)
        if attempt is None or _WRONG_PLACE.search(attempt.error):
            return []
        step = attempt.step
        if lifts_a_check(step):
            self._open.clear()  # what works next may owe that to it
            return []
        before = attempt.steps[: attempt.steps.index(step)]
        shell = [*self._shell, *(each for each in before if each.job.kind == "shell")]
        recipe, whole = recipe_of(step, shell, self._root), whole_recipe(step, shell, self._root)
        self._note_steps([each for each in before if not each.job.is_like(step.job)])
        seen = Experience(
            conversation=self._conversation,
            actor=self._actor,
            time=command.at,
            job=step.job.kind,
            ecosystem=step.job.ecosystem,
            recipe=recipe,
            example=self._example(step),
            needs=self._paths_in(recipe),
            ran_in=step.folder,
        )
        overcome = [each for each in self._open if _gets_past(each, attempt)]
        experiences = [found for each in overcome if (found := self._lesson_in(each, attempt, whole, seen))]
        if attempt.passed is not False:
            self._note_steps([step])
        elif error := short_error(attempt.error):
            self._note_failure(Failure(attempt, recipe, whole, error, self._calls))
        if attempt.passed:
            self._worked.append(recipe)
        elif self.failure and (is_about_set_up(attempt) or lacks_the_runner(attempt.error, recipe.runner)):
            in_vain = tuple(filter(is_safe, self.failure.earlier_steps[-_MOST_STEPS:]))
            seen = _with(seen, worked=False, error=self.failure.error, first=in_vain)
        else:
            return experiences
        general = recipe.general.anywhere if step.job.kind == "run" else recipe
        forms = [recipe] if step.job.kind in CHECKS else [general, whole]
        return experiences + [_with(seen, recipe=form) for form in forms if can_be_offered([form.text])]

    def without_quotes(self, experiences: list[Experience], quotes_private: Callable[[str], bool]) -> list[Experience]:
        """Leaves out those whose error, as it was printed, is a line of a private file. That is slow to find out."""
        printed = dict(self._printed.copy())
        return [each for each in experiences if not (each.error and quotes_private(printed.get(each.error, "")))]

    def keeps_a_value(self, experience: Experience) -> bool:
        """Whether it holds a word that would have been left out, had the conversation been known to be tainted."""
        words = set(_LETTERS.findall(all_text(experience.model_dump(mode="json"))))
        return any(value <= words for value in self._values.copy())

    def _understand(self, command: Command, is_private: Callable[[str], bool]) -> Attempt | None:
        """The command without its secrets, with folders from the root. None if it is not the project's business."""
        attempt = read_attempt(command.text, command.exit_code, command.output)
        if attempt is None:
            return None
        output = command.output
        if attempt.error:
            output = redact_output(output, [*attempt.step.variables, *attempt.step.runner, *attempt.step.arguments])
        if (line := redact(command.text)) != command.text or output != command.output:
            attempt = read_attempt(line, command.exit_code, output)
        if attempt is None or (command.tainted and attempt.error and is_private(f"{command.text}\n{command.output}")):
            return None
        if attempt.misfire and not (command.tainted and is_private(attempt.misfire)):
            attempt = attempt._replace(passed=False, error=attempt.misfire, ran_tests=False, ended_quietly=False)
        steps = [self._placed(step, command) for step in attempt.steps]
        step = steps[attempt.steps.index(attempt.step)]
        return None if step.folder.startswith(("..", "~", "$")) else attempt._replace(steps=steps, step=step)

    def _placed(self, step: Step, command: Command) -> Step:
        """The step with its folder from the root; and without the words that may come from a private file."""
        place = os.path.join(self._root, command.folder, step.folder)
        if command.folder.endswith(f"/{step.folder}") and not os.path.isdir(place):  # reported after its own `cd`
            place = command.folder
        folder = os.path.relpath(place, self._root)
        step = step._replace(folder=step.folder if step.folder[0] in "~$" else folder)

        def plain(word: str) -> str:
            name, is_set, _ = word.partition("=")
            is_file = "\0" not in word and os.path.lexists(self._root / folder / word)
            bare = f"{name}={ANY}" if is_set else word if is_file or _PLAIN_WORD.fullmatch(word) else ANY
            if command.tainted:
                return bare
            if bare != word and (value := frozenset(_LETTERS.findall(word))) and value not in self._values:
                self._values.append(value)
            return word

        return step._replace(
            variables=tuple(map(plain, step.variables)),
            runner=tuple(plain(word) if "=" in word else word for word in step.runner),
            arguments=tuple(map(plain, step.arguments)),
            options=tuple(" ".join(map(plain, option.split(" "))) for option in step.options),
        )

    def _note_side_effects(self, command: Command, attempt: Attempt | None) -> None:
        """Notes what a line does besides its job: it edits, destroys, does a chore, or sets the shell up."""
        line = command.text[:_MAX_LINE_CHARS]
        self._written += map(os.path.basename, written_files(line))
        steps = read_steps(line) if attempt is None and not command.exit_code else []
        if steps and all(step.job.kind == "shell" for step in steps):
            placed = (self._placed(step, command) for step in read_steps(redact(line)))
            self._shell = [*self._shell, *placed][-_MOST_STEPS:]
        if not self._open:
            return
        if destroys(line, self._written):  # what works next may rest on that
            self._open.clear()
        with suppress(TimeoutError):
            commands = in_order(line) if len(line) <= _MAX_CHORE_CHARS else []
            for chore in filter(_CHORE.fullmatch, (spelt(each.words) for each in commands)):
                line = line.replace(chore, "")
                self._add_step(redact(chore))
        formats = attempt and attempt.step.job.kind == "format" and attempt.passed and "check" not in line
        if formats or changes_files(line):
            for failure in self._open:
                failure.is_edited = True

    def _note_steps(self, steps: list[Step]) -> None:
        """Notes those of the steps that may prepare something, which tests, probes and scratch scripts do not."""
        for step in steps if self._open else ():
            if step.job.kind in ("install", "build", "run") and not self._is_scratch(step):
                text = whole_recipe(step, (), self._root).text
                if not _ONLY_PROBES.search(text):
                    self._add_step(f"({text} &)" if step.in_background else text, step.job)

    def _add_step(self, text: str, job: Job | None = None) -> None:
        for failure in self._open:
            is_another_job = job is None or not job.is_like(failure.attempt.step.job)
            if is_another_job and failure.got_further is None and text not in failure.steps:
                failure.steps.append(text)

    def _note_failure(self, new: Failure) -> None:
        for old in list(self._open):
            if not new.attempt.step.job.is_like(old.attempt.step.job):
                continue
            if signature(new.error) != signature(old.error):
                if not old.is_edited and old.got_further is None and is_about_set_up(old.attempt):
                    old.got_further = new.recipe
            elif new.recipe == old.recipe:
                self._open.remove(old)
                new.earlier_steps = [] if old.is_edited else old.steps or old.earlier_steps
            else:
                old.steps.clear()
        self._open = [*self._open, new][-_MOST_OPEN:]
        self.failure = new
        self._printed.append((new.error, new.attempt.error))

    def _lesson_in(self, failure: Failure, attempt: Attempt, whole: Recipe, seen: Experience) -> Experience | None:
        """What it teaches that an attempt got past a failure. That is closed, unless a later try may teach more."""
        old, step = failure.attempt, attempt.step
        failed, worked, example = failure.recipe, seen.recipe, seen.example
        is_same_way = failed == worked
        steps = failure.steps or (failure.earlier_steps if is_same_way else [])
        is_new_way = failed.runner == worked.runner or failed not in self._worked  # else the old one works at times
        teaches = is_new_way and not _is_a_slip(failed, worked) and _explains(failure, attempt, worked, steps)
        if step.job.kind != "run" and is_same_way and _lacked_a_target(old, step):
            operands = example_of(step, self._root)
            worked = worked.model_copy(update={"options": (*worked.options, operands)})
            teaches, example = operands not in ("", ANY), ""
        if teaches or is_same_way or attempt.supersedes(old):
            self._open.remove(failure)
        if step.job.kind == "run":
            is_general = failed.runner != worked.runner or self._is_scratch(step)
            failed, worked = (failed.general, worked.general) if is_general else (failure.whole, whole)
            if failed.runner != worked.runner or (is_general and failed.folder == worked.folder):
                failed, worked = failed.anywhere, worked.anywhere
        elif old.step.job.kind == "run":
            failed = failed.general
        if failed.runner != worked.runner:
            failed = failed.bare
            steps = steps if is_about_set_up(old) and not lacks_the_runner(failure.error, failed.runner) else []
        if not (teaches and (steps or failed != worked) and can_be_offered([worked.text, *failure.steps, *steps])):
            return None
        first, calls = tuple(steps[-_MOST_STEPS:]), self._calls - failure.call
        return _with(
            seen, recipe=worked, example=example, instead_of=failed, error=failure.error, first=first, calls=calls
        )

    def _is_scratch(self, step: Step) -> bool:
        """Whether the step runs code that this conversation wrote."""
        return any(each == INLINE or os.path.basename(each) in self._written for each in step.job.targets[:1])

    def _example(self, step: Step) -> str:
        example = example_of(step, self._root) if step.job.kind in CHECKS else ""
        is_own = any(os.path.splitext(name)[0] in example for name in self._written)
        return ANY if is_own or ANY in step.arguments or not can_be_offered([example]) else example

    def _paths_in(self, recipe: Recipe) -> tuple[str, ...]:
        """The folder and the scripts that a recipe rests on, if they are known to be the project's."""
        words = " ".join([*recipe.shell, recipe.runner]).split()
        named = (
            os.path.normpath(os.path.join(recipe.folder, word)) for word in words if re.search(r"\w[./]|^\./", word)
        )
        paths = [path for path in (recipe.folder, *named) if not path.startswith(("/", "..")) and path != "."]
        return tuple(
            path
            for path in paths
            if os.path.lexists(self._root / path) or Path(path).name in self._written or self._was_here(path)
        )


def _with(experience: Experience, **fields: object) -> Experience:
    """A changed copy. Unlike `model_copy`, this redacts the new fields."""
    return Experience.model_validate(dict(experience) | fields)


def _gets_past(failure: Failure, attempt: Attempt) -> bool:
    """Whether an attempt did the job that had failed, or at least got beyond its error."""
    got_going = attempt.ended_quietly or (attempt.ran_tests and bool(attempt.error) and not is_about_set_up(attempt))
    if lacks_the_runner(failure.error, failure.recipe.runner):
        got_past = got_going or is_in_the_code(attempt)
    else:
        got_past = got_going and is_about_set_up(failure.attempt) and not failure.is_edited
    return (attempt.passed or got_past) and attempt.step.job.is_like(failure.attempt.step.job)


def _explains(failure: Failure, attempt: Attempt, recipe: Recipe, steps: list[str]) -> bool:
    """Whether the other way, or the steps between, explain why the job worked this time."""
    old, failed = failure.attempt, failure.recipe
    job, old_job = attempt.step.job, old.step.job
    other_runner = recipe.runner != failed.runner
    added = set(recipe.extras) - set(failed.extras)
    adds = bool(added)
    moves = recipe.folder != failed.folder
    if lacks_the_runner(failure.error, failed.runner):
        return other_runner or adds or (moves and recipe.folder != ".") or bool(steps)
    is_plain = _answers(old.error, set(recipe.variables) - set(failed.variables), steps)
    if failure.is_edited and failure.got_further != recipe and not is_plain:
        return False
    if _NO_SUCH_TARGET.search(failure.error) and any(each in old.error for each in old_job.targets):
        return False  # a slip in a file's name
    if not (other_runner or adds or moves or steps):  # dropping an option lifts a check, unless it was refused
        return any(re.split(r"[= ]", each)[0] in old.error for each in set(failed.extras) - set(recipe.extras))
    covers = job.covers(old_job)
    is_beside = bool(job.targets and old_job.targets) or bool(job.only and old_job.only)  # other tests, not fewer
    if old.ran_tests:
        is_cured = covers and (is_about_set_up(old) or _may_cure_a_test(old.error, added))
        return not moves and (is_cured or (is_beside and is_plain))
    if is_in_the_code(old):
        is_same_tool = (job.ecosystem, job.tool) == (old_job.ecosystem, old_job.tool)
        return covers and not moves and (bool(steps) or (is_same_tool and job.kind not in CHECKERS))
    if moves and not (other_runner or adds or steps):
        return recipe.folder != "." and is_about_set_up(old)
    if is_beside and is_about_set_up(old) and not moves and (other_runner or adds or any(map(_PREPARES.search, steps))):
        return True
    is_same_task = (
        other_runner and job.ecosystem == old_job.ecosystem and attempt.step.runner[-1] == old.step.runner[-1]
    )
    is_part = old_job._replace(only=()).covers(job)
    return covers or (is_part and (is_same_task or adds or (is_about_set_up(old) and (other_runner or moves))))


def _answers(error: str, variables: Iterable[str], steps: Sequence[str]) -> bool:
    """Whether a remedy plainly meets an error: it sets the variable that is named, or starts what did not answer."""
    names = (variable.partition("=")[0] for variable in variables)
    is_refused = re.search(r"(?i)refused|(?:not|n't|unable to) (?:connect|reach)", error)
    return any(len(name) > 3 and name in error for name in names) or bool(
        is_refused and any(map(_STARTS_A_SERVICE.search, steps))
    )


def _lacked_a_target(failed: Attempt, worked: Step) -> bool:
    """Whether a command asked to be told what to work on, and then was."""
    is_given = bool(set(worked.arguments) - set(failed.step.arguments)) and not failed.step.job.targets
    return is_given and not failed.ran_tests and bool(_ASKS_FOR_A_TARGET.search(failed.error))


def _may_cure_a_test(error: str, added: Iterable[str]) -> bool:
    """Whether what was added to a command may be why a test that had failed then passed."""
    return any(_SETS_TESTS_UP.search(each) or not COMPARES.search(error) for each in added)


def _is_a_slip(failed: Recipe, worked: Recipe) -> bool:
    """Whether one is the other mistyped. A letter more or less makes another program, but not another option."""
    ours, theirs = ({word.partition("=")[0] for word in each.text.split()} for each in (failed, worked))
    return any(
        any(sorted(word) == sorted(other) and not re.search(r"\d", word) for other in theirs - ours)
        or (word.startswith("--") and get_close_matches(word, theirs - ours, cutoff=_ALIKE))
        for word in ours - theirs
    )
