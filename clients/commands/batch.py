"""Runs `query --batch`: a line of JSON in, a line of JSON out."""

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
    """Answers each line of stdin, and returns the worst exit code.

    A bad line gets a reply with `error`, the others are still answered, and the exit code tells of it.
    """
    ready = invocation.ask("query", action="warm")
    if ready.error:
        return show(ready)
    fields = {**invocation.fields, **options, "format": "json", "sweep": False}
    worst_code = 0
    for number, line in enumerate(_input_lines(), 1):
        if not line.strip():
            continue
        began, id_json = time.perf_counter(), "null"
        try:
            request = _parse_line(line)
            id_json = _id_as_json(request.get("id"))
            if not isinstance(request.get("query"), str):
                raise BadInputError('"query" must be a string')
            reserve = len(id_json.encode()) + _ADDED_BYTES
            output, code, error, _ = invocation.transport.call(
                "query", {**fields, "text": request["query"], "reserve": reserve}
            )
        except BadInputError as bad_input:
            output, code, error = "", bad_input.exit_code, str(bad_input)
        if error:
            warn(f"line {number}: {error}")
            output = to_json({"status": "none", "pointers": [], "notes": [], "error": error})
        say(f'{{"id":{id_json},"ms":{1000 * (time.perf_counter() - began):.2f},{output[1:]}')
        worst_code = max(worst_code, code)
    return worst_code


def _id_as_json(identifier: Any) -> str:
    try:
        json.dumps(identifier, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise BadInputError("the id cannot be written back as JSON; use a string") from error
    if len((written := to_json(identifier)).encode()) > _LONGEST_ID:
        raise BadInputError(f"the id is over {_LONGEST_ID} bytes")
    return written


def _input_lines() -> Iterator[bytes]:
    """The lines of stdin. An overlong one is cut just past the limit, and the rest of it is passed over."""
    while line := sys.stdin.buffer.readline(_LONGEST_LINE + 1):
        rest = line
        while len(rest) > _LONGEST_LINE and not rest.endswith(b"\n"):
            rest = sys.stdin.buffer.readline(_LONGEST_LINE + 1)
        yield line


def _parse_line(line: bytes) -> dict[str, Any]:
    if len(line) > _LONGEST_LINE:
        raise BadInputError(f"the query is over the limit of {MAX_QUERY_BYTES:,} bytes")
    try:
        request = json.loads(line.decode("utf-8-sig", "replace"), strict=False, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"not JSON ({error})") from error
    if not isinstance(request, dict):
        raise BadInputError('expected an object such as {"id": 1, "query": "..."}')
    return request
