"""Tells a program's own code and strings, which it sends to its own model, from what it says to its reader."""

import re

from ..parsing.languages import language_of
from ..tiers import is_source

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


def is_program(path: str) -> bool:
    """Whether the file is source or a template, whose strings are its own."""
    path = path.lower()
    return not path.endswith(".html") and bool(language_of(path) or is_source(path) or path.endswith(_TEMPLATES))


def is_settings(path: str) -> bool:
    """Whether the file is of a kind in which a model's chat template is kept."""
    return path.lower().endswith(_SETTINGS)


def remarks_in(source: bytes) -> list[tuple[int, int]]:
    """Where the comments and docstrings are, in order, going by the marks that most languages share."""
    return [found.span() for found in _STRING_OR_COMMENT.finditer(source) if found["remark"]]
