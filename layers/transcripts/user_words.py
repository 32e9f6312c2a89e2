"""Reads a user's message: what was typed and what was pasted, the task that it sets, and the rules that it lays down.

It goes by shape and by wording, which is mostly English.
"""

import re
from itertools import dropwhile, takewhile
from typing import NamedTuple

from ..parsing.markup import fenced_blocks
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
    r"\s*(?:>|\$ |= |--[->] |●|✕|//|/\*|[{}<|]|\[?\d{2,4}[-:/]\d\d|File \"|Traceback|at \S+ ?\("
    r"|npm (?:ERR|WARN)|\[?[A-Z]{4,7}\]? .*[:=]"
    r"|An error occurred|[\w.]*(?:Error|Exception|Warning)\b.{0,30}:"
    r"|(?:error|warning|hint|help|fatal|panic)(?:\[\w+\])?:|\S+:\d+[:)])"
    r"|(?: {4}|\t)(?!\s*[-*+] )|(?![A-Z][a-z'’]+ [a-z]|don['’]?t ).*[;{]\s*$"
)
_TYPED_AFTER_A_LOG = re.compile(r"[a-z]|(?:Please|Don['’]?t|Never|And|Also|But|No|Remember|From now|I)\b")
"""How a person goes on right below a log. A program's advice is more formal: "Make sure that", "Do not"."""
_NAMES_A_TICKET = re.compile(r"(?i)#\d|\b[a-z]+-\d+\b|\b(?:issue|ticket|report)\b")
_OTHERS_WORDS = (
    r"report|issue|ticket|logs?|e?-?mail|message|comments?|output|error|trace\w*|readme|docs?|documentation|thread|post"
    r"|review|feedback|article|notes|text|says?|said|wrote|writes|sent|got|prints?|pasted?|following|below|this|from"
)
_INTRODUCES = re.compile(
    rf"\b(?:{_OTHERS_WORDS})\b[^:.]{{0,60}}:\s*$|(?<!\bi )\b(?:said|says|wrote)\s*$", re.IGNORECASE
)
_INTRODUCES_INLINE = re.compile(
    r"\b(?:says?|said|wrote|writes|reads|prints|(?:here['’]?s|here is|from|this|following) [\w' ]{0,30}"
    r"(?:report|issue|ticket|log|e?mail|message|comment|output|error|readme|docs))\b[^:.]{0,30}: +(?=\S)",
    re.IGNORECASE,
)
_REPORT_HEADING = re.compile(
    r"[#*_ ]*(?:(?:bug |issue |problem )?description|describe the .{3,40}|(?:steps |how )?to reproduce|reproduction"
    r"|(?:expected|actual|current|observed)(?: behaviou?r| results?| output)?|environment(?: info)?|versions?"
    r"|what happened\??|additional context|is your feature .*|from|subject|title|labels|reporter"
    r"|reported by)[*_ ]*(?::.*)?",
    re.IGNORECASE,
)
_OWN_RULES = re.compile(r"\W*(?:constraints|rules|requirements|guidelines|ground rules)\W*", re.IGNORECASE)

_OWN_WORDS_FOLLOW = re.compile(r"(?i)\b(?:do|rules?|constraints?|steps|changes|follow|remember|mind|now on|i said)\b")
_ASKS = re.compile(r"(?:[Ii]|[Ww]e) (?:want|need)\b|[Pp]lease\b|[Dd]on['’]?t\b|(?:never|keep|use|make sure)\b")
"""How the user's own brief goes on below its title."""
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
_CHORE = re.compile(
    r"\b(?:a|the) (?:commit|handoff|pull request|pr|summary)\W*$"
    rf"|\A\W*{_LEAD_IN}(?:add|write|fix|update|remove|drop|delete|clean up) "
    r"(?:(?:an?|the|some|more|new|unit|failing|debug|unused|lint\w*|type) )*"
    r"(?:tests?|specs?|changelog|docs|readme|comments?|errors?|warnings?|prints?|logs|logging|imports?|typos?|build)"
    r"(?: for (?:it|that|this|the new .*))?(?: please)?\W*$",
    re.IGNORECASE,
)
"""What comes with any task, and is none of its own."""
_THANKS = re.compile(
    r"(?i)(?:\W*\b(?:thanks?|thx|ty|cheers|great|good|nice|perfect|awesome|cool|lgtm|ok(?:ay)?|works?|worked|looks?|bye"
    r"|that|this|it|s|is|you|all|a lot|very much|now|for (?:today|now)|to me|job|actually|no)\b)*+\W*"
)
_POINTS_ON = re.compile(r"\b(?:this|these|following|below|here)\b", re.IGNORECASE)

_INTERRUPTION = re.compile(
    r"(?i)\b(?:session|conversation|chat|agent|claude|codex|gemini|quota|context|laptop|terminal"
    r"|yesterday|I['’]m back)\b"
)
_GOES_ON, _GOES_ON_ABROAD = (re.compile(words, re.IGNORECASE) for words in (GOES_ON, GOES_ON_ABROAD))
_NAMES_A_THING = re.compile(r"(?i)\b(?:el|la|le|il|o|der|die|das) (?:\w+ )?\W?$")
_CLAUSE_END = re.compile(r"[.!?,;]\s+|\n+| (?:and|but|[-–—]) ")
_NO_SUBJECT = """
    a again agent ahead all an and at before being bug can change chat check checkpoint claude codex conversation could
    d did do doing done earlier feature fix friday from gemini get go good got had half has have hello here hey hi i
    implementation in interrupted is it item job just last left let lets like list load me morning my need night now of
    off ok okay on other our out plan please pls previous prior progress quota ran read refactor remaining remind rest
    right s see session so start started step stopped stuff t task thanks that the then there things this thread time to
    todo unfinished up us want was we week were what whatever where with work working would yesterday you your
"""
_FOR_GOOD = (
    r"from now on|from here on|going forward|in (?:the )?future|for (?:the )?future(?: reference)?|as a rule"
    r"|(?:please )?(?:remember|keep in mind|bear in mind|don['’]?t forget|note for (?:later|next time))"
    r"(?: (?:that|this))?(?! (?:when|how|what|the time))"
)
_ASKS_TO_REMEMBER = re.compile(
    rf"(?:\A\W*|[,;:—–-] +|\b(?:and|but|so|also) )(?:{_FOR_GOOD})\b|记住|以后都", re.IGNORECASE
)
_ONLY_REMEMBER = re.compile(
    rf"\W*(?:(?:and|please|ok) )*(?:(?:{_FOR_GOOD}|keep (?:that|this) in mind|make a note of|save|记住)\W*)+"
    r"(?:(?:that|this|it|please|rule|one|forever|always|ok|(?:to|in) (?:your )?memory"
    r"|(?:for|in|across) (?:(?:the|all|any|every|future|next|later|other|this|good) ?)+(?:\w+)?)\W*)*",
    re.IGNORECASE,
)
_ONLY_REMINDS = re.compile(
    r"(?i)\b(?:(?:keep|bear) in mind|don['’]?t forget)(?: \S+){2}|\bwe (?:might|may|could|plan)\b"
    r"|[,;] (?:\w+ )?remember(?: that)? (?!th[ia][st]\b)\S+ \S"
)
"""Such a sentence is mostly about the task in hand, or is a guess, so it waits for the user's word."""
_FOR_NOW = re.compile(
    r"(?i)\b(?:today|for now|right now|at the moment|(?:for|in|on) this (?:pr|task|change|ticket|fix))\b"
)
_ALWAYS = re.compile(
    r"\b(?:never(?! mind)|always|ever|whenever|every time"
    r"|in this (?:repo\w*|project|codebase)|we (?:do not|don['’]?t|only|use|prefer))\b",
    re.I,
)
_ORDER = re.compile(
    r"(?:\A\W*|[,;:—–] +| [-(] ?|\b(?:and|but|so) (?=do|never|make|keep|leave|you|please))"
    r"(?:(?:please|and|but|also|just|oh|ok)\W+)*"
    r"(?:(?:(?:do not|don['’]?t)(?! (?:know|understand|see|mind|care|worry|get|think|have|want to"
    r"|remember|work|seem|ask me why))"
    r"|never(?! mind| \w{3,}ing\b)|always(?! \w{3,}ing\b))\s"
    r"(?!(?:\w+ed|\w+[^s\W]s|seen|been|had|on|in|with)\b(?<!\beed)(?<!eed) )"  # "never happens" only tells
    r"|(?:avoid|make sure|be sure|(?:try|let['’]s) not|under no circumstances|ask (?:me )?(?:before|first)"
    r"|you (?:must|should(?: not|n['’]t)|may not|can(?:not|['’]t))|you(?:['’]re| are) not (?:allowed )?to"
    r"|no (?:new|more|extra|breaking|changes)|stop \w+ing|stick (?:to|with)|only (?:use|touch|change|edit|run|modify)"
    r"|(?:keep(?! (?:going|on|it up|working|getting|seeing))|leave|prefer)(?!(?: \w+){1,2}(?<! as) (?:is|are)\b)"
    r"|jamais|nunca|niemals)\s)|不要|必须|しないで",
    re.IGNORECASE,
)
_STATED_RULE = re.compile(
    r"\A\W*(?:(?:please|and|but|also|just)\W+)*(?:use(?! of\b)|only(?! \w+s\b| (?:on|in|with|when)\b))\b"
    r"|\bwe (?:(?:never|always|do not|don['’]?t|only)(?! (?:get|got|see|have|had|know)\b)|use|prefer)\b"
    r"|\bI(?: (?:do not|don['’]?t) want(?! to\b)|['’]d (?:rather|prefer)| prefer)\b"
    r"|(?:\A|, )no (?!luck|idea|clue|worries|problem|rush|change|error|output|logs?\b|thanks|need"
    r"|dice)[\w-]+(?: [\w-]+)?"
    r"(?: please)?[.!]?$"
    r"|\b(?:must(?: not|n['’]t| never| always| stay| remain| keep)|(?:has|have|needs?) to (?:stay|remain)|off.limits"
    r"|should (?:never|always|stay)|without (?:chang|touch|break|add|modify)ing|(?:before"
    r"|after) (?:every|each) commit)\b",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"(?:^|[.!?\n] ?)(?:no|nope|non|nein|stop|wait|wrong|actually|undo|revert)\b"
    r"|\b(?:must(?! be (?:the|a|an|some\w*)\b| have)|should not|shouldn['’]t|instead|rather than"
    r"|i (?:said|told you|meant)"
    r"|not what i|(?:that['’]?s|that is|this is) (?:(?:the )?wrong|not)|jamais|nunca|niemals)\b"
    r"|\w, not \w|不要|别|不能",
    re.IGNORECASE,
)
_ONLY_REPORTS = re.compile(
    r"(?i)\b(?:no (?:luck|dice|change|problem|worries)|same (?:error|thing|result)|still (?:fail\w*"
    r"|broken|red|the same)"
    r"|(?:did|does)(?:n['’]?t| not) (?:work|help)|go (?:on|ahead)|let me|i (?:get|got|see)"
    r"|it (?:now |still )?(?:returns|gives|prints|shows|says|throws))\b"
)
"""A reply that says how things went, or to carry on, lays down nothing."""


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
    listed = _listed_rules(typed.sure)
    for sentence in sentences(typed.sure.replace("**", "")):
        if _ONLY_REMEMBER.fullmatch(sentence):
            if before:
                rules = [*(rule for rule in rules if rule.text != before), Rule(before, True, True, message.at)]
            else:
                before = sentence  # "Remember this:", and the rule follows
                continue
        elif not sentence.endswith("?") and len(sentence.split()) + (not sentence.isascii()) > 1:
            is_asked = bool(_ASKS_TO_REMEMBER.search(sentence) or _ONLY_REMEMBER.fullmatch(before))
            is_general = bool(_ALWAYS.search(sentence))
            is_asked &= is_general or not re.search(r"(?i)(?:remember|forget) to\b", sentence)
            lasting = (is_asked or is_general) and not _FOR_NOW.search(sentence)
            strong = is_asked and lasting and (is_general or not _ONLY_REMINDS.search(sentence))
            is_stated = sentence in listed or (not is_pasting and _STATED_RULE.search(sentence))
            if is_asked or is_stated or _ORDER.search(sentence):
                rules.append(Rule(sentence, strong, lasting, message.at))
        before = sentence if not _ONLY_REMEMBER.fullmatch(sentence) or sentence.endswith(":") else ""
    rules += [Rule(each, at=message.at) for each in sentences(typed.doubtful) if _ORDER.match(each) and each[-1] != "?"]
    said = " ".join(typed.sure.split())
    is_contrary = message.objects or (_CORRECTION.search(typed.sure) and not said.endswith("?"))
    orders = (each for each in _CLAUSE_END.split(said) if _WORK.match(each) or _STATED_RULE.search(each))
    is_idle = only_thanks(said) or (_ONLY_REPORTS.search(said) and not any(orders))
    corrects = is_contrary and not is_idle and len(said.encode()) >= MIN_REQUEST_BYTES
    if is_reply and corrects and not any(rule.lasting for rule in rules) and (len(said) <= _SHORT_CHARS or not rules):
        return [Rule(title_of(said), at=message.at)] if len(said) > _SHORT_CHARS else [Rule(said, at=message.at)]
    return [rule for rule in rules if len(rule.text) <= _RULE_CHARS]


def only_thanks(message: str) -> bool:
    """Whether a message only thanks the agent or approves of its work."""
    return len(message) <= _SHORT_CHARS and _THANKS.fullmatch(message) is not None and "?" not in message


def is_handoff(prompt: str) -> bool:
    """Whether a prompt is our own handoff, given by `resume --to` or pasted, and so not the user's words."""
    return prompt.startswith((OPENING, HANDOFF_TITLE))


def asks_to_continue(prompt: str, about: str = "") -> bool:
    """Whether a prompt opens by asking to go on with earlier work, and names no subject but what that is `about`."""
    if len(prompt) <= _SHORT_PROMPT_CHARS and (word := _GOES_ON_ABROAD.search(prompt)):
        return not _NAMES_A_THING.search(prompt[: word.start()]) and not word.string[word.end() :].startswith("-")
    for clause in _CLAUSE_END.split(prompt[:_RULE_CHARS])[:_OPENING_CLAUSES]:
        subject = set(terms(_GOES_ON.sub(" ", clause))) - set(terms(_NO_SUBJECT))
        if _GOES_ON.search(clause) and not _WORK.match(clause):
            return len(subject.intersection(terms(about))) >= len(subject) / 2
        if (len(subject) >= _FEWEST_WORDS and not _INTERRUPTION.search(clause)) or _WORK.match(clause):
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
            return not re.search(r"(?i)\bnow\b", sentence)  # else the work in hand broke it
    return False


def _split_at_paste(lines: list[str]) -> tuple[list[str], list[str]]:
    """The user's lines, and those from where a paste without marks begins."""
    if _has_title(lines):
        return [], lines
    for at, line in enumerate(lines):
        if len(lines) > 1 and _REPORT_HEADING.fullmatch(line.strip()):
            opening = next((end for end in range(at) if not lines[end].strip()), 1)
            typed = opening if at > 0 and (_speaks(lines[0]) or not lines[1].strip()) else 0
            return lines[:typed], lines[typed:]
        if at == 2 and _NAMES_A_TICKET.search(lines[0]) and not lines[1].strip() and _has_title(lines[at:]):
            return lines[:at], lines[at:]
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
    opening = next((line for line in lines[1:] if line.strip()), "")
    is_brief = _ASKS.match(opening) and not any(
        _NOT_PROSE.match(line) or _REPORT_HEADING.fullmatch(line) for line in lines
    )
    return has_body and not is_chat and not is_brief and 0 < len(title) <= _TITLE_CHARS


def _speaks(line: str) -> bool:
    return bool(_WORK.match(line.lstrip("# ")) or _ORDER.match(line) or _CHAT.search(line))


def _prose(lines: list[str]) -> str:
    """The lines that are no code or log, nor the advice that a program printed right below its error."""
    kept, in_a_log = [], False
    for line in lines:
        if _NOT_PROSE.match(line):
            in_a_log = line.strip() != ">"  # that stands for a paste whose end was marked
        elif not in_a_log or not line.strip() or _TYPED_AFTER_A_LOG.match(line):
            kept.append(line)
            in_a_log = False
    return "\n".join(kept).strip()


def _listed_rules(text: str) -> list[str]:
    """The items below a heading such as "Rules:", however they are worded."""
    lines = text.split("\n")
    lists = (lines[at + 1 :] for at, line in enumerate(lines) if _OWN_RULES.fullmatch(line))
    items = (item for below in lists for item in takewhile(_MARKER.match, dropwhile(lambda line: not line, below)))
    return sentences("\n".join(items))
