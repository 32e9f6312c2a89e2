"""Picks out of an agent's words its diagnosis, what it gave up, the step that it announced, and whether it is done.

It goes by wording, which is mostly English, and by what the agent had just done.
"""

import re
from functools import reduce
from typing import NamedTuple

from ..text.terms import terms
from .user_words import sentences

_MOST_CHARS = 360
_FEWEST_WORDS = 5
_RETOLD = 0.8
"""A sentence with more than this share of its words from the request says nothing new."""

_CHEER = re.compile(
    r"\A(?:(?:perfect|great|good|excellent|aha?|ah-ha|oh|hmm+|ok(?:ay)?|wait|actually|so|interesting|right|now|but|yes"
    r"|alright|i see(?=[!,.]| -))\b[!,.:]*(?: -)?(?: +|\Z))+",
    re.IGNORECASE,
)
_CAUSE = r"(?:(?:real|actual|main|core|key|underlying) )?(?:issue|problem|bug|cause|culprit|reason)"
_NAMES_THE_CAUSE = re.compile(
    rf"(?P<root>\broot cause\b)|\b(?:the|this) {_CAUSE}(?: here)? "
    r"(?:is|was|lies|occur\w+|happens|comes|stems)\b(?! (?:about|asking|clear))"
    rf"|\b(?:found|see|understand|identified|here['’]s|that['’]s|this is) the {_CAUSE}\b"
    r"(?! (?:statement|description|report))"
    r"|\b(?:is|was) caused by\b|\b(?:fails|happens|occurs|crashes|breaks) because\b"
    r"|(?P<loosely>\b(?:fails?|failing|happens|crashes|panics|hangs) (?:because|since)\b"
    r"|\b(?:error|failure|panic|crash|race|leak|deadlock) comes from\b|\A(?:found it|cause:|(?:it )?turns out)"
    r"|\A(?P<after>(?:that|this)(?:['’]s| is| explains) why)\b)",
    re.IGNORECASE,
)
_CAUSE_HINTS = ("issue", "problem", "bug", "cause", "culprit", "reason", "since", "comes", "found it", "turns", "why")
_NAMES_THE_CURE = re.compile(
    r"\W*(?:the (?:\w+ )?(?:fix|solution) (?:is|would be|should)|(?:i|we) (?:need to|should))\b", re.I
)
_CODE = re.compile(r"`[^`]+`|\b\w+_\w+|\b[a-z]+[A-Z]\w+|\w\(\)|\blines? \d|\w\.[a-z]{1,4}\b")
_EXPLAINS = re.compile(r"(?i)\b(?:because|when|but|instead|without|never|only|not|so)\b|n['’]t\b")
_ABOUT_THE_SET_UP = re.compile(
    r"\b(?:director(?:y|ies)|folder|install\w*|clon\w+|environment|set ?up|versions?|cd|PATH|scripts?|commands?"
    r"|(?:my|our|manual) tests?|test (?:case|file|runner|itself))\b",
    re.IGNORECASE,
)
_GIVING_UP = re.compile(
    r"\b(?:(?:did not|didn['’]t|won['’]t|will not|wouldn['’]t) (?:work|help|fix)|made (?:it|things) worse|a dead end"
    r"|(?:that|this|the|my|our)(?: \w+)? (?:approach|attempt|change|fix|idea) (?:broke|breaks|failed|fails"
    r"|(?:is|was) (?:wrong|incorrect|too \w+|not enough))|(?:is|was|['’]s) (?:not |in)sufficient"
    r"|(?:I['’]ll|I will|let me|I['’]ve|I) (?:revert|undo|undid|roll(?:ed)? back))",
    re.IGNORECASE,
)
_ONLY_A_TRIAL = re.compile(r"(?i)\b(?:temporar\w+|to (?:see|check|verify|confirm)|why|if|whether|maybe|might)\b")
_POINTS_BACK = re.compile(r"(?:\w+,? ){0,2}(?:that|this|it)\b|.*\b(?:revert|undo) (?:it|that|this)\b", re.IGNORECASE)
_ANNOUNCES = re.compile(
    r"(?:(?:first|next|then|finally|now|also),? )*(?:let me(?! know)|let['’]s"
    r"|(?:I|we)(?:['’]ll| will| need to| should| still need to)"
    r"(?! help)|I(?:['’]m| am) (?:now )?(?!seeing|getting|thinking)\w+ing|I plan to|time to|moving on"
    r"|(?:the )?next(?: step)?(?: is|:)|(?:what )?remains?\b|still to do|now (?:for|to)\b"
    r"|(?:re-?)?(?:runn|check|add|updat|writ|fix|wir|look|read|search)ing (?:the|it|an?|for|at)\b"
    r"(?![^:]* (?:is|was|\w+ed) |.*,))",
    re.IGNORECASE,
)
_HOUSEKEEPING = re.compile(r"(?i)\bto-?dos?\b|\b(?:mark|update)\b.{0,30}\b(?:tasks?|complete\w*|progress)\b|\bthink\b")
_CHANGES = re.compile(
    r"(?i)\b(?:add|fix|implement|updat|chang|writ|rewrit|creat|mak|mov|remov|delet|replac|renam|refactor|appl[yi]|wir"
    r"|edit|modify|patch|extract|revert|call|switch|wrap|port|convert|migrat|guard|handl)(?:e|ing|ping)?\b"
)
_LOOKS_OR_RUNS = re.compile(
    r"(?i)\b(?:look|check|read|see|search|find|examin|explor|inspect|understand|(?:re)?runn?|test|try|verify)(?:e|ing)?\b"
)
_NOT_ITS_DOING = re.compile(
    r"(?i)\b(?:unrelated|not related|pre-?existing|already (?:fail\w+|red|broken)|nothing to do with"
    r"|(?:not|n['’]t) (?:due to|caused by) (?:my|our|th[ie]s?e?) (?:fix|change)"
    r"|fail\w* (?:(?:before|without) (?:my|our|the) (?:fix|change)|on (?:main|master|a clean)))"
)
_A_FAILURE = re.compile(r"(?i)fail|error|\b(?:red|broken|flaky|tests?|specs?|issues?|problems?)\b")
_OWNS_A_FAILURE = re.compile(r"(?i)\b(?:is|are) (?:mine|real|(?:caused by|related to|due to) my)\b|\bI broke\b")
_DONE = re.compile(
    r"(?<!be )\b(?:done|fixed(?!-)|implemented|complete[d.!]|finished|successfully(?! reproduc)|all set|in place"
    r"|(?:(?:issue|bug|problem) (?:is|has been)|now) resolved|now (?:pass|work)\w*|all (?:\w+ ){0,3}pass"
    r"|(?:tests?|specs?|suite|test\b[^.\n]{0,20}\S*) (?:pass(?:es|ed)?\b|(?:is|are) green)|0 failures|let me know if)"
    r"|(?:\A|\bI(?:['’]ve| have)? )(?:added|updated|changed|removed|renamed|replaced|refactored|committed|pushed)\b",
    re.IGNORECASE,
)
_NOT_DONE = re.compile(
    r"\b(?:still (?:fail|need|broken|red|to do|has to)\w*"
    r"|(?:half(?:way)?|partly|partial(?:ly)?) (?:done|fix|implement|complete)"
    r"|(?:not|\w+n['’]t|nothing is|once \S+(?: is)?) (?:yet )?(?:done|finished|complete|implemented|fixed)"
    r"|(?:I|we) (?:could not|couldn['’]t|cannot|can['’]t|was unable to|have not|haven['’]t)"
    r"(?! (?:changed|touched|run|verify|committed|pushed))"
    r"|remaining (?:work|steps?|tasks?)|left to do|blocked (?:on|by)|(?:is|are|comes?) next"
    r"|(?:tests?|specs?|build) (?:now fails?|fails? now)(?! \w+ly| as )"
    r"|(?:shall|should|may|me to|ok to) (?:I )?(?:go on|go ahead|continue|proceed|apply))\b",
    re.IGNORECASE,
)
_RETELLS = re.compile(r"(?i)the user (?:wants|asks|asked|is asking|has|says)\b|.*\bhelp you\b")


class Finding(NamedTuple):
    """What an agent took for the cause, and how much that reads like a diagnosis."""

    weight: float = 0
    text: str = ""


def diagnosis_in(message: str) -> Finding:
    """The sentences that best explain the cause of a fault, with the cure if that follows."""
    best = Finding()
    said = _plain_sentences(message) if _may_hold(message, _CAUSE_HINTS) else []
    for at, sentence in enumerate(said):
        if not (cue := _NAMES_THE_CAUSE.search(sentence)) or _ANNOUNCES.match(sentence) or sentence.endswith("?"):
            continue
        only_announces = _only_announces(sentence)
        text = _passage(said[max(at - 1, 0) if cue["after"] else at + only_announces :])
        if len(text.split()) >= _FEWEST_WORDS and (_NAMES_THE_CURE.match(text) or not _ANNOUNCES.match(text)):
            weight = (
                1
                + bool(cue["root"])
                - 1.5 * bool(cue["loosely"])
                + bool(_CODE.search(text))
                + bool(_EXPLAINS.search(text))
            )
            weight += 0.5 * (not only_announces) - 1.5 * bool(_ABOUT_THE_SET_UP.search(text)) - text.endswith(":")
            best = max(best, Finding(weight, text.rstrip(":")), key=lambda each: each.weight)
    return best


def dead_end_in(message: str, before: str, *, thinking: bool) -> str:
    """The sentence that gives up on something; with the one before, if it only says "that".

    Thoughts try many things out, so there it must name some code. A command that would not start is no approach.
    """
    if not _GIVING_UP.search(message):
        return ""
    earlier = _plain_sentences(before)[-1:]
    said = earlier + _plain_sentences(message)
    for at in range(len(earlier), len(said)):
        if _GIVING_UP.search(text := said[at]) and not _ONLY_A_TRIAL.search(text):
            if at > 0 and _POINTS_BACK.match(text) and len(said[at - 1]) + len(text) < _MOST_CHARS:
                text = _joined(said[at - 1], text)
            if not thinking or (_CODE.search(text) and not _ABOUT_THE_SET_UP.search(text)):
                return text.rstrip(":")
    return ""


def step_in(message: str) -> str:
    """What the agent says, at the end of a message, that it will do next."""
    said = _plain_sentences(message[-4 * _MOST_CHARS :] if "```" not in message else message)[-6:]
    steps = [at for at, each in enumerate(said) if _ANNOUNCES.match(each) and not _HOUSEKEEPING.search(each)]
    if not steps:
        return ""
    at = steps[-1]
    if at - 1 in steps and len(said[at - 1]) + len(said[at]) < _MOST_CHARS:
        return _joined(said[at - 1], said[at]).rstrip(":")
    return (_passage(said[at:]) if said[at].endswith(":") else said[at]).rstrip(":")


def outlasts(step: str, *, a_run: bool) -> bool:
    """Whether an announced step may still be open after a tool call.

    A look or a run is over with the call. A change takes looks and edits, and is over when a program is run.
    """
    change, other = _CHANGES.search(step), _LOOKS_OR_RUNS.search(step)
    if re.search(r"\bthen\b", step):
        return bool(change)
    return not a_run and change is not None and not (other and other.start() < change.start())


def dismisses_a_failure(message: str) -> bool:
    """Whether the agent says, and does not just wonder, that what failed has nothing to do with its change."""
    said = _plain_sentences(message) if _NOT_ITS_DOING.search(message) and not _OWNS_A_FAILURE.search(message) else []
    return any(
        _NOT_ITS_DOING.search(each) and _A_FAILURE.search(each) and not _ONLY_A_TRIAL.search(each) for each in said
    )


def says_done(message: str) -> bool:
    """Whether a message that ends the agent's turn reports the work as complete."""
    ending = "".join(_plain_sentences(message)[-1:])
    goes_on = message.rstrip().endswith(":") or _ANNOUNCES.match(ending)
    return bool(_DONE.search(message)) and not goes_on and not _NOT_DONE.search(message)


def last_remark(message: str, request: str) -> str:
    """The end of a message, without greetings, announcements and what only retells the request."""
    asked = set(terms(request))

    def is_new(sentence: str) -> bool:
        words = terms(sentence)
        is_copied = len(words) >= _FEWEST_WORDS and sum(word in asked for word in words) > _RETOLD * len(words)
        return not (is_copied or _RETELLS.match(sentence) or _ANNOUNCES.match(sentence) or _only_announces(sentence))

    said = list(filter(is_new, _plain_sentences(message)))
    kept: list[str] = []
    while said and len(" ".join([said[-1], *kept])) <= _MOST_CHARS:
        kept.insert(0, said.pop())
    return reduce(_joined, kept).rstrip(":") if kept else ""


def _may_hold(message: str, hints: tuple[str, ...]) -> bool:
    """Far quicker than the pattern that it spares most messages."""
    return any(map(message.lower().__contains__, hints))


def _only_announces(sentence: str) -> bool:
    """Whether it says no more than that the cause was found."""
    cue = _NAMES_THE_CAUSE.search(sentence)
    return bool(
        cue
        and not cue["after"]
        and max(len(side.split()) for side in (sentence[: cue.start()], sentence[cue.end() :])) < _FEWEST_WORDS
    )


def _plain_sentences(message: str) -> list[str]:
    plain = (_CHEER.sub("", sentence.replace("**", "").lstrip("# ")) for sentence in sentences(message))
    return [sentence for sentence in plain if sentence]


def _passage(said: list[str]) -> str:
    """The first sentence, and the next ones while they carry it on and fit."""
    text = said[0] if said else ""
    for sentence in said[1:4]:
        is_over = _ANNOUNCES.match(sentence) and not _NAMES_THE_CURE.match(sentence)
        is_heading = sentence[-1].isalpha() and len(sentence.split()) < _FEWEST_WORDS - 1
        if (
            is_over
            or is_heading
            or _only_announces(sentence)
            or len(text) + len(sentence) > _MOST_CHARS
            or (sentence[-1] == ":" != text[-1])
        ):
            break
        text = _joined(text, sentence)
    return text


def _joined(first: str, second: str) -> str:
    """The items of a list have no full stops."""
    return f"{first} {second}" if first[-1] in ".!?:。" else f"{first}; {second}"
