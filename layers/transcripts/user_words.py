"""Reads a user's message: what was typed and what was pasted, the task that it sets, and the rules that it lays down.

It goes by shape and by wording, which is mostly English.
"""

import re
from typing import NamedTuple

from ..text.fences import fenced_blocks
from ..text.terms import terms
from .client_text import GOES_ON, GOES_ON_ABROAD
from .events import UserMessage

OPENING = "Take over this work from the handoff below."
"""What the first prompt of an agent that we start begins with."""
HANDOFF_TITLE = "# Handoff: "
MIN_REQUEST_BYTES = 12
_TITLE_CHARS, _SHORT_CHARS, _RULE_CHARS = 200, 240, 400
_SHORT_PROMPT_CHARS, _PARAGRAPH_CHARS = 60, 80
_FEWEST_WORDS, _OPENING_WORDS, _LEAD_IN_WORDS, _OPENING_CLAUSES = 3, 5, 8, 4

# Some clients lose the space or the line break after a full stop.
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])|\n|(?<=[a-z]{2}[.!])(?=(?:Let|Now|Actually)\b)"
)
_MARKER = re.compile(r"\A(?:[-*+•]|\d{1,3}[.)])\s+")

_ENCLOSED = re.compile(
    r'(?s)<([\w-]{1,30})(?: [^>\n]{0,200})?>\n.{0,8000}?</\1>|""".{0,8000}?"""'
    r'|(?<!\w)["“][^"“”]{60,8000}["”]'
)
_RULER = re.compile(r"\s*(?:-{3,}|={3,}|_{3,})\s*")
_NOT_PROSE = re.compile(
    r"\s*(?:>|\$ |//|/\*|[{}<|]|\[?\d{2,4}[-:/]\d\d|File \"|Traceback|at \S+ ?\("
    r"|npm (?:ERR|WARN)|\[?[A-Z]{4,7}\]? .*[:=]"
    r"|[\w.]*(?:Error|Exception|Warning)\b.{0,30}:|(?:error|warning|hint|help|fatal|panic)(?:\[\w+\])?:|\S+:\d+[:)])"
    r"|(?: {4}|\t)(?!\s*[-*+] )|(?![A-Z][a-z'’]+ [a-z]).*[;{]\s*$"
)
_OTHERS_WORDS = (
    r"report|issue|ticket|logs?|e?-?mail|message|comments?|output|error|trace\w*|readme|docs?|documentation|thread|post"
    r"|review|feedback|article|notes|text|says?|said|wrote|writes|sent|got|prints?|pasted?|following|below|this|from"
)
_INTRODUCES = re.compile(rf"\b(?:{_OTHERS_WORDS})\b[^:.]{{0,60}}:\s*$", re.IGNORECASE)
_INTRODUCES_INLINE = re.compile(
    r"\b(?:says?|said|wrote|writes|reads|prints|(?:here['’]?s|here is|from|this|following) [\w' ]{0,30}"
    r"(?:report|issue|ticket|log|e?mail|message|comment|output|error|readme|docs))\b[^:.]{0,30}: +(?=\S)",
    re.IGNORECASE,
)
_REPORT_HEADING = re.compile(
    r"[#*_ ]*(?:(?:bug |issue |problem )?description|describe the .{3,40}|(?:steps |how )?to reproduce|reproduction"
    r"|(?:expected|actual|current|observed)(?: behaviou?r| results?| output)?|environment(?: info)?|versions?"
    r"|what happened\??|additional context|is your feature .*|from|subject|reporter|reported by)[*_ ]*(?::.*)?",
    re.IGNORECASE,
)
_OWN_RULES = re.compile(r"\W*(?:constraints|rules|requirements|guidelines|ground rules)\W*", re.IGNORECASE)

_OWN_WORDS_FOLLOW = re.compile(r"(?i)\b(?:do|rules?|constraints?|steps|changes|follow|remember|mind|now on|i said)\b")
_CHAT = re.compile(r"(?i)\b(?:i|we|you|please|hi|hey)\b")

_LEAD_IN = (
    r"(?:(?:ok(?:ay)?|good|great|thanks|thank you|now|next|then|so|actually|instead|please|let['’]?s|let us"
    r"|(?:can|could|would|will) you|(?:i|we) (?:need|want|have|would like)(?: you)? to|help me|go ahead and)\W+)*+"
)
_WORK = re.compile(
    rf"\W*{_LEAD_IN}(?:fix|add|implement|write|create|build|make(?! sure)|change|update|upgrade|refactor|rename|remove"
    r"|delete|drop|move|migrate|port|replace|rewrite|convert|extract|split|support|handle|debug|investigate|optimi[sz]e"
    r"|speed up|improve|document|set up|work on|look into|figure out|switch|enable|disable|cap|limit|bump|clean up)\b",
    re.IGNORECASE,
)
_NEW_SUBJECT = re.compile(
    r"\b(?:(?:new|next|another|different|separate|real|actual) (?:task|job|topic|bug|issue|problem|thing)"
    r"|moving on|something else|unrelated|forget (?:about )?(?:that|it))\b",
    re.IGNORECASE,
)
_FAULT = re.compile(r"\b(?:crash(?:es)?|fails|is broken|hangs|throws|raises|leaks|does(?:n['’]t| not) work)\b", re.I)
_FOLLOWS_UP = re.compile(r"\b(?:also|too|as well|still|again|while you['’]?re)\b(?! (?:many|much|slow|long))", re.I)
_POINTS_BACK = re.compile(r"\b(?:it|that|this|them|those|these)\b", re.IGNORECASE)
_CHORE = re.compile(r"\b(?:a|the) (?:commit|handoff|pull request|pr|summary)\W*$", re.IGNORECASE)
_POINTS_ON = re.compile(r"\b(?:this|these|following|below|here)\b", re.IGNORECASE)

_GOES_ON, _GOES_ON_ABROAD = (re.compile(words, re.IGNORECASE) for words in (GOES_ON, GOES_ON_ABROAD))
_CLAUSE_END = re.compile(r"[.!?,;]\s+|\n+| (?:and|but|[-–—]) ")
_NO_SUBJECT = """
    a again agent ahead all an and at before being can chat check claude codex conversation could d did doing done
    earlier friday from gemini go good had half has have hello here hey hi i in interrupted is it job just last left
    let lets like load me morning my need night now of off ok okay on other our out please pls previous prior progress
    quota ran read remaining rest right s see session so start started stopped stuff t task thanks that the then there
    things this time to unfinished up us use want was we week were what whatever where with work working would
    yesterday you your
"""
_FOR_GOOD = (
    r"from now on|from here on|going forward|in (?:the )?future|for (?:the )?future(?: reference)?|as a rule"
    r"|(?:please )?(?:remember|keep in mind|bear in mind|don['’]?t forget|note for later)"
    r"(?: (?:that|this))?(?! (?:when|how|what|the time))"
)
_ASKS_TO_REMEMBER = re.compile(
    rf"(?:\A\W*|[,;:—–-] +|\b(?:and|but|so|also) )(?:{_FOR_GOOD})\b|记住|以后都", re.IGNORECASE
)
_ONLY_REMEMBER = re.compile(
    rf"\W*(?:(?:and|please|ok) )*(?:(?:{_FOR_GOOD}|keep (?:that|this) in mind|make a note of|save|记住)\W*)+"
    r"(?:(?:that|this|it|please|rule|for next time|(?:to|in) (?:your )?memory)\W*)*",
    re.IGNORECASE,
)
_ALWAYS = re.compile(
    r"\b(?:never|always|ever|whenever|every time"
    r"|in this (?:repo\w*|project|codebase)|we (?:do not|don['’]?t|only|use|prefer))\b",
    re.I,
)
_ORDER = re.compile(
    r"(?:\A\W*|[,;:—–] +| - |\b(?:and|but) (?=do|never|make|keep|leave))(?:(?:please|and|but|also|just|oh|ok)\W+)*"
    r"(?:(?:do not|don['’]?t)(?! (?:know|understand|see|mind|care|worry|get|think|have|want to|remember|work|seem))"
    r"|never(?! mind| \w{3,}ing\b)|always(?! \w{3,}ing\b)"
    r"|avoid|make sure|be sure|you (?:must|should(?: not|n['’]t)|may not|can(?:not|['’]t))"
    r"|no (?:new|more|extra|breaking|changes)|stop \w+ing|stick (?:to|with)|only (?:use|touch|change|edit|run|modify)"
    r"|keep(?! (?:going|on|it up|working|getting|seeing))|leave|prefer|jamais|nunca|niemals)\s"
    r"(?!(?:\w+ed|\w+[^s\W]s)\b(?<!\beed)(?<!eed) )|不要|必须|しないで",
    re.IGNORECASE,
)
_STATED_RULE = re.compile(
    r"\A\W*(?:(?:please|and|but|also|just)\W+)*(?:use|only)\b"
    r"|\bwe (?:never|always|do not|don['’]?t|only|use|prefer)\b"
    r"|\b(?:must(?: not|n['’]t| never| always| stay| remain| keep)|(?:has|have|needs?) to (?:stay|remain)|off.limits"
    r"|should (?:never|always|stay)|without (?:chang|touch|break|add|modify)ing)\b",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"(?:^|[.!?\n] ?)(?:no|nope|non|nein|stop|wait|wrong|actually|undo|revert)\b(?! (?:problem|worr|go))"
    r"|\b(?:must|should not|shouldn['’]t|instead|rather than|i (?:said|told you|meant)|not what i"
    r"|(?:that['’]?s|that is|this is) (?:wrong|not)|jamais|nunca|niemals)\b|不要|别|不能",
    re.IGNORECASE,
)


class Rule(NamedTuple):
    """Something that the user told the agent to do or leave, in the user's own words."""

    text: str
    strong: bool = False
    """The user asked that it be remembered, in words that were surely typed."""
    lasting: bool = False
    """It reads as meant beyond the task in hand, as "never" and "always" do. Every strong rule is."""
    at: float = 0


class Typed(NamedTuple):
    """The parts of a message that are the user's own."""

    sure: str
    doubtful: str
    """The last paragraph after a paste whose end is not marked."""
    has_paste: bool


def sentences(text: str) -> list[str]:
    """The sentences of a text, outside its code fences and without list markers."""
    lines = re.sub(r"(?<=\S)```", "\n```", text).split("\n") if "```" in text else text.split("\n")
    for block in reversed(list(fenced_blocks(lines))):
        del lines[block.start : block.end]
    prose = "\n".join(_MARKER.sub("", line.strip()) for line in lines)
    return list(filter(None, map(str.strip, _SENTENCE_END.split(prose))))


def typed_parts(message: str) -> Typed:
    """Takes out of a message its code, logs and quotations, and a report or other text that was pasted into it."""
    lines = _ENCLOSED.sub("\n>\n", message.strip()).split("\n")
    for block in reversed(list(fenced_blocks(lines))):
        lines[block.start : block.end] = [">"]
    rulers = [at for at, line in enumerate(lines) if _RULER.fullmatch(line)]
    if len(rulers) > 1 and not _is_report(lines[: rulers[0]]):
        lines[rulers[0] : rulers[-1] + 1] = [">"]
    own, pasted = _split_at_paste(lines)
    text = "\n".join(pasted).strip()
    is_plain = text.count("\n") > 1 and "\n\n" not in text and not any(map(_REPORT_HEADING.fullmatch, pasted))
    _, gap, ending = text.rpartition("\n" if is_plain else "\n\n")
    last = ending.split("\n") if gap and len(ending) <= _RULE_CHARS else []
    doubtful = "" if any(map(_REPORT_HEADING.fullmatch, last)) else _prose(last)
    return Typed(_prose(own), doubtful, bool(pasted) or any(map(_NOT_PROSE.match, own)))


def title_of(request: str) -> str:
    """A request in one line: its first, or the next if the first only says that something follows."""
    lines = [line for each in request.split("\n") if (line := each.strip().lstrip("#> ")) and re.search(r"\w", line)]
    title, *rest = [line for line in lines if not line.startswith("```")] or [""]
    is_lead_in = (
        title.endswith(":")
        or _REPORT_HEADING.fullmatch(title)
        or _POINTS_ON.search(" ".join(title.split()[:_OPENING_WORDS]))
    )
    if rest and is_lead_in and len(_SENTENCE_END.split(title)[0].split()) <= _LEAD_IN_WORDS:
        title = f"{title} {next((line for line in rest if not _REPORT_HEADING.fullmatch(line)), rest[0])}"
    title = " ".join(title.split())
    if len(title) <= _TITLE_CHARS:
        return title
    ends = [found.start() for found in _SENTENCE_END.finditer(title, MIN_REQUEST_BYTES, _TITLE_CHARS)]
    return title[: ends[-1]] if ends else f"{title[:_TITLE_CHARS].rsplit(maxsplit=1)[0]} …"


def rules_in(message: UserMessage, *, is_reply: bool = False) -> list[Rule]:
    """The rules that the user typed in a message. A short reply that corrects the agent is one rule, whole."""
    if is_handoff(message.text):
        return []
    typed = typed_parts(message.text)
    rules: list[Rule] = []
    before, is_pasting = "", typed.has_paste and not is_reply
    for sentence in sentences(typed.sure):
        if _ONLY_REMEMBER.fullmatch(sentence):
            if before:
                rules = [*(rule for rule in rules if rule.text != before), Rule(before, True, True, message.at)]
            else:
                before = sentence  # "Remember this:", and the rule follows
                continue
        elif not sentence.endswith("?") and len(sentence.split()) + (not sentence.isascii()) > 1:
            strong = bool(_ASKS_TO_REMEMBER.search(sentence) or _ONLY_REMEMBER.fullmatch(before))
            strong &= not re.search(r"(?i)(?:remember|forget) to\b", sentence) or bool(_ALWAYS.search(sentence))
            if strong or _ORDER.search(sentence) or (not is_pasting and _STATED_RULE.search(sentence)):
                rules.append(Rule(sentence, strong, strong or bool(_ALWAYS.search(sentence)), message.at))
        before = sentence if not _ONLY_REMEMBER.fullmatch(sentence) or sentence.endswith(":") else ""
    rules += [Rule(each, at=message.at) for each in sentences(typed.doubtful) if _ORDER.match(each) and each[-1] != "?"]
    said = " ".join(typed.sure.split())
    is_contrary = message.objects or (_CORRECTION.search(typed.sure) and not said.endswith("?"))
    corrects = is_contrary and len(said.encode()) >= MIN_REQUEST_BYTES
    if is_reply and corrects and not any(rule.lasting for rule in rules) and (len(said) <= _SHORT_CHARS or not rules):
        return [Rule(title_of(said), at=message.at)] if len(said) > _SHORT_CHARS else [Rule(said, at=message.at)]
    return [rule for rule in rules if len(rule.text) <= _RULE_CHARS]


def is_handoff(prompt: str) -> bool:
    """Whether a prompt is our own handoff, given by `resume --to` or pasted, and so not the user's words."""
    return prompt.startswith((OPENING, HANDOFF_TITLE))


def asks_to_continue(prompt: str, about: str = "") -> bool:
    """Whether a prompt opens by asking to go on with earlier work, and names no subject but what that is `about`."""
    if _GOES_ON_ABROAD.search(prompt) and len(prompt) <= _SHORT_PROMPT_CHARS:
        return True
    for clause in _CLAUSE_END.split(prompt[:_RULE_CHARS])[:_OPENING_CLAUSES]:
        subject = set(terms(_GOES_ON.sub(" ", clause))) - set(terms(_NO_SUBJECT))
        if _GOES_ON.search(clause):
            return len(subject.intersection(terms(about))) >= len(subject) / 2
        if len(subject) >= _FEWEST_WORDS or _WORK.match(clause):
            break
    return False


def takes_over(prompt: str) -> bool:
    """Whether a prompt sets no task, but hands the agent earlier work."""
    return is_handoff(prompt) or asks_to_continue(prompt)


def sets_a_task(message: str) -> bool:
    """Whether a message asks for new work. A question, a correction or "also add a test for it" does not."""
    if is_handoff(message):
        return False
    if _is_report(message.strip().split("\n")):
        return True
    if _NEW_SUBJECT.search(typed := typed_parts(message).sure):
        return True
    for sentence in sentences(typed):
        if _FOLLOWS_UP.search(sentence):
            return False
        if len(sentence.split()) < _FEWEST_WORDS or _CHORE.search(sentence):
            continue
        if work := _WORK.match(sentence) or _WORK.match(sentence.partition(": ")[2]):
            subject = work.string[work.end() :].split()[:_OPENING_WORDS]
            if subject and not _POINTS_BACK.match(subject[0]) and not _POINTS_BACK.match(subject[-1]):
                return True
        elif _FAULT.search(sentence) and not _POINTS_BACK.search(" ".join(sentence.split()[:2])):
            return True
    return False


def _split_at_paste(lines: list[str]) -> tuple[list[str], list[str]]:
    """The user's lines, and those from where a paste without marks begins."""
    if _has_title(lines):
        return [], lines
    for at, line in enumerate(lines):
        if len(lines) > 1 and _REPORT_HEADING.fullmatch(line.strip()):
            is_typed = at > 0 and (_speaks(lines[0]) or not lines[1].strip())
            return lines[: int(is_typed)], lines[int(is_typed) :]
        if cue := _INTRODUCES.search(line) or _INTRODUCES_INLINE.search(line):
            sentence, rest = sentences(line[: cue.end()])[-1:], [line[cue.end() :], *lines[at + 1 :]]
            is_marked = _NOT_PROSE.match(next((each for each in rest[:4] if each.strip()), ""))
            if not is_marked and not any(_ORDER.match(each) or _OWN_WORDS_FOLLOW.search(each) for each in sentence):
                return [*lines[:at], line[: cue.end()]], rest
    return lines, []


def _is_report(lines: list[str]) -> bool:
    return _has_title(lines) or (len(lines) > 1 and any(_REPORT_HEADING.fullmatch(line.strip()) for line in lines))


def _has_title(lines: list[str]) -> bool:
    """Whether a text opens as a report does: a line that names a matter but asks nothing, over a paragraph or more."""
    title = lines[0].strip() if lines else ""
    has_body = sum(map(len, lines[1:])) > _PARAGRAPH_CHARS and not any(map(_OWN_RULES.fullmatch, lines))
    is_chat = title.endswith((".", ":", "?", "!", "。")) or _speaks(title)
    return has_body and not is_chat and 0 < len(title) <= _TITLE_CHARS


def _speaks(line: str) -> bool:
    return bool(_WORK.match(line.lstrip("# ")) or _ORDER.match(line) or _CHAT.search(line))


def _prose(lines: list[str]) -> str:
    return "\n".join(line for line in lines if not _NOT_PROSE.match(line)).strip()
