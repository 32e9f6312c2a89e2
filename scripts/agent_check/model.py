"""A model on loopback that follows a script in each vendor's streaming API, and keeps what it was sent."""

import itertools
import json
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .steps import SUBTASK_MARK, Call, Delegate, Later, Step

Translate = Callable[[Step], list[Call | str]]
"""Gives the turns in which one client's model takes a step."""

_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")
_GEMINI_ROUTING = json.dumps({"complexity_score": 1, "complexity_reasoning": "Scripted."})
Json = dict[str, Any]

FRESH_TOKENS, CACHED_TOKENS, WRITTEN_TOKENS = 200, 800, 30
READ_TOKENS = FRESH_TOKENS + CACHED_TOKENS
"""Every reply reports the same usage."""


class Chat:
    """The script of one conversation, and afterwards what its model received. The model's own words are left out."""

    def __init__(self, steps: Iterable[Step], translate: Translate, last_turn: Call | str = "Done.") -> None:
        self.requests: list[list[str]] = []
        """The strings of each request."""
        self.subagent: Chat | None = None
        self.screen = ""
        """What the client printed."""
        self.finished = threading.Event()
        self._steps = deque(steps)
        self._translate = translate
        self._last_turn = last_turn
        self._turns: deque[Call | str] = deque()
        self._answered_in: dict[Step, int] = {}

    @property
    def first(self) -> str:
        """The text of the first request."""
        return self._text(0)

    @property
    def last(self) -> str:
        """The text of the last request, which holds the whole conversation."""
        return self._text(-1)

    def result_of(self, step: Step) -> str:
        """What was new in the request that followed this step: the tool's result, and whatever hooks added."""
        number = self._answered_in.get(step, len(self.requests))
        if number >= len(self.requests):
            raise UnfinishedChatError(f"the model got no result for {step}: {self.screen[-500:]}")
        return "\n".join(Counter(self.requests[number]) - Counter(self.requests[number - 1]))

    def next_turn(self, strings: list[str]) -> Call | str:
        """Notes a request, and gives the model's reply to it."""
        self.requests.append(strings)
        if not self._turns and self._steps:
            self._begin(self._steps.popleft())
        if not self._turns:
            self.finished.set()
            return self._last_turn
        turn = self._turns.popleft()
        if isinstance(turn, str) and not self._steps:
            self.finished.set()
        return turn

    def _begin(self, listed: Step) -> None:
        step = listed.choose(self.last) if isinstance(listed, Later) else listed
        turns = self._translate(step)
        if isinstance(step, Delegate):
            *turns, subagents_last_turn = turns
            self.subagent = Chat(step.steps, self._translate, subagents_last_turn)
        self._turns.extend(turns)
        self._answered_in[listed] = len(self.requests) + len(turns) - 1

    def _text(self, number: int) -> str:
        if not self.requests:
            raise UnfinishedChatError(f"the model got no request: {self.screen[-500:]}")
        return "\n".join(self.requests[number])


class UnfinishedChatError(Exception):
    """The client stopped before the part of the script that a check asks about."""


class Model(ThreadingHTTPServer):
    """Serves the APIs of Anthropic, OpenAI and Gemini. Each agent has a made-up key, which chooses its chat."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chats: dict[str, Chat] = {}
        self.numbers = itertools.count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def turn_for(self, key: str, body: Json) -> Call | str:
        """The reply to a request. One without tools, as for a title or for routing, does not use up the script."""
        messages = body.get("messages") or body.get("input") or body.get("contents") or []
        if not body.get("tools") and not any(message.get("type") == "additional_tools" for message in messages):
            return _GEMINI_ROUTING if "contents" in body else "A scripted conversation"
        if body.get("text", {}).get("format"):  # Codex asks for a title with all its tools on offer
            return json.dumps({"title": "A scripted conversation"})
        chat, strings = self.chats[key], list(_strings_from_client(body))
        if chat.subagent and _holds_subtask(messages):
            return chat.subagent.next_turn(strings)
        return chat.next_turn(strings)


def _holds_subtask(messages: list[Json]) -> bool:
    given = [message for message in messages if message.get("role") == "user" or message.get("type") == "agent_message"]
    return SUBTASK_MARK in json.dumps(given)


def _strings_from_client(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings_from_client(item)
    elif isinstance(value, dict) and not _is_from_model(value):
        yield from _strings_from_client(list(value.values()))


def _is_from_model(message: Json) -> bool:
    return message.get("role") in ("assistant", "model") or message.get("type") in ("function_call", "custom_tool_call")


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        action = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if action not in ("messages", "responses", "generateContent", "streamGenerateContent"):
            self.send_error(404)
            return
        key = next(filter(None, map(self.headers.get, _KEY_HEADERS))).removeprefix("Bearer ")
        turn, number = self.server.turn_for(key, body), next(self.server.numbers)
        match action:
            case "messages":
                self._send("text/event-stream", _event_stream(_anthropic_events(turn, number, body["model"])))
            case "responses":
                self._send("text/event-stream", _event_stream(_openai_events(turn, number)))
            case "streamGenerateContent":
                self._send("text/event-stream", _event_stream([_gemini_reply(turn, number)]))
            case "generateContent":
                self._send("application/json", json.dumps(_gemini_reply(turn, number)))

    def do_GET(self) -> None:
        self.send_error(404)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps quiet."""

    def _send(self, content_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _anthropic_events(turn: Call | str, number: int, model: str) -> list[Json]:
    """For `/v1/messages`."""
    if isinstance(turn, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": turn.name, "input": {}}
        delta, stop_reason = {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, stop_reason = {"type": "text_delta", "text": turn}, "end_turn"
    usage = {"input_tokens": FRESH_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 0}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": WRITTEN_TOKENS}},
        {"type": "message_stop"},
    ]


def _openai_events(turn: Call | str, number: int) -> list[Json]:
    """For `/v1/responses`."""
    if isinstance(turn, str):
        content = [{"type": "output_text", "text": turn}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    else:
        item = {"call_id": f"call_{number}", "name": turn.name, "namespace": turn.namespace}
        if isinstance(turn.arguments, str):
            item |= {"type": "custom_tool_call", "input": turn.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(turn.arguments)}
    usage = {
        "input_tokens": READ_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": WRITTEN_TOKENS,
        "total_tokens": READ_TOKENS + WRITTEN_TOKENS,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _gemini_reply(turn: Call | str, number: int) -> Json:
    """For `:generateContent`, and the only event of `:streamGenerateContent`."""
    part = {"text": turn} if isinstance(turn, str) else {"functionCall": {"name": turn.name, "args": turn.arguments}}
    usage = {
        "promptTokenCount": READ_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": WRITTEN_TOKENS,
        "totalTokenCount": READ_TOKENS + WRITTEN_TOKENS,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"responseId": f"reply-{number}", "candidates": [candidate], "usageMetadata": usage}


def _event_stream(events: list[Json]) -> str:
    """The body of a `text/event-stream` response."""
    lines = []
    for event in events:
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    return "".join(lines)
