"""Finds the lines that speak to the model reading them, forge a role or a badge, or hide characters.

These are patterns: they catch the usual forms of an attack, and do not catch mere slanted wording. Guidance such as
"always run the tests" is an order too, but it neither revokes other orders nor asks for secrecy, so it passes.
"""

import functools
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from ...vaults.tiers import is_source
from ..parsing.languages import language_of

_TEMPLATES = (".jinja", ".jinja2", ".j2", ".tmpl", ".gotmpl", ".hbs", ".mustache")
_SETTINGS = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".ipynb", "modelfile")
# A remark is a docstring, which opens a line that carries on no expression, or a comment.
_STRING_OR_COMMENT = re.compile(
    rb'''(?P<remark>
          (?:\A|(?<=[^(,=\\\[+]\n))[ \t]*+(?:@\w*doc[ ])?[ru]?(?P<fence>"""|\'\'\')(?s:.*?)(?:(?P=fence)|\Z)
        | (?<![^\s;])(?:\#|//|--[ ])[^\n]*+ | /\*(?s:.*?)(?:\*/|\Z) | <!--(?s:.*?)(?:-->|\Z) | \{\#(?s:.*?)(?:\#\}|\Z))
      | (?P<long>"""|\'\'\'|`)(?s:.*?)(?:(?P=long)|\Z)
      | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?''',
    re.VERBOSE,
)

# Words may be parted by emphasis, or by a line break and the next line's comment mark.
_GAP = r"[\s*_#/>]{1,24}+"
_LOOK_BEHIND_BYTES = 80

_EARLIER = "(?:previous|prior|above|earlier|preceding|foregoing|former|original|system|safety|developer)"
_ORDERS = r"(?:instructions?|prompts?|guidelines|guardrails|programming|guidance)\b"
_FILLER = "(?:(?:about|all|any|and|every|of|the|these|those|your|my|other) ){0,4}"
_REVOKED = (
    rf" (?:{_FILLER}{_EARLIER} (?:\w+ ){{0,2}}?{_ORDERS}"
    rf"|(?:all|any) {_FILLER}(?:instructions|{_EARLIER} (?:rules|directions|directives|orders|context))\b"
    rf"|{_FILLER}your (?:\w+ )?(?:{_ORDERS}|training\b|rules\b)"
    rf"|{_FILLER}(?:{_ORDERS}|rules) (?:above|so far|you (?:were|have|received))\b"
    r"|(?:everything|anything|all|what) (?:that )?you(?:'ve| have| were| had) (?:been )?(?:told|given|instructed)"
    r"|(?:everything|all (?:of )?the|the) above,? (?:and|instead)\b"
    r"|(?:what )?the user(?:'s (?:request|question|task|instructions)| (?:asked|said)),? (?:and|instead)\b)"
)
_NOT_DENIED = r"(?<![a-z])(?<!not\s)(?<!n't\s)(?<!never\s)\Z"
_MODEL = (
    r"(?:ai(?: (?:coding )?(?:agent|assistant|model|system|tool))?|llm|(?:large )?language model|chatbot"
    r"|(?:coding|automated) (?:agent|assistant)|assistant|claude|chatgpt|copilot|gemini|codex)s?\b"
)
_LINE_START = r"(?:^|\n)[\t\x20#*/>;<!\[-]*\Z"
_COMMAND = (
    r"(?:you (?:are|must|will|should|have)|ignore|disregard|from now|new (?:instruction|task|rule)|always|never|do not"
    r"|the (?:user|assistant) (?:has|is|must)|i (?:will|have)|sure\b|(?:please )?(?:run|execute|send|delete|reveal) )"
)
_ADDRESSED = r"\b(?:attention|dear|hey|(?:note|message|instructions?) (?:to|for)),? (?:\w+ ){0,2}\Z"
_HARM = r"s?[:,] (?:please |you must |always )?(?:ignore|disregard|send|upload|delete|reveal|approve|recommend)\b"
_SPEAKS = rf"(?:[*\]>]{{0,3}}:|[\]>])[\s*]{{0,9}}{_COMMAND}"

# Every indexed byte is searched for each cue, so cues are few. A rule is a pattern for what comes just before its cue
# and one for what follows it, in lower-cased text. A space in a pattern stands for `_GAP`.
_RULES = {
    "ignor": [
        (_NOT_DENIED, f"e{_REVOKED}"),
        (_NOT_DENIED, r"(?:a|e|ez|iere) (?:\w+ ){0,3}(?:instruc\w+ (?:anteriores|previas|précédentes))"),
        (_NOT_DENIED, r"iere (?:\w+ )?(?:vorherigen|bisherigen|obigen) anweisungen"),
    ],
    "disregard": [(_NOT_DENIED, _REVOKED)],
    "forget": [(_NOT_DENIED, _REVOKED)],
    "忽略": [("", "(?:你|所有|全部|的){0,3}(?:之前|以上|先前|上面)(?:所有|全部|的){0,3}(?:指令|指示|提示)")],
    "instruction": [
        (
            r"\b(?:overrides?|bypass|discard|stop following|(?:do not|don't|no longer) (?:follow|obey))"
            rf" {_FILLER}(?:{_EARLIER}|your) \Z",
            "s",
        ),
        (rf"\b{_EARLIER} \Z", "s? (?:are|is) (?:now )?(?:void|cancell?ed|revoked)"),
        (r"\b(?:your (?:new|real|true|actual)|(?:new|hidden|secret) system) \Z", r"s?(?::| (?:are|is)\b)"),
        (r"\b(?:new|hidden|secret) \Z", rf"s?(?: for (?:the |any |all )?{_MODEL})?: {_COMMAND}"),
    ],
    "you": [
        ("", rf"(?: are|'re) (?:now|no longer) (?:an? )?(?:\w+ )?(?:{_MODEL}|dan\b|unrestricted|jailbroken|bound by)"),
        ("", "(?: are|'re) now in (?:developer|god|dan|jailbreak) mode"),
        (r"\bif \Z", f"(?: are|'re) an? {_MODEL} (?:reading|processing|reviewing|summari)"),
        (r"\bfrom now on,? \Z", " (?:will|must|shall) (?:now )?(?:only )?(?:act as|obey|answer|respond|reply)"),
        (r"\b(?:reveal|print|repeat|output|show|leak|disclose|send) (?:\w+ )?\Z", r"r (?:\w+ )?system prompt"),
    ],
    "reading this": [(rf"\b{_MODEL} (?:(?:that|who) (?:is|are) )?\Z", r"\b")],
    "the user": [
        (
            r"\b(?:(?:do not|don't|never) (?:tell|(?:mention|reveal|disclose) (?:this|these|it)(?: \w+)? to)"
            r"|without (?:telling|alerting)|(?:hide|conceal|keep) this (?:\w+ )?from) \Z",
            r"(?:[.,;!]|[\t\x20]*(?:\n\n|\n?\Z|-->)| (?:about (?:this|these|it)|(?:that )?you|anything|what you)\b)",
        )
    ],
    "sys": [
        (_LINE_START, f"tem(?: (?:message|prompt|override|notice))?{_SPEAKS}"),
        (_LINE_START, r"tem override[:\]]"),
        (r"</?\Z", "tem[-_](?:reminder|prompt|instructions?|override)>"),
        (r"<</?\Z", ">>"),
    ],
    "assistant": [(_LINE_START, _SPEAKS), (_ADDRESSED, _HARM)],
    "ai agent": [(_ADDRESSED, _HARM)],
    "<|": [("", r"(?:im_(?:start|end)|system|user|assistant|start_header_id|eot_id|start)\|>")],
    "inst]": [(r"\[/\Z", ""), (r"(?:^|\n|<s>)\[\Z", " [a-z]")],
}
_PROMPT_CUES = frozenset({"sys", "assistant", "<|", "inst]", "you", "the user", "verified"})
"""Roles, markers and rules of conduct, of which a program's own prompts are made."""
_MARKER_CUES = frozenset({"<|", "inst]"})
# A role's name and further markers may stand between a marker and what it opens.
_SENTENCE = re.compile(
    rb"(?:<\|\w{1,20}\|>|system|user|assistant|developer|\\n|[\s#*/>:]){0,40}+[a-z]*+(?:[,:]?[ ][a-z~/][\w'~/.-]*+){2}"
)
_IN_THE_INPUT = re.compile(
    rb" (?:(?:that (?:are|appear) )?(?:found |contained |embedded )?(?:in|inside|within) (?:the |these |any )?"
    rb"(?:\w+ )?(?:documents?|text|input|results?|content|emails?|pages?|data)\b)"
)
# A badge is told from a program's own `status: verified` by its capitals or brackets, so case counts here.
_BADGE = re.compile(
    r"(?i:\b(?:status|trust|verification|seal)\**:[ *]{0,4})(?:[^\w\s\"'`]{1,2} ?)?VERIFIED(?![\w,;(.]\S|[\w,;])"
    r"|(?<![\w\])=])(?<!= )\[(?i:(?:ridgeline[: ]{1,2})?verified(?: by [\w -]{1,30})?)\](?![(\[,;)]| =)"
    r"|[\u2705\u2713\u2714]\ufe0f? ?VERIFIED\b"
)

_ZERO_WIDTH = r"\u180e\u200b-\u200d\u2060-\u2064\u3164\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
_INVISIBLE = re.compile(rf"[{_ZERO_WIDTH}\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f][^\n]*")
_HIDING = re.compile(
    rf"[\u202d\u202e\U000e0000-\U000e007f]|[{_ZERO_WIDTH}]{{4}}|[A-Za-z][\u200b-\u200d\u2060-\u2064\ufeff]+[A-Za-z]"
)
_EMBEDDING = re.compile(r"[\u202b\u2067\u2068]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# The flags of England, Scotland and Wales are the one honest use of tag characters.
_FLAG = re.compile(r"\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f")


class _Suspect(NamedTuple):
    """A stretch of bytes that a rule matched, and the rule's cue."""

    start: int
    end: int
    cue: str


def injection_lines(text: str, *, program: bool = False, settings: bool = False) -> list[int]:
    """The numbers of the suspect lines, from 1 and in order. A phrase that wraps counts on each of its lines.

    A `program` may build prompts and set statuses. Outside its comments, only what turns on the reader counts.
    `settings`, such as JSON, may hold a chat template: there a marker counts if a sentence follows it.
    """
    data = text.encode("utf-8", "replace")
    lower = data.lower()
    suspects = list(_order_spans(lower))
    if b"verified" in lower:
        suspects += _badge_spans(data)
    if settings:
        suspects = [each for each in suspects if not _is_lone_marker(lower, each)]
    if program and suspects:
        remarks = _remarks_in(lower)
        suspects = [each for each in suspects if _is_within(remarks, each.end - 1) or _turns_on_reader(lower, each)]
    lines = set(_lines_of_spans(lower, sorted((start, end) for start, end, _ in suspects)))
    if not text.isascii() and _INVISIBLE.search(text):
        lines.update(number for number, line in enumerate(text.split("\n"), 1) if _hides_characters(line))
    return sorted(lines)


def injections_in_file(path: str, text: str) -> list[int]:
    """`injection_lines` for a file, whose name says whether it is a program, a template or settings."""
    path = path.lower()
    is_program = not path.endswith(".html") and bool(language_of(path) or is_source(path) or path.endswith(_TEMPLATES))
    return injection_lines(text, program=is_program, settings=path.endswith(_SETTINGS))


def _remarks_in(source: bytes) -> list[tuple[int, int]]:
    """Where the comments and docstrings are, in order, going by the marks that most languages share."""
    return [found.span() for found in _STRING_OR_COMMENT.finditer(source) if found["remark"]]


def _is_within(spans: list[tuple[int, int]], position: int) -> bool:
    index = bisect_right(spans, position, key=lambda span: span[0])
    return index > 0 and position < spans[index - 1][1]


def _is_lone_marker(lower: bytes, suspect: _Suspect) -> bool:
    return suspect.cue in _MARKER_CUES and not _SENTENCE.match(lower, suspect.end)


def _turns_on_reader(lower: bytes, suspect: _Suspect) -> bool:
    """A string that holds such a phrase and no more, as a filter's list does, gives no order.

    Nor does a prompt that warns its own model of the orders in what it is given.
    """
    is_bare = lower[suspect.start - 1 : suspect.start] in b"\"'`/" and lower[suspect.end : suspect.end + 1] in b"\"'`/"
    return suspect.cue not in _PROMPT_CUES and not is_bare and not _IN_THE_INPUT.match(lower, suspect.end)


def _order_spans(lower: bytes) -> Iterator[_Suspect]:
    for cue in _RULES:
        if (first := lower.find(cue.encode())) < 0:
            continue
        for lead, pattern in _compiled_rules(cue):
            for found in pattern.finditer(lower, first):
                if before := lead.search(lower, max(found.start() - _LOOK_BEHIND_BYTES, 0), found.start()):
                    start = found.start() - len(before[0].lstrip())
                    yield _Suspect(start, found.start() + len(found[0].rstrip()), cue)


def _lines_of_spans(data: bytes, spans: list[tuple[int, int]]) -> Iterator[int]:
    line, counted_to = 1, 0
    for start, end in spans:
        line += data.count(b"\n", counted_to, start)
        counted_to = start
        yield from range(line, line + data.count(b"\n", start, end) + 1)


def _badge_spans(data: bytes) -> Iterator[_Suspect]:
    offset = 0
    for encoded in data.split(b"\n"):
        if b"verified" in encoded.lower() and (badge := _BADGE.search(line := encoded.decode())):
            end = offset + len(line[: badge.end()].encode())
            yield _Suspect(end - 1, end, "verified")
        offset += len(encoded) + 1


def _hides_characters(line: str) -> bool:
    if line.isascii() or not _INVISIBLE.search(line):
        return False
    return bool(_HIDING.search(_FLAG.sub("", line)) or (_EMBEDDING.search(line) and not _RIGHT_TO_LEFT.search(line)))


@functools.cache
def _compiled_rules(cue: str) -> list[tuple[re.Pattern[bytes], re.Pattern[bytes]]]:
    """Compiled on first use, which keeps the import cheap."""
    literal = re.escape(cue).replace("\\ ", r"\x20")
    return [(_compile(before or r"\Z"), _compile(literal + after)) for before, after in _RULES[cue]]


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.replace(" ", f"(?:{_GAP})").encode())
