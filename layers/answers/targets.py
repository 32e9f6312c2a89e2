"""Understands a place or a name, however a person, a program or a language writes it."""

import re
from typing import NamedTuple

from ...vaults.limits import MAX_POINTER_LINES
from ..parsing.outline import Symbol
from ..retrieval.corpus import Corpus, File, Scope

COMMENT_MARKS = ("#", "//", "/*", "*", "--")
_NAMESPACE = re.compile(r"\A\\?(?:\w+\\)+")
_RECEIVER = re.compile(r"(?<![^.])\(\*?(\w+)\)\.")
"""As in Go's `(*Cart).Total`."""
_SEPARATOR = re.compile(r"::|->|(?<=\w)#")
_DOTTED = re.compile(r"(?:[\w$]+\.)*+[\w$]+[?!]?")
_PUNCTUATION = re.compile(r"[\W_]+")

_LINES = re.compile(r"(?::|#(?=L\d))L?(\d{1,18})(?:C\d+)?(?:([-–:,]|\.\.)L?(\d{1,18})?(?:C\d+|:)?)?(?::\s.*)?\Z")
_SYMBOL_MARK = re.compile(r"#|::")
_MOST_MARKS = 4
_LINE_AND_COLUMN = re.compile(r":\d+:\d+(?::\s.*|:)?\Z")
_LINES_AROUND = 10
_LIST_SEPARATOR = re.compile(r"\s*[,;\n]\s*")
_NAME_SEPARATOR = re.compile(r"\s*(?:,|\\?\|)\s*")
_RANGE = re.compile(r"\d+-\d+")
_FILE = r"(\S+\.[A-Za-z]\w*)"
_PRINTED_FORMS = (
    (r"\[[^]]*\]\((\S+)\)", r"\1"),  # a Markdown link
    (r"(?:\[\d\] )?(.+):\d+-\d+ .*\(whole: (\d+-\d+)\)", r"\1:\2"),  # the heading of a pointer
    (r"\[\d\] (.+:\d+-\d+).*", r"\1"),
    (r'File "(.+)", line (\d+).*', r"\1:\2:1"),  # the frames of stack traces
    (r"at [^(]*\((\S+?:\d+)(?::\d+)?\)", r"\1:1"),
    (r"(?:at|-->|from) (\S+?:\d+)(?::\d+|:in .*)?", r"\1:1"),
    (rf"{_FILE}\((\d+),\d+\)(?::.*)?", r"\1:\2:1"),  # tsc and MSBuild
    (rf"{_FILE},? \(?(?:lines? )?L?(\d+)(?:[-– ]| to )L?(\d+)\)?", r"\1:\2-\3"),
    (rf"{_FILE},? \(?(?:line |L)(\d+)\)?", r"\1:\2:1"),
    (r"(.+:\d+-)(?:end|\$|EOF)", r"\1"),
    (r"(.+:\d+(?:[-:]\d+)?)\.", r"\1"),
    (rf"{_FILE}:(?!L\d)([^\W\d][\w.]*)", r"\1#\2"),  # an entry point, as in `app.main:run`
    (r"(?:\S*/(\w+\.)|func )\((?:\w+ )?\*?(\w+)\)[. ](\w+).*", r"\1\2.\3"),  # a method in Go
    (r"(?:[a-z]+ )*(?:def|class|func|function|fn|struct|interface|enum|type|const) ([\w$]+)(?:[(<:{ ].*)?", r"\1"),
)
"""How programs and people write a place, each with the target that it means. They are applied in turn."""
_LONGEST_FORM = 500


class Target(NamedTuple):
    """What to read: a path, with a range of lines or a symbol."""

    path: str
    start: int = 1
    end: int | None = None
    symbol: str = ""
    """Beside an `end`, it is meant only if the file defines it: `#L2` may be a class or a line."""


def possible_targets(written: str) -> list[Target]:
    """What `written` may mean, likeliest first: a file's name can hold `:` and `#` too."""
    targets = []
    if match := _LINES.search(written):
        first, separator, last = match.groups()
        start, end = int(first), int(last) if last else None
        if separator in (None, ":"):  # one line, or a compiler's line and column
            end = start
        symbol = match[0][1:] if match[0].startswith("#") and not separator else ""
        targets.append(Target(written[: match.start()], start, end, symbol))
    marks = [mark for mark in _SYMBOL_MARK.finditer(written) if mark.end() < len(written)]
    targets += [Target(written[: mark.start()], symbol=written[mark.end() :]) for mark in marks[:_MOST_MARKS]]
    return [*targets, Target(written)]


def listed_targets(written: str) -> list[str]:
    """The targets in a text such as `a.py#f, b.py:3-9`. Those of `a.py#f,g` and `a.py:1-4,9-12` share a path."""
    targets: list[str] = []
    text = "\n".join(map(_as_target, written.replace("`", "").strip().split("\n")))
    for part in map(_as_target, filter(None, _LIST_SEPARATOR.split(text))):
        words = part.split()
        is_list = all(is_name(word) or re.search(r"[#/]|:\d", word) for word in words) and (
            "#" not in part or not any(word.isalpha() for word in words)  # a heading has spaces too
        )
        for word in words if is_list else [part]:
            before = possible_targets(targets[-1])[0] if targets else Target("")
            if before.end and _RANGE.fullmatch(word):
                word = f"{before.path}:{word}"
            elif before.symbol and word.isidentifier():
                word = f"{before.path}#{word}"
            targets.append(word)
    return targets


def listed_names(written: str) -> list[str]:
    """The names in a text such as `a, b` or `a|b`. Any other text is one name."""
    parts = _NAME_SEPARATOR.split(written.replace("`", "").strip())
    return parts if all(is_name(part.rpartition("#")[2]) for part in parts) else [written]


def in_context(written: str, target: Target, symbols: list[Symbol]) -> Target:
    """For a compiler's `path:line:column`, the short function around the line, or else the lines around it."""
    if not _LINE_AND_COLUMN.search(written) or target.start != target.end:
        return target
    line = target.start
    around = (each for each in symbols if each.kind == "function" and each.start <= line <= each.end)
    if short := next((each for each in around if each.end - each.start < MAX_POINTER_LINES), None):
        return target._replace(start=short.start, end=short.end)
    return target._replace(start=max(line - _LINES_AROUND, 1), end=line + _LINES_AROUND)


def dotted(written: str) -> str:
    """Rewrites a name such as `Shop::Cart#total` or `cart->total()` with dots, and without a PHP namespace."""
    written = _RECEIVER.sub(r"\1.", written.strip().removesuffix("()"))
    return _SEPARATOR.sub(".", _NAMESPACE.sub("", written))


def is_name(written: str) -> bool:
    """Whether the text could be a symbol's name, qualified or not."""
    return bool(_DOTTED.fullmatch(dotted(written)))


def last_name(symbol: str) -> str:
    """A symbol's name without its owners."""
    return dotted(symbol).rpartition(".")[2] or symbol


def letters(text: str) -> str:
    """A name without its letter case and punctuation, so that `getUser` equals `get_user`."""
    return _PUNCTUATION.sub("", text).casefold() or text


def definers(corpus: Corpus, scope: Scope, symbol: str) -> tuple[list[File], str]:
    """The files in scope that a name, qualified or not, may mean, and the symbol's name within them."""
    visible, names = scope.files(corpus), dotted(symbol).split(".")
    return _narrow_by_qualifiers(corpus, [file for file in corpus.defining(names[-1]) if visible[file.number]], names)


def is_only_definer(corpus: Corpus, file: File, symbol: str) -> bool:
    """Whether a name leads to this symbol of this file, however much is searched."""
    names = dotted(symbol).split(".")
    return corpus.defining(names[-1]) == [file] and _narrow_by_qualifiers(corpus, [file], names) == ([file], symbol)


def count_shared_names(names: list[str], file: File) -> int:
    """How many of `names` are folders on the file's path, or its module."""
    return len({name.lower() for name in names}.intersection(file.module))


def _narrow_by_qualifiers(corpus: Corpus, files: list[File], names: list[str]) -> tuple[list[File], str]:
    """Which of `files` a qualified name means, and what is left of it once its modules or packages are taken off."""
    name = names[-1]
    for split in range(len(names)):
        modules, name_in_file = names[:split], ".".join(names[split:])
        shared_counts = {}
        for file in files:
            if modules and modules[-1].lower() not in file.module:
                continue
            symbols = [f".{corpus.symbol(position)}" for position in file.defines[name]]
            if not file.callables(name):  # a field lies in the chunk of its class
                symbols += [f"{symbol}.{name}" for symbol in symbols]
            if name_in_file == name or any(symbol.endswith(f".{name_in_file}") for symbol in symbols):
                shared_counts[file] = count_shared_names(modules, file)
        if shared_counts:
            most = max(shared_counts.values())
            return [file for file, count in shared_counts.items() if count == most], name_in_file
    return [], ""


def _as_target(written: str) -> str:
    """The target that a link, a line of a stack trace or a signature means. Any other text stays as it is."""
    written = written.strip()
    for form, target in _PRINTED_FORMS if len(written) <= _LONGEST_FORM else ():
        if found := re.fullmatch(form, written):
            written = found.expand(target)
    return written
