"""The stand-ins, and playrunner's requests, against each provider's official SDK."""

import contextlib
import itertools
import json
import subprocess

import pytest

from support import tools
from support.binary import Playrunner, clean_environment
from support.providers import credentials
from support.providers.script import INPUT, OUTPUT, Fault, Say
from support.providers.server import HTTP_ROUTES, StandIn
from support.providers.trial import Trial, looks_first
from support.stub_model import StubModel

TEXT = "Voilà: the naïve 平均 fails 🙂"
CALLS = [["report", {"findings": [TEXT]}], ["report", {}]]
FAULTS = ["key", "rate", "quota", "too_long", "model"]
SAYINGS = {
    "call": Say(CALLS, text=TEXT),
    "error event": Say(text=TEXT, delivery="error event"),
    "truncated": Say(text="Cut", stop="truncated"),
    "refused": Say(stop="refused"),
    **{kind: Fault(kind) for kind in FAULTS},
}
# How each SDK names the end of a call, a truncation and a refusal.
STOPS = {
    "Anthropic": ["tool_use", "max_tokens", "refusal"],
    "Bedrock": ["tool_use", "max_tokens", "refusal"],
    "Chat": ["tool_calls", "length", "refusal"],
    "Responses": ["completed", "incomplete", "refusal"],
    "Gemini": ["STOP", "MAX_TOKENS", "SAFETY"],
}
DIALECTS = {"Anthropic": "anthropic", "Chat": "chat", "Responses": "responses", "Gemini": "gemini"}


def requests_of(route, home, repo):
    """Every form of request that playrunner makes on a route."""
    with StandIn(route) as server:
        trial = Trial(Playrunner(home), repo, server)

        def stubborn(ask):
            looked = ask.stage != "review" or ask.forced or ask.schema or ask.results
            return looks_first(ask) if looked else Say([ask.call("search", pattern="x")])

        server.script = stubborn
        for mode in ("forced", "schema"):
            profiles = {"*": {"answer": mode, "refuses": []}}
            tuning = {"review_reasoning_effort": "high", "review_verify_max_turns": 2}
            tuning["review_lens_max_turns"] = 0
            trial.review(review_model_profiles=profiles, **tuning)
        assert any(ask.forced for ask in server.asks) and any(ask.schema for ask in server.asks)
        return [ask.body for ask in server.asks]


def without_server_extensions(body):
    """The stand-in adds vLLM's field for thinking, which is rightly sent back but not OpenAI's."""
    for message in body.get("messages", ()):
        message.pop("reasoning_content", None)
    return body


def probe(home, servers=None, requests=None):
    aws = {
        "aws_access_key": credentials.AWS_ID,
        "aws_secret_key": credentials.AWS_SECRET,
        "aws_session_token": credentials.AWS_SESSION,
        "aws_region": credentials.AWS_REGION,
    }
    keys = {"key": credentials.KEY, "google_token": credentials.GOOGLE_TOKEN, "aws": aws}
    python = tools.venv("model-sdks") / "python"
    done = subprocess.run(
        [python, "-P", tools.ROOT / "tests/support/providers/sdk_probe.py"],
        input=json.dumps({**keys, "servers": servers or {}, "requests": requests or {}}),
        env=clean_environment(home),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        stub = stack.enter_context(StubModel())
        stack.callback(stub.shutdown)
        servers = {"stub": (stub.url.removesuffix("/v1"), ["call"])}
        for route in HTTP_ROUTES:
            server = stack.enter_context(StandIn(route))
            server.script = lambda ask: SAYINGS[ask.text.strip()]
            server.serials = itertools.repeat(1)
            servers[route] = (server.url, [*SAYINGS])
        return probe(tmp_path_factory.mktemp("sdks"), servers)


@pytest.mark.parametrize("route", HTTP_ROUTES)
def test_the_official_client_reads_the_stand_in_as_it_means(probed, route):
    seen, dialect = probed["seen"][route], HTTP_ROUTES[route][0]
    called, truncated, refused = STOPS[type(dialect).__name__]
    assert seen["call"][:5] == [CALLS, called, INPUT, OUTPUT, TEXT]
    assert (seen["truncated"][1], seen["refused"][1]) == (truncated, refused)
    for kind in FAULTS:
        assert seen[kind]["status"] == dialect.fault(Fault(kind))[0]


@pytest.mark.parametrize("route", HTTP_ROUTES)
def test_the_official_client_makes_the_same_reply_of_the_stream(probed, route):
    streamed, plain = probed["streamed"][route], probed["seen"][route]
    for saying in ("call", "truncated", "refused"):
        assert streamed[saying] == plain[saying]
    assert [streamed[kind]["status"] for kind in FAULTS] == [plain[k]["status"] for k in FAULTS]
    assert "It broke off" in streamed["error event"]["message"]


@pytest.mark.parametrize("form", ["seen", "streamed"])
def test_the_official_client_reads_the_instant_model(probed, form):
    assert probed[form]["stub"]["call"][:2] == [[["report", {"findings": []}]], "tool_calls"]


def test_requests_fit_the_official_request_types(tmp_path, defective):
    requests = {
        dialect: [*map(without_server_extensions, requests_of(route, tmp_path / route, defective))]
        for dialect, route in DIALECTS.items()
    }
    # The checker itself must notice a wrong field.
    requests["Anthropic"].append({**requests["Anthropic"][0], "max_tokenz": 1})
    complaints = probe(tmp_path, requests=requests)["complaints"]
    (planted,) = complaints.pop("Anthropic")
    assert "max_tokenz" in planted
    assert complaints == {"Chat": [], "Responses": [], "Gemini": []}
