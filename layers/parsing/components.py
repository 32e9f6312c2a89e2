"""Outlines Vue, Svelte, Astro and HTML: the scripts by their own grammar, and the markup by what it calls.

Each part is parsed with the rest of the file blanked out, so its lines are the file's own.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from .code import outline_code
from .languages import GRAMMARS
from .outline import Mention, Outline, Symbol

_OPENING = re.compile(r"""<!--|<(script|style)(?=[\s>])((?:[^<>"']|"[^"]{0,500}"|'[^']{0,500}')*+)>""", re.IGNORECASE)
_CLOSING = {name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in ("script", "style")}
_COMMENT_END = re.compile("-->")
_ASTRO_FENCES = re.compile(r"\A\s*+---[ \t]*+\n(.*?)^---", re.DOTALL | re.MULTILINE)
_LANGUAGE = re.compile(r"""(?<![\w-])(?:lang|type)\s*=\s*["']?(?:(?:text|application)/)?([\w+-]+)""", re.IGNORECASE)
_SCRIPT_LANGUAGES = {
    **dict.fromkeys(("js", "jsx", "javascript", "ecmascript", "module", "babel"), "javascript"),
    **dict.fromkeys(("ts", "typescript"), "typescript"),
    "tsx": "tsx",
}
_STYLES = ("css", "scss")
_SERVER_TAG = re.compile(r"\{\{[^{}\n]*+\}\}|<%=[^%\n]*+%>|(\{%[^%\n]*+%\}|<%[^%\n]*+%>)")

_VUE_TEMPLATE = re.compile(r"^<template\b[^<>\n]*+>", re.MULTILINE)
_SNIPPET = re.compile(r"\{#snippet\s++([\w$]++)[^\n]{0,200}?\)\s*+\}|\{/snippet\}")
_COMPONENT_TAG = re.compile(r"<(?:[A-Z]\w*+\.)?([A-Z]\w*+|[a-z][a-z\d]*+(?:-[a-z\d]++)++)")
_HANDLER = re.compile(r"""(?<=\s)(?:@|v-on:|on:?)[\w.:|-]++=["'{]{1,2}\s*+([A-Za-z_$][\w$]*+)\s*+["'}]""")
_IN_BRACES = r"\{((?:[^{}]|\{[^{}]*+\})*+)\}"
_EXPRESSIONS = {
    "astro": re.compile(_IN_BRACES),
    "html": re.compile(r"""(?<=\s)(?:on|@|x-|v-)[\w.:-]++=(?:"([^"]*+)"|'([^']*+)')"""),
    "svelte": re.compile(_IN_BRACES),
    "vue": re.compile(r"""(?<=\s)(?:[@:#]|v-)[\w.:-]++=(?:"([^"]*+)"|'([^']*+)')|\{\{([^{}]*+)"""),
}
_CALL = re.compile(r"(?<![\w$])(?:([\w$]++)\??\.)?([A-Za-z_$][\w$]*+)\(")


class _Part(NamedTuple):
    """The content of a `<script>` or `<style>`, or a comment. One that we cannot read has no `language`."""

    start: int
    end: int
    language: str | None


def outline_component(kind: str, text: str, seconds: float) -> Outline:
    """The definitions, mentions and imports of a component or a page."""
    parts = list(_parts(kind, text))
    whole = Outline()
    for language in dict.fromkeys(part.language for part in parts):
        if language is None or language not in GRAMMARS:
            continue
        code = _only(text, [(part.start, part.end) for part in parts if part.language == language])
        if kind == "html":
            code = _SERVER_TAG.sub(lambda tag: " " if tag[1] else "_", code)
        _merge(outline_code(language, code, seconds), whole, is_style=language in _STYLES)
    edges = [0, *(edge for part in parts for edge in (part.start, part.end)), len(text)]
    markup = _only(text, list(zip(edges[::2], edges[1::2], strict=True)))
    line_starts = [0, *(found.end() for found in re.finditer("\n", markup))]
    whole.mentions += [
        Mention(bisect_right(line_starts, at), name, "call", receiver) for at, name, receiver in _calls(kind, markup)
    ]
    whole.symbols += _template(markup, line_starts) if kind == "vue" else _snippets(markup, line_starts)
    for part in parts:
        if part.language in _STYLES:
            first, last = text.count("\n", 0, part.start) + 1, text.count("\n", 0, part.end) + 1
            whole.symbols.append(Symbol("style", "", "block", first, first, first, last, 0, "<style>"))
    whole.symbols.sort(key=lambda symbol: (symbol.start, symbol.depth))
    whole.mentions.sort(key=lambda mention: mention.line)
    return whole


def _merge(part: Outline, whole: Outline, is_style: bool) -> None:
    if is_style:  # a component's rules can be read by name, but would crowd its code out of a ridge
        whole.symbols += [symbol._replace(kind="field", depth=symbol.depth + 1) for symbol in part.symbols]
        return
    whole.symbols += part.symbols
    whole.mentions += part.mentions
    whole.imports += part.imports
    whole.aliases += part.aliases
    whole.error_line = whole.error_line or part.error_line
    whole.problem = whole.problem or part.problem


def _parts(kind: str, text: str) -> Iterator[_Part]:
    at = 0
    if kind == "astro" and (fences := _ASTRO_FENCES.match(text)):
        yield _Part(*fences.span(1), "typescript")
        at = fences.end()
    while opening := _OPENING.search(text, at):
        at = opening.end()
        if opening[0].endswith("/>"):
            continue
        tag = (opening[1] or "").lower()
        closing = _CLOSING.get(tag, _COMMENT_END).search(text, at)
        end = closing.start() if closing else len(text)
        yield _Part(at, end, _language_of_part(kind, tag, opening[2]) if tag else None)
        at = end


def _language_of_part(kind: str, tag: str, attributes: str) -> str | None:
    declared = _LANGUAGE.search(attributes)
    written = declared[1].lower() if declared else ""
    if tag == "style":
        return {"": "css", "css": "css", "postcss": "css", "scss": "scss", "less": "scss"}.get(written)
    if written:
        return _SCRIPT_LANGUAGES.get(written)
    return "typescript" if kind == "astro" else "javascript"


def _only(text: str, spans: list[tuple[int, int]]) -> str:
    """Those spans of the text, on their own lines."""
    pieces, at = [], 0
    for start, end in spans:
        breaks = text.count("\n", at, start)
        if breaks or pieces:
            pieces.append("\n" * breaks or " ")
        pieces.append(text[start:end])
        at = end
    return "".join(pieces)


def _calls(kind: str, markup: str) -> Iterator[tuple[int, str, str]]:
    """The place, name and receiver of the components that the markup renders and the functions that it calls."""
    for tag in _COMPONENT_TAG.finditer(markup):
        if kind == "vue":  # `<price-tag>` is `PriceTag`
            yield tag.start(), "".join(word[0].upper() + word[1:] for word in tag[1].split("-")), ""
        elif kind != "html" and tag[1][0].isupper():
            yield tag.start(), tag[1], ""
    for handler in _HANDLER.finditer(markup):
        yield handler.start(1), handler[1], ""
    for expression in _EXPRESSIONS[kind].finditer(markup):
        for call in _CALL.finditer(markup, *expression.span(expression.lastindex or 0)):
            is_member = markup[call.start() - 1] == "."
            yield call.start(2), call[2], "?" if is_member else call[1] or ""


def _template(markup: str, line_starts: list[int]) -> list[Symbol]:
    opening, end = _VUE_TEMPLATE.search(markup), markup.rfind("</template>")
    if opening is None or end < opening.start():
        return []
    line, last = bisect_right(line_starts, opening.start()), bisect_right(line_starts, end)
    return [Symbol("template", "", "block", line, line, line, last, 0, opening[0])]


def _snippets(markup: str, line_starts: list[int]) -> list[Symbol]:
    """Svelte's `{#snippet row(item)}` defines a function in the markup."""
    symbols: list[Symbol] = []
    unclosed: list[int] = []
    for mark in _SNIPPET.finditer(markup):
        line = bisect_right(line_starts, mark.start())
        if mark[1]:
            symbols.append(Symbol(mark[1], "", "function", line, line, line, line, len(unclosed), mark[0]))
            unclosed.append(len(symbols) - 1)
        elif unclosed:
            index = unclosed.pop()
            symbols[index] = symbols[index]._replace(end=line)
    return symbols
