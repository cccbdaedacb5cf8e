"""Each API's reply as a stream of small events, made from the body of its plain reply."""

import base64
import itertools
import json
import re
import struct
import zlib
from collections.abc import Iterator

from support.stub_model import Json

PIECE = 7


def pieces(text: str) -> list[str]:
    """Short pieces, or at most about a hundred."""
    size = max(PIECE, len(text) // 100)
    return [text[start : start + size] for start in range(0, len(text), size)]


def fragments(data: bytes) -> list[bytes]:
    """`data`, broken inside every multi-byte character and regardless of where events end."""
    inside = [found.end() for found in re.finditer(rb"[\xc2-\xf4]", data)]
    cuts = sorted({*range(0, len(data), 61), *inside, len(data)})
    return [data[start:end] for start, end in itertools.pairwise(cuts)]


def encoded(event: Json) -> bytes:
    return json.dumps(event, ensure_ascii=False).encode()


def only(body: Json, *names: str) -> Json:
    return {name: body[name] for name in names if name in body}


class Stream:
    """Server-sent events. A stream without its `ending` is unfinished, whatever it has said."""

    content_type = "text/event-stream; charset=utf-8"
    heartbeat = b": keep-alive\n\n"

    def content(self, body: Json) -> Iterator[Json]:
        raise NotImplementedError

    def ending(self, body: Json, request: Json) -> list[bytes]:
        raise NotImplementedError

    def frame(self, event: Json) -> bytes:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return name.encode() + b"data: " + encoded(event) + b"\n\n"

    def failure(self, headers: dict[str, str], error: Json) -> bytes:
        """The event for what would have been an error reply, had the stream not begun."""
        return self.frame(error)


class AnthropicStream(Stream):
    heartbeat = b'event: ping\ndata: {"type": "ping"}\n\n'

    def content(self, body: Json) -> Iterator[Json]:
        message = {**body, "content": [], "stop_reason": None, "stop_details": None}
        if "usage" in body:
            message["usage"] = {**body["usage"], "output_tokens": 1, "output_tokens_details": None}
        yield {"type": "message_start", "message": message}
        for index, block in enumerate(body["content"]):
            blank, deltas = self.taken_apart(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | blank}
            for kind, name, text in deltas:
                delta = {"type": f"{kind}_delta", name: text}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}

    def taken_apart(self, block: Json) -> tuple[Json, list[tuple[str, str, str]]]:
        """The fields that start out blank, and the deltas that fill them."""
        match block["type"]:
            case "text":
                return {"text": ""}, [("text", "text", text) for text in pieces(block["text"])]
            case "thinking":
                deltas = [("thinking", "thinking", text) for text in pieces(block["thinking"])]
                signature = ("signature", "signature", block["signature"])
                return {"thinking": "", "signature": ""}, [*deltas, signature]
            case "tool_use":
                texts = ["", *pieces(encoded(block["input"]).decode() if block["input"] else "")]
                return {"input": {}}, [("input_json", "partial_json", text) for text in texts]
        return {}, []

    def ending(self, body: Json, request: Json) -> list[bytes]:
        last = {"type": "message_delta", "delta": only(body, "stop_reason", "stop_details")}
        if "usage" in body:
            last["usage"] = only(body["usage"], "output_tokens", "output_tokens_details")
        return [self.frame(last), self.frame({"type": "message_stop"})]


def aws_prelude(head_size: int, payload_size: int) -> bytes:
    lengths = struct.pack(">II", 16 + head_size + payload_size, head_size)
    return lengths + struct.pack(">I", zlib.crc32(lengths))


def aws_frame(headers: dict[str, str], payload: Json) -> bytes:
    """A message of AWS's event stream encoding. Header type 7 is a string."""
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in {**headers, ":content-type": "application/json"}.items()
    )
    data = encoded(payload)
    message = aws_prelude(len(head), len(data)) + head + data
    return message + struct.pack(">I", zlib.crc32(message))


class BedrockStream(AnthropicStream):
    content_type = "application/vnd.amazon.eventstream"

    def __init__(self) -> None:
        self.heartbeat = self.frame({"type": "ping"})

    def frame(self, event: Json) -> bytes:
        payload = {"bytes": base64.b64encode(encoded(event)).decode(), "p": "abcdefgh"}
        return aws_frame({":event-type": "chunk", ":message-type": "event"}, payload)

    def failure(self, headers: dict[str, str], error: Json) -> bytes:
        kind = headers["x-amzn-errortype"]
        names = {":exception-type": kind[0].lower() + kind[1:], ":message-type": "exception"}
        return aws_frame(names, error)


class ChatStream(Stream):
    def chunk(self, body: Json, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        same = only(body, "id", "created", "model")
        return {**same, "object": "chat.completion.chunk", "choices": [choice]}

    def content(self, body: Json) -> Iterator[Json]:
        message = body["choices"][0]["message"]
        yield self.chunk(body, {"role": "assistant"})
        for name in ("reasoning_content", "content", "refusal"):
            for text in pieces(message[name] or ""):
                yield self.chunk(body, {name: text})
        for index, call in enumerate(message["tool_calls"]):
            start = {**call, "function": {**call["function"], "arguments": ""}}
            rest = [{"function": {"arguments": t}} for t in pieces(call["function"]["arguments"])]
            for part in [start, *rest]:
                yield self.chunk(body, {"tool_calls": [{"index": index, **part}]})

    def ending(self, body: Json, request: Json) -> list[bytes]:
        events = [self.chunk(body, {}, body["choices"][0]["finish_reason"])]
        if "usage" in body and request.get("stream_options", {}).get("include_usage"):
            events.append({**events[0], "choices": [], "usage": body["usage"]})
        return [*map(self.frame, events), b"data: [DONE]\n\n"]


class ResponsesStream(Stream):
    def content(self, body: Json) -> Iterator[Json]:
        for number, event in enumerate(self.unnumbered(body)):
            yield {**event, "type": f"response.{event['type']}", "sequence_number": number}

    def unnumbered(self, body: Json) -> Iterator[Json]:
        blank = {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        yield {"type": "created", "response": body | blank}
        for index, item in enumerate(body["output"]):
            added = {"type": "output_item.added", "output_index": index}
            place = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "function_call":
                yield {**added, "item": {**item, "arguments": ""}}
                for text in pieces(item["arguments"]):
                    yield {"type": "function_call_arguments.delta", **place, "delta": text}
                whole = only(item, "name", "arguments")
                yield {"type": "function_call_arguments.done", **place, **whole}
            elif item["type"] == "message":
                yield {**added, "item": {**item, "status": "in_progress", "content": []}}
                yield from self.part(item["content"][0], {**place, "content_index": 0})
            else:
                yield {**added, "item": only(item, "type", "id", "summary")}
            yield {"type": "output_item.done", "output_index": index, "item": item}

    def part(self, part: Json, place: Json) -> Iterator[Json]:
        kind = part["type"]
        name, more = ("refusal", {}) if kind == "refusal" else ("text", {"logprobs": []})
        yield {"type": "content_part.added", **place, "part": {**part, name: ""}}
        for text in pieces(part[name]):
            yield {"type": f"{kind}.delta", **place, "delta": text, **more}
        yield {"type": f"{kind}.done", **place, name: part[name], **more}
        yield {"type": "content_part.done", **place, "part": part}

    def ending(self, body: Json, request: Json) -> list[bytes]:
        number = sum(1 for _ in self.unnumbered(body))
        event = {"type": f"response.{body['status']}", "sequence_number": number, "response": body}
        return [self.frame(event)]

    def failure(self, headers: dict[str, str], error: Json) -> bytes:
        return self.frame({**error["error"], "type": "error", "sequence_number": 0})


class GeminiStream(Stream):
    heartbeat = b'data: {"candidates": [{"content": {"role": "model", "parts": []}}]}\r\n\r\n'

    def frame(self, event: Json) -> bytes:
        return b"data: " + encoded(event) + b"\r\n\r\n"

    def content(self, body: Json) -> Iterator[Json]:
        """Calls come whole, and a signature comes with the last piece of its text."""
        same = only(body, "modelVersion")
        if "usageMetadata" in body:
            same["usageMetadata"] = only(body["usageMetadata"], "promptTokenCount")
        for part in body["candidates"][0]["content"]["parts"]:
            parts = [{**only(part, "thought"), "text": t} for t in pieces(part.get("text", ""))]
            for piece in [*parts[:-1], part | (parts[-1] if parts else {})]:
                yield {"candidates": [{"content": {"role": "model", "parts": [piece]}}], **same}

    def ending(self, body: Json, request: Json) -> list[bytes]:
        last = {**body["candidates"][0], "content": {"role": "model", "parts": [{"text": ""}]}}
        return [self.frame({**body, "candidates": [last]})]


def rejoined(parts: list[Json]) -> list[Json]:
    """Gemini's parts as a plain reply has them. It takes them back in either form."""
    whole: list[Json] = []
    for part in parts:
        last = whole[-1] if whole else {}
        is_open = "text" in last and "thoughtSignature" not in last
        if is_open and "text" in part and last.get("thought") == part.get("thought"):
            whole[-1] = {**part, "text": last["text"] + part["text"]}
        elif part != {"text": ""}:
            whole.append(part)
    return whole
