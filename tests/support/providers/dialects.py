"""Each HTTP API: how to read a request, and how to write a reply or an error.

`write` gives the body and the part of it that the next request must send back unchanged.
"""

import json

from support.providers import streams
from support.providers.script import CACHED, INPUT, OUTPUT, THINKING, Ask, Fault, Say, require
from support.stub_model import Json

Reply = tuple[int, dict[str, str], Json]


def spoken(say: Say) -> str:
    return as_text(say.json) if say.json is not None else say.text


def texts(content: str | list[Json] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def wait_header(fault: Fault) -> dict[str, str]:
    return {"retry-after-ms": str(int(fault.wait * 1000))} if fault.wait else {}


class Anthropic:
    stream = streams.AnthropicStream()

    def read(self, body: Json, model: str) -> Ask:
        messages = body["messages"]
        require("max_tokens" in body, "max_tokens: Field required")
        require(json.dumps(body).count('"cache_control"') <= 4, "too many cache breakpoints")
        ask = Ask(model, "\n".join(texts(body.get("system"))))
        open_calls = []
        for message in messages:
            content = message["content"]
            require(content and all(texts(content)), "content must not be empty")
            blocks = [] if isinstance(content, str) else content
            if message["role"] == "assistant":
                ask.echoed.append(content)
                open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
                continue
            results = blocks[: len(open_calls)]
            answered = [block.get("tool_use_id") for block in results]
            require(answered == open_calls, "each tool_use needs its tool_result, ahead of text")
            ask.results += ["".join(texts(block["content"])) for block in results]
            ask.text += "\n" + "\n".join(texts(content))
        ask.functions = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        ask.forced = body.get("tool_choice", {}).get("name")
        thinks = body.get("thinking", {}).get("type") in ("adaptive", "enabled")
        require(not (thinks and ask.forced), "Thinking may not be enabled when a call is forced")
        ask.schema = body.get("output_config", {}).get("format", {}).get("schema")
        return ask

    def write(self, say: Say, model: str, serial: int) -> tuple[Json, list]:
        content = [
            {"type": "thinking", "thinking": "Weighing it…", "signature": f"signed+{serial}=="},
            {"type": "redacted_thinking", "data": f"opaque{serial}"},
        ]
        if spoken(say):
            content.append({"type": "text", "text": spoken(say)})
        for index, (name, arguments) in enumerate(say.calls):
            call = {"id": f"toolu_{serial}_{index}", "name": name, "input": arguments}
            content.append({"type": "tool_use", **call, "caller": {"type": "direct"}})
        done = "tool_use" if say.calls else "end_turn"
        usage = {
            "input_tokens": INPUT - CACHED,
            "cache_read_input_tokens": CACHED,
            "cache_creation_input_tokens": None,
            "output_tokens": OUTPUT,
            "output_tokens_details": {"thinking_tokens": THINKING},
        }
        body = {
            "id": f"msg_{serial}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": {"truncated": "max_tokens", "refused": "refusal"}.get(say.stop, done),
            "usage": usage,
        }
        return body, [content]

    def fault(self, fault: Fault) -> Reply:
        status, kind, message = {
            "key": (401, "authentication_error", "invalid x-api-key"),
            "rate": (429, "rate_limit_error", "Too many requests"),
            "quota": (429, "rate_limit_error", "enforced_spend_limit_reached"),
            "too_long": (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
            "server": (529, "overloaded_error", "Overloaded"),
            "request": (400, "invalid_request_error", ""),
            "model": (404, "not_found_error", "model: no-such-model"),
        }[fault.kind]
        error = {"type": kind, "message": fault.message or message}
        return status, wait_header(fault), {"type": "error", "error": error}


class Bedrock(Anthropic):
    stream = streams.BedrockStream()

    def fault(self, fault: Fault) -> Reply:
        status, kind, message = {
            "key": (403, "UnrecognizedClientException", "The security token is invalid."),
            "rate": (429, "ThrottlingException", "Too many tokens, please wait."),
            "quota": (400, "ServiceQuotaExceededException", "Your request exceeds the quota."),
            "too_long": (400, "ValidationException", "Input is too long for requested model."),
            "server": (503, "ServiceUnavailableException", "Try again."),
            "request": (400, "ValidationException", ""),
            "model": (400, "ValidationException", "The provided model identifier is invalid."),
        }[fault.kind]
        return status, {"x-amzn-errortype": kind}, {"message": fault.message or message}


class OpenAi:
    def fault(self, fault: Fault) -> Reply:
        status, code, message = {
            "key": (401, "invalid_api_key", "Incorrect API key provided"),
            "rate": (429, "rate_limit_exceeded", "Rate limit reached"),
            "quota": (429, "insufficient_quota", "You exceeded your current quota"),
            "too_long": (400, "context_length_exceeded", "Your input exceeds the context window"),
            "server": (500, "server_error", "The server had an error"),
            "request": (400, None, ""),
            "model": (404, "model_not_found", "The model `no-such-model` does not exist"),
        }[fault.kind]
        error = {"message": fault.message or message, "type": "error", "param": None, "code": code}
        return status, wait_header(fault), {"error": error}


class Chat(OpenAi):
    stream = streams.ChatStream()

    def read(self, body: Json, model: str) -> Ask:
        ask, open_calls = Ask(model, ""), []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(open_calls[:1] == [message["tool_call_id"]], "a result without its call")
                open_calls.pop(0)
                ask.results.append(message["content"])
                continue
            require(not open_calls, "tool_calls must be followed by their results")
            if message["role"] == "assistant":
                open_calls = [call["id"] for call in message.get("tool_calls", ())]
                for call in message.get("tool_calls", ()):
                    json.loads(call["function"]["arguments"])
                ask.echoed.append([message.get("reasoning_content"), open_calls.copy()])
            else:
                ask.text += "\n".join(texts(message["content"])) + "\n"
        require(not open_calls, "tool_calls must be followed by their results")
        functions = [tool["function"] for tool in body.get("tools", ())]
        ask.functions = {function["name"]: function["parameters"] for function in functions}
        ask.forced = body.get("tool_choice", {}).get("function", {}).get("name")
        ask.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return ask

    def write(self, say: Say, model: str, serial: int) -> tuple[Json, list]:
        refusal = "I cannot help with that." if say.stop == "refused" else None
        message = {"role": "assistant", "content": spoken(say) or None, "refusal": refusal}
        calls = [
            {
                "id": f"call_{serial}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": as_text(arguments)},
            }
            for index, (name, arguments) in enumerate(say.calls)
        ]
        # As vLLM and llama.cpp send thinking.
        thought = say.thought or f"Weighing it… {serial}"
        message |= {"reasoning_content": thought, "tool_calls": calls}
        reason = "length" if say.stop == "truncated" else "tool_calls" if calls else "stop"
        usage = {
            "prompt_tokens": INPUT,
            "completion_tokens": OUTPUT,
            "total_tokens": INPUT + OUTPUT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens_details": {"reasoning_tokens": THINKING},
        }
        body = {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": 0,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage,
        }
        return body, [[thought, [call["id"] for call in calls]]]


def as_text(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


class Responses(OpenAi):
    stream = streams.ResponsesStream()

    def read(self, body: Json, model: str) -> Ask:
        ask, open_calls, items = Ask(model, body.get("instructions", "")), [], body["input"]
        for index, item in enumerate(items):
            if item.get("type") == "function_call_output":
                require(item["call_id"] in open_calls, "No tool call found for the output")
                open_calls.remove(item["call_id"])
                ask.results.append(item["output"])
            elif item.get("role") == "user":
                ask.text += "\n" + "\n".join(texts(item["content"]))
            else:
                after = items[index - 1].get("type")
                follows = after in ("reasoning", "message", "function_call")
                require(item["type"] == "reasoning" or follows, "its reasoning item is missing")
                open_calls += [item["call_id"]] if item["type"] == "function_call" else []
                ask.echoed.append(item)
        require(not open_calls, "No tool output found for a function call")
        ask.functions = {tool["name"]: tool["parameters"] for tool in body.get("tools", ())}
        ask.forced = body.get("tool_choice", {}).get("name")
        ask.schema = body.get("text", {}).get("format", {}).get("schema")
        return ask

    def write(self, say: Say, model: str, serial: int) -> tuple[Json, list]:
        secret = {"encrypted_content": f"sealed{serial}"}
        output = [{"type": "reasoning", "id": f"rs_{serial}", "summary": [], **secret}]
        part = {"type": "output_text", "text": spoken(say), "annotations": []}
        if say.stop == "refused":
            part = {"type": "refusal", "refusal": "I cannot help with that."}
        if spoken(say) or say.stop == "refused":
            message = {"id": f"msg_{serial}", "role": "assistant", "phase": "final_answer"}
            output.append({"type": "message", **message, "status": "completed", "content": [part]})
        for index, (name, arguments) in enumerate(say.calls):
            ids = {"id": f"fc_{serial}_{index}", "call_id": f"call_{serial}_{index}"}
            call = {"name": name, "arguments": as_text(arguments)}
            output.append({"type": "function_call", **ids, **call})
        cut = say.stop == "truncated"
        usage = {
            "input_tokens": INPUT,
            "output_tokens": OUTPUT,
            "total_tokens": INPUT + OUTPUT,
            "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": THINKING},
        }
        body = {
            "id": f"resp_{serial}",
            "object": "response",
            "created_at": 0,
            "model": model,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": usage,
        }
        return body, output


class Gemini:
    stream = streams.GeminiStream()

    def read(self, body: Json, model: str) -> Ask:
        ask = Ask(model, "\n".join(texts(body.get("systemInstruction", {}).get("parts"))))
        open_calls = []
        for content in body["contents"]:
            parts = content["parts"]
            require(parts, "contents.parts must not be empty")
            if content["role"] == "model":
                ask.echoed.append(streams.rejoined(parts))
                open_calls = [part["functionCall"] for part in parts if "functionCall" in part]
            elif open_calls:
                require(len(parts) == len(open_calls), "one response part for each call part")
                for call, part in zip(open_calls, parts, strict=True):
                    result = part["functionResponse"]
                    require((result["id"], result["name"]) == (call["id"], call["name"]), "ids")
                    ask.results += result["response"].values()
                open_calls = []
            else:
                ask.text += "\n" + "\n".join(texts(parts))
        declared = [f for tool in body.get("tools", ()) for f in tool["functionDeclarations"]]
        ask.functions = {f["name"]: f.get("parametersJsonSchema") for f in declared}
        calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
        ask.forced = calling.get("allowedFunctionNames", [None])[0]
        ask.schema = body.get("generationConfig", {}).get("responseJsonSchema")
        return ask

    def write(self, say: Say, model: str, serial: int) -> tuple[Json, list]:
        parts = [{"text": '{"findings": []}', "thought": True}]
        if spoken(say):
            parts.append({"text": spoken(say)})
        for index, (name, arguments) in enumerate(say.calls):
            call = {"id": f"call_{serial}_{index}", "name": name, "args": arguments}
            parts.append({"functionCall": call})
        parts[-1]["thoughtSignature"] = f"c2ln{serial:04}"
        reason = {"truncated": "MAX_TOKENS", "refused": "SAFETY"}.get(say.stop, "STOP")
        usage = {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT - THINKING,
            "thoughtsTokenCount": THINKING,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
        candidate |= say.candidate
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}, [parts]

    def fault(self, fault: Fault) -> Reply:
        delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo"}
        delay["retryDelay"] = f"{fault.wait}s"
        waits = [delay] if fault.wait else []
        daily = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}
        too_long = "The input token count exceeds the maximum number of tokens allowed"
        status, name, message, details = {
            "key": (400, "INVALID_ARGUMENT", "API key not valid", [{"reason": "API_KEY_INVALID"}]),
            "rate": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota", waits),
            "quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota", [daily]),
            "too_long": (400, "INVALID_ARGUMENT", too_long, []),
            "server": (503, "UNAVAILABLE", "The model is overloaded", []),
            "request": (400, "INVALID_ARGUMENT", "", []),
            "model": (404, "NOT_FOUND", "models/no-such-model is not found", []),
        }[fault.kind]
        error = {"code": status, "status": name, "message": fault.message or message}
        return status, {}, {"error": {**error, "details": details}}
