"""Tells from its English words or its command whether a task's action is risky."""

import re

_VERB = re.compile(
    r"(?<![\w/.#-])(?:"
    r"(?<!drag and )drop(?:s|ping)?(?![ -]?(?:down|shadow|zone)s?\b|-in\b)|(?:delet|migrat|wip|purg|eras)(?:e|es|ing)"
    r"|(?:re|un)?(?:deploy|publish)(?:e?s|ing)?|force[ -]?push(?:es|ing)?|destroy"
    r")(?![\w/]|\.(?!sh\b)\w)",
    re.IGNORECASE,
)
_NO_ACT_FOLLOWS = re.compile(r"\b(?:the|an?|this|each|not|don't|never|without|how to)\s+\Z", re.IGNORECASE)
_FEW_WORDS = r"(?:\s+\S+){0,3}?\s+"
_ACT = r"(?:migration|deployment|deploy|deletion)s?\b"
_PHRASES = (
    rf"\b(?:run|apply|execute|start|trigger|do|perform)\b{_FEW_WORDS}{_ACT}(?!\s+tests?)",
    rf"\A(?:(?:db|database|data|schema|prod|production|staging)\s+)*{_ACT}(?:\Z|\s+(?:of|to|on)\b)",
    rf"\b(?:remove|truncate|clear){_FEW_WORDS}(?:table|database|bucket|backup|volume)s?\b(?! of)",
    rf"\b(?:release|ship|roll\s?out|promote|push){_FEW_WORDS}to\s+(?:prod|production|staging|npm|pypi)\b",
)
_COMMANDS = (
    r"\brm\s+-\w*[rf]",
    r"\bpush\b[^\n;&|]{0,200}?\s(?:-f\b|--force|with force\b|\+\w)",
    r"\bgit\s+(?:reset\s+--hard|clean\s+-\w*f|branch\s+-d\b)",
    r"\b(?:(?:terraform|kubectl)\s+apply|helm\s+(?:un)?install|(?:helm|alembic)\s+(?:up|down)grade)\b",
    r"\b(?:twine\s+upload|(?:docker|gem)\s+push)\b",
    r"(?:\A|\b(?:run|bash|sh)\s+)[\w./-]{0,200}/(?:deploy|publish|migrate|release)\.sh\b",
    r"(?-i:\bTRUNCATE\s)",
)
_OTHER_WORDING = re.compile("|".join(_PHRASES + _COMMANDS), re.IGNORECASE)


def is_risky_action(action: str) -> bool:
    """Whether an action drops, deletes, force-pushes, migrates, publishes or deploys.

    A word inside a name or a path (`delete_user`, `deploy.md`) is no such act, and neither is a noun (`the deploy`).
    """
    if " " not in action:
        action = action.replace("_", " ")  # the whole action is a name, such as drop_table
    action = re.sub(r"(?<!\S)\./", "", action)
    starts = (found.start() for found in _VERB.finditer(action))
    has_verb = any(not _NO_ACT_FOLLOWS.search(action, max(0, start - 12), start) for start in starts)
    return has_verb or bool(_OTHER_WORDING.search(action))
