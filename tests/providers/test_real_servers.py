"""Reviews by real llama.cpp and Ollama. They prove the protocol, and nothing of review quality."""

import json
from pathlib import Path

import pytest

from support.providers import llama

pytestmark = pytest.mark.exhaustive

# Left to itself this model writes findings without end, and reads a whole prompt for minutes. So
# each server's template shortens the messages, and shows the model an answer to copy.
CALL = '<tool_call>\n{"name": "report_findings", "arguments": {"findings": []}}\n</tool_call>'
EXAMPLES = (
    f"<|im_start|>assistant\n{CALL}<|im_end|>\n<|im_start|>user\nRepeat that.<|im_end|>\n" * 4
)
# Both servers learn the form of a call from how the template writes one.
JINJA_CALLING = (
    """
{%- for tool in tools or [] %}{{ tool.function.name }}\n{% endfor -%}
{%- for message in messages -%}
<|im_start|>{{ message.role }}\n{{ (message.content or '')[:200] }}
{%- for call in message.tool_calls or [] -%}
<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor -%}<|im_end|>
{% if loop.first %}"""
    + EXAMPLES
    + """{% endif -%}
{% endfor -%}
{%- if add_generation_prompt -%}<|im_start|>assistant\n{% endif -%}
"""
)
GO_CALLING = (
    """{{ range .Tools }}{{ .Function.Name }}\n{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ printf "%.200s" .Content }}
{{- if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>\n{{ end }}"""
    + EXAMPLES
    + "<|im_start|>assistant\n"
)
JINJA_WITHOUT_CALLS = """
{%- for message in messages -%}
<|im_start|>{{ message.role }}\n{{ (message.content or '')[:200] }}<|im_end|>
{% endfor -%}
{%- if 'JSON schema' in (messages[-1].content or '') -%}
{%- for _ in range(4) -%}
<|im_start|>assistant\n{"findings": []}<|im_end|>\n<|im_start|>user\nRepeat that.<|im_end|>
{% endfor -%}
{%- endif -%}
{%- if add_generation_prompt -%}<|im_start|>assistant\n{% endif -%}
"""
APIS = ["chat", "responses", "messages"]


def review(playrunner, repo, url, api):
    settings = {"review_max_output_tokens": 48, "review_model_concurrency": 1}
    if api == "messages":
        env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
    else:
        env, settings["review_openai_api"] = {"OPENAI_BASE_URL": f"{url}/v1"}, api
    arguments = ["--json", "--repo", repo, "--model", llama.NAME, "-e", json.dumps(settings)]
    with playrunner.start("review", *arguments, env=env) as process:
        stdout, stderr = process.communicate()
    summary = Path(json.loads(stdout)["targets"][0]["summary_path"]).read_text()
    return json.loads(summary), stdout + stderr


@pytest.fixture(scope="module", params=["llama.cpp", "ollama"])
def calling(request, tmp_path_factory):
    """The address of a server whose model calls the function for its findings."""
    directory = tmp_path_factory.mktemp("server")
    if request.param == "ollama":
        server = llama.ollama(directory, GO_CALLING)
    else:
        server = llama.llama_cpp(directory, "--ctx-size", 2048, "--chat-template", JINJA_CALLING)
    with server as url:
        yield url


@pytest.mark.parametrize("api", APIS)
def test_a_review_completes_on_every_api(playrunner, defective, calling, api):
    summary, output = review(playrunner, defective, calling, api)
    assert (summary["verdict"], summary["gaps"]) == ("READY_FOR_HUMAN_REVIEW", [])
    usage = summary["usage"]
    assert (usage["models"], usage["calls"], usage["cost_usd"]) == ([llama.NAME], 2, None)
    assert usage["usage"]["input_tokens"] > usage["usage"]["output_tokens"] > 0
    assert "refused" not in output and "JSON schema" not in output


def test_a_review_completes_although_the_server_ignores_forcing(playrunner, defective, tmp_path):
    options = ["--ctx-size", 2048, "--chat-template", JINJA_WITHOUT_CALLS]
    with llama.llama_cpp(tmp_path, *options) as url:
        summary, output = review(playrunner, defective, url, "chat")
    assert (summary["verdict"], summary["gaps"]) == ("READY_FOR_HUMAN_REVIEW", [])
    assert "answers by JSON schema" in output
    usage = summary["usage"]["usage"]
    assert usage["input_tokens"] > usage["cache_read_tokens"] > 0


@pytest.mark.parametrize("api", APIS)
def test_a_context_that_is_too_small_is_named(playrunner, defective, tmp_path, api):
    with llama.llama_cpp(tmp_path, "--ctx-size", 256) as url:
        summary, _ = review(playrunner, defective, url, api)
    assert summary["verdict"] == "INCOMPLETE"
    assert "review_context_window" in summary["gaps"][0]
