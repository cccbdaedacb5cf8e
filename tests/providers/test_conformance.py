"""What every route must do, through the real binary."""

import dataclasses

import pytest

from support.providers.credentials import AWS_SESSION, GOOGLE_TOKEN, KEY
from support.providers.script import CACHED, INPUT, OUTPUT, THINKING, Fault, Say
from support.providers.server import AGENT_ROUTES, HTTP_ROUTES, ROUTES
from support.providers.trial import NOTE, finds, is_confirmed, looks_first

every_route = pytest.mark.parametrize("route", ROUTES)
http_routes = pytest.mark.parametrize("route", HTTP_ROUTES)
PRICE = {"input_per_million": 10, "output_per_million": 100, "cache_read_per_million": 1}


@every_route
def test_a_structured_answer_with_its_usage_cost_and_real_model(through, route):
    trial = through(route)
    trial.server.script = lambda ask: dataclasses.replace(finds(ask), model="really-this")
    summary = trial.review("--model", "asked-for", agent_pricing={"really-this": PRICE})
    assert is_confirmed(summary)
    assert {ask.model for ask in trial.server.asks} == {"asked-for"}
    usage, calls = summary["usage"], len(trial.server.asks)
    assert usage["calls"] == calls == 3
    if route == "cursor":
        assert (usage["cost_usd"], usage["models"]) == (None, ["asked-for"])
        return
    assert usage["models"] == trial.run["models"] == ["really-this"]
    assert usage["usage"] == {
        "input_tokens": calls * INPUT,
        "cache_read_tokens": calls * CACHED,
        "cache_write_tokens": 0,
        "output_tokens": calls * OUTPUT,
        "thinking_tokens": calls * THINKING,
    }
    # 3000 fresh tokens at $10, 6000 cached at $1 and 500 written at $100; Claude Code says its own.
    assert usage["cost_usd"] == pytest.approx(calls * (0.25 if route == "claude-cli" else 0.086))


@every_route
def test_a_tool_loop_sends_thinking_back_unchanged_and_replays_offline(through, route):
    trial = through(route)
    trial.server.script = looks_first
    summary = trial.review()
    assert is_confirmed(summary)
    last = trial.server.stage("verify")[-1]
    assert NOTE in last.results[0] and "gone" in last.results[1] and "sum(" in last.results[2]
    # The stand-in refuses a turn that differs from one that it sent.
    assert len(last.echoed) >= 2 or route in AGENT_ROUTES

    asked = len(trial.server.asks)
    trial.arguments = []
    trial.playrunner.env = {k: v for k, v in trial.playrunner.env.items() if k in ("HOME", "PATH")}
    replayed = trial.playrunner.review("--replay", trial.directory, code=None)
    assert replayed["targets"][0]["findings"] == summary["findings"]
    assert len(trial.server.asks) == asked


@every_route
def test_a_truncated_answer_is_never_a_clean_review(through, route):
    trial = through(route)
    trial.server.script = lambda ask: dataclasses.replace(
        ask.answer({"findings": []}), stop="truncated"
    )
    assert ("no valid answer" if route == "cursor" else "truncated") in trial.gap()


@every_route
def test_a_refusal_is_never_a_clean_review(through, route):
    trial = through(route)
    trial.server.script = lambda _: Say(stop="refused")
    assert ("no valid answer" if route == "cursor" else "refused to answer") in trial.gap()


@every_route
def test_an_invalid_answer_is_sent_back_with_the_complaint(through, route):
    def script(ask):
        if ask.stage == "review" and not any("Not accepted" in text for text in ask.results):
            return Say([("report_findings", {"findings": 7})])
        return finds(ask)

    trial = through(route)
    trial.server.script = script
    assert is_confirmed(trial.review())


@http_routes
def test_a_rate_limit_is_waited_out(through, route):
    trial = through(route)
    asks = trial.server.asks
    trial.server.script = lambda ask: Fault("rate", wait=0.3) if len(asks) == 1 else finds(ask)
    assert is_confirmed(trial.review(review_model_concurrency=1))
    assert asks[1].body == asks[0].body
    assert asks[1].arrived - asks[0].arrived >= 0.3


@every_route
def test_a_spent_quota_stops_the_run_and_is_not_retried(through, route):
    trial = through(route)
    trial.server.script = lambda _: Fault("quota")
    assert "quota" in trial.gap(review_model_concurrency=1)
    assert len(trial.server.asks) == 1


@every_route
def test_a_refused_credential_is_named_and_never_shown(through, route):
    secret = GOOGLE_TOKEN if "vertex" in route else AWS_SESSION if "bedrock" in route else KEY
    trial = through(route)
    trial.server.script = lambda _: Fault("key", f"Incorrect API key: {secret}")
    gap = trial.gap(review_model_concurrency=1)
    assert "authentication" in gap and "Check " in gap
    # Bedrock's 403 may be about streams alone, which have a permission of their own.
    assert len(trial.server.asks) == (2 if route == "bedrock" else 1)
    assert "stream" not in trial.output
    assert secret not in trial.everything_written()


@every_route
def test_input_that_no_split_makes_short_enough_is_named(through, route):
    trial = through(route)
    trial.server.script = lambda _: Fault("too_long")
    assert "review_context_window" in trial.gap()


@pytest.mark.parametrize("route", ["anthropic", "chat", "responses", "gemini"])
@pytest.mark.parametrize("mode", ["auto", "schema"])
def test_a_profile_chooses_how_the_answer_is_demanded(through, route, mode):
    trial = through(route)
    trial.server.script = looks_first
    profiles = {"*": {"answer": mode}}
    turns = {"review_lens_max_turns": 0, "review_verify_max_turns": 2}
    assert is_confirmed(trial.review(review_model_profiles=profiles, **turns))
    assert not any(ask.forced for ask in trial.server.asks)
    for stage in ("review", "verify"):
        assert bool(trial.server.stage(stage)[-1].schema) == (mode == "schema")
