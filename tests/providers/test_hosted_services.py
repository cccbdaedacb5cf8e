"""What the hosted services need in order to accept a request, and to reason about it."""

import json
import re

import pytest

from support.providers.script import CACHED, INPUT, OUTPUT, Fault, Say
from support.providers.server import HTTP_ROUTES
from support.providers.trial import FINDING, at_first, finds, is_whole, looks_first, varied

CLAUDE_ROUTES = ["anthropic", "claude-vertex", "bedrock", "bedrock-mantle"]
NO_WORKSPACE = [
    "anthropic-workspace-id is required when authenticating with an identity-linked API key",
    "This API key is not scoped to a workspace, so this request must include the "
    "anthropic-workspace-id header",
    "anthropic-workspace-id header must be a valid workspace ID.",
]
NOT_TOGETHER = Fault(
    "request",
    "Function tools with reasoning_effort are not supported for this model in "
    "/v1/chat/completions. Please use /v1/responses instead.",
)


@pytest.mark.parametrize(
    ("env", "headers"),
    [
        ({"ANTHROPIC_WORKSPACE_ID": "wrkspc_1"}, {"anthropic-workspace-id": "wrkspc_1"}),
        ({"ANTHROPIC_WORKSPACE_ID": ""}, {"anthropic-workspace-id": None}),
        (
            {"ANTHROPIC_CUSTOM_HEADERS": "Anthropic-Workspace-Id: wrkspc_2\n\nx-team:a:b "},
            {"anthropic-workspace-id": "wrkspc_2", "x-team": "a:b"},
        ),
    ],
    ids=["named", "blank", "among headers"],
)
def test_the_workspace_is_sent(through, env, headers):
    trial = through("anthropic")
    assert is_whole(trial.review(env=env))
    for ask in trial.server.asks:
        assert {name: ask.headers.get(name) for name in headers} == headers


def test_a_line_that_is_no_header_is_refused_and_not_shown(through):
    trial, env = through("anthropic"), {"ANTHROPIC_CUSTOM_HEADERS": "a: b\nBearer s3cret"}
    said = trial.playrunner("review", "--repo", trial.repo, env=env, code=1).stderr
    assert "line 2 of ANTHROPIC_CUSTOM_HEADERS" in said and "s3cret" not in said


def test_a_secret_in_a_custom_header_is_never_shown(through):
    trial, secret = through("anthropic"), "a-gateway-s-secret-0123456789"
    trial.server.script = lambda _: Fault("key", f"Unknown token {secret}")
    trial.gap(env={"ANTHROPIC_CUSTOM_HEADERS": f"x-gateway-token: {secret}"})
    assert secret not in trial.everything_written()


@pytest.mark.parametrize("complaint", NO_WORKSPACE, ids=["required", "not scoped", "invalid"])
def test_a_missing_workspace_stops_the_run_and_names_the_setting(through, complaint):
    trial = through("anthropic")
    trial.server.script = lambda _: Fault("request", complaint)
    gap = trial.gap(review_model_concurrency=1)
    assert "ANTHROPIC_WORKSPACE_ID" in gap and "model's name" not in gap
    assert len(trial.server.asks) == 1


@pytest.mark.parametrize("route", HTTP_ROUTES)
def test_a_wrong_model_name_stops_the_run_and_names_the_setting(through, route):
    trial = through(route)
    trial.server.script = lambda _: Fault("model")
    gap = trial.gap("--model", "no-such-model", review_model_concurrency=1)
    assert "no-such-model" in gap and "--model" in gap
    # Where streams have a path of their own, a 404 may be about that path.
    assert [ask.streamed for ask in trial.server.asks] in ([True], [True, False])
    assert "stream" not in trial.output


@pytest.mark.parametrize(
    ("route", "name"),
    [
        ("anthropic", "claude-opus-5-5"),
        ("claude-vertex", "claude-opus-5-5"),
        ("bedrock", "global.anthropic.claude-opus-5-5"),
        ("bedrock-mantle", "anthropic.claude-opus-5-5"),
        ("responses", "gpt-6.2-sol"),
        ("azure", "gpt-6.2-sol"),
        ("gemini", "gemini-4-hydrogen"),
        ("gemini-vertex", "gemini-4-hydrogen"),
    ],
)
def test_one_current_model_with_a_price_reviews_and_verifies(through, route, name):
    trial = through(route)
    summary = trial.review(review_max_cost_usd=50)
    assert is_whole(summary) and summary["usage"]["cost_usd"] > 0
    assert {ask.model for ask in trial.server.asks} == {name}


@pytest.mark.parametrize(
    ("route", "name", "fresh", "cached", "written"),
    [
        ("anthropic", "claude-opus-5-5", 4, 0.2, 20),
        ("responses", "gpt-5.6", 5, 0.5, 30),
        ("responses", "gpt-6.2-sol", 2, 0.1, 10),
        ("gemini", "gemini-3.8-flash", 0.75, 0.075, 3.75),
    ],
)
def test_a_call_costs_what_its_maker_charges(through, route, name, fresh, cached, written):
    each = ((INPUT - CACHED) * fresh + CACHED * cached + OUTPUT * written) / 1e6
    assert through(route).review("--model", name)["usage"]["cost_usd"] == pytest.approx(3 * each)


@pytest.mark.parametrize("route", CLAUDE_ROUTES)
@pytest.mark.parametrize("choice", [[], ["--model", "claude-opus-4-6"]], ids=["default", "4.6"])
def test_claude_thinks_and_has_room_to(through, route, choice):
    trial = through(route)
    trial.server.script = looks_first
    assert is_whole(trial.review(*choice, review_verify_max_turns=2))
    for ask in trial.server.asks:
        assert (ask.body["thinking"]["type"], ask.body["max_tokens"]) == ("adaptive", 64000)


def test_a_claude_without_adaptive_thinking_is_not_sent_it(through):
    trial = through("anthropic")
    assert is_whole(trial.review("--model", "claude-haiku-4-5"))
    assert not any(a.body.get("thinking", {}).get("type") == "adaptive" for a in trial.server.asks)


def test_a_server_that_refuses_thinking_goes_without_and_that_is_said(through):
    trial, refusal = through("anthropic"), Fault("request", "adaptive thinking is not supported")
    trial.server.script = lambda ask: refusal if "thinking" in ask.body else finds(ask)
    assert is_whole(trial.review(review_model_concurrency=1))
    kinds = [ask.body.get("thinking", {}).get("type") for ask in trial.server.asks]
    assert kinds == ["adaptive", "enabled", None, None, None]
    assert re.search("refused.*(think|reason)", trial.output)


@pytest.mark.parametrize("route", ["anthropic", "bedrock"])
@pytest.mark.parametrize("delivery", ["stream", "plain"])
def test_the_category_of_claude_s_refusal_is_shown(through, route, delivery):
    details = {"stop_details": {"type": "refusal", "category": "cyber", "explanation": None}}
    trial = through(route)
    trial.server.script = lambda _: Say(stop="refused", extra=details, delivery=delivery)
    assert "cyber" in trial.gap()


def test_a_reply_that_claude_says_broke_its_schema_is_discarded(through):
    trial, failed = through("anthropic"), {"stop_reason": "schema_enforcement_failed"}
    trial.server.script = at_first(varied(lambda ask: ask.answer({"findings": []}), extra=failed))
    assert is_whole(trial.review())


@pytest.mark.parametrize("route", ["azure", "responses"])
@pytest.mark.parametrize("name", ["gpt-5.4", "gpt-5.6", "gpt-6.2-sol"])
def test_gpt_reasons_while_it_has_functions(through, route, name):
    trial = through(route)
    assert is_whole(trial.review("--model", name))
    for ask in trial.server.asks:
        assert ask.functions and ask.body["reasoning"]["effort"] not in ("none", "minimal")


def reasons_only_on_responses(ask):
    if ask.route == "chat" and ask.functions and ask.body.get("reasoning_effort") != "none":
        return NOT_TOGETHER
    return looks_first(ask)


@pytest.mark.parametrize("name", ["gpt-5.6", "gpt-6.2-sol", "a-gateway-s-alias"])
def test_a_gateway_that_cannot_reason_with_functions_is_asked_by_responses(through, name):
    trial = through("chat", also=["responses"])
    trial.server.script = reasons_only_on_responses
    assert is_whole(trial.review("--model", name, review_model_concurrency=1))
    routes = [ask.route for ask in trial.server.asks]
    assert routes[-5:] == ["responses"] * 5 and len(routes) <= 6
    assert not any(a.body.get("reasoning", {}).get("effort") == "none" for a in trial.server.asks)


def test_a_gateway_without_responses_reviews_without_reasoning_and_that_is_said(through):
    trial, absent = through("chat", also=["responses"]), Fault("request", "Not Found", status=404)
    trial.server.script = lambda a: absent if a.route != "chat" else reasons_only_on_responses(a)
    summary = trial.review("--model", "gpt-5.6", review_model_concurrency=1)
    assert is_whole(summary)
    assert [ask.body.get("reasoning_effort") for ask in trial.server.asks[-5:]] == ["none"] * 5
    assert sum(ask.route == "responses" for ask in trial.server.asks) == 1
    assert any("reason" in note for note in summary["notes"])


def test_a_user_who_chose_chat_completions_stays_there_without_reasoning(through):
    trial = through("chat")
    trial.server.script = reasons_only_on_responses
    summary = trial.review("--model", "gpt-5.6", review_openai_api="chat")
    assert is_whole(summary) and trial.server.asks[-1].body["reasoning_effort"] == "none"
    assert any("reason" in note for note in summary["notes"])


@pytest.mark.parametrize("reason", ["MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL", "OTHER"])
def test_gemini_is_asked_again_after_an_odd_ending(through, reason):
    trial = through("gemini")
    trial.server.script = at_first(lambda _: Say(candidate={"finishReason": reason}))
    assert is_whole(trial.review())


@pytest.mark.parametrize("route", ["gemini", "gemini-vertex"])
def test_gemini_is_continued_where_it_paused(through, route):
    def script(ask):
        if ask.stage != "review":
            return finds(ask)
        text = json.dumps(ask.answer({"findings": [FINDING]}).json)
        if ask.body.get("continuationToken") == "cGF1c2Vk":
            return Say(text=text[40:])
        paused = {"finishReason": "CONTINUATION", "continuationToken": "cGF1c2Vk"}
        return Say(text=text[:40], candidate=paused)

    trial = through(route)
    trial.server.script = script
    profiles = {"*": {"answer": "schema"}}
    summary = trial.review(review_model_profiles=profiles, review_lens_max_turns=0)
    assert is_whole(summary)
    first, second = trial.server.stage("review")
    assert second.body == {**first.body, "continuationToken": "cGF1c2Vk"}
    assert summary["usage"]["usage"]["input_tokens"] == 4 * INPUT


def test_gemini_is_not_continued_without_end(through):
    trial, paused = through("gemini"), {"finishReason": "CONTINUATION", "continuationToken": "YQ=="}
    trial.server.script = varied(lambda ask: ask.answer({"findings": []}), candidate=paused)
    trial.gap()
    assert len(trial.server.asks) < 100
