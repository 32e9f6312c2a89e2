"""Tells from its words whether a task is risky. What cannot be read is never taken for harmless.

An action is judged clause by clause. English is read for its verb and for what that acts on. Anything else, such as a
command or another language, is harmless only if it is known to look, build or test.
"""

import re
from itertools import takewhile

from ...layers.shell.effects import Risk, risk_of_command
from .typed import Task


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SAFE_LEVELS = frozenset({"", "none", "no", "false", "safe", "low", "medium", "moderate"})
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
_DESTROYS = re.compile(r"drop(?:s|ping)?|(?:delet|migrat|wip|purg|eras|nuk)(?:e|es|ing)|destroy(?:s|ing)?")
_GOES_LIVE = re.compile(r"(?:re|un)?(?:deploy|publish)(?:e?s|ing|ments?)?|migrations?|deletions?|force")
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

_BETWEEN_CLAUSES = re.compile(
    r"[;|\n]|&&|[,.:]\s|\s(?:and|then)\s(?!drop\b(?!\s+\w))|\$\(|\sby\s(?=\w+ing\s)", re.IGNORECASE
)
_NEGATED = re.compile(r"(?:do not|don['’]t|never)\s(?!forget)", re.IGNORECASE)
_LEAD_IN = re.compile(r"\W*?(?:(?:\w+ly|then|first|also|we|will|please)\s+)*(?=[\w.`])", re.IGNORECASE)
_RUNS_A_COMMAND = re.compile(r"(?:run|execute)\s+(?!(?:the|an?|all|it|our)\b)(.+)", re.IGNORECASE)
_NAME_IN_CODE = re.compile(r"[\w.]+\(\)|[\w/-]+\.(?:py|[jt]sx?|go|rs|rb|java|php|cs?|cpp|h|md|css|vue)")


def danger_of(task: Task) -> str:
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
