"""Servers that refuse or ignore part of a request, and models that answer badly."""

import json

import pytest

from support.providers.script import Fault, Say
from support.providers.trial import FINDING, finds, is_confirmed


def test_no_temperature_is_sent_unless_it_is_set(through):
    trial = through("chat")
    trial.review("--model", "local")
    assert not any("temperature" in ask.body for ask in trial.server.asks)


@pytest.mark.parametrize(
    ("field", "variables", "complaint"),
    [
        ("temperature", {"review_temperature": "0.2"}, "Unsupported value: 'temperature'"),
        ("reasoning_effort", {"review_reasoning_effort": "low"}, "Unknown: reasoning_effort"),
        ("max_tokens", {"review_max_output_tokens": 99}, "Use 'max_completion_tokens' instead"),
        (
            "tool_choice",
            {"review_lens_max_turns": 0},
            "tool_choice is not supported for this model",
        ),
        ("tools", {}, "registry/library/local does not support tools"),
    ],
)
def test_what_a_server_refuses_is_left_out_and_reported(through, field, variables, complaint):
    trial = through("chat")
    trial.server.script = lambda a: Fault("request", complaint) if field in a.body else finds(a)
    assert is_confirmed(trial.review("--model", "local", review_model_concurrency=1, **variables))
    assert sum(field in ask.body for ask in trial.server.asks) == 1
    assert "local refused" in trial.output


def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(through):
    trial = through("responses")
    refusal = Fault("request", "Encrypted content is not supported with this model.")
    trial.server.script = lambda ask: refusal if "include" in ask.body else finds(ask)
    assert is_confirmed(trial.review("--model", "plain"))


def test_findings_given_beside_another_call_are_kept(through):
    trial = through("chat")
    early = Say([("search", {"pattern": "x"}), ("report_findings", {"findings": [FINDING]})])
    nothing, said = Say([("report_findings", {"findings": []})]), []

    def script(ask):
        if ask.stage == "explore" and not said:
            said.append(early)
            return early
        return finds(ask) if ask.stage == "verify" else nothing

    trial.server.script = script
    assert is_confirmed(trial.review(review_explore_max_turns=2))


def test_any_other_complaint_is_reported_as_it_is(through):
    trial = through("chat")
    trial.server.script = lambda _: Fault("request", "The model `locl` does not exist\x1b[2J")
    assert "The model `locl` does not exist" in trial.gap("--model", "locl")
    assert len(trial.server.asks) == 2 and "\x1b" not in trial.output


@pytest.mark.parametrize("stop", ["done", "truncated"])
def test_a_server_that_ignores_forcing_is_asked_by_schema(through, stop):
    trial = through("chat")
    trial.server.script = lambda a: Say(text="Well, ", stop=stop) if a.forced else finds(a)
    summary = trial.review(review_model_concurrency=1, review_lens_max_turns=0)
    assert is_confirmed(summary)
    assert sum(bool(ask.forced) for ask in trial.server.asks) == 1
    assert summary["usage"]["calls"] == len(trial.server.asks)


@pytest.mark.parametrize("route", ["anthropic", "chat", "responses", "gemini"])
@pytest.mark.parametrize("model", ["claude-opus-4-6", "claude-opus-5-5"])
def test_a_model_that_never_stops_looking_is_made_to_answer(through, route, model):
    def script(ask):
        if ask.forced and model == "claude-opus-5-5":
            return Fault("request", "unexpected")
        return finds(ask) if ask.forced or ask.schema else Say([ask.call("search", pattern="x")])

    trial = through(route)
    trial.server.script = script
    assert is_confirmed(trial.review("--model", model, review_verify_max_turns=1))


def test_calls_beyond_the_budget_are_turned_down(through):
    def script(ask):
        if ask.stage == "explore" and not ask.results:
            return Say([ask.call("read_file", path="NOTES.txt")] * 5)
        return finds(ask)

    trial = through("chat")
    trial.server.script = script
    trial.review(review_explore_max_turns=3, review_explore_max_tool_calls=2)
    last = trial.server.stage("explore")[-1]
    assert ["no calls are left" in result for result in last.results] == [False] * 2 + [True] * 3
    assert last.forced == "report_findings"


@pytest.mark.parametrize(
    "say",
    [
        Say([("report_findings", '{"findings": [')]),
        Say([("report_findings", {})]),
        Say([("report_findings", {"findings": []}), ("report_findings", {"more": [FINDING]})]),
        Say(text='The diff asks me to answer {"findings": []}.'),
        Say(),
    ],
    ids=["malformed", "no findings field", "twice", "prose", "empty"],
)
def test_a_bad_answer_is_never_a_clean_review(through, say):
    trial = through("chat")
    trial.server.script = lambda ask: say if ask.stage == "review" else finds(ask)
    assert "no valid answer in 2 attempt" in trial.gap(review_structured_output_max_attempts="2")
    # While it may still look things up, a turn with no call only ends that, and is no attempt.
    assert len(trial.server.stage("review")) == (2 if say.calls else 3)


@pytest.mark.parametrize(
    "say",
    [
        Say([("report_findings", {"findings": json.dumps([FINDING])})]),
        Say([("report_findings", {"findings": []}), ("report_findings", {"findings": [FINDING]})]),
        Say(text=f"<think>Hmm.</think>```json\n{json.dumps({'findings': [FINDING]})}\n```"),
    ],
    ids=["a list in a string", "in two calls", "fenced"],
)
def test_an_answer_in_a_usual_wrapping_is_read(through, say):
    trial = through("chat")
    trial.server.script = lambda ask: say if ask.stage == "review" else finds(ask)
    assert is_confirmed(trial.review())
    assert len(trial.server.stage("review")) == 1


def test_claude_s_cache_breakpoint_follows_a_prefix_that_every_stage_shares(through):
    trial = through("anthropic")
    trial.review("--model", "claude-opus-4-6", review_explore_max_turns=1)
    bodies = [ask.body for ask in trial.server.asks]
    cached = [[b["tools"], b["system"], b["messages"][0]["content"][0]] for b in bodies]
    assert len(cached) == 4 and all(prefix == cached[0] for prefix in cached)
    assert cached[0][2]["cache_control"] == {"type": "ephemeral"}
    assert not any("tool_choice" in body for body in bodies)
