"""Runs in the official SDKs' environment, for test_sdks.py. JSON in, JSON out.

It drives each stand-in with that provider's own client, and checks playrunner's requests against
the SDK's request types.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import anthropic
import jsonschema
import openai
import pydantic
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google import genai
from google.oauth2.credentials import Credentials
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

Json = dict[str, Any]
# A reply's calls, why it stopped, its input and output tokens, its text and its thinking.
Seen = list[Any]

JOB = json.load(sys.stdin)
KEY, TOKEN, AWS = JOB["key"], JOB["google_token"], JOB["aws"]
STRICT = {"max_retries": 0, "_strict_response_validation": True}
SCHEMA = {"type": "object", "properties": {"findings": {"type": "array", "items": {}}}}


def messages(client: Any, prompt: str, streamed: bool) -> Seen:
    tools = [{"name": "report", "input_schema": SCHEMA}]
    turns = [{"role": "user", "content": prompt}]
    request = {"model": "m", "max_tokens": 9, "tools": tools, "messages": turns}
    if streamed:
        with client.messages.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.messages.create(**request)
    calls = [[block.name, block.input] for block in reply.content if block.type == "tool_use"]
    text = "".join(block.text for block in reply.content if block.type == "text")
    read = reply.usage.input_tokens + reply.usage.cache_read_input_tokens
    thinking = [block.to_dict() for block in reply.content if "thinking" in block.type]
    return [calls, reply.stop_reason, read, reply.usage.output_tokens, text, thinking]


def chat(client: Any, prompt: str, streamed: bool) -> Seen:
    tools = [{"type": "function", "function": {"name": "report", "parameters": SCHEMA}}]
    request = {"model": "m", "tools": tools, "messages": [{"role": "user", "content": prompt}]}
    if streamed:
        state, options = ChatCompletionStreamState(), {"include_usage": True}
        for chunk in client.chat.completions.create(**request, stream=True, stream_options=options):
            state.handle_chunk(chunk)
        reply = state.current_completion_snapshot
    else:
        reply = client.chat.completions.create(**request)
    message, usage = reply.choices[0].message, reply.usage
    functions = [call.function for call in message.tool_calls or ()]
    calls = [[function.name, json.loads(function.arguments)] for function in functions]
    stop = "refusal" if message.refusal else reply.choices[0].finish_reason
    thinking = getattr(message, "reasoning_content", None)
    text = message.content or ""
    return [calls, stop, usage.prompt_tokens, usage.completion_tokens, text, thinking]


def last_response(client: Any, request: Json) -> Any:
    """The response that ends a stream, which must be what its deltas add up to."""
    with client.responses.stream(**request) as stream:
        *events, last = stream
    if last.type == "error":
        raise openai.OpenAIError(last.message)
    built = {event.item_id: event.snapshot for event in events if hasattr(event, "snapshot")}
    for item in last.response.output:
        if item.type == "function_call":
            assert built[item.id] == item.arguments
        elif item.type == "message" and item.content[0].type == "output_text":
            assert built[item.id] == item.content[0].text
    return last.response


def responses(client: Any, prompt: str, streamed: bool) -> Seen:
    tools = [{"type": "function", "name": "report", "parameters": SCHEMA, "strict": False}]
    request = {"model": "m", "tools": tools, "input": [{"role": "user", "content": prompt}]}
    reply = last_response(client, request) if streamed else client.responses.create(**request)
    called = [item for item in reply.output if item.type == "function_call"]
    calls = [[item.name, json.loads(item.arguments)] for item in called]
    parts = [part.type for item in reply.output if item.type == "message" for part in item.content]
    stop = "refusal" if "refusal" in parts else reply.status
    thinking, usage = reply.output[0].encrypted_content, reply.usage
    return [calls, stop, usage.input_tokens, usage.output_tokens, reply.output_text, thinking]


def generate(client: Any, prompt: str, streamed: bool) -> Seen:
    tools = [{"function_declarations": [{"name": "report"}]}]
    request = {"model": "m", "contents": prompt, "config": {"tools": tools}}
    if streamed:
        replies = list(client.models.generate_content_stream(**request))
    else:
        replies = [client.models.generate_content(**request)]
    parts = [part for reply in replies for part in reply.candidates[0].content.parts]
    calls = [[p.function_call.name, p.function_call.args] for p in parts if p.function_call]
    text = "".join(part.text or "" for part in parts if not part.thought)
    thinking = ["".join(part.text for part in parts if part.thought)]
    thinking += [part.thought_signature.hex() for part in parts if part.thought_signature]
    usage, stop = replies[-1].usage_metadata, replies[-1].candidates[0].finish_reason.value
    written = usage.candidates_token_count + usage.thoughts_token_count
    return [calls, stop, usage.prompt_token_count, written, text, thinking]


def client_for(route: str, url: str) -> tuple[Callable[..., Seen], Any]:
    match route:
        case "anthropic":
            return messages, anthropic.Anthropic(base_url=url, api_key=KEY, **STRICT)
        case "claude-vertex":
            place = {"project_id": "acme", "region": "us-east5", "base_url": f"{url}/v1"}
            return messages, anthropic.AnthropicVertex(access_token=TOKEN, **place, **STRICT)
        case "bedrock":
            return messages, anthropic.AnthropicBedrock(base_url=url, **AWS, **STRICT)
        case "bedrock-mantle":
            base = f"{url}/anthropic"
            return messages, anthropic.AnthropicBedrockMantle(base_url=base, **AWS, **STRICT)
        case "chat" | "responses" | "azure" | "azure-chat" | "stub":
            base = f"{url}/openai/v1" if "azure" in route else f"{url}/v1"
            ask = responses if route in ("responses", "azure") else chat
            return ask, openai.OpenAI(base_url=base, api_key=KEY, **STRICT)
        case "azure-deployment":
            place = {"azure_endpoint": url, "api_version": "2024-10-21"}
            return chat, openai.AzureOpenAI(api_key=KEY, **place, **STRICT)
    options = {"base_url": url, "retry_options": {"attempts": 1}}
    if route == "gemini":
        return generate, genai.Client(
            api_key=KEY, http_options={**options, "api_version": "v1beta"}
        )
    place = {"project": "acme", "location": "us-east5", "credentials": Credentials(TOKEN)}
    return generate, genai.Client(vertexai=True, **place, http_options=options)


def outcome(ask: Callable[..., Seen], client: Any, prompt: str, streamed: bool) -> Seen | Json:
    try:
        return ask(client, prompt, streamed)
    except (anthropic.APIStatusError, openai.OpenAIError) as error:
        return {"status": getattr(error, "status_code", None), "message": str(error)}
    except genai.errors.APIError as error:
        return {"status": error.code, "message": str(error)}


def closed(schema: Json) -> jsonschema.Draft202012Validator:
    """`schema`, with every object refusing the fields that it does not name."""
    for definition in [schema, *schema["$defs"].values()]:
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return jsonschema.Draft202012Validator(schema)


def check_gemini(body: Json) -> None:
    types = genai.types
    kinds = {
        "contents": list[types.Content],
        "systemInstruction": types.Content,
        "tools": list[types.Tool],
        "toolConfig": types.ToolConfig,
        "generationConfig": types.GenerationConfig,
    }
    for name, value in body.items():
        pydantic.TypeAdapter(kinds[name]).validate_json(json.dumps(value))


def complaints(dialect: str, bodies: list[Json]) -> list[str]:
    if dialect == "Gemini":
        for body in bodies:
            check_gemini(body)
        return []
    kind = {
        "Anthropic": MessageCreateParamsStreaming,
        "Chat": CompletionCreateParamsStreaming,
        "Responses": ResponseCreateParamsStreaming,
    }[dialect]
    validator = closed(pydantic.TypeAdapter(kind).json_schema())
    errors = [jsonschema.exceptions.best_match(validator.iter_errors(body)) for body in bodies]
    return [f"{error.json_path}: {error.message[-300:]}" for error in errors if error]


seen, streamed = {}, {}
for route, (url, prompts) in JOB["servers"].items():
    ask, client = client_for(route, url)
    seen[route] = {p: outcome(ask, client, p, False) for p in prompts if p != "error event"}
    streamed[route] = {prompt: outcome(ask, client, prompt, True) for prompt in prompts}
faults = {dialect: complaints(dialect, bodies) for dialect, bodies in JOB["requests"].items()}
json.dump({"seen": seen, "streamed": streamed, "complaints": faults}, sys.stdout)
