"""One turn of the model as the events of each vendor's streaming API. Every reply reports the same usage."""

import json
from typing import Any

from .steps import Call

Json = dict[str, Any]

FRESH_TOKENS, CACHED_TOKENS, WRITTEN_TOKENS = 200, 800, 30
READ_TOKENS = FRESH_TOKENS + CACHED_TOKENS


def anthropic_events(turn: Call | str, number: int, model: str) -> list[Json]:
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


def openai_events(turn: Call | str, number: int) -> list[Json]:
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


def gemini_reply(turn: Call | str, number: int) -> Json:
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


def event_stream(events: list[Json]) -> str:
    """The body of a `text/event-stream` response."""
    lines = []
    for event in events:
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    return "".join(lines)
