"""The reported quirks of local servers and gateways. None may cost a finding or leave a gap."""

import itertools
import json

import pytest

from support.providers.script import Fault, Raw, Say
from support.providers.server import ADAPTERS
from support.providers.trial import at_first, finds, is_whole, looks_first, varied

LOCAL = ["--model", "local"]


def calls_as_text(ask):
    """The server has no parser for the model's calls. Schemas work."""
    say = finds(ask)
    if ask.schema:
        return say
    ((name, arguments),) = say.calls
    return Say(text=json.dumps({"name": name, "arguments": arguments}))


def thinks_in_arguments(ask):
    say = finds(ask)
    thought = '<think>Is it {"findings": []}? No.</think>\n'
    return say if ask.schema else Say([(n, thought + json.dumps(given)) for n, given in say.calls])


def garbles_calls(ask):
    return finds(ask) if ask.schema else Say(text="<|call|>report(findings=…")


@pytest.mark.parametrize("route", ADAPTERS)
def test_calls_that_arrive_as_text_are_read(through, route):
    trial = through(route)
    trial.server.script = calls_as_text
    assert is_whole(trial.review(*LOCAL))


@pytest.mark.parametrize("route", ["chat", "responses"])
def test_thinking_inside_the_arguments_is_passed_over(through, route):
    trial = through(route)
    trial.server.script = thinks_in_arguments
    assert is_whole(trial.review(*LOCAL))


@pytest.mark.parametrize("route", ADAPTERS)
def test_the_way_of_asking_that_worked_is_remembered(through, route):
    trial = through(route)
    trial.server.script = garbles_calls
    assert is_whole(trial.review(*LOCAL, review_model_concurrency=1))
    # The verifier may look things up first. When it must answer, no other way is tried again.
    assert [bool(ask.schema) for ask in trial.server.stage("verify")] == [False, True]


def test_a_sample_that_the_server_could_not_parse_is_drawn_again(through):
    error = {"code": "tool_use_failed", "message": "Failed to call a function. See the prompt."}
    body = json.dumps({"error": {**error, "failed_generation": "<function=report_findings{"}})
    trial = through("chat")
    trial.server.script = at_first(lambda _: Raw(400, "application/json", [body.encode()]))
    assert is_whole(trial.review(*LOCAL))


@pytest.mark.parametrize("delivery", ["stream", "plain"])
def test_an_answer_that_is_filed_as_reasoning_is_read(through, delivery):
    def script(ask):
        say = finds(ask)
        return Say(thought=json.dumps(say.json), delivery=delivery) if ask.schema else say

    trial = through("chat")
    trial.server.script = script
    assert is_whole(trial.review(*LOCAL, review_model_profiles={"*": {"answer": "schema"}}))


@pytest.mark.parametrize(
    "say",
    [
        Say(thought='If all is well I say {"findings": []}. First, the division'),
        Say(thought='{"findings": []}', stop="truncated"),
        Say(thought='{"findings": []}', text="There is a division by zero."),
        Say(text='{"name": "search", "arguments": {"findings": []}}'),
        Say([("report_findings", '<think>Perhaps {"findings": []}')]),
    ],
    ids=["musing", "truncated", "contradicted", "another function", "unclosed thinking"],
)
def test_what_only_resembles_an_answer_is_never_a_clean_review(through, say):
    trial = through("chat")
    trial.server.script = lambda _: say
    assert trial.gap(*LOCAL)


def test_a_server_that_refuses_a_user_message_after_a_result_gets_its_answer(through):
    def script(ask):
        roles = [message["role"] for message in ask.body["messages"]]
        if ("tool", "user") in itertools.pairwise(roles):
            return Fault("request", "Unexpected role 'user' after role 'tool'")
        return looks_first(ask)

    trial = through("chat")
    trial.server.script = script
    assert is_whole(trial.review(*LOCAL, review_verify_max_turns=2))


def test_a_server_that_streams_unasked_is_read(through):
    trial = through("chat")
    trial.server.script = varied(delivery="stream")
    assert is_whole(trial.review(*LOCAL, review_model_profiles={"*": {"refuses": ["streaming"]}}))
    assert [ask.body["stream"] for ask in trial.server.asks] == [False] * 3


@pytest.mark.parametrize(
    ("route", "field"), [("chat", "max_tokens"), ("azure-chat", "max_completion_tokens")]
)
def test_the_output_limit_has_the_name_that_the_server_knows(through, route, field):
    trial = through(route)
    assert is_whole(trial.review(*LOCAL, review_max_output_tokens=999))
    for ask in trial.server.asks:
        assert {k: v for k, v in ask.body.items() if k.startswith("max_")} == {field: 999}
