"""`query --batch`: a line of JSON in, a line of JSON out."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from ...layers.text.escapes import to_json
from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_QUERY_BYTES
from ..terminal import say, warn
from .common import Invocation, show

_LONGEST_LINE = 7 * MAX_QUERY_BYTES  # JSON may spell one byte with six
_LONGEST_ID = 100
_ADDED_BYTES = len('"id":,"ms":123456.78,')


def answer_lines(invocation: Invocation, options: dict[str, Any]) -> int:
    """A bad line gets a reply with `error`, the others are still answered, and the exit code tells of it."""
    ready = invocation.ask("query", action="warm")
    if ready.error:
        return show(ready)
    fields = {**invocation.fields, **options, "format": "json", "sweep": False}
    worst = 0
    for number, line in enumerate(_lines(), 1):
        if not line.strip():
            continue
        began, label = time.perf_counter(), "null"
        try:
            asked = _parsed(line)
            label = _spelled(asked.get("id"))
            if not isinstance(asked.get("query"), str):
                raise BadInputError('"query" must be a string')
            reserve = len(label.encode()) + _ADDED_BYTES
            output, code, error, _ = invocation.transport.call(
                "query", {**fields, "text": asked["query"], "reserve": reserve}
            )
        except BadInputError as bad:
            output, code, error = "", bad.exit_code, str(bad)
        if error:
            warn(f"line {number}: {error}")
            output = to_json({"status": "none", "pointers": [], "notes": [], "error": error})
        say(f'{{"id":{label},"ms":{1000 * (time.perf_counter() - began):.2f},{output[1:]}')
        worst = max(worst, code)
    return worst


def _spelled(identifier: Any) -> str:
    try:
        json.dumps(identifier, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise BadInputError("the id cannot be written back as JSON; use a string") from error
    if len((spelled := to_json(identifier)).encode()) > _LONGEST_ID:
        raise BadInputError(f"the id is over {_LONGEST_ID} bytes")
    return spelled


def _lines() -> Iterator[bytes]:
    """An overlong line is cut just past the limit, and the rest of it is passed over."""
    while line := sys.stdin.buffer.readline(_LONGEST_LINE + 1):
        rest = line
        while len(rest) > _LONGEST_LINE and not rest.endswith(b"\n"):
            rest = sys.stdin.buffer.readline(_LONGEST_LINE + 1)
        yield line


def _parsed(line: bytes) -> dict[str, Any]:
    if len(line) > _LONGEST_LINE:
        raise BadInputError(f"the query is over the limit of {MAX_QUERY_BYTES:,} bytes")
    try:
        asked = json.loads(line.decode("utf-8-sig", "replace"), strict=False, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"not JSON ({error})") from error
    if not isinstance(asked, dict):
        raise BadInputError('expected an object such as {"id": 1, "query": "..."}')
    return asked
