#!/usr/bin/env python3
"""A Chat Completions server on loopback that answers any schema at once.

It reports no findings unless a test supplies `answer`, a function of the stage
and the request. Run as a script, it prints a URL to use as OPENAI_BASE_URL.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Call:
    """An answer that calls a function by name, with these arguments as they are."""

    name: str
    arguments: Json | str


# Takes the stage and the request; returns fields of the answer, a call, or an HTTP status.
Answer = Callable[[str, Json], Json | Call | int]
ANSWER_FIELDS = {"findings", "evidence_status"}
BLANK = {"string": "", "integer": 1, "number": 1, "boolean": False, "null": None}


def conform(schema: Json, value: Any, root: Json) -> Any:
    """Shape `value` to `schema`: drop unknown keys and fill in required ones."""
    if "$ref" in schema:
        _, section, name = schema["$ref"].split("/")
        return conform(root[section][name], value, root)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        if value is None and {"type": "null"} in options:
            return None
        return conform(options[0], value, root)
    kinds = schema.get("type", "string")
    kinds = kinds if isinstance(kinds, list) else [kinds]
    if value is None and "null" in kinds:
        return None
    if "object" in kinds:
        value = value or {}
        wanted = {*schema.get("required", ()), *value}
        fields = schema.get("properties", {}).items()
        return {k: conform(s, value.get(k), root) for k, s in fields if k in wanted}
    if "array" in kinds:
        return [conform(schema["items"], item, root) for item in value or ()]
    if value is not None:
        return value
    return schema.get("const") or schema.get("enum", [BLANK[kinds[0]]])[0]


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def results(request: Json) -> list[str]:
    """What the functions called so far in this conversation returned."""
    return [text_of(m) for m in request["messages"] if m["role"] == "tool"]


def finding(file: str, line: int, evidence: str, **fields: Any) -> Json:
    """A Major finding, for `{"findings": [...]}`."""
    return {
        "lens": "Functionality",
        "severity": "Major",
        "confidence": "HIGH",
        "file": file,
        "start_line": line,
        "line": line,
        "description": "The value is used without a check.",
        "evidence": evidence,
        "fix": "Check the value first.",
        "replacement": "",
        **fields,
    }


def verdict(evidence: str, status: str = "verified", **fields: Any) -> Json:
    """A verifier's answer that leaves a Major finding Major."""
    return {
        "evidence_status": status,
        "evidence": evidence,
        "rationale": "Traced from the caller.",
        "worst_outcome_category": "crash-dos",
        "reachability": "realistic",
        "trust_boundary": "unclear",
        "silent_failure": False,
        **fields,
    }


def reporting(*findings: Json) -> Answer:
    """A model whose Review lens reports `findings`, and whose verifier confirms them."""

    def answer(stage: str, request: Json) -> Json:
        if stage != "verify":
            return {"findings": list(findings) if stage == "review" else []}
        asked = text_of([m for m in request["messages"] if m["role"] == "user"][-1])
        asked = asked[asked.rfind("<finding") :]
        about = [f for f in findings if f["evidence"] in asked]
        return verdict((about or findings)[0]["evidence"])

    return answer


def calling(call: Call) -> Json:
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    function = {"name": call.name, "arguments": arguments}
    calls = [{"index": 0, "id": "call_1", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def message(request: Json, fields: Json | Call) -> Json:
    """Answer by a reporting function if one is offered, else by the JSON schema."""
    if isinstance(fields, Call):
        return calling(fields)
    offered = [tool["function"] for tool in request.get("tools", ())]
    reporters = [f for f in offered if ANSWER_FIELDS & {*f["parameters"].get("properties", ())}]
    reporters.sort(key=lambda f: not {*fields} & {*f["parameters"]["properties"]})
    if reporters:
        schema = reporters[0]["parameters"]
        return calling(Call(reporters[0]["name"], conform(schema, fields, schema)))
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
    content = conform(schema, fields, schema) if schema else fields
    return {"role": "assistant", "content": json.dumps(content)}


class StubModel(ThreadingHTTPServer):
    """Serves from a background thread; `calls` lists each (stage, request body)."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, answer: Answer = lambda *_: {"findings": []}, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.delay = answer, delay
        self.calls: list[tuple[str, str]] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "stub-model-key"}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def requests(self, stage: str) -> list[Json]:
        return [json.loads(body) for name, body in self.calls if name == stage]

    def prompt(self, stage: str) -> str:
        """All the text that the model was sent in a stage."""
        messages = [m for request in self.requests(stage) for m in request["messages"]]
        return "\n".join(text_of(m) for m in messages)

    def handle_error(self, *args: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*args)


class Handler(BaseHTTPRequestHandler):
    server: StubModel
    disable_nagle_algorithm = True
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        request, stage = json.loads(body), self.headers.get("x-playrunner-stage", "")
        self.request_body = request
        self.server.calls.append((stage, body))
        time.sleep(self.server.delay)
        fields = self.server.answer(stage, request)
        if isinstance(fields, int):
            return self.reply(fields, json.dumps({"error": {"message": "refused by the stub"}}))
        said, streamed = message(request, fields), request.get("stream")
        choice = {
            "index": 0,
            "delta" if streamed else "message": said,
            "finish_reason": "tool_calls" if "tool_calls" in said else "stop",
        }
        tokens = len(body) // 4
        reply = json.dumps(
            {
                "id": "stub",
                "object": "chat.completion.chunk" if streamed else "chat.completion",
                "created": 0,
                "model": request["model"],
                "choices": [choice],
                "usage": {
                    "prompt_tokens": tokens,
                    "completion_tokens": 100,
                    "total_tokens": tokens + 100,
                },
            }
        )
        if streamed:
            return self.reply(200, f"data: {reply}\n\ndata: [DONE]\n\n", "text/event-stream")
        return self.reply(200, reply)

    def reply(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: Any) -> None:
        pass


if __name__ == "__main__":
    print(StubModel().url, flush=True)
    threading.Event().wait()
