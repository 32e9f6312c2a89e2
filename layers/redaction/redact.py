"""Replaces the secrets in a text and nothing around them, so lines, quotes and syntax stay as they were."""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from .judge_secrets import secret_spans
from .secret_values import MARK, Span

__all__ = ["MARK", "redact", "redact_command", "redact_output", "redact_run", "redact_source"]

_RUN_RECEIPT = re.compile(r"\s*(?:run|fails)\s*:", re.IGNORECASE)
_QUOTE_IN_QUOTES = "'\"'\"'"
_MARK_DIGITS, _MOST_PASSES, _SHORTEST_ECHO = 6, 4, 6


def redact(text: str) -> str:
    """Text that is stored or passed on, with `MARK` in place of each secret. Doubt hides. Safe to apply twice.

    A receipt for a run is marked as its command is, so that it still finds that run and no other.
    """
    return redact_run(text) if _RUN_RECEIPT.match(text) else _replace_all(text, lambda _: MARK)


def redact_source(text: str) -> str:
    """A project's own file with `MARK` in place of each secret. Doubt shows, since good code must stay readable."""
    return _replace(text, secret_spans(text, stored=False))


def redact_run(line: str) -> str:
    """A command line with a mark such as `REDACTED_3fa9c1` for each secret, so that different runs stay different."""
    return _replace_all(line, _mark_of)


def redact_command(words: Sequence[str]) -> str:
    """A command as a shell would take it, marked as by `redact_run`. Read back, it is spelled the same."""
    line = shlex.join(words)
    redacted = redact_run(line)
    if redacted != line:
        with suppress(ValueError):  # the quotes that a secret needed go with it
            return shlex.join(shlex.split(redacted))
    return redacted


def redact_output(output: str, words: Sequence[str]) -> str:
    """A command's output without secrets. Those of its arguments go even where no word says what they are."""
    line = shlex.join(words)
    secrets = {line[start:end].replace(_QUOTE_IN_QUOTES, "'") for start, end in secret_spans(line, stored=True)}
    output = redact(output)
    for secret in sorted(secrets, key=lambda secret: (-len(secret), secret)):
        if len(secret) >= _SHORTEST_ECHO:
            output = output.replace(secret, MARK)
    return output


def _replace_all(text: str, mark: Callable[[str], str]) -> str:
    """A mark is shorter than its secret, which can bring another value within reach of a cue. So this looks again."""
    for _ in range(_MOST_PASSES):
        if not (spans := secret_spans(text, stored=True)):
            break
        text = _replace(text, spans, mark)
    return text


def _replace(text: str, spans: list[Span], mark: Callable[[str], str] = lambda _: MARK) -> str:
    pieces, covered_to = [], 0
    for start, end in spans:
        pieces += [text[covered_to:start], mark(text[start:end])]
        covered_to = end
    return "".join([*pieces, text[covered_to:]])


def _mark_of(secret: str) -> str:
    """A mark that tells secrets apart. Its key never leaves the state folder, so no guess can be tried against it."""
    import hmac

    from ...vaults.state import machine_key  # a parser process needs neither

    plain = secret.replace(_QUOTE_IN_QUOTES, "'").encode(errors="replace")
    return f"{MARK}_{hmac.digest(machine_key(), plain, 'sha256').hex()[:_MARK_DIGITS]}"
