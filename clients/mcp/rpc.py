"""JSON-RPC with one message on each line, as MCP speaks it over standard input and output."""

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, BinaryIO, NamedTuple

Json = dict[str, Any]

_MAX_LINE_BYTES = 16_000_000


class ErrorCode(IntEnum):
    """The protocol errors that this server sends."""

    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    UNSUPPORTED_VERSION = -32022


class ProtocolError(Exception):
    """A request that gets an error in place of a result."""

    def __init__(self, code: ErrorCode, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.fields: Json = {"code": code, "message": message}
        if data:
            self.fields["data"] = data


class Request(NamedTuple):
    """A request from the client, or without an id a notification."""

    id: int | str | None
    method: str
    params: Json
    batch: "Batch | None" = None


class Batch:
    """Messages that came as one array, and whose responses must leave as one."""

    def __init__(self, size: int) -> None:
        self.open = size
        """How many are not yet dealt with."""
        self.responses: list[Json] = []


class Question:
    """A request to the client, whose answer may still be to come."""

    def __init__(self) -> None:
        self.answered = threading.Event()
        self.result: Any = None
        """None until the client answers, and if it answers with an error."""


class Peer:
    """The server's end of a connection. One thread reads its requests; any thread may answer and ask."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending = threading.Lock()
        self._numbers = itertools.count(1)
        self._questions: dict[object, Question] = {}
        self._running: dict[object, threading.Thread] = {}
        self.takes_batches = False

    def requests(self) -> Iterator[Request]:
        """The client's requests and notifications, until its input ends. A malformed one is answered here."""
        while line := self._incoming.readline(_MAX_LINE_BYTES + 1):
            if len(line) > _MAX_LINE_BYTES:
                self._send(_refusal(None, ErrorCode.INVALID_REQUEST, f"a message may have {_MAX_LINE_BYTES:,} bytes"))
                while line and not line.endswith(b"\n"):
                    line = self._incoming.readline(_MAX_LINE_BYTES)
            elif line.strip():
                yield from self._receive(line)
        for question in list(self._questions.values()):
            question.answered.set()

    def answer(self, request: Request, handler: Callable[[Request], Json]) -> None:
        """Sends the handler's result, or its error."""
        self._send(_response(request, handler), request.batch)

    def answer_in_thread(self, request: Request, handler: Callable[[Request], Json]) -> None:
        """Answers while other messages are read. A request that is cancelled meanwhile gets no answer."""

        def work() -> None:
            response = _response(request, handler)
            with self._sending:
                is_wanted = self._running.get(request.id) is thread
                self._write(response if is_wanted else None, request.batch)
                if is_wanted:
                    self._running.pop(request.id, None)

        thread = threading.Thread(target=work, daemon=True)
        with self._sending:  # a client may use an id again as soon as it has read the answer
            self._running[request.id] = thread
        thread.start()

    def cancel(self, request_id: object) -> None:
        """Withholds the answer to a request. Its work goes on."""
        if _is_id(request_id):
            self._running.pop(request_id, None)

    def ask(self, method: str) -> Question:
        """Sends the client a request."""
        question, question_id = Question(), f"ridgeline-{next(self._numbers)}"
        self._questions[question_id] = question
        self._send({"id": question_id, "method": method})
        return question

    def finish(self, seconds: float) -> None:
        """Waits up to `seconds` for the answers under way."""
        end = time.monotonic() + seconds
        for thread in list(self._running.values()):
            thread.join(max(0, end - time.monotonic()))

    def _receive(self, line: bytes) -> Iterator[Request]:
        try:
            parsed = json.loads(line.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            self._send(_refusal(None, ErrorCode.PARSE_ERROR, "a line that is not JSON"))
            return
        batch = Batch(len(parsed)) if self.takes_batches and parsed and isinstance(parsed, list) else None
        for message in parsed if batch else [parsed]:
            request = self._understand(message)
            if isinstance(request, Request):
                yield request._replace(batch=batch)
            if not isinstance(request, Request) or request.id is None:
                self._send(request if isinstance(request, dict) else None, batch)

    def _understand(self, message: Any) -> Request | Json | None:
        """A request, the error that a malformed one gets, or None for the answer to a question of ours."""
        if not isinstance(message, dict):
            return _refusal(None, ErrorCode.INVALID_REQUEST, "a message must be one JSON object")
        message_id = message["id"] if _is_id(message.get("id")) else None
        if "result" in message or "error" in message:
            if question := self._questions.pop(message_id, None):
                question.result = message.get("result")
                question.answered.set()
            return None
        method, params = message.get("method"), message.get("params") or {}
        has_bad_id = message_id is None and message.get("id") is not None
        if has_bad_id or not isinstance(method, str) or not isinstance(params, dict):
            return _refusal(message_id, ErrorCode.INVALID_REQUEST, "the id, method or params has the wrong type")
        return Request(message_id, method, params)

    def _send(self, message: Json | None, batch: Batch | None = None) -> None:
        with self._sending:
            self._write(message, batch)

    def _write(self, message: Json | None, batch: Batch | None) -> None:
        """Writes a message, or keeps it until its batch is whole. None stands for one that needs no response."""
        messages = [{"jsonrpc": "2.0", **message}] if message else []
        if batch:
            batch.open -= 1
            batch.responses += messages
            messages = [] if batch.open else batch.responses
        if not messages:
            return
        line = json.dumps(messages if batch else messages[0], separators=(",", ":"), ensure_ascii=False)
        with suppress(OSError, ValueError):  # the client has left, so its input is about to end
            self._outgoing.write(f"{line}\n".encode("utf-8", "replace"))
            self._outgoing.flush()


def _is_id(value: object) -> bool:
    return isinstance(value, int | str) and not isinstance(value, bool)


def _refusal(request_id: int | str | None, code: ErrorCode, message: str) -> Json:
    """The error for a malformed message. MCP allows no null for an id, so one that is not known is left out."""
    return ({} if request_id is None else {"id": request_id}) | {"error": ProtocolError(code, message).fields}


def _response(request: Request, handler: Callable[[Request], Json]) -> Json:
    try:
        return {"id": request.id, "result": handler(request)}
    except ProtocolError as error:
        return {"id": request.id, "error": error.fields}
    except Exception as error:  # the client would wait for ever
        fault = ProtocolError(ErrorCode.INTERNAL_ERROR, f"a fault in Ridgeline ({error!r}); restart this server")
        return {"id": request.id, "error": fault.fields}
