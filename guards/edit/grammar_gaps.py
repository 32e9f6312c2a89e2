"""Valid code that a grammar cannot read, respelled so that it can. Every line keeps its number."""

import re

_SCRIPT = [
    (rb"""(?<=["']) (?:with|assert) \{[^{}\n]*\}""", b""),  # an import's attributes
    (rb"(?<=import )defer (?=\*)|(?<=export )type (?=\*)", b""),
    (rb"(?<=\w as )(?:null|true|false|void|class|function|enum|in|new|delete|catch|instanceof)(?=\s*[,}])", b"name"),
]
_JSX = [
    (rb"(?<!&)&(?![&=])(?![\w#]+;)", b"|"),  # in text or an attribute; as an operator, the one does for the other
    (rb"(?<=\s)(?:in|instanceof)(?==[{\"'])", b"name"),
]
_TYPESCRIPT = [
    (rb"""(?:typeof )?import\(["'][^"'\n]*["']\)(?=[.>\[])""", b"Module"),
    (rb"(?<=[\w)])<((?:=>|[^<>`]|<[^<>`]*+>){1,500}+)>(?=`)", rb"<\1>()"),  # a tagged template with type arguments
    (rb"(?:\babstract|(?<=[\[,])\s?(?:symbol|string|number|object|boolean))(?=\??:)", rb"\g<0>_"),  # as a name
    (rb"(?<=[\w>\])])\n(?=\s*(?:/\*(?s:.*?)\*/\s*)?<\s*[A-Z]\w*(?: extends |,|>\())", b";\n"),  # a member before `<T>(`
]
_GAPS = {
    "javascript": _SCRIPT + _JSX,
    "typescript": _SCRIPT + _TYPESCRIPT,
    "tsx": _SCRIPT + _JSX + _TYPESCRIPT,
    "go": [(rb"\bnew(?=\()", b"new_")],  # of a value
    "java": [(rb"(?m)(?<=^import )module ", b""), (rb"\bsuper(?=\()", b"parent"), (rb"@\w+ ?(?=\.\.\.)", b"")],
    "kotlin": [
        (rb"\b((?:class|object|interface)\b[^{}\n]*+\{.*[^\s;{]) *\}", rb"\1; }"),  # a body on one line
        (rb"\b(?:dynamic|open|data|inner|sealed|actual|expect)(?=\s*[^\w\s@`])", rb"\g<0>_"),  # as a name
        (rb"(?m)^([ \t]*+is [\w.<>*?]+) if .*(?= ->)", rb"\1"),
        (rb'(?m)^[ \t]*+context\(\w+:.*\)$|\$\$+(?=")', b""),
    ],
    "rust": [
        (rb"\b(try|str)(?=!)", rb"\1_"),  # a macro with a keyword's name
        (rb"\b(?:safe (?=fn|static)|unsafe (?=static))", b""),
        (rb"#\[cfg\([^\[\]\n]*\)\]", b""),  # in a pattern
    ],
}


def respelled(language: str, source: bytes) -> bytes:
    for pattern, replacement in _GAPS.get(language, ()):
        source = re.sub(pattern, replacement, source)
    return source if source.endswith(b"\n") else source + b"\n"
