"""Reviews by a real llama.cpp server. They prove the protocol, and nothing of review quality."""

import json
from pathlib import Path

import pytest

from support.providers import llama

pytestmark = pytest.mark.exhaustive

# Left to itself this model writes findings without end, and reads a whole prompt for minutes. So
# the server's template shortens each message, and shows the model answers to copy.
COACHING = """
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


def review(playrunner, repo, env):
    modest = {"review_max_output_tokens": 24, "review_model_concurrency": 1}
    arguments = ["--json", "--repo", repo, "--model", "local", "-e", json.dumps(modest)]
    with playrunner.start("review", *arguments, env=env) as process:
        stdout, stderr = process.communicate()
    summary = Path(json.loads(stdout)["targets"][0]["summary_path"]).read_text()
    return json.loads(summary), stdout + stderr


def test_a_review_completes_although_the_server_ignores_forcing(playrunner, defective, tmp_path):
    options = ["--ctx-size", 2048, "--chat-template", COACHING]
    with llama.serving(tmp_path / "log", *options) as url:
        summary, output = review(playrunner, defective, {"OPENAI_BASE_URL": f"{url}/v1"})
    assert (summary["verdict"], summary["gaps"]) == ("READY_FOR_HUMAN_REVIEW", [])
    assert "answers by JSON schema" in output
    usage = summary["usage"]
    assert usage["models"] == ["smollm"] and usage["cost_usd"] is None
    assert usage["usage"]["input_tokens"] > usage["usage"]["cache_read_tokens"] > 0


@pytest.mark.parametrize(("name", "path"), [("OPENAI", "/v1"), ("ANTHROPIC", "")])
def test_a_context_that_is_too_small_is_named(playrunner, defective, tmp_path, name, path):
    with llama.serving(tmp_path / "log", "--ctx-size", 256) as url:
        env = {f"{name}_BASE_URL": url + path, f"{name}_API_KEY": "none"}
        summary, _ = review(playrunner, defective, env)
    assert summary["verdict"] == "INCOMPLETE"
    assert "review_context_window" in summary["gaps"][0]
