"""Streams that are whole, broken, slow, endless or refused."""

import itertools
import json
import re
import threading
import time

import pytest

from support.providers.script import BREAKS, INPUT, Fault, Raw, Say
from support.providers.server import ADAPTERS, HTTP_ROUTES
from support.providers.streams import aws_prelude
from support.providers.trial import FINDING, at_first, finds, is_whole, looks_first, varied

http_routes = pytest.mark.parametrize("route", HTTP_ROUTES)
adapters = pytest.mark.parametrize("route", ADAPTERS)
# A dollar for each thousand tokens of input, cached or not.
DEAR = {"dear": {"input_per_million": 1000, "output_per_million": 0}}
MEGABYTE = 1 << 20


@pytest.fixture
def silence():
    """A script that never answers."""
    over = threading.Event()
    yield lambda ask: over.wait() and finds(ask)
    over.set()


@http_routes
def test_every_request_asks_for_a_stream(through, route):
    trial = through(route)
    trial.server.script = looks_first
    assert is_whole(trial.review())
    assert all(ask.streamed for ask in trial.server.asks)


@adapters
@pytest.mark.parametrize("mode", ["auto", "schema"])
def test_characters_that_arrive_in_halves_are_put_together(through, route, mode):
    def script(ask):
        if ask.stage == "review":
            return ask.answer({"findings": [{**FINDING, "description": description}]})
        return finds(ask)

    description = 'The naïve 平均 of "[]" divides by zero 🙂.'
    trial = through(route)
    trial.server.script = script
    summary = trial.review(review_model_profiles={"*": {"answer": mode}})
    assert summary["findings"][0]["description"] == description


@http_routes
def test_a_plain_reply_to_a_request_for_a_stream_is_read(through, route):
    trial = through(route)
    trial.server.script = varied(looks_first, delivery="plain")
    summary = trial.review()
    assert is_whole(summary)
    assert summary["usage"]["usage"]["input_tokens"] == len(trial.server.asks) * INPUT == 5 * INPUT


@pytest.mark.parametrize(
    ("route", "status", "complaint"),
    [
        *[(route, 400, "Unsupported parameter: 'stream'") for route in ADAPTERS],
        *[(route, 404, "Not Found") for route in ("claude-vertex", "bedrock", "gemini")],
        ("gemini-vertex", 405, "Method Not Allowed"),
        ("bedrock", 403, "not authorized to perform: bedrock:InvokeModelWithResponseStream"),
    ],
)
def test_a_server_that_refuses_to_stream_is_asked_once(through, route, status, complaint):
    trial, refusal = through(route), Fault("request", complaint, status=status)
    trial.server.script = lambda ask: refusal if ask.streamed else finds(ask)
    assert is_whole(trial.review(review_model_concurrency=1, review_model_retries=0))
    assert [ask.streamed for ask in trial.server.asks] == [True, False, False, False]


def test_a_server_that_refuses_stream_options_is_not_sent_them_again(through):
    trial, refusal = through("chat"), Fault("request", "Unknown parameter: 'stream_options'")
    trial.server.script = lambda ask: refusal if "stream_options" in ask.body else finds(ask)
    assert is_whole(trial.review(review_model_concurrency=1, review_model_retries=0))
    assert ["stream_options" in ask.body for ask in trial.server.asks] == [True] + [False] * 3


@adapters
def test_a_stream_with_no_usage_is_read(through, route):
    trial = through(route)
    trial.server.script = varied(counted=False)
    assert is_whole(trial.review())
    assert len(trial.server.asks) == 3


@adapters
def test_streams_with_no_usage_still_spend_the_budget(through, route):
    trial = through(route)
    trial.server.script = varied(counted=False)
    capped = {"agent_pricing": DEAR, "review_max_cost_usd": 0.5}
    summary = trial.review("--model", "dear", code=None, **capped)
    assert len(trial.server.asks) == 1 and "review_max_cost_usd" in summary["gaps"][0]


@adapters
@pytest.mark.parametrize("delivery", BREAKS)
def test_a_broken_stream_is_not_believed_but_is_paid_for(through, route, delivery):
    trial = through(route)
    trial.server.script = at_first(varied(lambda a: a.answer({"findings": []}), delivery=delivery))
    summary = trial.review("--model", "dear", agent_pricing=DEAR)
    assert is_whole(summary)
    first, second = trial.server.stage("review")
    assert first.body == second.body
    assert summary["usage"]["cost_usd"] > 3 * INPUT / 1000 + 0.5


@adapters
@pytest.mark.parametrize("delivery", BREAKS)
def test_streams_that_always_break_leave_a_gap_that_says_how(through, route, delivery):
    trial = through(route)
    trial.server.script = varied(delivery=delivery)
    gap = trial.gap(review_model_retries=1)
    assert {"error event": "It broke off", "dropped": "was cut"}.get(delivery, "stream") in gap
    assert len(trial.server.stage("review")) == 2


@adapters
@pytest.mark.parametrize("failure", ["dropped", "error event", "504", "silence"])
def test_attempts_that_were_delivered_spend_the_budget(through, silence, route, failure):
    trial = through(route)
    scripts = {"504": lambda _: Raw(504, "text/html", [b"Gateway Time-out"]), "silence": silence}
    trial.server.script = scripts.get(failure) or varied(delivery=failure)
    limits = {"review_max_cost_usd": 0.5} | (
        {"review_model_timeout": 1} if failure == "silence" else {}
    )
    summary = trial.review("--model", "dear", code=1, agent_pricing=DEAR, **limits)
    assert len(trial.server.asks) == 1
    assert any("review_max_cost_usd" in gap for gap in summary["gaps"])
    assert summary["usage"]["cost_usd"] == trial.run["cost_usd"] > 0.5


@adapters
def test_a_stream_that_keeps_talking_outlasts_the_timeout(through, route):
    trial = through(route)
    trial.server.script = at_first(varied(heartbeats=map(time.sleep, [0.05] * 50)))
    assert is_whole(trial.review(review_model_timeout=2, review_model_retries=0))


@adapters
def test_a_stream_that_falls_silent_times_out(through, silence, route):
    trial = through(route)
    trial.server.script = lambda ask: varied(heartbeats=map(silence, [ask]))(ask)
    assert "review_model_timeout" in trial.gap(review_model_timeout=0.3, review_model_retries=0)


def test_a_stream_of_heartbeats_without_end_stops_with_the_run(through):
    trial = through("anthropic")
    trial.server.script = varied(heartbeats=map(time.sleep, itertools.repeat(0.05)))
    assert "review_timeout" in trial.gap(review_timeout=2)


@adapters
def test_a_200_that_holds_an_error_is_named(through, route):
    trial = through(route)
    trial.server.script = lambda _: Fault("request", "The upstream is misconfigured", status=200)
    assert "The upstream is misconfigured" in trial.gap(review_model_retries=0)


@adapters
@pytest.mark.parametrize("form", ["plain", "one event", "many events"])
def test_an_answer_of_100_mb_is_named_and_not_read_to_its_end(through, route, form):
    dialect, finished = HTTP_ROUTES[route][0], []
    stream = dialect.stream
    body, _ = dialect.write(Say(text="x" * MEGABYTE), "m", 1)
    frames = [stream.frame(event) for event in itertools.islice(stream.content(body), 12)]

    def chunks():
        if form == "many events":
            yield from frames
            yield from [frames[-1]] * 10_000
        else:
            event = aws_prelude(0, 100 * MEGABYTE) if route == "bedrock" else frames[-1][:5000]
            yield b'{"text": "' if form == "plain" else event
            yield from [b"x" * MEGABYTE] * 100
        finished.append(True)

    kind = "application/json" if form == "plain" else stream.content_type
    trial = through(route)
    trial.server.script = lambda a: Raw(200, kind, chunks()) if a.stage == "review" else finds(a)
    summary = trial.review(code=1)
    (gap,) = summary["gaps"]
    assert re.search(r"\d+ Mi?B", gap) and len(json.dumps(summary)) < MEGABYTE
    assert len(trial.server.stage("review")) == 1 and not finished
