"""The gates that a typed plan must pass: its order, what it requires, and its care with risky tasks.

Risk is told from a task's words, clause by clause. English is read for its verb and for what that acts on. Anything
else, such as a command or another language, is harmless only if it is known to look, build or test.
"""

import re
from collections import defaultdict
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import takewhile

import networkx as nx

from ...layers.receipts.check import ReceiptChecker, parse_receipt
from ...layers.redaction.redact import redact
from ...layers.shell.effects import Risk, risk_of_command
from ...layers.text.display import counted, listed
from ...vaults.errors import RefusedError
from ..loop_ceiling import MAX_PHASES, Phases
from ..replies import CheckResult, RefusedTask, findings_in
from .typed import CheckedPlan, Task, TypedPlan, read_typed_plan

_NEARLY_THE_SAME = 0.8
_PLACEHOLDERS = frozenset({"", "none", "no", "n/a", "na", "-", "tbd", "todo"})

_SAFE_LEVELS = frozenset({"", "none", "no", "false", "safe", "low", "medium", "moderate"})
_DESTROYS = re.compile(r"drop(?:s|ping)?|(?:delet|migrat|wip|purg|eras|nuk)(?:e|es|ing)|destroy(?:s|ing)?")
_GOES_LIVE = re.compile(r"(?:re|un)?(?:deploy|publish)(?:e?s|ing|ments?)?|migrations?|deletions?|force")
_BETWEEN_CLAUSES = re.compile(
    r"[;|\n]|&&|[,.:]\s|\s(?:and|then)\s(?!drop\b(?!\s+\w))|\$\(|\sby\s(?=\w+ing\s)", re.IGNORECASE
)
_NEGATED = re.compile(r"(?:do not|don['’]t|never)\s(?!forget)", re.IGNORECASE)
_LEAD_IN = re.compile(r"\W*?(?:(?:\w+ly|then|first|also|we|will|please)\s+)*(?=[\w.`])", re.IGNORECASE)
_RUNS_A_COMMAND = re.compile(r"(?:run|execute)\s+(?!(?:the|an?|all|it|our)\b)(.+)", re.IGNORECASE)
_NAME_IN_CODE = re.compile(r"[\w.]+\(\)|[\w/-]+\.(?:py|[jt]sx?|go|rs|rb|java|php|cs?|cpp|h|md|css|vue)")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MAKES_OR_LOOKS = _words("""
    add analyse analyze back backup build check compare compile confirm count create define describe design document
    draft examine explain explore find format identify implement inspect introduce investigate lint list locate log
    look measure plan profile read refactor reproduce research review search study style test trace understand validate
    verify write
""")
_OTHER_VERBS = _words("""
    adjust allow apply ask bump call change clean clear close commit convert copy do edit enable ensure execute extend
    extract finish fix generate handle improve install keep make merge modify move open perform prepare push release
    remove rename replace reset restart rewrite run send set ship simplify split start step stop switch tidy trigger
    truncate update upgrade use wait wire
""")
_CODE = _words("""
    annotation argument assertion call class code comment component config constant dependency doc docstring
    documentation export fixture flag function helper hint import line method mock module option parameter print
    readme statement stub support test todo type variable warning whitespace wrapper
""")
_NEEDLESS = _words("commented commented-out dead duplicate duplicated redundant unreachable unused")
_LIVE = _words("""
    account backup bucket certificate cluster column credential customer data database db disk dns index instance key
    npm prod production pypi queue record row secret server snapshot stack staging table user volume
""")
_ENDS_THE_OBJECT = _words("after as at before by for from in into of on so that to when which with without")
_SMALL_WORDS = _ENDS_THE_OBJECT | _words("a all an any each every is it its our the them this")


def check_typed_plan(text: str, checker: ReceiptChecker, actor: str) -> CheckResult:
    """Puts a plan through the gates, and records which refused it. Tasks that run in parallel count as one phase."""
    plan = read_typed_plan(text)
    gates = _Gates(plan, checker)
    gates.check()
    breaches, notes = gates.breaches, list(map(redact, gates.notes))
    if unknown := plan.unknown_fields():
        notes.append(f"no check reads these fields: {listed(unknown, ', ')}")
    with suppress(RefusedError, OSError):  # checking works where nothing can be written
        checker.journal.append(CheckedPlan(rules=tuple(sorted({breach.rule for breach in breaches}))), actor)
    reason = findings_in(len(breaches), f"{counted(len(plan.tasks), 'task')} and {counted(gates.phases, 'phase')}")
    result = "fail" if breaches else "pass"
    return CheckResult(result=result, reason=reason, breaches=breaches, phases=gates.phases, notes=notes)


class _Gates:
    """One check of one plan."""

    def __init__(self, plan: TypedPlan, checker: ReceiptChecker) -> None:
        self.breaches: list[RefusedTask] = []
        self.notes: list[str] = []
        """What was taken on trust."""
        self._tasks = {task.id: task for task in plan.tasks}
        self._risky = [(task, danger) for task in plan.tasks if (danger := _danger_of(task))]
        self._stage = plan.stages()
        self.phases = max(self._stage.values())
        self._checker = checker
        self._creators: dict[str, list[str]] = defaultdict(list)
        for task in plan.tasks:
            for receipt in _created_by(task):
                self._creators[receipt].append(task.id)
        self._waits = nx.DiGraph()
        """An edge leads from a task to each one that names it in `after`."""
        self._waits.add_nodes_from(self._tasks)
        self._waits.add_edges_from((name, task.id) for task in plan.tasks for name in task.after if name in self._tasks)

    def check(self) -> None:
        """Runs every gate."""
        self._check_order()
        self._check_requirements()
        self._check_risks()
        self._check_groups()
        if problem := Phases(self.phases).problem:
            self._refuse("phase-ceiling", next(name for name, at in self._stage.items() if at > MAX_PHASES), problem)

    def _refuse(self, rule: str, task: str, reason: str) -> None:
        self.breaches.append(RefusedTask(rule=rule, task=task, reason=redact(reason)))

    def _check_order(self) -> None:
        in_cycles: set[str] = set()
        for group in nx.strongly_connected_components(self._waits):
            first = min(group, key=lambda name: (self._stage[name], name))
            if len(group) > 1 or self._waits.has_edge(first, first):
                in_cycles |= group
                path = [name for name, _ in nx.find_cycle(self._waits.subgraph(group).reverse(), first)]
                self._refuse("cyclic-dependency", path[0], f"it waits for itself: {' after '.join([*path, path[0]])}")
        for task in self._tasks.values():
            for name in task.after:
                if name not in self._tasks:
                    self._refuse("unknown-dependency", task.id, f"it comes after {name}, and there is no such task")
                elif not self._is_before(name, task.id) and not {name, task.id} <= in_cycles:
                    place = "runs in parallel with" if self._stage[name] == self._stage[task.id] else "is listed before"
                    self._refuse("before-prerequisite", task.id, f"it {place} its prerequisite {name}")

    def _check_requirements(self) -> None:
        for task in self._tasks.values():
            for receipt in task.requires:
                if self._earlier_creators(receipt, task):
                    continue
                result = self._checker.check("for", receipt)
                if result.state != "holds":
                    state = "fails" if result.state == "fails" else "is unknown"
                    reason = f"it requires {result.receipt}, which {state} ({result.reason});"
                    self._refuse("unmet-requirement", task.id, f"{reason} no earlier task creates it")

    def _check_risks(self) -> None:
        uses = self._waits.copy()
        for task in self._tasks.values():
            for receipt in task.requires:
                uses.add_edges_from((creator, task.id) for creator in self._earlier_creators(receipt, task))
        for task, danger in self._risky:
            self._check_names(task, "no-rollback", task.rollback)
            self._check_names(task, "no-verification", task.verify)
            if not _says_something(task.rollback):
                self._refuse("no-rollback", task.id, f"{danger}, so say in `rollback` how it is undone")
            if _says_something(task.verify):
                self._check_verification(task, nx.descendants(uses, task.id))
            else:
                self._refuse("no-verification", task.id, f"{danger}, so say in `verify` how it is checked")

    def _check_names(self, task: Task, rule: str, texts: list[str]) -> None:
        """One word that is nearly a task's id, or is numbered like one, is a slip. Any other is taken as a step."""
        for name in texts:
            if name in self._tasks or not re.fullmatch(r"[\w-]+", name):
                continue
            if any(_is_slip(name, other) for other in self._tasks):
                self._refuse(rule, task.id, f"it names {name}, and there is no such task")
            else:
                self.notes.append(f"task {task.id} names {name}, which is no task, so it is taken as a step of its own")

    def _check_verification(self, task: Task, users: set[str]) -> None:
        """A check that is part of the task is done before any use. One that is another task must come in between."""
        named = [name for name in task.verify if name in self._tasks and name != task.id]
        for name in named:
            if not self._is_before(task.id, name):
                self._refuse("no-verification", task.id, f"{name} should verify it, but does not run after it")
        creators = [name for receipt in task.verify for name in self._creators.get(_spelling(receipt), [])]
        verifiers = [name for name in named + creators if self._is_before(task.id, name)]
        for user in sorted(users - {*verifiers, *task.rollback}, key=lambda name: (self._stage[name], name)):
            if late := [name for name in verifiers if not self._is_before(name, user)]:
                reason = f"it is risky, and {user} uses it before {late[0]} verifies it"
                self._refuse("used-before-verified", task.id, reason)
                return

    def _check_groups(self) -> None:
        first_in_stage: dict[int, str] = {}
        for task, _ in self._risky:
            first = first_in_stage.setdefault(self._stage[task.id], task.id)
            if first != task.id:
                self._refuse("risky-in-parallel", task.id, f"it runs in parallel with {first}, and both are risky")

    def _earlier_creators(self, receipt: str, task: Task) -> list[str]:
        return [name for name in self._creators.get(_spelling(receipt), []) if self._is_before(name, task.id)]

    def _is_before(self, first: str, second: str) -> bool:
        return self._stage[first] < self._stage[second]


def _says_something(texts: list[str]) -> bool:
    return any(text.lower() not in _PLACEHOLDERS for text in texts)


def _is_slip(name: str, task_id: str) -> bool:
    name, task_id = (re.sub(r"\d+", "0", each.lower()).replace("-", "_") for each in (name, task_id))
    return sorted(name) == sorted(task_id) or SequenceMatcher(None, name, task_id).ratio() > _NEARLY_THE_SAME


def _created_by(task: Task) -> set[str]:
    """The receipts that a task creates. A symbol or some words bring their file along."""
    receipts = [parse_receipt(written) for written in task.creates]
    files = [f"file:{receipt.subject}" for receipt in receipts if receipt.detail]
    return {_spelling(written) for written in task.creates + files}


def _spelling(written: str) -> str:
    receipt = parse_receipt(written)
    if receipt.kind in ("file", "symbol", "text"):
        receipt = receipt._replace(subject=receipt.subject.removeprefix("./"))
    return str(receipt)


def _danger_of(task: Task) -> str:
    """Why a task counts as risky. Empty if it does not. A level that we do not know counts as risky."""
    stated = task.risk.lower() not in _SAFE_LEVELS if isinstance(task.risk, str) else bool(task.risk)
    risk = risk_of(task.action)
    if stated or risk is Risk.RISKY:
        return "it is risky"
    is_doubtful = risk is Risk.UNKNOWN and task.risk in (None, "")
    return 'it may be risky (if not, give it "risk": "low")' if is_doubtful else ""


def risk_of(action: str) -> Risk:
    """The risk of an action's riskiest clause, or of a command that it quotes."""
    if " " not in action and not _NAME_IN_CODE.fullmatch(action):
        action = re.sub("[_:]", " ", action)  # the whole action is a name, such as drop_table
    clauses = [each.strip() for each in _BETWEEN_CLAUSES.split(action)]
    return max((_risk_of_clause(each) for each in clauses if each), default=Risk.HARMLESS)


def _risk_of_clause(clause: str) -> Risk:
    if lead_in := _LEAD_IN.match(clause):
        clause = clause[lead_in.end() :]
    words = [word.strip("`'\"").rstrip(".!") for word in clause.lower().replace("force-", "force ").split()]
    verb, has_options = words[0], any(re.match(r"--?[a-z]", word) for word in words)
    if _NEGATED.match(clause) or (verb in _MAKES_OR_LOOKS and not (has_options and clause[0].islower())):
        return Risk.HARMLESS
    quoted = [each for each in re.findall(r"`([^`]+)`", clause) if " " in each]
    if has_options or quoted:
        return max(map(risk_of_command, quoted or [clause]))
    run = _RUNS_A_COMMAND.match(clause)
    if _is_english(words[1:] if run else words):
        return _risk_of_english(words)
    return risk_of_command(run[1] if run else clause)


def _is_english(words: list[str]) -> bool:
    known_verb = words[0] in _MAKES_OR_LOOKS | _OTHER_VERBS or _DESTROYS.fullmatch(words[0])
    return bool(known_verb) or not _SMALL_WORDS.isdisjoint(words[1:]) or words[-1].removesuffix("s") in _CODE


def _risk_of_english(words: list[str]) -> Risk:
    """Harmless where it acts on code, risky where it destroys or ships, and unknown where it touches what is live."""
    acted_on = [words[0], *takewhile(lambda word: word not in _ENDS_THE_OBJECT, words[1:])]
    is_live = not _LIVE.isdisjoint(re.sub(r"(?:'s|s)\Z", "", part) for word in words for part in word.split("-"))
    is_in_production = not {"prod", "production", "staging"}.isdisjoint(words) or "the live" in " ".join(acted_on)
    is_code = acted_on[-1].removesuffix("s") in _CODE or _NAME_IN_CODE.fullmatch(acted_on[-1])
    if _GOES_LIVE.fullmatch(words[0]):
        return Risk.RISKY
    if (is_code and not is_in_production) or (not is_live and not _NEEDLESS.isdisjoint(acted_on)):
        return Risk.HARMLESS
    if any(_DESTROYS.fullmatch(word) or _GOES_LIVE.fullmatch(word) for word in words):
        return Risk.RISKY
    if is_live:
        return Risk.RISKY if is_in_production or words[0] in ("remove", "truncate", "clear") else Risk.UNKNOWN
    is_sweeping = words[0] not in _OTHER_VERBS and not {"all", "every"}.isdisjoint(acted_on)
    return Risk.UNKNOWN if is_sweeping or is_in_production or words[0] in ("release", "ship") else Risk.HARMLESS
