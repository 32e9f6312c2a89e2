"""Blanks the parts of source that name things without using them: comments, prose in strings, and imports."""

import re

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_HASH_COMMENT = r"(?<!\S)\#.*"
_SLASH_COMMENT = r"(?<![:\\])//.*|(?<![\w*])/\*[\s\S]*?(?:\*/|\Z)"
_PYTHON_NOISE = (
    r"""(?<![fF])(?:\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?''')"""
    r"|^(?![ \t].* as )[ \t]*+(?:from [\w.]+ )?import (?:\([^()]*+\)|.*)"  # a function may rename what it imports
    r"|^__all__ \+?= [\[(][^\[\]()]*+[\])]"
)
_SCRIPT_NOISE = (
    r"^[ \t]*+(?:import\b(?![(.])[\w$ ,*]*+(?:\{[^{}]*+\})?|export (?:type )?(?:\{[^{}]*+\}|\*)).*"
    r"|^(?:const|let|var) (?:\{[^{}]*+\}|[\w$]+) = require\([^()]*+\)[\w$.]*+;?$"
    r"|^module\.exports = (?:\{[\w$\s,]*+\}|[\w$]+);?$|^export default [\w$]+;?$"
)
_OTHER_NOISE = r"^(?:import (?:\([^()]*+\)|.*)|(?:pub )?use [^;\n{]*+(?:\{[^;]*+)?;|using [\w.]+;)"
_WITH_HASH_COMMENTS = ("bash", "cmake", "elixir", "hcl", "julia", "make", "perl", "powershell", "ruby")
_PROSE = re.compile(r"[^({]*?\w \w[^({]*")


def _lexer(noise: str, strings: str = _STRING) -> re.Pattern[str]:
    return re.compile(rf"{noise}|(?P<string>{strings})", re.MULTILINE)


_LEXERS = {
    "python": _lexer(f"{_HASH_COMMENT}|{_PYTHON_NOISE}", rf"""\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|{_STRING}"""),
    "javascript": _lexer(f"{_SLASH_COMMENT}|{_SCRIPT_NOISE}"),
    **dict.fromkeys(_WITH_HASH_COMMENTS, _lexer(_HASH_COMMENT)),
}
_OTHER_LEXER = _lexer(f"{_SLASH_COMMENT}|{_OTHER_NOISE}")


def without_remarks(text: str, family: str) -> str:
    """The text on the same lines, less its comments, docstrings, imports, and strings of several plain words.

    A string such as `"shop.views.cart"` stays, since settings and mocks name code so.
    """

    def blanked(found: re.Match[str]) -> str:
        if found["string"] and not _PROSE.fullmatch(found[0]):
            return found[0]
        return "\n" * found[0].count("\n")

    return _LEXERS.get(family, _OTHER_LEXER).sub(blanked, text)
