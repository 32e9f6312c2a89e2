"""A memory's text: how it is cleaned, and when two texts say the same or conflict.

They conflict by a number, by a "not", or by another value for one thing. Only the sentence's form is known, mostly in
English, and not its meaning. "The runner is jest" leaves no room for a second runner, while "Deploys need the VPN" and
"Never use eval" are true beside any number of their like.
"""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from ...vaults.errors import BadInputError
from ..redaction.redact import redact
from ..text.decoding import normalize
from ..text.terms import terms

_MAX_MEMORY_CHARS = 8000
_MAX_KEY_CHARS = 200

_CONTRACTION = re.compile(r"\b(?:can['’]?t|cannot|won['’]t|shan['’]t|dont|doesnt|isnt)\b|n['’]t\b")
_SPELLED_OUT = {"ca": "can not", "wo": "will not", "sh": "shall not", "do": "do not", "is": "is not"}
_NUMBER_WORDS: Sequence[str] = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = re.compile(rf"(?:(?<!\S)-)?\d+(?:[.,:_]\d+)*|\b(?:{'|'.join(_NUMBER_WORDS)})\b")
_THOUSANDS = re.compile(r"[,_](?=\d{3}(?!\d))")
_NEGATION = re.compile(r"\b(?:no longer|no more|not|never|no|pas|jamais|nicht|nie)\b")
_FILLER = re.compile(r"\b(?:do|does|did|always|any|anymore|still|now|a|an|the|ne|n(?=['’]))\b")
_HAS = re.compile(r"\bhas\b")

_CLAUSE_END = re.compile(r"[,;.!(](?:\s|$)|\s[(—–-]+\s?(?=\w+ )|\n|\s(?:because|since|instead|rather|not)\b")
_PREPOSITIONS = "with|in|on|at|to|via|by|from|under|through|using"
_IS = re.compile(r" (?:is|are|must be|should be|est|sont|ist|sind|=) |: ")
_USES = re.compile(r"\b(?:uses?|prefers?) ")
_NO_SUBJECT = re.compile(r"(?:it|this|that|these|they|there) (?:is|are) |(?:if|when) ")
_PREPOSITION = re.compile(rf"\b(?:{_PREPOSITIONS}) ")
_HABIT = re.compile(r"(?!.*\w{3}ed\b)\S+ \S.*")
"""What stands before the preposition in "CI runs on X". Not an event ("Fixed it in X"), nor a bare verb."""
_NAME_FIRST = re.compile(r"(?!(?:the|our|this|that|it) )(\S+(?: \S+)?) is (?:the|our) (.+)")
_VALUE_END = re.compile(rf" (?:{_PREPOSITIONS}|for|as|when|if|before|after|unless|except|only)\b|$")
_PARTICIPLE = r"\w{3,}ed|built|done|kept|made|run|sent|set|written"
_PASSIVE = re.compile(rf"(?:(?:{_PARTICIPLE}) )?(?:{_PREPOSITIONS}) ")
_QUALITY = re.compile(
    rf"(?:\S+[ -])?(?:{_PARTICIPLE}|\w{{3,}}(?:ing|ive|[ai]ble|al|ous|ic|ful|less|ent|ant|[ao]ry)"
    r"|slow|fast|flaky|safe|unsafe|broken|large|small|big|old|new|empty|private|public|lazy|only|free|hard|easy)"
)
_ONE_OF_MANY = re.compile(
    r"\b(?:also|too|can|may|often|sometimes|avoid|(?:need|require|support|include|depend|work|fail|break|hang)s?"
    r"|crash(?:es)?|(?:(?:en|dis)abled|skipped|allowed|used|needed|required|supported)(?= ))\b"
)
"""Words of a statement that holds for several values at once."""
_MANAGERS = ({"npm", "pnpm", "yarn", "bun"}, {"poetry", "pipenv", "pdm", "uv"}, {"maven", "gradle", "sbt"})
"""Tools that each take charge of one ecosystem's dependencies, so that a project has one of them.

"We use X" names no purpose, and by its form alone holds beside "We use Y". With these the purpose goes without saying.
"""
_MOST_VALUE_WORDS = 3
_SHARED_ENDING = 3


class Similarity(NamedTuple):
    """Two digests of a text. Texts conflict if they have the same shape and different variants."""

    shape: str
    """The same for texts that differ only in their numbers and negations."""
    variant: str
    """Those numbers and negations."""


class Assignment(NamedTuple):
    """A text that gives something a value, such as "The package manager is npm"."""

    statement: str
    """A digest of the words around the value."""
    value: tuple[str, ...]
    exclusive: bool
    """No second value can hold beside it. That is not so of a quality, nor of "We use X" with no purpose named."""


def clean_text(text: str) -> str:
    """A memory's text as it is stored: normalized, with secrets redacted. Raises if it is too long or has no words."""
    text = "\n".join(line.rstrip() for line in normalize(text).strip().split("\n"))
    if len(text) > _MAX_MEMORY_CHARS:
        raise BadInputError(
            f"the memory has {len(text):,} characters and the limit is {_MAX_MEMORY_CHARS:,}; "
            "keep the gist, and cite a file for the rest"
        )
    if not terms(text):
        raise BadInputError("the memory has no words, so no query could find it; say what to remember")
    return redact(text)


def clean_key(key: str) -> str:
    """A memory's key as it is stored: on one line, with secrets redacted. Raises if it is too long."""
    if len(key) > _MAX_KEY_CHARS:
        raise BadInputError(f"the key has {len(key):,} characters and the limit is {_MAX_KEY_CHARS}; use a short name")
    return redact(" ".join(normalize(key).split()))


def sameness(text: str) -> str:
    """A digest by which repeats of a text are found.

    Equal for texts that differ only in spacing, a first capital or a last full stop. Names keep their case.
    """
    first, *rest = unicodedata.normalize("NFC", text).rstrip(". \n\t。").split() or [""]
    return _digest(" ".join([first.lower() if first[1:].islower() else first, *rest]))


def similarity_of(text: str) -> Similarity:
    """Splits a text into what it is about, and its numbers and negations."""
    plain = _plain(text)
    numbers = _NUMBER.findall(plain)
    affirmed = _HAS.sub("have", _FILLER.sub(" ", _NUMBER.sub(" 0 ", plain)))
    # Where a "not" stands matters: "use tabs, not spaces" is against "do not use tabs, spaces".
    stretches = [terms(stretch) for stretch in _NEGATION.split(affirmed)]
    shape = " ".join(term for stretch in stretches for term in stretch)
    if (verb := _IS.search(plain)) and verb[0] != ": " and not _NAME_FIRST.match(plain):
        shape += " ".join(_NUMBER.findall(plain[: verb.start()]))  # "Test 1 is flaky" says nothing of test 2
    denied = [stretch[:1] for stretch in stretches[1:]]
    return Similarity(_digest(shape or plain), _digest(repr((numbers, denied))))


@lru_cache(maxsize=5000)
def assignment_of(text: str) -> Assignment | None:
    """The value that a text's first clause gives to something, if it gives one."""
    clause = _CLAUSE_END.split(_plain(text).strip(), maxsplit=1)[0]
    if name_first := _NAME_FIRST.fullmatch(clause):
        clause = f"{name_first[2]} is {name_first[1]}"
    clause = " ".join(_FILLER.sub(" ", clause).split())
    verb = _IS.search(clause) or _USES.search(clause) or _PREPOSITION.search(clause)
    if verb is None or _NO_SUBJECT.match(clause) or _NEGATION.search(clause) or _ONE_OF_MANY.search(clause):
        return None
    if verb.re is _PREPOSITION and not _HABIT.fullmatch(clause[: verb.start()]):
        return None
    passive = _PASSIVE.match(clause, verb.end())
    start = passive.end() if passive else verb.end()
    end = next(_VALUE_END.finditer(clause, start)).start()
    before, value, after = clause[:start], clause[start:end], clause[end:]
    words = tuple(filter(None, (word.strip("`'\"*") for word in value.split())))
    is_label = verb[0] == ": " and " " not in clause[: verb.start()]  # as in "Note: ..."
    if not 0 < len(words) <= (1 if is_label else _MOST_VALUE_WORDS):
        return None
    is_quality = verb.re is _IS and not passive and _QUALITY.fullmatch(value)
    exclusive = bool(after) if verb.re is _USES else not is_quality
    around = terms(before if passive or verb.re is not _IS else clause[: verb.start()]), terms(after)
    return Assignment(_digest(repr(around)), words, exclusive)


def give_other_values(text: str, other: str) -> bool:
    """Whether two texts give one thing different values. Names that end alike are taken for alternatives."""
    one, two = assignment_of(text), assignment_of(other)
    if one is None or two is None or one.statement != two.statement:
        return False
    ours, theirs = (set(terms(" ".join(each.value))) for each in (one, two))
    if ours <= theirs or theirs <= ours:  # one only says more
        return False
    if any(group & {*one.value} - {*two.value} and group & {*two.value} - {*one.value} for group in _MANAGERS):
        return True
    endings = ["".join(terms(each.value[-1])[:1])[::-1] for each in (one, two)]
    return (one.exclusive and two.exclusive) or (
        endings[0] != endings[1] and len(commonprefix(endings)) >= _SHARED_ENDING  # noqa: RUF071
    )


def _plain(text: str) -> str:
    """`text` in lower case, with its contractions spelled out and its numbers in bare digits."""
    spelled_out = _CONTRACTION.sub(lambda found: _SPELLED_OUT.get(found[0][:2], " not"), text.casefold())
    return _NUMBER.sub(
        lambda found: str(_NUMBER_WORDS.index(found[0])) if found[0] in _NUMBER_WORDS else _THOUSANDS.sub("", found[0]),
        spelled_out,
    )


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
