"""Rewords the advice that closes a reply, since a tool has arguments where the command line has flags."""

import re

_ADVICE = re.compile(r"^(?:note: |\d+ of \d+ left out |and [\d,]+ more; ).*", re.MULTILINE)
# A reply may be at its cap, so only the advice of a reply without pointers or references gets longer.
_REWORDINGS = {
    "refs --literal": "refs (literal)",
    "narrow with --path, or use --all": "narrow with path",
    "narrow with --path": "narrow with path",
    "counts without -i": "counts without ignore_case",
    "no indexed file matches --path": "no indexed file matches path; call again without it",
    "raise --limit": 'query {"vault": "memory", "text": "..."} searches them',
}


def in_tool_terms(reply: str) -> str:
    """The reply, with the tools' arguments in its advice. Quoted code stays as it is."""
    return _ADVICE.sub(lambda line: _reworded(line[0]), reply)


def _reworded(advice: str) -> str:
    for flags, arguments in _REWORDINGS.items():
        advice = advice.replace(flags, arguments)
    return advice
