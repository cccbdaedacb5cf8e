"""Runs in the official SDKs' environment, for test_sdks.py. JSON in, JSON out.

It drives each stand-in with that provider's own client, and checks playrunner's requests against
the SDK's request types.
"""

import json
import sys

import anthropic
import jsonschema
import openai
import pydantic
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google import genai
from google.oauth2.credentials import Credentials
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

JOB = json.load(sys.stdin)
KEY, TOKEN, AWS = JOB["key"], JOB["google_token"], JOB["aws"]
STRICT = {"max_retries": 0, "_strict_response_validation": True}
SCHEMA = {"type": "object", "properties": {"findings": {"type": "array", "items": {}}}}


def messages(client, prompt):
    tools = [{"name": "report", "input_schema": SCHEMA}]
    turns = [{"role": "user", "content": prompt}]
    reply = client.messages.create(model="m", max_tokens=9, tools=tools, messages=turns)
    calls = [block.name for block in reply.content if block.type == "tool_use"]
    read = reply.usage.input_tokens + reply.usage.cache_read_input_tokens
    return [calls, reply.stop_reason, read, reply.usage.output_tokens]


def chat(client, prompt):
    tools = [{"type": "function", "function": {"name": "report", "parameters": SCHEMA}}]
    turns = [{"role": "user", "content": prompt}]
    reply = client.chat.completions.create(model="m", tools=tools, messages=turns)
    choice = reply.choices[0]
    calls = [call.function.name for call in choice.message.tool_calls]
    stop = "refusal" if choice.message.refusal else choice.finish_reason
    return [calls, stop, reply.usage.prompt_tokens, reply.usage.completion_tokens]


def responses(client, prompt):
    tools = [{"type": "function", "name": "report", "parameters": SCHEMA, "strict": False}]
    turns = [{"role": "user", "content": prompt}]
    reply = client.responses.create(model="m", tools=tools, input=turns)
    calls = [item.name for item in reply.output if item.type == "function_call"]
    parts = [part.type for item in reply.output if item.type == "message" for part in item.content]
    stop = "refusal" if "refusal" in parts else reply.status
    return [calls, stop, reply.usage.input_tokens, reply.usage.output_tokens]


def generate(client, prompt):
    tools = [{"function_declarations": [{"name": "report"}]}]
    reply = client.models.generate_content(model="m", contents=prompt, config={"tools": tools})
    usage = reply.usage_metadata
    written = usage.candidates_token_count + usage.thoughts_token_count
    calls = [call.name for call in reply.function_calls or ()]
    return [calls, reply.candidates[0].finish_reason.value, usage.prompt_token_count, written]


def client_for(route, url):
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
        case "chat" | "responses" | "azure" | "stub":
            base = f"{url}/openai/v1" if route == "azure" else f"{url}/v1"
            ask = responses if route == "responses" else chat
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


def outcome(ask, client, prompt):
    try:
        return ask(client, prompt)
    except (anthropic.APIStatusError, openai.APIStatusError) as error:
        return error.status_code
    except genai.errors.APIError as error:
        return error.code


def closed(schema):
    """`schema`, with every object refusing the fields that it does not name."""
    for definition in [schema, *schema["$defs"].values()]:
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return jsonschema.Draft202012Validator(schema)


def check_gemini(body):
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


def complaints(dialect, bodies):
    if dialect == "Gemini":
        for body in bodies:
            check_gemini(body)
        return []
    kind = {
        "Anthropic": MessageCreateParamsNonStreaming,
        "Chat": CompletionCreateParamsNonStreaming,
        "Responses": ResponseCreateParamsNonStreaming,
    }[dialect]
    validator = closed(pydantic.TypeAdapter(kind).json_schema())
    errors = [jsonschema.exceptions.best_match(validator.iter_errors(body)) for body in bodies]
    return [f"{error.json_path}: {error.message[-300:]}" for error in errors if error]


seen = {}
for route, (url, prompts) in JOB["servers"].items():
    ask, client = client_for(route, url)
    seen[route] = {prompt: outcome(ask, client, prompt) for prompt in prompts}
faults = {dialect: complaints(dialect, bodies) for dialect, bodies in JOB["requests"].items()}
json.dump({"seen": seen, "complaints": faults}, sys.stdout)
